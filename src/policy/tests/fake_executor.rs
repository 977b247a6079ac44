//! An executor that simulates a [`FakeProject`], and logs each task.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use fixedbitset::FixedBitSet;

use super::fake_project::{Behavior, Call, FakeBinary, FakeProject, StaticVisibility, from_millis};
use crate::model::expansion::{CompileResult, CompileTask};
use crate::model::indexes::{MutantIndex, SourceIndex, WorkerIndex};
use crate::model::operands::OperandValue;
use crate::model::resources::{ExceededLimit, ProcessResult, ProcessStatus, ResourceUsage};
use crate::model::statics::StaticChanges;
use crate::model::task::{
    BuildResult, BuildStatus, Coverage, FailureKind, FailureOutput, Isolation, ListedTest, MutantHit, ProcessKind,
    SchemataBuild, SchemataResult, Task, TaskResult, TestCommand, TestMode, TestResult, TestTarget, TestTask,
};
use crate::model::verdict::ObservedValues;
use crate::policy::{Executor, ExecutorEvent};

const STARTUP_CPU: Duration = Duration::from_millis(1);

pub struct LoggedTask {
    pub worker: usize,
    pub task: Task,
    /// Such as `m0 a,b exclusive fresh: fail`, for mutant 0 with the tests `a` and `b`.
    pub description: String,
    pub start: Duration,
    pub end: Duration,
    pub has_passed: bool,
}

pub struct FakeExecutor<'a> {
    project: &'a FakeProject,
    now: Duration,
    /// With each task's index in `log`; no result if it was cancelled.
    running_tasks: Vec<(usize, Option<TaskResult>)>,
    stops: VecDeque<(Duration, fn() -> ExecutorEvent)>,
    built_mutants: HashMap<usize, Option<usize>>,
    has_merged_doctests: bool,
    run_counts: HashMap<(String, Option<usize>, bool), usize>,
    random: fastrand::Rng,
    pub log: Vec<LoggedTask>,
}

impl<'a> FakeExecutor<'a> {
    pub fn new(project: &'a FakeProject) -> Self {
        Self {
            project,
            now: Duration::ZERO,
            running_tasks: Vec::new(),
            stops: project.stops.iter().copied().collect(),
            built_mutants: HashMap::new(),
            has_merged_doctests: false,
            run_counts: HashMap::new(),
            random: fastrand::Rng::with_seed(project.seed.unwrap_or(0)),
            log: Vec::new(),
        }
    }

    fn count_run(&mut self, name: &str, mutant: Option<usize>, is_recording: bool) -> usize {
        let count = self.run_counts.entry((name.into(), mutant, is_recording)).or_default();
        *count += 1;
        *count - 1
    }

    fn build_schemata(&mut self, may_merge_doctests: bool) -> SchemataResult {
        let project = self.project;
        self.has_merged_doctests = may_merge_doctests && project.can_merge_doctests;
        let build = SchemataBuild {
            placements: project.placements.clone().into(),
            binaries: project.binaries.iter().map(|binary| binary.info.clone()).collect(),
            units: project.units.clone().into(),
            build_usage: ResourceUsage { cpu: from_millis(2000), ..ResourceUsage::default() },
            capture_usage: project
                .captures_doctests
                .then(|| ResourceUsage { cpu: from_millis(700), ..Default::default() }),
            has_merged_doctests: self.has_merged_doctests,
            is_optimized: project.is_optimized,
            digests: project.digests.clone(),
        };
        if project.is_instrumentable { SchemataResult::Built(build) } else { SchemataResult::Unsupported }
    }

    fn run_tests(&mut self, worker: usize, task: &TestTask) -> TestResult {
        let mut result = TestResult {
            process: ProcessResult { status: ProcessStatus::Passed, usage: ResourceUsage::default() },
            failure: None,
            coverage: Coverage::default(),
            observed: ObservedValues::empty(),
            statics: StaticChanges::Unknown,
            changed_files: false,
            code_units: FixedBitSet::new(),
        };
        let mut earlier_tests = Vec::new();
        for command in &task.commands {
            let binaries = self.project.binaries.iter().enumerate().filter(|(index, binary)| match command.target {
                TestTarget::Binary(selected) => selected.0 == *index,
                stage => binary.info.is_doctest == (stage == TestTarget::CargoDoctests),
            });
            for (_, binary) in binaries {
                if result.failure.is_none() {
                    self.run_binary(worker, task, command, binary, &mut earlier_tests, &mut result);
                }
            }
        }
        result
    }

