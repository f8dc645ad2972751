//! Device memory, and launches on it.

use super::image::{Image, ImageShape, Sampler};
use super::{Buffer, Dispatch, Error, Executable, Statistics, Trace};
use crate::Target;
use bytemuck::Pod;
use rgcn_sim::DeviceMemory;
use rgcn_sim::object::KernelKind;
use std::fmt;

/// A simulated GPU. Its buffers last until they are freed, and every [`Executable`] sees them,
/// whatever its target. Each buffer is far from the others, so that an access outside it is
/// reported.
///
/// Where a method reads or writes a [`Buffer`], that may be any part of one.
#[derive(Clone, Default)]
pub struct Device {
    memory: DeviceMemory,
}

/// Memory.
impl Device {
    /// A device with no buffers.
    pub fn new() -> Device {
        Device::default()
    }

    /// A new buffer that holds `contents`, aligned to 256 bytes.
    pub fn alloc<T: Pod>(&mut self, contents: &[T]) -> Result<Buffer, Error> {
        self.alloc_aligned_at(contents, 0)
    }

    /// A new buffer of this many bytes of zeros.
    pub fn alloc_zeroed(&mut self, bytes: usize) -> Result<Buffer, Error> {
        let zeros = bytemuck::try_zeroed_vec::<u8>(bytes)
            .map_err(|()| Error::Memory(format!("the host has no room for {bytes} bytes")))?;
        self.memory.alloc(zeros).map_err(Error::of)
    }

    /// A new buffer in which the byte at `offset` is aligned to 256 bytes.
    pub fn alloc_aligned_at<T: Pod>(
        &mut self,
        contents: &[T],
        offset: u64,
    ) -> Result<Buffer, Error> {
        let bytes: &[u8] = bytemuck::cast_slice(contents);
        let outcome = self.memory.alloc_aligned_at(bytes, offset);
        outcome.map_err(Error::of)
    }

    /// A new buffer at a chosen address, which must be free.
    pub fn alloc_at<T: Pod>(&mut self, address: u64, contents: &[T]) -> Result<Buffer, Error> {
        let bytes: &[u8] = bytemuck::cast_slice(contents);
        self.memory.alloc_at(address, bytes).map_err(Error::of)
    }

    /// Sets what reports call a buffer.
    pub fn name(&mut self, buffer: Buffer, name: &str) -> Result<(), Error> {
        self.memory.name(buffer, name).map_err(Error::of)
    }

    /// Fills up a buffer's last dword with zeros, as a runtime's allocator does. Compilers count on
    /// that for atomics on bytes and halves.
    pub fn pad(&mut self, buffer: Buffer) -> Result<(), Error> {
        self.memory.pad(buffer).map_err(Error::of)
    }

    /// Any later access to the buffer is reported, until its address is used again.
    pub fn free(&mut self, buffer: Buffer) -> Result<(), Error> {
        self.memory.free(buffer).map_err(Error::of)
    }

    /// A copy of a buffer, which must hold a whole number of elements.
    pub fn read<T: Pod>(&self, buffer: Buffer) -> Result<Vec<T>, Error> {
        elements(self.bytes(buffer)?)
    }

    /// A buffer's bytes, with no copy.
    pub fn bytes(&self, buffer: Buffer) -> Result<&[u8], Error> {
        self.memory.read(buffer).map_err(Error::of)
    }

    /// Replaces the first elements of a buffer.
    pub fn write<T: Pod>(&mut self, buffer: Buffer, contents: &[T]) -> Result<(), Error> {
        let outcome = self.memory.write(buffer, bytemuck::cast_slice(contents));
        outcome.map_err(Error::of)
    }

    /// For each byte of a buffer, the bits that are undefined. `None` if there are none.
    pub fn undefined_bits(&self, buffer: Buffer) -> Option<&[u8]> {
        self.memory.undefined_bits(buffer)
    }
}

