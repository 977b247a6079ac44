//! The flags that commands share, and how they become options.

mod cargo_mutants;
mod flags;
mod location;
mod rerun;
mod resolve;

pub use self::cargo_mutants::flags::{OutputFlags, normalize_arguments};
pub use self::flags::{GateArgs, RunArgs};
pub use self::location::{Location, Project};
