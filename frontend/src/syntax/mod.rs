//! What the text and bitcode parsers hand to the lowering.
//!
//! A [`Unit`] is the index of one input: its types, symbols and constants. A [`Body`] is one
//! function in flat arrays, filled only when the function is reached and reused for the next.
//! Nothing here remembers which form the input had, which is why both forms give the same IR.

mod body;
mod check;
mod data_types;
mod facts;
mod intrinsic;
mod layout;
mod operation;
mod scopes;
mod types;
mod unit;

pub use body::*;
pub use check::result_type;
pub use data_types::DataTypes;
pub use facts::*;
pub use intrinsic::*;
pub use layout::*;
pub use operation::*;
pub use rgcn_ir::Unroll;
pub use types::*;
pub use unit::*;

/// The deepest nesting of SPIR-V types, and the longest chain of declarations across libraries.
pub const MAX_NESTING: u32 = 100;

/// A run of entries in some pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub fn between(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            len: (end - start) as u32,
        }
    }

    /// Appends `items` to `pool` and returns their place.
    pub fn append<T: Copy>(pool: &mut Vec<T>, items: &[T]) -> Self {
        let start = pool.len();
        pool.extend_from_slice(items);
        Self::between(start, pool.len())
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }

    pub fn of<T>(self, pool: &[T]) -> &[T] {
        &pool[self.range()]
    }
}
