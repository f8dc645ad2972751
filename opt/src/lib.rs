//! The passes from IR to IR.
//!
//! Internal to rgcn: this crate has no stable interface.
