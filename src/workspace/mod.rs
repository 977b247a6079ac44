//! What cargo and rustc report about the project, and operations on its paths and files.

pub mod cargo_config;
pub mod files;
mod members;
mod metadata;
mod sandbox_paths;
pub mod toolchain;
mod version;

pub use members::FileRole;
pub use metadata::{Overlay, Workspace, find_repository_root, make_relative_path};
pub use sandbox_paths::{CopyScope, Manifests, SandboxPaths};
