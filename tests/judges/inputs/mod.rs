//! The suites that read the folder of outside inputs.

mod cases;
mod corpus;
mod reencoding;
