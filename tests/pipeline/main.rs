//! Tests of the whole pipeline that need only Rust.

mod assembly;
mod builder;
mod deleted_waits;
mod debugging;
mod errors;
mod files;
mod inputs;
mod kernels;
mod matrix;
mod options;
mod padding;
mod random;
mod surface;
