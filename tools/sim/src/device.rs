//! One code object with memory of its own, which is all that most tests need.

use crate::memory::IMAGE_BASE;
use crate::object::KernelKind;
use crate::{Buffer, CodeObject, Coverage, DeviceMemory, Error, Launch, Module, Statistics, Trace};

/// Its methods are those of [`DeviceMemory`] and [`Module`]. A buffer may also be a variable, and
/// one that is not the device's causes a panic.
#[derive(Clone)]
pub struct Device {
    module: Module,
    pub(crate) memory: DeviceMemory,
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

    /// A device on which no constructor has run yet.
    pub fn new(object: CodeObject) -> Device {
        Device {
            module: Module::new(object),
            memory: DeviceMemory::default(),
        }
    }

    pub fn object(&self) -> &CodeObject {
        self.module.object()
    }

    pub fn alloc(&mut self, contents: &[u8]) -> Buffer {
        self.memory
            .alloc(contents)
            .expect("the address space has room")
    }

    pub fn alloc_at(&mut self, address: u64, contents: &[u8]) -> Result<Buffer, Error> {
        self.memory.alloc_at(address, contents)
    }

    /// Also frees every buffer.
    pub fn reset(&mut self) {
        self.memory = DeviceMemory::default();
        self.module.reset();
    }

    pub fn variable(&self, name: &str) -> Option<Buffer> {
        self.module.variable(name)
    }

    fn is_variable(&self, buffer: Buffer) -> bool {
        buffer.address >= IMAGE_BASE && self.module.image().read(buffer).is_ok()
    }

    fn owner(&self, buffer: Buffer) -> &DeviceMemory {
        if self.is_variable(buffer) {
            self.module.image()
        } else {
            &self.memory
        }
    }

    pub fn read(&self, buffer: Buffer) -> &[u8] {
        self.owner(buffer)
            .read(buffer)
            .expect("the buffer belongs to this device")
    }

    pub fn write(&mut self, buffer: Buffer, contents: &[u8]) {
        let owner = if self.is_variable(buffer) {
            self.module.image_mut()
        } else {
            &mut self.memory
        };
        owner
            .write(buffer, contents)
            .expect("the buffer belongs to this device");
    }

    pub fn undefined_bits(&self, buffer: Buffer) -> Option<&[u8]> {
        self.owner(buffer).undefined_bits(buffer)
    }

    pub fn launch(&mut self, launch: &Launch) -> Result<Statistics, Error> {
        self.launch_with(launch, None)
    }

    pub fn launch_with(
        &mut self,
        launch: &Launch,
        trace: Option<Trace<'_>>,
    ) -> Result<Statistics, Error> {
        self.module.launch(&mut self.memory, launch, trace)
    }

    pub fn launch_all(
        &mut self,
        kind: KernelKind,
        like: &Launch,
        printed: &mut Vec<u8>,
    ) -> Result<(), Error> {
        self.module
            .launch_all(&mut self.memory, kind, like, printed)
    }

    pub fn printed(&self) -> Vec<u8> {
        self.module.printed().to_vec()
    }

    pub fn coverage(&self, kernel: &str) -> Result<Coverage, Error> {
        self.module.coverage(kernel)
    }
}
