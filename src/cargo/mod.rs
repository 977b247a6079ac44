//! The cargo commands that build and test a sandbox, and cargo's messages.

mod build;
mod commands;
pub mod dep_info;
pub mod doctests;
mod inputs;
mod test_target;
mod trim;
mod unused_dependencies;
pub mod wrappers;

pub use build::{Build, CompiledTarget};
pub use commands::{BuildMode, Cargo, Stage, get_huge_pages_variable};
pub use inputs::CargoInputs;
pub use test_target::TestTarget;
