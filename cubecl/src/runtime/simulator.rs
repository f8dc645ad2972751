//! rgcn's simulator as a CubeCL runtime.

use cubecl_common::device::{Device as CubeDevice, DeviceId};
use cubecl_core::ir::TargetProperties;
use cubecl_core::zspace::{Shape, Strides, striding::has_pitched_row_major_strides};
use cubecl_server::memory_management::MemoryAllocationMode;
use cubecl_server::runtime::Runtime;
use rgcn::Target;
use rgcn::simulator::{Arg, Buffer, Device, Dispatch, Error, Executable};
use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::gpu::{Description, Failure, Gpu};
use super::server::Server;
use crate::{Kernel, properties};

/// The variable that names the default device's processor.
const TARGET_VARIABLE: &str = "RGCN_SIMULATOR_TARGET";
const USUAL_TARGET: &str = "gfx1100";
/// Several, so that work across devices can be tested.
const DEVICES_OF_EACH_TARGET: u16 = 4;
const MEMORY_BYTES: u64 = 16 << 30;

/// Runs kernels on the CPU, as the machine code that a GPU would get. A launch that breaks one of
/// the simulator's rules fails, and a read of its output says why.
#[derive(Clone, Debug)]
pub struct SimulatorRuntime;

/// A simulated GPU. The default is the processor in `RGCN_SIMULATOR_TARGET`, or else a gfx1100.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SimulatorDevice(DeviceId);

impl SimulatorDevice {
    /// The first device with this processor, such as `gfx942`. It has its default settings.
    pub fn new(processor: &str) -> Result<SimulatorDevice, String> {
        let position = Target::all().position(|target| target.name() == processor);
        let position = position.ok_or_else(|| {
            let names = Vec::from_iter(Target::all().map(Target::name));
            format!("`{processor}` is none of {}", names.join(", "))
        })?;
        // Type 0 stands for the default.
        Ok(SimulatorDevice(DeviceId::new(position as u16 + 1, 0)))
    }

    fn target(&self) -> Result<Target, String> {
        match usize::from(self.0.type_id).checked_sub(1) {
            Some(position) => Target::all().nth(position).ok_or("no such device".into()),
            None => {
                let name = std::env::var_os(TARGET_VARIABLE).unwrap_or(USUAL_TARGET.into());
                let target = name.to_string_lossy().parse();
                target.map_err(|error| format!("{TARGET_VARIABLE}: {error}"))
            }
        }
    }
}

impl Default for SimulatorDevice {
    fn default() -> Self {
        SimulatorDevice(DeviceId::new(0, 0))
    }
}

impl CubeDevice for SimulatorDevice {
    fn from_id(id: DeviceId) -> Self {
        SimulatorDevice(id)
    }

    fn to_id(&self) -> DeviceId {
        self.0
    }
}

impl Runtime for SimulatorRuntime {
    type Server = Server<Simulator>;
    type Device = SimulatorDevice;

    fn can_read_tensor(shape: &Shape, strides: &Strides) -> bool {
        shape.is_empty() || has_pitched_row_major_strides(shape, strides)
    }

    fn target_properties() -> TargetProperties {
        let target = SimulatorDevice::default().target();
        target.map(properties::of_target).unwrap_or_default()
    }

    fn enumerate_devices(type_id: u16) -> Vec<DeviceId> {
        let ids = (0..DEVICES_OF_EACH_TARGET).map(|index| DeviceId::new(type_id, index));
        ids.filter(|&id| SimulatorDevice(id).target().is_ok())
            .collect()
    }
}

#[derive(Debug, Default)]
pub struct Simulator(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    device: Device,
    /// The device's clock. It takes a nanosecond for each instruction of each wave, so that an
    /// autotuner makes the same choice in every run.
    busy: Duration,
}

pub struct Loaded {
    executable: Mutex<Executable>,
    name: String,
    cube_dim: [u32; 3],
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn range(address: u64, len: usize) -> Buffer {
    Buffer { address, len }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Other(error.to_string())
    }
}

impl Gpu for Simulator {
    const NAME: &'static str = "rgcn-simulator";
    /// In a pool, an access past a buffer would reach its neighbour and go unreported.
    const ALLOCATION: MemoryAllocationMode = MemoryAllocationMode::Dedicated;

    type Loaded = Loaded;
    type Timestamp = Duration;

    fn open(id: DeviceId) -> Result<(Self, Description), Failure> {
        let target = SimulatorDevice(id).target().map_err(Failure::Other)?;
        let description = Description {
            name: format!("simulated {target}"),
            target,
            memory_bytes: MEMORY_BYTES,
            compute_units: None,
        };
        Ok((Simulator::default(), description))
    }

    fn alloc(&self, bytes: u64) -> Result<u64, Failure> {
        let len = usize::try_from(bytes)
            .ok()
            .filter(|_| bytes <= MEMORY_BYTES);
        let buffer = len.and_then(|len| lock(&self.0).device.alloc_zeroed(len).ok());
        Ok(buffer.ok_or(Failure::OutOfMemory { bytes })?.address)
    }

    fn free(&self, address: u64) -> Result<(), Failure> {
        Ok(lock(&self.0).device.free(range(address, 0))?)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> Result<(), Failure> {
        into.copy_from_slice(lock(&self.0).device.bytes(range(address, into.len()))?);
        Ok(())
    }

    fn write(&self, address: u64, bytes: &[u8]) -> Result<(), Failure> {
        let device = &mut lock(&self.0).device;
        Ok(device.write(range(address, bytes.len()), bytes)?)
    }

    fn copy(&self, from: u64, to: u64, bytes: u64) -> Result<(), Failure> {
        let contents: Vec<u8> = lock(&self.0).device.read(range(from, bytes as usize))?;
        self.write(to, &contents)
    }

    fn load(&self, kernel: &Kernel) -> Result<Loaded, Failure> {
        let executable = lock(&self.0).device.load(kernel.code_object.bytes())?;
        // A launch follows one path, and the checker all of them.
        if let Some(finding) = executable.check()?.first() {
            return Err(Failure::Other(finding.to_string()));
        }
        Ok(Loaded {
            executable: Mutex::new(executable),
            name: kernel.name().to_owned(),
            cube_dim: kernel.cube_dim,
        })
    }

    fn launch(
        &self,
        kernel: &Loaded,
        cubes: [u32; 3],
        arguments: &[Vec<u8>],
    ) -> Result<(), Failure> {
        let mut dispatch = Dispatch::new(&kernel.name, cubes, kernel.cube_dim);
        dispatch.args = arguments.iter().cloned().map(Arg::Bytes).collect();
        // A kernel that synchronises through atomics looks like a race.
        dispatch.allow_warnings = true;

        let (mut state, mut executable) = (lock(&self.0), lock(&kernel.executable));
        let outcome = state.device.launch(&mut executable, &dispatch);
        print!("{}", String::from_utf8_lossy(&executable.take_printed()));
        std::io::stdout().flush().ok();
        let statistics = outcome?;
        state.busy += Duration::from_nanos(statistics.instructions);
        for warning in statistics.warnings {
            eprintln!("warning: {warning}");
        }
        Ok(())
    }

    /// A launch has ended when it returns.
    fn synchronize(&self) -> Result<(), Failure> {
        Ok(())
    }

    fn timestamp(&self) -> Result<Duration, Failure> {
        Ok(lock(&self.0).busy)
    }

    fn elapsed(&self, start: Duration) -> Result<Duration, Failure> {
        Ok(lock(&self.0).busy - start)
    }
}
