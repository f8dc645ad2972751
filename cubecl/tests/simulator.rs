//! CubeCL's own tests on the simulator. `RGCN_SIMULATOR_TARGET` names the processor.

mod suite;

type TestRuntime = rgcn_cubecl::SimulatorRuntime;
