//! CubeCL's own tests on HIP's first device.

mod suite;

type TestRuntime = rgcn_cubecl::HipRuntime;
