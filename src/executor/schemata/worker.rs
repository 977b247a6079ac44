//! Runs instrumented test binaries in a sandbox that holds the unmutated sources.

use std::collections::{BTreeSet, HashSet};
use std::env;
use std::sync::Arc;

use anyhow::Result;
use tracing::debug;

use super::artifacts::SchemataArtifacts;
use super::channel::{Channel, SwitchMode, get_channel_directory};
use super::statics::StaticTable;
use super::unit_compiler::UnitCompiler;
use crate::executor::failure::FailedRun;
use crate::executor::worker::{Worker, WorkerContext};
use crate::harness::libtest;
use crate::model::expansion::{CompileResult, CompileTask};
use crate::model::indexes::{BinaryIndex, SourceIndex};
use crate::model::resources::{ProcessResult, ProcessStatus, ResourceLimits};
use crate::model::task::{
    Coverage, ListedTest, MutantHit, ProcessKind, TestCommand, TestMode, TestResult, TestTarget, TestTask,
};
use crate::process::CommandSpec;
use crate::sandbox::{Edits, ReadWatch};

const STACK_SIZE_VARIABLE: &str = "RUST_MIN_STACK";
/// The standard library's default for the threads that it starts.
const DEFAULT_STACK_SIZE: u64 = 2 << 20;
/// More than the factor by which instrumentation enlarges a stack frame.
const LARGE_STACK_FACTOR: u64 = 64;

pub struct SchemataWorker<'a> {
    worker: Worker<'a>,
    artifacts: Arc<SchemataArtifacts<'a>>,
    channel: Channel,
    compiler: UnitCompiler,
    /// Created anew after any source was read, since a test may have replaced the file.
    read_watch: Option<ReadWatch>,
    /// Those that have filled their own build caches in this sandbox.
    warm_commands: HashSet<TestCommand>,
    /// The tests that have passed in a fork. `None` stands for a whole binary.
    verified_tests: HashSet<(BinaryIndex, Option<Arc<str>>)>,
}

impl<'a> SchemataWorker<'a> {
    pub fn new(context: &WorkerContext<'a>, artifacts: Arc<SchemataArtifacts<'a>>) -> Result<Self> {
        let mut worker = Worker::new(context, 's', &artifacts.listing, Edits::new())?;
        artifacts.relocation.populate_target_directory(&mut worker.sandbox)?;
        let directory = get_channel_directory(context.inputs.root.get_directory());
        let channel =
            Channel::new(&directory, worker.supervisor.get_process_id(), artifacts.switch_count, artifacts.mark_count)?;
        Ok(Self {
            compiler: UnitCompiler::new(&worker),
            worker,
            artifacts,
            channel,
            read_watch: None,
            warm_commands: HashSet::new(),
            verified_tests: HashSet::new(),
        })
    }

    pub fn list_tests(&mut self, index: BinaryIndex, limits: ResourceLimits) -> Result<Option<Vec<ListedTest>>> {
        let artifacts = self.artifacts.clone();
        let binary = &artifacts.binaries[index];
        let mut command = self.relocate_command(&binary.command, ProcessKind::Forked);
        self.channel.connect_command(command.add_args(libtest::LIST), SwitchMode::Off);
        if self.worker.run_test_command(command, limits)?.status != ProcessStatus::Passed {
            return Ok(None);
        }
        let filters = self.worker.read_test_list()?;
        let filters = binary.tests.get_or_init(|| filters).iter();
        Ok(Some(filters.map(|it| ListedTest { filter: it.clone(), name: binary.format_test_name(Some(it)) }).collect()))
    }

    pub fn compile_unit(&mut self, task: &CompileTask) -> Result<CompileResult> {
        self.compiler.compile_unit(&mut self.worker, &self.channel, &self.artifacts, task)
    }

