//! A code object as a loader sees it, with the checker and the disassembler.

use super::{Buffer, Error};
use crate::{KernelKind, Target};
use bytemuck::Pod;
use rgcn_sim::{CodeObject, Footprint, Module, object};
use std::fmt;

/// A code object or a relocatable object, with its variables. Only its own kernels see those.
#[derive(Clone)]
pub struct Executable {
    pub(super) module: Module,
    /// Whether its constructors have run.
    pub(super) is_constructed: bool,
    pub(super) printed: Vec<u8>,
    kernels: Vec<LoadedKernel>,
}

/// A kernel of an [`Executable`]. It prints as its name and what it occupies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadedKernel {
    /// The name that a [`Dispatch`](super::Dispatch) gives.
    pub name: String,
    /// Who launches it.
    pub kind: KernelKind,
    /// How many lanes its waves have.
    pub wave_size: u32,
    /// The size of each explicit argument, as far as the metadata lists them.
    pub argument_bytes: Vec<u32>,
    /// The shape of work-group that it requires, or else as much of one wave as it allows.
    pub usual_work_group_size: [u32; 3],
    /// The most work-items that a work-group may have.
    pub max_work_group_size: u32,
    /// Its share of the file of vector registers, which from gfx90a on holds the AGPRs too.
    pub vector_registers: u32,
    /// Scratch memory for each work-item.
    pub scratch_bytes: u32,
    footprint: Footprint,
}

/// A rule that machine code breaks on some path. It prints with its place and instructions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    rule: &'static str,
    text: String,
}

impl Executable {
    /// Reads a file. No constructor runs before the first launch;
    /// [`Device::load`](super::Device::load) runs them at once.
    pub fn parse(bytes: &[u8]) -> Result<Executable, Error> {
        let object = CodeObject::parse(bytes).map_err(|error| Error::of(error.into()))?;
        Ok(Executable {
            kernels: object.kernels.iter().map(LoadedKernel::new).collect(),
            module: Module::new(object),
            is_constructed: false,
            printed: Vec::new(),
        })
    }

    /// The processor that it is for.
    pub fn target(&self) -> Target {
        Target(self.module.object().target, Default::default())
    }

    /// All of its kernels.
    pub fn kernels(&self) -> &[LoadedKernel] {
        &self.kernels
    }

    /// The kernel of this name.
    pub fn kernel(&self, name: &str) -> Option<&LoadedKernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    /// Looks for missing waits, hazards and wrong descriptors on every path, without running
    /// anything. It is an error if there is no code to check.
    pub fn check(&self) -> Result<Vec<Finding>, Error> {
        let object = self.module.object();
        let report = rgcn_check::check(object);
        if report.findings.is_empty() && report.instructions == 0 {
            let why = "there is no kernel or function symbol, so nothing was checked";
            return Err(Error::Load(why.into()));
        }
        let findings = report.findings.iter().map(|finding| Finding {
            rule: finding.rule.name(),
            text: finding.describe(object),
        });
        Ok(findings.collect())
    }

    /// Its instructions, with their addresses.
    pub fn disassemble(&self) -> String {
        rgcn_check::disassemble(self.module.object())
    }

    /// Takes what its kernels have printed since the last call, those that were stopped included.
    pub fn take_printed(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.printed)
    }

    /// The contents of a variable.
    pub fn read_variable<T: Pod>(&self, name: &str) -> Result<Vec<T>, Error> {
        let bytes = self.module.image().read(self.variable(name)?);
        super::device::elements(bytes.map_err(Error::of)?)
    }

    /// Replaces the first elements of a variable.
    pub fn write_variable<T: Pod>(&mut self, name: &str, contents: &[T]) -> Result<(), Error> {
        let variable = self.variable(name)?;
        let image = self.module.image_mut();
        let outcome = image.write(variable, bytemuck::cast_slice(contents));
        outcome.map_err(Error::of)
    }

    /// Gives the variables their initial values. The constructors will run again.
    pub fn reset(&mut self) {
        self.module.reset();
        self.is_constructed = false;
    }

    fn variable(&self, name: &str) -> Result<Buffer, Error> {
        let absent = || Error::Memory(format!("there is no variable `{name}`"));
        self.module.variable(name).ok_or_else(absent)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable")
            .field("kernels", &self.kernels)
            .finish_non_exhaustive()
    }
}

impl LoadedKernel {
    fn new(kernel: &object::Kernel) -> LoadedKernel {
        let footprint = Footprint::of(kernel);
        let metadata = kernel.metadata.as_ref();
        let arguments = metadata.iter().flat_map(|data| data.explicit_arguments());
        LoadedKernel {
            name: kernel.name.clone(),
            kind: match kernel.kind() {
                object::KernelKind::Normal => KernelKind::Normal,
                object::KernelKind::Init => KernelKind::Init,
                object::KernelKind::Fini => KernelKind::Fini,
            },
            wave_size: kernel.target.wave_size(),
            argument_bytes: arguments.map(|argument| argument.size).collect(),
            usual_work_group_size: kernel.usual_group_size(),
            max_work_group_size: metadata.map_or(rgcn_gpus::Target::MAX_WORK_GROUP_SIZE, |data| {
                data.max_group_size
            }),
            vector_registers: metadata.map_or(footprint.vgprs, |data| data.vgpr_count),
            scratch_bytes: footprint.scratch_bytes,
            footprint,
        }
    }
}

impl fmt::Display for LoadedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", rgcn_check::shown(&self.name), self.footprint)
    }
}

impl Finding {
    /// The rule's name in the manual.
    pub fn rule(&self) -> &'static str {
        self.rule
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
