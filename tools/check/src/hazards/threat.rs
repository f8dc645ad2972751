//! The terms in which the rules for wait states are written.

use rgcn_isa::{Opcode, Reg};

use crate::Rule;

/// What an earlier instruction did to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// A VALU wrote a scalar register.
    ScalarResult,
    /// A VALU other than an MFMA wrote a VGPR or an AGPR.
    VectorResult,
    /// The same, with an instruction since that makes the memory pipeline miss it, by this rule.
    HiddenVectorResult(Rule),
    PartialResult,
    LoadResult,
    WideStoreData {
        has_scalar_offset: bool,
    },
    SaluM0,
    /// The threat's register has the number of the hardware register.
    SetReg,
    /// The threat's register is EXEC, which every vector instruction touches.
    Vskip,
    MfmaResult,
    MfmaAccumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Threat {
    pub cause: Cause,
    pub reg: Reg,
    pub opcode: Opcode,
    /// Of an MFMA.
    pub passes: u8,
    /// The dwords of an MFMA's A and B, which tell the forms of `f8f6f4` apart.
    pub factors: [u8; 2],
    pub age: u8,
    /// The age from which no rule applies.
    pub lifetime: u8,
    pub address: Option<u32>,
}

/// The wait states that a rule asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Need {
    pub rule: Rule,
    pub wait_states: u8,
    /// How many of them both LLVM 22 and rgcn's first release leave. A lack of the rest is
    /// tolerated.
    pub heeded: u8,
}

impl Need {
    pub fn new(rule: Rule, wait_states: u8) -> Need {
        Need {
            rule,
            wait_states,
            heeded: wait_states,
        }
    }

    /// A need of which older code meets only a part.
    pub fn raised(rule: Rule, heeded: u8, wait_states: u8) -> Need {
        Need {
            rule,
            wait_states,
            heeded,
        }
    }
}

/// How an instruction touches a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Touch {
    /// As that source.
    Read(u8),
    Write,
    /// EXEC, VCC, M0 or FLAT_SCRATCH, without naming it.
    Implicit,
    HardwareRegister,
}
