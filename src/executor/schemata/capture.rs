//! Records how cargo would start each test, by being its target runner, and keeps the doctests'
//! binaries so that they are compiled once.

use std::collections::BTreeMap;
use std::env;
use std::fs;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::runner::{
    CAPTURE_DIRECTORY_VARIABLE, CAPTURE_MARKER, INNER_RUNNER_VARIABLE, RUSTDOC_BINARY_VARIABLE, RUSTDOC_INDEX_VARIABLE,
    binary_contains, read_environment,
};
use crate::cargo::Cargo;
use crate::cargo::doctests::DoctestMode;
use crate::cargo::wrappers::RUNNER_ALIAS;
use crate::harness::libtest;
use crate::process::CommandSpec;
use crate::sandbox::Sandbox;
use crate::workspace::files::remove_path;

pub struct Captured {
    pub command: CommandSpec,
    /// `None` for the binaries of test targets.
    pub doctest: Option<Doctest>,
}

pub struct Doctest {
    pub name: String,
    pub should_panic: bool,
}

/// It is never saved, since the records in it contain the environment.
pub fn get_capture_directory(sandbox: &Sandbox) -> Utf8PathBuf {
    sandbox.get_scratch_directory().join("doctests")
}

/// The variables that make a cargo command record its tests in the capture directory instead of running them.
pub fn prepare_capture_variables(
    cargo: &Cargo<'_>,
    sandbox: &Sandbox,
    mode: DoctestMode,
) -> Result<BTreeMap<String, Option<String>>> {
    let directory = &get_capture_directory(sandbox);
    remove_path(directory.as_std_path())?;
    fs::create_dir_all(directory)?;
    let mut command = CommandSpec::default();
    cargo.wrap_rustdoc_in(&mut command, mode);
    // Cargo splits this variable at spaces, so the runner is found through PATH.
    for target in &cargo.toolchain.targets {
        command
            .set_env(&format!("CARGO_TARGET_{}_RUNNER", target.to_uppercase().replace(['-', '.'], "_")), RUNNER_ALIAS);
    }
    let mut sandbox_command = CommandSpec::default();
    sandbox.apply_environment(&mut sandbox_command);
    let path = sandbox_command.env.remove("PATH").flatten().map(Into::into).or(env::var_os("PATH")).unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).chain([cargo.alias_directory.clone().into()]))?;
    command.set_env("PATH", path.to_string_lossy()).set_env(CAPTURE_DIRECTORY_VARIABLE, directory.as_str());
    command.set_env(INNER_RUNNER_VARIABLE, serde_json::to_string(&cargo.toolchain.runner)?);
    // On the same file system, a doctest's binary is kept by a hard link.
    command.set_env("TMPDIR", directory.as_str());
    command.set_env(libtest::CAPTURING.0, libtest::CAPTURING.1);
    Ok(command.env)
}

/// Whether a doctest, or rustdoc itself, failed for a reason other than the runner.
pub fn has_doctest_failure(output: &str) -> bool {
    let by_crate = output.split("   Doc-tests ").skip(1);
    by_crate.clone().any(|section| !section.contains("test result: "))
        || by_crate.flat_map(libtest::parse_failures).any(|(_, printed)| !printed.contains(CAPTURE_MARKER))
}

/// Reads and removes the records. Variables that are `is_internal` are hidden from tests.
pub fn collect_commands(
    directory: &Utf8Path,
    output: &str,
    is_internal: impl Fn(&str) -> bool,
) -> Result<Vec<Captured>> {
    let names: BTreeMap<_, _> = libtest::parse_failures(output)
        .filter_map(|(name, printed)| Some((printed.split_once(CAPTURE_MARKER)?.1.lines().next()?, name)))
        .collect();
    let inherited = read_environment();
    let mut captured = Vec::new();
    for entry in directory.read_dir_utf8()? {
        let entry = entry?;
        if entry.path().extension() != Some("json") {
            continue;
        }
        let mut command: CommandSpec = serde_json::from_slice(&fs::read(entry.path())?)?;
        fs::remove_file(entry.path())?;
        command.env.retain(|name, value| {
            inherited.get(name) != Some(value)
                && !is_internal(name)
                && !name.starts_with("CARGO_MUTATE_")
                && name != RUSTDOC_BINARY_VARIABLE
        });
        let doctest =
            Utf8Path::new(&command.program).starts_with(directory).then(|| match names.get(entry.file_name()) {
                Some(name) => Doctest { name: (*name).to_owned(), should_panic: false },
                None => Doctest { name: String::new(), should_panic: true },
            });
        captured.push(Captured { command, doctest });
    }
    captured.sort_by_cached_key(|it| {
        let index = it.command.env.get(RUSTDOC_INDEX_VARIABLE).and_then(|it| it.as_ref()?.parse::<usize>().ok());
        (
            it.doctest.as_ref().map(|doctest| doctest.name.clone()),
            it.command.program.clone(),
            index,
            it.command.args.clone(),
        )
    });
    name_should_panic_doctests(&mut captured, output)?;
    Ok(captured)
}

/// The runner's failure passed for these, so rustdoc printed no marker.
fn name_should_panic_doctests(captured: &mut [Captured], output: &str) -> Result<()> {
    let section = output.split_once("   Doc-tests ").map_or("", |(_, rest)| rest);
    let passed =
        libtest::parse_results(section).filter(|(name, result)| *result == "ok" && !name.contains(") - compile"));
    let mut names: Vec<_> = passed.map(|(name, _)| name).collect();
    names.sort_unstable();
    for Captured { command, doctest } in captured {
        let Some(doctest) = doctest.as_mut().filter(|doctest| doctest.should_panic) else { continue };
        let mut found = None;
        for (index, name) in names.iter().enumerate() {
            // A merged binary numbers its doctests in the order of their names.
            let is_merged = command.env.contains_key(RUSTDOC_INDEX_VARIABLE);
            let marker = if is_merged { libtest::strip_should_panic(name).to_owned() } else { get_symbol_prefix(name) };
            if binary_contains(command.program.as_ref(), &marker)? {
                found = Some(index);
                break;
            }
        }
        doctest.name = found
            .map_or("a doctest that should panic", |index| libtest::strip_should_panic(names.remove(index)))
            .to_owned();
    }
    Ok(())
}

/// How the function that rustdoc wraps around `FILE - ITEM (line N)` begins.
fn get_symbol_prefix(doctest: &str) -> String {
    let file = doctest.split(" - ").next().unwrap_or_default().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let line = doctest.rsplit("(line ").next().and_then(|rest| rest.split(')').next()).unwrap_or_default();
    format!("_doctest_main_{file}_{line}_")
}
