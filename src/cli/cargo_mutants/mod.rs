//! Translates the flags, environment variables and settings keys of cargo-mutants into this tool's options.

pub mod cargo_args;
pub mod flags;
pub mod settings;
