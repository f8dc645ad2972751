//! The kernels that this process has launched, for the benchmark.

use cubecl_server::kernel::CubeKernel;
use std::sync::{Mutex, PoisonError};

use crate::Options;

type Launched = (Box<dyn CubeKernel>, Options);

static LAUNCHED: Mutex<Vec<Launched>> = Mutex::new(Vec::new());

pub(crate) fn note(kernel: Box<dyn CubeKernel>, options: Options) {
    let mut launched = LAUNCHED.lock().unwrap_or_else(PoisonError::into_inner);
    launched.push((kernel, options));
}

/// One entry for each launch since the last call.
pub fn take() -> Vec<Launched> {
    std::mem::take(&mut LAUNCHED.lock().unwrap_or_else(PoisonError::into_inner))
}
