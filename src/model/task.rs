//! The tasks that the policy gives an executor, and their results.

use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use typed_index_collections::TiVec;

use super::expansion::{CompilationUnit, CompileResult, CompileTask};
use super::indexes::{BinaryIndex, MutantIndex, SourceIndex, UnitIndex};
use super::operands::OperandPair;
use super::resources::{ProcessResult, ResourceLimits, ResourceUsage};
use super::reuse::CodeDigests;
use super::statics::StaticChanges;
use super::verdict::{ObservedValues, TestName};

#[derive(Clone, Debug)]
pub enum Task {
    /// Builds all mutants into one set of test binaries, which every worker can then run.
    BuildSchemata {
        may_merge_doctests: bool,
    },
    /// Builds the worker's own sandbox with one patch, or with none.
    Build {
        mutant: Option<MutantIndex>,
        limits: ResourceLimits,
    },
    /// Compiles one unit of the schemata build again, with a mutant active in its procedural macros.
    CompileUnit(CompileTask),
    ListTests {
        binary: BinaryIndex,
        limits: ResourceLimits,
    },
    Test(TestTask),
}

#[derive(Debug, derive_more::TryInto)]
pub enum TaskResult {
    Schemata(SchemataResult),
    Build(BuildResult),
    Compile(CompileResult),
    /// `None` if the binary did not list its tests.
    TestList(Option<Vec<ListedTest>>),
    Test(TestResult),
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is returned once, and never stored")]
pub enum SchemataResult {
    Built(SchemataBuild),
    /// The code does not build when instrumented, or at all.
    Unsupported,
}

#[derive(Debug, Default)]
pub struct SchemataBuild {
    pub placements: TiVec<MutantIndex, MutantPlacement>,
    pub binaries: TiVec<BinaryIndex, TestBinary>,
    /// Empty unless a procedural macro runs a switch.
    pub units: TiVec<UnitIndex, CompilationUnit>,
    /// Of the longest build round.
    pub build_usage: ResourceUsage,
    /// Of compiling the doctests; `None` if some test commands could not be captured.
    pub capture_usage: Option<ResourceUsage>,
    pub has_merged_doctests: bool,
    pub is_optimized: bool,
    /// Present if the run records verdicts for `--iterate`.
    pub digests: Option<CodeDigests>,
}

#[derive(Clone, Debug)]
pub enum MutantPlacement {
    Switched,
    NeedsRebuild,
    NotBuilt,
    /// With an excerpt of the compiler's error.
    Unviable(String),
    /// The instrumented build showed that the compiler would evaluate a constant without end.
    Nonterminating,
}

/// One process of `cargo test` or nextest.
#[derive(Clone, Debug)]
pub struct TestBinary {
    pub name: TestName,
    /// It has the standard harness, so its tests can be listed and run separately.
    pub is_divisible: bool,
    pub is_doctest: bool,
    /// Cargo runs test binaries one after another; rustdoc and nextest run many processes at once.
    pub is_sequential: bool,
    pub runs_alone: bool,
}

#[derive(Clone, Debug)]
pub struct ListedTest {
    /// The name that the harness uses.
    pub filter: Arc<str>,
    pub name: TestName,
}

#[derive(Debug)]
pub struct BuildResult {
    pub status: BuildStatus,
    pub usage: ResourceUsage,
}

#[derive(Clone, Debug)]
pub enum BuildStatus {
    /// `not_built` lists the mutants whose code the build leaves out; it is empty for a patched build.
    Passed {
        not_built: BTreeSet<MutantIndex>,
    },
    /// With an excerpt of the compiler's errors.
    Rejected(String),
    /// The mutated crate compiled, but tests that use it did not.
    TestsRejected(String),
    ExceededLimit,
}

#[derive(Clone, Debug)]
pub struct TestTask {
    /// Run in order until one fails, with no restoration of the sandbox between them.
    pub commands: Vec<TestCommand>,
    pub mode: TestMode,
    /// The active mutants of [`TestMode::HigherOrder`].
    pub combined_mutants: Vec<MutantIndex>,
    /// For each command.
    pub limits: ResourceLimits,
    pub isolation: Isolation,
    pub process: ProcessKind,
    pub source_access: SourceAccess,
    pub merges_doctests: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TestCommand {
    pub target: TestTarget,
    /// Empty for every test of the target.
    pub filters: Vec<Arc<str>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TestTarget {
    /// Of the schemata build.
    Binary(BinaryIndex),
    /// The user's test command without doctests, on the worker's last [`Task::Build`].
    CargoTests,
    /// The doctests, on the same build.
    CargoDoctests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestMode {
    Unmutated,
    RecordCoverage,
    Mutated(MutantIndex),
    /// Several switched mutants are active at once.
    HigherOrder,
    /// Records hit counts while the mutant is active.
    Traced(MutantIndex),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isolation {
    Concurrent,
    /// No other `Serial` task runs at the same time.
    Serial,
    /// No other test runs at the same time.
    Exclusive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProcessKind {
    /// May come from a fork server, whose forks share one address layout.
    Forked,
    /// Forked if its tests have passed in the worker's fork server, which rules out the layout as a cause of failure.
    ForkedIfVerified,
    /// Started as cargo starts it.
    Fresh,
    /// Fresh, with test threads whose stacks make up for the larger frames of instrumented code.
    LargeStack,
    /// The uninstrumented binary of the same target, from the worker's last [`Task::Build`]. Not for doctests.
    Patched,
}

/// What the tests did with the source files in the baseline.
#[derive(Clone, Copy, Debug, Default)]
pub struct SourceAccess {
    /// They open the mutant's file, so its patch must be on disk.
    pub reads_mutated_file: bool,
    /// They compile sources, so their first run in a sandbox takes longer than the limits allow.
    pub runs_compiler: bool,
}

#[derive(Debug)]
pub struct TestResult {
    pub process: ProcessResult,
    /// Present unless every command passed.
    pub failure: Option<FailureOutput>,
    /// Empty unless the mode is [`TestMode::RecordCoverage`] or [`TestMode::Traced`].
    pub coverage: Coverage,
    /// What the active mutant's switch observed.
    pub observed: ObservedValues,
    /// Of the last command.
    pub statics: StaticChanges,
    /// The tests left the sandbox with other content than they found.
    pub changed_files: bool,
    /// The [`CodeDigests::units`] that the run depended on. Empty for uninstrumented binaries.
    pub code_units: FixedBitSet,
}

impl TestResult {
    pub fn new(process: ProcessResult) -> Self {
        let (coverage, observed, statics, code_units) = Default::default();
        Self { process, failure: None, coverage, observed, statics, changed_files: false, code_units }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    pub hits: Vec<MutantHit>,
    /// Of the first few evaluations of each binary operator, under one of its mutants.
    pub operands: Vec<(MutantIndex, OperandPair)>,
    pub read_sources: BTreeSet<SourceIndex>,
    /// The selected test is `#[ignore]`d.
    pub is_ignored: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct MutantHit {
    pub mutant: MutantIndex,
    pub hit_count: u32,
    pub observed: ObservedValues,
}

impl MutantHit {
    /// Proportional to `hit_count`, so that the checksums of separate runs add up.
    pub fn compute_checksum(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.mutant.0.to_le_bytes()).wrapping_mul(self.hit_count.into())
    }
}

/// What the output of a command that did not pass shows.
#[derive(Clone, Debug)]
pub struct FailureOutput {
    pub target: TestTarget,
    /// The harness's name for the test that failed or did not end, if it printed one.
    pub filter: Option<Arc<str>>,
    pub name: TestName,
    /// The harness's names for the tests that passed.
    pub passed_filters: Vec<Arc<str>>,
    /// Of the panic, as `file:line:column`; empty if there is none.
    pub location: String,
    pub excerpt: String,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    Ordinary,
    /// On a thread that the harness started, whose stack size can be set.
    TestStackOverflow,
    OtherStackOverflow,
    /// Merged doctests failed in another way than by an assertion, so merging may be the cause.
    MergedDoctests,
}
