//! A short cut for the commonest instructions, on values that the IR holds as they are.
//!
//! It gives the same IR as the general rules, and `None` wherever those have more to do or an error
//! to report. By then it has added at most constants.

use rgcn_ir::{FloatCond, Inst as IrInst, Op as IrOp, Space, Type, Value};

use super::arithmetic::{binary_op, float_flags, int_cond, int_flags};
use super::memory::{element_flags, terms};
use super::{Lowerer, Part, Parts};
use crate::syntax::{Access, BinaryOp, CastOp, ConstantKind, Inst, Op, Order, Ref, TypeId};

impl Lowerer<'_> {
    #[inline(always)]
    pub(super) fn common_instruction(&mut self, inst: &Inst, operands: &[Ref]) -> Option<Parts> {
        let value = match (inst.op, operands) {
            (Op::Binary(op), &[a, b]) => self.scalar_binary(op, inst, a, b),
            (Op::GetElementPtr(source), &[base, index]) => {
                self.element_of(source, inst, base, index)
            }
            (Op::Load(access), &[address]) => return self.plain_load(access, inst, address),
            (Op::Store(access), &[address, value]) => {
                return self.plain_store(access, inst, address, value);
            }
            (Op::Cast(op), &[value]) => self.scalar_cast(op, inst, value),
            (Op::ExtractElement, &[vector, index]) => self.known_lane(inst, vector, index),
            (Op::InsertElement, &[vector, element, index]) => {
                return self.with_lane(vector, element, index);
            }
            _ => self.scalar_choice(inst, operands),
        };
        Some(self.push(value?))
    }

    /// The parts of a local that may be used here.
    #[inline(always)]
    pub(super) fn local(&self, value: Ref) -> Option<Parts> {
        let binding = self.buffers.bindings.get(value.local_index())?;
        (binding.rank == self.rank || self.buffers.flow.dominates(binding.rank, self.rank))
            .then_some(binding.parts)
    }

    /// An operand that is one whole IR value.
    #[inline(never)]
    pub(super) fn whole(&mut self, value: Ref) -> Option<Value> {
        if value.is_constant() {
            return self.number(value);
        }
        let parts = self.local(value).filter(|parts| parts.len == 1)?;
        let Part { value, lane } = *self.buffers.parts.get(parts.start as usize)?;
        lane.is_none().then_some(value)
    }

    #[inline(never)]
    fn number(&mut self, value: Ref) -> Option<Value> {
        let constant = self.unit.constants.get(value.index())?;
        let ConstantKind::Bits(bits) = constant.kind else {
            return None;
        };
        Some(
            self.code
                .constant(self.types.registers(constant.ty).single?, bits),
        )
    }

    /// The IR type of a scalar that fills it.
    #[inline(always)]
    fn exact(&self, ty: TypeId) -> Option<Type> {
        let registers = self.types.registers(ty);
        if ty == TypeId::I1 {
            Some(Type::I1)
        } else {
            registers.single.and(registers.native)
        }
    }

    #[inline(always)]
    fn scalar_binary(&mut self, op: BinaryOp, inst: &Inst, a: Ref, b: Ref) -> Option<Value> {
        let is_bit = self.exact(inst.ty)? == Type::I1;
        if is_bit && !matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor) {
            return None;
        }
        let (a, b) = (self.whole(a)?, self.whole(b)?);
        Some(if op.is_float() {
            self.code
                .builder
                .binary_with(binary_op(op), self.fast_math(inst), a, b)
        } else {
            self.code.binary_with(
                binary_op(op),
                int_flags(if is_bit { 0 } else { inst.flags }),
                a,
                b,
            )
        })
    }

    /// A scalar pointer that is no constant.
    #[inline(always)]
    fn local_address(&mut self, address: Ref) -> Option<Value> {
        if address.is_constant() {
            None
        } else {
            self.whole(address)
                .filter(|&pointer| self.code.ty(pointer).is_ptr())
        }
    }

    #[inline(never)]
    fn element_of(&mut self, source: TypeId, inst: &Inst, base: Ref, index: Ref) -> Option<Value> {
        let (size, flags) = (self.types.shape(source)?.size, element_flags(inst));
        let pointer = self
            .local_address(base)
            .filter(|_| inst.ty.is_common_pointer())?;
        let index_type = match self.type_of(index) {
            TypeId::I32 => Type::I32,
            TypeId::I64 => Type::I64,
            _ => return None,
        };
        let bits = match self.literal(index) {
            Some(bits) => bits,
            None => {
                let index = self.whole(index)?;
                let Some(bits) = self.code.known(index) else {
                    return Some(self.code.indexed(pointer, index, size, flags));
                };
                bits
            }
        };
        Some(self.code.offset(
            pointer,
            (index_type.sign_extend(bits) as u64).wrapping_mul(size),
            flags,
        ))
    }

    /// The type, the pointer and the terms of an access that is one in the IR too.
    #[inline(always)]
    fn plain_access(
        &mut self,
        source: Access,
        inst: &Inst,
        ty: TypeId,
        address: Ref,
    ) -> Option<(Type, Value, rgcn_ir::Access)> {
        let native = self
            .native(ty)
            .filter(|ty| ty.bits() <= Type::MAX_ACCESS_BITS)?;
        let align = self
            .types
            .shape(ty)
            .filter(|_| source.order == Order::NotAtomic)?
            .align;
        let pointer = self.local_address(address)?;
        Some((
            native,
            pointer,
            terms(source, inst.flags, align, self.code.ty(pointer).space()),
        ))
    }

    #[inline(never)]
    fn plain_load(&mut self, source: Access, inst: &Inst, address: Ref) -> Option<Parts> {
        let (ty, pointer, access) = self.plain_access(source, inst, inst.ty, address)?;
        let value = self.code.builder.load(ty, pointer, access);
        Some(self.push_lanes(value))
    }

    #[inline(never)]
    fn plain_store(
        &mut self,
        source: Access,
        inst: &Inst,
        address: Ref,
        value: Ref,
    ) -> Option<Parts> {
        let (ty, pointer, access) =
            self.plain_access(source, inst, self.type_of(value), address)?;
        if self.code.ty(pointer) == Type::ptr(Space::Constant) {
            return None;
        }
        let value = if ty.is_vector() {
            self.gather(self.local(value)?)
        } else {
            self.whole(value)?
        };
        self.code.builder.store(pointer, value, access);
        Some(Parts::default())
    }

    #[inline(never)]
    fn scalar_cast(&mut self, op: CastOp, inst: &Inst, value: Ref) -> Option<Value> {
        let (from, to) = (self.exact(self.type_of(value))?, self.exact(inst.ty)?);
        let value = self.whole(value)?;
        Some(match op {
            CastOp::Trunc | CastOp::ZExt | CastOp::SExt => {
                let extend = if op == CastOp::SExt {
                    IrOp::SExt
                } else {
                    IrOp::ZExt
                };
                self.code
                    .resize_with(value, to, extend, int_flags(inst.flags))
            }
            CastOp::FpTrunc | CastOp::FpExt => {
                self.code
                    .op(IrOp::FConvert, to, float_flags(inst.flags), &[value])
            }
            CastOp::BitCast if !from.is_ptr() => self.code.bitcast(value, to),
            _ => return None,
        })
    }

    #[inline(never)]
    fn known_lane(&mut self, inst: &Inst, vector: Ref, index: Ref) -> Option<Value> {
        self.types.registers(inst.ty).single?;
        let (parts, lane) = (self.local(vector)?, self.literal(index)?);
        (lane < parts.len.into()).then(|| self.part(parts, lane as u32))
    }

    #[inline(never)]
    fn with_lane(&mut self, vector: Ref, element: Ref, index: Ref) -> Option<Parts> {
        let (parts, lane, mark) = (self.local(vector)?, self.literal(index)?, self.mark());
        let element = self.whole(element).filter(|_| lane < parts.len.into())?;
        self.buffers.parts.extend_from_within(parts.range());
        self.buffers.parts[mark + lane as usize] = element.into();
        Some(self.since(mark))
    }

    /// A comparison or a `select`.
    #[inline(never)]
    fn scalar_choice(&mut self, inst: &Inst, operands: &[Ref]) -> Option<Value> {
        Some(match (inst.op, operands) {
            (Op::ICmp(predicate), &[a, b]) => {
                self.exact(self.type_of(a)).filter(|&ty| ty != Type::I1)?;
                let (a, b) = (self.whole(a)?, self.whole(b)?);
                self.code.icmp(int_cond(predicate), a, b)
            }
            (Op::FCmp(predicate), &[a, b]) => {
                let cond = FloatCond::from_bits(predicate as u32);
                if matches!(cond, FloatCond::False | FloatCond::True) {
                    return None;
                }
                let compare = IrInst::new(IrOp::FCmp, Type::I1, &[self.whole(a)?, self.whole(b)?]);
                self.code.builder.push(
                    compare
                        .with_imm(cond as u32)
                        .with_flags(self.fast_math(inst)),
                )
            }
            (Op::Select, &[cond, a, b]) => {
                let (cond, a, b) = (self.whole(cond)?, self.whole(a)?, self.whole(b)?);
                self.code.select(cond, a, b)
            }
            _ => return None,
        })
    }
}
