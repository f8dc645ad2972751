//! The name and the statement of every rule, and the report that one is broken.

use std::fmt;

use rgcn_isa::Reg;

macro_rules! rules {
    ($($variant:ident $name:literal $statement:literal,)*) => {
        /// Something that machine code or its descriptor must not do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $(#[doc = $statement] $variant,)*
        }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$variant,)*];

            /// The name that reports and the manual use.
            pub fn name(self) -> &'static str {
                match self { $(Rule::$variant => $name,)* }
            }

            /// What the code does wrong.
            pub fn statement(self) -> &'static str {
                match self { $(Rule::$variant => $statement,)* }
            }
        }
    };
}

rules! {
    ReadBeforeWait "read-before-wait" "a register is read while a load into it may be in flight",
    WriteBeforeWait "write-before-wait" "a register is written while a load into it may be in flight",
    LdsBeforeWait "lds-before-wait" "LDS is read while all that has been loaded into it is still in flight",
    BarrierScc "barrier-scc" "SCC is used while s_barrier_signal_isfirst may not have written it",
    BarrierDrain "barrier-drain" "a memory operation may be in flight at a barrier",
    DeallocScratch "dealloc-scratch" "the VGPRs are released while a scratch store may be in flight",
    DeallocNop "dealloc-nop" "the VGPRs are released with no s_nop just before",
    ClauseReplay "clause-replay" "a run of memory instructions cannot be replayed after a page fault",
    LongClauseReplay "long-clause-replay" "a run of six or more memory instructions cannot be replayed",

    VmemScalar "vmem-scalar" "a memory instruction reads an SGPR too soon after a VALU wrote it",
    LaneIndex "lane-index" "a lane number is read too soon after a VALU wrote it",
    DivFmas "div-fmas" "v_div_fmas reads VCC too soon after a VALU wrote it",
    DppSource "dpp-source" "DPP reads a VGPR too soon after it was written",
    DppExec "dpp-exec" "DPP comes too soon after a VALU wrote EXEC",
    WideStoreData "wide-store-data" "a VALU overwrites the data of a wide store too soon",
    SetReg "setreg" "a hardware register is used too soon after s_setreg",
    Vskip "vskip" "a vector instruction comes too soon after s_setreg wrote MODE.VSKIP",
    M0Use "m0-use" "M0 is used too soon after a SALU wrote it",
    ScalarForwarding "scalar-forwarding" "a VALU reads an SGPR too soon after a VALU wrote it",
    LaneSource "lane-source" "a lane of a VGPR is read too soon after a VALU wrote it",
    LaneExec "lane-exec" "a lane is read or written too soon after a VALU wrote EXEC",
    TransForwarding "trans-forwarding" "a VALU reads a transcendental result too soon",
    PartialWrite "partial-write" "a VALU uses a VGPR too soon after part of it was written",
    DotResult "dot-result" "the result of a dot product is used too soon",
    PermlaneSwap "permlane-swap" "v_permlane*_swap comes too soon after a VALU wrote its operand or EXEC",
    StaleVccz "stale-vccz" "a branch tests VCCZ while it may be stale",

    MfmaInput "mfma-input" "a matrix instruction comes too soon after a VALU wrote its input or EXEC",
    MfmaResultRead "mfma-result-read" "the result of an MFMA is read too soon",
    MfmaResultWrite "mfma-result-write" "the result of an MFMA is overwritten too soon",
    MfmaAccumulatorWrite "mfma-accumulator-write" "the accumulator input of an MFMA is overwritten too soon",
    MfmaChain "mfma-chain" "an MFMA accumulates onto the result of another too soon",
    MfmaF64 "mfma-f64" "an f64 FMA or a memory instruction comes too soon after an f64 MFMA",
    AccvgprMove "accvgpr-move" "the result of a move to or from an AGPR is used too soon",

    AtomicDenormMode "atomic-denorm-mode" "s_denorm_mode comes too soon after a float atomic",
    TransUse "trans-use" "a VALU reads a recent transcendental result with no wait for va_vdst",
    PartialForwarding "partial-forwarding" "a VALU reads VGPRs written on both sides of a change to EXEC",
    MaskWrite "mask-write" "an SGPR that served as a lane mask was rewritten, and is read with no wait",
    CmpxPermlane "cmpx-permlane" "v_permlane follows v_cmpx with no VALU between",
    WmmaOverlap "wmma-overlap" "a WMMA multiplies the result of the one before it with no VALU between",
    SgprRead "sgpr-read" "an SGPR that a VALU has read was rewritten, and is read with no s_wait_alu",
    SgprAcrossCall "sgpr-across-call" "mask-write or sgpr-read is broken across a call or a return",

    ConstantBus "constant-bus" "a VALU reads too many SGPRs and literals",
    Literal "literal" "the encoding cannot hold a literal on this target",
    Alignment "alignment" "a tuple of registers is misaligned",
    SdwaScalar "sdwa-scalar" "SDWA reads something other than a VGPR",
    DualIssue "dual-issue" "the halves of a VOPD instruction conflict, or the wave has 64 lanes",
    VopdParity "vopd-parity" "like-numbered sources of a VOPD instruction are both even or both odd",
    ResultOverlap "result-overlap" "the result overlaps a source that is read after it is written",
    MfmaConstant "mfma-constant" "the accumulator input of an MFMA is a constant",
    Fp8Conversion "fp8-conversion" "fp8 or bf8 is converted without SDWA",
    ShiftAmount "shift-amount" "the amount of a 64-bit shift is in the last VGPR of the allocation",
    PackedF32OpSel "packed-f32-op-sel" "packed f32 arithmetic has an op_sel that loses terms",
    DotOpSel "dot-op-sel" "a dot product swizzles the halves of a factor",
    ScalarTransConstant "scalar-trans-constant" "a scalar f16 transcendental takes an inline constant",
    NegativeScalarOffset "negative-scalar-offset" "the offset of a scalar load is negative",
    NegativeScratchOffset "negative-scratch-offset" "a scratch access has a negative offset beside an SGPR",
    ClauseLength "clause-length" "s_clause covers too many instructions",

    BadCode "bad-code" "control reaches something that is not an instruction",
    RegisterCount "register-count" "the code names a register that the descriptor does not allocate",
    Descriptor "descriptor" "the descriptor is not valid for the target",
    Metadata "metadata" "the metadata is missing, or disagrees with the descriptor or the code",
}

