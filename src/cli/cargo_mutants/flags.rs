//! The flags and environment variables that only cargo-mutants has. `--help` omits them.

use std::env;
use std::ffi::OsString;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::cargo_args::{ArgumentSource, apply_cargo_args};
use crate::config::values::{Multiplier, Seconds};
use crate::model::options::{Annotations, Options};

/// Flags that change the options of a run.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct RunFlags {
    #[arg(short, long, hide = true, conflicts_with = "manifest_path")]
    dir: Option<Utf8PathBuf>,
    #[arg(short = 'C', long, hide = true, allow_hyphen_values = true)]
    cargo_arg: Vec<String>,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    cargo_test_arg: Vec<String>,
    #[arg(long, hide = true)]
    check: bool,
    #[arg(long, hide = true)]
    error: Vec<String>,
    #[arg(long, hide = true, value_delimiter = ',')]
    skip_calls: Vec<String>,
    #[arg(long, hide = true)]
    skip_calls_defaults: Option<bool>,
    #[arg(long, hide = true)]
    timeout_multiplier: Option<Multiplier>,
    #[arg(long, hide = true, env = "CARGO_MUTANTS_MINIMUM_TEST_TIMEOUT")]
    minimum_test_timeout: Option<Seconds>,
    #[arg(long, hide = true)]
    build_timeout_multiplier: Option<Multiplier>,
    #[arg(long, hide = true)]
    build_timeout: Option<Seconds>,
    #[command(flatten)]
    ignored: IgnoredFlags,
}

/// Flags that change what `cargo mutate` prints, or make it another command.
#[derive(Clone, Debug, clap::Args)]
pub struct OutputFlags {
    #[arg(long, hide = true)]
    pub list: bool,
    #[arg(long, hide = true)]
    pub list_files: bool,
    #[arg(long, hide = true)]
    pub json: bool,
    #[arg(long, hide = true)]
    pub diff: bool,
    #[arg(long, hide = true, action = clap::ArgAction::Set, default_value_t = true)]
    pub line_col: bool,
    #[arg(long, hide = true)]
    pub completions: Option<clap_complete::Shell>,
    #[arg(short = 'V', long, hide = true)]
    pub unviable: bool,
    #[arg(long, hide = true, value_enum, default_value_t)]
    pub annotations: Annotations,
    #[arg(long, hide = true)]
    all_logs: bool,
    #[arg(short = 'L', long, hide = true, env = "CARGO_MUTANTS_TRACE_LEVEL")]
    level: Option<tracing::Level>,
}

/// These control the copying, order and scheduling of cargo-mutants, and cannot change a verdict here.
#[derive(Clone, Debug, Default, clap::Args)]
struct IgnoredFlags {
    #[arg(long, hide = true, value_parser = ["run", "skip"])]
    baseline: Option<String>,
    #[arg(long, hide = true)]
    cap_lints: Option<bool>,
    #[arg(long, hide = true)]
    copy_target: Option<bool>,
    #[arg(long, hide = true, alias = "copy_git")]
    copy_vcs: Option<bool>,
    #[arg(long, hide = true)]
    gitignore: Option<bool>,
    #[arg(long, hide = true)]
    in_place: bool,
    #[arg(long, hide = true)]
    jobserver: Option<bool>,
    #[arg(long, hide = true)]
    jobserver_tasks: Option<usize>,
    #[arg(long, hide = true)]
    leak_dirs: bool,
    #[arg(long, hide = true)]
    no_copy_target: bool,
    #[arg(long, hide = true)]
    no_shuffle: bool,
    #[arg(long, hide = true)]
    no_times: bool,
    #[arg(long, hide = true, value_parser = ["slice", "round-robin"])]
    sharding: Option<String>,
    #[arg(long, hide = true)]
    shuffle: bool,
}

impl RunFlags {
    /// Enters the directory of `--dir`, so that its cargo configuration and toolchain apply. `paths` are the values of
    /// other flags, which stay relative to the original directory.
    pub fn enter_directory<'a>(&self, paths: impl IntoIterator<Item = &'a mut Utf8PathBuf>) -> Result<()> {
        let Some(directory) = &self.dir else { return Ok(()) };
        for path in paths.into_iter().filter(|path| *path != "-") {
            *path = camino::absolute_utf8(&*path)?;
        }
        env::set_current_dir(directory).with_context(|| format!("cannot enter the --dir directory {directory}"))
    }

    pub fn apply_to_options(&self, options: &mut Options) -> Result<()> {
        apply_cargo_args(&self.cargo_arg, ArgumentSource::CargoArg, options)?;
        apply_cargo_args(&self.cargo_test_arg, ArgumentSource::CargoTestArg, options)?;
        options.tests.is_check_only |= self.check;
        options.discovery.error_values.extend_from_slice(&self.error);
        options.discovery.skip_calls.extend_from_slice(&self.skip_calls);
        // The default is `with_capacity`, whose mutants are unproductive here.
        if self.skip_calls_defaults == Some(false) && !options.discovery.include_unproductive {
            options.discovery.include_unproductive = true;
            options.rerun_flags.push("--include-unproductive".to_owned());
        }
        let minimums = &mut options.limits.minimums;
        minimums.test_factor = self.timeout_multiplier.map(|it| it.0).or(minimums.test_factor);
        minimums.test_time = self.minimum_test_timeout.map(|it| it.0).or(minimums.test_time);
        minimums.build_factor = self.build_timeout_multiplier.map(|it| it.0).or(minimums.build_factor);
        minimums.build_time = self.build_timeout.map(|it| it.0).or(minimums.build_time);

        let format_seconds =
            |seconds: Option<Seconds>| Vec::from_iter(seconds.map(|it| it.0.as_secs_f64().to_string()));
        let format_factor = |factor: Option<Multiplier>| Vec::from_iter(factor.map(|it| it.0.to_string()));
        for (flag, values) in [
            ("--error", self.error.clone()),
            ("--timeout-multiplier", format_factor(self.timeout_multiplier)),
            ("--minimum-test-timeout", format_seconds(self.minimum_test_timeout)),
            ("--build-timeout-multiplier", format_factor(self.build_timeout_multiplier)),
            ("--build-timeout", format_seconds(self.build_timeout)),
        ] {
            options.rerun_flags.extend(values.iter().map(|value| format!("{flag}={value}")));
        }
        Ok(())
    }
}

impl OutputFlags {
    pub fn is_verbose(&self) -> bool {
        self.all_logs || self.level.is_some_and(|level| level > tracing::Level::INFO)
    }
}

/// Rewrites the two forms that clap cannot tell from this tool's own: `-V` alone, and `--test-workspace BOOL`.
/// `arguments` start with the program's name.
pub fn normalize_arguments(arguments: &mut Vec<OsString>) {
    if arguments.len() == 2 && arguments[1] == "-V" {
        arguments[1] = "--version".into();
    }
    let mut flags = arguments.windows(2).take_while(|pair| pair[0] != "--");
    if let Some(index) = flags.position(|it| it[0] == "--test-workspace" && (it[1] == "true" || it[1] == "false")) {
        let value = arguments.remove(index + 1);
        arguments[index].extend(["=".into(), value]);
    }
}
