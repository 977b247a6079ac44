//! Finds the sources that a build uses as text. It would see the switches and never a patch, so their mutants need
//! a rebuild.
//!
//! To observe a build script, the wrapper of rustc replaces its executable with a launcher of this program.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::compiler_record::{Caller, record_compiler};
use super::memory_map::map_binary;
use crate::cargo::wrappers::{self, CompilerArgs};
use crate::process::CommandSpec;
use crate::sandbox::{Edits, ReadWatch, Sandbox};
use crate::workspace::files::{normalize_path, resolve_links};

/// The first argument that makes this program call [`run_build_script`].
pub const SCRIPT_ARGUMENT: &str = "__build-script";
/// The name that cargo gives the executable of a build script starts with one of these.
pub const SCRIPT_PREFIXES: [&str; 2] = ["build_script_", "build-script-"];
/// The path of a [`WatchList`].
const WATCH_LIST_VARIABLE: &str = "CARGO_MUTATE_WATCHED_SOURCES";
/// Beside the launcher: the executable that it replaces.
const ORIGINAL_SCRIPT_FILE: &str = "mutate-original-script.exe";
/// Beside a script's `OUT_DIR`, so that it is as fresh as the output that cargo caches.
const READ_SOURCES_FILE: &str = "mutate-read-sources.json";

/// In the text of every switch.
const SWITCH_MARKER: &str = "__mutate::";

#[derive(Serialize, Deserialize)]
struct WatchList {
    /// Only the build scripts in this directory are observed.
    base: Utf8PathBuf,
    workspace_root: Utf8PathBuf,
    sources: Vec<Utf8PathBuf>,
}

impl WatchList {
    fn read_file() -> Option<Self> {
        serde_json::from_slice(&fs::read(env::var_os(WATCH_LIST_VARIABLE)?).ok()?).ok()
    }
}

/// Makes the build scripts that `command` builds in `sandbox` record which of `sources` they read.
pub fn watch_build_scripts(command: &mut CommandSpec, sandbox: &Sandbox, sources: Vec<Utf8PathBuf>) -> Result<()> {
    let (paths, file) = (sandbox.get_paths().clone(), sandbox.get_scratch_directory().join("watched-sources.json"));
    let list = WatchList { base: paths.base, workspace_root: paths.workspace_root, sources };
    command.set_env(WATCH_LIST_VARIABLE, file.as_str());
    Ok(fs::write(file, serde_json::to_vec(&list)?)?)
}

