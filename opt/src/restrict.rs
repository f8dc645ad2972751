//! Keeps the promise of `no_alias` parameters once their function is inlined.
//!
//! Requires the inliner's output, where a call's values are numbered in one run. It marks each access
//! of the call whose address is sure to come from one such parameter, also by way of stack slots.
//! The promise lasts for one call, so calls in loops are left out, and the inliner drops the marks
//! of what it copies. [`erase`] removes them after the last pass that reads them.

use std::ops::Range;

use cranelift_entity::EntityRef;
use rgcn_ir::{Access, Block, Cfg, DataType, Function, Inst, Op, Value};
use smallvec::SmallVec;

/// An inlined call with several such parameters.
pub(crate) struct Call {
    pub block: Block,
    /// The copies of its arguments that stand for the parameters.
    pub parameters: SmallVec<[Value; Access::RESTRICTIONS as usize]>,
    pub values: Range<usize>,
}

/// A sweep follows pointers through one more slot that is read ahead of its store.
const MAX_SWEEPS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    /// No value has been seen to get here.
    Unseen,
    Parameter {
        call: u32,
        place: u32,
    },
    /// The start of this slot.
    Slot(u32),
    Other,
}

struct Origins {
    values: Vec<Origin>,
    /// Of what each slot holds.
    slots: Vec<Origin>,
    has_changed: bool,
}

impl Origins {
    fn store(&mut self, slot: u32, origin: Origin) {
        let held = &mut self.slots[slot as usize];
        let joined = match (*held, origin) {
            (old, Origin::Unseen) => old,
            (old, Origin::Parameter { .. }) if old == Origin::Unseen || old == origin => origin,
            _ => Origin::Other,
        };
        self.has_changed |= std::mem::replace(held, joined) != joined;
    }

    /// A slot whose address goes anywhere else may be written unseen.
    fn escape(&mut self, values: &[Value]) {
        for value in values {
            if let Origin::Slot(slot) = self.values[value.index()] {
                self.store(slot, Origin::Other);
            }
        }
    }

    fn follow(&mut self, function: &Function, inst: &Inst) -> Origin {
        let operands = function.operands_of(inst);
        let first = operands
            .first()
            .map_or(Origin::Other, |first| self.values[first.index()]);
        match (inst.op, first) {
            (Op::SpaceCast, _) | (Op::PtrAdd, Origin::Parameter { .. } | Origin::Unseen) => first,
            (Op::Load, Origin::Slot(slot)) if inst.ty.is_ptr() => self.slots[slot as usize],
            (Op::Store, Origin::Slot(slot)) => {
                self.store(slot, self.values[operands[1].index()]);
                self.escape(&operands[1..]);
                Origin::Other
            }
            _ => {
                self.escape(operands);
                Origin::Other
            }
        }
    }
}

pub(crate) fn mark(function: &mut Function, cfg: &mut Cfg, calls: &mut Vec<Call>) {
    if calls.is_empty() {
        return;
    }
    cfg.compute(function);
    // What an outer call promises also holds in those inside it.
    let mut end = 0;
    calls.retain(|call| {
        let is_kept = call.values.start >= end
            && cfg.is_reducible()
            && cfg.is_reachable(call.block)
            && cfg.loop_of(call.block).is_none();
        end = if is_kept { call.values.end } else { end };
        is_kept
    });
    calls.truncate(Access::RESTRICTIONS as usize);
    let Some(origins) = find_origins(function, cfg, calls) else {
        return;
    };
    for (number, call) in (0..).zip(calls.iter()) {
        for value in call.values.clone().map(Value::new) {
            let inst = function[value];
            if matches!(inst.op, Op::Load | Op::Store)
                && let Origin::Parameter { call, place } = origins[inst.args[0].index()]
                && call == number
            {
                function.replace(
                    value,
                    inst.with_imm(inst.access().with_restriction(call, place).0),
                );
            }
        }
    }
}

fn find_origins(function: &Function, cfg: &Cfg, calls: &[Call]) -> Option<Vec<Origin>> {
    let start = |inst: &Inst| {
        if inst.op == Op::StackAddr {
            Origin::Slot(inst.imm())
        } else {
            Origin::Other
        }
    };
    let mut origins = Origins {
        values: function.all_insts().iter().map(start).collect(),
        slots: vec![Origin::Unseen; function.slots.len()],
        has_changed: false,
    };
    let parameter = |value: Value| {
        (0..).zip(calls).find_map(|(call, it)| {
            let place = it
                .parameters
                .iter()
                .position(|&parameter| parameter == value)? as u32;
            Some(Origin::Parameter { call, place })
        })
    };
    for _ in 0..MAX_SWEEPS * u32::from(!calls.is_empty()) {
        for &block in cfg.order() {
            for &value in function.insts(block) {
                let origin = origins.follow(function, &function[value]);
                let is_copy = function[value].op == Op::Bitcast;
                origins.values[value.index()] = is_copy
                    .then(|| parameter(value))
                    .flatten()
                    .unwrap_or(origin);
            }
            for edge in function.terminator(block).edges() {
                origins.escape(function.args(edge));
            }
        }
        if !std::mem::take(&mut origins.has_changed) {
            return Some(origins.values);
        }
    }
    None
}

#[inline]
pub(crate) fn without_mark(inst: Inst) -> Inst {
    if matches!(inst.op, Op::Load | Op::Store) && inst.access().restriction().is_some() {
        inst.with_imm(inst.access().with_data_type(DataType::Any).0)
    } else {
        inst
    }
}

pub(crate) fn erase(function: &mut Function) {
    for value in (0..function.value_count()).map(Value::new) {
        if matches!(function[value].op, Op::Load | Op::Store) {
            function.replace(value, without_mark(function[value]));
        }
    }
}
