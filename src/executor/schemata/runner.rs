//! This program as cargo's target runner: it records how each test would be started, and runs none.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use memchr::memmem;

use crate::cargo::wrappers::RUNNER_ALIAS;
use crate::process::{self, CommandSpec};
use crate::workspace::files::link_or_copy;

/// Where the runner writes its records and the binaries that it keeps.
pub const CAPTURE_DIRECTORY_VARIABLE: &str = "CARGO_MUTATE_CAPTURE";
/// The saved copy of a binary that holds many doctests.
const MERGED_BINARY_VARIABLE: &str = "CARGO_MUTATE_MERGED_DOCTESTS";
/// The user's own runner, which nextest needs for its lists.
pub const INNER_RUNNER_VARIABLE: &str = "CARGO_MUTATE_INNER_RUNNER";
/// A merged binary starts this program once for each doctest, with that doctest's index set.
pub const RUSTDOC_BINARY_VARIABLE: &str = "RUSTDOC_DOCTEST_BIN_PATH";
pub const RUSTDOC_INDEX_VARIABLE: &str = "RUSTDOC_DOCTEST_RUN_NB_TEST";
/// Rustdoc does not say which doctest a binary is, except in showing the output of one that fails.
/// So the runner prints this and its record's name, and fails.
pub const CAPTURE_MARKER: &str = "cargo-mutate-captured:";

/// Returns the exit code.
pub fn act_as_runner(args: &[OsString]) -> Result<i32> {
    let directory =
        PathBuf::from(env::var_os(CAPTURE_DIRECTORY_VARIABLE).context("only cargo-mutate starts this runner")?);
    let [program, args @ ..] = args else {
        let merged = env::var_os(MERGED_BINARY_VARIABLE).context("the runner was given no program")?;
        println!("{CAPTURE_MARKER}{}", record_command(&directory, merged.as_ref(), &[])?);
        return Ok(1);
    };
    let program = Path::new(program);
    if args.iter().any(|arg| arg == "--list") {
        let inner: Vec<String> = serde_json::from_str(&env::var(INNER_RUNNER_VARIABLE)?)?;
        let mut words = inner.iter().map(Path::new).chain([program]);
        return Err(process::exec_command(Command::new(words.next().unwrap_or(program)).args(words).args(args)).into());
    }
    if program.file_stem() != Some("rust_out".as_ref()) {
        return record_command(&directory, program, args).map(|_| 0);
    }
    let saved_binary = tempfile::tempdir_in(&directory)?.keep().join(program.file_name().unwrap_or_default());
    link_or_copy(program, &saved_binary)?;
    if binary_contains(&saved_binary, RUSTDOC_INDEX_VARIABLE)? {
        let mut harness = Command::new(&saved_binary);
        harness.env(RUSTDOC_BINARY_VARIABLE, RUNNER_ALIAS).env(MERGED_BINARY_VARIABLE, &saved_binary);
        return Err(process::exec_command(&mut harness).into());
    }
    println!("{CAPTURE_MARKER}{}", record_command(&directory, &saved_binary, args)?);
    Ok(1)
}

pub fn binary_contains(binary: &Path, text: &str) -> Result<bool> {
    find_text_offsets(binary, [text]).map(|[offsets]| !offsets.is_empty())
}

/// The offsets of each of `texts` in `binary`.
pub fn find_text_offsets<const N: usize>(binary: &Path, texts: [&str; N]) -> Result<[Vec<usize>; N]> {
    let bytes = super::memory_map::map_binary(binary)?;
    Ok(texts.map(|text| memmem::find_iter(&bytes, text).collect()))
}

pub fn read_environment() -> BTreeMap<String, Option<String>> {
    env::vars_os().map(|(name, value)| (name.to_string_lossy().into(), Some(value.to_string_lossy().into()))).collect()
}

fn record_command(directory: &Path, program: &Path, args: &[OsString]) -> Result<String> {
    let mut command =
        CommandSpec::new(std::path::absolute(program)?.to_string_lossy(), Utf8PathBuf::try_from(env::current_dir()?)?);
    command.add_args(args.iter().map(|arg| arg.to_string_lossy())).env = read_environment();
    let (_, path) = tempfile::Builder::new().suffix(".json").tempfile_in(directory)?.keep()?;
    fs::write(&path, serde_json::to_vec(&command)?)?;
    Ok(path.file_name().unwrap_or_default().to_string_lossy().into_owned())
}
