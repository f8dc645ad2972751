//! Values as plain bits, and the casts.

use rgcn_ir::{Flags, Op, Space, Type, Value};

use super::arithmetic::{float_flags, int_flags};
use super::code::Code;
use super::integer::Int;
use super::{Lowerer, Parts};
use crate::fault::{Result, bail};
use crate::syntax::{CastOp, Inst, Ref, TypeId, TypeKind};

const DESCRIPTOR_LIMBS: Type = Type::I64.with_lanes(2);

impl Lowerer<'_> {
    /// One lane of a scalar or vector, as the integer that memory holds.
    fn lane_to_bits(&mut self, parts: Parts, ty: TypeId, lane: u32) -> Int {
        let bits = self.lane_bits(ty);
        if let TypeKind::Int(_) = self.types.lane_kind(ty) {
            return self.int_lane(parts, bits, lane);
        }
        let value = self.part(parts, lane);
        let code = &mut self.code;
        let ty = code.ty(value);
        if ty.bits() <= 64 {
            let word = code.bitcast(value, ty.as_int());
            let int = code.int(word);
            return code.int_resize(&int, bits, false);
        }
        let descriptor = if ty.is_ptr() {
            code.builder
                .cast(Op::BufferDescriptor, Type::DESCRIPTOR, value)
        } else {
            value
        };
        let limbs = code.bitcast(descriptor, DESCRIPTOR_LIMBS);
        let descriptor = Int {
            bits: 128,
            limbs: (0..2)
                .map(|limb| code.builder.extract(limbs, limb))
                .collect(),
        };
        if !ty.is_ptr() {
            return descriptor;
        }
        let offset = code.builder.cast(Op::BufferOffset, Type::I32, value);
        let offset = code.int(offset);
        let mut int = code.int_resize(&offset, bits, false);
        code.deposit(&mut int, 32, &descriptor);
        int
    }

    /// Pushes the lane of `ty` that memory holds as `int`.
    fn push_lane_from_bits(&mut self, int: &Int, ty: TypeId) -> Result<Parts> {
        let (part, code) = (self.part_type(ty)?, &mut self.code);
        let value = if let TypeKind::Int(_) = self.types.lane_kind(ty) {
            return Ok(self.push_int(int));
        } else if part.bits() <= 64 {
            let word = code.resize(int.low(), part.as_int(), false);
            code.bitcast(word, part)
        } else {
            let limbs = code.field(int, int.bits - 128, 128).limbs;
            let limbs = code.builder.op(Op::Build, DESCRIPTOR_LIMBS, &limbs);
            let descriptor = code.bitcast(limbs, Type::DESCRIPTOR);
            let offset = code.resize(int.low(), Type::I32, false);
            if part.is_ptr() {
                code.builder.op(Op::BufferPtr, part, &[descriptor, offset])
            } else {
                descriptor
            }
        };
        Ok(self.push(value))
    }

    /// A scalar or vector as one integer, lane 0 lowest.
    pub(super) fn bits_of(&mut self, parts: Parts, ty: TypeId) -> Int {
        let (lanes, bits) = (self.types.lanes(ty).1, self.lane_bits(ty));
        let mut int = self.code.int_constant(bits * lanes, 0);
        for lane in 0..lanes {
            let field = self.lane_to_bits(parts, ty, lane);
            self.code.deposit(&mut int, lane * bits, &field);
        }
        int
    }

    /// The inverse of [`Self::bits_of`]. `int` may be longer than needed.
    pub(super) fn push_from_bits(&mut self, int: &Int, ty: TypeId) -> Result<Parts> {
        let (mark, bits) = (self.mark(), self.lane_bits(ty));
        self.part_count(ty)?;
        for lane in 0..self.types.lanes(ty).1 {
            let field = self.code.field(int, lane * bits, bits);
            self.push_lane_from_bits(&field, ty)?;
        }
        Ok(self.since(mark))
    }

    /// The type of the parts of `ty`, if they are numbers that fill it without gaps.
    pub(super) fn dense_lane(&self, ty: TypeId) -> Option<Type> {
        match self.types.lane_kind(ty) {
            TypeKind::Int(bits) if bits % 64 == 0 => Some(Type::I64),
            TypeKind::Pointer(_) => None,
            _ => self.native_lane(ty),
        }
    }

    fn bitcast(&mut self, parts: Parts, from: TypeId, to: TypeId) -> Result<Parts> {
        if self.types.lane_kind(from) == self.types.lane_kind(to) {
            return Ok(parts);
        }
        let (Some(from_lane), Some(to_lane)) = (self.dense_lane(from), self.dense_lane(to)) else {
            let int = self.bits_of(parts, from);
            return self.push_from_bits(&int, to);
        };
        // Scalars are cast one by one, so that lanes stay apart.
        let scalars = from_lane.bits() == to_lane.bits() && !self.is_one_vector(parts);
        let (mark, step) = (
            self.mark(),
            if scalars {
                1
            } else {
                Type::MAX_BITS / from_lane.bits()
            },
        );
        for start in (0..parts.len).step_by(step as usize) {
            let piece = self.gather(parts.slice(start, step.min(parts.len - start)));
            let cast = self.code.bitcast(
                piece,
                to_lane.with_lanes(self.code.ty(piece).bits() / to_lane.bits()),
            );
            self.push_lanes(cast);
        }
        Ok(self.since(mark))
    }

    pub(super) fn cast(&mut self, op: CastOp, inst: &Inst, operand: Ref) -> Result<Parts> {
        let (from, to, parts) = (self.type_of(operand), inst.ty, self.operand(operand)?);
        let (part, mark) = (self.part_type(to)?, self.mark());
        self.part_count(to)?;
        if op == CastOp::BitCast {
            return self.bitcast(parts, from, to);
        }
        let (from_bits, to_bits) = (self.lane_bits(from), self.lane_bits(to));
        let (from_exact, to_exact) = (Type::int(from_bits).is_some(), Type::int(to_bits).is_some());
        let signed = matches!(op, CastOp::SExt | CastOp::FpToSi | CastOp::SiToFp);
        for lane in 0..self.types.lanes(to).1 {
            let value = match op {
                CastOp::Trunc | CastOp::ZExt | CastOp::SExt if from_exact && to_exact => {
                    let value = self.part(parts, lane);
                    self.code.resize_with(
                        value,
                        part,
                        if signed { Op::SExt } else { Op::ZExt },
                        int_flags(inst.flags),
                    )
                }
                CastOp::FpTrunc | CastOp::FpExt => {
                    let value = self.part(parts, lane);
                    self.code
                        .op(Op::FConvert, part, float_flags(inst.flags), &[value])
                }
                CastOp::UiToFp | CastOp::SiToFp if from_bits == 1 => {
                    let (value, zero) = (self.part(parts, lane), self.code.constant(part, 0));
                    let one = self.code.float(part, if signed { -1.0 } else { 1.0 });
                    self.code.select(value, one, zero)
                }
                CastOp::UiToFp | CastOp::SiToFp => {
                    let int = self.int_lane(parts, from_bits, lane);
                    self.code.int_to_float(&int, signed, part)
                }
                CastOp::FpToUi | CastOp::FpToSi => {
                    let value = self.part(parts, lane);
                    let int = self.code.float_to_int(value, signed, to_bits);
                    self.push_int(&int);
                    continue;
                }
                CastOp::AddrSpaceCast => {
                    let pointer = self.part(parts, lane);
                    self.space_cast(pointer, part)?
                }
                _ => {
                    let mut int = self.lane_to_bits(parts, from, lane);
                    int = self.code.int_resize(&int, to_bits, signed);
                    self.push_lane_from_bits(&int, to)?;
                    continue;
                }
            };
            self.push(value);
        }
        Ok(self.since(mark))
    }

    /// Casts between the part types of two pointers.
    pub(super) fn space_cast(&mut self, pointer: Value, to: Type) -> Result<Value> {
        match (self.code.ty(pointer).space(), to.space()) {
            (from, to) if from == to => Ok(pointer),
            (None, Some(Space::Buffer)) => {
                let zero = self.code.constant(Type::I32, 0);
                Ok(self
                    .code
                    .op(Op::BufferPtr, to, Flags::empty(), &[pointer, zero]))
            }
            (Some(from), Some(to)) if from != Space::Buffer && to != Space::Buffer => {
                Ok(self.code.space_cast(pointer, to))
            }
            (Some(Space::Buffer), None) => {
                Ok(self.code.builder.cast(Op::BufferDescriptor, to, pointer))
            }
            (
                None | Some(Space::Buffer),
                Some(space @ (Space::Flat | Space::Global | Space::Constant)),
            ) => {
                let address = self.code.buffer_address(pointer);
                Ok(self.code.bitcast(address, Type::ptr(space)))
            }
            (Some(from), _)
                if self.code.known(pointer) == Some(from.null())
                    || self.code.builder.function[pointer].op == Op::Undef =>
            {
                Ok(self.code.null_buffer(to))
            }
            _ => bail!(
                self.at,
                "`addrspacecast` cannot make a buffer pointer of an address, nor a local or private pointer of a buffer's"
            ),
        }
    }
}

