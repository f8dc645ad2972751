//! `native` and `command`: one instruction each, with its controls in its modifiers.

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, Native, NativeArgument, NativeKind, Type, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Order};
use rgcn_isa::program::Pending;
use rgcn_isa::{Modifiers, Reg};

use crate::lowering::Lowering;
use crate::values::Dwords;

macro_rules! same_names {
    ($kind:expr; $($name:ident)*) => {
        match $kind {
            $(NativeKind::$name => $name,)*
            NativeKind::SBarrierSignalVar => SBarrierSignal,
        }
    };
}

fn opcode_of(kind: NativeKind) -> Opcode {
    same_names! { kind;
        VBitop3B32 VBitop3B16 VPrngB32 VAshrPkI8I32 VAshrPkU8I32 VCvtOffF32I4 VLogClampF32
        VRcpLegacyF32 VRsqLegacyF32 VDot2F16F16 VDot2Bf16Bf16 VDot2cF32Bf16 VDot4F32Fp8Fp8
        VDot4F32Fp8Bf8 VDot4F32Bf8Fp8 VDot4F32Bf8Bf8 VCvtScalef32_2xpk16Bf6F32
        VCvtScalef32_2xpk16Fp6F32 VCvtScalef32F16Bf8 VCvtScalef32F16Fp8 VCvtScalef32F32Bf8
        VCvtScalef32F32Fp8 VCvtScalef32Pk32Bf16Bf6 VCvtScalef32Pk32Bf16Fp6 VCvtScalef32Pk32Bf6Bf16
        VCvtScalef32Pk32Bf6F16 VCvtScalef32Pk32F16Bf6 VCvtScalef32Pk32F16Fp6 VCvtScalef32Pk32F32Bf6
        VCvtScalef32Pk32F32Fp6 VCvtScalef32Pk32Fp6Bf16 VCvtScalef32Pk32Fp6F16 VCvtScalef32PkBf16Bf8
        VCvtScalef32PkBf16Fp4 VCvtScalef32PkBf16Fp8 VCvtScalef32PkBf8Bf16 VCvtScalef32PkBf8F16
        VCvtScalef32PkBf8F32 VCvtScalef32PkF16Bf8 VCvtScalef32PkF16Fp4 VCvtScalef32PkF16Fp8
        VCvtScalef32PkF32Bf8 VCvtScalef32PkF32Fp4 VCvtScalef32PkF32Fp8 VCvtScalef32PkFp4Bf16
        VCvtScalef32PkFp4F16 VCvtScalef32PkFp4F32 VCvtScalef32PkFp8Bf16 VCvtScalef32PkFp8F16
        VCvtScalef32PkFp8F32 VCvtScalef32SrBf8Bf16 VCvtScalef32SrBf8F16 VCvtScalef32SrBf8F32
        VCvtScalef32SrFp8Bf16 VCvtScalef32SrFp8F16 VCvtScalef32SrFp8F32 VCvtScalef32SrPk32Bf6Bf16
        VCvtScalef32SrPk32Bf6F16 VCvtScalef32SrPk32Bf6F32 VCvtScalef32SrPk32Fp6Bf16
        VCvtScalef32SrPk32Fp6F16 VCvtScalef32SrPk32Fp6F32 VCvtScalef32SrPkFp4Bf16
        VCvtScalef32SrPkFp4F16 VCvtScalef32SrPkFp4F32 VCvtSrBf16F32 VCvtSrBf8F32 VCvtSrF16F32
        VCvtSrFp8F32 SBitreplicateB64B32 SQuadmaskB32 SQuadmaskB64 SWqmB32 SWqmB64 SGetregB32
        SSetregB32 SGetpcB64 SSendmsgRtnB32 SSendmsgRtnB64 SNop SSleepVar SIncperflevel
        SDecperflevel STtracedata STtracedataImm SPrefetchData SPrefetchInst SBufferPrefetchData
        SBarrierInit SBarrierJoin SGetBarrierState SWaitcnt SWaitLoadcnt SWaitStorecnt
        SWaitSamplecnt SWaitBvhcnt SWaitExpcnt SWaitDscnt SWaitKmcnt SWaitEvent BufferWbinvl1
        BufferWbinvl1Vol SDcacheInv SDcacheInvVol SDcacheWb SDcacheWbVol SSendmsg SSendmsghalt
        SSethalt SBarrierSignal SBarrierSignalIsfirst SBarrierWait SBarrierLeave
        GlobalAtomicOrderedAddB64
    }
}

