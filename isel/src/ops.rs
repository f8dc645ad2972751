//! Selection of everything but memory accesses, one file for each family of operations.

mod assembly;
mod bits;
mod compare;
mod convert;
mod extremes;
mod float;
mod halves;
mod hardware;
mod integer;
mod lanes;
mod matrix;
mod mixed;
mod native;
mod packed;
mod pointer;
mod sources;
mod vector;
mod wave;
mod whole_wave;
mod wide;
