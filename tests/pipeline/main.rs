//! Tests of the whole pipeline that need only Rust.
