//! The operations that have no counterpart in LLVM IR. A reader names them by type, not by string.

use super::{Access, Intrinsic, Span, TypeId};
use crate::fragment::{Fragment, Major, Product, Terms};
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
    /// The integers that hold them.
    WidenSmallFloat(SmallFloat),
    /// Floats.
    NarrowToSmallFloat(Narrowing),
    /// For a fragment that only its type in [`Unit::fragments`](super::Unit::fragments) describes.
    Fragment(FragmentUse),
    Intrinsic(Intrinsic),
    Image(ImageUse),
    Pipe(PipeUse),
    /// The format, in [`Body::strings`](super::Body::strings), has no `%s`.
    Printf(Span),
    /// The value of one of [`Body::variables`](super::Body::variables).
    Read(u32),
    /// Its new value.
    Write(u32),
}

/// The first three are as in [`Operation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FragmentUse {
    Load(Major, Access),
    Store(Major, Access),
    Multiply(Terms),
    /// The same elements, in the layout of the result's type.
    Respace,
    /// How many elements each lane holds, as an `i32`.
    Length(TypeId),
    /// From the `i32` number of one of a lane's elements, its place in the lane's vector.
    Index(TypeId),
    /// From a lane and that number, a pair of the element's row and its column.
    Position(TypeId),
}
