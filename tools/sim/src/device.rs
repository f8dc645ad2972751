//! A loaded code object with its memory.

use crate::dispatch::Dispatch;
use crate::junk::Junk;
use crate::memory::{Cells, IMAGE_BASE, Memory, PRINTF_BASE, Region};
use crate::object::KernelKind;
use crate::program::Program;
use crate::scheduler::Scheduler;
use crate::{Buffer, CodeObject, Coverage, Error, Launch, Statistics, Trace};

#[derive(Clone)]
pub struct Device {
    object: CodeObject,
    /// One for each kernel.
    programs: Vec<Program>,
    memory: Memory,
    buffers: usize,
}

impl Device {
    /// Loads a code object and runs its constructors.
    pub fn load(code_object: &[u8]) -> Result<Device, Error> {
        let mut device = Device::new(CodeObject::parse(code_object)?);
        device.launch_all(
            KernelKind::Init,
            &Launch::new("", [1; 3], [1; 3]),
            &mut Vec::new(),
        )?;
        Ok(device)
    }

    /// A device on which no constructor has run yet. See [`Device::launch_all`].
    pub fn new(object: CodeObject) -> Device {
        let programs = object.kernels.iter().map(Program::new).collect();
        let mut device = Device {
            object,
            programs,
            memory: Memory::default(),
            buffers: 0,
        };
        device.reset();
        device
    }

    pub fn object(&self) -> &CodeObject {
        &self.object
    }

    /// A new buffer that holds `contents`, aligned to 256 bytes.
    pub fn alloc(&mut self, contents: &[u8]) -> Buffer {
        self.alloc_aligned_at(contents, 0)
    }

    /// A new buffer in which the byte at `offset` is aligned to 256 bytes.
    pub fn alloc_aligned_at(&mut self, contents: &[u8], offset: u64) -> Buffer {
        self.map(self.memory.free_address() - offset % 256, contents)
    }

    /// A new buffer at a chosen address, which must be free.
    pub fn alloc_at(&mut self, address: u64, contents: &[u8]) -> Result<Buffer, Error> {
        if !self.memory.is_free(address, contents.len()) {
            return Err(Error::Launch(format!(
                "the {} bytes at {address:#x} are not free",
                contents.len()
            )));
        }
        Ok(self.map(address, contents))
    }

    fn map(&mut self, address: u64, contents: &[u8]) -> Buffer {
        let name = format!("buffer {}", self.buffers);
        self.memory.map(Region::new(
            &name,
            address,
            Cells::defined(contents.to_vec()),
            true,
        ));
        self.buffers += 1;
        Buffer {
            address,
            len: contents.len(),
        }
    }

    /// Frees every buffer, and gives the variables their initial values again, as before any
    /// constructor. Coverage stays.
    pub fn reset(&mut self) {
        (self.memory, self.buffers) = (Memory::default(), 0);
        let image = self.object.relocated(IMAGE_BASE);
        for section in self
            .object
            .sections
            .iter()
            .filter(|section| !section.range.is_empty())
        {
            let cells = Cells::defined(
                image[section.range.start as usize..section.range.end as usize].to_vec(),
            );
            self.memory.map(Region::new(
                &section.name,
                IMAGE_BASE + section.range.start,
                cells,
                section.writable,
            ));
        }
    }

    /// The memory of a variable of the code object.
    pub fn variable(&self, name: &str) -> Option<Buffer> {
        let symbol = self.object.symbol(name)?;
        let buffer = Buffer {
            address: IMAGE_BASE + symbol.address,
            len: symbol.size as usize,
        };
        self.find(buffer).map(|_| buffer)
    }

    fn find(&self, buffer: Buffer) -> Option<(&Cells, std::ops::Range<usize>)> {
        let (region, at) = self.memory.below(buffer.address)?;
        let range = at as usize..(at as usize).checked_add(buffer.len)?;
        (range.end <= region.cells.bytes.len()).then_some((&region.cells, range))
    }

    /// # Panics
    /// If the buffer is not in this device's memory.
    pub fn read(&self, buffer: Buffer) -> &[u8] {
        let (cells, range) = self
            .find(buffer)
            .expect("the buffer belongs to this device");
        &cells.bytes[range]
    }

    /// Replaces the first bytes of a buffer.
    ///
    /// # Panics
    /// If those bytes are not in this device's memory.
    pub fn write(&mut self, buffer: Buffer, contents: &[u8]) {
        let (region, at) = self
            .memory
            .below_mut(buffer.address)
            .expect("the buffer belongs to this device");
        region.cells.define(at as usize, contents);
    }

    /// For each byte of a buffer, the bits that are undefined. `None` if there are none.
    pub fn undefined_bits(&self, buffer: Buffer) -> Option<&[u8]> {
        let (cells, range) = self.find(buffer)?;
        cells
            .undefined
            .get(range)
            .filter(|bits| bits.iter().any(|&bits| bits != 0))
    }

    fn kernel_index(&self, name: &str) -> Result<usize, Error> {
        let position = self
            .object
            .kernels
            .iter()
            .position(|kernel| kernel.name == name);
        position.ok_or_else(|| Error::Launch(format!("there is no kernel `{name}`")))
    }

    /// Runs a kernel. After a report, memory is as the kernel left it at that point.
    pub fn launch(&mut self, launch: &Launch) -> Result<Statistics, Error> {
        self.launch_with(launch, None)
    }

    /// The same, following one wave if there is a `trace`.
    pub fn launch_with(
        &mut self,
        launch: &Launch,
        trace: Option<Trace<'_>>,
    ) -> Result<Statistics, Error> {
        let index = self.kernel_index(&launch.kernel)?;
        if self.object.printf_tables > 1 {
            let why = "several of the linked objects have `printf` formats, and a runtime reads those of only one";
            return Err(Error::Launch(why.into()));
        }
        let (object, memory, program) = (&self.object, &mut self.memory, &mut self.programs[index]);
        let mut junk = Junk::new(launch.seed);
        let dispatch = Dispatch::new(&object.kernels[index], launch, memory, &mut junk)
            .map_err(Error::Launch)?;
        memory.invalidate_scalar_cache();
        let outcome = Scheduler::new(object, program, memory, dispatch, junk).run(trace);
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
            let outcome = self.launch(&Launch {
                dynamic_stack: like.dynamic_stack,
                seed: like.seed,
                step_limit: like.step_limit,
                allow_undefined_stores: like.allow_undefined_stores,
                perturb: like.perturb,
                ..Launch::new(&name, [1; 3], [1; 3])
            });
            printed.extend(self.printed());
            outcome?;
        }
        Ok(())
    }

    /// What the last launch printed, even if it was stopped.
    pub fn printed(&self) -> Vec<u8> {
        let buffer = self
            .memory
            .below(PRINTF_BASE)
            .filter(|&(_, offset)| offset == 0);
        buffer.map_or_else(Vec::new, |(region, _)| {
            crate::printf::text(&self.object, &region.cells.bytes)
        })
    }

    /// What all launches of a kernel on this device have covered.
    pub fn coverage(&self, kernel: &str) -> Result<Coverage, Error> {
        let index = self.kernel_index(kernel)?;
        Ok(self.programs[index].coverage(&self.object, &self.object.kernels[index]))
    }
}
