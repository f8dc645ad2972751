//! What an index or an address depends on.

use rgcn_ir::{Cfg, Function, LoopId, Op, Value};
use smallvec::SmallVec;

/// How many values are searched for the counters that an index depends on.
const MAX_INDEX_VALUES: usize = 24;

/// The nearest of the parameters that pure instructions make a value from.
pub(super) fn parameters_behind(function: &Function, value: Value) -> impl Iterator<Item = Value> {
    let mut values = SmallVec::<[Value; MAX_INDEX_VALUES + 8]>::from_slice(&[value]);
    (0..MAX_INDEX_VALUES)
        .map_while(move |next| {
            let value = *values.get(next)?;
            if function[value].op.is_pure() {
                let operands = function.operands(value).iter().take(3).copied();
                values.extend(operands.filter(|&it| !function[it].op.is_floating()));
            }
            Some(value)
        })
        .filter(|&value| function[value].op == Op::Param)
}

/// Whether the loop seems to change a load's address only by adding to its parameters.
pub(super) fn follows_counters(function: &Function, cfg: &Cfg, id: LoopId, load: Value) -> bool {
    let header = cfg.loops[id].header;
    let back_edge = cfg.predecessors(header).last();
    let nexts = back_edge.map_or(&[][..], |edge| function.args(edge.of(function)));
    parameters_behind(function, function[load].args[0]).all(|param| {
        let place = function.params(header).binary_search(&param).ok();
        place.is_none_or(|place| {
            let next = &function[nexts[place]];
            matches!(next.op, Op::Add | Op::Sub | Op::PtrAdd) && next.args[..2].contains(&param)
        })
    })
}
