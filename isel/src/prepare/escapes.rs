//! Gives each value that is used outside its divergent loop an `opaque` copy inside the loop.
//!
//! An SGPR holds the last iteration's value for everyone, while each lane must see that of its own
//! last iteration. The copy lives in a VGPR, which keeps it, and it stops patterns from reaching
//! back into the loop.

use cranelift_entity::EntityRef;
use rgcn_ir::{Cfg, Function, Inst, Op, Terminator, Value};

use crate::analysis::Uniformity;

pub(super) fn wrap(function: &mut Function, cfg: &Cfg, uniformity: &mut Uniformity) {
    if !uniformity.has_divergent_loops() {
        return;
    }
    let mut copies = vec![None; function.value_count()];
    let first_end = cfg
        .loops
        .values()
        .map(|this| this.blocks.end as usize)
        .min()
        .unwrap_or(0);
    for (index, &block) in cfg.order().iter().enumerate().skip(first_end) {
        let escapes = |&value: &Value| uniformity.escapes(value, index as u32);
        let has_escape = function
            .insts(block)
            .iter()
            .any(|&user| function.operands(user).iter().any(escapes));
        let mut visible = |function: &mut Function, value: Value| {
            if !uniformity.escapes(value, index as u32) {
                return value;
            }
            *copies[value.index()].get_or_insert_with(|| copy_of(function, cfg, uniformity, value))
        };
        for position in 0..if has_escape {
            function.insts(block).len()
        } else {
            0
        } {
            let user = function.insts(block)[position];
            for slot in 0..function.operands(user).len() {
                let operand = function.operands(user)[slot];
                function.operands_mut(user)[slot] = visible(function, operand);
            }
        }
        let mut terminator = *function.terminator(block);
        if let Terminator::Branch { cond, .. } = &mut terminator {
            *cond = visible(function, *cond);
        }
        for edge in terminator.edges_mut() {
            for slot in 0..function.args(edge).len() {
                let arg = function.args(edge)[slot];
                edge.args.as_mut_slice(&mut function.lists)[slot] = visible(function, arg);
            }
        }
        function.blocks[block].terminator = terminator;
    }
}

fn copy_of(function: &mut Function, cfg: &Cfg, uniformity: &mut Uniformity, value: Value) -> Value {
    if function[value].op == Op::Opaque {
        return value;
    }
    let block = cfg.order()[uniformity.block_index(value) as usize];
    let copy = Inst::new(Op::Opaque, function.ty(value), &[value]);
    uniformity.add_divergent_copy(value);
    function.append(block, copy, function.position_of(value))
}
