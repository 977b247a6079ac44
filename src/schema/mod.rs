//! The versioned types of stored formats.

pub mod estimate;
pub mod instrumentation;
pub mod report;
