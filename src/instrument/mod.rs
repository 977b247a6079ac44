//! Mutant schemata: which mutants get a run-time switch, in which form, and the instrumented source text.
//!
//! This module is pure. `docs/switches.md` describes the design.

mod analysis;
mod attribution;
mod compile_time;
mod const_eval_limit;
mod constants;
mod edits;
mod entry_marks;
mod entry_points;
mod evidence;
mod plan;
mod render;
mod schemata;
mod site;
#[cfg(test)]
mod tests;

pub use self::entry_marks::EntryMark;
pub use self::plan::{Placement, Plan};
