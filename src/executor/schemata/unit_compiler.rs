//! Compiles units of the instrumented build again, with a mutant active in their procedural macros.

use std::collections::BTreeSet;
use std::fs;
use std::io::BufRead;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

use super::artifacts::SchemataArtifacts;
use super::channel::{Channel, SwitchMode};
use crate::executor::worker::Worker;
use crate::harness::libtest;
use crate::model::expansion::{CompileResult, CompileStatus, CompileTask, UnitKind};
use crate::model::indexes::{BinaryIndex, MutantIndex, UnitIndex};
use crate::model::resources::ProcessStatus;
use crate::model::task::TestMode;
use crate::protocol::EXPANSIONS_UNCHANGED;
use crate::workspace::files::remove_path;

/// An error with one of these may come from a switch, or from a constant or `const fn` that was deferred to run time.
const INSTRUMENTATION_MARKERS: [&str; 3] = ["__mutate", "LateConst", "E0015"];
/// Rustc prints this only if it ends with errors, and not if it crashes.
const DOCTEST_ERROR_MARKER: &str = "error: aborting due to";
const MAX_ERROR_COUNT: usize = 5;

/// A worker's outputs for the last mutant that it compiled.
pub struct UnitCompiler {
    directory: Utf8PathBuf,
    mutant: Option<MutantIndex>,
    changed_units: BTreeSet<UnitIndex>,
}

impl UnitCompiler {
    pub fn new(worker: &Worker<'_>) -> Self {
        Self { directory: worker.sandbox.get_scratch_directory().join("units"), mutant: None, changed_units: [].into() }
    }

    fn get_output_directory(&self, unit: UnitIndex) -> Utf8PathBuf {
        self.directory.join(unit.0.to_string())
    }

    pub fn compile_unit(
        &mut self,
        worker: &mut Worker<'_>,
        channel: &Channel,
        artifacts: &SchemataArtifacts<'_>,
        task: &CompileTask,
    ) -> Result<CompileResult> {
        let CompileTask { unit: index, mutant, is_check_only, .. } = *task;
        if self.mutant.replace(mutant) != Some(mutant) {
            self.changed_units.clear();
        }
        self.changed_units.remove(&index);
        let (unit, directory, switch) =
            (&artifacts.units[index], self.get_output_directory(index), artifacts.switches[&mutant]);
        remove_path(directory.as_ref())?;
        fs::create_dir_all(&directory)?;
        let replaced =
            self.changed_units.iter().map(|&it| (&artifacts.units[it].record, self.get_output_directory(it)));
        let mut command = match unit.is_compiled_again() {
            true => unit.record.create_compile_command(&directory, &Vec::from_iter(replaced), is_check_only),
            false => unit.record.create_expansion_command(),
        };
        channel.connect_command(&mut command, SwitchMode::On(switch));
        let has_changed_dependency = unit.dependencies.iter().any(|it| self.changed_units.contains(it));
        channel.set_expected_digest(unit.digest.filter(|_| !has_changed_dependency));
        let process = worker.run_command(command, task.limits.clone())?;
        channel.check_connections()?;
        let errors = read_errors(worker.supervisor.open_output()?);
        let is_own_error = |error: &Diagnostic| {
            let text = error.rendered.as_deref().unwrap_or_default();
            error.level == DiagnosticLevel::Error && !may_come_from_instrumentation(text)
        };
        let is_unchanged = channel.get_expansion_flags() & EXPANSIONS_UNCHANGED != 0;
        let status = match process.status {
            ProcessStatus::Exceeded(limit) => CompileStatus::Exceeded(limit),
            _ if is_unchanged && (errors.is_empty() || !unit.is_compiled_again()) => CompileStatus::Unchanged,
            _ if !errors.iter().all(is_own_error) => CompileStatus::Inconclusive,
            _ if !errors.is_empty() && unit.get_kind() == UnitKind::MergedDoctests => {
                check_doctests_separately(worker, channel, artifacts, task)?
            }
            _ if !errors.is_empty() => {
                let text: String = errors.into_iter().filter_map(|it| it.rendered).take(MAX_ERROR_COUNT).collect();
                CompileStatus::Rejected(worker.inputs.redactor.create_short_excerpt(&text))
            }
            // A macro that calls `exit(0)` leaves no output.
            ProcessStatus::Passed if has_output(&directory)? => {
                self.changed_units.extend((!is_check_only).then_some(index));
                CompileStatus::Changed
            }
            _ => CompileStatus::Inconclusive,
        };
        Ok(CompileResult { status, observed: channel.get_observed_values(switch), cpu: process.usage.cpu })
    }

    /// Each executable of the instrumented build that the mutant of `mode` has changed and that a run of `binary` may
    /// start, with its replacement.
    pub fn list_replacements<'a>(
        &self,
        artifacts: &'a SchemataArtifacts<'_>,
        binary: BinaryIndex,
        mode: TestMode,
    ) -> Vec<(&'a Utf8Path, Utf8PathBuf)> {
        let units = self.changed_units.iter().filter(|&&it| {
            self.mutant.map(TestMode::Mutated) == Some(mode) && artifacts.units[it].binaries.contains(&binary)
        });
        let replacements = units.flat_map(|&index| {
            let unit = &artifacts.units[index];
            let output = unit.record.get_executable_path(&self.get_output_directory(index));
            unit.executables.iter().map(move |path| (path.as_path(), output.clone()))
        });
        replacements.collect()
    }
}

/// Merging may be the cause of the errors in the unit of `task`, and `cargo test` would then compile each doctest alone.
fn check_doctests_separately(
    worker: &mut Worker<'_>,
    channel: &Channel,
    artifacts: &SchemataArtifacts<'_>,
    task: &CompileTask,
) -> Result<CompileStatus> {
    let bundle = &artifacts.units[task.unit].record;
    let Some(rustdoc) = artifacts.units.iter().find(|it| it.record.is_rustdoc_of(bundle)) else {
        return Ok(CompileStatus::Inconclusive);
    };
    let mut command = rustdoc.record.create_doctest_check_command();
    channel.connect_command(&mut command, SwitchMode::On(artifacts.switches[&task.mutant]));
    let status = worker.run_command(command, task.limits.clone())?.status;
    let output = worker.read_output()?;
    let is_own_error =
        |printed: &&str| printed.contains(DOCTEST_ERROR_MARKER) && !may_come_from_instrumentation(printed);
    let printed = libtest::parse_failures(&output).map(|(_, printed)| printed).find(is_own_error);
    Ok(match printed.filter(|_| status == ProcessStatus::Failed) {
        Some(printed) => CompileStatus::Rejected(worker.inputs.redactor.create_short_excerpt(printed)),
        None => CompileStatus::Inconclusive,
    })
}

fn may_come_from_instrumentation(error: &str) -> bool {
    INSTRUMENTATION_MARKERS.iter().any(|marker| error.contains(marker))
}

fn read_errors(output: impl BufRead) -> Vec<Diagnostic> {
    let messages = output.split(b'\n').map_while(Result::ok).filter_map(|line| serde_json::from_slice(&line).ok());
    messages.filter(|it: &Diagnostic| matches!(it.level, DiagnosticLevel::Error | DiagnosticLevel::Ice)).collect()
}

fn has_output(directory: &Utf8Path) -> Result<bool> {
    Ok(directory.read_dir_utf8()?.flatten().any(|entry| entry.path().extension() != Some("d")))
}