    fn run_binary(
        &mut self,
        worker: usize,
        task: &TestTask,
        command: &TestCommand,
        binary: &FakeBinary,
        earlier_tests: &mut Vec<String>,
        result: &mut TestResult,
    ) {
        let mutant =
            if let TestMode::Mutated(mutant) | TestMode::Traced(mutant) = task.mode { Some(mutant.0) } else { None };
        let (is_instrumented, is_recording) = (
            matches!(command.target, TestTarget::Binary(_)) && task.process != ProcessKind::Patched,
            matches!(task.mode, TestMode::RecordCoverage | TestMode::Traced(_)),
        );
        assert!(is_instrumented || self.built_mutants.get(&worker) == Some(&mutant), "the worker has another build");
        let (mut workspace, mut dependencies, mut passed_filters) =
            (FixedBitSet::new(), FixedBitSet::new(), Vec::new());
        let (mut failure, usage) = (None, &mut result.process.usage);
        usage.cpu += STARTUP_CPU;
        for test in binary
            .tests
            .iter()
            .filter(|it| command.filters.is_empty() || command.filters.iter().any(|filter| **filter == *it.name))
        {
            result.coverage.is_ignored = test.is_ignored;
            if test.is_ignored && test.reached.is_empty() {
                continue;
            }
            let behavior = (test.behavior)(&Call {
                mutant,
                combined_mutants: &task.combined_mutants,
                is_recording,
                is_instrumented,
                merges_doctests: if is_instrumented { self.has_merged_doctests } else { task.merges_doctests },
                process: task.process,
                worker,
                repeat_count: self.count_run(&test.name, mutant, is_recording),
                earlier_tests,
                is_overlapped: self
                    .running_tasks
                    .iter()
                    .any(|(index, _)| matches!(self.log[*index].task, Task::Test(_))),
                random: self.random.f64(),
            });
            earlier_tests.push(test.name.clone());
            if is_instrumented {
                result.code_units.extend(test.units.iter().copied());
            }
            usage.cpu += test.cpu;
            usage.wrote_outside_output |= test.has_external_state;
            usage.processes = usage.processes.max(1 + usize::from(test.starts_process));
            let mut reached = test.reached.clone();
            match behavior {
                Behavior::Compute(time) => usage.cpu += time,
                Behavior::Sleep(time) => usage.idle += time,
                Behavior::ChangeStatic(index) => workspace.grow_and_insert(index),
                Behavior::ChangeDependencyStatic(index) => dependencies.grow_and_insert(index),
                Behavior::ChangeFiles => result.changed_files = true,
                Behavior::Reach(mutant) => reached.push(mutant),
                Behavior::Enter(unit) | Behavior::FailIn(unit) => result.code_units.grow_and_insert(unit),
                Behavior::SpinIn(unit) => {
                    result.code_units.grow_and_insert(unit);
                    usage.cpu += task.limits.cpu;
                }
                Behavior::Pass | Behavior::Fail | Behavior::FailAt(_) | Behavior::FailWith(_) | Behavior::Exceed(_) => {
                }
            }
            if mutant.is_some_and(|mutant| reached.contains(&mutant)) {
                result.observed = ObservedValues::TRUE;
            }
            for mutant in reached.into_iter().filter(|_| is_recording) {
                let pair = [Some(OperandValue::Integer(7)), None];
                result.coverage.operands.extend(test.sampled.contains(&mutant).then_some((MutantIndex(mutant), pair)));
                let observed = match test.conditions.iter().find(|(condition, _)| *condition == mutant) {
                    Some(&(_, values)) => values,
                    None if test.uninfected.contains(&mutant) => ObservedValues::SAME,
                    None => ObservedValues::DIFFERENT,
                };
                result.coverage.hits.push(MutantHit { mutant: MutantIndex(mutant), hit_count: 1, observed });
            }
            result
                .coverage
                .read_sources
                .extend(test.read_sources.iter().filter(|_| is_recording).map(|&it| SourceIndex(it)));
            let (max_cpu, max_idle) = (task.limits.cpu.min(task.limits.wall), task.limits.idle.min(task.limits.wall));
            let (status, line, kind) = match behavior {
                _ if usage.cpu > max_cpu => (ProcessStatus::Exceeded(ExceededLimit::Cpu), 0, FailureKind::Ordinary),
                _ if usage.idle > max_idle => (ProcessStatus::Exceeded(ExceededLimit::Idle), 0, FailureKind::Ordinary),
                Behavior::Fail | Behavior::FailIn(_) => (ProcessStatus::Failed, 1, FailureKind::Ordinary),
                Behavior::FailAt(line) => (ProcessStatus::Failed, line, FailureKind::Ordinary),
                Behavior::FailWith(kind) => (ProcessStatus::Failed, 0, kind),
                Behavior::Exceed(limit) => (ProcessStatus::Exceeded(limit), 0, FailureKind::Ordinary),
                _ => {
                    passed_filters.push(test.name.as_str().into());
                    continue;
                }
            };
            (usage.cpu, usage.idle) = (usage.cpu.min(max_cpu), usage.idle.min(max_idle));
            failure.get_or_insert((test, status, line, kind));
            if status != ProcessStatus::Failed {
                break;
            }
        }
        usage.wall = usage.cpu + usage.idle;
        result.statics = match binary.statics {
            StaticVisibility::Observed => StaticChanges::Observed { workspace, dependencies },
            StaticVisibility::Unknown => StaticChanges::Unknown,
            StaticVisibility::NotInstrumented => StaticChanges::NotInstrumented,
        };
        if let Some((test, status, line, kind)) = failure {
            let (name, location) = (test.name.as_str(), format!("line {line}"));
            let (filter, excerpt) = (Some(name.into()), format!("{name} panicked"));
            result.process.status = status;
            result.failure = Some(FailureOutput {
                target: command.target,
                filter,
                name: name.into(),
                passed_filters,
                location,
                excerpt,
                kind,
            });
        }
    }

