//! The rules that show, from the syntax tree, that no test should detect a mutant, or suggest it.

pub mod classification;
pub mod sinks;
pub mod ties;
