//! Tests that drive the real binary. They share one executable, since each costs time to link.

mod accepted;
mod diagnosis;
mod diffs;
mod discovery;
mod editors;
mod engines;
mod escaping;
mod findings;
mod gate;
mod iterate;
mod migration;
mod operators;
mod output;
mod page;
mod processes;
mod repositories;
mod review_formats;
mod scope;
mod selection;
mod settings;
mod stopping;
mod support;
mod test_value;
mod triage;
mod usage;
mod verify;
