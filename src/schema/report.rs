//! `report.json`. Every other format and every later command is derived from this alone.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::estimate::{SampledMutant, ScoreEstimate};
use crate::model::mutant::{MutationOperator, UnproductiveRule};
use crate::model::options::{Gates, Shard};
use crate::model::patch::Patch;
use crate::model::verdict::{Engine, Outcome, Priority, Reason, TestName};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub format: u32,
    /// Distinguishes a report from any other file of the same name.
    pub tool: Tool,
    pub tool_version: String,
    pub status: Status,
    /// What ended the run, where the status is not `complete`.
    pub message: Option<String>,
    pub summary: Summary,
    pub run: Run,
    /// Seconds spent in each phase.
    pub timings: BTreeMap<String, f64>,
    pub warnings: Vec<String>,
    /// Files that could not be parsed, with the cause.
    pub unparsed: BTreeMap<Utf8PathBuf, String>,
    /// Selected files that the build compiles but that could not be mutated, with the cause. They fail the gate.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub overlooked: BTreeMap<Utf8PathBuf, String>,
    /// Ids in the accepted file whose mutants no longer exist, each with a fingerprint of its source file.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub gone: BTreeMap<String, String>,
    /// Every test that the switch engine ran.
    pub tests: Vec<TestName>,
    /// Tests that failed with no mutant active (flaky tests).
    pub unreliable_tests: Vec<TestName>,
    pub mutants: Vec<Entry>,
    /// In a diff run, the changed lines of product code that have no tested mutant.
    pub unmutated_changes: Vec<UnmutatedChange>,
    /// In a diff run, the skips, exclusions and acceptances that the change adds.
    pub added_exemptions: Vec<Exemption>,
    /// The text of each file that has mutants.
    pub sources: BTreeMap<Utf8PathBuf, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    #[default]
    Complete,
    Interrupted,
    BaselineFailed,
    Error,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tool {
    #[default]
    CargoMutate,
}

/// What was run, as far as `merge`, `--iterate`, the gates and a rerun need to know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// A hash of the toolchain, features and flags that decide verdicts.
    pub configuration: String,
    /// A hash of the sources and of the mutants selected before sharding.
    pub tree: String,
    pub shard: Option<Shard>,
    /// Whether a filter or a diff narrowed the mutants.
    pub narrowed: bool,
    /// Absent in a report of release 0.1.0, and where the run ended before discovery.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Why a run without a diff selected no mutant, although the workspace has some.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_selection: Option<String>,
    /// The workspace root relative to the repository's root, with `/`; empty where they are one.
    pub repository_prefix: Utf8PathBuf,
    /// The flags that, with `--mutant ID`, test one mutant again in the same way.
    pub rerun_flags: Vec<String>,
    /// The gates that were applied. Absent in a report of release 0.1.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gates: Option<Gates>,
    /// What followed `--`.
    pub test_args: Vec<String>,
    /// Only release 0.1.0 writes this: a hash of the test functions of each name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub test_code: BTreeMap<String, String>,
    /// Absent in a report of release 0.1.0, and where no mutant was selected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Inputs>,
    /// Whether `killers` is filled in.
    pub all_killers: bool,
}

/// Digests of what verdicts depend on, beyond [`Run::configuration`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    /// Of the environment variables and the version of this tool.
    pub environment: String,
    /// By path, of each integration test's root file. By member name, of its module trees and other root files.
    pub code: BTreeMap<String, String>,
    /// Of all other files of the project.
    pub shared_files: String,
}

/// Which part of the workspace a run selected.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The mutated packages.
    pub packages: Vec<String>,
    pub member_count: usize,
    /// All mutants of `packages`.
    pub discovered_count: usize,
    /// The mutants that the filters and the diff select, before sharding.
    pub selected_count: usize,
    pub is_diff: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub killed: usize,
    pub timeout: usize,
    /// Accepted and inherited survivors included.
    pub survived: usize,
    pub unviable: usize,
    pub skipped: usize,
    pub untested: usize,
    pub accepted: usize,
    /// The survivors that are [`Entry::tolerated`] and not accepted.
    pub inherited: usize,
    /// In percent.
    pub score: Option<f64>,
    /// In percent.
    pub reached: Option<f64>,
    /// Only for a run that stopped early.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimate: Option<ScoreEstimate>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    /// Ties an acceptance or a note to this code. Absent in a report of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// Whether `id` depends on the source order of equal expressions in the function.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_duplicates: bool,
    pub package: String,
    pub file: Utf8PathBuf,
    pub function: String,
    pub function_line: usize,
    pub line: usize,
    pub column: usize,
    pub bytes: [usize; 2],
    pub original: String,
    pub replacement: String,
    pub operator: MutationOperator,
    pub description: String,
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub engine: Option<Engine>,
    pub killed_by: Option<TestName>,
    pub accepted: bool,
    /// Why it was accepted, suppressed or skipped as unproductive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub justification: Option<String>,
    /// The rule by which it is unproductive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<UnproductiveRule>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// For a survivor. Absent in a report of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// One sentence on why this survivor survived.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    /// The test to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// How many tests run this code, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reaching_tests: Option<usize>,
    /// For a survivor, the first few of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reached_by: Vec<TestName>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub killers: Vec<TestName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<std::sync::Arc<str>>,
    /// In a shard, for a `body` mutant of a function that returns a value: how many that function has in all shards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bodies: Option<usize>,
    /// In a diff run, the line whose change selected it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_line: Option<usize>,
    /// For a survivor of a diff run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// It is inherited, and passes because the run has no `--fail-on-inherited`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tolerated: bool,
    /// For a regressed survivor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub killed_on_base_by: Option<TestName>,
    /// The change to that test, or to its helper or fixture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_test: Option<SourceLine>,
    /// Reused from the last run by `--iterate`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub carried: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// On code that the change wrote.
    New,
    /// The base's tests detect it.
    Regressed,
    /// Its code was only moved, reformatted or renamed, and it survives on the base too.
    Inherited,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: Utf8PathBuf,
    pub line: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnmutatedChange {
    pub file: Utf8PathBuf,
    pub line: usize,
    pub reason: String,
}

