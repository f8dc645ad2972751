//! Loads through the scalar cache, which does not see vector stores.

use rgcn_ir::{Access, Inst, Op, Space, Value};
use rgcn_isa::Modifiers;
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{AliasSet, Bank, Operand, Order, VReg};

use super::address::split_offset;
use crate::lowering::Lowering;
use crate::values::{Dwords, is_vector};

/// By the logarithm of the number of dwords.
const LOADS: [Opcode; 5] = [SLoadB32, SLoadB64, SLoadB128, SLoadB256, SLoadB512];
const BUFFER_LOADS: [Opcode; 5] = [
    SBufferLoadB32,
    SBufferLoadB64,
    SBufferLoadB128,
    SBufferLoadB256,
    SBufferLoadB512,
];

impl Lowering<'_> {
    /// Selects a load on the scalar unit if it may be one, and says whether it did.
    pub(super) fn try_scalar_load(&mut self, value: Value, inst: &Inst) -> bool {
        let (pointer, access) = (inst.args[0], inst.access());
        if !access.is_plain() || self.is_divergent(pointer) {
            return false;
        }
        let is_dwords = access.align() >= 4 && inst.ty.bits().is_multiple_of(32);
        let displaced = self.displaced(pointer);
        let order = self.read_order(pointer, access);
        let (base, offset) = match (self.space_of(pointer), self.launch_data(displaced.base)) {
            (Space::Buffer, _) => {
                return is_dwords
                    && order == Order::Free
                    && self.try_scalar_buffer_load(value, inst);
            }
            (_, Some((segment, start))) => (segment, displaced.offset.wrapping_add(start)),
            (Space::Global | Space::Constant, None)
                if is_dwords && !self.is_vector(displaced.base) =>
            {
                if order != Order::Free && self.may_have_changed(pointer) {
                    return false;
                }
                let base = self.operand(displaced.base);
                // The hardware drops the low bits of the base and of the offset, each by itself.
                if displaced.offset % 4 == 0 {
                    (base, displaced.offset)
                } else {
                    (self.offset_pointer(base, displaced.offset), 0)
                }
            }
            _ => return false,
        };
        let skipped = offset.rem_euclid(4) as u32;
        let count = (skipped + inst.ty.bytes()).div_ceil(4);
        let whole =
            Operand::from(self.scalar_load(base, offset - i64::from(skipped), count, order));
        let dwords: Dwords = (0..count).map(|index| whole.dword(index as u8)).collect();
        self.define_bits(value, &dwords, 8 * skipped);
        true
    }

    /// The aligned segment that a pointer leads into, and its offset there. Such segments are whole
    /// dwords long.
    fn launch_data(&mut self, pointer: Value) -> Option<(Operand, i64)> {
        if self.space_of(pointer) != Space::Constant {
            return None;
        }
        if matches!(self.function[pointer].op, Op::DispatchPtr | Op::QueuePtr) {
            return Some((self.operand(pointer), 0));
        }
        self.argument_offset(pointer)
            .map(|offset| (self.entry.kernarg_ptr, offset.into()))
    }

    /// Whether some path to here may have written what the pointer reaches, or made another's write
    /// visible.
    fn may_have_changed(&self, pointer: Value) -> bool {
        let mut changed = self.clobber.written;
        if self.clobber.sees_kernel {
            changed = changed | self.analysis.usage.writes;
        }
        if self.clobber.sees_all {
            changed = changed | self.analysis.uniformity.writable;
        }
        changed.intersects(self.reach(pointer))
    }

    /// The memory that an access through the pointer may touch.
    pub(super) fn reach(&self, pointer: Value) -> AliasSet {
        self.analysis.uniformity.objects(pointer)
    }

    pub(super) fn read_order(&self, pointer: Value, access: Access) -> Order {
        let is_fixed = access.has(Access::INVARIANT) || self.space_of(pointer) == Space::Constant;
        if is_fixed {
            Order::Free
        } else {
            Order::Read(self.reach(pointer))
        }
    }

    /// Loads dwords from an address whose base and offset are multiples of four.
    pub fn scalar_load(&mut self, base: Operand, offset: i64, dwords: u32, order: Order) -> VReg {
        let result = self.mir.vreg(Bank::Sgpr, dwords as u8);
        for (start, size) in pieces(dwords) {
            let (excess, offset) = split_offset(
                offset.wrapping_add(4 * i64::from(start)),
                self.target.scalar_load_offsets(),
            );
            let base = self.offset_pointer(base, excess);
            let base = self.in_bank(base, Bank::Sgpr, 2);
            let load = self.mir.push(
                LOADS[size.ilog2() as usize],
                &[result.part(start, size).into()],
                &[base.into()],
            );
            load.set_mods(Modifiers::NONE.with_offset(offset as i32))
                .set_order(order);
        }
        result
    }

    fn try_scalar_buffer_load(&mut self, value: Value, inst: &Inst) -> bool {
        let displaced = self.displaced(inst.args[0]);
        if matches!(
            self.function[displaced.base].op,
            Op::BufferIndex | Op::BufferScalarOffset
        ) {
            return false;
        }
        let parts = self.dwords(displaced.base);
        if parts.iter().any(|&part| is_vector(part)) {
            return false;
        }
        let descriptor = self.tuple(Bank::Sgpr, &parts[..4]);
        let result = self.new_register(Bank::Sgpr, inst.ty);
        for (start, size) in pieces(inst.ty.dwords()) {
            let offset = self.add(
                parts[4],
                Operand::imm((displaced.offset + 4 * i64::from(start)) as u32),
            );
            let sources = [
                descriptor.into(),
                self.in_bank(offset, Bank::Sgpr, 1).into(),
            ];
            self.mir.push(
                BUFFER_LOADS[size.ilog2() as usize],
                &[result.part(start, size).into()],
                &sources,
            );
        }
        self.define(value, result);
        true
    }
}

/// The start and size of each load that it takes, largest first so that all stay aligned.
fn pieces(dwords: u32) -> impl Iterator<Item = (u8, u8)> {
    let piece = move |start: u32| {
        (start < dwords).then(|| (start as u8, 1 << (dwords - start).min(16).ilog2()))
    };
    std::iter::successors(piece(0), move |&(start, size): &(u8, u8)| {
        piece((start + size).into())
    })
}
