//! Moves each `whole_wave` to the block of the operations across lanes that lead to it.
//!
//! Selection repeats those at the `whole_wave`, so it needs the same lanes there. Arithmetic on
//! their results is the same with or without the other lanes, and stays behind.

use rgcn_ir::{Cfg, Error, Function, Inst, Op, SliceRole, Value};

use crate::analysis::Uniformity;

/// Says whether it changed anything, which leaves the analyses out of date.
pub(super) fn localize(
    function: &mut Function,
    cfg: &Cfg,
    uniformity: &Uniformity,
) -> Result<bool, Error> {
    let ends: Vec<Value> = (cfg.order().iter().flat_map(|&block| function.insts(block)))
        .copied()
        .filter(|&value| function[value].op == Op::WholeWave)
        .collect();
    let slices: Vec<_> = (ends.iter())
        .map(|&end| function.whole_wave_slice(function[end].args[0]))
        .collect();
    let mut has_changed = false;
    for (end, slice) in ends.into_iter().zip(slices) {
        let members = || {
            (slice.iter()).filter_map(|&(value, role)| (role == SliceRole::Member).then_some(value))
        };
        let mut homes = members()
            .filter(|&value| {
                function[value].op.is_convergent() && function[value].op != Op::WholeWave
            })
            .map(|value| uniformity.block_index(value));
        let home = homes.next();
        if homes.any(|other| Some(other) != home) {
            let message = "whole-wave code across a branch is not supported";
            return Err(Error::new(function.position_of(end), message));
        }
        if home == Some(uniformity.block_index(end)) {
            continue;
        }
        has_changed = true;
        function.replace(
            end,
            Inst {
                op: Op::Freeze,
                ..function[end]
            },
        );
        let Some(home) = home else { continue };
        let is_at_home = |value: Value| uniformity.block_index(value) == home;
        let sources: Vec<Value> = members().filter(|&value| is_at_home(value)).collect();
        for user in members().chain([end]).filter(|&user| !is_at_home(user)) {
            for index in 0..function.operands(user).len() {
                let operand = function.operands(user)[index];
                if sources.contains(&operand) {
                    let inst = Inst::new(Op::WholeWave, function.ty(operand), &[operand]);
                    let block = cfg.order()[home as usize];
                    function.operands_mut(user)[index] =
                        function.append(block, inst, function.position_of(end));
                }
            }
        }
    }
    Ok(has_changed)
}
