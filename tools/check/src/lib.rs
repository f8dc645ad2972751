//! The code object reader and the rules that machine code must obey.
//!
//! Internal to rgcn: this crate has no stable interface.

mod analysis;
mod disassembly;
pub mod hazards;
pub mod object;
mod operands;
mod rule;
pub mod waits;

pub use analysis::{Finding, Report, check};
pub use disassembly::{disassemble, shown};
pub use rule::Rule;
