//! Constants, and the Rust numbers and variables that stand in for values.

use super::{KernelBuilder, Type, Value, Variable};
use rgcn_frontend::syntax::{ConstantKind, Intrinsic, Op};
use rgcn_ir::eval::{Modes, fold};

/// A [`Value`], a [`Variable`], which is read, or a Rust number.
///
/// A number takes the type of the operands beside it, in every lane: `k.add(x, 1)` and
/// `k.fmul(x, 0.5)`. It is an error if that type cannot hold an integer, or is an integer type and
/// the number a float. With nothing beside it, a number has its Rust type's width.
#[derive(Clone, Copy, Debug)]
pub struct Operand(Form);

#[derive(Clone, Copy, Debug)]
enum Form {
    Value(Value),
    Variable(Variable),
    Int(i128, Type),
    Float(f64, Type),
}

macro_rules! forms {
    ($($source:ty => |$it:ident| $form:expr;)*) => {$(
        impl From<$source> for Operand {
            #[inline]
            fn from($it: $source) -> Operand {
                Operand($form)
            }
        }
    )*};
}

forms! {
    Value => |it| Form::Value(it);
    Variable => |it| Form::Variable(it);
    bool => |it| Form::Int(it.into(), Type::I1);
    i32 => |it| Form::Int(it.into(), Type::I32);
    u32 => |it| Form::Int(it.into(), Type::I32);
    i64 => |it| Form::Int(it.into(), Type::I64);
    u64 => |it| Form::Int(it.into(), Type::I64);
    usize => |it| Form::Int(it as i128, Type::I64);
    f32 => |it| Form::Float(it.into(), Type::F32);
    f64 => |it| Form::Float(it, Type::F64);
}

impl Operand {
    /// Its own type, and how strongly it claims that for the numbers beside it.
    fn claim(&self) -> (u32, Type) {
        match self.0 {
            Form::Value(value) => (u32::MAX, value.ty()),
            Form::Variable(variable) => (u32::MAX, variable.ty()),
            Form::Float(_, ty) => (64 + ty.lane_bits(), ty),
            Form::Int(_, ty) => (ty.lane_bits(), ty),
        }
    }
}

/// Constants. With a vector or a fragment as its type, a number is in every lane.
impl KernelBuilder<'_> {
    /// An integer. Bits beyond the type are dropped.
    #[track_caller]
    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        let constant = self.bits(ty, value as u64);
        self.require(ty.is_int(), "the type is not an integer");
        constant
    }

    /// The float of this type that is nearest to `value`.
    #[track_caller]
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let (lane, mut bits) = (ty.lane().as_plain(), value.to_bits());
        if lane.is_float() && lane != rgcn_ir::Type::F64 {
            let operand = rgcn_ir::Value::from_u32(0);
            let narrow = rgcn_ir::Inst::new(rgcn_ir::Op::FConvert, lane, &[operand]);
            // Only a NaN has no exact result.
            let nan = lane.lane_mask() >> 1;
            bits = fold(&narrow, rgcn_ir::Type::F64, &[bits], Modes::default()).unwrap_or(nan);
        }
        let constant = self.bits(ty, bits);
        self.require(ty.is_float(), "the type is not a float");
        constant
    }

    /// The number or pointer with these bits.
    #[track_caller]
    pub fn bits(&mut self, ty: Type, bits: u64) -> Value {
        let lane = ty.lane().as_plain();
        let constant = self.constant(ty, ConstantKind::Bits(bits & lane.lane_mask()));
        self.require(
            (1..=64).contains(&lane.bits()),
            "only a number or an address is given by its bits",
        );
        constant
    }

    /// The value of any type whose bits are all zero.
    #[track_caller]
    pub fn zero(&mut self, ty: Type) -> Value {
        self.constant(ty, ConstantKind::Zero)
    }

    /// An arbitrary value of any type, which may differ at each use.
    #[track_caller]
    pub fn undefined(&mut self, ty: Type) -> Value {
        self.constant(ty, ConstantKind::Undef)
    }

    /// One fixed value, even if the operand is undefined or a broken fact made it arbitrary.
    #[track_caller]
    pub fn freeze(&mut self, value: Value) -> Value {
        self.emit(Op::Freeze, 0, value.ty(), &[value])
    }

    /// The same number or vector, of which the optimiser knows nothing.
    #[track_caller]
    pub fn opaque(&mut self, value: Value) -> Value {
        self.require_of(value.ty().is_numeric(), "this takes a number", &[value]);
        self.built_in(Intrinsic::Opaque, value.ty(), &[value])
    }

    /// The operand as a value. Only a number is given the type.
    #[track_caller]
    #[inline]
    pub(super) fn value_as(&mut self, ty: Type, operand: Operand) -> Value {
        match operand.0 {
            Form::Value(value) => value,
            _ => self.materialize(ty, operand),
        }
    }

    #[track_caller]
    fn materialize(&mut self, ty: Type, operand: Operand) -> Value {
        match operand.0 {
            Form::Value(value) => value,
            Form::Variable(variable) => self.get(variable),
            Form::Float(number, _) if ty.is_float() => self.float(ty, number),
            Form::Int(number, _) if ty.is_float() => self.float(ty, number as f64),
            Form::Int(number, _) if ty.is_int() && fits(number, ty.lane_bits()) => {
                self.int(ty, number as i64)
            }
            Form::Int(number, _) => self.misfit(ty, &number),
            Form::Float(number, _) => self.misfit(ty, &number),
        }
    }

    #[track_caller]
    #[cold]
    fn misfit(&mut self, ty: Type, number: &dyn std::fmt::Debug) -> Value {
        self.complain(&format!("{number:?} is no value of the type `{ty:?}`"));
        self.undefined(ty)
    }

    /// An operand that must have this type.
    #[track_caller]
    pub(super) fn exactly(&mut self, ty: Type, operand: impl Into<Operand>) -> Value {
        let value = self.value_as(ty, operand.into());
        if value.ty() != ty {
            self.complain_of(&format!("this takes an `{ty:?}`"), &[value]);
        }
        value
    }

    /// Operands that are meant to have one type.
    #[track_caller]
    pub(super) fn alike<const N: usize>(&mut self, operands: [Operand; N]) -> [Value; N] {
        let claims = operands.iter().rev().map(Operand::claim);
        let ty = claims
            .max_by_key(|claim| claim.0)
            .map_or(Type::VOID, |it| it.1);
        let mut values = [self.value_as(ty, operands[0]); N];
        for index in 1..N {
            values[index] = self.value_as(ty, operands[index]);
        }
        values
    }

    /// A scalar integer of any width.
    #[track_caller]
    pub(super) fn index(&mut self, operand: Operand) -> Value {
        let [value] = self.alike([operand]);
        self.require_of(
            value.ty().is_scalar_int(),
            "this takes an integer",
            &[value],
        );
        value
    }

    /// The type of operands that must have one, and of a kind that `suits`.
    #[track_caller]
    pub(super) fn one_type(
        &mut self,
        values: &[Value],
        suits: fn(Type) -> bool,
        wanted: &str,
    ) -> Type {
        let ty = values[0].ty();
        let agree = suits(ty) && values.iter().all(|value| value.ty() == ty);
        self.require_of(agree, wanted, values);
        ty
    }
}

/// Whether so many bits hold the number, as a signed or an unsigned one.
fn fits(number: i128, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&number)
}
