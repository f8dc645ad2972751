//! The suites that read the folder of outside inputs.

mod cases;
mod checker;
mod code_objects;
mod corpus;
mod reencoding;
