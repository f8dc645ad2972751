//! One row for each instruction: its LLVM intrinsic's name, result and arguments.

use super::NativeArgument::*;
use super::{Effect, Row};
use crate::{Space, Type};

macro_rules! kinds {
    ($($effect:ident { $($kind:ident $name:literal $result:ident, $arguments:expr;)* })*) => {
        /// Named after the hardware's instruction.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum NativeKind { $($($kind,)*)* }

        impl NativeKind {
            pub const ALL: &[NativeKind] = &[$($(NativeKind::$kind,)*)*];
        }

        pub(super) static ROWS: [Row; NativeKind::ALL.len()] = [$($(Row {
            name: $name,
            result: $result,
            arguments: &$arguments,
            effect: Effect::$effect,
        },)*)*];
    };
}

const VOID: Type = Type::VOID;
const I1: Type = Type::I1;
const I16: Type = Type::I16;
const I32: Type = Type::I32;
const I64: Type = Type::I64;
const F16: Type = Type::F16;
const BF16: Type = Type::BF16;
const F32: Type = Type::F32;
const BF16X2: Type = BF16.with_lanes(2);
const BF16X32: Type = BF16.with_lanes(32);
const F16X2: Type = F16.with_lanes(2);
const F16X32: Type = F16.with_lanes(32);
const F32X2: Type = F32.with_lanes(2);
const F32X16: Type = F32.with_lanes(16);
const F32X32: Type = F32.with_lanes(32);
const I16X2: Type = I16.with_lanes(2);
const I32X4: Type = I32.with_lanes(4);
const I32X6: Type = I32.with_lanes(6);
const GLOBAL: Type = Type::ptr(Space::Global);

