//! The suites that read the folder of outside inputs.

mod cases;
mod code_objects;
mod corpus;
mod reencoding;
