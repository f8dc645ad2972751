//! The suites that read the folder of outside inputs.
