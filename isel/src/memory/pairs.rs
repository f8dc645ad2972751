//! Joins two LDS accesses from one base into a `2addr` instruction.
//!
//! A load looks ahead for a partner and takes it along. A store waits for its partner, so that both
//! values exist.

use rgcn_ir::{Inst, Op, Space, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::*;
use rgcn_isa::mir::{AliasSet, Bank, Operand, Order};

use crate::lowering::Lowering;

/// How many instructions ahead a partner may be.
const WINDOW: usize = 48;
/// The unit of the `stride64` forms, in elements.
const STRIDE: i64 = 64;

/// The address operands of a pair.
struct Pair {
    base: Operand,
    mods: Modifiers,
    is_strided: bool,
}

impl Lowering<'_> {
    /// The bytes that a plain, aligned LDS access of one or two dwords moves.
    fn pairable_bytes(&self, inst: &Inst) -> Option<u32> {
        let bytes = if inst.op == Op::Store {
            self.ty(inst.args[1]).bytes()
        } else {
            inst.ty.bytes()
        };
        let fits =
            inst.access().is_plain() && matches!(bytes, 4 | 8) && inst.access().align() >= bytes;
        (fits && self.space_of(inst.args[0]) == Space::Local).then_some(bytes)
    }

    /// The first later access of the same kind that is within reach, with nothing between that
    /// either may not pass.
    fn partner(&self, inst: &Inst, bytes: u32) -> Option<Value> {
        let own = self.displaced(inst.args[0]);
        for &value in self.upcoming.iter().take(WINDOW) {
            let other = &self.function[value];
            if !other.has_effect()
                && (!other.op.reads_memory() || inst.op == Op::Load && !self.is_used(value))
            {
                continue;
            }
            let is_plain_access =
                matches!(other.op, Op::Load | Op::Store) && other.access().is_plain();
            if !is_plain_access {
                return None;
            }
            if !self.reach(other.args[0]).intersects(AliasSet::LOCAL) {
                continue;
            }
            let theirs = self.displaced(other.args[0]);
            let is_sibling = other.op == inst.op
                && theirs.base == own.base
                && self.pairable_bytes(other) == Some(bytes);
            // A flat pointer's offset may be anything.
            let distance = if is_sibling {
                theirs.offset - own.offset
            } else {
                0
            };
            let elements = (distance / i64::from(bytes)).abs();
            let is_near = elements > 0
                && (elements < 256 || elements % STRIDE == 0 && elements < 256 * STRIDE);
            if is_sibling && is_near && distance % i64::from(bytes) == 0 && !self.is_paired(value) {
                return Some(value);
            }
            let may_pass = if inst.op == Op::Load {
                other.op == Op::Load
            } else {
                is_sibling && distance.abs() >= bytes.into()
            };
            if !may_pass {
                return None;
            }
        }
        None
    }

    fn is_paired(&self, access: Value) -> bool {
        self.values.partner_of(access).is_some()
    }

    fn pair_address(&mut self, pointers: [Value; 2], bytes: u32) -> Pair {
        let element = i64::from(bytes);
        let offsets = pointers.map(|pointer| self.displaced(pointer).offset);
        let lower = usize::from(offsets[1] < offsets[0]);
        let distance = (offsets[1] - offsets[0]).abs();
        let (base, start) = self.local_parts(pointers[lower], 0);
        let fits = |start: i64, unit: i64| {
            start >= 0
                && start % unit == 0
                && distance % unit == 0
                && (start + distance) / unit < 256
        };
        // The less that moves into the base, the more pairs share it.
        let choices = [
            start,
            start.rem_euclid(256 * element),
            start.rem_euclid(128 * element),
            0,
        ]
        .into_iter()
        .flat_map(|kept| [(kept, element), (kept, STRIDE * element)]);
        let (kept, unit) = choices
            .into_iter()
            .find(|&(kept, unit)| fits(kept, unit))
            .unwrap_or((0, element));
        let base = self.offset_dword(base, start - kept);
        let [first, second] = offsets.map(|offset| ((kept + offset - offsets[lower]) / unit) as u8);
        Pair {
            base: self.vgpr(base),
            mods: Modifiers::NONE.with_ds_offsets(first, second),
            is_strided: unit != element,
        }
    }

    /// Selects a load as one of a pair if it can be, and says whether it did.
    pub(super) fn try_paired_load(&mut self, value: Value, inst: &Inst) -> bool {
        let Some(bytes) = self.pairable_bytes(inst) else {
            return false;
        };
        if self.is_paired(value) {
            return true;
        }
        let Some(partner) = self.partner(inst, bytes) else {
            return false;
        };
        let pair = self.pair_address([inst.args[0], self.function[partner].args[0]], bytes);
        let opcodes = [
            [DsLoad2addrB32, DsLoad2addrStride64B32],
            [DsLoad2addrB64, DsLoad2addrStride64B64],
        ];
        let dwords = bytes as u8 / 4;
        let both = self.mir.compute(
            opcodes[usize::from(dwords - 1)][usize::from(pair.is_strided)],
            Bank::Vgpr,
            2 * dwords,
            &[pair.base],
        );
        self.mir
            .last_inst()
            .set_mods(pair.mods)
            .set_order(Order::Read(AliasSet::LOCAL));
        self.define(value, both.part(0, dwords));
        self.define(partner, both.part(dwords, dwords));
        self.values.set_partner(partner, value);
        true
    }

    /// Holds a store back for its partner or selects both, and says whether it did either.
    pub(super) fn try_paired_store(&mut self, value: Value, inst: &Inst) -> bool {
        let Some(bytes) = self.pairable_bytes(inst) else {
            return false;
        };
        let Some(earlier) = self.values.partner_of(value) else {
            let partner = self.partner(inst, bytes);
            return partner
                .inspect(|&partner| self.values.set_partner(partner, value))
                .is_some();
        };
        let stores = [&self.function[earlier], inst];
        let pair = self.pair_address(stores.map(|store| store.args[0]), bytes);
        let [first, second] = stores.map(|store| self.register(store.args[1], Bank::Vgpr).into());
        let opcodes = [
            [DsStore2addrB32, DsStore2addrStride64B32],
            [DsStore2addrB64, DsStore2addrStride64B64],
        ];
        let store = self.mir.push(
            opcodes[bytes as usize / 8][usize::from(pair.is_strided)],
            &[],
            &[pair.base, first, second],
        );
        store
            .set_mods(pair.mods)
            .set_order(Order::Write(AliasSet::LOCAL));
        true
    }
}
