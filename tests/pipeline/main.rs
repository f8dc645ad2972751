//! Tests of the whole pipeline that need only Rust.

mod errors;
mod kernels;
mod matrix;
mod padding;
