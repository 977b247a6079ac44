//! Runs the policy's tasks in sandboxes, and parses their output. It decides no verdict, and never prints.

mod build_watch;
pub mod excerpt;
mod failure;
mod inputs;
mod process_executor;
mod rebuild;
mod run;
pub mod schemata;
mod worker;

pub use inputs::Request;
pub use run::{RunResult, test_mutants};
