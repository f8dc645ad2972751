//! LLVM's target-independent arithmetic intrinsics, and those that leave no code.

mod environment;
mod integer;
mod lanes;
mod masked;
mod small_float;
mod wrapped;

use rgcn_gpus::Feature;
use rgcn_ir::{Flags, IntCond, Op, Operands, Type};

use super::library::is_native;
use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;
use crate::syntax::{ConstantKind, Ref, TypeId};

const REDUCTIONS: [&[u8]; 3] = [
    b"vector.reduce.",
    b"experimental.vector.reduce.v2.",
    b"experimental.vector.reduce.",
];

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    if let Some(operation) = REDUCTIONS
        .iter()
        .find_map(|prefix| name.strip_prefix(*prefix))
    {
        return reduction(operation).and(Some(|l, c| l.reduce(c)));
    }
    float_handler(name)
        .or_else(|| int_handler(name))
        .or_else(|| other_handler(name))
        .or_else(|| environment::handler(name))
        .or_else(|| masked::handler(name))
        .or_else(|| lanes::handler(name))
        .or_else(|| integer::handler(name))
        .or_else(|| small_float::handler(name))
        .or_else(|| wrapped::handler(name))
}

fn float_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"fabs" => |l, c| l.on_floats(c, Op::FAbs),
        b"copysign" => |l, c| l.on_floats(c, Op::CopySign),
        b"fma" => |l, c| l.on_floats(c, Op::Fma),
        b"fmuladd" => |l, c| l.multiply_add(c),
        b"minnum" | b"minimumnum" => |l, c| l.on_floats(c, Op::FMin),
        b"maxnum" | b"maximumnum" => |l, c| l.on_floats(c, Op::FMax),
        b"minimum" => |l, c| l.on_floats(c, Op::FMinimum),
        b"maximum" => |l, c| l.on_floats(c, Op::FMaximum),
        b"canonicalize" => |l, c| l.on_floats(c, Op::Canonicalize),
        b"floor" => |l, c| l.on_floats(c, Op::Floor),
        b"ceil" => |l, c| l.on_floats(c, Op::Ceil),
        b"trunc" => |l, c| l.on_floats(c, Op::FTrunc),
        b"rint" | b"nearbyint" | b"roundeven" => |l, c| l.on_floats(c, Op::RoundEven),
        b"round" => |l, c| l.on_floats(c, Op::Round),
        b"sqrt" => |l, c| l.on_floats(c, Op::Sqrt),
        b"exp" => |l, c| l.on_floats(c, Op::Exp),
        b"exp2" => |l, c| l.on_floats(c, Op::Exp2),
        b"exp10" => |l, c| l.on_floats(c, Op::Exp10),
        b"log" => |l, c| l.on_floats(c, Op::Log),
        b"log2" => |l, c| l.on_floats(c, Op::Log2),
        b"log10" => |l, c| l.on_floats(c, Op::Log10),
        b"sin" => |l, c| l.on_floats(c, Op::Sin),
        b"cos" => |l, c| l.on_floats(c, Op::Cos),
        b"pow" => |l, c| l.on_floats(c, Op::Pow),
        b"tan" => |l, c| l.library_function(c, "tan", 1),
        b"asin" => |l, c| l.library_function(c, "asin", 1),
        b"acos" => |l, c| l.library_function(c, "acos", 1),
        b"atan" => |l, c| l.library_function(c, "atan", 1),
        b"atan2" => |l, c| l.library_function(c, "atan2", 2),
        b"sinh" => |l, c| l.library_function(c, "sinh", 1),
        b"cosh" => |l, c| l.library_function(c, "cosh", 1),
        b"tanh" => |l, c| l.library_function(c, "tanh", 1),
        b"powi" => |l, c| l.integer_power(c),
        b"ldexp" => |l, c| l.scale(c),
        b"frexp" => |l, c| l.split_exponent(c),
        b"modf" => |l, c| l.split_fraction(c),
        b"sincos" => |l, c| l.sine_and_cosine(c),
        b"sincospi" => |l, c| l.pair_from_library(c, "sincospi"),
        b"is.fpclass" => |l, c| l.classify(c),
        b"lrint" | b"llrint" => |l, c| l.round_to_int(c, Op::RoundEven),
        b"lround" | b"llround" => |l, c| l.round_to_int(c, Op::Round),
        b"fptosi.sat" => |l, c| l.saturate_to_int(c, true),
        b"fptoui.sat" => |l, c| l.saturate_to_int(c, false),
        b"convert.to.fp16" => |l, c| l.convert_half_bits(c, true),
        b"convert.from.fp16" => |l, c| l.convert_half_bits(c, false),
        _ => return None,
    })
}

