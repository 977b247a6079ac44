//! Plain types that the other layers share. Nothing here performs I/O.

pub mod digest;
pub mod event;
pub mod exit;
pub mod expansion;
pub mod indexes;
pub mod mutant;
pub mod operands;
pub mod options;
pub mod patch;
pub mod resources;
pub mod reuse;
pub mod statics;
pub mod stop;
pub mod task;
pub mod test_change;
pub mod text;
pub mod verdict;
