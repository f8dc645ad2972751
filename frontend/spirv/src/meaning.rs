//! What each execution mode and decoration means to rgcn. One that is not listed here is refused.

use rgcn_frontend::Options;
use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{DenormalModes, Phase};
use spirv::{Capability, Decoration, ExecutionMode, FPFastMathMode, LinkageType};

use crate::words::Instruction;
use crate::{EntryPoint, Parser};

impl Parser<'_> {
    pub(crate) fn apply_mode(
        &mut self,
        mode: Instruction<'_>,
        entry: &mut EntryPoint,
        options: &Options,
    ) -> Result<()> {
        use ExecutionMode::*;
        let ([_, number], operands) = mode.split()?;
        let Some(kind) = ExecutionMode::from_u32(number) else {
            return Err(mode.invalid(&format!("has the unknown execution mode {number}")));
        };
        let facts = &mut entry.facts;
        match (kind, operands) {
            (LocalSize, &[x, y, z]) => facts.required_work_group_size = Some([x, y, z]),
            (LocalSizeId, &[x, y, z]) => {
                facts.required_work_group_size = Some([
                    self.small_integer(x)?,
                    self.small_integer(y)?,
                    self.small_integer(z)?,
                ]);
            }
            (SubgroupSize, &[size]) => {
                let (target, wave_size) = (options.target, options.target.wave_size());
                if size != wave_size
                    && !(options.open.wave_size && target.with_wave_size(size).is_some())
                {
                    return Err(mode.invalid(&format!(
                        "asks for sub-groups of {size}, but a wave of this target has {wave_size} lanes"
                    )));
                }
                facts.wave_size = Some(size);
            }
            (Initializer, _) => facts.phase = Some(Phase::Init),
            (Finalizer, _) => facts.phase = Some(Phase::Fini),
            (ContractionOff, _) => entry.forbids_contraction = true,
            (FPFastMathDefault, &[_, allowed]) => {
                entry.forbids_contraction |=
                    self.small_integer(allowed)? & FPFastMathMode::ALLOW_CONTRACT.bits() == 0;
            }
            (DenormFlushToZero, [32]) => facts.f32_denormals = Some(DenormalModes::FLUSH),
            (DenormFlushToZero, [16 | 64]) => {
                facts.denormals = DenormalModes::FLUSH;
                facts.f32_denormals.get_or_insert_default();
            }
            (DenormPreserve, [16 | 64]) => entry.keeps_other_denormals = true,
            // What holds anyway.
            (
                DenormPreserve
                | SignedZeroInfNanPreserve
                | RoundingModeRTE
                | FloatingPointModeIEEEINTEL,
                _,
            ) => {}
            (SubgroupUniformControlFlowKHR | DerivativeGroupLinearKHR, _) => {}
            // Lanes that leave a loop meet again sooner than this asks, which only operations
            // across lanes can tell.
            (MaximallyReconvergesKHR, _) if !self.tables.has_subgroups => {}
            // Hints and promises.
            (
                LocalSizeHint
                | LocalSizeHintId
                | VecTypeHint
                | MaxWorkgroupSizeINTEL
                | MaxWorkDimINTEL,
                _,
            ) => {}
            (NoGlobalOffsetINTEL | NumSIMDWorkitemsINTEL | SchedulerTargetFmaxMhzINTEL, _) => {}
            (MaximumRegistersINTEL | MaximumRegistersIdINTEL | NamedMaximumRegistersINTEL, _) => {}
            _ => return Err(mode.invalid(&format!("asks for `{kind:?}`, which is not supported"))),
        }
        if entry.keeps_other_denormals && entry.facts.denormals == DenormalModes::FLUSH {
            return Err(mode.invalid(
                "treats the denormals of 16 and 64 bits differently, which the hardware cannot",
            ));
        }
        Ok(())
    }
}