    pub fn run_tests(&mut self, task: &TestTask) -> Result<TestResult> {
        if task.source_access.runs_compiler {
            self.warm_up_commands(task)?;
        }
        let patched_mutant = match task.mode {
            TestMode::Mutated(mutant) if task.source_access.reads_mutated_file => Some(mutant),
            _ => None,
        };
        if patched_mutant.is_some() {
            self.worker.apply_patch(patched_mutant)?;
        }
        if task.mode == TestMode::RecordCoverage {
            self.watch_sources()?;
        }
        let result = self.run_commands(task);
        let changed_files = self.worker.sandbox.restore_files()?;
        if patched_mutant.is_some() {
            self.worker.apply_patch(None)?;
        }
        self.channel.check_connections()?;
        Ok(TestResult { changed_files, ..result? })
    }

    fn warm_up_commands(&mut self, task: &TestTask) -> Result<()> {
        let commands: Vec<_> =
            task.commands.iter().filter(|&it| self.warm_commands.insert(it.clone())).cloned().collect();
        if !commands.is_empty() {
            let limits = self.worker.inputs.unmeasured_limits.clone();
            self.run_commands(&TestTask { commands, mode: TestMode::Unmutated, limits, ..task.clone() })?;
            self.worker.sandbox.restore_files()?;
        }
        Ok(())
    }

    fn watch_sources(&mut self) -> Result<()> {
        if self.read_watch.is_none() {
            // Otherwise a test that builds the sources could find its last build fresh, and open none of them.
            self.worker.sandbox.touch_sources()?;
            self.worker.sandbox.restore_files()?;
            self.read_watch = Some(ReadWatch::new(&self.worker.list_source_copies()));
        }
        Ok(())
    }

    fn run_commands(&mut self, task: &TestTask) -> Result<TestResult> {
        self.worker.reset_external_state()?;
        let mut result = self.run_binary(task, &task.commands[0])?;
        for command in &task.commands[1..] {
            if result.failure.is_some() {
                break;
            }
            let (usage, observed, units) = (result.process.usage, result.observed, result.code_units);
            result = self.run_binary(task, command)?;
            result.process.usage = usage.add_sequential(result.process.usage);
            result.observed |= observed;
            result.code_units.union_with(&units);
        }
        Ok(result)
    }

    fn run_binary(&mut self, task: &TestTask, TestCommand { target, filters }: &TestCommand) -> Result<TestResult> {
        let TestTarget::Binary(index) = *target else { unreachable!("a task has the targets of one engine") };
        let (artifacts, inputs) = (self.artifacts.clone(), self.worker.inputs);
        let binary = &artifacts.binaries[index];
        let combined_switches = Vec::from_iter(task.combined_mutants.iter().map(|mutant| artifacts.switches[mutant]));
        let replacements = self.compiler.list_replacements(&artifacts, index, task.mode);
        let is_replaced = replacements.iter().any(|(path, _)| *path == binary.command.program);
        let static_table = match is_replaced {
            true => &StaticTable::Unknown,
            false => artifacts.get_static_table(index, inputs.cargo.inputs.workspace)?,
        };
        let mode = match task.mode {
            TestMode::HigherOrder => SwitchMode::HigherOrder(&combined_switches),
            TestMode::Unmutated => SwitchMode::Off,
            TestMode::RecordCoverage => SwitchMode::Recording,
            TestMode::Traced(mutant) => SwitchMode::Traced(artifacts.switches[&mutant]),
            TestMode::Mutated(mutant) => SwitchMode::On(artifacts.switches[&mutant]),
        };
        let test_keys =
            filters.iter().cloned().map(Some).chain(filters.is_empty().then_some(None)).map(|it| (index, it));
        let process_kind = match task.process {
            // A fork server has loaded the original binary.
            ProcessKind::Forked | ProcessKind::ForkedIfVerified if is_replaced => ProcessKind::Fresh,
            ProcessKind::ForkedIfVerified if test_keys.clone().all(|key| self.verified_tests.contains(&key)) => {
                ProcessKind::Forked
            }
            kind => kind,
        };
        let tests = if filters.is_empty() { binary.tests.get().map_or(&[][..], Vec::as_slice) } else { filters };
        let mut command = self.relocate_command(&binary.create_command(filters), process_kind);
        self.channel.connect_command(&mut command, mode);
        self.channel.watch_statics(static_table)?;
        for (path, replacement) in &replacements {
            artifacts.relocation.replace_executable(path, Some(replacement), self.worker.sandbox.get_paths())?;
        }
        let process = self.worker.run_test_command(command, task.limits.clone());
        for (path, _) in &replacements {
            artifacts.relocation.replace_executable(path, None, self.worker.sandbox.get_paths())?;
        }
        let process = process?;
        let status = match process.status {
            ProcessStatus::Passed if binary.should_panic => ProcessStatus::Failed,
            ProcessStatus::Failed if binary.should_panic => ProcessStatus::Passed,
            status => status,
        };
        let mut result = TestResult::new(ProcessResult { status, ..process });
        result.statics = self.channel.read_static_changes(static_table);
        static_table.remove_test_locals(&mut result.statics, &binary.get_crate_name(), tests);
        result.code_units = self.channel.read_entries();
        artifacts.code_units.add_static_units(index, tests, &mut result.code_units);
        match mode {
            SwitchMode::Off | SwitchMode::HigherOrder(_) => {}
            SwitchMode::On(switch) => result.observed = self.channel.get_observed_values(switch),
            SwitchMode::Traced(_) => result.coverage = self.read_coverage()?,
            SwitchMode::Recording => {
                result.coverage = self.read_coverage()?;
                let (test, statics) =
                    (filters.first().map(|it| &**it), static_table.list_changed_names(&result.statics));
                debug!(test = &*binary.format_test_name(test), hit_count = result.coverage.hits.len(), ?statics, cpu = ?process.usage.cpu, "baseline: {status:?}");
            }
        }
        if process.usage.processes > 1 {
            artifacts.relocation.undo_nested_builds(self.worker.sandbox.get_paths())?;
        }
        if status != ProcessStatus::Passed {
            let run = FailedRun { target: *target, mode: task.mode, output: &self.worker.read_output()?, tests };
            result.failure = Some(run.describe_failure(&inputs.redactor, |test| binary.format_test_name(test)));
        } else if process_kind == ProcessKind::Forked {
            self.verified_tests.extend(test_keys);
        }
        Ok(result)
    }

