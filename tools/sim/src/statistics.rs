//! What a launch did.

use crate::{Footprint, Report};

/// Counts for one launch. An instruction counts once for each wave that executes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statistics {
    pub instructions: u64,
    pub groups: u64,
    pub waves: u64,
    /// If the launch asks for it, the estimated time that one full SIMD would take for all waves.
    pub cycles: u64,
    /// The kernel's figures with this launch's work-group size and LDS.
    pub footprint: Footprint,
    /// The first race, the first partial barrier, and the first breach of each hazard rule that
    /// LLVM's own code breaks. These do not stop a launch.
    pub warnings: Vec<Report>,
    /// Each instruction that ran, in order of address.
    pub executed: Vec<Executed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Executed {
    /// Its address in the code object.
    pub address: u64,
    pub mnemonic: &'static str,
    pub count: u64,
}

impl Statistics {
    /// The mnemonics that ran, in order of name.
    pub fn mnemonics(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self
            .executed
            .iter()
            .map(|executed| executed.mnemonic)
            .collect();
        names.sort_unstable();
        names.dedup();
        names
    }
}

/// How much of a kernel, and of the functions that it was seen to call, its launches have run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub total: usize,
    /// The addresses of the instructions that never ran. A vector instruction needs an active lane
    /// to count.
    pub missed: Vec<u64>,
}

impl Coverage {
    pub fn fraction(&self) -> f64 {
        (self.total - self.missed.len()) as f64 / self.total.max(1) as f64
    }
}
