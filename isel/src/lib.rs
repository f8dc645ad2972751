//! Instruction selection.
//!
//! Internal to rgcn: this crate has no stable interface.
