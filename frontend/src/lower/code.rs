//! Appends IR, folding integer constants on the way.
//!
//! The folding is not there for speed. It decides branches on the device libraries' control
//! constants, so that code for other processors is never read, and it evaluates the constant
//! expressions of initialisers.

use rgcn_ir::eval::{self, Modes};
use rgcn_ir::{Builder, Flags, Inst, IntCond, Op, Space, Type, Value};

pub(super) struct Code<'a> {
    pub builder: Builder<'a>,
    /// The limit `instructions`. Past it a result may be left unfinished, because the function is
    /// refused.
    pub most_values: usize,
}

impl Code<'_> {
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.builder.function.ty(value)
    }

    #[inline]
    pub fn known(&self, value: Value) -> Option<u64> {
        self.builder.function.constant_bits(value)
    }

    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.builder.constant(ty, bits)
    }

    #[inline(never)]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = match ty {
            Type::F16 => half::f16::from_f64(value).to_bits().into(),
            Type::BF16 => half::bf16::from_f64(value).to_bits().into(),
            Type::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        self.constant(ty, bits)
    }

    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, flags: Flags, operands: &[Value]) -> Value {
        let inst = self.builder.function.make_inst(op, ty, operands);
        self.builder.push(inst.with_flags(flags))
    }

    /// An operation without flags whose result has the type of its first operand.
    #[inline(never)]
    pub fn same(&mut self, op: Op, operands: &[Value]) -> Value {
        self.op(op, self.ty(operands[0]), Flags::empty(), operands)
    }

    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.binary_with(op, Flags::empty(), a, b)
    }

    pub fn binary_const(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        self.binary_const(Op::Xor, value, u64::MAX)
    }

    #[inline]
    pub fn binary_with(&mut self, op: Op, flags: Flags, a: Value, b: Value) -> Value {
        let folded = match (self.known(a), self.known(b)) {
            (None, None) => None,
            (Some(x), Some(y)) => self.fold(op, [a, b], [x, y]),
            (None, Some(y)) => self.identity(op, a, b, y),
            (Some(x), None) => self.identity(op, b, a, x).filter(|_| op.commutes()),
        };
        folded.unwrap_or_else(|| self.builder.binary_with(op, flags, a, b))
    }

    #[cold]
    fn fold(&mut self, op: Op, operands: [Value; 2], bits: [u64; 2]) -> Option<Value> {
        let ty = Some(self.ty(operands[0])).filter(|ty| ty.is_int() || ty.is_ptr())?;
        let bits = eval::fold(&Inst::new(op, ty, &operands), ty, &bits, Modes::default())?;
        Some(self.constant(ty, bits))
    }

    /// `value op constant`, if that is one of the two.
    #[inline(always)]
    fn identity(&self, op: Op, value: Value, constant: Value, bits: u64) -> Option<Value> {
        let ones = bits == self.ty(constant).lane_mask();
        match op {
            Op::Add | Op::PtrAdd | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr
                if bits == 0 =>
            {
                Some(value)
            }
            Op::And | Op::Mul | Op::UMulHi if bits == 0 => Some(constant),
            Op::Mul if bits == 1 => Some(value),
            Op::And if ones => Some(value),
            Op::Or if ones => Some(constant),
            _ => None,
        }
    }

    #[inline]
    pub fn icmp(&mut self, cond: IntCond, a: Value, b: Value) -> Value {
        let (Some(x), Some(y)) = (self.known(a), self.known(b)) else {
            return self.builder.icmp(cond, a, b);
        };
        let holds = eval::compare_ints(cond, self.ty(a), x, y);
        self.constant(Type::I1, holds.into())
    }

    pub fn icmp_const(&mut self, cond: IntCond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.icmp(cond, a, b)
    }

    #[inline]
    pub fn select(&mut self, cond: Value, if_set: Value, if_clear: Value) -> Value {
        match self.known(cond) {
            Some(0) => if_clear,
            None if if_set != if_clear => self.builder.select(cond, if_set, if_clear),
            _ => if_set,
        }
    }

    /// Truncates or extends a scalar integer.
    #[inline]
    pub fn resize(&mut self, value: Value, to: Type, signed: bool) -> Value {
        self.resize_with(
            value,
            to,
            if signed { Op::SExt } else { Op::ZExt },
            Flags::empty(),
        )
    }

    #[inline]
    pub fn resize_with(&mut self, value: Value, to: Type, extend: Op, flags: Flags) -> Value {
        let from = self.ty(value);
        if from == to {
            return value;
        }
        if let Some(bits) = self.known(value) {
            return self.constant(
                to,
                if extend == Op::SExt {
                    from.sign_extend(bits) as u64
                } else {
                    bits
                },
            );
        }
        let op = if to.lane_bits() < from.lane_bits() {
            Op::Trunc
        } else {
            extend
        };
        self.builder
            .push(Inst::new(op, to, &[value]).with_flags(flags))
    }

    pub fn bitcast(&mut self, value: Value, to: Type) -> Value {
        match self.known(value) {
            _ if self.ty(value) == to => value,
            Some(bits) if !to.is_vector() => self.constant(to, bits),
            _ => self.builder.cast(Op::Bitcast, to, value),
        }
    }

    pub fn convert_float(&mut self, value: Value, to: Type) -> Value {
        if self.ty(value) == to {
            value
        } else {
            self.builder.cast(Op::FConvert, to, value)
        }
    }

    /// Casts between any two spaces but buffers. Those that the IR does not join go through a flat
    /// pointer.
    pub fn space_cast(&mut self, pointer: Value, to: Space) -> Value {
        let from = self.ty(pointer).space().unwrap_or(to);
        let is_wide = |space: Space| space.offset_type() == Type::I64;
        if from == to {
            pointer
        } else if self.known(pointer) == Some(from.null()) {
            self.constant(Type::ptr(to), to.null())
        } else if from == Space::Flat || to == Space::Flat || is_wide(from) && is_wide(to) {
            self.builder.cast(Op::SpaceCast, Type::ptr(to), pointer)
        } else {
            let flat = self
                .builder
                .cast(Op::SpaceCast, Type::ptr(Space::Flat), pointer);
            self.builder.cast(Op::SpaceCast, Type::ptr(to), flat)
        }
    }

    /// The integer type that is added to `pointer`.
    #[inline]
    pub fn offset_type(&self, pointer: Value) -> Type {
        self.ty(pointer)
            .space()
            .map_or(Type::I64, Space::offset_type)
    }

    /// The address of the element `index`, which is signed, among elements of `stride` bytes.
    pub fn indexed(&mut self, pointer: Value, index: Value, stride: u64, flags: Flags) -> Value {
        let offset_type = self.offset_type(pointer);
        let (index, stride) = (
            self.resize(index, offset_type, true),
            stride & offset_type.lane_mask(),
        );
        let (op, factor) = if stride.is_power_of_two() {
            (Op::Shl, stride.ilog2().into())
        } else {
            (Op::Mul, stride)
        };
        let factor = self.constant(offset_type, factor);
        let bytes = self.binary_with(op, flags, index, factor);
        self.binary_with(Op::PtrAdd, flags, pointer, bytes)
    }

    #[inline]
    pub fn offset(&mut self, pointer: Value, bytes: u64, flags: Flags) -> Value {
        if bytes == 0 {
            return pointer;
        }
        let bytes = self.constant(self.offset_type(pointer), bytes);
        self.binary_with(Op::PtrAdd, flags, pointer, bytes)
    }
}
