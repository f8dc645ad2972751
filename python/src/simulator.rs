//! Launches on the simulator.

use crate::{load, value_error};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rgcn_sim::object::KernelKind;
use rgcn_sim::{Arg, Device, Error, Launch};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(FromPyObject)]
enum Argument {
    Value(PyBackedBytes),
    /// The number of a buffer, and an offset into it.
    Pointer((usize, u64)),
    /// A size in LDS, alone in a tuple.
    Local((u32,)),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    groups: [u32; 3],
    group_size: Option<[u32; 3]>,
    dynamic_lds: u32,
    dynamic_stack: u32,
    allow_undefined_stores: bool,
    perturb: bool,
    seed: u64,
    step_limit: u64,
    estimate_cycles: bool,
}

/// What the kernel printed; the rule that it broke, if any; the buffers' contents; and the waves,
/// instructions and estimated cycles.
type Outcome = (String, Option<String>, Vec<Vec<u8>>, [u64; 3]);

/// A loaded code object. It keeps what it has decoded from one launch to the next.
#[pyclass(frozen)]
pub struct Simulator {
    device: Mutex<Device>,
    /// For each kernel that a program launches, the size of each argument.
    #[pyo3(get)]
    kernels: Vec<(String, Vec<u32>)>,
}

#[pymethods]
impl Simulator {
    #[new]
    fn new(code_object: &[u8]) -> PyResult<Self> {
        let object = load(code_object)?;
        let describe = |kernel: &rgcn_sim::object::Kernel| {
            let arguments = kernel
                .metadata
                .iter()
                .flat_map(|metadata| metadata.explicit_arguments());
            (
                kernel.name.clone(),
                arguments.map(|argument| argument.size).collect(),
            )
        };
        Ok(Simulator {
            kernels: object
                .kernels_of(KernelKind::Normal)
                .map(describe)
                .collect(),
            device: Mutex::new(Device::new(object)),
        })
    }

    fn run(
        &self,
        py: Python<'_>,
        kernel: &str,
        arguments: Vec<Argument>,
        buffers: Vec<(PyBackedBytes, u64)>,
        settings: Settings,
    ) -> PyResult<Outcome> {
        py.detach(|| {
            let mut device = self.fresh_device();
            let buffers: Vec<_> = buffers
                .iter()
                .map(|(contents, aligned)| device.alloc_aligned_at(contents, *aligned))
                .collect();
            let group_size = settings
                .group_size
                .or_else(|| Some(device.object().kernel(kernel)?.usual_group_size()));
            let mut launch =
                Launch::of_groups(kernel, settings.groups, group_size.unwrap_or([1; 3]));
            for argument in &arguments {
                launch.args.push(match argument {
                    Argument::Pointer((index, offset)) => (buffers
                        .get(*index)
                        .ok_or_else(|| value_error("no such buffer"))?
                        .address
                        + offset)
                        .into(),
                    Argument::Value(bytes) => Arg::Bytes(bytes.to_vec()),
                    Argument::Local((bytes,)) => Arg::Local(*bytes),
                });
            }
            launch.dynamic_lds = settings.dynamic_lds;
            launch.dynamic_stack = settings.dynamic_stack;
            launch.allow_undefined_stores = settings.allow_undefined_stores;
            (launch.perturb, launch.seed, launch.step_limit) =
                (settings.perturb, settings.seed, settings.step_limit);
            launch.estimate_cycles = settings.estimate_cycles;
            let mut printed = Vec::new();
            let outcome = device
                .launch_all(KernelKind::Init, &launch, &mut printed)
                .and_then(|()| {
                    let outcome = device.launch(&launch);
                    printed.extend(device.printed());
                    let statistics = outcome?;
                    device
                        .launch_all(KernelKind::Fini, &launch, &mut printed)
                        .map(|()| statistics)
                });
            let printed = String::from_utf8_lossy(&printed).into_owned();
            let done = match outcome {
                Ok(done) => done,
                Err(Error::Report(report)) => {
                    return Ok((printed, Some(report.to_string()), Vec::new(), [0; 3]));
                }
                Err(error) => return Err(value_error(error)),
            };
            let contents = buffers
                .into_iter()
                .map(|buffer| device.read(buffer).to_vec())
                .collect();
            device.reset();
            Ok((
                printed,
                None,
                contents,
                [done.waves, done.instructions, done.cycles],
            ))
        })
    }
}

impl Simulator {
    fn fresh_device(&self) -> MutexGuard<'_, Device> {
        let mut device = self.device.lock().unwrap_or_else(PoisonError::into_inner);
        device.reset();
        device
    }
}
