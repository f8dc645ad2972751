//! Tests of the whole pipeline that need only Rust.

mod errors;
mod files;
mod kernels;
mod matrix;
mod padding;
mod random;
