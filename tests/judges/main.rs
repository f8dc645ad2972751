//! The suites that need outside judges or outside inputs. Every test is `#[ignore]`d;
//! `docs/internals/testing.md` says how to run them.
//!
//! The suites that read the outside inputs are in `inputs`, so that they can be skipped by name.

mod atomics;
mod bitcode;
mod built_ins;
mod calls;
mod code_objects;
mod cooperative;
mod debugging;
mod deleted_waits;
mod encodings;
mod errata;
mod examples;
mod images;
mod inputs;
mod intrinsics;
mod lds_loads;
mod libclc;
mod math;
mod matrix;
mod meaning;
mod memory_model;
mod piglit;
mod shaders;
mod spirv;
mod spirv_linking;
