//! The processors, their features and their limits.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! A [`Target`] is a processor with its settings. Passes ask it about features and limits, never
//! about names, so a chip that differs from another only in data is one more row in
//! `processors.rs`.

mod declaration;
mod elf_flags;
mod family;
mod feature;
mod limits;
mod matrix;
mod occupancy;
mod parse;
mod processors;
mod target;
#[cfg(test)]
mod tests;

pub use declaration::{Declaration, Qualifier, Qualifiers, Role};
pub use family::Family;
pub use feature::Feature;
pub use limits::OffsetRange;
pub use matrix::{MatrixElement, MatrixShape};
pub use occupancy::RegisterBudget;
pub use parse::TargetError;
pub use processors::{Generation, Processor};
pub use target::{Setting, Target};
