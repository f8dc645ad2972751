//! Finds the flat block parameters that stay in one space, and gives them that space.
//!
//! The folder does the rest of address-space inference as it builds. Parameters need this
//! optimistic analysis, because what comes back around a loop depends on the parameter itself.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, Cfg, Flags, Function, Op, Space, Type, Value, refill};

use crate::params::{self, Form};

/// Each sweep carries what is known around one more loop. If that does not settle, nothing is
/// changed.
const MAX_SWEEPS: u32 = 16;

const FLAT: Type = Type::ptr(Space::Flat);

#[derive(Default)]
pub(crate) struct SpaceInference {
    /// `None` while a value may be in any space: it is null, undefined or not yet seen.
    spaces: Vec<Option<Space>>,
}

/// Whether a flat pointer is global for being given by the host: as an argument, or in constant
/// memory.
pub(crate) fn is_from_host(function: &Function, value: Value) -> bool {
    let inst = function[value];
    match inst.op {
        Op::Param => inst.imm() == Block::ENTRY.as_u32() && function.kernel.is_some(),
        Op::Load => function.ty(inst.args[0]) == Type::ptr(Space::Constant),
        _ => false,
    }
}

fn meet(a: Option<Space>, b: Option<Space>) -> Option<Space> {
    match (a, b) {
        (None, other) | (other, None) => other,
        _ if a == b => a,
        (Some(Space::Global | Space::Constant), Some(Space::Global | Space::Constant)) => {
            Some(Space::Global)
        }
        _ => Some(Space::Flat),
    }
}

impl SpaceInference {
    pub(crate) fn run(&mut self, function: &mut Function, cfg: &Cfg) {
        let blocks = &cfg.order()[1..];
        if !blocks.iter().any(|&block| {
            function
                .params(block)
                .iter()
                .any(|&param| function.ty(param) == FLAT)
        }) {
            return;
        }
        refill(&mut self.spaces, function.value_count(), None);
        if (0..MAX_SWEEPS).all(|_| self.sweep(function, cfg)) {
            return;
        }
        for &block in blocks {
            let spaces = function
                .params(block)
                .iter()
                .map(|param| self.spaces[param.index()])
                .enumerate();
            let forms: Vec<_> = spaces
                .filter_map(|(place, space)| {
                    Some(Form::Narrow(
                        place,
                        space.filter(|&space| space != Space::Flat)?,
                    ))
                })
                .collect();
            if !forms.is_empty() {
                params::convert(function, cfg, block, &forms);
            }
        }
    }

    /// Returns whether anything changed.
    fn sweep(&mut self, function: &Function, cfg: &Cfg) -> bool {
        let mut has_changed = false;
        for &block in cfg.order() {
            let params = function
                .params(block)
                .iter()
                .enumerate()
                .map(|(place, &param)| (param, place));
            for (value, place) in
                params.chain(function.insts(block).iter().map(|&value| (value, 0)))
            {
                if function.ty(value) != FLAT {
                    continue;
                }
                let found = if is_from_host(function, value) {
                    Some(Space::Global)
                } else if function[value].op == Op::Param {
                    let args = cfg
                        .predecessors(block)
                        .iter()
                        .map(|edge| function.args(edge.of(function))[place]);
                    args.fold(None, |space, arg| meet(space, self.space_of(function, arg)))
                } else {
                    self.derive(function, value)
                };
                let space = meet(self.spaces[value.index()], found);
                has_changed |= std::mem::replace(&mut self.spaces[value.index()], space) != space;
            }
        }
        has_changed
    }

    fn space_of(&self, function: &Function, value: Value) -> Option<Space> {
        match function.constant_bits(value) {
            Some(1..) => Some(Space::Flat),
            _ => self.spaces[value.index()],
        }
    }

    fn derive(&self, function: &Function, value: Value) -> Option<Space> {
        let inst = function[value];
        let operand = |index: usize| self.space_of(function, inst.args[index]);
        match inst.op {
            Op::SpaceCast => function.ty(inst.args[0]).space(),
            Op::Select => meet(operand(1), operand(2)),
            Op::Bitcast if function.ty(inst.args[0]) == FLAT => operand(0),
            Op::PtrAdd if inst.flags.contains(Flags::NSW) => operand(0),
            // Only a 64-bit space can hold every address that a pointer outside its object may
            // have.
            Op::PtrAdd if function.constant_bits(inst.args[0]).is_none() => {
                meet(operand(0), Some(Space::Global))
            }
            _ => Some(Space::Flat),
        }
    }
}
