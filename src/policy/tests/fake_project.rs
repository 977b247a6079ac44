//! A description of a project's mutants and tests, and what a run on it gave.

use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use super::fake_executor::{FakeExecutor, LoggedTask};
use crate::model::event::Event;
use crate::model::expansion::{CompilationUnit, CompileStatus};
use crate::model::indexes::{MutantIndex, SourceIndex, TestIndex};
use crate::model::options::EngineChoice;
use crate::model::resources::ExceededLimit;
use crate::model::reuse::{CodeDigests, VerdictRecords};
use crate::model::task::{
    BuildStatus, FailureKind, MutantPlacement, ProcessKind, Task, TestBinary, TestMode, TestTask,
};
use crate::model::verdict::{ObservedValues, Verdict};
use crate::policy::baseline::BaselineRecorder;
use crate::policy::context::Context;
use crate::policy::driver::Driver;
use crate::policy::{ExecutorEvent, LimitPolicy, MutantInfo, RunError, RunSettings, VerdictStore, test_mutants};

pub fn from_millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The circumstances of one run of one test.
pub struct Call<'a> {
    pub mutant: Option<usize>,
    /// Of a higher-order run, in which `mutant` is `None`.
    pub combined_mutants: &'a [MutantIndex],
    pub is_recording: bool,
    pub is_instrumented: bool,
    pub merges_doctests: bool,
    pub process: ProcessKind,
    pub worker: usize,
    /// Earlier runs of this test with the same mutant, or with none outside the baseline.
    pub repeat_count: usize,
    /// The tests that ran before it in the same task.
    pub earlier_tests: &'a [String],
    /// Another worker runs a test at the same time.
    pub is_overlapped: bool,
    /// From 0 to 1.
    pub random: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behavior {
    Pass,
    Fail,
    FailAt(usize),
    FailWith(FailureKind),
    Exceed(ExceededLimit),
    /// Passes after this much CPU time.
    Compute(Duration),
    /// Passes after this much idle time.
    Sleep(Duration),
    /// Passes, and leaves this workspace static changed.
    ChangeStatic(usize),
    ChangeDependencyStatic(usize),
    ChangeFiles,
    /// Passes, and reaches this mutant once more than usual.
    Reach(usize),
    /// Passes, and depends on this unit too.
    Enter(usize),
    /// Fails, and depends on this unit too.
    FailIn(usize),
    /// Never ends, and depends on this unit too.
    SpinIn(usize),
}

pub const SPIN: Behavior = Behavior::Compute(Duration::from_secs(1_000_000));
pub const BLOCK: Behavior = Behavior::Sleep(Duration::from_secs(1_000_000));

pub fn fail_if(condition: bool) -> Behavior {
    if condition { Behavior::Fail } else { Behavior::Pass }
}

#[derive(Clone)]
pub struct FakeTest {
    pub name: String,
    pub cpu: Duration,
    pub reached: Vec<usize>,
    /// Those of `reached` whose values never differ.
    pub uninfected: Vec<usize>,
    /// Those of `reached` that are conditions, with the values that they have.
    pub conditions: Vec<(usize, ObservedValues)>,
    /// Those of `reached` whose left operand is recorded, as 7.
    pub sampled: Vec<usize>,
    pub read_sources: Vec<usize>,
    pub units: Vec<usize>,
    pub has_external_state: bool,
    pub starts_process: bool,
    pub is_ignored: bool,
    pub behavior: Rc<dyn Fn(&Call<'_>) -> Behavior>,
}

impl FakeTest {
    pub fn new(name: &str, reached: &[usize]) -> Self {
        Self {
            name: name.into(),
            cpu: from_millis(1),
            reached: reached.to_vec(),
            uninfected: Vec::new(),
            conditions: Vec::new(),
            sampled: Vec::new(),
            read_sources: Vec::new(),
            units: Vec::new(),
            has_external_state: false,
            starts_process: false,
            is_ignored: false,
            behavior: Rc::new(|_| Behavior::Pass),
        }
    }

