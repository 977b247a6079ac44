//! Copies of the user's tree, outside the project, in which mutants are built and tested.
//!
//! A [`SandboxRoot`] owns a run's directories. It scans the user's tree into a [`Listing`], and creates a [`Sandbox`]
//! from that for each worker.

mod cargo_files;
mod copy;
mod environment;
mod inputs;
mod listing;
mod location;
mod mirror;
mod overlay;
mod packages;
mod path_references;
mod placeholder;
mod quota;
mod repository;
mod root;
mod run_directory;
mod saved_builds;
mod scan;
mod tree;
mod usage;
mod watch;

pub use listing::Listing;
pub use root::{SandboxRoot, hash_project_files};
pub use run_directory::{CLEANUP_ARGUMENT, remove_after_parent_exit, remove_work_directory};
pub use tree::{Edits, Sandbox};
pub use watch::{OpenCounter, ReadWatch};
