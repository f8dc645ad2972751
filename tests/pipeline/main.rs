//! Tests of the whole pipeline that need only Rust.

mod assembly;
mod builder;
mod calls;
mod debugging;
mod deleted_waits;
mod errors;
mod files;
mod fuzzed;
mod huge;
mod images;
mod inputs;
mod kernels;
mod limits;
mod machine;
mod math;
mod matrix;
mod meaning;
mod modes;
mod options;
mod padding;
mod random;
mod registers;
mod simulator;
mod surface;
mod unjudged;
