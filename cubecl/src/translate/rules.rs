//! The rule for each of CubeCL's operations. Those that are missing need what AMD's GPUs lack, such
//! as tensor maps, asynchronous barriers and warpgroup products.

use cubecl_core::ir::dialect::{
    atomic, bitwise, branch, cmp, general, math, matrix, memory, plane, synchronization, vector,
};
use foldhash::HashMap;
use pliron::builtin::ops::ConstantOp;
use pliron::context::Context;
use pliron::operation::Operation;
use rgcn::builder::{AtomicOp, Combine, FloatCond, IntCond};
use std::any::TypeId;
use std::sync::LazyLock;

use super::arithmetic::{as_count, first_set, float_modulo, packed_dot, signed_modulo};
use super::vector::{dot, magnitude, normalize};
use super::{Op, Result, Translator, complex};

type Rule = fn(&mut Translator<'_, '_>, Op) -> Result;

pub fn find(ctx: &Context, op: Op) -> Option<Rule> {
    static RULES: LazyLock<HashMap<TypeId, Rule>> = LazyLock::new(|| {
        let families = [structure(), integers(), floats(), vectors(), cooperation()];
        families.into_iter().flatten().collect()
    });
    let op = Operation::get_op_dyn(op, ctx);
    RULES.get(&op.as_ref().as_any().type_id()).copied()
}

/// `Operation => method(arguments)` has the translator's `method(op, arguments)` as its rule.
macro_rules! rules {
    ($($op:ty => $method:ident($($argument:expr),*),)*) => {
        vec![$((TypeId::of::<$op>(), (|t, op| t.$method(op, $($argument),*)) as Rule)),*]
    };
}

impl Translator<'_, '_> {
    fn ignore(&mut self, _: Op) -> Result {
        Ok(())
    }

    fn alias(&mut self, op: Op) -> Result {
        self.define_item(op, self.item(self.operand(op, 0))?)
    }
}

fn structure() -> Vec<(TypeId, Rule)> {
    rules! {
        ConstantOp => constant(),
        general::PoisonOp => poison(),
        general::CopyOp => alias(),
        general::CastOp => cast(),
        general::ReinterpretCastOp => reinterpret(),
        general::SelectOp => select(),
        general::ReadBuiltinOp => builtin(),
        general::ReadScalarOp => scalar(),
        general::BufferLenOp => buffer_len(),
        general::ShapeOp => shape(),
        general::StrideOp => stride(),
        general::PrintfOp => print(),
        general::CommentOp => ignore(),
        general::FreeOp => free(),
        memory::DeclareVariableOp => declare(),
        memory::IndexOp => element(),
        memory::LoadOp => load(),
        memory::StoreOp => store(),
        memory::CopyOp => copy(),
        branch::IfOp => branch(),
        branch::SwitchOp => switch(),
        branch::RangeLoopOp => range_loop(),
        branch::WhileOp => while_loop(),
        branch::UnreachableOp => unreachable(),
        branch::ReturnOp => function_end(),
        branch::YieldOp => ignore(),
        branch::ConditionOp => ignore(),
    }
}

