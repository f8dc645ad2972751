//! Short ways to ask the folder for a value.

use rgcn_ir::eval::Format;
use rgcn_ir::{Access, Flags, FloatCond, Inst, IntCond, Op, Space, Type, Value};

use super::Folder;

impl Folder<'_> {
    #[inline]
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.floating(Inst::constant(ty, bits))
    }

    pub(crate) fn int32(&mut self, number: i32) -> Value {
        self.constant(Type::I32, number as u64)
    }

    /// The scalar float nearest to `number`.
    pub(crate) fn float(&mut self, ty: Type, number: f64) -> Value {
        self.constant(ty, Format::of(ty).map_or(0, |format| format.round(number)))
    }

    pub(crate) fn undef(&mut self, ty: Type) -> Value {
        self.floating(Inst::new(Op::Undef, ty, &[]))
    }

    pub(crate) fn op(&mut self, op: Op, ty: Type, operands: &[Value]) -> Value {
        self.emit(Inst::new(op, ty, operands))
    }

    pub(crate) fn unary(&mut self, op: Op, a: Value) -> Value {
        self.op(op, self.ty(a), &[a])
    }

    pub(crate) fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.binary_with(op, Flags::empty(), a, b)
    }

    pub(crate) fn binary_with(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        self.emit(Inst::new(op, self.ty(a), &[a, b]).with_flags(flags))
    }

    pub(crate) fn binary_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub(crate) fn binary_float(&mut self, op: Op, a: Value, number: f64) -> Value {
        let b = self.float(self.ty(a), number);
        self.binary(op, a, b)
    }

    /// `bits - a`.
    pub(crate) fn subtract_from(&mut self, bits: u64, a: Value) -> Value {
        let minuend = self.constant(self.ty(a), bits);
        self.binary(Op::Sub, minuend, a)
    }

    pub(crate) fn not(&mut self, a: Value) -> Value {
        self.binary_const(Op::Xor, a, u64::MAX)
    }

    /// All ones if `a` is negative, and otherwise zero.
    pub(crate) fn sign_mask(&mut self, a: Value) -> Value {
        self.binary_const(Op::AShr, a, u64::from(self.ty(a).bits() - 1))
    }

    /// Negates `a` if `mask` is all ones.
    pub(crate) fn apply_sign(&mut self, a: Value, mask: Value) -> Value {
        let flipped = self.binary(Op::Xor, a, mask);
        self.binary(Op::Sub, flipped, mask)
    }

    pub(crate) fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.op(Op::Fma, self.ty(a), &[a, b, c])
    }

    /// `c - a * b`, rounded once.
    pub(crate) fn residual(&mut self, a: Value, b: Value, c: Value) -> Value {
        let negated = self.unary(Op::FNeg, a);
        self.fma(negated, b, c)
    }

    /// A conversion, or `a` itself if it has the type already.
    pub(crate) fn cast(&mut self, op: Op, to: Type, a: Value) -> Value {
        if self.ty(a) == to {
            a
        } else {
            self.op(op, to, &[a])
        }
    }

    /// Truncates, or extends with `extension`.
    pub(crate) fn resize(&mut self, extension: Op, to: Type, a: Value) -> Value {
        self.cast(
            if to.bits() < self.ty(a).bits() {
                Op::Trunc
            } else {
                extension
            },
            to,
            a,
        )
    }

    pub(crate) fn cast_to_space(&mut self, space: Space, pointer: Value) -> Value {
        self.cast(Op::SpaceCast, Type::ptr(space), pointer)
    }

    pub(crate) fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Op::ICmp, Type::I1, &[a, b]).with_imm(cond as u32))
    }

    pub(crate) fn icmp_const(&mut self, cond: IntCond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.icmp(cond, a, b)
    }

    pub(crate) fn fcmp(&mut self, cond: FloatCond, a: Value, b: Value) -> Value {
        self.emit(Inst::new(Op::FCmp, Type::I1, &[a, b]).with_imm(cond as u32))
    }

    pub(crate) fn fcmp_const(&mut self, cond: FloatCond, a: Value, number: f64) -> Value {
        let b = self.float(self.ty(a), number);
        self.fcmp(cond, a, b)
    }

    pub(crate) fn select(&mut self, cond: Value, if_set: Value, if_clear: Value) -> Value {
        self.op(Op::Select, self.ty(if_set), &[cond, if_set, if_clear])
    }

    /// `cond ? if_set : 0`, as an `i32`.
    pub(crate) fn int32_if(&mut self, cond: Value, if_set: i32) -> Value {
        let (if_set, zero) = (self.int32(if_set), self.int32(0));
        self.select(cond, if_set, zero)
    }

    /// `cond ? if_set : if_clear`, between float constants.
    pub(crate) fn select_floats(
        &mut self,
        ty: Type,
        cond: Value,
        if_set: f64,
        if_clear: f64,
    ) -> Value {
        let (if_set, if_clear) = (self.float(ty, if_set), self.float(ty, if_clear));
        self.select(cond, if_set, if_clear)
    }

    pub(crate) fn extract(&mut self, ty: Type, vector: Value, lane: u32) -> Value {
        if self.ty(vector) == ty {
            vector
        } else {
            self.emit(Inst::new(Op::Extract, ty, &[vector]).with_imm(lane))
        }
    }

    /// The low and the high half of an `i64`.
    pub(crate) fn halves(&mut self, a: Value) -> [Value; 2] {
        let low = self.cast(Op::Trunc, Type::I32, a);
        if self.max(a) <= u32::MAX.into() {
            return [low, self.int32(0)];
        }
        [low, self.slice(Type::I32, a, 4)]
    }

    pub(crate) fn join_halves(&mut self, low: Value, high: Value) -> Value {
        if self.bits(high) == Some(0) {
            return self.cast(Op::ZExt, Type::I64, low);
        }
        self.concatenate(Type::I64, &[low, high])
    }

    /// Adds an unsigned number of bytes of any width to a pointer.
    pub(crate) fn advance(&mut self, pointer: Value, bytes: Value) -> Value {
        let bytes = self.resize(Op::ZExt, self.ty(pointer).as_int(), bytes);
        self.binary_with(Op::PtrAdd, Flags::NSW, pointer, bytes)
    }

    /// Adds a constant to a pointer, within its object.
    pub(crate) fn offset_by(&mut self, pointer: Value, bytes: i64) -> Value {
        let bytes = self.constant(self.ty(pointer).as_int(), bytes as u64);
        self.binary_with(Op::PtrAdd, Flags::NSW, pointer, bytes)
    }

    pub(crate) fn load(&mut self, ty: Type, address: Value, access: Access) -> Value {
        self.emit(Inst::new(Op::Load, ty, &[address]).with_imm(access.0))
    }

    pub(crate) fn store(&mut self, address: Value, value: Value, access: Access) -> Value {
        self.emit(Inst::new(Op::Store, Type::VOID, &[address, value]).with_imm(access.0))
    }
}
