//! Scheduling and register allocation.
//!
//! Internal to rgcn: this crate has no stable interface.
