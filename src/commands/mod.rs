//! One module for each command.

pub mod accept;
pub mod browse;
pub mod clean;
pub mod completions;
mod last_run;
pub mod list;
pub mod merge;
pub mod note;
mod program;
pub mod run;
pub mod show;
mod subcommand;
pub mod tests;
pub mod verify;

pub use self::program::{Cli, main};
