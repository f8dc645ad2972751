//! The strict simulator.
//!
//! Internal to rgcn: this crate has no stable interface.
