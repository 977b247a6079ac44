//! The output formats of a report, and the terminal output.

mod decision;
pub mod diff_notes;
pub mod findings;
pub mod github;
pub mod gitlab;
pub mod html;
pub mod junit;
pub mod markdown;
mod merge;
mod mutants_out;
pub mod nearest_test;
mod output_directory;
pub mod rerun;
mod review;
pub mod sarif;
pub mod scope;
pub mod stryker;
pub mod terminal;
pub mod test_locations;
mod utf16;

pub use self::merge::merge_shards;
pub use self::output_directory::{
    check_output_directory, create_debug_log, list_output_files, load_last_killers, load_last_tested_report,
    load_report, read_verdict_cache, remove_reports, write_reports, write_verdict_cache,
};