    pub fn with_behavior(self, behavior: impl Fn(&Call<'_>) -> Behavior + 'static) -> Self {
        Self { behavior: Rc::new(behavior), ..self }
    }

    /// Shows `behavior` with any of `mutants`, and otherwise behaves as before.
    pub fn with_effect(self, mutants: &[usize], behavior: Behavior) -> Self {
        let (mutants, usual) = (mutants.to_vec(), self.behavior.clone());
        self.with_behavior(move |call| {
            let mut active = call.combined_mutants.iter().map(|mutant| mutant.0).chain(call.mutant);
            if active.any(|it| mutants.contains(&it)) { behavior } else { usual(call) }
        })
    }

    pub fn with_kills(self, mutants: &[usize]) -> Self {
        self.with_effect(mutants, Behavior::Fail)
    }

    pub fn with_cpu(self, cpu: Duration) -> Self {
        Self { cpu, ..self }
    }

    pub fn with_external_state(self) -> Self {
        Self { has_external_state: true, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum StaticVisibility {
    Observed,
    Unknown,
    NotInstrumented,
}

#[derive(Clone)]
pub struct FakeBinary {
    pub info: TestBinary,
    pub tests: Vec<FakeTest>,
    pub statics: StaticVisibility,
}

/// From the mutant and the number of its earlier builds: the status, and the CPU time that it takes.
pub type BuildScript = Rc<dyn Fn(Option<usize>, usize) -> (BuildStatus, Duration)>;

pub struct FakeProject {
    pub settings: RunSettings,
    pub placements: Vec<MutantPlacement>,
    pub binaries: Vec<FakeBinary>,
    pub build: BuildScript,
    pub units: Vec<CompilationUnit>,
    /// From the unit and the mutant.
    pub compile: fn(usize, usize) -> CompileStatus,
    pub is_instrumentable: bool,
    pub missing_path: Option<&'static str>,
    pub captures_doctests: bool,
    pub can_merge_doctests: bool,
    pub is_optimized: bool,
    pub digests: Option<CodeDigests>,
    /// Stop requests, by virtual time.
    pub stops: Vec<(Duration, fn() -> ExecutorEvent)>,
    /// Varies the order in which tasks complete.
    pub seed: Option<u64>,
}

pub fn create_passing_build() -> (BuildStatus, Duration) {
    (BuildStatus::Passed { not_built: [].into() }, from_millis(500))
}

impl FakeProject {
    /// One job, switched mutants in one function, and one binary.
    pub fn new(mutant_count: usize, tests: Vec<FakeTest>) -> Self {
        let create_mutant = |index: usize| MutantInfo {
            id: format!("{index:05}"),
            source: SourceIndex(0),
            function_offset: 0,
            function_name: "run".into(),
            constant_condition: None,
            earlier_killer: None,
            needs_trace: false,
            record: None,
        };
        let settings = RunSettings {
            mutants: (0..mutant_count).map(create_mutant).collect(),
            limits: LimitPolicy {
                is_diff: false,
                timeout: None,
                memory_limit: None,
                minimums: Default::default(),
                machine_memory: 64 << 30,
                job_count: 1,
            },
            engine: EngineChoice::Auto,
            rebuild_cause: None,
            runs_doctests: false,
            doctests_include_tests: false,
            is_test_command_exclusive: false,
            has_target_runner: false,
            has_reset_command: false,
            finds_all_killers: false,
            starts_with_reference: false,
            changed_tests: None,
        };
        let project = Self {
            settings,
            placements: vec![MutantPlacement::Switched; mutant_count],
            binaries: Vec::new(),
            build: Rc::new(|_, _| create_passing_build()),
            units: Vec::new(),
            compile: |_, _| CompileStatus::Unchanged,
            is_instrumentable: true,
            missing_path: None,
            captures_doctests: true,
            can_merge_doctests: false,
            is_optimized: false,
            digests: None,
            stops: Vec::new(),
            seed: None,
        };
        project.with_binary("lib", tests)
    }

    pub fn with_binary(mut self, name: &str, tests: Vec<FakeTest>) -> Self {
        let info = TestBinary {
            name: name.into(),
            is_divisible: true,
            is_doctest: false,
            is_sequential: true,
            runs_alone: false,
        };
        self.binaries.push(FakeBinary { info, tests, statics: StaticVisibility::Observed });
        self
    }

    pub fn with_doctest(mut self, test: FakeTest) -> Self {
        let name = test.name.as_str().into();
        let info = TestBinary { name, is_divisible: false, is_doctest: true, is_sequential: false, runs_alone: false };
        self.binaries.push(FakeBinary { info, tests: vec![test], statics: StaticVisibility::Observed });
        self.settings.runs_doctests = true;
        self
    }

    pub fn with_jobs(mut self, job_count: usize) -> Self {
        self.settings.limits.job_count = job_count;
        self
    }

    pub fn with_engine(mut self, engine: EngineChoice) -> Self {
        self.settings.engine = engine;
        self
    }

    /// The engine stays `auto`, so the limits of rebuilt mutants are estimated.
    pub fn with_all_rebuilt(mut self) -> Self {
        self.placements.fill(MutantPlacement::NeedsRebuild);
        self
    }

    /// Records each test once, for tests that call a rule directly.
    pub fn record_baseline(&self) -> Context<'_> {
        let mut context = Context::new(&self.settings);
        for binary in &self.binaries {
            context.coverage.add_binary(binary.info.clone());
        }
        Driver::new(&mut FakeExecutor::new(self), 1).run_source(&mut BaselineRecorder::new(&mut context)).unwrap();
        context.coverage.summarize_binaries();
        context
    }

    pub fn run_policy(&self) -> FakeRun {
        let events = Mutex::new(Vec::new());
        let observer = |event: Event<'_>| {
            events.lock().unwrap().push(match event {
                Event::Phase(phase) => format!("phase {phase}"),
                Event::Warning(text) => format!("warning {text}"),
                Event::Tip(text) => format!("tip {text}"),
                Event::RebuildsPlanned(count) => format!("rebuilds {count}"),
                Event::Tested { mutant, verdict, is_final } => {
                    format!("{} {} {}", if is_final { "final" } else { "provisional" }, mutant.0, verdict.outcome)
                }
                Event::Checkpoint(_) => "checkpoint".into(),
            });
        };
        let (mut executor, mut store) = (FakeExecutor::new(self), VerdictStore::new(&self.settings.mutants, &observer));
        let result = test_mutants(&mut executor, &self.settings, &mut store);
        FakeRun {
            error: result.err(),
            verdicts: store.verdicts.raw,
            records: store.records,
            tests: store.tests.iter().map(ToString::to_string).collect(),
            flaky_tests: store.flaky_tests.iter().map(ToString::to_string).collect(),
            log: executor.log,
            events: events.lock().unwrap().clone(),
        }
    }
}

pub fn find_tests<const N: usize>(context: &Context<'_>, names: [&str; N]) -> [TestIndex; N] {
    names.map(|name| context.coverage.tests.position(|test| *test.name == *name).expect("the test was recorded"))
}

pub struct FakeRun {
    pub error: Option<RunError>,
    pub verdicts: Vec<Verdict>,
    pub records: VerdictRecords,
    pub tests: Vec<String>,
    pub flaky_tests: Vec<String>,
    pub log: Vec<LoggedTask>,
    pub events: Vec<String>,
}

impl FakeRun {
    /// Such as `killed`, `timeout/cpu` or `survived`.
    pub fn list_outcomes(&self) -> Vec<String> {
        let format_verdict = |verdict: &Verdict| match verdict.reason {
            Some(reason) => format!("{}/{reason}", verdict.outcome),
            None => verdict.outcome.to_string(),
        };
        self.verdicts.iter().map(format_verdict).collect()
    }

    /// The descriptions of the tasks, without the instrumented build and the baseline.
    pub fn list_tasks(&self) -> Vec<&str> {
        let is_setup =
            |it: &&LoggedTask| ["schemata", "list", "record"].iter().any(|word| it.description.starts_with(word));
        self.log.iter().filter(|task| !is_setup(task)).map(|task| task.description.as_str()).collect()
    }

    pub fn list_tasks_with_prefix(&self, prefix: &str) -> Vec<&str> {
        self.log.iter().map(|task| task.description.as_str()).filter(|text| text.starts_with(prefix)).collect()
    }

    pub fn list_mutated_tasks(&self) -> Vec<&TestTask> {
        let tests =
            self.log.iter().filter_map(|logged| if let Task::Test(test) = &logged.task { Some(test) } else { None });
        tests.filter(|test| matches!(test.mode, TestMode::Mutated(_))).collect()
    }

    pub fn list_events(&self, prefix: &str) -> Vec<&str> {
        self.events.iter().filter_map(|event| event.strip_prefix(prefix)).map(str::trim_start).collect()
    }

    pub fn format_error(&self) -> String {
        format!("{:?}", self.error.as_ref().expect("the run fails"))
    }
}
