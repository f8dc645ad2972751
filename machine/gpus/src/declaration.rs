//! What a loader is told of how the source declares a kernel's argument. The code does not depend
//! on it.

/// An opaque type of OpenCL. The runtime passes the address of its own object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Image,
    Sampler,
    Pipe,
    Queue,
}

impl Role {
    /// Its `.value_kind`.
    pub fn name(self) -> &'static str {
        ["image", "sampler", "pipe", "queue"][self as usize]
    }

    pub fn named(name: &str) -> Option<Role> {
        [Role::Image, Role::Sampler, Role::Pipe, Role::Queue]
            .into_iter()
            .find(|role| role.name() == name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Qualifier {
    Const,
    Restrict,
    Volatile,
    /// An image or a pipe has one or both of these.
    Readable,
    Writable,
}

impl Qualifier {
    pub const ALL: [Qualifier; 5] = [
        Self::Const,
        Self::Restrict,
        Self::Volatile,
        Self::Readable,
        Self::Writable,
    ];

    pub fn name(self) -> &'static str {
        ["const", "restrict", "volatile", "readable", "writable"][self as usize]
    }

    pub fn named(name: &str) -> Option<Qualifier> {
        Self::ALL
            .into_iter()
            .find(|qualifier| qualifier.name() == name)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Qualifiers(u8);

impl Qualifiers {
    pub fn has(self, qualifier: Qualifier) -> bool {
        self.0 >> qualifier as u8 & 1 != 0
    }

    pub fn insert(&mut self, qualifier: Qualifier) {
        self.0 |= 1 << qualifier as u8;
    }

    /// Adds what `read_only`, `write_only` or `read_write` stands for.
    pub fn insert_access(&mut self, is_readable: bool, is_writable: bool) {
        self.0 |= u8::from(is_readable) << Qualifier::Readable as u8
            | u8::from(is_writable) << Qualifier::Writable as u8;
    }

    /// OpenCL's word for the access, if there is any.
    pub fn access(self) -> Option<&'static str> {
        match (self.has(Qualifier::Readable), self.has(Qualifier::Writable)) {
            (true, true) => Some("read_write"),
            (true, false) => Some("read_only"),
            (false, true) => Some("write_only"),
            (false, false) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    pub role: Option<Role>,
    /// As the source spells it, or empty. That of a pipe is the type of its packets.
    pub type_name: String,
    pub qualifiers: Qualifiers,
}