fn integers() -> Vec<(TypeId, Rule)> {
    use IntCond::*;
    rules! {
        general::BoolAndOp => apply(|k, [a, b]| k.and(a, b)),
        general::BoolOrOp => apply(|k, [a, b]| k.or(a, b)),
        general::BoolNotOp => apply(|k, [a]| k.not(a)),
        bitwise::BitwiseAndOp => apply(|k, [a, b]| k.and(a, b)),
        bitwise::BitwiseOrOp => apply(|k, [a, b]| k.or(a, b)),
        bitwise::BitwiseXorOp => apply(|k, [a, b]| k.xor(a, b)),
        bitwise::BitwiseNotOp => apply(|k, [a]| k.not(a)),
        bitwise::ShiftLeftOp => shift(|k, a, b| k.shl(a, b)),
        bitwise::ShiftRightOp => shift_right(),
        bitwise::ReverseBitsOp => apply(|k, [a]| k.reverse_bits(a)),
        bitwise::CountOnesOp => apply(|k, [a]| { let n = k.count_ones(a); as_count(k, n) }),
        bitwise::LeadingZerosBitsOp => apply(|k, [a]| { let n = k.leading_zeros(a); as_count(k, n) }),
        bitwise::TrailingZerosBitsOp => apply(|k, [a]| { let n = k.trailing_zeros(a); as_count(k, n) }),
        bitwise::FindFirstSetOp => apply(first_set),
        math::SAbsOp => apply(|k, [a]| k.abs(a)),
        math::SNegOp => apply(|k, [a]| k.neg(a)),
        math::IAddOp => apply(|k, [a, b]| k.add(a, b)),
        math::ISubOp => apply(|k, [a, b]| k.sub(a, b)),
        math::IMulOp => apply(|k, [a, b]| k.mul(a, b)),
        math::SDivOp => apply(|k, [a, b]| k.sdiv(a, b)),
        math::UDivOp => apply(|k, [a, b]| k.udiv(a, b)),
        math::SRemOp => apply(|k, [a, b]| k.srem(a, b)),
        math::URemOp => apply(|k, [a, b]| k.urem(a, b)),
        math::SModFloorOp => apply(signed_modulo),
        math::SMulHiOp => apply(|k, [a, b]| k.smul_high(a, b)),
        math::UMulHiOp => apply(|k, [a, b]| k.umul_high(a, b)),
        math::SaturatingSAddOp => apply(|k, [a, b]| k.sadd_sat(a, b)),
        math::SaturatingUAddOp => apply(|k, [a, b]| k.uadd_sat(a, b)),
        math::SaturatingSSubOp => apply(|k, [a, b]| k.ssub_sat(a, b)),
        math::SaturatingUSubOp => apply(|k, [a, b]| k.usub_sat(a, b)),
        math::Dp4aOp => apply(packed_dot),
        cmp::SMinOp => apply(|k, [a, b]| k.smin(a, b)),
        cmp::UMinOp => apply(|k, [a, b]| k.umin(a, b)),
        cmp::SMaxOp => apply(|k, [a, b]| k.smax(a, b)),
        cmp::UMaxOp => apply(|k, [a, b]| k.umax(a, b)),
        cmp::SClampOp => apply(|k, [a, low, high]| { let a = k.smin(a, high); k.smax(a, low) }),
        cmp::UClampOp => apply(|k, [a, low, high]| { let a = k.umin(a, high); k.umax(a, low) }),
        cmp::IEqualOp => apply(|k, [a, b]| k.icmp(Eq, a, b)),
        cmp::INotEqualOp => apply(|k, [a, b]| k.icmp(Ne, a, b)),
        cmp::BoolEqualOp => apply(|k, [a, b]| k.icmp(Eq, a, b)),
        cmp::BoolNotEqualOp => apply(|k, [a, b]| k.icmp(Ne, a, b)),
        cmp::SLessThanOp => apply(|k, [a, b]| k.icmp(Slt, a, b)),
        cmp::ULessThanOp => apply(|k, [a, b]| k.icmp(Ult, a, b)),
        cmp::SLessThanOrEqualOp => apply(|k, [a, b]| k.icmp(Sle, a, b)),
        cmp::ULessThanOrEqualOp => apply(|k, [a, b]| k.icmp(Ule, a, b)),
        cmp::SGreaterThanOp => apply(|k, [a, b]| k.icmp(Sgt, a, b)),
        cmp::UGreaterThanOp => apply(|k, [a, b]| k.icmp(Ugt, a, b)),
        cmp::SGreaterThanOrEqualOp => apply(|k, [a, b]| k.icmp(Sge, a, b)),
        cmp::UGreaterThanOrEqualOp => apply(|k, [a, b]| k.icmp(Uge, a, b)),
    }
}