impl Lowering<'_> {
    pub fn select_native(&mut self, value: Value, inst: &Inst) {
        let Some(native) = inst.native() else {
            return self.unsupported(inst);
        };
        let opcode = opcode_of(native.kind());
        if !self.has(opcode) {
            return self.require(opcode);
        }
        let (sources, mods) = self.native_sources(native, self.function.operands(value));
        let result = if inst.has_effect() {
            self.command(opcode, sources, mods)
        } else if opcode.is_salu() {
            self.salu(opcode, &sources)
        } else {
            self.valu_with(opcode, &sources, mods)
        };
        self.define(value, result);
        if native.kind().arguments().contains(&NativeArgument::M0) {
            self.open_lds();
        }
    }

    /// The sources in the hardware's order, which has the kept one last.
    fn native_sources(&mut self, native: Native, operands: &[Value]) -> (Dwords, Modifiers) {
        let (mut sources, mut kept, mut mods) = (Dwords::new(), None, Modifiers::NONE);
        let mut operands = operands.iter().copied();
        for &argument in native.kind().arguments() {
            let Some(operand) = argument.operand_type().and_then(|_| operands.next()) else {
                let control = native.control(argument);
                match argument {
                    NativeArgument::SourcePart(_) => mods.op_sel |= control as u8,
                    NativeArgument::ResultPart(bits) => {
                        mods.op_sel |= (control as u8) << (4 - bits)
                    }
                    NativeArgument::Clamp => mods.clamp = control != 0,
                    _ => mods = mods.with_simm16(control as u16),
                }
                continue;
            };
            match (argument, self.ty(operand)) {
                (NativeArgument::Kept(_), _) => kept = Some(self.operand(operand)),
                (NativeArgument::M0, _) => {
                    let source = self.operand(operand);
                    self.set_register(SMovB32, Reg::M0, &[source]);
                    // Barriers name it.
                    sources.extend(
                        opcode_of(native.kind())
                            .srcs()
                            .first()
                            .map(|_| Reg::M0.into()),
                    );
                }
                (_, Type::I32 | Type::I64 | Type::F32) => sources.push(self.operand(operand)),
                // These instructions differ in what they make of a narrow or packed constant.
                _ if self.is_vector(operand) || self.ty(operand).dwords() > 4 => {
                    sources.push(self.register(operand, Bank::Vgpr).into())
                }
                _ => sources.push(self.register(operand, Bank::Sgpr).into()),
            }
        }
        sources.extend(kept);
        (sources, mods)
    }

    fn command(&mut self, opcode: Opcode, sources: Dwords, mods: Modifiers) -> Operand {
        match (opcode, &sources[..]) {
            (SSetregB32, &[constant @ Operand::Const(_)]) => {
                self.fixed(SSetregImm32B32, &[constant], mods)
            }
            (SSetregB32 | SSleepVar, &[source]) => {
                let source = self.in_bank(source, Bank::Sgpr, 1).into();
                self.fixed(opcode, &[source], mods)
            }
            (SGetpcB64, _) => {
                let address = self.fixed(opcode, &[], mods);
                if !self.target.has(Feature::GetPcZeroExtends) {
                    return address;
                }
                let high = self.salu(SSextI32I16, &[address.dword(1)]);
                self.pair([address.dword(0), high])
            }
            (SPrefetchData | SPrefetchInst, &[address, lines]) => {
                self.prefetch(opcode, address, Operand::imm(0), lines)
            }
            (SBufferPrefetchData, &[descriptor, offset, lines]) => {
                self.prefetch(opcode, descriptor, offset, lines)
            }
            (SBarrierSignal | SBarrierSignalIsfirst, []) => {
                self.signal(opcode, (mods.simm16() as i16).into())
            }
            (GlobalAtomicOrderedAddB64, &[address, data]) => {
                let [address, data] =
                    [address, data].map(|source| self.in_bank(source, Bank::Vgpr, 2).into());
                let old =
                    (self.mir).compute(opcode, Bank::Vgpr, 2, &[address, Operand::None, data]);
                self.mir.last_inst().set_order(Order::Ordered);
                old.into()
            }
            _ => self.fixed(opcode, &sources, mods),
        }
    }

    /// An instruction that nothing may cross, with its result in new SGPRs.
    pub fn fixed(&mut self, opcode: Opcode, sources: &[Operand], mods: Modifiers) -> Operand {
        self.require(opcode);
        let def =
            (opcode.defs().first()).map(|def| Operand::from(self.mir.vreg(Bank::Sgpr, def.dwords)));
        let inst = self.mir.push(opcode, def.as_slice(), sources);
        inst.set_mods(mods).set_order(Order::Fixed);
        def.unwrap_or_default()
    }

    fn prefetch(
        &mut self,
        opcode: Opcode,
        base: Operand,
        offset: Operand,
        lines: Operand,
    ) -> Operand {
        let offset = offset.constant().map(|offset| offset as i32);
        let Some(offset) = offset.filter(|offset| (0..1 << 23).contains(offset)) else {
            self.fail("the offset of a prefetch must be a constant of 23 bits".into());
            return Operand::None;
        };
        let base = self.in_bank(base, Bank::Sgpr, opcode.src(0).dwords).into();
        let sources = match lines.constant() {
            Some(lines) => [base, Operand::None, Operand::imm64(lines % 32)],
            None => [
                base,
                self.in_bank(lines, Bank::Sgpr, 1).into(),
                Operand::imm(0),
            ],
        };
        self.fixed(opcode, &sources, Modifiers::NONE.with_offset(offset))
    }

    /// With `isfirst`, gives the mask that says whether no other wave had arrived.
    fn signal(&mut self, opcode: Opcode, barrier: i32) -> Operand {
        let barrier = [Operand::imm(barrier as u32)];
        if opcode == SBarrierSignal {
            return self.fixed(opcode, &barrier, Modifiers::NONE);
        }
        // A group of one wave has no barrier, and then SCC stays as it is.
        self.salu(SCmpEqU32, &[Operand::imm(0); 2]);
        self.fixed(opcode, &barrier, Modifiers::NONE);
        self.mir.wait(Pending::SCALAR);
        self.mir.last_inst().set_order(Order::Fixed);
        let masks = [true, false].map(|set| self.constant_mask(set));
        self.salu(self.for_masks(SCselectB32, SCselectB64), &masks)
    }
}
