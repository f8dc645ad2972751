//! The LLVM IR reader.
//!
//! Internal to rgcn: this crate has no stable interface.
