//! Pointer arithmetic and casts between address spaces.

use rgcn_ir::{Flags, Inst, IntCond, Op, Space, Value};
use rgcn_isa::Opcode;
use rgcn_isa::mir::Operand;

use crate::lowering::Lowering;
use crate::values::{Derived, is_vector};

impl Lowering<'_> {
    pub fn select_pointer_sum(&mut self, value: Value, inst: &Inst) {
        let [base, offset, _] = inst.args;
        // Accesses add a constant, or an index to a scalar base, themselves.
        if !self.analysis.usage.of(value).as_data {
            if self.function[offset].op == Op::Const {
                return;
            }
            if self.is_vector(offset) && self.has_scalar_base(inst) {
                return self.define_unbuilt(value);
            }
        }
        let sum = match inst.ty.dwords() {
            2 => self.add_values(base, offset),
            1 => self.fused_offset(inst).unwrap_or_else(|| {
                let (base, offset) = (self.operand(base), self.operand(offset));
                self.add(base, offset)
            }),
            _ => {
                let mut parts = self.dwords(base);
                let offset = self.operand(offset);
                parts[4] = self.add(parts[4], offset);
                return self.define_parts(value, &parts);
            }
        };
        self.define(value, sum);
    }

    fn fused_offset(&mut self, inst: &Inst) -> Option<Operand> {
        if self.operand(inst.args[0]) == Operand::imm(0) {
            None
        } else {
            self.fused(inst)
        }
    }

    /// A buffer pointer is the four dwords of its descriptor, then its offset.
    pub fn select_buffer_pointer(&mut self, value: Value, inst: &Inst) {
        let mut descriptor = self.operand(inst.args[0]);
        if !self.is_divergent(inst.args[0]) {
            descriptor = self
                .in_bank(descriptor, rgcn_isa::mir::Bank::Sgpr, 4)
                .into();
        }
        let offset = self.operand(inst.args[1]);
        self.define_parts(
            value,
            &[0, 1, 2, 3, 4].map(|index| {
                if index < 4 {
                    descriptor.dword(index)
                } else {
                    offset
                }
            }),
        );
    }

    pub fn select_buffer_part(&mut self, value: Value, inst: &Inst) {
        let parts = self.dwords(inst.args[0]);
        self.define_parts(
            value,
            if inst.op == Op::BufferOffset {
                &parts[4..]
            } else {
                &parts[..4]
            },
        );
    }

    /// A 64-bit address plus a constant.
    pub fn offset_pointer(&mut self, base: Operand, offset: i64) -> Operand {
        if offset == 0 {
            return base;
        }
        let addend = Operand::imm64(offset as u64);
        self.derived(Derived::Sum(base, offset), |this| {
            if is_vector(base) && this.has(Opcode::VLshlAddU64) {
                return this.valu(Opcode::VLshlAddU64, &[base, Operand::imm(0), addend]);
            }
            this.add_pairs(
                [base.dword(0), base.dword(1)],
                [addend.dword(0), addend.dword(1)],
            )
        })
    }

    pub fn select_space_operation(&mut self, value: Value, inst: &Inst) {
        let source = inst.args[0];
        if inst.op != Op::SpaceCast {
            let aperture = self.aperture(if inst.op == Op::IsLocal {
                Space::Local
            } else {
                Space::Private
            });
            let high = self.dword(source, 1);
            let mask = self.compare(IntCond::Eq, 32, [high, aperture]);
            return self.define(value, mask);
        }
        let is_object = matches!(self.function[source].op, Op::GlobalAddr | Op::StackAddr);
        let may_be_null = !is_object && !inst.flags.contains(Flags::NON_ZERO);
        let (zero, ones) = (Operand::imm(0), Operand::imm(u32::MAX));
        let pointer = self.operand(source);
        match (
            self.ty(source).space(),
            self.ty(source).bits(),
            inst.ty.bits(),
        ) {
            (_, 64, 64) => self.define_as(value, source),
            (_, 64, 32) if may_be_null => {
                let [low] = self.unless_null(64, [pointer, zero], [pointer.dword(0)], ones);
                self.define(value, low);
            }
            (_, 64, 32) => self.define(value, pointer.dword(0)),
            (Some(space), 32, 64) => {
                let halves = [pointer, self.aperture(space)];
                let halves = if may_be_null {
                    self.unless_null(32, [pointer, ones], halves, zero)
                } else {
                    halves
                };
                self.define_parts(value, &halves);
            }
            _ => self.unsupported(inst),
        }
    }

    /// `dwords` where the pointer differs from its null, and `null` elsewhere.
    fn unless_null<const N: usize>(
        &mut self,
        bits: u32,
        pointer_and_null: [Operand; 2],
        dwords: [Operand; N],
        null: Operand,
    ) -> [Operand; N] {
        let mask = self.compare(IntCond::Ne, bits, pointer_and_null);
        let mask = is_vector(pointer_and_null[0]).then_some(mask).or_else(|| {
            self.active_lanes_of(mask);
            None
        });
        dwords.map(|dword| self.choose_dword(mask, dword, null))
    }
}
