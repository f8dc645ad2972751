//! The `llvm.amdgcn` intrinsics for the launch, old atomics and arithmetic.

use rgcn_ir::{Access, AtomicOp, Class, Flags, FloatCond, Op, Order, Scope, Space, Type, Value};

use super::{Call, Handler, Lowerer, Parts};
use crate::fault::Result;

pub(super) fn handler(name: &[u8]) -> Option<Handler> {
    state_handler(name)
        .or_else(|| float_handler(name))
        .or_else(|| int_handler(name))
}

fn state_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"workitem.id.x" => |l, c| l.direct_with(c, Op::WorkItemId, c.args, Some(0)),
        b"workitem.id.y" => |l, c| l.direct_with(c, Op::WorkItemId, c.args, Some(1)),
        b"workitem.id.z" => |l, c| l.direct_with(c, Op::WorkItemId, c.args, Some(2)),
        b"workgroup.id.x" => |l, c| l.direct_with(c, Op::WorkGroupId, c.args, Some(0)),
        b"workgroup.id.y" => |l, c| l.direct_with(c, Op::WorkGroupId, c.args, Some(1)),
        b"workgroup.id.z" => |l, c| l.direct_with(c, Op::WorkGroupId, c.args, Some(2)),
        b"dispatch.ptr" => |l, c| l.direct(c, Op::DispatchPtr),
        b"queue.ptr" => |l, c| l.direct(c, Op::QueuePtr),
        b"kernarg.segment.ptr" => |l, c| l.direct(c, Op::KernargPtr),
        b"implicitarg.ptr" => |l, c| match l.unit.other_abi {
            Some(abi) => crate::fault::bail!(
                l.at,
                "the module reads hidden arguments and is for {abi}, which lays them out differently; compile it for `amdhsa` and version 5 or 6"
            ),
            None => l.direct(c, Op::HiddenArgPtr),
        },
        b"dispatch.id" => |l, c| l.direct(c, Op::DispatchId),
        b"wavefrontsize" => |l, c| {
            let size = l
                .code
                .constant(Type::I32, l.linker.options.target.wave_size().into());
            l.finish(c, size)
        },
        b"groupstaticsize" => |l, c| l.direct(c, Op::StaticLdsSize),
        b"is.shared" => |l, c| l.direct(c, Op::IsLocal),
        b"is.private" => |l, c| l.direct(c, Op::IsPrivate),
        b"addrspacecast.nonnull" => |l, c| {
            let [pointer] = l.args(c)?;
            let (pointer, to) = (
                l.pointer_argument(c, pointer)?,
                l.single_type(c, c.inst.ty)?,
            );
            l.require(c, to.is_ptr())?;
            let pointer = l.space_cast(pointer, to)?;
            l.finish(c, pointer)
        },
        // They skip the caches within a scope, as volatile accesses do at any.
        b"av.load.b128" => |l, c| {
            let [pointer] = l.first_args(c)?;
            let pointer = l.pointer_argument(c, pointer)?;
            l.load(
                c.inst.ty,
                pointer,
                Access::aligned(4).with(Access::VOLATILE),
            )
        },
        b"av.store.b128" => |l, c| {
            let [pointer, data] = l.first_args(c)?;
            let (pointer, parts) = (l.pointer_argument(c, pointer)?, l.operand(data)?);
            l.store(
                l.type_of(data),
                parts,
                pointer,
                Access::aligned(4).with(Access::VOLATILE),
            )?;
            l.nothing(c)
        },
        b"atomic.inc" => |l, c| l.legacy_atomic(c, AtomicOp::Inc),
        b"atomic.dec" => |l, c| l.legacy_atomic(c, AtomicOp::Dec),
        b"ds.fadd" | b"global.atomic.fadd" | b"flat.atomic.fadd" => {
            |l, c| l.legacy_atomic(c, AtomicOp::FAdd)
        }
        b"ds.fmin"
        | b"global.atomic.fmin"
        | b"flat.atomic.fmin"
        | b"global.atomic.fmin.num"
        | b"flat.atomic.fmin.num" => |l, c| l.legacy_atomic(c, AtomicOp::FMin),
        b"ds.fmax"
        | b"global.atomic.fmax"
        | b"flat.atomic.fmax"
        | b"global.atomic.fmax.num"
        | b"flat.atomic.fmax.num" => |l, c| l.legacy_atomic(c, AtomicOp::FMax),
        b"global.atomic.csub" => |l, c| l.legacy_atomic(c, AtomicOp::USubSat),
        b"atomic.cond.sub.u32" => |l, c| l.legacy_atomic(c, AtomicOp::USubCond),
        _ => return None,
    })
}

