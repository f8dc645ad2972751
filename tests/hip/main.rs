//! rgcn's code under AMD's HIP runtime, on AMD's emulator rocjitsu. Neither shares anything with
//! rgcn.

mod corpus;
mod faults;
mod instructions;
mod runtime;
