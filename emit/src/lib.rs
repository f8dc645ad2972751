//! Waits, hazards, layout and the code object.
//!
//! Internal to rgcn: this crate has no stable interface.
