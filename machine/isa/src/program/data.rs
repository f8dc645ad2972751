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
    /// Whether the host, or another object, can look it up by name.
    pub is_exported: bool,
    /// The linked file does not export it.
    pub is_hidden: bool,
    pub binding: Binding,
    /// The list of constructors or destructors that it is a part of, and their priority.
    pub call_list: Option<(Phase, u16)>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Data,
    /// A function of the module.
    Code,
    /// Another object defines it.
    Imported,
    /// A place in a variable or function of the module.
    Alias { to: GlobalId, offset: u64 },
}

/// As in ELF.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Binding {
    #[default]
    Strong,
    Weak,
    Common,
}

/// Whether something runs as the code object is loaded or unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Init,
    Fini,
}

/// A 64-bit address within an initial value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalPointer {
    /// Where the address lies in the global that holds it.
    pub offset: u64,
    pub to: GlobalId,
    pub addend: i64,
}
