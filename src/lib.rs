//! A pure-Rust AMDGPU back end.
