//! One instruction.

use cranelift_entity::entity_impl;

use crate::{Access, Flags, FloatCond, FunctionId, GlobalId, IntCond, Op, Operands, Slot, Type};

/// An instruction, and the value that it defines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// An operation with its result type, operands and immediate. Unused fields are zero, so two
/// instructions with inline operands are the same exactly if they compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub flags: Flags,
    pub ty: Type,
    /// The inline operands. The last field is the immediate, if there is one. The first two hold
    /// the start and length of a list of operands, or the bits of a constant.
    pub args: [Value; 3],
}

impl Inst {
    /// An instruction with inline operands. [`Function::list_inst`](crate::Function::list_inst)
    /// makes the others.
    #[inline]
    pub fn new(op: Op, ty: Type, operands: &[Value]) -> Inst {
        debug_assert_eq!(
            op.operands(),
            Operands::Inline(operands.len() as u8),
            "{op:?}"
        );
        let mut args = [Value(0); 3];
        for (arg, &operand) in args.iter_mut().zip(operands) {
            *arg = operand;
        }
        Inst {
            op,
            flags: Flags::empty(),
            ty,
            args,
        }
    }

    #[inline]
    pub(crate) fn raw(op: Op, ty: Type, first: u32, second: u32) -> Inst {
        Inst {
            op,
            flags: Flags::empty(),
            ty,
            args: [Value(first), Value(second), Value(0)],
        }
    }

    /// Bits beyond the type are dropped.
    #[inline]
    pub fn constant(ty: Type, bits: u64) -> Inst {
        let bits = bits & ty.lane_mask();
        Inst::raw(Op::Const, ty, bits as u32, (bits >> 32) as u32)
    }

    #[inline]
    pub fn with_imm(mut self, immediate: u32) -> Inst {
        self.args[2] = Value(immediate);
        self
    }

    #[inline]
    pub fn with_flags(self, flags: Flags) -> Inst {
        Inst { flags, ..self }
    }

    #[inline]
    pub fn imm(&self) -> u32 {
        self.args[2].0
    }

    /// The bits of a constant, zero-extended.
    #[inline]
    pub fn constant_bits(&self) -> Option<u64> {
        (self.op == Op::Const).then(|| u64::from(self.args[0].0) | u64::from(self.args[1].0) << 32)
    }

    #[inline]
    pub fn access(&self) -> Access {
        Access(self.imm())
    }

    #[inline]
    pub fn int_cond(&self) -> IntCond {
        IntCond::from_bits(self.imm())
    }

    #[inline]
    pub fn float_cond(&self) -> FloatCond {
        FloatCond::from_bits(self.imm())
    }

    /// What a `native` or a `command` is.
    pub fn native(&self) -> Option<crate::Native> {
        matches!(self.op, Op::Native | Op::Command).then(|| crate::Native::from_bits(self.imm()))?
    }

    pub fn global(&self) -> GlobalId {
        GlobalId::from_u32(self.imm())
    }

    pub fn slot(&self) -> Slot {
        Slot::from_u32(self.imm())
    }

    pub fn callee(&self) -> FunctionId {
        FunctionId::from_u32(self.imm())
    }

    /// Whether it must run even if nothing uses its result.
    #[inline]
    pub fn has_effect(&self) -> bool {
        self.op.has_effect() || self.op == Op::Load && !self.access().is_plain()
    }

    /// Where a list of operands lies in the function's pool.
    #[inline]
    pub(crate) fn list_range(&self) -> std::ops::Range<usize> {
        self.args[0].0 as usize..(self.args[0].0 + self.args[1].0) as usize
    }
}

const _: () = assert!(size_of::<Inst>() == 16);
