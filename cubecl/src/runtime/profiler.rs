//! Windows of device time, which CubeCL's autotuner compares.

use cubecl_common::profile::{Instant, ProfileDuration, ProfileTicks};
use cubecl_core::server::{ProfileError, ProfilingToken, ServerError};
use cubecl_environment::backtrace::BackTrace;
use std::collections::HashMap;

use super::gpu::Gpu;

pub struct Profiler<G: Gpu> {
    gpu: &'static G,
    /// When each open window began, or why work in it failed.
    windows: HashMap<ProfilingToken, Result<(Instant, G::Timestamp), ProfileError>>,
    opened: u64,
}

impl<G: Gpu> Profiler<G> {
    pub fn new(gpu: &'static G) -> Self {
        Profiler {
            gpu,
            windows: HashMap::new(),
            opened: 0,
        }
    }

    pub fn start(&mut self) -> Result<ProfilingToken, ServerError> {
        let token = ProfilingToken { id: self.opened };
        self.opened += 1;
        let start = (Instant::now(), self.gpu.timestamp()?);
        self.windows.insert(token, Ok(start));
        Ok(token)
    }

    pub fn stop(&mut self, token: ProfilingToken) -> Result<ProfileDuration, ProfileError> {
        let unknown = || ProfileError::NotRegistered {
            backtrace: BackTrace::capture(),
        };
        let (start, timestamp) = self.windows.remove(&token).ok_or_else(unknown)??;
        let elapsed = self.gpu.elapsed(timestamp);
        let elapsed = elapsed.map_err(|failure| ProfileError::from(&ServerError::from(failure)))?;
        let ticks = ProfileTicks::from_start_end(start, start + elapsed);
        Ok(ProfileDuration::new_device_time(async { ticks }))
    }

    pub fn abandon(&mut self, token: ProfilingToken) {
        self.windows.remove(&token);
    }

    /// Work that failed must not look fast.
    pub fn fail(&mut self, error: &ServerError) {
        for window in self.windows.values_mut() {
            *window = Err(error.into());
        }
    }
}
