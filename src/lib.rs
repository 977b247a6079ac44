//! The implementation of `cargo mutate`. This is not a stable API: see `ARCHITECTURE.md` for a map.
//!
//! A module is public only if `main.rs` or an integration test uses it, so that the compiler finds dead code in the others.

pub mod accepted;
mod cache;
mod cargo;
mod cli;
pub mod commands;
pub mod config;
mod diagnose;
pub mod discover;
pub mod executor;
mod gate;
mod harness;
mod instrument;
pub mod model;
pub mod multicall;
mod pipeline;
mod policy;
pub mod process;
#[path = "runtime/protocol.rs"]
pub mod protocol;
mod report;
mod sandbox;
mod schema;
mod select;
mod syntax;
pub mod workspace;