fn float_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"rcp" => |l, c| l.direct(c, Op::Rcp),
        b"rsq" => |l, c| l.direct(c, Op::Rsq),
        b"rsq.clamp" => |l, c| l.clamped_reciprocal_root(c),
        b"sqrt" => |l, c| l.direct(c, Op::HwSqrt),
        b"exp2" => |l, c| l.direct(c, Op::HwExp2),
        b"log" => |l, c| l.direct(c, Op::HwLog2),
        b"sin" => |l, c| l.direct(c, Op::HwSin),
        b"cos" => |l, c| l.direct(c, Op::HwCos),
        b"fract" => |l, c| l.direct(c, Op::Fract),
        b"ldexp" => |l, c| l.scale(c),
        b"class" => |l, c| l.classify(c),
        b"frexp.mant" => |l, c| l.direct(c, Op::FrexpMant),
        b"frexp.exp" => |l, c| {
            let [value] = l.args(c)?;
            let (value, to) = (l.single(c, value)?, l.single_type(c, c.inst.ty)?);
            l.require(
                c,
                Class::Ieee.contains(l.code.ty(value)) && matches!(to, Type::I16 | Type::I32),
            )?;
            let exponent = l.code.builder.cast(Op::FrexpExp, Type::I32, value);
            let exponent = l.code.resize(exponent, to, true);
            l.finish(c, exponent)
        },
        b"div.scale" => |l, c| l.division_scale(c),
        b"div.fmas" => |l, c| {
            let (operands, ty) = (l.singles(c, c.args)?, l.single_type(c, c.inst.ty)?);
            let suits =
                operands
                    .iter()
                    .map(|&operand| l.code.ty(operand))
                    .eq([ty, ty, ty, Type::I1]);
            l.require(c, suits && matches!(ty, Type::F32 | Type::F64))?;
            let value = l.code.builder.op(Op::DivFmas, ty, &operands);
            l.finish(c, value)
        },
        b"div.fixup" => |l, c| l.direct(c, Op::DivFixup),
        b"fdiv.fast" => |l, c| l.fast_division(c),
        b"trig.preop" => |l, c| l.direct(c, Op::TrigPreop),
        b"fmed3" => |l, c| l.direct(c, Op::FMed3),
        b"fmul.legacy" => |l, c| l.direct(c, Op::FMulLegacy),
        b"fma.legacy" => |l, c| l.legacy_fma(c),
        b"fmad.ftz" => |l, c| l.flushing_multiply_add(c),
        b"cubeid" => |l, c| l.direct(c, Op::CubeId),
        b"cubema" => |l, c| l.direct(c, Op::CubeMa),
        b"cubesc" => |l, c| l.direct(c, Op::CubeSc),
        b"cubetc" => |l, c| l.direct(c, Op::CubeTc),
        b"cvt.pkrtz" => |l, c| l.direct(c, Op::PackRtzF16),
        b"cvt.pknorm.i16" => |l, c| l.direct(c, Op::PackNormI16),
        b"cvt.pknorm.u16" => |l, c| l.direct(c, Op::PackNormU16),
        b"cvt.pk.u8.f32" => |l, c| l.direct(c, Op::PackU8),
        b"cvt.f32.fp8" => |l, c| l.widen_bytes(c, Op::Fp8ToF32, 1),
        b"cvt.f32.bf8" => |l, c| l.widen_bytes(c, Op::Bf8ToF32, 1),
        b"cvt.pk.f32.fp8" => |l, c| l.widen_bytes(c, Op::Fp8ToF32, 2),
        b"cvt.pk.f32.bf8" => |l, c| l.widen_bytes(c, Op::Bf8ToF32, 2),
        b"cvt.pk.fp8.f32" => |l, c| l.narrow_to_bytes(c, Op::PackFp8),
        b"cvt.pk.bf8.f32" => |l, c| l.narrow_to_bytes(c, Op::PackBf8),
        b"fdot2" => |l, c| l.dot(c, Op::Dot2F16, 0),
        b"fdot2.f32.bf16" => |l, c| l.dot(c, Op::Dot2BF16, 0),
        _ => return None,
    })
}

