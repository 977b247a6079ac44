//! The compilations in which procedural macros run mutated code.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::indexes::{BinaryIndex, MutantIndex, SourceIndex, UnitIndex};
use super::resources::{ExceededLimit, ResourceLimits, ResourceUsage};
use super::verdict::ObservedValues;

/// One run of rustc or rustdoc in the instrumented build.
#[derive(Clone, Debug)]
pub struct CompilationUnit {
    pub kind: UnitKind,
    /// The mutants that its macros reach.
    pub hits: BTreeMap<MutantIndex, ObservedValues>,
    /// The libraries that it names. Each has a lower index.
    pub dependencies: Vec<UnitIndex>,
    /// The test binaries that are its output, or that may start it.
    pub binaries: Vec<BinaryIndex>,
    pub sources: BTreeSet<SourceIndex>,
    /// Of macro expansion alone.
    pub usage: ResourceUsage,
    /// Its output cannot be replaced, so only a rebuild shows what a changed expansion does.
    pub is_opaque: bool,
    /// `binaries` may not run all the tests that a changed expansion defines.
    pub has_fixed_test_list: bool,
}

/// In the order in which units are compiled for a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum UnitKind {
    /// A library, a program or a build script.
    Dependency,
    TestTarget,
    /// Rustdoc's search for doctests, which a macro can generate.
    Rustdoc,
    Doctest,
    MergedDoctests,
    /// A doctest that does not compile unmutated.
    FailingDoctest,
}

#[derive(Clone, Debug)]
pub struct CompileTask {
    pub unit: UnitIndex,
    pub mutant: MutantIndex,
    /// Generate no code, as `cargo check` does.
    pub is_check_only: bool,
    pub limits: ResourceLimits,
}

#[derive(Clone, Debug)]
pub struct CompileResult {
    pub status: CompileStatus,
    pub cpu: Duration,
    pub observed: ObservedValues,
}

#[derive(Clone, Debug, strum::IntoStaticStr)]
pub enum CompileStatus {
    /// Every macro returned the tokens and spans of the baseline.
    Unchanged,
    /// It compiled. Unless it was only checked, the worker's tests of this mutant use the output.
    Changed,
    /// With an excerpt of the compiler's errors.
    Rejected(String),
    Exceeded(ExceededLimit),
    /// It failed in a way that instrumentation can cause, such as a stack overflow.
    Inconclusive,
}