fn floats() -> Vec<(TypeId, Rule)> {
    use FloatCond::*;
    use std::f64::consts::PI;
    rules! {
        math::FNegOp => apply_either(|k, [a]| k.fneg(a), |k, [a]| k.fneg(a)),
        math::FAddOp => apply_either(|k, [a, b]| k.fadd(a, b), |k, [a, b]| k.fadd(a, b)),
        math::FSubOp => apply_either(|k, [a, b]| k.fsub(a, b), |k, [a, b]| k.fsub(a, b)),
        math::FMulOp => apply_either(|k, [a, b]| k.fmul(a, b), complex::mul),
        math::FDivOp => apply_either(|k, [a, b]| k.fdiv(a, b), complex::div),
        math::FmaOp => apply_either(|k, [a, b, c]| k.fma(a, b, c), complex::mul_add),
        math::SqrtOp => apply_either(|k, [a]| k.sqrt(a), complex::sqrt),
        math::ExpOp => apply_either(|k, [a]| k.exp(a), complex::exp),
        math::LogOp => apply_either(|k, [a]| k.log(a), complex::log),
        math::SinOp => apply_either(|k, [a]| k.sin(a), complex::sin),
        math::CosOp => apply_either(|k, [a]| k.cos(a), complex::cos),
        math::TanhOp => apply_either(|k, [a]| k.tanh(a), complex::tanh),
        math::PowfOp => apply_either(|k, [a, b]| k.pow(a, b), complex::pow),
        math::CAbsOp => apply(complex::abs),
        math::CConjOp => apply(complex::conjugate),
        math::CRealOp => apply(|k, [z]| complex::split(k, z).re),
        math::CImagOp => apply(|k, [z]| complex::split(k, z).im),
        math::PowiOp => power_by_integer(),
        math::FAbsOp => apply_real(|k, [a]| k.fabs(a)),
        math::FRemOp => apply_real(|k, [a, b]| k.frem(a, b)),
        math::FModFloorOp => apply_real(float_modulo),
        math::RecipOp => apply_real(|k, [a]| k.fdiv(1.0, a)),
        math::RsqrtOp => apply_real(|k, [a]| k.rsqrt(a)),
        math::CbrtOp => apply_real(|k, [a]| k.cbrt(a)),
        math::RcbrtOp => apply_real(|k, [a]| { let root = k.cbrt(a); k.fdiv(1.0, root) }),
        math::HypotOp => apply_real(|k, [a, b]| k.hypot(a, b)),
        math::RhypotOp => apply_real(|k, [a, b]| k.rhypot(a, b)),
        math::Expm1Op => apply_real(|k, [a]| k.expm1(a)),
        math::Log1pOp => apply_real(|k, [a]| k.log1p(a)),
        math::ErfOp => apply_real(|k, [a]| k.erf(a)),
        math::TanOp => apply_real(|k, [a]| k.tan(a)),
        math::SinhOp => apply_real(|k, [a]| k.sinh(a)),
        math::CoshOp => apply_real(|k, [a]| k.cosh(a)),
        math::ArcSinOp => apply_real(|k, [a]| k.asin(a)),
        math::ArcCosOp => apply_real(|k, [a]| k.acos(a)),
        math::ArcTanOp => apply_real(|k, [a]| k.atan(a)),
        math::ArcTan2Op => apply_real(|k, [a, b]| k.atan2(a, b)),
        math::ArcSinhOp => apply_real(|k, [a]| k.asinh(a)),
        math::ArcCoshOp => apply_real(|k, [a]| k.acosh(a)),
        math::ArcTanhOp => apply_real(|k, [a]| k.atanh(a)),
        math::DegreesOp => apply_real(|k, [a]| k.fmul(a, 180.0 / PI)),
        math::RadiansOp => apply_real(|k, [a]| k.fmul(a, PI / 180.0)),
        math::RoundOp => apply_real(|k, [a]| k.round_even(a)),
        math::FloorOp => apply_real(|k, [a]| k.floor(a)),
        math::CeilOp => apply_real(|k, [a]| k.ceil(a)),
        math::TruncOp => apply_real(|k, [a]| k.ftrunc(a)),
        math::IsNanOp => apply_real(|k, [a]| k.is_nan(a)),
        math::IsInfOp => apply_real(|k, [a]| k.is_infinite(a)),
        cmp::FMinOp => apply_real(|k, [a, b]| k.fmin(a, b)),
        cmp::FMaxOp => apply_real(|k, [a, b]| k.fmax(a, b)),
        cmp::FClampOp => apply_real(|k, [a, low, high]| { let a = k.fmin(a, high); k.fmax(a, low) }),
        cmp::FMinNanOp => apply_real(|k, [a, b]| k.fminimum(a, b)),
        cmp::FMaxNanOp => apply_real(|k, [a, b]| k.fmaximum(a, b)),
        cmp::FClampNanOp => apply_real(|k, [a, low, high]| { let a = k.fminimum(a, high); k.fmaximum(a, low) }),
        cmp::FEqualOp => float_equal(false),
        cmp::FNotEqualOp => float_equal(true),
        cmp::FLessThanOp => apply_real(|k, [a, b]| k.fcmp(Olt, a, b)),
        cmp::FLessThanOrEqualOp => apply_real(|k, [a, b]| k.fcmp(Ole, a, b)),
        cmp::FGreaterThanOp => apply_real(|k, [a, b]| k.fcmp(Ogt, a, b)),
        cmp::FGreaterThanOrEqualOp => apply_real(|k, [a, b]| k.fcmp(Oge, a, b)),
    }
}

fn vectors() -> Vec<(TypeId, Rule)> {
    rules! {
        vector::CompositeConstructOp => construct(),
        vector::CompositeExtractOp => extract(),
        vector::CompositeInsertOp => insert(),
        vector::VectorBroadcastOp => broadcast(),
        vector::VectorExtractDynamicOp => extract_at(),
        vector::VectorInsertDynamicOp => insert_at(),
        vector::MagnitudeOp => apply_real(magnitude),
        vector::NormalizeOp => apply_real(normalize),
        vector::FSumOp => apply_real(|k, [a]| k.reduce(Combine::FAdd, a)),
        vector::ISumOp => apply(|k, [a]| k.reduce(Combine::Add, a)),
        vector::FDotOp => apply_real(dot),
        vector::SDotOp => apply(|k, [a, b]| { let terms = k.mul(a, b); k.reduce(Combine::Add, terms) }),
        vector::UDotOp => apply(|k, [a, b]| { let terms = k.mul(a, b); k.reduce(Combine::Add, terms) }),
    }
}