    fn describe_tests(&self, task: &TestTask, status: ProcessStatus) -> String {
        let mode = match task.mode {
            TestMode::Unmutated => "unmutated".to_owned(),
            TestMode::RecordCoverage => "record".to_owned(),
            TestMode::Traced(mutant) => format!("trace m{}", mutant.0),
            TestMode::Mutated(mutant) => format!("m{}", mutant.0),
            TestMode::HigherOrder => format!("combined {}", task.combined_mutants.len()),
        };
        let commands = task.commands.iter().map(|command| match command.target {
            TestTarget::Binary(binary) if command.filters.is_empty() => {
                self.project.binaries[binary.0].info.name.to_string()
            }
            TestTarget::Binary(_) => command.filters.join(","),
            TestTarget::CargoTests => "tests".into(),
            TestTarget::CargoDoctests => if task.merges_doctests { "merged-doctests" } else { "doctests" }.into(),
        });
        let isolation = match task.isolation {
            Isolation::Concurrent => "",
            Isolation::Serial => " serial",
            Isolation::Exclusive => " exclusive",
        };
        let process = match task.process {
            ProcessKind::Forked => "",
            // No test is known to have passed in a fork.
            ProcessKind::Fresh | ProcessKind::ForkedIfVerified => " fresh",
            ProcessKind::Patched => " patched",
            ProcessKind::LargeStack => " large-stack",
        };
        let outcome = match status {
            ProcessStatus::Passed => "pass".to_owned(),
            ProcessStatus::Failed => "fail".to_owned(),
            ProcessStatus::Exceeded(ExceededLimit::Idle) => format!("idle {:?}", task.limits.idle),
            ProcessStatus::Exceeded(_) => format!("cpu {:?}", task.limits.cpu.min(task.limits.wall)),
        };
        format!("{mode} {}{isolation}{process}: {outcome}", commands.collect::<Vec<_>>().join("+"))
    }
}

