//! The switch engine: one instrumented build holds every mutant, and each test process activates one of them.

mod artifacts;
mod binaries;
mod build;
mod capture;
pub mod channel;
pub mod compiler_record;
mod dependencies;
pub mod link;
mod memory_map;
pub mod recompile;
mod relocate;
mod replay;
mod round;
pub mod runner;
pub mod source_readers;
pub mod statics;
mod unit_compiler;
mod units;
mod worker;

pub(super) use artifacts::SchemataArtifacts;
pub(super) use build::build_schemata;
pub(super) use worker::SchemataWorker;
