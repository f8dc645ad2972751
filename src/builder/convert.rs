//! Conversions.

use super::{KernelBuilder, SmallFloat, Space, Type, Value};
use rgcn_frontend::small_float::{Narrowing, Rounding};
use rgcn_frontend::syntax::{CastOp, FragmentUse, Intrinsic, Op, Operation, TypeId};

macro_rules! conversions {
    ($($(#[$doc:meta])* $name:ident $op:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&mut self, to: Type, value: Value) -> Value {
            self.convert($op, to, value)
        }
    )*};
}

#[derive(Clone, Copy)]
enum Conversion {
    Cast(CastOp),
    /// Truncates, or extends in this way.
    Resize(CastOp),
    BetweenFloats,
    Saturate {
        signed: bool,
    },
}

/// Conversions. The type to convert to has the shape of the operand: as many lanes, or a fragment's
/// role and sides. A conversion to the operand's own type, where it makes sense, gives the operand.
impl KernelBuilder<'_> {
    conversions! {
        /// Drops the high bits of an integer.
        trunc Conversion::Cast(CastOp::Trunc);
        /// Widens an integer with zeros.
        zext Conversion::Cast(CastOp::ZExt);
        /// Widens an integer with its sign.
        sext Conversion::Cast(CastOp::SExt);
        /// `trunc` or `zext`, as the widths demand.
        resize_unsigned Conversion::Resize(CastOp::ZExt);
        /// `trunc` or `sext`, as the widths demand.
        resize_signed Conversion::Resize(CastOp::SExt);
        /// Converts between float types.
        fconvert Conversion::BetweenFloats;
        /// Converts a float to a signed integer, toward zero.
        float_to_signed Conversion::Cast(CastOp::FpToSi);
        /// Converts a float to an unsigned integer, toward zero.
        float_to_unsigned Conversion::Cast(CastOp::FpToUi);
        /// The same as Rust's `as` to a signed integer: it saturates, and a NaN gives 0.
        float_to_signed_sat Conversion::Saturate { signed: true };
        /// The same as Rust's `as` to an unsigned integer.
        float_to_unsigned_sat Conversion::Saturate { signed: false };
        /// Converts a signed integer to a float.
        signed_to_float Conversion::Cast(CastOp::SiToFp);
        /// Converts an unsigned integer to a float.
        unsigned_to_float Conversion::Cast(CastOp::UiToFp);
    }

    /// Reads the same bits as another scalar or vector of the same size. One side at most is a
    /// pointer.
    #[track_caller]
    pub fn bitcast(&mut self, to: Type, value: Value) -> Value {
        let from = value.ty();
        if to == from {
            return value;
        }
        let is_data =
            |ty: Type| ty.is_numeric() || ty.space().is_some_and(|it| it != Space::Buffer);
        let suits = is_data(from) && is_data(to) && (from.is_numeric() || to.is_numeric());
        if !suits || from.as_plain().bits() != to.as_plain().bits() {
            return self.inconvertible(to, value);
        }
        let pointer = [from, to].into_iter().find(|ty| ty.space().is_some());
        let word = pointer.map_or(to, |ty| Type::plain(ty.as_plain().as_int()));
        let value = self.cast(CastOp::BitCast, word, value);
        self.cast(CastOp::BitCast, to, value)
    }

    /// Converts a pointer to or from a flat one, or between global and constant. A buffer pointer
    /// gives its address as any of those three.
    #[track_caller]
    pub fn space_cast(&mut self, to: Type, value: Value) -> Value {
        use Space::*;
        let suits = value
            .ty()
            .space()
            .zip(to.space())
            .is_some_and(|spaces| match spaces {
                (from, to) if from == to => true,
                (Flat | Global | Constant | Buffer, Flat | Global | Constant) => true,
                (Flat, Local | Private) | (Local | Private, Flat) => true,
                _ => false,
            });
        match suits {
            true => self.cast(CastOp::AddrSpaceCast, to, value),
            false => self.inconvertible(to, value),
        }
    }

    /// The floats that the `I8` lanes of `codes` stand for.
    #[track_caller]
    pub fn small_to_float(&mut self, format: SmallFloat, to: Type, codes: Value) -> Value {
        if !(to.is_numeric() && to.is_float() && codes.ty() == to.with_lane(Type::I8)) {
            return self.inconvertible(to, codes);
        }
        let (id, code_type, mut codes) =
            (self.type_id(to), self.code_type(format, to), self.id(codes));
        if format.front().bits() < 8 {
            codes = self.append(Op::Cast(CastOp::Trunc), 0, code_type, &[codes]);
        }
        let widen = self.operation_op(Operation::WidenSmallFloat(format.front()));
        let floats = self.append(widen, 0, id, &[codes]);
        self.result(floats, to)
    }

    /// An `I8` for each lane: the nearest small float, or for a tie the even one. Beyond the range
    /// it is an infinity, or else a NaN, or else the largest number that the format has.
    #[track_caller]
    pub fn float_to_small(&mut self, format: SmallFloat, value: Value) -> Value {
        self.narrow_to_small(format, value, false)
    }

    /// The same, but always the largest number beyond the range.
    #[track_caller]
    pub fn float_to_small_sat(&mut self, format: SmallFloat, value: Value) -> Value {
        self.narrow_to_small(format, value, true)
    }

    #[track_caller]
    fn narrow_to_small(&mut self, format: SmallFloat, value: Value, saturates: bool) -> Value {
        let to = value.ty().with_lane(Type::I8);
        if !(value.ty().is_numeric() && value.ty().is_float()) {
            return self.inconvertible(to, value);
        }
        self.require(format != SmallFloat::E8M0, "nothing is converted to `E8M0`");
        let (id, code_type, value) = (self.type_id(to), self.code_type(format, to), self.id(value));
        let narrow = self.operation_op(Operation::NarrowToSmallFloat(Narrowing {
            format: format.front(),
            rounding: Rounding::NearestEven,
            saturates,
        }));
        let mut codes = self.append(narrow, 0, code_type, &[value]);
        if code_type != id {
            codes = self.append(Op::Cast(CastOp::ZExt), 0, id, &[codes]);
        }
        self.result(codes, to)
    }

    /// Integers of just the format's width, as many as `shape` has lanes.
    #[track_caller]
    fn code_type(&mut self, format: SmallFloat, shape: Type) -> TypeId {
        let shape = self.type_id(shape);
        let types = &mut self.module.built.unit_mut().types;
        let lane = types.int(format.front().bits().into());
        types.shaped_like(lane, shape)
    }

    #[track_caller]
    fn convert(&mut self, conversion: Conversion, to: Type, value: Value) -> Value {
        use CastOp::*;
        let from = value.ty();
        let (narrows, widens) = (
            to.lane_bits() < from.lane_bits(),
            to.lane_bits() > from.lane_bits(),
        );
        let (ints, floats) = (
            from.is_int() && to.is_int(),
            from.is_float() && to.is_float(),
        );
        let suits = match conversion {
            Conversion::Cast(Trunc) => ints && !widens,
            Conversion::Cast(ZExt | SExt) => ints && !narrows,
            Conversion::Cast(SiToFp | UiToFp) => from.is_int() && to.is_float(),
            Conversion::Cast(_) | Conversion::Saturate { .. } => from.is_float() && to.is_int(),
            Conversion::Resize(_) => ints,
            Conversion::BetweenFloats => floats,
        };
        if !suits || from.with_lane(to.lane()) != to {
            return self.inconvertible(to, value);
        } else if from == to {
            return value;
        }
        let op = match conversion {
            Conversion::Cast(op) => Op::Cast(op),
            Conversion::Resize(extend) => Op::Cast(if narrows { Trunc } else { extend }),
            Conversion::BetweenFloats if narrows => Op::Cast(FpTrunc),
            Conversion::BetweenFloats if widens => Op::Cast(FpExt),
            // An `F32` holds either kind of 16-bit float.
            Conversion::BetweenFloats => {
                let single = self.fconvert(from.with_lane(Type::F32), value);
                return self.fconvert(to, single);
            }
            Conversion::Saturate { signed } => {
                self.operation_op(Operation::Intrinsic(Intrinsic::SaturateToInt { signed }))
            }
        };
        let (id, mut operand) = (self.type_id(to), self.id(value));
        if let Some(layout) = to.as_fragment() {
            let lane = self.type_id(from.lane());
            let respaced = self.module.built.fragment_type(layout, lane);
            let respace = self.operation_op(Operation::Fragment(FragmentUse::Respace));
            operand = self.append(respace, 0, respaced, &[operand]);
        }
        let result = self.append(op, 0, id, &[operand]);
        self.result(result, to)
    }

    #[track_caller]
    fn cast(&mut self, op: CastOp, to: Type, value: Value) -> Value {
        match value.ty() == to {
            true => value,
            false => self.emit(Op::Cast(op), 0, to, &[value]),
        }
    }

    #[track_caller]
    #[cold]
    fn inconvertible(&mut self, to: Type, value: Value) -> Value {
        let (stand_in, from) = (self.undefined(to), value.ty());
        self.complain(&format!("this does not convert `{from:?}` to `{to:?}`"));
        stand_in
    }
}