/// The decoration with this number, unless it is refused.
pub(crate) fn decoration(
    inst: Instruction<'_>,
    number: u32,
    operands: &[u32],
) -> Result<Decoration> {
    use Decoration::*;
    /// Hints for the memories, pipelines and interfaces of an FPGA.
    const FPGA_HINTS: [std::ops::RangeInclusive<Decoration>; 5] = [
        RegisterALTERA..=MathOpDSPModeALTERA,
        InitiationIntervalALTERA..=BufferLocationALTERA,
        StallFreeALTERA..=StallFreeALTERA,
        LatencyControlLabelALTERA..=StableKernelArgumentALTERA,
        ImplementInRegisterMapALTERA..=ImplementInRegisterMapALTERA,
    ];
    let Some(kind) = Decoration::from_u32(number) else {
        return Err(inst.invalid(&format!("has the unknown decoration {number}")));
    };
    match kind {
        LinkageAttributes
            if operands
                .last()
                .and_then(|&kind| LinkageType::from_u32(kind))
                .is_none() =>
        {
            return Err(inst.invalid("has an unknown linkage"));
        }
        // Honoured.
        SpecId
        | Block
        | BufferBlock
        | RowMajor
        | ColMajor
        | ArrayStride
        | MatrixStride
        | Offset
        | CPacked
        | BuiltIn
        | Binding
        | DescriptorSet
        | Restrict
        | Volatile
        | Coherent
        | Constant
        | NonWritable
        | Alignment
        | AlignmentId
        | FuncParamAttr
        | LinkageAttributes
        | SaturatedConversion
        | FPRoundingMode
        | FPFastMathMode
        | NoContraction
        | NoSignedWrap
        | NoUnsignedWrap
        | SaturatedToLargestFloat8NormalConversionEXT => {}
        // Promises, permissions and notes, and what holds anyway. The last two layouts come with
        // their offsets.
        RelaxedPrecision
        | Aliased
        | AliasedPointer
        | RestrictPointer
        | NonReadable
        | Uniform
        | UniformId
        | NonUniform
        | MaxByteOffset
        | MaxByteOffsetId
        | AliasScopeINTEL
        | NoAliasINTEL
        | CacheControlLoadINTEL
        | CacheControlStoreINTEL
        | ReferencedIndirectlyINTEL
        | StackCallINTEL
        | HostAccessINTEL
        | CounterBuffer
        | UserSemantic
        | UserTypeGOOGLE
        | GLSLShared
        | GLSLPacked => {}
        // For the graphics stages and the images of a module, which are skipped or refused.
        NoPerspective
        | Flat
        | Patch
        | Centroid
        | Sample
        | Invariant
        | Stream
        | Location
        | Component
        | Index
        | XfbBuffer
        | XfbStride
        | InputAttachmentIndex
        | ExplicitInterpAMD
        | OverrideCoverageNV
        | PassthroughNV
        | ViewportRelativeNV
        | SecondaryViewportRelativeNV
        | PerPrimitiveEXT
        | PerViewNV
        | PerTaskNV
        | PerVertexKHR
        | HitObjectShaderRecordBufferNV
        | HitObjectShaderRecordBufferEXT
        | BindlessSamplerNV
        | BindlessImageNV
        | BoundSamplerNV
        | BoundImageNV
        | WeightTextureQCOM
        | BlockMatchTextureQCOM
        | BlockMatchSamplerQCOM => {}
        _ if FPGA_HINTS.iter().any(|hints| hints.contains(&kind)) => {}
        _ => {
            return Err(inst.invalid(&format!(
                "has the decoration `{kind:?}`, which is not supported"
            )));
        }
    }
    Ok(kind)
}

pub(crate) fn allows_subgroups(capability: u32) -> bool {
    use Capability::*;
    Capability::from_u32(capability).is_some_and(|capability| {
        (GroupNonUniform..=GroupNonUniformQuad).contains(&capability)
            || matches!(
                capability,
                Groups | SubgroupBallotKHR | SubgroupVoteKHR | GroupNonUniformRotateKHR
            )
    })
}
