//! What `--iterate` knows about earlier verdicts. Code and tests are identified by digests of their content, so a record
//! is valid in any tree that still has everything that it lists.

use std::collections::BTreeMap;
use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use typed_index_collections::TiVec;

use super::indexes::MutantIndex;
use super::verdict::{Engine, Outcome, Reason, TestName};

pub type DigestList = Arc<[u64]>;

/// By mutant id.
pub type VerdictRecords = BTreeMap<String, Arc<VerdictRecord>>;

/// A verdict, and the runs of tests that it rests on. In a file, `List` is an index into a table of lists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerdictRecord<List = DigestList> {
    /// As in [`CodeDigests::patches`]. If the verdict rests on a build, it also covers the whole tree.
    pub patch: u64,
    pub outcome: Outcome,
    pub engine: Engine,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Reason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub killed_by: Option<TestName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<Arc<str>>,
    /// A survivor's passes, or the run that confirmed a kill, with the failing test first.
    pub runs: Vec<RunRecord<List>>,
    /// The digests of all tests at the time, sorted.
    pub baseline: List,
    /// Some passes were needed only because of the state that others left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_side_effects: bool,
}

/// One run of tests with the mutant active.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRecord<List = DigestList> {
    /// A test's digest covers its name and all units that it depends on with no mutant.
    pub tests: List,
    /// The further units that the run depended on, as where the mutant took another path.
    pub units: List,
    /// The bits of [`super::verdict::ObservedValues`].
    pub observed: u8,
}

/// Digests of the tree that was built.
#[derive(Clone, Debug, Default)]
pub struct CodeDigests {
    /// A *code unit* is a function, or all else that one test binary depends on. [`super::task::TestResult::code_units`] indexes this.
    pub units: Vec<u64>,
    /// Of every file and setting.
    pub tree: u64,
    /// Of each mutant's patch and the function that contains it. It does not change when other code moves.
    pub patches: TiVec<MutantIndex, u64>,
}

/// What a run needs to record verdicts, and to reuse them.
#[derive(Debug, Default)]
pub struct ReuseInputs {
    /// A digest of the toolchain, the flags and the environment.
    pub settings: String,
    /// By path from the workspace root, the digest of every file that a build or a test can read.
    pub files: BTreeMap<Utf8PathBuf, u64>,
    /// Empty without `--iterate`.
    pub records: VerdictRecords,
}

impl<List> VerdictRecord<List> {
    /// `None` if `convert` fails for any list.
    pub fn convert_lists<New>(&self, mut convert: impl FnMut(&List) -> Option<New>) -> Option<VerdictRecord<New>> {
        let runs = self.runs.iter().map(|run| {
            Some(RunRecord { tests: convert(&run.tests)?, units: convert(&run.units)?, observed: run.observed })
        });
        Some(VerdictRecord {
            patch: self.patch,
            outcome: self.outcome,
            engine: self.engine,
            reason: self.reason,
            killed_by: self.killed_by.clone(),
            output: self.output.clone(),
            runs: runs.collect::<Option<_>>()?,
            baseline: convert(&self.baseline)?,
            has_side_effects: self.has_side_effects,
        })
    }
}