fn int_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"smin" => |l, c| l.on_ints(c, Op::SMin),
        b"smax" => |l, c| l.on_ints(c, Op::SMax),
        b"umin" => |l, c| l.on_ints(c, Op::UMin),
        b"umax" => |l, c| l.on_ints(c, Op::UMax),
        b"abs" => |l, c| l.on_ints(c, Op::Abs),
        b"ctlz" => |l, c| l.on_ints(c, Op::Ctlz),
        b"cttz" => |l, c| l.on_ints(c, Op::Cttz),
        b"ctpop" => |l, c| l.on_ints(c, Op::Ctpop),
        b"bitreverse" => |l, c| l.on_ints(c, Op::BitReverse),
        b"bswap" => |l, c| l.on_ints(c, Op::ByteSwap),
        b"fshl" => |l, c| l.on_ints(c, Op::FunnelShl),
        b"fshr" => |l, c| l.on_ints(c, Op::FunnelShr),
        b"uadd.sat" => |l, c| l.on_ints(c, Op::UAddSat),
        b"sadd.sat" => |l, c| l.on_ints(c, Op::SAddSat),
        b"usub.sat" => |l, c| l.on_ints(c, Op::USubSat),
        b"ssub.sat" => |l, c| l.on_ints(c, Op::SSubSat),
        b"ushl.sat" => |l, c| l.saturating_shift(c, false),
        b"sshl.sat" => |l, c| l.saturating_shift(c, true),
        b"uadd.with.overflow" => |l, c| l.with_overflow(c, Op::Add, false),
        b"sadd.with.overflow" => |l, c| l.with_overflow(c, Op::Add, true),
        b"usub.with.overflow" => |l, c| l.with_overflow(c, Op::Sub, false),
        b"ssub.with.overflow" => |l, c| l.with_overflow(c, Op::Sub, true),
        b"umul.with.overflow" => |l, c| l.with_overflow(c, Op::Mul, false),
        b"smul.with.overflow" => |l, c| l.with_overflow(c, Op::Mul, true),
        b"ucmp" => |l, c| l.three_way_compare(c, IntCond::Ult),
        b"scmp" => |l, c| l.three_way_compare(c, IntCond::Slt),
        _ => return None,
    })
}

fn reduction(operation: &[u8]) -> Option<Op> {
    Some(match operation {
        b"add" => Op::Add,
        b"mul" => Op::Mul,
        b"and" => Op::And,
        b"or" => Op::Or,
        b"xor" => Op::Xor,
        b"smin" => Op::SMin,
        b"smax" => Op::SMax,
        b"umin" => Op::UMin,
        b"umax" => Op::UMax,
        b"fadd" => Op::FAdd,
        b"fmul" => Op::FMul,
        b"fmin" | b"fminimumnum" => Op::FMin,
        b"fmax" | b"fmaximumnum" => Op::FMax,
        b"fminimum" => Op::FMinimum,
        b"fmaximum" => Op::FMaximum,
        _ => return None,
    })
}

