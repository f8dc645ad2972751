//! The instruction table, encodings and machine IR.
//!
//! Internal to rgcn: this crate has no stable interface.