    fn read_coverage(&mut self) -> Result<Coverage> {
        let hits = self.channel.read_hits().into_iter().filter_map(|hit| {
            let mutant = *self.artifacts.mutants.get(&hit.switch)?;
            let observed =
                hit.observed.compare_with_constant(&self.worker.inputs.cargo.inputs.mutants[mutant.0].change);
            Some(MutantHit { mutant, hit_count: hit.hit_count, observed })
        });
        let operands = self.channel.read_operands().filter_map(|(mut switches, pair)| {
            Some((*switches.find_map(|switch| self.artifacts.mutants.get(&switch))?, pair))
        });
        let operands = operands.collect();
        let hits: Vec<_> = hits.collect();
        let read_sources: BTreeSet<_> =
            self.read_watch.iter().flat_map(ReadWatch::take_opened_files).map(SourceIndex).collect();
        self.read_watch.take_if(|_| !read_sources.is_empty());
        let is_ignored = hits.is_empty() && libtest::has_no_passed_test(&self.worker.read_output()?);
        Ok(Coverage { hits, operands, read_sources, is_ignored })
    }

    fn relocate_command(&self, command: &CommandSpec, process: ProcessKind) -> CommandSpec {
        let runner = &self.worker.inputs.cargo.toolchain.runner;
        let layout = (process == ProcessKind::Forked && runner.is_empty()).then_some(0);
        let mut command = self.artifacts.relocation.relocate_command(command, self.worker.sandbox.get_paths(), layout);
        if process == ProcessKind::LargeStack {
            let value =
                command.env.get(STACK_SIZE_VARIABLE).cloned().unwrap_or_else(|| env::var(STACK_SIZE_VARIABLE).ok());
            let stack_size = value.and_then(|value| value.parse().ok()).unwrap_or(DEFAULT_STACK_SIZE);
            command.set_env(STACK_SIZE_VARIABLE, stack_size.saturating_mul(LARGE_STACK_FACTOR).to_string());
        }
        self.worker.prepend_runner(command)
    }
}
