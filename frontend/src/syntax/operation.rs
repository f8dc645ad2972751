//! The operations that have no counterpart in LLVM IR. A reader names them by type, not by string.

use super::Access;
use crate::fragment::{Fragment, Major, Product};
use crate::image::{ImageUse, PipeUse};
use crate::small_float::{Narrowing, SmallFloat};

/// What an [`Op::Typed`](super::Op::Typed) does. Each comment lists the operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The pointer, and the stride in bytes as an `i32`. The alignment holds for both.
    LoadFragment(Fragment, Major, Access),
    /// The same, then the matrix.
    StoreFragment(Fragment, Major, Access),
    /// A, B and C.
    MultiplyFragments(Product),
    /// Two pairs of 16-bit floats, and a float to add to their dot product.
    MixedDot,
    /// The integers that hold them.
    WidenSmallFloat(SmallFloat),
    /// Floats.
    NarrowToSmallFloat(Narrowing),
    Image(ImageUse),
    Pipe(PipeUse),
}
