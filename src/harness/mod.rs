//! Arguments and output of test harnesses. Nothing here performs I/O.

pub mod libtest;
pub mod nextest;