/// The bits of a dot product's immediate that say that both factors are signed.
const SIGNED: u32 = 6;

fn int_handler(name: &[u8]) -> Option<Handler> {
    Some(match name {
        b"mul.u24" => |l, c| l.multiply_24(c, Op::UMul24, Op::UMulHi24),
        b"mul.i24" => |l, c| l.multiply_24(c, Op::SMul24, Op::SMulHi24),
        b"mulhi.u24" => |l, c| l.direct(c, Op::UMulHi24),
        b"mulhi.i24" => |l, c| l.direct(c, Op::SMulHi24),
        b"ubfe" => |l, c| l.direct(c, Op::UBitField),
        b"sbfe" => |l, c| l.direct(c, Op::SBitField),
        b"sffbh" => |l, c| l.direct(c, Op::LeadingSignBits),
        b"alignbit" => |l, c| l.on_ints(c, Op::FunnelShr),
        b"alignbyte" => |l, c| l.direct(c, Op::AlignByte),
        b"perm" => |l, c| l.direct(c, Op::BytePermute),
        b"lerp" => |l, c| l.direct(c, Op::Lerp),
        b"sad.u8" => |l, c| l.direct(c, Op::SadU8),
        b"sad.hi.u8" => |l, c| l.direct(c, Op::SadHiU8),
        b"sad.u16" => |l, c| l.direct(c, Op::SadU16),
        b"msad.u8" => |l, c| l.direct(c, Op::MsadU8),
        b"qsad.pk.u16.u8" => |l, c| l.quad_differences(c, Op::SadU8),
        b"mqsad.pk.u16.u8" | b"mqsad.u32.u8" => |l, c| l.quad_differences(c, Op::MsadU8),
        b"cvt.pk.i16" => |l, c| l.direct(c, Op::PackI16),
        b"cvt.pk.u16" => |l, c| l.direct(c, Op::PackU16),
        b"udot2" => |l, c| l.dot(c, Op::Dot2I16, 0),
        b"sdot2" => |l, c| l.dot(c, Op::Dot2I16, SIGNED),
        b"udot4" => |l, c| l.dot(c, Op::Dot4I8, 0),
        b"sdot4" => |l, c| l.dot(c, Op::Dot4I8, SIGNED),
        b"udot8" => |l, c| l.dot(c, Op::Dot8I4, 0),
        b"sdot8" => |l, c| l.dot(c, Op::Dot8I4, SIGNED),
        b"sudot4" => |l, c| l.mixed_dot(c, Op::Dot4I8),
        b"sudot8" => |l, c| l.mixed_dot(c, Op::Dot8I4),
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// An atomic intrinsic that LLVM has since replaced by `atomicrmw`, with the terms that LLVM
    /// gives it then.
    fn legacy_atomic(&mut self, call: &Call<'_>, op: AtomicOp) -> Result<Parts> {
        let [pointer, value] = self.first_args(call)?;
        let (pointer, value) = (
            self.pointer_argument(call, pointer)?,
            self.single(call, value)?,
        );
        let (ty, space) = (self.code.ty(value), self.code.ty(pointer).space());
        let class = if op >= AtomicOp::FAdd {
            Class::Float
        } else {
            Class::Word
        };
        self.require(call, class.contains(ty) && ty.bits() <= 64)?;
        // The order, the scope and the volatility follow. One that is not a constant takes its
        // strongest value.
        let controls = self.singles(call, &call.args[2..])?;
        let control = |index: usize| {
            controls
                .get(index)
                .map_or(Some(0), |&control| self.code.known(control))
        };
        let order = match control(0) {
            Some(2) => Order::Relaxed,
            Some(4) => Order::Acquire,
            Some(5) => Order::Release,
            Some(6) => Order::AcqRel,
            _ => Order::SeqCst,
        };
        let mut access = Access::aligned(ty.bytes())
            .with_order(order, Scope::Agent)
            .with_atomic_op(op);

        let facts = [
            (control(2) != Some(0), Access::VOLATILE),
            (space != Some(Space::Local), Access::NO_FINE_GRAINED),
            (
                space != Some(Space::Local) && op == AtomicOp::FAdd && ty == Type::F32,
                Access::IGNORE_DENORMALS,
            ),
            (space == Some(Space::Flat), Access::NOT_PRIVATE),
        ];
        access = facts
            .into_iter()
            .filter(|fact| fact.0)
            .fold(access, |access, fact| access.with(fact.1));
        let pointer = self.writable(pointer);
        let old = self
            .code
            .builder
            .op_with_imm(Op::Atomic, ty, &[pointer, value], access.0);
        self.finish(call, old)
    }

    fn clamped_reciprocal_root(&mut self, call: &Call<'_>) -> Result<Parts> {
        let operands = self.singles(call, call.args)?;
        let root = self.checked(call, Op::Rsq, &operands, None)?;
        let ty = self.code.ty(root);
        let largest = match ty {
            Type::F16 => half::f16::MAX.into(),
            Type::F32 => f32::MAX.into(),
            _ => f64::MAX,
        };
        let (high, low) = (self.code.float(ty, largest), self.code.float(ty, -largest));
        let below = self.code.same(Op::FMin, &[root, high]);
        let mut clamped = self.code.same(Op::FMax, &[below, low]);
        // gfx7 has an instruction for this, which keeps a NaN.
        if self.linker.options.target.generation() < rgcn_gpus::Generation::Gfx8 {
            let is_nan = self.code.builder.fcmp(FloatCond::Uno, root, root);
            clamped = self.code.select(is_nan, root, clamped);
        }
        self.finish(call, clamped)
    }

    fn division_scale(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [numerator, denominator, which] = self.args(call)?;
        let (operands, which) = (
            self.singles(call, &[numerator, denominator])?,
            self.immediate(call, which)? & 1,
        );
        let scaled = self.checked(call, Op::DivScale, &operands, Some(which))?;
        let ty = self.code.ty(scaled);
        self.require(
            call,
            ty != Type::F16 && self.part_types(call.inst.ty)?[..] == [ty, Type::I1],
        )?;
        let flag = self
            .code
            .builder
            .op_with_imm(Op::DivScaleFlag, Type::I1, &operands, which);
        Ok(self.push_values(&[scaled, flag]))
    }

    fn single_floats<const N: usize>(&mut self, call: &Call<'_>) -> Result<[Value; N]> {
        let operands = self.singles(call, call.args)?;
        self.require(
            call,
            operands
                .iter()
                .all(|&operand| self.code.ty(operand) == Type::F32),
        )?;
        operands[..].try_into().map_err(|_| self.mismatch(call))
    }

    /// Multiplies by the reciprocal, with a huge denominator scaled so that its reciprocal is not a
    /// denormal.
    fn fast_division(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [numerator, denominator] = self.single_floats(call)?;
        let [limit, small, one] =
            [127 + 96, 127 - 32, 127].map(|exponent| self.code.constant(Type::F32, exponent << 23));
        let magnitude = self.code.same(Op::FAbs, &[denominator]);
        let huge = self.code.builder.fcmp(FloatCond::Ogt, magnitude, limit);
        let scale = self.code.select(huge, small, one);
        let scaled = self.code.same(Op::FMul, &[denominator, scale]);
        let reciprocal = self.code.same(Op::Rcp, &[scaled]);
        let product = self.code.same(Op::FMul, &[numerator, reciprocal]);
        let quotient = self.code.same(Op::FMul, &[scale, product]);
        self.finish(call, quotient)
    }

    /// An `fma` in which zero times anything is +0.
    fn legacy_fma(&mut self, call: &Call<'_>) -> Result<Parts> {
        let [a, b, c] = self.single_floats(call)?;
        let zero = self.code.constant(Type::F32, 0);
        let [a_zero, b_zero] =
            [a, b].map(|factor| self.code.builder.fcmp(FloatCond::Oeq, factor, zero));
        let vanishes = self.code.binary(Op::Or, a_zero, b_zero);
        let [a, b] = [a, b].map(|factor| self.code.select(vanishes, zero, factor));
        let value = self.code.same(Op::Fma, &[a, b, c]);
        self.finish(call, value)
    }

    /// Converts the chosen group of `count` 8-bit floats in a word.
    fn widen_bytes(&mut self, call: &Call<'_>, op: Op, count: u32) -> Result<Parts> {
        let [word, group] = self.args(call)?;
        let (word, group, mark) = (
            self.typed(call, word, Type::I32)?,
            self.immediate(call, group)?,
            self.mark(),
        );
        self.require(
            call,
            group < 4 / count && self.native(call.inst.ty) == Some(Type::F32.with_lanes(count)),
        )?;
        for byte in group * count..(group + 1) * count {
            let shifted = self.code.binary_const(Op::LShr, word, (8 * byte).into());
            let value = self.code.builder.cast(op, Type::F32, shifted);
            self.push(value);
        }
        Ok(self.since(mark))
    }

    /// Packs two floats into the chosen half of a word.
    fn narrow_to_bytes(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [a, b, old, high] = self.args(call)?;
        let (floats, old) = (
            self.singles(call, &[a, b])?,
            self.typed(call, old, Type::I32)?,
        );
        let (packed, shift) = (
            self.checked(call, op, &floats, None)?,
            16 * u64::from(self.immediate(call, high)? & 1),
        );
        let packed = self.code.resize(packed, Type::I32, false);
        let packed = self.code.binary_const(Op::Shl, packed, shift);
        let kept = self.code.binary_const(Op::And, old, !(0xffff << shift));
        let word = self.code.binary_with(Op::Or, Flags::DISJOINT, kept, packed);
        self.finish(call, word)
    }

    /// `a, b, addend, clamp`; the oldest form has no clamp.
    fn dot(&mut self, call: &Call<'_>, op: Op, signs: u32) -> Result<Parts> {
        let args: [_; 3] = self.first_args(call)?;
        let clamp = call
            .args
            .get(3)
            .map_or(Ok(0), |&clamp| self.immediate(call, clamp))?;
        let mut operands = self.singles(call, &args)?;
        for factor in &mut operands[..2] {
            // Before LLVM had `bfloat`, these were integers.
            if op == Op::Dot2BF16 && self.code.ty(*factor) == Type::I16.with_lanes(2) {
                *factor = self.code.bitcast(*factor, Type::BF16.with_lanes(2));
            }
        }
        let value = self.checked(call, op, &operands, Some(signs | clamp & 1))?;
        self.finish(call, value)
    }

    fn mixed_dot(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [a_signed, a, b_signed, b, addend, clamp] = self.args(call)?;
        let mut controls = 0;
        for (bit, control) in [clamp, a_signed, b_signed].into_iter().enumerate() {
            controls |= (self.immediate(call, control)? & 1) << bit;
        }
        if controls == 1 {
            // This clamp is signed even if neither factor is, and the IR's then is not.
            let mut operands = self.singles(call, &[a, b])?;
            operands.push(self.code.constant(Type::I32, 0));
            let products = self.checked(call, op, &operands, Some(0))?;
            let addend = self.typed(call, addend, Type::I32)?;
            let sum = self.code.binary(Op::SAddSat, products, addend);
            return self.finish(call, sum);
        }
        self.direct_with(call, op, &[a, b, addend], Some(controls))
    }

    /// The IR's operation is for `f32`. One of `f16` is spelled out.
    fn flushing_multiply_add(&mut self, call: &Call<'_>) -> Result<Parts> {
        const DENORMALS: u64 = 0x90;
        if self.native(call.inst.ty) != Some(Type::F16) {
            return self.direct(call, Op::FMadFlush);
        }
        let [a, b, c] = self.args(call)?;
        let [a, b, c] = [
            self.typed(call, a, Type::F16)?,
            self.typed(call, b, Type::F16)?,
            self.typed(call, c, Type::F16)?,
        ];
        let flush = |code: &mut crate::lower::code::Code<'_>, value| {
            let (classes, zero) = (
                code.constant(Type::I32, DENORMALS),
                code.constant(Type::F16, 0),
            );
            let is_denormal = code.builder.op(Op::FClass, Type::I1, &[value, classes]);
            let zero = code.same(Op::CopySign, &[zero, value]);
            code.select(is_denormal, zero, value)
        };
        let code = &mut self.code;
        let [a, b, c] = [a, b, c].map(|value| flush(code, value));
        let product = code.binary(Op::FMul, a, b);
        let product = flush(code, product);
        let sum = code.binary(Op::FAdd, product, c);
        let sum = flush(code, sum);
        self.finish(call, sum)
    }

    /// The result has 32 or 64 bits.
    fn multiply_24(&mut self, call: &Call<'_>, low: Op, high: Op) -> Result<Parts> {
        if self.native(call.inst.ty) != Some(Type::I64) {
            return self.direct(call, low);
        }
        let operands = self.singles(call, call.args)?;
        let halves = [
            self.checked(call, low, &operands, None)?,
            self.checked(call, high, &operands, None)?,
        ];
        let pair = self
            .code
            .builder
            .op(Op::Build, Type::I32.with_lanes(2), &halves);
        let product = self.code.bitcast(pair, Type::I64);
        self.finish(call, product)
    }

    /// Four sums of absolute differences, of the reference against the source at each byte offset.
    fn quad_differences(&mut self, call: &Call<'_>, op: Op) -> Result<Parts> {
        let [source, reference, totals] = self.args(call)?;
        let (source, reference) = (
            self.typed(call, source, Type::I64)?,
            self.typed(call, reference, Type::I32)?,
        );
        let ty = self.single_type(call, call.inst.ty)?;
        self.require(call, ty == Type::I64 || ty == Type::I32.with_lanes(4))?;
        let lane_type = if ty == Type::I64 {
            Type::I16
        } else {
            Type::I32
        };
        let totals = self.typed(call, totals, ty)?;
        let totals = self.code.bitcast(totals, lane_type.with_lanes(4));
        let sums = [0, 1, 2, 3].map(|lane| {
            let window = self
                .code
                .binary_const(Op::LShr, source, 8 * u64::from(lane));
            let total = self.code.builder.extract(totals, lane);
            let [window, total] =
                [window, total].map(|value| self.code.resize(value, Type::I32, false));
            let sum = self.code.same(op, &[window, reference, total]);
            self.code.resize(sum, lane_type, false)
        });
        let sums = self
            .code
            .builder
            .op(Op::Build, lane_type.with_lanes(4), &sums);
        let sums = self.code.bitcast(sums, ty);
        self.finish(call, sums)
    }
}
