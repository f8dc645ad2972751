//! The SSA IR, its builder, verifier, text form and interpreter.
//!
//! Internal to rgcn: this crate has no stable interface.
