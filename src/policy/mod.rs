//! Every rule that decides a verdict. All I/O, and the clock, are behind the [`Executor`] trait.

mod baseline;
mod build_check;
mod changed_tests;
mod confirmation;
mod context;
mod control;
mod coverage;
mod driver;
mod expansion;
mod higher_order;
mod history;
mod limits;
mod mutant_job;
mod observations;
mod ranking;
mod reference;
mod reuse;
mod run;
mod scheduler;
mod search;
mod selection;
#[cfg(test)]
mod tests;
mod trace;
mod verdicts;

pub use context::{MutantInfo, RunSettings};
pub use driver::{Executor, ExecutorEvent, RunError};
pub use limits::LimitPolicy;
pub use run::test_mutants;
pub use verdicts::VerdictStore;
