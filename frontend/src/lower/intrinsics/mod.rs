//! Functions that rgcn itself provides: LLVM's intrinsics and OpenCL's work-item functions.
//!
//! A name selects a [`Handler`]. Types come from the call and never from the name's suffix or a
//! declaration, because front ends get those wrong or leave them out. So each handler checks the
//! types that it is given.

mod amdgcn;
mod buffer;
mod cross_lane;
mod dot;
mod generic;
mod image;
mod lds;
mod library;
mod matrix;
mod memory;
mod modes;
mod native;
mod printf;
mod typed;
mod wave;
mod work_item;

use rgcn_ir::{Op, Type, Typing, Value};

pub use self::library::{SIGNED_PREFIX, UNSIGNED_PREFIX};
pub(crate) use self::library::{is_own_in_spir, library};
pub(super) use self::matrix::is_matrix;
pub(crate) use self::matrix::matrix_kind;
use super::parts::Values;
use super::{Lowerer, Parts};
use crate::fault::{Fault, Result, bail, fault, shown};
use crate::syntax::{Inst, Ref, TypeId, TypeKind};

pub(crate) struct Call<'a> {
    /// Empty for an [`Intrinsic`](crate::syntax::Intrinsic).
    pub name: &'a [u8],
    pub inst: &'a Inst,
    pub args: &'a [Ref],
}

pub(crate) type Handler = fn(&mut Lowerer<'_>, &Call<'_>) -> Result<Parts>;

pub(crate) fn built_in(name: &[u8]) -> Option<Handler> {
    let Some(mut stem) = name.strip_prefix(b"llvm.") else {
        return library::work_item_function(name).or_else(|| printf::handler(name));
    };
    // The longest name wins, because some end in what looks like a type.
    loop {
        let handler = match stem.strip_prefix(b"amdgcn.") {
            Some(stem) => amdgcn::handler(stem)
                .or_else(|| cross_lane::handler(stem))
                .or_else(|| buffer::handler(stem))
                .or_else(|| wave::handler(stem))
                .or_else(|| lds::handler(stem))
                .or_else(|| image::handler(stem))
                .or_else(|| native::handler(stem)),
            None => generic::handler(stem)
                .or_else(|| memory::handler(stem))
                .or_else(|| work_item::legacy(stem))
                .or_else(|| modes::handler(stem)),
        };
        if handler.is_some() {
            return handler;
        }
        let dot = stem
            .iter()
            .rposition(|&byte| byte == b'.')
            .filter(|&dot| names_type(&stem[dot + 1..]))?;
        stem = &stem[..dot];
    }
}

fn names_type(suffix: &[u8]) -> bool {
    matches!(
        suffix,
        [b'i' | b'f' | b'v' | b'p' | b'a', b'0'..=b'9', ..] | [b's', b'l', b'_', ..]
    ) || matches!(
        suffix,
        b"bf16" | b"half" | b"bfloat" | b"float" | b"double" | b"ppcf128"
    )
}

