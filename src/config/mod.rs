//! The settings file. Keys are named as in cargo-mutants where it has them, and after the flags otherwise.

pub mod values;

use std::num::NonZeroUsize;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use self::values::{CommandLine, Percent, Seconds, Size, TestRunner};
use crate::model::mutant::MutationOperator;
use crate::model::options::{EngineChoice, MinimumLimits};

/// Relative to the workspace root.
pub const DEFAULT_FILE: &str = ".cargo/mutate.toml";
pub const CARGO_MUTANTS_FILE: &str = ".cargo/mutants.toml";
const FORMAT: u32 = 1;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub format: Option<u32>,

    pub package: Vec<String>,
    pub workspace: bool,
    pub exclude_package: Vec<String>,

    pub examine_globs: Vec<String>,
    pub exclude_globs: Vec<String>,
    pub examine_re: Vec<String>,
    pub exclude_re: Vec<String>,
    pub operators: Vec<MutationOperator>,
    pub error_values: Vec<String>,
    pub skip_calls: Vec<String>,
    pub include_unproductive: bool,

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
    pub test: Vec<String>,

    pub test_package: Vec<String>,
    pub test_workspace: bool,
    pub test_tool: Option<TestRunner>,
    pub test_command: Option<CommandLine>,
    pub test_args: Vec<String>,
    pub no_doctests: bool,
    pub reset_command: Option<CommandLine>,
    pub run_alone: Vec<String>,
    pub run_whole: Vec<String>,

    pub jobs: Option<NonZeroUsize>,
    pub timeout: Option<Seconds>,
    pub memory_limit: Option<Size>,
    pub max_time: Option<Seconds>,
    pub engine: Option<EngineChoice>,
    /// Relative to the workspace root.
    pub output: Option<Utf8PathBuf>,

    pub min_score: Option<Percent>,
    pub min_reached: Option<Percent>,
    pub fail_on_timeout: bool,
    pub fail_on_skipped: bool,
    pub fail_on_inherited: bool,
    pub fail_fast: bool,

    /// These three come only from the settings file of cargo-mutants.
    #[serde(skip)]
    pub cargo_args: Vec<String>,
    #[serde(skip)]
    pub cargo_test_args: Vec<String>,
    #[serde(skip)]
    pub minimum_limits: MinimumLimits,

    /// Warnings about the settings files.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

impl Settings {
    /// Reads the named file or else the default one.
    pub fn load_file(workspace_root: &Utf8Path, named: Option<&Utf8Path>) -> Result<Self> {
        let text = match named {
            Some(path) => {
                Some(read_optional_file(path)?.with_context(|| format!("the settings file {path} does not exist"))?)
            }
            None => read_optional_file(&workspace_root.join(DEFAULT_FILE))?,
        };
        let name = named.map_or(DEFAULT_FILE, Utf8Path::as_str);
        let parsed = text.as_deref().map(Self::parse_text).transpose();
        Ok(parsed.with_context(|| format!("bad settings in {name}"))?.unwrap_or_default())
    }

    /// The `output` key alone, so that even a run with bad settings leaves its report where it is looked for.
    pub fn load_output_key(workspace_root: &Utf8Path, named: Option<&Utf8Path>) -> Option<Utf8PathBuf> {
        let text = read_optional_file(named.unwrap_or(&workspace_root.join(DEFAULT_FILE))).ok()??;
        Some(text.parse::<toml::Table>().ok()?.get("output")?.as_str()?.into())
    }

    pub fn parse_text(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: Option<u32>,
        }
        let format = toml::from_str::<Version>(text)?.format.unwrap_or(FORMAT);
        ensure!(format <= FORMAT, "they have format {format}, and this release reads {FORMAT}; upgrade cargo-mutate");
        let settings: Self = toml::from_str(text)?;
        ensure!(
            settings.test_tool.is_none() || settings.test_command.is_none(),
            "`test_tool` and `test_command` both say what runs the tests; keep one"
        );
        ensure!(
            settings.test_package.is_empty() || !settings.test_workspace,
            "`test_package` and `test_workspace` both select the packages whose tests run; keep one"
        );
        Ok(settings)
    }
}

/// `None` if `path` does not exist.
pub fn read_optional_file(path: &Utf8Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).with_context(|| format!("cannot read {path}")),
    }
}