/// The sources that the scripts with these `OUT_DIR`s have read. `None` if one of them was not observed.
pub fn list_script_inputs(script_directories: &BTreeSet<Utf8PathBuf>) -> Option<BTreeSet<Utf8PathBuf>> {
    let read_record = |directory: &Utf8PathBuf| {
        serde_json::from_slice::<Vec<_>>(&fs::read(directory.with_file_name(READ_SOURCES_FILE)).ok()?).ok()
    };
    Some(script_directories.iter().map(read_record).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The sources whose instrumented `texts` are in one of `executables`, as through `include_str!`.
pub fn list_embedded_sources(executables: &BTreeSet<Utf8PathBuf>, texts: &Edits) -> Result<BTreeSet<Utf8PathBuf>> {
    let texts: Vec<_> = texts.iter().filter_map(|(path, text)| Some((path, text, text.find(SWITCH_MARKER)?))).collect();
    let mut embedded = BTreeSet::new();
    for executable in executables {
        let bytes = map_binary(executable)?;
        for offset in memchr::memmem::find_iter(&bytes, SWITCH_MARKER) {
            let matching = texts.iter().filter(|(_, text, marker_offset)| {
                offset.checked_sub(*marker_offset).is_some_and(|start| bytes[start..].starts_with(text.as_bytes()))
            });
            embedded.extend(matching.map(|(path, ..)| (*path).clone()));
        }
    }
    Ok(embedded)
}

/// The wrapper of rustc for every crate.
pub fn wrap_rustc(rustc: &OsStr, args: &[OsString]) -> Result<i32> {
    let expanded_args = CompilerArgs::expand_argfiles(args);
    let mut command = wrappers::create_rustc_command(rustc, args, &expanded_args);
    // The wrapper of members records those, and a build script's own call of the compiler prints no JSON.
    let is_member = Path::new(rustc).file_stem() == Some(wrappers::WORKSPACE_RUSTC_ALIAS.as_ref());
    if !is_member && expanded_args.contains_arg("--error-format=json") {
        record_compiler(&mut command, Caller::CargoForDependency)?;
    }
    let Some(script) = find_watched_script(&expanded_args) else { return wrappers::exec_wrapped(rustc, &mut command) };
    let status = command.status().with_context(|| format!("cannot start {}", rustc.display()))?;
    if status.success() && script.exists() {
        fs::rename(&script, script.with_file_name(ORIGINAL_SCRIPT_FILE))?;
        write_launcher(&script)?;
    }
    Ok(status.code().unwrap_or(1))
}

/// The executable that rustc writes for `args`, if it is a build script in the sandbox.
fn find_watched_script(args: &CompilerArgs) -> Option<PathBuf> {
    let name = args.find_flag_value("--crate-name")?.to_str().filter(|name| name.starts_with(SCRIPT_PREFIXES[0]))?;
    let suffix = args.find_option_value("extra-filename=").unwrap_or_default();
    let is_local = Path::new(&env::var_os("CARGO_MANIFEST_DIR")?).starts_with(WatchList::read_file()?.base);
    let script = Path::new(args.find_flag_value("--out-dir")?).join([name, suffix, env::consts::EXE_SUFFIX].concat());
    is_local.then_some(script)
}

/// A shell script is far smaller than a copy of this program, and a link would have a stale mtime.
#[cfg(unix)]
fn write_launcher(script: &Path) -> Result<()> {
    // Unlike this program's own path, its alias is the same in every run.
    let alias = env::args().next().unwrap_or_default();
    let words = shlex::try_join([&*alias, SCRIPT_ARGUMENT, &script.to_string_lossy()])?;
    fs::write(script, format!("#!/bin/sh\nexec {words}\n"))?;
    Ok(fs::set_permissions(script, std::os::unix::fs::PermissionsExt::from_mode(0o755))?)
}

#[cfg(not(unix))]
fn write_launcher(script: &Path) -> Result<()> {
    Ok(fs::write(script, fs::read(env::current_exe()?)?)?)
}

/// Runs the build script that is beside `launcher`, and records the sources that it reads.
pub fn run_build_script(launcher: &Path) -> Result<i32> {
    let mut command = Command::new(launcher.with_file_name(ORIGINAL_SCRIPT_FILE));
    let Some(list) = WatchList::read_file() else { return wrappers::exec_wrapped(launcher.as_ref(), &mut command) };
    let package_directory = env::current_dir()?;
    let get_copy = |source: &Utf8Path| normalize_path(list.workspace_root.join(source).as_ref());
    let is_own = |source: &&Utf8PathBuf| {
        get_copy(source).ancestors().find(|it| it.join("Cargo.toml").exists()) == Some(&package_directory)
    };
    // Rustc may be reading the sources of other packages meanwhile.
    let (own_sources, other_sources): (Vec<_>, Vec<_>) = list.sources.iter().partition(is_own);
    let watch = ReadWatch::new(&own_sources.iter().map(|source| get_copy(source)).collect::<Vec<_>>());
    let output = command.env_remove(WATCH_LIST_VARIABLE).stderr(Stdio::inherit()).output()?;
    io::stdout().write_all(&output.stdout)?;
    let own_inputs = watch.take_opened_files().into_iter().map(|index| own_sources[index]);
    // Cargo runs the script again only for the paths that it declares, or for its package if it declares nothing.
    let inputs: Vec<_> = match parse_declared_paths(&String::from_utf8_lossy(&output.stdout)) {
        None => own_inputs.collect(),
        Some(paths) => {
            let paths: Vec<_> = paths.iter().map(|path| resolve_links(&package_directory.join(path))).collect();
            let is_declared = |source: &&Utf8PathBuf| paths.iter().any(|path| get_copy(source).starts_with(path));
            own_inputs.chain(other_sources).filter(is_declared).collect()
        }
    };
    let out_directory = PathBuf::from(env::var_os("OUT_DIR").context("only cargo starts a build script")?);
    fs::write(out_directory.with_file_name(READ_SOURCES_FILE), serde_json::to_vec(&inputs)?)?;
    Ok(output.status.code().unwrap_or(1))
}

/// The `rerun-if-changed` paths in a build script's `output`. `None` if it has no `rerun-if` instruction.
fn parse_declared_paths(output: &str) -> Option<Vec<&str>> {
    let instructions = output.lines().filter_map(|line| line.trim().strip_prefix("cargo:"));
    let conditions: Vec<_> =
        instructions.filter_map(|it| it.trim_start_matches(':').strip_prefix("rerun-if-")).collect();
    (!conditions.is_empty()).then(|| conditions.iter().filter_map(|it| it.strip_prefix("changed=")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_both_forms_of_rerun_instructions() {
        let output = "cargo::rerun-if-changed=src/a.rs\r\ncargo:rerun-if-changed=../b\ncargo:rerun-if-env-changed=CC\n";
        assert_eq!(parse_declared_paths(output), Some(vec!["src/a.rs", "../b"]));
        assert_eq!(parse_declared_paths("cargo:rerun-if-env-changed=CC\n"), Some(Vec::new()));
        assert_eq!(parse_declared_paths("cargo:rustc-cfg=fast\nrerun-if-changed=src\n"), None);
    }
}
