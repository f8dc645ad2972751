//! Tests of the whole pipeline that need only Rust.

mod builder;
mod options;
mod errors;
mod files;
mod kernels;
mod matrix;
mod padding;
mod random;
