//! The result of a compilation.

/// An HSA code object: an ELF shared object that ROCr, HIP and other runtimes load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeObject {
    pub(crate) bytes: Vec<u8>,
    pub(crate) kernels: Vec<Kernel>,
}

impl CodeObject {
    /// The file's contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The file's contents.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The kernels, in the order of the input.
    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }
}

/// What a kernel of a [`CodeObject`] needs, as its metadata says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Kernel {
    /// The name that a runtime looks it up by.
    pub name: String,
    /// Scalar registers, VCC and the other special ones included.
    pub sgprs: u32,
    /// Vector registers.
    pub vgprs: u32,
    /// Accumulation registers.
    pub agprs: u32,
    /// Static LDS for each work-group.
    pub lds_bytes: u32,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u32,
    /// The size of the argument block, hidden arguments included.
    pub kernarg_bytes: u32,
}
