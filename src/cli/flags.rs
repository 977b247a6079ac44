//! The flags of a run, as typed.

use camino::Utf8PathBuf;

use super::cargo_mutants::flags::RunFlags;
use super::location::Location;
use crate::config::values::{Percent, Seconds, Size, TestRunner};
use crate::model::mutant::MutationOperator;
use crate::model::options::{EngineChoice, Shard};

/// The flags that select mutants and configure the build and tests.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub packages: PackageArgs,
    #[command(flatten)]
    pub selection: SelectionArgs,
    #[command(flatten)]
    pub build: BuildArgs,
    #[command(flatten)]
    pub tests: TestArgs,
    #[command(flatten)]
    pub location: Location,
    #[command(flatten)]
    pub verbosity: crate::model::options::Verbosity,
    #[command(flatten)]
    pub cargo_mutants: RunFlags,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Packages")]
pub struct PackageArgs {
    /// Mutate this package; a name, name@version or glob
    #[arg(short, long, value_name = "SPEC", value_delimiter = ',')]
    pub package: Vec<String>,
    /// Mutate every member of the workspace
    #[arg(long, alias = "all")]
    pub workspace: bool,
    /// Neither mutate this package nor run its tests
    #[arg(long, value_name = "SPEC")]
    pub exclude_package: Vec<String>,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// Only mutants in files or directories that match
    #[arg(short, long, value_name = "GLOB")]
    pub file: Vec<String>,
    /// No mutants in files or directories that match
    #[arg(short, long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Only mutants whose name, as `list` shows it, matches
    #[arg(short = 'F', long, aliases = ["regex", "examine-regex", "examine-re"], value_name = "REGEX")]
    pub re: Vec<String>,
    /// No mutants whose name matches
    #[arg(short = 'E', long, alias = "exclude-regex", value_name = "REGEX")]
    pub exclude_re: Vec<String>,
    /// Only these mutation operators
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub operators: Vec<MutationOperator>,
    /// Also test the mutants that a rule shows to be unproductive, such as those that change only logging
    #[arg(long)]
    pub include_unproductive: bool,
    /// Only the mutant with this id
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    pub mutant: Vec<String>,
    /// Only code that this diff changes; `-` reads it from standard input
    #[arg(short = 'D', long, value_name = "FILE", conflicts_with = "since")]
    pub in_diff: Option<Utf8PathBuf>,
    /// Only code changed since the merge base with this git revision, uncommitted work included
    #[arg(long, value_name = "REF")]
    pub since: Option<String>,
    /// Only the Kth of N equal shards; 0/N is the same as N/N
    #[arg(long, value_name = "K/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
    /// Reuse earlier verdicts where nothing that they depend on has changed
    #[arg(long)]
    pub iterate: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Build, as in cargo")]
pub struct BuildArgs {
    /// Features to turn on, separated by commas or spaces
    #[arg(long, value_name = "FEATURES")]
    pub features: Vec<String>,
    /// Turn on every feature
    #[arg(long)]
    pub all_features: bool,
    /// Leave the default features off
    #[arg(long)]
    pub no_default_features: bool,
    /// Build with this profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// Short for `--profile release`
    #[arg(short, long, conflicts_with = "profile")]
    pub release: bool,
    /// Build for this target
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Fail if Cargo.lock would have to change
    #[arg(long)]
    pub locked: bool,
    /// Do not use the network
    #[arg(long)]
    pub offline: bool,
    /// Both --locked and --offline
    #[arg(long)]
    pub frozen: bool,
    /// Run the library's unit tests
    #[arg(long)]
    pub lib: bool,
    /// Run the binaries' unit tests
    #[arg(long)]
    pub bins: bool,
    /// Run the unit and integration tests
    #[arg(long)]
    pub tests: bool,
    /// Run this integration test
    #[arg(long, value_name = "NAME")]
    pub test: Vec<String>,
    /// Run the tests of every target, examples and benchmarks included, but no doctests
    #[arg(long)]
    pub all_targets: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Tests")]
pub struct TestArgs {
    /// Run this package's tests, not those of the mutated packages
    #[arg(long, value_name = "SPEC", value_delimiter = ',')]
    pub test_package: Vec<String>,
    /// Run the tests of every member
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    pub test_workspace: Option<bool>,
    /// The test runner [default: cargo]
    #[arg(long, value_name = "TOOL")]
    pub test_tool: Option<TestRunner>,
    /// Do not run doctests
    #[arg(long)]
    pub no_doctests: bool,
    /// Time allowed for each mutant's tests [default: from the unmutated tests]
    #[arg(short, long, value_name = "SECS")]
    pub timeout: Option<Seconds>,
    /// Memory allowed for each mutant's tests, such as 2GiB [default: from the unmutated tests]
    #[arg(long, value_name = "SIZE")]
    pub memory_limit: Option<Size>,
    /// Stop after this long, and report what was tested
    #[arg(long, value_name = "SECS")]
    pub max_time: Option<Seconds>,
    /// Mutants to test concurrently [default: one for each core]
    #[arg(short, long, value_name = "N", env = "CARGO_MUTANTS_JOBS", hide_env = true)]
    pub jobs: Option<usize>,
    /// `auto` switches mutants on at run time and rebuilds those that it cannot; `switch` skips those;
    /// `rebuild` builds each on its own [default: auto]
    #[arg(long, value_name = "ENGINE", hide_possible_values = true)]
    pub engine: Option<EngineChoice>,
    /// Arguments for the test harness; cargo's own flags among them go to cargo
    #[arg(last = true, value_name = "TEST_ARGS")]
    pub test_args: Vec<String>,
}

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Gates (by default, any survivor fails the run)")]
pub struct GateArgs {
    /// Allow survivors, as long as the score is at least this
    #[arg(long, value_name = "PCT")]
    pub min_score: Option<Percent>,
    /// Also fail if tests reach a smaller share of the mutants than this
    #[arg(long, value_name = "PCT")]
    pub min_reached: Option<Percent>,
    /// Also fail if a mutant times out
    #[arg(long)]
    pub fail_on_timeout: bool,
    /// Also fail if a mutant is not built, or needs a rebuild and gets none
    #[arg(long)]
    pub fail_on_skipped: bool,
    /// In a diff run, also fail for survivors in code that was only moved or renamed
    #[arg(long)]
    pub fail_on_inherited: bool,
}

impl RunArgs {
    /// Call this before anything reads the current directory.
    pub fn enter_directory(&mut self) -> anyhow::Result<()> {
        let paths = [&mut self.location.output, &mut self.location.config, &mut self.selection.in_diff];
        self.cargo_mutants.enter_directory(paths.into_iter().flatten())
    }
}

impl SelectionArgs {
    /// What the settings leave out is no part of the project's whole, so only flags narrow a run.
    pub fn is_narrowing(&self) -> bool {
        let has_filter = [&self.file, &self.exclude, &self.re, &self.exclude_re].iter().any(|list| !list.is_empty());
        let has_part = self.in_diff.is_some() || self.since.is_some();
        has_filter || has_part || !self.operators.is_empty() || !self.mutant.is_empty()
    }
}

fn parse_shard(text: &str) -> Result<Shard, &'static str> {
    let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
    match numbers {
        Some((index, count)) if (1..=count).contains(&index) => Ok(Shard { index, count }),
        Some((0, count @ 1..)) => Ok(Shard { index: count, count }),
        _ => Err("expected K/N with K from 0 to N, such as 1/4"),
    }
}
