//! The `GLSL.std.450` instructions.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{BinaryOp, CastOp, IntPredicate, Intrinsic, Op, Ref, TypeId};
use rgcn_ir::Op as Ir;
use spirv::GlslStd450Op as G;

use crate::Parser;

/// The operands start after the result's type and id, the set and the number.
const FIRST: usize = 4;

/// Those that the IR has. Its approximations are as accurate as Vulkan asks.
fn ir_operation(op: G) -> Option<Ir> {
    Some(match op {
        G::Round | G::RoundEven => Ir::RoundEven,
        G::Trunc => Ir::FTrunc,
        G::FAbs => Ir::FAbs,
        G::Floor => Ir::Floor,
        G::Ceil => Ir::Ceil,
        G::Sin => Ir::Sin,
        G::Cos => Ir::Cos,
        G::Exp => Ir::Exp,
        G::Exp2 => Ir::Exp2,
        G::Log => Ir::Log,
        G::Log2 => Ir::Log2,
        G::Sqrt => Ir::Sqrt,
        G::Fma => Ir::Fma,
        G::FMin | G::NMin => Ir::FMin,
        G::FMax | G::NMax => Ir::FMax,
        G::SMin => Ir::SMin,
        G::SMax => Ir::SMax,
        G::UMin => Ir::UMin,
        G::UMax => Ir::UMax,
        G::SAbs => Ir::Abs,
        _ => return None,
    })
}

fn library_name(op: G, is_double: bool) -> Option<&'static str> {
    Some(match op {
        G::FSign => "sign",
        G::Radians => "radians",
        G::Degrees => "degrees",
        G::Tan => "native_tan",
        G::Asin => "asin",
        G::Acos => "acos",
        G::Atan => "atan",
        G::Sinh => "sinh",
        G::Cosh => "cosh",
        G::Tanh => "tanh",
        G::Asinh => "asinh",
        G::Acosh => "acosh",
        G::Atanh => "atanh",
        G::Atan2 => "atan2",
        G::Pow => "native_powr",
        G::InverseSqrt if is_double => "rsqrt",
        G::InverseSqrt => "native_rsqrt",
        G::FClamp | G::NClamp | G::SClamp | G::UClamp => "clamp",
        G::FMix => "mix",
        G::Step => "step",
        G::SmoothStep => "smoothstep",
        G::Length => "fast_length",
        G::Distance => "fast_distance",
        G::Cross => "cross",
        G::Normalize => "fast_normalize",
        _ => return None,
    })
}

