//! A loaded code object: its variables, and what has been decoded of its kernels.

use crate::dispatch::Dispatch;
use crate::hostcall::Host;
use crate::memory::{Cells, IMAGE_BASE, PRINTF_BASE, Region};
use crate::object::KernelKind;
use crate::program::Program;
use crate::scheduler::Scheduler;
use crate::{Buffer, CodeObject, Coverage, DeviceMemory, Error, Launch, Statistics, Trace, printf};

/// Any number of modules may launch on one [`DeviceMemory`]. A module's variables are visible only
/// to its own kernels.
#[derive(Clone)]
pub struct Module {
    object: CodeObject,
    /// One for each kernel.
    programs: Vec<Program>,
    image: DeviceMemory,
    printed: Vec<u8>,
}

impl Module {
    /// No constructor has run yet. See [`Module::launch_all`].
    pub fn new(object: CodeObject) -> Module {
        let mut module = Module {
            programs: object.kernels.iter().map(Program::new).collect(),
            object,
            image: DeviceMemory::default(),
            printed: Vec::new(),
        };
        module.reset();
        module
    }

    pub fn object(&self) -> &CodeObject {
        &self.object
    }

    /// Gives the variables their initial values again, as before any constructor. Coverage stays.
    pub fn reset(&mut self) {
        (self.image, self.printed) = Default::default();
        let image = self.object.relocated(IMAGE_BASE);
        for section in &self.object.sections {
            let (start, end) = (section.range.start, section.range.end);
            if start < end {
                let cells = Cells::defined(image[start as usize..end as usize].to_vec());
                let region =
                    Region::new(&section.name, IMAGE_BASE + start, cells, section.writable);
                self.image.memory.map(region);
            }
        }
    }

    /// Where a variable lies in [`Module::image`].
    pub fn variable(&self, name: &str) -> Option<Buffer> {
        let symbol = self.object.symbol(name)?;
        let buffer = Buffer {
            address: IMAGE_BASE + symbol.address,
            len: symbol.size as usize,
        };
        self.image.read(buffer).ok().map(|_| buffer)
    }

    /// The code object's own memory.
    pub fn image(&self) -> &DeviceMemory {
        &self.image
    }

    pub fn image_mut(&mut self) -> &mut DeviceMemory {
        &mut self.image
    }

    fn kernel_index(&self, name: &str) -> Result<usize, Error> {
        let mut kernels = self.object.kernels.iter();
        let position = kernels.position(|kernel| kernel.name == name);
        position.ok_or_else(|| Error::Launch(format!("there is no kernel `{name}`")))
    }

    /// Runs a kernel, following one wave if there is a `trace`. After a report, memory is as the
    /// kernel left it at that point.
    pub fn launch(
        &mut self,
        memory: &mut DeviceMemory,
        launch: &Launch,
        trace: Option<Trace<'_>>,
    ) -> Result<Statistics, Error> {
        self.printed.clear();
        let index = self.kernel_index(&launch.kernel)?;
        if self.object.printf_tables > 1 {
            let why = "several of the linked objects have `printf` formats, and a runtime reads those of only one";
            return Err(Error::Launch(why.into()));
        }
        let (object, memory, program) =
            (&self.object, &mut memory.memory, &mut self.programs[index]);
        let dispatch =
            Dispatch::new(&object.kernels[index], launch, memory).map_err(Error::Launch)?;
        memory.attach(&mut self.image.memory);
        memory.invalidate_scalar_cache();
        let mut host = Host::default();
        let outcome = Scheduler::new(object, program, memory, &dispatch).run(&mut host, trace);
        self.printed = host.printed;
        if let Some((buffer, 0)) = memory.below(PRINTF_BASE) {
            self.printed
                .extend(printf::text(object, &buffer.cells.bytes));
        }
        memory.detach(&mut self.image.memory);
        let executed = program.take_executed();
        outcome.map(|statistics| Statistics {
            executed,
            ..statistics
        })
    }

    /// Runs the `init` or the `fini` kernels as a runtime does, each on one work-item, and adds
    /// what they print to `printed`. The limits and the checks are those of `like`.
    pub fn launch_all(
        &mut self,
        memory: &mut DeviceMemory,
        kind: KernelKind,
        like: &Launch,
        printed: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let names: Vec<String> = self
            .object
            .kernels_of(kind)
            .map(|kernel| kernel.name.clone())
            .collect();
        let is_unlinked =
            |name: &String| name == "__init_array_start" || name == "__fini_array_start";
        if !names.is_empty() && self.object.undefined.iter().any(is_unlinked) {
            return Err(Error::Launch(
                "the object has constructors or destructors, so it must be linked first".into(),
            ));
        }
        for name in names {
            let outcome = self.launch(
                memory,
                &Launch {
                    dynamic_stack: like.dynamic_stack,
                    seed: like.seed,
                    step_limit: like.step_limit,
                    allow_undefined_stores: like.allow_undefined_stores,
                    perturb: like.perturb,
                    ..Launch::new(&name, [1; 3], [1; 3])
                },
                None,
            );
            printed.extend(self.printed());
            outcome?;
        }
        Ok(())
    }

    /// What the last launch printed, even if it was stopped.
    pub fn printed(&self) -> &[u8] {
        &self.printed
    }

    /// What all launches of a kernel have covered.
    pub fn coverage(&self, kernel: &str) -> Result<Coverage, Error> {
        let index = self.kernel_index(kernel)?;
        Ok(self.programs[index].coverage(&self.object, &self.object.kernels[index]))
    }
}
