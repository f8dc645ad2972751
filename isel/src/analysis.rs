//! What selection needs to know before it starts.

mod rejoins;
mod uniformity;
mod usage;

pub(crate) use rejoins::{Rejoin, Rejoins};
pub(crate) use uniformity::{Globals, Uniformity};
pub(crate) use usage::{Clobber, Usage};

/// How a wave goes through the blocks (Moll and Hack, "Partial Control-Flow Linearization", 2018).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Linearization {
    /// A uniform branch stays a branch, unless lanes are waiting for a block that it would jump
    /// over.
    #[default]
    Partial,
    /// The wave stops at every block, if only to skip it, and lanes may wait for any.
    Full,
}

/// The result of [`prepare`](crate::prepare), which keeps its buffers from one function to the
/// next.
#[derive(Default)]
pub struct Analysis {
    pub(crate) linearization: Linearization,
    pub(crate) uniformity: Uniformity,
    pub(crate) rejoins: Rejoins,
    pub(crate) usage: Usage,
}

impl Analysis {
    /// Whether a value may differ between the lanes of a wave.
    pub fn is_divergent(&self, value: rgcn_ir::Value) -> bool {
        self.uniformity.is_divergent(value)
    }
}
