//! Launches on the simulator.

use crate::memory::Memory;
use crate::{load, value_error};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rgcn::KernelKind;
use rgcn::simulator::{Arg, Dispatch, Error, Executable, Report, ReportKind, WaveOrder};
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(FromPyObject)]
enum Argument {
    Value(PyBackedBytes),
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
    find_global_races: bool,
    /// Whether every wave loads what only one of them stores, as in Triton.
    replicates_loads: bool,
    threads: usize,
    /// Whether the variables start anew, with the constructors; and whether the destructors follow.
    begins: bool,
    ends: bool,
}

/// A report: its text, its place in the source, whether it is of a race, and any address outside
/// global memory.
type Finding = (String, Option<String>, bool, Option<u64>);

/// What the kernel printed; the rule that it broke, if any; the warnings; and the waves,
/// instructions and estimated cycles.
type Outcome = (String, Option<Finding>, Vec<Finding>, [u64; 3]);

fn finding(report: &Report) -> Finding {
    let outside = match report.kind() {
        ReportKind::OutsideBuffers { address } => Some(address),
        _ => None,
    };
    let source = report.source().map(str::to_owned);
    let is_race = report.kind() == ReportKind::Race;
    (report.to_string(), source, is_race, outside)
}

/// A loaded code object. It keeps what it has decoded from one launch to the next.
#[pyclass(frozen)]
pub struct Simulator {
    executable: Mutex<Executable>,
    pub target: rgcn::Target,
    /// For each kernel that a program launches, the size of each argument.
    #[pyo3(get)]
    kernels: Vec<(String, Vec<u32>)>,
}

impl Simulator {
    /// Must not be called with the GIL, since a launch may hold the lock for long.
    fn lock(&self) -> MutexGuard<'_, Executable> {
        self.executable
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Simulator {
    #[new]
    fn new(code_object: &[u8]) -> PyResult<Self> {
        let executable = load(code_object)?;
        let kernels = executable.kernels().iter();
        Ok(Simulator {
            kernels: kernels
                .filter(|kernel| kernel.kind == KernelKind::Normal)
                .map(|kernel| (kernel.name.clone(), kernel.argument_bytes.clone()))
                .collect(),
            target: executable.target(),
            executable: Mutex::new(executable),
        })
    }

    /// A kernel's VGPRs with its AGPRs, its scratch, and its largest work-group.
    fn resources(&self, py: Python<'_>, kernel: &str) -> Option<(u32, u32, u32)> {
        py.detach(|| {
            let executable = self.lock();
            let kernel = executable.kernel(kernel)?;
            Some((
                kernel.vector_registers,
                kernel.scratch_bytes,
                kernel.max_work_group_size,
            ))
        })
    }

    /// With no `kernel`, only the constructors or the destructors run.
    fn run(
        &self,
        py: Python<'_>,
        memory: &Memory,
        kernel: Option<&str>,
        arguments: Vec<Argument>,
        settings: Settings,
    ) -> PyResult<Outcome> {
        py.detach(|| {
            let mut executable = self.lock();
            let (device, name) = (&mut *memory.lock(), kernel.unwrap_or_default());
            let group_size = settings
                .group_size
                .or_else(|| Some(executable.kernel(name)?.usual_work_group_size));
            let args = arguments.iter().map(|argument| match argument {
                Argument::Value(bytes) => Arg::Bytes(bytes.to_vec()),
                Argument::Local((bytes,)) => Arg::Local(*bytes),
            });
            let mut dispatch = Dispatch::new(name, settings.groups, group_size.unwrap_or([1; 3]));
            dispatch.args = args.collect();
            dispatch.dynamic_lds_bytes = settings.dynamic_lds;
            dispatch.dynamic_stack_bytes = settings.dynamic_stack;
            dispatch.allow_warnings = true;
            dispatch.allow_undefined_stores = settings.allow_undefined_stores;
            dispatch.perturb = settings.perturb;
            dispatch.seed = settings.seed;
            dispatch.step_limit = settings.step_limit;
            dispatch.estimate_cycles = settings.estimate_cycles;
            dispatch.find_global_races = settings.find_global_races;
            dispatch.threads = settings.threads;
            if settings.replicates_loads {
                dispatch.allow_racing_scalar_loads = true;
                dispatch.wave_order = WaveOrder::Abreast;
            }
            let mut done = None;
            let mut run = || {
                if settings.begins {
                    executable.reset();
                    device.construct(&mut executable, &dispatch)?;
                }
                if kernel.is_some() {
                    done = Some(device.launch(&mut executable, &dispatch)?);
                }
                if settings.ends {
                    device.destruct(&mut executable, &dispatch)?;
                }
                Ok(())
            };
            let outcome = run();
            let printed = executable.take_printed();
            let stop = match outcome {
                Ok(()) => None,
                Err(Error::Report(report)) => Some(finding(&report)),
                Err(error) => return Err(value_error(error)),
            };
            Ok((
                String::from_utf8_lossy(&printed).into_owned(),
                stop,
                done.iter()
                    .flat_map(|done| &done.warnings)
                    .map(finding)
                    .collect(),
                done.map_or([0; 3], |done| [done.waves, done.instructions, done.cycles]),
            ))
        })
    }
}