impl Executor for FakeExecutor<'_> {
    fn start_task(&mut self, WorkerIndex(worker): WorkerIndex, task: Task) {
        assert!(
            self.running_tasks.iter().all(|(index, _)| self.log[*index].worker != worker),
            "worker {worker} is busy"
        );
        assert!(self.log.len() < 20_000, "the policy does not terminate");
        let (result, description, duration) = match &task {
            Task::BuildSchemata { may_merge_doctests } => (
                TaskResult::Schemata(self.build_schemata(*may_merge_doctests)),
                "schemata".to_owned(),
                from_millis(1000),
            ),
            Task::Build { mutant, limits } => {
                let mutant = mutant.map(|mutant| mutant.0);
                let (status, cpu) = (self.project.build)(mutant, self.count_run("build", mutant, false));
                let status = if cpu > limits.cpu { BuildStatus::ExceededLimit } else { status };
                let usage = ResourceUsage { cpu: cpu.min(limits.cpu), ..ResourceUsage::default() };
                self.built_mutants.insert(worker, mutant);
                let description = mutant.map_or("build unmutated".to_owned(), |mutant| format!("build m{mutant}"));
                (TaskResult::Build(BuildResult { status, usage }), description, usage.cpu)
            }
            &Task::CompileUnit(CompileTask { unit, mutant, is_check_only, .. }) => {
                let (status, cpu) = ((self.project.compile)(unit.0, mutant.0), from_millis(100));
                let result = CompileResult { status, cpu, observed: ObservedValues::FALSE };
                (
                    TaskResult::Compile(result),
                    format!("{} u{} m{}", if is_check_only { "check" } else { "compile" }, unit.0, mutant.0),
                    cpu,
                )
            }
            Task::ListTests { binary, .. } => {
                let binary = &self.project.binaries[binary.0];
                let tests = binary
                    .tests
                    .iter()
                    .map(|it| ListedTest { filter: it.name.as_str().into(), name: it.name.as_str().into() });
                (TaskResult::TestList(Some(tests.collect())), format!("list {}", binary.info.name), STARTUP_CPU)
            }
            Task::Test(test) => {
                let result = self.run_tests(worker, test);
                let ProcessResult { status, usage } = result.process;
                (TaskResult::Test(result), self.describe_tests(test, status), usage.wall)
            }
        };
        let delay = self.project.seed.map_or(Duration::ZERO, |_| duration.mul_f64(4.0 * self.random.f64()));
        let has_passed = description.ends_with("pass");
        self.running_tasks.push((self.log.len(), Some(result)));
        self.log.push(LoggedTask {
            worker,
            task,
            description,
            start: self.now,
            end: self.now + duration + delay,
            has_passed,
        });
    }

    fn cancel_task(&mut self, worker: WorkerIndex) {
        let (index, result) =
            self.running_tasks.iter_mut().find(|(index, _)| self.log[*index].worker == worker.0).unwrap();
        // A task that is about to end delivers its result in spite of the cancellation.
        if self.log[*index].end > self.now + from_millis(3) {
            let task = &mut self.log[*index];
            (*result, task.end, task.has_passed) = (None, self.now + from_millis(3), false);
            task.description += " (cancelled)";
        }
    }

    fn wait_for_event(&mut self) -> anyhow::Result<ExecutorEvent> {
        let next = (0..self.running_tasks.len())
            .min_by_key(|&it| self.log[self.running_tasks[it].0].end)
            .expect("a task is running");
        let task = &self.log[self.running_tasks[next].0];
        if let Some((time, create_event)) = self.stops.pop_front_if(|(time, _)| *time < task.end) {
            self.now = self.now.max(time);
            return Ok(create_event());
        }
        self.now = task.end;
        Ok(match self.running_tasks.remove(next).1 {
            Some(result) => ExecutorEvent::TaskFinished(WorkerIndex(task.worker), result.into()),
            None => ExecutorEvent::TaskCancelled(WorkerIndex(task.worker)),
        })
    }

    fn get_elapsed_time(&self) -> Duration {
        self.now
    }

    fn find_missing_path(&self) -> Option<String> {
        self.project.missing_path.map(Into::into)
    }
}
