//! What a function needs beyond its body if it is called and not inlined.

use crate::{Function, Kernel, StackSlot};

/// The terms on which a function that is no kernel is called.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Callable {
    /// It has no body, and only gives a signature: a call goes to the address in its first
    /// argument.
    pub is_indirect: bool,
    pub inlining: Inlining,
    /// Present if a relocatable object offers it to other objects.
    pub export: Option<Export>,
    /// For the first parameters and results. The others have the default.
    pub params: Vec<Passing>,
    pub results: Vec<Passing>,
    /// The launches that it must serve, with no parameters. The inliner adds those of the kernels
    /// that reach it.
    pub launch: Kernel,
    /// The bytes that its arguments take on the stack, once the calling convention has been
    /// applied.
    pub stack_argument_bytes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    /// Unless it is large and has many callers.
    #[default]
    ByCost,
    /// Wherever that is possible.
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Export {
    /// It gives way to another object's definition.
    pub is_weak: bool,
    /// The linked file does not offer it.
    pub is_hidden: bool,
    /// No other object counts on it, so it is left out if it could not serve one.
    pub is_discardable: bool,
}

/// How an argument or a result travels, and what is promised of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Passing {
    /// A narrow integer fills its last dword with its sign, and not with zeros.
    pub is_signed: bool,
    /// The argument is the same in all lanes, and takes SGPRs while there are any.
    pub is_scalar: bool,
    /// A 16-bit value that shares a dword with the one before it, where the target packs vectors.
    pub is_high_half: bool,
    /// During the call, memory that is written and is reached through this pointer is reached
    /// through no other.
    pub no_alias: bool,
    /// Only this many bits travel. The others are zero.
    pub bits: Option<u32>,
    /// The bytes behind this private or flat pointer travel in its place. The callee only reads
    /// them.
    pub by_value: Option<StackSlot>,
    /// Where a result lies if there are too many for the registers. By default, after the one
    /// before it.
    pub offset: Option<u32>,
}

impl Callable {
    pub fn param(&self, index: usize) -> Passing {
        self.params.get(index).copied().unwrap_or_default()
    }

    pub fn result(&self, index: usize) -> Passing {
        self.results.get(index).copied().unwrap_or_default()
    }
}

impl Function {
    pub fn callable_mut(&mut self) -> &mut Callable {
        self.callable.get_or_insert_default()
    }

    /// Whether it only gives the signature for calls through a pointer.
    pub fn is_indirect(&self) -> bool {
        self.callable
            .as_ref()
            .is_some_and(|callable| callable.is_indirect)
    }

    pub fn export(&self) -> Option<Export> {
        self.callable.as_ref()?.export
    }

    /// Whether a call of it may run other code than its own body: that at a pointer, or a linker's
    /// choice.
    pub fn may_lead_elsewhere(&self) -> bool {
        self.is_indirect() || self.export().is_some_and(|export| export.is_weak)
    }

    /// The launches that a kernel or a called function must serve.
    #[inline]
    pub fn launch(&self) -> Option<&Kernel> {
        self.kernel
            .as_ref()
            .or_else(|| Some(&self.callable.as_ref()?.launch))
    }
}
