//! Selects the mutants that a run tests.

pub mod diff;
pub mod filter;
pub mod iterate;
pub mod packages;
pub mod shard;
pub mod validation;
