//! The `llvm.amdgcn` intrinsics that are rows in the IR's table of single instructions.

use rgcn_ir::{Effect, Native, NativeArgument, NativeKind, Op, Type, Value};

use super::{Call, Handler, Lowerer, Parts, Values, names_type};
use crate::fault::Result;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    NativeKind::named(name).next()?;
    Some(|l, c| {
        let result = l.single_type(c, c.inst.ty)?;
        let mut name = c.name.strip_prefix(b"llvm.amdgcn.").unwrap_or(c.name);
        let kind = loop {
            if let Some(kind) = NativeKind::named(name).find(|kind| kind.result() == result) {
                break kind;
            }
            let dot = name.iter().rposition(|&byte| byte == b'.');
            let dot = dot.filter(|&dot| names_type(&name[dot + 1..]));
            name = &name[..dot.ok_or_else(|| l.mismatch(c))?];
        };
        l.native_call(c, kind)
    })
}

impl Lowerer<'_> {
    /// An intrinsic whose arguments are just those of its row.
    pub(super) fn native_call(&mut self, call: &Call<'_>, kind: NativeKind) -> Result<Parts> {
        self.require(call, call.args.len() == kind.arguments().len())?;
        let (mut native, mut operands) = (Native::new(kind), Values::new());
        for (&arg, &argument) in call.args.iter().zip(kind.arguments()) {
            let Some(ty) = argument.operand_type() else {
                native = native.with_control(argument, self.immediate(call, arg)?);
                continue;
            };
            let mut operand = self.single(call, arg)?;
            // Before LLVM had `bfloat`, these were integers.
            if ty.lane_type() == Type::BF16 && self.code.ty(operand) == ty.as_int() {
                operand = self.code.bitcast(operand, ty);
            }
            self.require(call, self.code.ty(operand) == ty)?;
            if kind.effect() == Effect::Scalar {
                operand = self.code.same(Op::ReadFirstLane, &[operand]);
            }
            operands.push(operand);
        }
        let result = self.push_native(native, &operands);
        self.finish(call, result)
    }

    fn push_native(&mut self, native: Native, operands: &[Value]) -> Value {
        let kind = native.kind();
        (self.code.builder).op_with_imm(kind.op(), kind.result(), operands, native.bits())
    }

    /// `immediate` is zero for a kind that has none.
    pub(super) fn command(
        &mut self,
        kind: NativeKind,
        immediate: u32,
        operands: &[Value],
    ) -> Value {
        let native = Native::new(kind).with_control(NativeArgument::Immediate, immediate);
        self.push_native(native, operands)
    }
}