impl Code<'_> {
    /// A descriptor of zeros, or a pointer with one.
    pub(super) fn null_buffer(&mut self, ty: Type) -> Value {
        let zero = self.constant(Type::I32, 0);
        let descriptor = self.builder.op(Op::Build, Type::DESCRIPTOR, &[zero; 4]);
        if ty.is_ptr() {
            self.builder.op(Op::BufferPtr, ty, &[descriptor, zero])
        } else {
            descriptor
        }
    }

    /// Where a descriptor or a buffer pointer points: a signed 48-bit base, plus any offset.
    fn buffer_address(&mut self, pointer: Value) -> Value {
        if self.ty(pointer).is_ptr() {
            let descriptor = self
                .builder
                .cast(Op::BufferDescriptor, Type::DESCRIPTOR, pointer);
            let offset = self.builder.cast(Op::BufferOffset, Type::I32, pointer);
            let (base, offset) = (
                self.buffer_address(descriptor),
                self.resize(offset, Type::I64, false),
            );
            return self.binary(Op::Add, base, offset);
        }
        let limbs = self.bitcast(pointer, DESCRIPTOR_LIMBS);
        let low = self.builder.extract(limbs, 0);
        let raised = self.binary_const(Op::Shl, low, 16);
        self.binary_const(Op::AShr, raised, 16)
    }

    /// Applies a mask of `bits` bits to a descriptor's address.
    pub(super) fn mask_descriptor(&mut self, descriptor: Value, mask: Value, bits: u32) -> Value {
        let limbs = self.bitcast(descriptor, DESCRIPTOR_LIMBS);
        let [low, high] = [0, 1].map(|limb| self.builder.extract(limbs, limb));
        let mask = self.binary_const(Op::Or, mask, u64::MAX.unbounded_shl(bits));
        let low = self.binary(Op::And, low, mask);
        let limbs = self.builder.op(Op::Build, DESCRIPTOR_LIMBS, &[low, high]);
        self.bitcast(limbs, Type::DESCRIPTOR)
    }
}