kinds! {
    None {
        VBitop3B32 "bitop3" I32, [Operand(I32), Operand(I32), Operand(I32), Immediate];
        VBitop3B16 "bitop3" I16, [Operand(I16), Operand(I16), Operand(I16), Immediate];
        VPrngB32 "prng.b32" I32, [Operand(I32)];
        VAshrPkI8I32 "ashr.pk.i8.i32" I16, [Operand(I32), Operand(I32), Operand(I32)];
        VAshrPkU8I32 "ashr.pk.u8.i32" I16, [Operand(I32), Operand(I32), Operand(I32)];
        VCvtOffF32I4 "cvt.off.f32.i4" F32, [Operand(I32)];
        VLogClampF32 "log.clamp" F32, [Operand(F32)];
        VRcpLegacyF32 "rcp.legacy" F32, [Operand(F32)];
        VRsqLegacyF32 "rsq.legacy" F32, [Operand(F32)];
        VDot2F16F16 "fdot2.f16.f16" F16, [Operand(F16X2), Operand(F16X2), Operand(F16)];
        VDot2Bf16Bf16 "fdot2.bf16.bf16" BF16, [Operand(BF16X2), Operand(BF16X2), Operand(BF16)];
        VDot2cF32Bf16 "fdot2c.f32.bf16" F32, [Operand(BF16X2), Operand(BF16X2), Kept(F32), Clamp];
        VDot4F32Fp8Fp8 "dot4.f32.fp8.fp8" F32, [Operand(I32), Operand(I32), Operand(F32)];
        VDot4F32Fp8Bf8 "dot4.f32.fp8.bf8" F32, [Operand(I32), Operand(I32), Operand(F32)];
        VDot4F32Bf8Fp8 "dot4.f32.bf8.fp8" F32, [Operand(I32), Operand(I32), Operand(F32)];
        VDot4F32Bf8Bf8 "dot4.f32.bf8.bf8" F32, [Operand(I32), Operand(I32), Operand(F32)];
        VCvtScalef32_2xpk16Bf6F32 "cvt.scalef32.2xpk16.bf6.f32" I32X6, [Operand(F32X16), Operand(F32X16), Operand(F32)];
        VCvtScalef32_2xpk16Fp6F32 "cvt.scalef32.2xpk16.fp6.f32" I32X6, [Operand(F32X16), Operand(F32X16), Operand(F32)];
        VCvtScalef32F16Bf8 "cvt.scalef32.f16.bf8" F16X2, [Kept(F16X2), Operand(I32), Operand(F32), SourcePart(2), ResultPart(1)];
        VCvtScalef32F16Fp8 "cvt.scalef32.f16.fp8" F16X2, [Kept(F16X2), Operand(I32), Operand(F32), SourcePart(2), ResultPart(1)];
        VCvtScalef32F32Bf8 "cvt.scalef32.f32.bf8" F32, [Operand(I32), Operand(F32), SourcePart(2)];
        VCvtScalef32F32Fp8 "cvt.scalef32.f32.fp8" F32, [Operand(I32), Operand(F32), SourcePart(2)];
        VCvtScalef32Pk32Bf16Bf6 "cvt.scalef32.pk32.bf16.bf6" BF16X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32Bf16Fp6 "cvt.scalef32.pk32.bf16.fp6" BF16X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32Bf6Bf16 "cvt.scalef32.pk32.bf6.bf16" I32X6, [Operand(BF16X32), Operand(F32)];
        VCvtScalef32Pk32Bf6F16 "cvt.scalef32.pk32.bf6.f16" I32X6, [Operand(F16X32), Operand(F32)];
        VCvtScalef32Pk32F16Bf6 "cvt.scalef32.pk32.f16.bf6" F16X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32F16Fp6 "cvt.scalef32.pk32.f16.fp6" F16X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32F32Bf6 "cvt.scalef32.pk32.f32.bf6" F32X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32F32Fp6 "cvt.scalef32.pk32.f32.fp6" F32X32, [Operand(I32X6), Operand(F32)];
        VCvtScalef32Pk32Fp6Bf16 "cvt.scalef32.pk32.fp6.bf16" I32X6, [Operand(BF16X32), Operand(F32)];
        VCvtScalef32Pk32Fp6F16 "cvt.scalef32.pk32.fp6.f16" I32X6, [Operand(F16X32), Operand(F32)];
        VCvtScalef32PkBf16Bf8 "cvt.scalef32.pk.bf16.bf8" BF16X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkBf16Fp4 "cvt.scalef32.pk.bf16.fp4" BF16X2, [Operand(I32), Operand(F32), SourcePart(2)];
        VCvtScalef32PkBf16Fp8 "cvt.scalef32.pk.bf16.fp8" BF16X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkBf8Bf16 "cvt.scalef32.pk.bf8.bf16" I16X2, [Kept(I16X2), Operand(BF16X2), Operand(F32), ResultPart(1)];
        VCvtScalef32PkBf8F16 "cvt.scalef32.pk.bf8.f16" I16X2, [Kept(I16X2), Operand(F16X2), Operand(F32), ResultPart(1)];
        VCvtScalef32PkBf8F32 "cvt.scalef32.pk.bf8.f32" I16X2, [Kept(I16X2), Operand(F32), Operand(F32), Operand(F32), ResultPart(1)];
        VCvtScalef32PkF16Bf8 "cvt.scalef32.pk.f16.bf8" F16X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkF16Fp4 "cvt.scalef32.pk.f16.fp4" F16X2, [Operand(I32), Operand(F32), SourcePart(2)];
        VCvtScalef32PkF16Fp8 "cvt.scalef32.pk.f16.fp8" F16X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkF32Bf8 "cvt.scalef32.pk.f32.bf8" F32X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkF32Fp4 "cvt.scalef32.pk.f32.fp4" F32X2, [Operand(I32), Operand(F32), SourcePart(2)];
        VCvtScalef32PkF32Fp8 "cvt.scalef32.pk.f32.fp8" F32X2, [Operand(I32), Operand(F32), SourcePart(1)];
        VCvtScalef32PkFp4Bf16 "cvt.scalef32.pk.fp4.bf16" I32, [Kept(I32), Operand(BF16X2), Operand(F32), ResultPart(2)];
        VCvtScalef32PkFp4F16 "cvt.scalef32.pk.fp4.f16" I32, [Kept(I32), Operand(F16X2), Operand(F32), ResultPart(2)];
        VCvtScalef32PkFp4F32 "cvt.scalef32.pk.fp4.f32" I32, [Kept(I32), Operand(F32), Operand(F32), Operand(F32), ResultPart(2)];
        VCvtScalef32PkFp8Bf16 "cvt.scalef32.pk.fp8.bf16" I16X2, [Kept(I16X2), Operand(BF16X2), Operand(F32), ResultPart(1)];
        VCvtScalef32PkFp8F16 "cvt.scalef32.pk.fp8.f16" I16X2, [Kept(I16X2), Operand(F16X2), Operand(F32), ResultPart(1)];
        VCvtScalef32PkFp8F32 "cvt.scalef32.pk.fp8.f32" I16X2, [Kept(I16X2), Operand(F32), Operand(F32), Operand(F32), ResultPart(1)];
        VCvtScalef32SrBf8Bf16 "cvt.scalef32.sr.bf8.bf16" I32, [Kept(I32), Operand(BF16), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrBf8F16 "cvt.scalef32.sr.bf8.f16" I32, [Kept(I32), Operand(F16), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrBf8F32 "cvt.scalef32.sr.bf8.f32" I32, [Kept(I32), Operand(F32), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrFp8Bf16 "cvt.scalef32.sr.fp8.bf16" I32, [Kept(I32), Operand(BF16), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrFp8F16 "cvt.scalef32.sr.fp8.f16" I32, [Kept(I32), Operand(F16), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrFp8F32 "cvt.scalef32.sr.fp8.f32" I32, [Kept(I32), Operand(F32), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrPk32Bf6Bf16 "cvt.scalef32.sr.pk32.bf6.bf16" I32X6, [Operand(BF16X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPk32Bf6F16 "cvt.scalef32.sr.pk32.bf6.f16" I32X6, [Operand(F16X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPk32Bf6F32 "cvt.scalef32.sr.pk32.bf6.f32" I32X6, [Operand(F32X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPk32Fp6Bf16 "cvt.scalef32.sr.pk32.fp6.bf16" I32X6, [Operand(BF16X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPk32Fp6F16 "cvt.scalef32.sr.pk32.fp6.f16" I32X6, [Operand(F16X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPk32Fp6F32 "cvt.scalef32.sr.pk32.fp6.f32" I32X6, [Operand(F32X32), Operand(I32), Operand(F32)];
        VCvtScalef32SrPkFp4Bf16 "cvt.scalef32.sr.pk.fp4.bf16" I32, [Kept(I32), Operand(BF16X2), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrPkFp4F16 "cvt.scalef32.sr.pk.fp4.f16" I32, [Kept(I32), Operand(F16X2), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtScalef32SrPkFp4F32 "cvt.scalef32.sr.pk.fp4.f32" I32, [Kept(I32), Operand(F32X2), Operand(I32), Operand(F32), ResultPart(2)];
        VCvtSrBf16F32 "cvt.sr.bf16.f32" BF16X2, [Kept(BF16X2), Operand(F32), Operand(I32), ResultPart(1)];
        VCvtSrBf8F32 "cvt.sr.bf8.f32" I32, [Operand(F32), Operand(I32), Kept(I32), ResultPart(2)];
        VCvtSrF16F32 "cvt.sr.f16.f32" F16X2, [Kept(F16X2), Operand(F32), Operand(I32), ResultPart(1)];
        VCvtSrFp8F32 "cvt.sr.fp8.f32" I32, [Operand(F32), Operand(I32), Kept(I32), ResultPart(2)];
    }
    Scalar {
        SBitreplicateB64B32 "s.bitreplicate" I64, [Operand(I32)];
        SQuadmaskB32 "s.quadmask" I32, [Operand(I32)];
        SQuadmaskB64 "s.quadmask" I64, [Operand(I64)];
        SWqmB32 "s.wqm" I32, [Operand(I32)];
        SWqmB64 "s.wqm" I64, [Operand(I64)];
    }
    State {
        SGetregB32 "s.getreg" I32, [Immediate];
        SSetregB32 "s.setreg" VOID, [Immediate, Operand(I32)];
        SGetpcB64 "s.getpc" I64, [];
        SSendmsgRtnB32 "s.sendmsg.rtn" I32, [Immediate];
        SSendmsgRtnB64 "s.sendmsg.rtn" I64, [Immediate];
        SNop "s.nop" VOID, [Immediate];
        SSleepVar "s.sleep.var" VOID, [Operand(I32)];
        SIncperflevel "s.incperflevel" VOID, [Immediate];
        SDecperflevel "s.decperflevel" VOID, [Immediate];
        STtracedata "s.ttracedata" VOID, [M0];
        STtracedataImm "s.ttracedata.imm" VOID, [Immediate];
        SPrefetchData "s.prefetch.data" VOID, [Operand(I64), Operand(I32)];
        SPrefetchInst "s.prefetch.inst" VOID, [Operand(I64), Operand(I32)];
        SBufferPrefetchData "s.buffer.prefetch.data" VOID, [Operand(I32X4), Operand(I32), Operand(I32)];
        SBarrierInit "s.barrier.init" VOID, [M0];
        SBarrierJoin "s.barrier.join" VOID, [M0];
        SGetBarrierState "s.get.barrier.state" I32, [M0];
    }
    Memory {
        SWaitcnt "s.waitcnt" VOID, [Immediate];
        SWaitLoadcnt "s.wait.loadcnt" VOID, [Immediate];
        SWaitStorecnt "s.wait.storecnt" VOID, [Immediate];
        SWaitSamplecnt "s.wait.samplecnt" VOID, [Immediate];
        SWaitBvhcnt "s.wait.bvhcnt" VOID, [Immediate];
        SWaitExpcnt "s.wait.expcnt" VOID, [Immediate];
        SWaitDscnt "s.wait.dscnt" VOID, [Immediate];
        SWaitKmcnt "s.wait.kmcnt" VOID, [Immediate];
        SWaitEvent "s.wait.event" VOID, [Immediate];
        BufferWbinvl1 "buffer.wbinvl1" VOID, [];
        BufferWbinvl1Vol "buffer.wbinvl1.vol" VOID, [];
        SDcacheInv "s.dcache.inv" VOID, [];
        SDcacheInvVol "s.dcache.inv.vol" VOID, [];
        SDcacheWb "s.dcache.wb" VOID, [];
        SDcacheWbVol "s.dcache.wb.vol" VOID, [];
        SSendmsg "s.sendmsg" VOID, [Immediate, M0];
        SSendmsghalt "s.sendmsghalt" VOID, [Immediate, M0];
        SSethalt "s.sethalt" VOID, [Immediate];
        SBarrierSignal "s.barrier.signal" VOID, [Immediate];
        SBarrierSignalIsfirst "s.barrier.signal.isfirst" I1, [Immediate];
        SBarrierSignalVar "s.barrier.signal.var" VOID, [M0];
        SBarrierWait "s.barrier.wait" VOID, [Immediate];
        SBarrierLeave "s.barrier.leave" VOID, [];
        GlobalAtomicOrderedAddB64 "global.atomic.ordered.add.b64" I64, [Operand(GLOBAL), Operand(I64)];
    }
}