impl Parser<'_> {
    pub(crate) fn glsl_instruction(&mut self, result: TypeId) -> Result<Ref> {
        let ([_, _, _, number], ids) = self.current.split()?;
        let op =
            G::from_u32(number).ok_or_else(|| self.current.invalid("is not in `GLSL.std.450`"))?;
        if let Some(op) = ir_operation(op) {
            return self
                .values(ids)
                .and_then(|args| self.elementwise(op, result, &args));
        } else if let Some(name) =
            library_name(op, self.unit.types.lanes(result).0 == TypeId::DOUBLE)
        {
            return self
                .values(ids)
                .and_then(|args| self.library_with_sign(name, op != G::UClamp, result, &args));
        }
        let [x] = self.arguments_from(FIRST)?;
        match op {
            G::Fract => self
                .elementwise(Ir::Floor, result, &[x])
                .and_then(|floor| self.binary(BinaryOp::FSub, x, floor)),
            G::SSign => {
                let (low, high) = (self.int(result, -1), self.int(result, 1));
                self.library("clamp", result, &[x, low, high])
            }
            G::FindILsb | G::FindUMsb | G::FindSMsb => self.find_bit(op, x),
            G::Determinant => self.determinant(x),
            G::MatrixInverse => self.inverse(x),
            G::ModfStruct => self.intrinsic("modf", result, &[x]),
            G::FrexpStruct => self.built_in(Intrinsic::SplitExponent, result, &[x]),
            G::Ldexp => self
                .values(ids)
                .and_then(|args| self.built_in(Intrinsic::Scale, result, &args)),
            G::Modf | G::Frexp => {
                let pointer = self
                    .current
                    .first()
                    .and_then(|[_, _, _, _, _, pointer]| self.operand(pointer))?;
                let second = self.held(self.pointee(pointer.ty)?.1)?;
                let pair = self.unit.types.structure(&[result, second], false);
                let pair =
                    self.intrinsic(if op == G::Modf { "modf" } else { "frexp" }, pair, &[x])?;
                self.extract(pair, &[1])
                    .and_then(|second| self.store(pointer, second, &[]))?;
                self.extract(pair, &[0])
            }
            G::PackDouble2x32 | G::UnpackDouble2x32 => self.cast(CastOp::BitCast, x, result),
            G::PackHalf2x16 => {
                let halves = self.vector_type(TypeId::HALF, 2)?;
                self.cast(CastOp::FpTrunc, x, halves)
                    .and_then(|halves| self.cast(CastOp::BitCast, halves, result))
            }
            G::UnpackHalf2x16 => {
                let halves = self.vector_type(TypeId::HALF, 2)?;
                self.cast(CastOp::BitCast, x, halves)
                    .and_then(|halves| self.cast(CastOp::FpExt, halves, result))
            }
            G::PackSnorm4x8 | G::PackSnorm2x16 => self.pack(x, true, result),
            G::PackUnorm4x8 | G::PackUnorm2x16 => self.pack(x, false, result),
            G::UnpackSnorm4x8 | G::UnpackSnorm2x16 => self.unpack(x, true, result),
            G::UnpackUnorm4x8 | G::UnpackUnorm2x16 => self.unpack(x, false, result),
            G::FaceForward | G::Reflect | G::Refract => self.optics(op, x),
            _ => Err(self.needs(&format!("`{op:?}`"))),
        }
    }

    /// The index of the lowest or highest bit that is set, or that differs from the sign; -1 if
    /// there is none.
    fn find_bit(&mut self, op: G, mut value: Ref) -> Result<Ref> {
        let (ty, last) = (
            self.type_of(value),
            self.unit.types.bits(self.lanes(value).0) as i64 - 1,
        );
        if op == G::FindSMsb {
            let signs = self.binary_int(BinaryOp::AShr, value, last)?;
            value = self.binary(BinaryOp::Xor, value, signs)?;
        }
        if op == G::FindILsb {
            let (is_zero, none) = (
                self.compare_int(IntPredicate::Eq, value, 0)?,
                self.int(ty, -1),
            );
            let zeros = self.elementwise(Ir::Cttz, ty, &[value])?;
            return self.plain(Op::Select, &[is_zero, none, zeros]);
        }
        let (last, zeros) = (
            self.int(ty, last),
            self.elementwise(Ir::Ctlz, ty, &[value])?,
        );
        self.binary(BinaryOp::Sub, last, zeros)
    }

    /// The integers that share a word among the lanes of `floats`, and the one that stands for 1.
    fn fields(&mut self, floats: TypeId, signed: bool) -> (TypeId, f64) {
        let (field, bits) = if self.unit.types.lanes(floats).1 == 4 {
            (TypeId::I8, 8)
        } else {
            (TypeId::I16, 16)
        };
        (
            self.unit.types.shaped_like(field, floats),
            f64::from((1 << (bits - i32::from(signed))) - 1),
        )
    }

    fn pack(&mut self, value: Ref, signed: bool, result: TypeId) -> Result<Ref> {
        let ty = self.type_of(value);
        let ((fields, unit), low, high) = (
            self.fields(ty, signed),
            self.float(ty, if signed { -1.0 } else { 0.0 }),
            self.float(ty, 1.0),
        );
        let clamped = self.library("clamp", ty, &[value, low, high])?;
        let scaled = self.binary_float(BinaryOp::FMul, clamped, unit)?;
        let rounded = self.elementwise(Ir::RoundEven, ty, &[scaled])?;
        let fields = self.cast(
            if signed {
                CastOp::FpToSi
            } else {
                CastOp::FpToUi
            },
            rounded,
            fields,
        )?;
        self.cast(CastOp::BitCast, fields, result)
    }

    fn unpack(&mut self, word: Ref, signed: bool, result: TypeId) -> Result<Ref> {
        let (fields, unit) = self.fields(result, signed);
        let fields = self.cast(CastOp::BitCast, word, fields)?;
        let floats = self.cast(
            if signed {
                CastOp::SiToFp
            } else {
                CastOp::UiToFp
            },
            fields,
            result,
        )?;
        // An exact division, so that the largest field gives exactly 1.
        let (unit, lowest) = (self.float(result, unit), self.float(result, -1.0));
        let scaled = self.plain(Op::Binary(BinaryOp::FDiv), &[floats, unit])?;
        if signed {
            self.elementwise(Ir::FMax, result, &[scaled, lowest])
        } else {
            Ok(scaled)
        }
    }

    fn optics(&mut self, op: G, first: Ref) -> Result<Ref> {
        let (ty, scalar) = (self.type_of(first), self.lanes(first).0);
        if op == G::FaceForward {
            let pair = self.arguments_from::<2>(FIRST + 1)?;
            let (cosine, flipped) = (
                self.library("dot", scalar, &pair)?,
                self.plain(Op::FNeg, &[first])?,
            );
            let faces = self.is_below_zero(cosine)?;
            return self.plain(Op::Select, &[faces, first, flipped]);
        }
        let [incident, normal] = self.arguments_from(FIRST)?;
        let cosine = self.library("dot", scalar, &[normal, incident])?;
        if op == G::Reflect {
            let twice = self.binary(BinaryOp::FAdd, cosine, cosine)?;
            return self
                .scale(normal, twice)
                .and_then(|turn| self.binary(BinaryOp::FSub, incident, turn));
        }
        let ([ratio], one, zero) = (
            self.arguments_from(FIRST + 2)?,
            self.float(scalar, 1.0),
            self.float(ty, 0.0),
        );
        let ratio = self.library("convert_float", scalar, &[ratio])?;
        let (cosine_squared, ratio_squared) = (
            self.binary(BinaryOp::FMul, cosine, cosine)?,
            self.binary(BinaryOp::FMul, ratio, ratio)?,
        );
        let sine_squared = self.binary(BinaryOp::FSub, one, cosine_squared)?;
        let bent = self.binary(BinaryOp::FMul, ratio_squared, sine_squared)?;
        let radicand = self.binary(BinaryOp::FSub, one, bent)?;
        let (root, along) = (
            self.elementwise(Ir::Sqrt, scalar, &[radicand])?,
            self.binary(BinaryOp::FMul, ratio, cosine)?,
        );
        let factor = self.binary(BinaryOp::FAdd, along, root)?;
        let (straight, turn) = (self.scale(incident, ratio)?, self.scale(normal, factor)?);
        let (refracted, is_reflected) = (
            self.binary(BinaryOp::FSub, straight, turn)?,
            self.is_below_zero(radicand)?,
        );
        self.plain(Op::Select, &[is_reflected, zero, refracted])
    }
}