impl Rule {
    /// Whether every breach is [tolerated](crate::hazards::Hazard::is_tolerated). Of some other
    /// rules, a part is.
    pub(crate) fn is_tolerated(self) -> bool {
        use Rule::*;
        matches!(
            self,
            LongClauseReplay
                | SgprAcrossCall
                | Vskip
                | DeallocNop
                | DotOpSel
                | ScalarTransConstant
                | AtomicDenormMode
                | VopdParity
                | PackedF32OpSel
                | NegativeScalarOffset
        )
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{}]", self.statement(), self.name())
    }
}

/// A broken rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hazard {
    pub rule: Rule,
    pub register: Option<Reg>,
    /// How many more wait states would cure it, if wait states do.
    pub missing_wait_states: u8,
    /// The earlier instruction, if its [`Facts`](crate::hazards::Facts) had an address.
    pub cause: Option<u32>,
    /// Whether LLVM 22, or rgcn's first release, writes such code. The simulator only warns of
    /// these.
    pub is_tolerated: bool,
}

impl Hazard {
    pub(crate) fn new(rule: Rule, register: Option<Reg>) -> Hazard {
        Hazard {
            rule,
            register,
            missing_wait_states: 0,
            cause: None,
            is_tolerated: rule.is_tolerated(),
        }
    }

    /// Orders hazards: by the wait states that they lack, but those that are tolerated below the
    /// rest.
    pub(crate) fn gravity(&self) -> (bool, u8) {
        (!self.is_tolerated, self.missing_wait_states)
    }

    pub(crate) fn tolerated_if(self, condition: bool) -> Hazard {
        Hazard {
            is_tolerated: self.is_tolerated || condition,
            ..self
        }
    }

    /// The register and the cure, as far as they are known.
    pub(crate) fn detail(&self) -> String {
        let register = self.register.map(|register| register.to_string());
        let missing = self.missing_wait_states;
        let cure = (missing > 0).then(|| {
            format!(
                "{missing} more wait state{} needed",
                if missing == 1 { "" } else { "s" }
            )
        });
        register
            .into_iter()
            .chain(cure)
            .collect::<Vec<_>>()
            .join(", ")
    }
}