impl Lowerer<'_> {
    #[cold]
    fn mismatch(&self, call: &Call<'_>) -> Fault {
        let types: Vec<_> = call
            .args
            .iter()
            .take(16)
            .map(|&arg| self.types.name(self.type_of(arg)))
            .collect();
        let subject = match call.name {
            b"" => "the operation".to_owned(),
            name => format!("`@{}`", shown(name)),
        };
        let result = self.types.name(call.inst.ty);
        fault!(
            self.at,
            "{subject} is not supported with the type `{result} ({})`",
            types.join(", ")
        )
    }

    #[inline]
    fn require(&self, call: &Call<'_>, condition: bool) -> Result<()> {
        if condition {
            Ok(())
        } else {
            Err(self.mismatch(call))
        }
    }

    /// The arguments, if there are exactly `N`.
    fn args<const N: usize>(&self, call: &Call<'_>) -> Result<[Ref; N]> {
        call.args.try_into().map_err(|_| self.mismatch(call))
    }

    /// The first `N` arguments, for an intrinsic whose other arguments have changed over time.
    fn first_args<const N: usize>(&self, call: &Call<'_>) -> Result<[Ref; N]> {
        call.args
            .first_chunk()
            .copied()
            .ok_or_else(|| self.mismatch(call))
    }

    fn is_int(&self, ty: TypeId) -> bool {
        matches!(self.types.lane_kind(ty), TypeKind::Int(_))
    }

    fn is_float(&self, ty: TypeId) -> bool {
        matches!(self.types.lane_kind(ty), TypeKind::Float(_))
    }

    fn same_lanes(&self, a: TypeId, b: TypeId) -> bool {
        self.types.lanes(a).1 == self.types.lanes(b).1
    }

    /// The one IR type that holds a `ty`.
    fn single_type(&self, call: &Call<'_>, ty: TypeId) -> Result<Type> {
        match self.types.kind(ty) {
            TypeKind::Void => Ok(Type::VOID),
            TypeKind::Int(1) | TypeKind::Pointer(_) => self.part_type(ty),
            _ => self.native(ty).ok_or_else(|| self.mismatch(call)),
        }
    }

    /// An argument as one IR value.
    fn single(&mut self, call: &Call<'_>, arg: Ref) -> Result<Value> {
        self.single_type(call, self.type_of(arg))?;
        let parts = self.operand(arg)?;
        self.require(call, parts.len > 0)?;
        Ok(self.gather(parts))
    }

    fn singles(&mut self, call: &Call<'_>, args: &[Ref]) -> Result<Values> {
        let mut values = Values::new();
        for &arg in args {
            values.push(self.single(call, arg)?);
        }
        Ok(values)
    }

    /// An argument that must have the IR type `ty`.
    fn typed(&mut self, call: &Call<'_>, arg: Ref, ty: Type) -> Result<Value> {
        let value = self.single(call, arg)?;
        self.require(call, self.code.ty(value) == ty)
            .map(|()| value)
    }

    /// An argument that must be a constant of up to 32 bits.
    fn immediate(&mut self, call: &Call<'_>, arg: Ref) -> Result<u32> {
        let value = self.single(call, arg)?;
        match self.code.known(value).map(u32::try_from) {
            Some(Ok(bits)) if self.code.ty(value).is_int() => Ok(bits),
            _ => bail!(
                self.at,
                "a control argument of `@{}` is not a constant integer",
                shown(call.name)
            ),
        }
    }

    /// Makes `value` the call's result.
    fn finish(&mut self, call: &Call<'_>, value: Value) -> Result<Parts> {
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, self.code.ty(value) == ty)?;
        Ok(if self.types.is_vector(call.inst.ty) {
            self.push_lanes(value)
        } else {
            self.push(value)
        })
    }

    /// The result of a call that has none.
    fn nothing(&self, call: &Call<'_>) -> Result<Parts> {
        self.require(call, call.inst.ty == TypeId::VOID)
            .map(|()| Parts::default())
    }

    /// Emits an operation whose types the IR's table gives, after checking them against it.
    fn checked(
        &mut self,
        call: &Call<'_>,
        op: Op,
        operands: &[Value],
        immediate: Option<u32>,
    ) -> Result<Value> {
        let mut types = operands.iter().map(|&operand| self.code.ty(operand));
        let ty = match (op.typing(), types.clone().next()) {
            (Typing::Fixed(result, wanted), _) => {
                types.eq(wanted.iter().copied()).then_some(result)
            }
            (Typing::Same(class), Some(first)) => {
                let counted =
                    op.operands() == rgcn_ir::Operands::Inline(operands.len().min(255) as u8);
                (counted && class.contains(first) && types.all(|ty| ty == first)).then_some(first)
            }
            _ => None,
        };
        let ty = ty.ok_or_else(|| self.mismatch(call))?;
        let mut inst = self.code.builder.function.make_inst(op, ty, operands);
        if let Some(immediate) = immediate {
            inst = inst.with_imm(immediate);
        }
        Ok(self.code.builder.push(inst))
    }

    /// An intrinsic that is one operation on the same arguments.
    fn direct(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        self.direct_with(call, op, call.args, None)
    }

    fn direct_with(
        &mut self,
        call: &Call<'_>,
        op: Op,
        args: &[Ref],
        immediate: Option<u32>,
    ) -> Result<Parts> {
        let operands = self.singles(call, args)?;
        let value = self.checked(call, op, &operands, immediate)?;
        self.finish(call, value)
    }

    /// The same, where the last argument is the operation's immediate and has `bits` bits.
    fn direct_with_immediate(&mut self, call: &Call<'_>, op: Op, bits: u32) -> Result<Parts> {
        let (&last, args) = call.args.split_last().ok_or_else(|| self.mismatch(call))?;
        let immediate = self.immediate(call, last)? & (u32::MAX >> (32 - bits));
        self.direct_with(call, op, args, Some(immediate))
    }
}
