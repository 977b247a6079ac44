//! Tests of the policy against a simulated project, with a virtual clock.

mod baseline;
mod changed_tests;
mod confirmation;
mod control;
mod coverage;
mod expansion;
mod fake_executor;
mod fake_project;
mod higher_order;
mod limits;
mod ranking;
mod rebuild;
mod reuse;
mod scheduling;
mod selection;
mod shared_state;
mod simulation;
mod trace;
