//! The code object reader and the rules that machine code must obey.
//!
//! Internal to rgcn: this crate has no stable interface.

pub mod object;
pub mod waits;
