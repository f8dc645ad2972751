//! What the whole-pipeline tests and the benchmarks share. `docs/internals/testing.md` lists the
//! environment variables that steer them.

pub mod builds;
pub mod cache;
pub mod corpus;
pub mod deleted_waits;
pub mod element;
pub mod forms;
pub mod hip;
pub mod interpreted;
pub mod judged;
pub mod kernels;
pub mod llvm;
pub mod meaning;
pub mod paths;
pub mod piglit;
pub mod production;
pub mod random;
pub mod random_code;
pub mod rare_instructions;
pub mod reference;
pub mod server;
pub mod shaders;
pub mod shapes;
pub mod suite;
pub mod tools;
pub mod trial;
