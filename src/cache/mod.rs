//! Results that are stored between runs. Every cache can be discarded.

pub mod code_index;
pub mod file_parts;
pub mod instrumentation;
pub mod revisions;
pub mod verdicts;