fn cooperation() -> Vec<(TypeId, Rule)> {
    use Combine::*;
    rules! {
        synchronization::SyncOp => sync(),
        synchronization::SyncAsyncProxyOp => ignore(),
        atomic::AtomicLoadOp => atomic_load(),
        atomic::AtomicStoreOp => atomic_store(),
        atomic::AtomicCompareExchangeWeakOp => compare_swap(),
        atomic::AtomicExchangeOp => atomic(AtomicOp::Swap),
        atomic::AtomicIAddOp => atomic(AtomicOp::Add),
        atomic::AtomicISubOp => atomic(AtomicOp::Sub),
        atomic::AtomicFAddOp => atomic(AtomicOp::FAdd),
        atomic::AtomicFSubOp => atomic(AtomicOp::FSub),
        atomic::AtomicSMinOp => atomic(AtomicOp::SMin),
        atomic::AtomicUMinOp => atomic(AtomicOp::UMin),
        atomic::AtomicFMinOp => atomic(AtomicOp::FMin),
        atomic::AtomicSMaxOp => atomic(AtomicOp::SMax),
        atomic::AtomicUMaxOp => atomic(AtomicOp::UMax),
        atomic::AtomicFMaxOp => atomic(AtomicOp::FMax),
        atomic::AtomicAndOp => atomic(AtomicOp::And),
        atomic::AtomicOrOp => atomic(AtomicOp::Or),
        atomic::AtomicXorOp => atomic(AtomicOp::Xor),
        plane::UniformLoadOp => uniform_load(Translator::load),
        plane::AtomicUniformLoadOp => uniform_load(Translator::atomic_load),
        plane::ElectOp => elect(),
        plane::BroadcastOp => broadcast_lane(),
        plane::BallotOp => apply(super::plane::ballot),
        plane::AllOp => apply(|k, [a]| k.wave_all(a)),
        plane::AnyOp => apply(|k, [a]| k.wave_any(a)),
        plane::ShuffleOp => apply(|k, [a, lane]| k.shuffle(a, lane)),
        plane::ShuffleXorOp => apply(|k, [a, mask]| k.shuffle_xor(a, mask)),
        plane::ShuffleUpOp => apply(|k, [a, delta]| k.shuffle_up(a, delta)),
        plane::ShuffleDownOp => apply(|k, [a, delta]| k.shuffle_down(a, delta)),
        plane::ISumOp => apply(|k, [a]| k.wave_reduce(Add, a)),
        plane::IProdOp => apply(|k, [a]| k.wave_reduce(Mul, a)),
        plane::SMinOp => apply(|k, [a]| k.wave_reduce(SMin, a)),
        plane::UMinOp => apply(|k, [a]| k.wave_reduce(UMin, a)),
        plane::SMaxOp => apply(|k, [a]| k.wave_reduce(SMax, a)),
        plane::UMaxOp => apply(|k, [a]| k.wave_reduce(UMax, a)),
        plane::FSumOp => apply_real(|k, [a]| k.wave_reduce(FAdd, a)),
        plane::FProdOp => apply_real(|k, [a]| k.wave_reduce(FMul, a)),
        plane::FMinOp => apply_real(|k, [a]| k.wave_reduce(FMin, a)),
        plane::FMaxOp => apply_real(|k, [a]| k.wave_reduce(FMax, a)),
        plane::InclusiveISumOp => apply(|k, [a]| k.wave_inclusive_scan(Add, a)),
        plane::InclusiveIProdOp => apply(|k, [a]| k.wave_inclusive_scan(Mul, a)),
        plane::InclusiveFSumOp => apply_real(|k, [a]| k.wave_inclusive_scan(FAdd, a)),
        plane::InclusiveFProdOp => apply_real(|k, [a]| k.wave_inclusive_scan(FMul, a)),
        plane::ExclusiveISumOp => apply(|k, [a]| k.wave_exclusive_scan(Add, a)),
        plane::ExclusiveIProdOp => apply(|k, [a]| k.wave_exclusive_scan(Mul, a)),
        plane::ExclusiveFSumOp => apply_real(|k, [a]| k.wave_exclusive_scan(FAdd, a)),
        plane::ExclusiveFProdOp => apply_real(|k, [a]| k.wave_exclusive_scan(FMul, a)),
        matrix::FillOp => fill_matrix(),
        matrix::LoadOp => load_matrix(),
        matrix::StoreOp => store_matrix(),
        matrix::CastOp => cast_matrix(),
        matrix::MultiplyAccumulateOp => multiply_matrices(),
        matrix::ElementwiseOp => map_matrix(),
        matrix::RowIndexOp => row_of_element(),
        matrix::ColIndexOp => column_of_element(),
        matrix::MmaManualOp => multiply_arrays(),
    }
}
