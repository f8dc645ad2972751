//! The suites that read the folder of outside inputs.

mod assembler;
mod bitcode;
mod cases;
mod checker;
mod code_objects;
mod corpus;
mod errata;
mod legacy_loads;
mod llvm_tests;
mod medians;
mod production;
mod reencoding;
mod spirv;
