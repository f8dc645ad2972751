//! Reads any HSA code object, linked (`ET_DYN`) or not (`ET_REL`), as a loader would.
//!
//! Nothing here is shared with the code that writes code objects, so the two cannot agree on a
//! mistake. Every address is an offset into [`CodeObject::image`].

mod descriptor;
mod elf;
mod lines;
mod metadata;
mod msgpack;
mod relocation;

use std::ops::Range;

use rgcn_gpus::Target;

pub use descriptor::{Descriptor, UserSgpr};
pub use lines::SourceLine;
pub use metadata::{Argument, KernelKind, KernelMetadata};
pub use msgpack::Value;

/// Why a file cannot be loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("not an AMDGPU HSA code object: {0}")]
    NotCodeObject(&'static str),
    #[error("unsupported code object: {0}")]
    Unsupported(String),
    #[error("malformed code object: {0}")]
    Malformed(String),
    #[error("malformed metadata: {0}")]
    Metadata(String),
}

#[derive(Clone, Debug)]
pub struct CodeObject {
    /// The processor and its settings. Each kernel has its own wave size: see [`Kernel::target`].
    pub target: Target,
    /// The code object version, from 4 to 6.
    pub version: u8,
    /// Whether this is a shared object, which a runtime can load as it is.
    pub linked: bool,
    /// The loaded sections, with all relocations applied that do not depend on the load address.
    pub image: Vec<u8>,
    pub sections: Vec<Section>,
    /// The named symbols in loaded sections, in order of address.
    pub symbols: Vec<Symbol>,
    /// The symbols that relocations need and the file does not define.
    pub undefined: Vec<String>,
    /// In order of entry address.
    pub kernels: Vec<Kernel>,
    /// The whole metadata note.
    pub metadata: Option<Value>,
    /// How many of the linked objects have `printf` formats. A runtime reads only the first one's.
    pub printf_tables: usize,
    absolute: Vec<relocation::Absolute>,
    /// The names and contents of a linked object's DWARF sections.
    debug_sections: Vec<(String, Vec<u8>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    pub name: String,
    pub range: Range<u64>,
    pub writable: bool,
    pub executable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Object,
    Label,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub address: u64,
    pub size: u64,
    /// Whether a runtime can look it up.
    pub global: bool,
}

impl Symbol {
    pub fn range(&self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// The descriptor's symbol without `.kd`.
    pub name: String,
    /// The target with the wave size and CU mode of the descriptor.
    pub target: Target,
    pub descriptor: Descriptor,
    pub descriptor_address: u64,
    /// From the entry point to the end of the kernel's function, without its callees.
    pub code: Range<u64>,
    pub metadata: Option<KernelMetadata>,
}

impl Kernel {
    pub fn kind(&self) -> KernelKind {
        self.metadata
            .as_ref()
            .map_or(KernelKind::Normal, |metadata| metadata.kind)
    }

    /// The work-group size that the kernel requires, or else as much of one wave as it allows.
    pub fn usual_group_size(&self) -> [u32; 3] {
        let metadata = self.metadata.as_ref();
        let one_wave = self
            .target
            .wave_size()
            .min(metadata.map_or(u32::MAX, |metadata| metadata.max_group_size));
        metadata
            .and_then(|metadata| metadata.required_group_size)
            .unwrap_or([one_wave, 1, 1])
    }
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<CodeObject, LoadError> {
        let mut object = elf::read(bytes)?;
        object.kernels = object.find_kernels()?;
        Ok(object)
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    pub fn kernels_of(&self, kind: KernelKind) -> impl Iterator<Item = &Kernel> {
        self.kernels
            .iter()
            .filter(move |kernel| kernel.kind() == kind)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    pub fn functions(&self) -> impl Iterator<Item = &Symbol> {
        self.symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Function)
    }

    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        self.functions()
            .find(|function| function.range().contains(&address))
    }

    pub fn section_at(&self, address: u64) -> Option<&Section> {
        self.sections
            .iter()
            .find(|section| section.range.contains(&address))
    }

    /// The bytes from `address` to the end of its section, if that holds code.
    pub fn code_at(&self, address: u64) -> Option<&[u8]> {
        let section = self
            .section_at(address)
            .filter(|section| section.executable)?;
        self.image.get(address as usize..section.range.end as usize)
    }

    /// The image as it is when loaded at `base`.
    pub fn relocated(&self, base: u64) -> Vec<u8> {
        let mut image = self.image.clone();
        for relocation in &self.absolute {
            relocation.apply(&mut image, base);
        }
        image
    }

    fn find_kernels(&self) -> Result<Vec<Kernel>, LoadError> {
        let mut described = self
            .metadata
            .as_ref()
            .map_or(Ok(Vec::new()), metadata::kernels)?;
        let mut kernels = Vec::new();
        for symbol in self
            .symbols
            .iter()
            .filter(|symbol| symbol.kind == SymbolKind::Object)
        {
            let Some(name) = symbol.name.strip_suffix(".kd") else {
                continue;
            };
            let mut kernel = self.read_kernel(name, symbol.address)?;
            // Each object that has a weak kernel describes it, though the linker keeps only one.
            let sizes = (
                kernel.descriptor.kernarg_bytes(),
                kernel.descriptor.lds_bytes(),
                kernel.descriptor.scratch_bytes(),
            );
            let own = described.extract_if(.., |described| described.symbol == symbol.name);
            kernel.metadata =
                own.min_by_key(|it| (it.kernarg_bytes, it.lds_bytes, it.scratch_bytes) != sizes);
            kernels.push(kernel);
        }
        if let Some(KernelMetadata { symbol, .. }) = described.first() {
            return Err(LoadError::Metadata(format!(
                "the descriptor `{symbol}` is not defined"
            )));
        }
        kernels.sort_by_key(|kernel| kernel.code.start);
        Ok(kernels)
    }

    fn read_kernel(&self, name: &str, address: u64) -> Result<Kernel, LoadError> {
        let malformed = |what| LoadError::Malformed(format!("kernel `{name}`: {what}"));
        let bytes = self
            .image
            .get(address as usize..)
            .and_then(<[u8]>::first_chunk);
        let descriptor =
            Descriptor::new(*bytes.ok_or_else(|| malformed("the descriptor is cut short"))?);
        if !address.is_multiple_of(64) {
            return Err(malformed("the descriptor is not aligned to 64 bytes"));
        }
        let entry = address.wrapping_add_signed(descriptor.entry_offset());
        let code = self
            .code_at(entry)
            .ok_or_else(|| malformed("the entry point is outside the code"))?;
        if !entry.is_multiple_of(256) {
            return Err(malformed("the entry point is not aligned to 256 bytes"));
        }
        let end = match self.function_at(entry) {
            Some(function) => function.range().end,
            None => {
                let next = self
                    .functions()
                    .map(|function| function.address)
                    .find(|&start| start > entry);
                next.unwrap_or(u64::MAX)
            }
        };
        let target = self
            .target
            .with_wave_size(if descriptor.wave32() { 32 } else { 64 });
        let target = target.ok_or_else(|| malformed("this processor has no waves of 32"))?;
        Ok(Kernel {
            name: name.to_owned(),
            target: target.with_cu_mode(!descriptor.wgp_mode()),
            descriptor,
            descriptor_address: address,
            code: entry..end.min(entry + code.len() as u64),
            metadata: None,
        })
    }
}
