//! From what CubeCL binds to a launch, to the kernel's arguments.

use cubecl_core::CubeCount;
use cubecl_core::server::{BufferBinding, Handle, KernelArguments, ServerError};
use cubecl_server::command::{Command, DeviceStream};
use cubecl_server::metadata_cache::Lookup;

use super::gpu::{Failure, Gpu};
use super::stream::Backend;
use crate::{Argument, Options};

pub struct Packed {
    pub values: Vec<Vec<u8>>,
    /// Keeps the buffer of shapes until the launch is in the queue.
    _shapes: Option<Handle>,
}

/// What the compiler may assume of this launch.
pub fn options(bindings: &KernelArguments, count: &CubeCount) -> Options {
    let overlap = |a: &BufferBinding, b: &BufferBinding| {
        let (first, second) = (a.range(), b.range());
        a.memory.id() == b.memory.id() && first.start < second.end && second.start < first.end
    };
    let mut buffers = bindings.buffers().enumerate();
    let overlaps = buffers.any(|(at, a)| bindings.buffers().take(at).any(|b| overlap(a, b)));
    Options {
        buffers_are_disjoint: !overlaps,
        cubes_are_in_a_row: matches!(count, CubeCount::Static(_, 1, 1)),
    }
}

pub fn pack<G: Gpu>(
    command: &mut Command<'_, Backend<G>>,
    arguments: &[Argument],
    bindings: &KernelArguments,
    cubes: [u32; 3],
) -> Result<Packed, ServerError> {
    let lacking = || Failure::Other("the launch lacks an argument of its kernel".into());
    let info = &bindings.info;
    // An allocation may move other buffers, so it comes before any address is taken.
    let shapes = if arguments.contains(&Argument::Shapes) {
        let words = info.data.get(info.dynamic_metadata_offset..);
        Some(shapes(command, words.ok_or_else(lacking)?)?)
    } else {
        None
    };
    let mut address = |buffer: Option<BufferBinding>| -> Result<Vec<u8>, ServerError> {
        let region = command.resource(buffer.ok_or_else(lacking)?)?;
        Ok(region.address.to_le_bytes().to_vec())
    };
    let values = arguments.iter().map(|argument| match argument {
        Argument::Buffer(position) => address(bindings.buffers().nth(*position).cloned()),
        Argument::Shapes => address(shapes.clone().map(Handle::binding)),
        Argument::CubeCount(axis) => Ok(cubes[*axis].to_le_bytes().to_vec()),
        Argument::Info(range) => {
            let bytes: &[u8] = bytemuck::cast_slice(&info.data);
            Ok(bytes.get(range.clone()).ok_or_else(lacking)?.to_vec())
        }
    });
    Ok(Packed {
        values: values.collect::<Result<_, _>>()?,
        _shapes: shapes,
    })
}

/// A buffer with these shapes and strides. Launches mostly repeat them, and an upload would wait
/// for the queue.
fn shapes<G: Gpu>(
    command: &mut Command<'_, Backend<G>>,
    words: &[u64],
) -> Result<Handle, ServerError> {
    let stream = command.stream();
    let mode = stream.capturing().cache_mode();
    let is_kept = match stream.info_cache().lookup(mode, words) {
        Lookup::Hit(buffer) => return Ok(buffer),
        Lookup::Build { store } => store,
    };
    let buffer = command.create_with_data(bytemuck::cast_slice(words))?;
    if is_kept {
        let cache = command.stream().info_cache();
        cache.store(words.to_vec(), buffer.clone());
    }
    Ok(buffer)
}
