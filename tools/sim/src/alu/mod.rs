//! Scalar and vector arithmetic.
//!
//! A mnemonic is a stem and some types. The stem names an [`Operation`](operation::Operation) on
//! numbers of any width, so `min` is written once for `s_min_u32`, `v_min_i16` and `v_pk_min_u16`.
//! A [`Formula`](formula::Formula) wraps that in the modifiers of one instruction. `fast` repeats
//! the commonest vector operations a row of lanes at a time, and a test holds it to the same
//! results.

mod convert;
mod divide;
mod dpp;
mod fast;
mod floating;
mod formula;
mod integer;
mod operation;
mod scalar;
#[cfg(test)]
mod tests;
mod vector;
mod wide;

pub(crate) use floating::{max_number, min_number};
pub(crate) use operation::{Name, Type};
pub(crate) use scalar::ScalarAlu;
pub(crate) use vector::VectorAlu;
pub(crate) use wide::WideAlu;
