//! How much an input may ask for.

/// Bounds on the time and memory that an input can demand. An input past one is refused with an
/// error that names it. The defaults are far above what real kernels need.
///
/// A value above a field's ceiling counts as the ceiling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of the source, and of each library. The default is 128 MiB, and the ceiling 256
    /// MiB.
    pub input_size: u64,
    /// How deep types and constants may nest. The default is 100, and the ceiling 400.
    pub nesting: u64,
    /// The scalars in one vector, aggregate or wide integer. The default is 16,384, and the ceiling
    /// 2^20.
    pub value_size: u64,
    /// The instructions of a module at any stage: with vectors split, calls inlined, operations
    /// expanded and spill code added. The default is 2^22, and the ceiling 2^26.
    pub instructions: u64,
}

impl Default for Limits {
    fn default() -> Limits {
        let rgcn_ir::Limits {
            nesting,
            value_size,
            instructions,
        } = rgcn_ir::Limits::default();
        Limits {
            input_size: 1 << 27,
            nesting: nesting.into(),
            value_size: value_size.into(),
            instructions: instructions as u64,
        }
    }
}

impl Limits {
    /// `input_size` within its ceiling.
    #[cfg(feature = "tools")]
    #[doc(hidden)]
    pub fn most_input_bytes(self) -> usize {
        self.input_bytes()
    }

    pub(crate) fn input_bytes(self) -> usize {
        self.input_size.min(1 << 28) as usize
    }

    /// Readers recurse as deep as `nesting`, and the other ceilings keep counts within 32 bits.
    pub(crate) fn for_stages(self) -> rgcn_ir::Limits {
        rgcn_ir::Limits {
            nesting: self.nesting.min(400) as u32,
            value_size: self.value_size.min(1 << 20) as u32,
            instructions: self.instructions.min(1 << 26) as usize,
        }
    }
}
