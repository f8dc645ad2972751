//! Why a module could not be written.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("kernel `{kernel}` needs {needed} {resource}, and {target} has {limit}")]
    OverLimit {
        kernel: String,
        resource: &'static str,
        needed: u32,
        limit: u32,
        target: &'static str,
    },
    #[error("kernel `{0}` has too many branches of more than 128 KiB")]
    TooManyFarBranches(String),
    #[error("variable `{0}` is too large for a code object")]
    VariableTooLarge(String),
    #[error("the constructors and destructors have more than {0} different priorities")]
    TooManyPriorities(usize),
    #[error("symbol `{0}` is defined twice")]
    DuplicateSymbol(String),
    #[error("`{0}` is not defined, and only a relocatable object may leave that to a linker")]
    Undefined(String),
    #[error("{0:?} cannot be the name of a symbol")]
    BadSymbolName(String),
    /// An earlier stage chose an instruction that the target cannot encode.
    #[error("internal error in kernel `{kernel}`: cannot encode `{instruction}`: {reason}")]
    Unencodable {
        kernel: String,
        instruction: String,
        reason: String,
    },
    /// An earlier stage broke the emitter's contract.
    #[error("internal error: {0}")]
    Malformed(&'static str),
}