impl UnmutatedChange {
    /// A filter or the shard omits the line's mutants.
    pub const NOT_SELECTED: &str = "not-selected";
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exemption {
    pub file: Utf8PathBuf,
    pub line: usize,
    pub kind: ExemptionKind,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ExemptionKind {
    Skip,
    Exclusion,
    Acceptance,
}

impl Report {
    /// Makes inherited survivors fail the gate, or pass it.
    pub fn set_fail_on_inherited(&mut self, fails: bool) {
        self.mutants.iter_mut().for_each(|entry| entry.tolerated = entry.origin == Some(Origin::Inherited) && !fails);
        self.summary = Summary::from_entries(&self.mutants);
    }

    /// The patch has no prefix or suffix if the report lacks the source of `entry`.
    pub fn get_patch<'a>(&'a self, entry: &'a Entry) -> Patch<'a> {
        let source = self.sources.get(&entry.file);
        source
            .and_then(|source| Patch::new(source, entry.bytes[0]..entry.bytes[1], &entry.replacement))
            .unwrap_or(Patch { prefix: "", original: &entry.original, replacement: &entry.replacement, suffix: "" })
    }

    /// The one mutant whose id is, or starts with, `id`.
    pub fn find_entry(&self, id: &str) -> anyhow::Result<&Entry> {
        let mut matches = self.mutants.iter().filter(|entry| !id.is_empty() && entry.id.starts_with(id));
        match (matches.next(), matches.next()) {
            (Some(entry), None) => Ok(entry),
            (Some(_), Some(_)) => anyhow::bail!("several mutants have an id that starts with `{id}`; give more of it"),
            (None, _) => anyhow::bail!("the last run has no mutant `{id}`; test it with `cargo mutate --mutant {id}`"),
        }
    }
}

impl Entry {
    /// As in [`crate::model::mutant::Mutant::format_name`].
    pub fn format_name(&self) -> String {
        format!("{}:{}:{}: {}", self.file, self.line, self.column, self.description)
    }

    /// The description without the function's name.
    pub fn get_mutation_text(&self) -> &str {
        self.description.strip_suffix(&format!(" in {}", self.function)).unwrap_or(&self.description)
    }

    /// A survivor without a stored priority counts as high.
    pub fn get_priority(&self) -> Priority {
        self.priority.unwrap_or_default()
    }

    /// True for a survivor that is neither accepted nor tolerated.
    pub fn is_open_survivor(&self) -> bool {
        self.outcome == Outcome::Survived && !self.accepted && !self.tolerated
    }
}

impl Summary {
    /// As in [`Entry::is_open_survivor`].
    pub fn count_open_survivors(&self) -> usize {
        self.survived - self.accepted - self.inherited
    }

    /// False for a stopped run: survivors are decided before kills are confirmed, which biases `score` and `reached`.
    pub fn has_representative_score(&self) -> bool {
        self.untested == 0
    }

    /// How many mutants have a verdict from an engine.
    pub fn count_tested(&self) -> usize {
        self.killed + self.timeout + self.survived + self.unviable
    }

    pub fn from_entries<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut summary = Self::default();
        let (mut unreached, mut no_evidence) = (0, 0);
        let mut sample = Vec::new();
        for entry in entries {
            if !entry.accepted && !matches!(entry.outcome, Outcome::Unviable | Outcome::Skipped) {
                let engine = entry.engine.filter(|_| !entry.carried);
                sample.push(SampledMutant { id: &entry.id, engine, outcome: entry.outcome });
            }
            *match entry.outcome {
                Outcome::Killed => &mut summary.killed,
                Outcome::Timeout => &mut summary.timeout,
                Outcome::Survived => &mut summary.survived,
                Outcome::Unviable => &mut summary.unviable,
                Outcome::Skipped => &mut summary.skipped,
                Outcome::Untested => &mut summary.untested,
            } += 1;
            match (entry.outcome, entry.reason) {
                (Outcome::Survived, _) if entry.accepted => summary.accepted += 1,
                (Outcome::Survived, _) if entry.tolerated => summary.inherited += 1,
                (_, Some(Reason::Unreached)) => unreached += 1,
                (_, Some(Reason::NoEvidence)) => no_evidence += 1,
                _ => {}
            }
        }
        let compute_percent = |part: usize, whole: usize| (whole > 0).then(|| 100.0 * part as f64 / whole as f64);
        let detected = summary.killed + summary.timeout;
        let counted = detected + summary.count_open_survivors();
        summary.score = compute_percent(detected, counted);
        summary.reached = compute_percent(counted - no_evidence - unreached, counted - no_evidence);
        summary.estimate = ScoreEstimate::from_mutants(sample);
        summary
    }
}