fn other_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"lifetime.start" | b"lifetime.end" | b"invariant.end" | b"assume" | b"donothing"
        | b"sideeffect" | b"dbg.declare" | b"dbg.value" | b"dbg.assign" | b"dbg.addr"
        | b"dbg.label" | b"var.annotation" | b"prefetch" | b"pseudoprobe" | b"fake.use" => {
            |l, c| l.nothing(c)
        }
        b"experimental.noalias.scope.decl" => |l, c| {
            l.scopes_last &= !l.buffers.flow.may_repeat(l.rank);
            l.nothing(c)
        },
        b"expect"
        | b"expect.with.probability"
        | b"ssa.copy"
        | b"annotation"
        | b"ptr.annotation"
        | b"launder.invariant.group"
        | b"strip.invariant.group"
        | b"invariant.group.barrier" => |l, c| {
            let [value] = l.first_args(c)?;
            l.require(c, l.type_of(value) == c.inst.ty)?;
            l.operand(value)
        },
        b"arithmetic.fence" => |l, c| l.hide(c),
        _ => return None,
    })
}

impl<'a> Lowerer<'a> {
    pub(super) fn hide(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value] = self.uniform_args(call, self.is_float(call.inst.ty))?;
        Ok(self.each_lane(&[value], |code, value| code.same(Op::Opaque, value)))
    }

    /// An argument that is a metadata string.
    pub(super) fn text_argument(&self, call: &Call<'_>, arg: Ref) -> Result<&'a [u8]> {
        match self.unit.through_casts(arg) {
            Some(ConstantKind::Text(text)) => Ok(text.of(&self.unit.strings)),
            _ => Err(self.mismatch(call)),
        }
    }

    /// What `find` makes of the callee's name, between `llvm.` with a prefix and its suffixes.
    fn named_after<T>(
        &self,
        call: &Call<'_>,
        prefix: &[u8],
        find: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<T> {
        let name = call
            .name
            .strip_prefix(b"llvm.")
            .and_then(|name| name.strip_prefix(prefix));
        let mut stems = std::iter::successors(name, |name| {
            Some(&name[..name.iter().rposition(|&byte| byte == b'.')?])
        });
        stems.find_map(find).ok_or_else(|| self.mismatch(call))
    }

    /// Exactly `N` arguments of the result's type, which has float lanes or else integer ones.
    fn uniform_args<const N: usize>(
        &mut self,
        call: &Call<'_>,
        floats: bool,
    ) -> Result<[Parts; N]> {
        let args: [Ref; N] = self.args(call)?;
        self.require_uniform(call, &args, floats)?;
        let parts = self.operands(&args)?;
        Ok(std::array::from_fn(|index| parts[index]))
    }

    fn require_uniform(&self, call: &Call<'_>, args: &[Ref], floats: bool) -> Result<()> {
        let ty = call.inst.ty;
        let suits = if floats {
            self.is_float(ty)
        } else {
            self.is_int(ty)
        };
        self.require(
            call,
            suits && args.iter().all(|&arg| self.type_of(arg) == ty),
        )
    }

    pub(super) fn on_floats(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        self.require(
            call,
            op.operands() == Operands::Inline(call.args.len().min(255) as u8),
        )?;
        let ty = call.inst.ty;
        let long = self
            .types
            .long_float(ty)
            .filter(|_| matches!(op, Op::FNeg | Op::FAbs | Op::CopySign));
        self.require_uniform(call, call.args, long.is_none())?;
        let operands = self.operands(call.args)?;
        if let Some(kind) = long {
            return self.change_sign(op, kind, ty, &operands);
        }
        let mut flags = self.fast_math(call.inst);
        // Libraries write their fast functions with the plain intrinsics, which LLVM always
        // approximates.
        if matches!(op, Op::Sin | Op::Cos | Op::Pow) && is_native(&self.code.builder.function.name)
        {
            flags |= Flags::APPROXIMATE;
        }
        self.elementwise_parts(op, flags, ty, &operands)
    }

    pub(super) fn on_ints(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        // These three have a second argument, which says that an edge case is poison.
        let (args, flags) = match (op, call.args) {
            (Op::Ctlz | Op::Cttz, &[_, poison]) if self.immediate(call, poison)? != 0 => {
                (&call.args[..1], Flags::NON_ZERO)
            }
            (Op::Ctlz | Op::Cttz | Op::Abs, [_, _]) => (&call.args[..1], Flags::empty()),
            _ => (call.args, Flags::empty()),
        };
        self.require(
            call,
            op.operands() == Operands::Inline(args.len().min(255) as u8),
        )?;
        self.require_uniform(call, args, false)?;
        self.require(
            call,
            op != Op::ByteSwap || self.lane_bits(call.inst.ty).is_multiple_of(16),
        )?;
        let operands = self.operands(args)?;
        self.elementwise_parts(op, flags, call.inst.ty, &operands)
    }

    /// `fmuladd` is fused wherever that is no slower.
    pub(super) fn multiply_add(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (ty, target) = (call.inst.ty, self.linker.options.target);
        let [a, b, c] = self.uniform_args(call, true)?;
        let flags = self.fast_math(call.inst);
        let fuses = match self.part_type(ty)? {
            Type::F32 => target.has(Feature::FastFmaF32),
            Type::F16 => target.has(Feature::Insts16Bit),
            ty => ty == Type::F64,
        };
        if fuses {
            return self.elementwise_parts(Op::Fma, flags, ty, &[a, b, c]);
        }
        let product = self.elementwise_parts(Op::FMul, flags | Flags::CONTRACT, ty, &[a, b])?;
        self.elementwise_parts(Op::FAdd, flags | Flags::CONTRACT, ty, &[product, c])
    }

    /// A function that the hardware does not approximate.
    fn library_function(&mut self, call: &Call<'_>, name: &str, arguments: usize) -> Result<Parts> {
        self.require(call, call.args.len() == arguments)?;
        self.require_uniform(call, call.args, true)?;
        let (operands, ty) = (self.operands(call.args)?, self.part_type(call.inst.ty)?);
        self.library_math(name, ty, &operands)
            .ok_or_else(|| self.mismatch(call))
    }

    /// `powi`: by squaring for a constant exponent, and otherwise by the library, or with `afn` by
    /// a rough `pow`.
    fn integer_power(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [base, exponent] = self.args(call)?;
        self.require_uniform(call, &[base], true)?;
        let (base, exponent) = (self.operand(base)?, self.single(call, exponent)?);
        let (ty, exponent_type, flags) = (
            self.part_type(call.inst.ty)?,
            self.code.ty(exponent),
            self.fast_math(call.inst),
        );
        self.require(call, matches!(exponent_type, Type::I16 | Type::I32))?;
        let one = self.code.float(ty, 1.0);
        let Some(power) = self
            .code
            .known(exponent)
            .map(|bits| exponent_type.sign_extend(bits))
        else {
            if ty == Type::F64 || !flags.contains(Flags::APPROXIMATE) {
                let exponent = self.code.resize(exponent, Type::I32, true);
                let exponents = self.push_values(&vec![exponent; base.len as usize]);
                return self
                    .library_math("pown", ty, &[base, exponents])
                    .ok_or_else(|| self.mismatch(call));
            }
            let power = self.code.builder.cast(Op::SToF, ty, exponent);
            let odd = self.code.resize(exponent, Type::I1, false);
            let is_zero = self.code.icmp_const(IntCond::Eq, exponent, 0);
            return Ok(self.each_lane(&[base], |code, base| {
                let magnitude = code.same(Op::FAbs, base);
                let raised = code.op(Op::Pow, ty, flags, &[magnitude, power]);
                let signed = code.same(Op::CopySign, &[raised, base[0]]);
                let result = code.select(odd, signed, raised);
                code.select(is_zero, one, result)
            }));
        };
        Ok(self.each_lane(&[base], |code, base| {
            let (mut product, mut square, mut rest) = (None, base[0], power.unsigned_abs());
            while rest != 0 {
                if rest & 1 != 0 {
                    product = Some(product.map_or(square, |product| {
                        code.op(Op::FMul, ty, flags, &[product, square])
                    }));
                }
                (square, rest) = (code.op(Op::FMul, ty, flags, &[square, square]), rest >> 1);
            }
            let product = product.unwrap_or(one);
            if power < 0 {
                code.op(Op::FDiv, ty, flags, &[one, product])
            } else {
                product
            }
        }))
    }

    /// `ldexp`, with an exponent of any width up to 64 bits.
    pub(super) fn scale(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value, exponent] = self.args(call)?;
        self.require_uniform(call, &[value], true)?;
        let exponent_type = self.type_of(exponent);
        let suits = self.is_int(exponent_type) && self.native_lane(exponent_type).is_some();
        self.require(call, suits && self.same_lanes(exponent_type, call.inst.ty))?;
        let operands = self.operands(call.args)?;
        Ok(self.each_lane(&operands, |code, values| {
            let mut exponent = values[1];
            if code.ty(exponent) == Type::I64 {
                exponent = code.binary_const(Op::SMin, exponent, i32::MAX as u64);
                exponent = code.binary_const(Op::SMax, exponent, i64::from(i32::MIN) as u64);
            }
            let (exponent, ty) = (code.resize(exponent, Type::I32, true), code.ty(values[0]));
            let value =
                code.convert_float(values[0], if ty == Type::BF16 { Type::F32 } else { ty });
            let scaled = code.same(Op::Ldexp, &[value, exponent]);
            code.convert_float(scaled, ty)
        }))
    }

    /// The one argument of a function that gives two results, of which the first has the argument's
    /// type. Also gives the second result's type.
    fn paired_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<(Parts, TypeId)> {
        let (ty, result) = (self.type_of(arg), call.inst.ty);
        let second = self.types.member(result, 1).filter(|&second| {
            self.types.member(result, 0) == Some(ty)
                && self.types.member(result, 2).is_none()
                && self.same_lanes(ty, second)
        });
        Ok((
            self.operand(arg)?,
            second.ok_or_else(|| self.mismatch(call))?,
        ))
    }

    pub(super) fn split_exponent(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [arg] = self.args(call)?;
        let (value, second) = self.paired_argument(call, arg)?;
        let to = self
            .native_lane(second)
            .filter(|to| to.is_int() && self.is_float(self.type_of(arg)));
        let (to, ty, mark) = (
            to.ok_or_else(|| self.mismatch(call))?,
            self.part_type(self.type_of(arg))?,
            self.mark(),
        );
        let computed = if ty == Type::BF16 { Type::F32 } else { ty };
        self.each_lane(&[value], |code, value| {
            let value = code.convert_float(value[0], computed);
            let significand = code.same(Op::FrexpMant, &[value]);
            code.convert_float(significand, ty)
        });
        self.each_lane(&[value], |code, value| {
            let value = code.convert_float(value[0], computed);
            let exponent = code.builder.cast(Op::FrexpExp, Type::I32, value);
            code.resize(exponent, to, true)
        });
        Ok(self.since(mark))
    }

    fn float_pair_argument(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [arg] = self.args(call)?;
        let (value, second) = self.paired_argument(call, arg)?;
        self.require(call, self.is_float(second) && second == self.type_of(arg))
            .map(|()| value)
    }

    fn split_fraction(&mut self, call: &Call<'_>) -> Result<Parts> {
        let value = self.float_pair_argument(call)?;
        let whole = self.each_lane(&[value], |code, value| code.same(Op::FTrunc, value));
        let mark = self.mark();
        self.each_lane(&[value, whole], |code, values| {
            code.fraction_beyond(values[0], values[1])
        });
        self.push_copy(whole);
        Ok(self.since(mark))
    }

    fn sine_and_cosine(&mut self, call: &Call<'_>) -> Result<Parts> {
        let (value, mark, flags) = (
            self.float_pair_argument(call)?,
            self.mark(),
            self.fast_math(call.inst),
        );
        let is_double = self.types.lanes(self.type_of(call.args[0])).0 == TypeId::DOUBLE;
        if is_double || !flags.contains(Flags::APPROXIMATE) {
            return self.pair_from_library(call, "sincos");
        }
        for op in [Op::Sin, Op::Cos] {
            self.each_lane(&[value], |code, value| {
                code.op(op, code.ty(value[0]), flags, value)
            });
        }
        Ok(self.since(mark))
    }

    fn pair_from_library(&mut self, call: &Call<'_>, name: &str) -> Result<Parts> {
        let (value, ty) = (
            self.float_pair_argument(call)?,
            self.part_type(self.type_of(call.args[0]))?,
        );
        self.library_math(name, ty, &[value])
            .ok_or_else(|| self.mismatch(call))
    }

    /// The argument of a function from floats to as many integers.
    fn float_to_int_argument(&mut self, call: &Call<'_>, arg: Ref) -> Result<Parts> {
        let ty = self.type_of(arg);
        self.require(
            call,
            self.is_float(ty) && self.is_int(call.inst.ty) && self.same_lanes(ty, call.inst.ty),
        )?;
        self.part_count(call.inst.ty)?;
        self.operand(arg)
    }

    pub(super) fn classify(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [value, mask] = self.args(call)?;
        self.require(call, self.lane_bits(call.inst.ty) == 1)?;
        let ty = self.type_of(value);
        if let Some(kind) = self.types.long_float(ty) {
            self.require(call, self.same_lanes(ty, call.inst.ty))?;
            let (value, classes) = (self.operand(value)?, self.immediate(call, mask)?);
            return self.long_class(kind, ty, value, classes);
        }
        let (value, mask) = (
            self.float_to_int_argument(call, value)?,
            self.typed(call, mask, Type::I32)?,
        );
        Ok(self.each_lane(&[value], |code, value| {
            code.op(Op::FClass, Type::I1, Flags::empty(), &[value[0], mask])
        }))
    }

    fn round_to_int(&mut self, call: &Call<'_>, rounding: Op) -> Result<Parts> {
        let [arg] = self.args(call)?;
        let (parts, mark) = (self.float_to_int_argument(call, arg)?, self.mark());
        for value in self.values(parts) {
            let rounded = self.code.same(rounding, &[value]);
            let int = self
                .code
                .float_to_int(rounded, true, self.lane_bits(call.inst.ty));
            self.push_int(&int);
        }
        Ok(self.since(mark))
    }

    pub(super) fn saturate_to_int(&mut self, call: &Call<'_>, signed: bool) -> Result<Parts> {
        let [arg] = self.args(call)?;
        let (parts, mark) = (self.float_to_int_argument(call, arg)?, self.mark());
        for value in self.values(parts) {
            let int =
                self.code
                    .float_to_int_saturating(value, signed, self.lane_bits(call.inst.ty));
            self.push_int(&int);
        }
        Ok(self.since(mark))
    }

    /// Converts between a float and the bits of an `f16`.
    fn convert_half_bits(&mut self, call: &Call<'_>, to_bits: bool) -> Result<Parts> {
        let [arg] = self.args(call)?;
        let (value, result) = (
            self.single(call, arg)?,
            self.single_type(call, call.inst.ty)?,
        );
        let (float, bits) = if to_bits {
            (self.code.ty(value), result)
        } else {
            (result, self.code.ty(value))
        };
        self.require(
            call,
            matches!(float, Type::F16 | Type::F32 | Type::F64) && bits == Type::I16,
        )?;
        let half = if to_bits {
            self.code.convert_float(value, Type::F16)
        } else {
            self.code.bitcast(value, Type::F16)
        };
        let value = if to_bits {
            self.code.bitcast(half, result)
        } else {
            self.code.convert_float(half, result)
        };
        self.finish(call, value)
    }

    fn saturating_shift(&mut self, call: &Call<'_>, signed: bool) -> Result<Parts> {
        let operands: [Parts; 2] = self.uniform_args(call, false)?;
        self.each_int(call.inst.ty, &operands, |code, ints| {
            code.saturate(Op::Shl, signed, &ints[0], &ints[1])
        })
    }

    pub(super) fn with_overflow(&mut self, call: &Call<'_>, op: Op, signed: bool) -> Result<Parts> {
        let [a, b] = self.args(call)?;
        let (ty, (a, second)) = (self.type_of(a), self.paired_argument(call, a)?);
        self.require(
            call,
            self.is_int(ty) && self.type_of(b) == ty && self.types.lanes(second).0 == TypeId::I1,
        )?;
        let (b, mark, mut overflows) = (self.operand(b)?, self.mark(), super::Values::new());
        self.each_int(ty, &[a, b], |code, ints| {
            let (result, overflow) = code.overflowing(op, signed, &ints[0], &ints[1]);
            overflows.push(overflow);
            result
        })?;
        self.push_values(&overflows);
        Ok(self.since(mark))
    }

    fn three_way_compare(&mut self, call: &Call<'_>, less: IntCond) -> Result<Parts> {
        let [a, b] = self.args(call)?;
        let (ty, result) = (self.type_of(a), call.inst.ty);
        self.require(
            call,
            self.is_int(ty)
                && self.type_of(b) == ty
                && self.is_int(result)
                && self.same_lanes(ty, result),
        )?;
        self.part_count(result)?;
        let (operands, bits) = (self.operands(call.args)?, self.lane_bits(result));
        self.each_int(ty, &operands, |code, ints| {
            let (below, above) = (
                code.int_compare(less, &ints[0], &ints[1]),
                code.int_compare(less, &ints[1], &ints[0]),
            );
            let (above, minus_one) = (code.int(above), code.int_constant(bits, -1));
            let above = code.int_resize(&above, bits, false);
            code.int_select(below, &minus_one, &above)
        })
    }

    /// `fadd` and `fmul` start from an argument of their own.
    fn reduce(&mut self, call: &Call<'_>) -> Result<Parts> {
        let prefix = REDUCTIONS
            .iter()
            .find(|prefix| call.name[b"llvm.".len()..].starts_with(prefix));
        let op = self.named_after(call, prefix.copied().unwrap_or_default(), reduction)?;
        let (start, vector) = match (op, call.args) {
            (Op::FAdd | Op::FMul, &[start, vector]) => (Some(start), vector),
            (Op::FAdd | Op::FMul, _) | (_, [] | [_, _, ..]) => return Err(self.mismatch(call)),
            (_, &[vector]) => (None, vector),
        };
        self.fold_lanes(call, op, start, vector, None)
    }

    /// Combines the lanes in order, or with a `start` only those that are `enabled`.
    pub(super) fn fold_lanes(
        &mut self,
        call: &Call<'_>,
        op: Op,
        start: Option<Ref>,
        vector: Ref,
        enabled: Option<Parts>,
    ) -> Result<Parts> {
        let (ty, (element, lanes)) = (call.inst.ty, self.types.lanes(self.type_of(vector)));
        let floats = op.typing() == rgcn_ir::Typing::Same(rgcn_ir::Class::Float);
        self.require(call, element == ty)?;
        self.require_uniform(call, start.as_slice(), floats)?;
        let flags = if floats {
            self.fast_math(call.inst)
        } else {
            Flags::empty()
        };
        let (mut total, vector) = (
            start.map(|start| self.operand(start)).transpose()?,
            self.operand(vector)?,
        );
        let count = vector.len / lanes;
        for lane in 0..lanes {
            let value = vector.slice(lane * count, count);
            let Some(before) = total else {
                total = Some(value);
                continue;
            };
            let after = self.elementwise_parts(op, flags, ty, &[before, value])?;
            total = Some(enabled.map_or(after, |enabled| {
                self.select_parts(enabled.slice(lane, 1), after, before)
            }));
        }
        Ok(total.unwrap_or_default())
    }
}
