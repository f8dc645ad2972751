//! The processors, their features and their limits.
//!
//! Internal to rgcn: this crate has no stable interface.
