//! The result of a compilation.

use crate::Kernel;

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

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}
