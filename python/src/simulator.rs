//! Launches on the simulator.

use crate::memory::Memory;
use crate::{load, value_error};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use rgcn_sim::object::KernelKind;
use rgcn_sim::{Arg, Error, Fault, Launch, Module, Report, Space, WaveOrder};
use std::sync::{Mutex, PoisonError};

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
    let is_race = matches!(
        report.fault,
        Fault::LdsRace { .. } | Fault::GlobalRace { .. }
    );
    let outside = match report.fault {
        Fault::OutOfBounds {
            space: Space::Global,
            address,
            ..
        } => Some(address),
        _ => None,
    };
    (report.to_string(), report.source.clone(), is_race, outside)
}

/// A loaded code object. It keeps what it has decoded from one launch to the next.
#[pyclass(frozen)]
pub struct Simulator {
    module: Mutex<Module>,
    pub target: rgcn_gpus::Target,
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
            target: object.target,
            module: Mutex::new(Module::new(object)),
        })
    }

    /// A kernel's VGPRs with its AGPRs, its scratch, and its largest work-group.
    fn resources(&self, py: Python<'_>, kernel: &str) -> Option<(u32, u32, u32)> {
        py.detach(|| {
            let module = self.module.lock().unwrap_or_else(PoisonError::into_inner);
            let metadata = module.object().kernel(kernel)?.metadata.as_ref()?;
            Some((
                metadata.vgpr_count,
                metadata.scratch_bytes,
                metadata.max_group_size,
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
            let mut module = self.module.lock().unwrap_or_else(PoisonError::into_inner);
            let (memory, name) = (&mut *memory.lock(), kernel.unwrap_or_default());
            let group_size = settings
                .group_size
                .or_else(|| Some(module.object().kernel(name)?.usual_group_size()));
            let args = arguments.iter().map(|argument| match argument {
                Argument::Value(bytes) => Arg::Bytes(bytes.to_vec()),
                Argument::Local((bytes,)) => Arg::Local(*bytes),
            });
            let group_size = group_size.unwrap_or([1; 3]);
            if settings
                .groups
                .iter()
                .zip(group_size)
                .any(|(count, size)| count.checked_mul(size).is_none())
            {
                return Err(value_error(
                    "the grid has 2^32 work-items or more along one axis",
                ));
            }
            let launch = Launch {
                args: args.collect(),
                dynamic_lds: settings.dynamic_lds,
                dynamic_stack: settings.dynamic_stack,
                allow_undefined_stores: settings.allow_undefined_stores,
                perturb: settings.perturb,
                seed: settings.seed,
                step_limit: settings.step_limit,
                estimate_cycles: settings.estimate_cycles,
                find_global_races: settings.find_global_races,
                allow_racing_scalar_loads: settings.replicates_loads,
                wave_order: if settings.replicates_loads {
                    WaveOrder::Abreast
                } else {
                    WaveOrder::Forward
                },
                threads: settings.threads,
                ..Launch::of_groups(name, settings.groups, group_size)
            };
            let (mut printed, mut done) = (Vec::new(), None);
            let mut run = || {
                if settings.begins {
                    module.reset();
                    module.launch_all(memory, KernelKind::Init, &launch, &mut printed)?;
                }
                if kernel.is_some() {
                    let outcome = module.launch(memory, &launch, None);
                    printed.extend(module.printed());
                    done = Some(outcome?);
                }
                if settings.ends {
                    module.launch_all(memory, KernelKind::Fini, &launch, &mut printed)?;
                }
                Ok(())
            };
            let stop = match run() {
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