/// Images.
impl Device {
    /// A new image of `texels`, whose rows have no gaps between them. The sampler is for a shader
    /// that takes the two combined.
    pub fn alloc_image<T: Pod>(
        &mut self,
        target: Target,
        shape: ImageShape,
        texels: &[T],
        sampler: Sampler,
    ) -> Result<Image, Error> {
        let texels = bytemuck::cast_slice(texels);
        let outcome = self.memory.alloc_image(target.0, shape, texels, sampler);
        outcome.map_err(Error::of)
    }

    /// An image's texels, with no gaps between their rows.
    pub fn read_image<T: Pod>(&self, image: Image) -> Result<Vec<T>, Error> {
        elements(&self.memory.read_image(image).map_err(Error::of)?)
    }

    /// For each byte of [`Device::read_image`], the bits that are undefined.
    pub fn undefined_image_bits(&self, image: Image) -> Vec<u8> {
        self.memory.undefined_image_bits(image)
    }

    /// Frees an image and its descriptor.
    pub fn free_image(&mut self, image: Image) -> Result<(), Error> {
        self.memory.free_image(image).map_err(Error::of)
    }
}

/// Launches.
impl Device {
    /// Reads a code object and runs its constructors, as a runtime does.
    pub fn load(&mut self, code_object: &[u8]) -> Result<Executable, Error> {
        let mut executable = Executable::parse(code_object)?;
        self.construct(&mut executable, &Dispatch::new("", [1; 3], [1; 3]))?;
        Ok(executable)
    }

    /// Runs a kernel to its end.
    pub fn launch(
        &mut self,
        executable: &mut Executable,
        dispatch: &Dispatch,
    ) -> Result<Statistics, Error> {
        self.launch_traced(executable, dispatch, None)
    }

    /// Runs a kernel, and shows each instruction of one wave with its results.
    pub fn launch_traced(
        &mut self,
        executable: &mut Executable,
        dispatch: &Dispatch,
        trace: Option<Trace<'_>>,
    ) -> Result<Statistics, Error> {
        self.construct(executable, dispatch)?;
        let module = &mut executable.module;
        let launch = dispatch.launch()?;
        let outcome = module.launch(&mut self.memory, &launch, trace);
        executable.printed.extend(module.printed());
        let mut statistics = Statistics::of(outcome.map_err(Error::of)?);
        if !dispatch.allow_warnings && !statistics.warnings.is_empty() {
            return Err(Error::Report(statistics.warnings.swap_remove(0)));
        }
        Ok(statistics)
    }

    /// Runs the constructors, unless they have run. The limits and the checks are those of `like`.
    pub fn construct(&mut self, executable: &mut Executable, like: &Dispatch) -> Result<(), Error> {
        if !executable.is_constructed {
            self.launch_all(executable, KernelKind::Init, like)?;
            executable.is_constructed = true;
        }
        Ok(())
    }

    /// Runs the destructors, as a runtime does before it unloads a code object. The limits and the
    /// checks are those of `like`.
    pub fn destruct(&mut self, executable: &mut Executable, like: &Dispatch) -> Result<(), Error> {
        self.launch_all(executable, KernelKind::Fini, like)
    }

    fn launch_all(
        &mut self,
        executable: &mut Executable,
        kind: KernelKind,
        like: &Dispatch,
    ) -> Result<(), Error> {
        let (module, printed) = (&mut executable.module, &mut executable.printed);
        let outcome = module.launch_all(&mut self.memory, kind, &like.launch()?, printed);
        outcome.map_err(Error::of)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").finish_non_exhaustive()
    }
}

pub(super) fn elements<T: Pod>(bytes: &[u8]) -> Result<Vec<T>, Error> {
    let (len, size) = (bytes.len(), size_of::<T>());
    if len.checked_rem(size) != Some(0) {
        return Err(Error::Memory(format!(
            "{len} bytes are no whole number of elements of {size} bytes"
        )));
    }
    Ok(bytemuck::pod_collect_to_vec(bytes))
}
