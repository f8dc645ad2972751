//! Keeps a choice between stack slots, as `std::min` makes, from holding them in memory.
//!
//! An access through a choice becomes a choice of accesses, whose slots the next round promotes.

use rgcn_ir::{Inst, IntCond, Op, Type, Value};
use smallvec::SmallVec;

use super::Walk;
use crate::fold::Folder;

/// The most places that one access is made for.
const MAX_CHOICES: usize = 8;

impl Folder<'_> {
    /// How many places a pointer chooses from, and whether one of them is a slot.
    fn choices(&self, pointer: Value, depth: usize) -> (usize, bool) {
        let inst = self.inst(self.displacement(pointer).0);
        match inst.op {
            Op::Select if depth < MAX_CHOICES => {
                let [a, b] = [1, 2].map(|arm| self.choices(inst.args[arm], depth + 1));
                (a.0 + b.0, a.1 || b.1)
            }
            op => (1, op == Op::StackAddr),
        }
    }

    fn access_choices(&mut self, access: Inst) -> Value {
        let (base, offset, _) = self.displacement(access.args[0]);
        let Inst {
            op: Op::Select,
            args: [cond, a, b],
            ..
        } = self.inst(base)
        else {
            return self.emit(access);
        };
        let arm = |folder: &mut Self, taken: bool| {
            let pointer = folder.narrowest_address(if taken { a } else { b });
            let mut access = access;
            access.args[0] = folder.offset_by(pointer, offset);
            folder.access_choices(access)
        };
        if access.op == Op::Load {
            return self.either(cond, |folder, taken| [arm(folder, taken)])[0];
        }
        self.either(cond, |folder, taken| {
            arm(folder, taken);
            []
        });
        self.undef(Type::VOID)
    }
}

impl Walk<'_> {
    fn may_promote_later(&self) -> bool {
        !self.goals.lowers && !self.folder.function.slots.is_empty()
    }

    /// Makes a plain load or store, whose operands are in the output, if it is through such a choice.
    pub(super) fn access_slot_choice(&mut self, access: Inst) -> Option<Value> {
        let is_choice = self.may_promote_later()
            && matches!(
                self.folder.choices(access.args[0], 0),
                (2..=MAX_CHOICES, true)
            );
        self.has_uncovered |= is_choice;
        is_choice.then(|| self.folder.access_choices(access))
    }

    /// Whether a value of the output is a load from within a slot, which any lane may make.
    pub(super) fn is_harmless_load(&self, value: Value) -> bool {
        let load = self.folder.inst(value);
        if load.op != Op::Load || !load.access().is_plain() || self.goals.lowers {
            return false;
        }
        let (base, offset, _) = self.folder.displacement(load.args[0]);
        let base = self.folder.inst(base);
        base.op == Op::StackAddr && {
            let size = self.folder.function.slots[base.slot()].size;
            (0..=i64::from(size) - i64::from(load.ty.bytes())).contains(&offset)
        }
    }

    /// If each joined edge gives a constant place in a slot, selects among those by the number of
    /// the edge.
    pub(super) fn join_slot_pointers(&mut self, place: usize) -> Option<Value> {
        let ty = self.folder.ty(self.tables.carried[place]);
        if !ty.is_ptr() || !self.may_promote_later() || self.tables.joined.len() > MAX_CHOICES {
            return None;
        }
        let places: SmallVec<[(Value, i64, bool); MAX_CHOICES]> = (self.tables.joined.iter())
            .map(|&edge| self.folder.displacement(self.args_of(edge)[place]))
            .collect();
        if places
            .iter()
            .any(|&(base, ..)| self.folder.inst(base).op != Op::StackAddr)
        {
            return None;
        }
        let edge = self.add_joined_param(Type::I32, |walk, index| walk.folder.int32(index as i32));
        let mut chosen = None;
        for (index, &(slot, offset, _)) in (0..).zip(&places) {
            let pointer = self.folder.offset_by(slot, offset);
            let is_chosen = self.folder.icmp_const(IntCond::Eq, edge, index);
            chosen = Some(chosen.map_or(pointer, |other| {
                self.folder.select(is_chosen, pointer, other)
            }));
        }
        Some(self.folder.cast(Op::SpaceCast, ty, chosen?))
    }
}
