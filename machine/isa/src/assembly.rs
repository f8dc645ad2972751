//! Inline assembly, with LLVM's constraints and its syntax for operands.
//!
//! Selection reads the [`Constraints`], the allocator places the operands of the whole statement at
//! once, and an [`Expander`] then turns its text into instructions, which the emitter treats like any
//! others.

mod constraints;
mod errata;
mod template;

pub use constraints::{Constraint, Constraints, Input, Output};
pub use template::{Expander, Step};
