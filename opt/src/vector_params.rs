//! Joins the block parameters that make up an operand of a matrix operation into one vector, so that an
//! accumulator stays in its registers around a loop.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Function, Op, Type, Value};
use smallvec::SmallVec;

use crate::params::{self, Form};

/// The place of a value that is not a parameter, or is one that has been joined.
const TAKEN: usize = usize::MAX;

/// Returns whether anything changed.
pub(crate) fn join(function: &mut Function, cfg: &Cfg) -> bool {
    let mut wanted: Vec<(Type, SmallVec<[Value; 16]>)> = Vec::new();
    for &block in &cfg.order()[1..] {
        for &value in function.insts(block).iter().filter(|&&value| function[value].op == Op::Matrix) {
            let builds =
                function.operands(value).iter().filter(|&&operand| function[operand].op == Op::Build);
            wanted.extend(builds.map(|&build| (function.ty(build), function.operands(build).into())));
        }
    }
    if wanted.is_empty() {
        return false;
    }
    let mut places = vec![TAKEN; function.value_count()];
    for &block in &cfg.order()[1..] {
        for (place, param) in function.params(block).iter().enumerate() {
            places[param.index()] = place;
        }
    }
    let mut forms: Vec<Vec<Form>> = function.blocks.keys().map(|_| Vec::new()).collect();
    while let Some((ty, parts)) = wanted.pop() {
        let owner = function[parts[0]].imm();
        let is_free = |(index, part): (usize, &Value)| {
            places[part.index()] != TAKEN && function[*part].imm() == owner && !parts[..index].contains(part)
        };
        if !parts.iter().enumerate().all(is_free) {
            continue;
        }
        let block = Block::from_u32(owner);
        let joined: SmallVec<_> =
            parts.iter().map(|part| std::mem::replace(&mut places[part.index()], TAKEN)).collect();
        // The arguments may be parameters in turn, of an outer loop or of a join.
        for edge in cfg.predecessors(block) {
            let args = function.args(edge.of(function));
            wanted.push((ty, joined.iter().map(|&place| args[place]).collect()));
        }
        forms[block.index()].push(Form::Vector(joined, ty));
    }
    let mut has_changed = false;
    for (index, forms) in forms.iter().enumerate().filter(|(_, forms)| !forms.is_empty()) {
        params::convert(function, cfg, Block::new(index), forms);
        has_changed = true;
    }
    has_changed
}
