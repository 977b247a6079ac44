//! Makes rustdoc compile a crate's doctests into one binary, as it does by default from edition 2024.
//!
//! The flag for that is unstable, so `RUSTC_BOOTSTRAP` is set for rustdoc and that one crate only. The doctests are
//! still compiled by a stable compiler, and whatever fails when merged is tried again unmerged.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::wrappers::{CompilerArgs, DOCTEST_RUSTC_ALIAS, RUSTDOC_ALIAS, exec_wrapped, get_alias_path};
use crate::process::CommandSpec;

/// The rustdoc that [`wrap_rustdoc`] calls.
const RUSTDOC_VARIABLE: &str = "CARGO_MUTATE_INNER_RUSTDOC";
/// The path of [`wrap_doctest_rustc`]'s alias, unless the mode is [`DoctestMode::Plain`].
const COMPILER_VARIABLE: &str = "CARGO_MUTATE_DOCTEST_RUSTC";
/// The crate whose doctests [`wrap_doctest_rustc`] compiles.
const CRATE_VARIABLE: &str = "CARGO_MUTATE_DOCUMENTED_CRATE";
/// Set to merge doctests.
const MERGE_VARIABLE: &str = "CARGO_MUTATE_MERGE_DOCTESTS";
const BOOTSTRAP_VARIABLE: &str = "RUSTC_BOOTSTRAP";
const UNSTABLE_FLAG: &str = "-Zunstable-options";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DoctestMode {
    /// As plain `cargo test` builds them.
    #[default]
    Plain,
    /// As plain `cargo test` builds them, but through [`wrap_doctest_rustc`].
    Wrapped,
    Merged,
}

pub(super) fn set_rustdoc_variables(
    command: &mut CommandSpec,
    rustdoc: &str,
    alias_directory: &Utf8Path,
    mode: DoctestMode,
) {
    command.set_env("RUSTDOC", get_alias_path(RUSTDOC_ALIAS, alias_directory));
    command.set_env(RUSTDOC_VARIABLE, rustdoc).remove_env(COMPILER_VARIABLE);
    command.env.insert(MERGE_VARIABLE.to_owned(), (mode == DoctestMode::Merged).then(|| "1".to_owned()));
    if mode != DoctestMode::Plain {
        command.set_env(COMPILER_VARIABLE, get_alias_path(DOCTEST_RUSTC_ALIAS, alias_directory));
    }
}

/// The user's own value of the variable is never overridden.
pub(super) fn can_set_bootstrap_variable() -> bool {
    env::var_os(BOOTSTRAP_VARIABLE).is_none()
}

/// `record` is called only if rustdoc will compile doctests through [`wrap_doctest_rustc`].
pub fn wrap_rustdoc(
    args: &[OsString],
    get_runtime_args: impl FnOnce(&CompilerArgs) -> Vec<OsString>,
    record: impl FnOnce(&mut Command) -> Result<()>,
) -> Result<i32> {
    let rustdoc = env::var_os(RUSTDOC_VARIABLE).context("only cargo-mutate starts this wrapper")?;
    let expanded_args = CompilerArgs::expand_argfiles(args);
    let mut command = Command::new(&rustdoc);
    command.args(args).args(get_runtime_args(&expanded_args)).env("RUSTDOC", &rustdoc);
    // Cargo's `[env]` table can set the variable too.
    if can_set_bootstrap_variable()
        && expanded_args.contains_arg("--test")
        && let Some(compiler) = env::var_os(COMPILER_VARIABLE)
        && let Some(crate_name) = expanded_args.find_flag_value("--crate-name")
    {
        command.env(BOOTSTRAP_VARIABLE, crate_name).env(CRATE_VARIABLE, crate_name);
        command.args([UNSTABLE_FLAG, "--test-builder-wrapper"]).arg(compiler);
        command.args(env::var_os(MERGE_VARIABLE).map(|_| "--merge-doctests=auto"));
        record(&mut command)?;
    }
    exec_wrapped(&rustdoc, &mut command)
}

/// `compile` may run the compiler itself, and then returns the exit code.
pub fn wrap_doctest_rustc(
    rustc: &OsStr,
    args: &[OsString],
    compile: impl FnOnce(&mut Command) -> Result<Option<i32>>,
) -> Result<i32> {
    let mut command = Command::new(rustc);
    for arg in args {
        let text = arg.to_str().unwrap_or_default();
        if text.ends_with("doctest_bundle_2015.rs") {
            // In this edition a `use` path starts at the root, where rustdoc declares the crate only when not merging.
            writeln!(File::options().append(true).open(arg)?, "\nextern crate r#{};", env::var(CRATE_VARIABLE)?)?;
        }
        match text.strip_prefix('@') {
            Some(argfile) => command.arg(format!("@{}", remove_unstable_flag(argfile)?)),
            None => command.arg(arg),
        };
    }
    compile(&mut command)?.map_or_else(|| exec_wrapped(rustc, &mut command), Ok)
}

/// Rustdoc passes its own flags on in `argfile`. Returns the path of a copy, in a directory that rustdoc removes.
fn remove_unstable_flag(argfile: &str) -> Result<String> {
    let (text, copy) = (fs::read_to_string(argfile)?, format!("{argfile}-{}", std::process::id()));
    fs::write(&copy, text.lines().filter(|line| *line != UNSTABLE_FLAG).collect::<Vec<_>>().join("\n"))?;
    Ok(copy)
}
