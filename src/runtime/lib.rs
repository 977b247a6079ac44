//! The crate `__mutate`, which instrumented code calls. The user's own compiler builds it, optimised,
//! so it has no dependency, does not use `std`, and compiles with Rust 1.70.
//!
//! The public names are short because they are repeated at every switch of the instrumented source.

#![no_std]

mod adapters;
mod channel;
mod expansion;
#[cfg(all(target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod fork_server;
mod operands;
#[allow(dead_code)]
mod protocol;
#[cfg(unix)]
mod statics;
mod switches;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use adapters::*;
pub use expansion::*;
pub use operands::*;
pub use switches::*;
