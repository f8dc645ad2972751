//! A module's constant tables and device variables.

/// A position in the module's list of [`Global`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GlobalId(pub u32);

/// A variable in global or constant memory, or the symbol of a function.
#[derive(Clone, Debug, Default)]
pub struct Global {
    pub name: String,
    pub size: u64,
    /// A power of two.
    pub align: u32,
    /// The first bytes of the initial value. The rest are zero.
    pub bytes: Vec<u8>,
    /// Addresses within the initial value, which the loader writes over whatever `bytes` has there.
    pub pointers: Vec<GlobalPointer>,
    pub is_constant: bool,
    /// Whether the host can look it up by name.
    pub is_exported: bool,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Data,
    /// A function of the module. The two flags matter if it is exported.
    Code { is_weak: bool, is_hidden: bool },
    /// Another object defines it.
    Imported,
}

/// A 64-bit address within an initial value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalPointer {
    /// Where the address lies in the global that holds it.
    pub offset: u64,
    pub to: GlobalId,
    pub addend: i64,
}
