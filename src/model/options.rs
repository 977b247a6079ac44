//! The flags and the settings file, resolved into what each stage needs.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::time::Duration;

use camino::Utf8PathBuf;
use globset::GlobSet;
use regex::RegexSet;
use serde::{Deserialize, Serialize};

use crate::model::mutant::MutationOperator;

#[derive(Clone, Debug)]
pub struct Options {
    pub packages: PackageOptions,
    pub discovery: DiscoveryOptions,
    pub selection: SelectionOptions,
    pub build: BuildOptions,
    pub tests: TestOptions,
    pub limits: LimitOptions,
    pub engine: EngineChoice,
    pub gates: Gates,
    pub output: Utf8PathBuf,
    /// The flags that reproduce this run's build and tests, apart from those that choose packages.
    pub rerun_flags: Vec<String>,
    /// Warnings about the flags and settings, which the plan emits.
    pub warnings: Vec<String>,
}

/// Which packages are mutated, and which packages' tests run.
#[derive(Clone, Debug, Default)]
pub struct PackageOptions {
    /// From `-p`.
    pub named: Vec<String>,
    pub workspace: bool,
    pub excluded: Vec<String>,
    pub test_packages: Vec<String>,
    pub test_workspace: bool,
    /// From `-p` and `--exclude` among the arguments for cargo.
    pub added_test_packages: Vec<String>,
    pub excluded_test_packages: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct DiscoveryOptions {
    /// Expressions that a `body` mutant may return inside `Err(..)`.
    pub error_values: Vec<String>,
    /// Calls to functions and methods with these names are skipped, arguments included.
    pub skip_calls: Vec<String>,
    pub include_unproductive: bool,
    /// A file past the size or nesting limits is no error if it matches.
    pub excluded_files: GlobSet,
}

#[derive(Clone, Debug, Default)]
pub struct SelectionOptions {
    /// An empty set or list selects everything.
    /// Each `--file` pattern, with its compiled globs.
    pub files: Vec<(String, GlobSet)>,
    pub excluded_files: GlobSet,
    pub names: RegexSet,
    pub excluded_names: RegexSet,
    pub operators: Vec<MutationOperator>,
    pub ids: BTreeSet<String>,
    pub diff: Option<DiffSource>,
    pub shard: Option<Shard>,
    pub iterate: bool,
    /// Whether a flag narrows the run. Filters in the settings define the project's scope, so they do not count.
    pub is_narrowed: bool,
}

#[derive(Clone, Debug)]
pub enum DiffSource {
    File(Utf8PathBuf),
    Stdin,
    Since(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: usize,
    pub count: usize,
}

/// Cargo's own flags.
#[derive(Clone, Debug, Default, Serialize)]
pub struct BuildOptions {
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
    pub profile: Option<String>,
    pub target: Option<String>,
    pub locked: bool,
    pub offline: bool,
    pub lib: bool,
    pub bins: bool,
    pub tests: bool,
    /// From `--test NAME`.
    pub named_tests: Vec<String>,
    /// Such as `--all-targets` or `--example=NAME`.
    pub other_target_flags: Vec<String>,
    /// Further arguments for every cargo command, such as `--config`.
    pub cargo_args: Vec<String>,
}

impl BuildOptions {
    /// Keeps `features` sorted and unique. `list` is separated by commas or spaces.
    pub fn add_features(&mut self, list: &str) {
        self.features.extend(list.split([',', ' ']).filter(|feature| !feature.is_empty()).map(String::from));
        self.features.sort();
        self.features.dedup();
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct TestOptions {
    pub tool: TestTool,
    pub no_doctests: bool,
    /// From cargo's `--doc`.
    pub is_doctests_only: bool,
    /// From `--check`: mutants are built, but no test runs.
    pub is_check_only: bool,
    /// Arguments for the test harness.
    pub args: Vec<String>,
    /// Arguments for `cargo nextest run` itself.
    pub nextest_args: Vec<String>,
    /// Program and arguments that reset a worker's external state before each test run.
    pub reset_command: Option<Vec<String>>,
    /// Test targets whose tests never run concurrently with another test.
    pub run_alone: Vec<String>,
    /// Test targets that are never split into single tests.
    pub run_whole: Vec<String>,
    /// Continue after a mutant's first kill, to find every test that kills it.
    pub all_killers: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub enum TestTool {
    #[default]
    Cargo,
    Nextest,
    /// Program and arguments. Only the rebuild engine can use it.
    Command(Vec<String>),
}

#[derive(Clone, Debug)]
pub struct LimitOptions {
    pub jobs: NonZeroUsize,
    /// Replaces the timeouts that are derived from the baseline.
    pub timeout: Option<Duration>,
    /// In bytes.
    pub memory: Option<u64>,
    pub max_time: Option<Duration>,
    pub minimums: MinimumLimits,
}

/// Lower bounds for the limits that are derived from the baseline. A factor multiplies the baseline's time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct MinimumLimits {
    pub test_factor: Option<f64>,
    pub test_time: Option<Duration>,
    pub build_factor: Option<f64>,
    pub build_time: Option<Duration>,
}

/// When to print annotations for a CI host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Annotations {
    /// Under GitHub Actions
    #[default]
    Auto,
    Github,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum EngineChoice {
    /// Switch what can be switched, and rebuild the rest
    #[default]
    Auto,
    /// Switch what can be switched, and skip the rest
    Switch,
    /// Patch, build and test each mutant on its own
    Rebuild,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Gates {
    pub min_score: Option<f64>,
    pub min_reached: Option<f64>,
    pub fail_on_timeout: bool,
    pub fail_on_skipped: bool,
    pub fail_on_inherited: bool,
    pub fail_fast: bool,
}

#[derive(Clone, Copy, Debug, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Verbosity {
    /// Show only warnings, errors and what fails a gate
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Show every verdict, and what the engines do
    #[arg(short, long, alias = "caught", action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// The format of standard output
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub message_format: MessageFormat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum MessageFormat {
    /// Text
    #[default]
    Human,
    /// One JSON event on each line; the text goes to standard error
    Json,
}
