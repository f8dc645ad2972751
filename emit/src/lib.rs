//! Waits, hazards, layout and the code object.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! An [`Emitter`] takes a module's kernels one at a time, with their registers assigned. `code`
//! turns each into machine words, `descriptor` and `metadata` describe it, and `elf` or `listing`
//! writes the result.

mod code;
mod descriptor;
mod dwarf;
mod elf;
mod error;
mod image;
mod lines;
mod listing;
mod metadata;
mod resources;
#[cfg(test)]
mod tests;

pub use error::Error;
pub use lines::{Line, LineTable};

use descriptor::Descriptor;
use image::Image;
use resources::Resources;
use rgcn_gpus::Target;
use rgcn_isa::program::{Global, GlobalId, Kernel, RegisterCounts};

/// What to write.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub format: Format,
    pub version: Version,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// A linked shared object, ready for a runtime to load.
    #[default]
    CodeObject,
    /// An object for a linker.
    Relocatable,
    /// Assembly text for LLVM's assembler.
    Listing,
}

/// The version of the code object format. A generic processor exists only in version 6, and always
/// gets that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Version {
    #[default]
    V5 = 5,
    V6 = 6,
}

/// What a kernel came to, as its metadata reports it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelSummary {
    /// VCC and the other special registers included.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    pub code_bytes: u32,
    pub instructions: u32,
}

/// Writes modules, and keeps its buffers from one to the next.
///
/// A module is one call of [`begin`](Self::begin), one of [`add_function`](Self::add_function) for
/// each function, one of [`add_kernel`](Self::add_kernel) for each kernel, and one of
/// [`finish`](Self::finish). After an error, the next call must be `begin`. Adding code rewrites
/// its items, so it can be added only once.
#[derive(Default)]
pub struct Emitter {
    module: Option<(Target, Options)>,
    passes: code::Passes,
    image: Image,
    elf: elf::Writer,
    listing: listing::Listing,
    /// Whether a listing is made, as the file or beside it.
    lists: bool,
}

impl Emitter {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn begin(&mut self, target: Target, mut options: Options) {
        if target.processor().is_generic() {
            options.version = Version::V6;
        }
        self.module = Some((target, options));
        self.image.clear();
        self.listing.clear();
        self.lists = options.format == Format::Listing;
    }

    /// Makes a listing whatever the format. It must follow [`begin`](Self::begin) at once.
    pub fn also_list(&mut self) {
        self.lists = true;
    }

    /// The listing that was asked for, before [`finish`](Self::finish).
    pub fn listing(&self, globals: &[Global]) -> Result<String, Error> {
        let (target, options) = self.module.ok_or(Error::Malformed("no module was begun"))?;
        self.image
            .check_globals(globals, options.format == Format::Relocatable)?;
        Ok(self
            .listing
            .finish(&self.image, globals, target, options.version))
    }

    /// Lists the module's `printf` formats in its metadata.
    pub fn set_printf_formats(&mut self, formats: &[String]) {
        formats.clone_into(&mut self.image.printf_formats);
    }

    /// Gives a line table to the kernels that are added from now on, if they have positions.
    pub fn set_line_table(&mut self, table: LineTable) {
        self.image.line_table = table;
    }

    /// Adds the code for a global whose origin is code. Returns the registers that its kernels must
    /// have for it.
    pub fn add_function(
        &mut self,
        function: &mut Kernel,
        symbol: GlobalId,
    ) -> Result<RegisterCounts, Error> {
        let (target, _) = self.module.ok_or(Error::Malformed("no module was begun"))?;
        let start = self.image.text.len();
        let usage = self.passes.run(function, target, &mut self.image)?;
        let (info, code) = (&function.info, start..self.image.text.len());
        if self.lists {
            self.listing
                .add_function(&info.name, symbol, &self.image, code.clone(), target)?;
        }
        self.image.add_function(&info.name, symbol, code);
        Ok(RegisterCounts {
            sgprs: info.registers.sgprs.max(usage.sgprs),
            vgprs: info.registers.vgprs.max(usage.vgprs),
            agprs: info.registers.agprs.max(usage.agprs),
            ..info.registers
        })
    }

    pub fn add_kernel(&mut self, kernel: &mut Kernel) -> Result<KernelSummary, Error> {
        let (target, options) = self.module.ok_or(Error::Malformed("no module was begun"))?;
        let start = self.image.align_entry();
        let usage = self.passes.run(kernel, target, &mut self.image)?;
        let (info, code) = (&kernel.info, start..self.image.text.len());
        let resources = Resources::new(info, &usage, code.len() as u32, target)?;
        let descriptor = Descriptor {
            info,
            resources: &resources,
            target,
        };
        if self.lists {
            self.listing
                .add_kernel(&descriptor, &self.image, code.clone())?;
        }
        if options.format != Format::Listing {
            self.image.add_kernel(&descriptor, code)?;
        }
        Ok(KernelSummary {
            sgprs: resources.total_sgprs,
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            code_bytes: resources.code_bytes,
            instructions: usage.instructions,
        })
    }

    /// The finished file. `globals` is the list that the kernels' `GlobalId`s index.
    pub fn finish(&mut self, globals: &[Global]) -> Result<Vec<u8>, Error> {
        let (target, options) = self
            .module
            .take()
            .ok_or(Error::Malformed("no module was begun"))?;
        self.image
            .check_globals(globals, options.format == Format::Relocatable)?;
        match options.format {
            Format::Listing => Ok(self
                .listing
                .finish(&self.image, globals, target, options.version)
                .into_bytes()),
            Format::CodeObject | Format::Relocatable => {
                self.image.pad_code_end(target);
                self.elf.write(&self.image, globals, target, options)
            }
        }
    }
}
