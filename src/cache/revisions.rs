//! Verdicts by exact revision of the project, so that a diff run builds its base only for those that are not known.
//! Each revision has one file, named by a key that the caller derives from every input of a verdict.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::model::digest::compute_digest;
use crate::model::mutant::Mutant;
use crate::model::verdict::{Outcome, Reason, TestName, Verdict};

/// The least recently saved revisions beyond this count are removed.
const MAX_REVISION_COUNT: usize = 16;

pub struct RevisionCache {
    path: Utf8PathBuf,
    records: BTreeMap<String, Record>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Record(Outcome, Option<TestName>);

impl RevisionCache {
    /// Returns an empty cache if the file for `key` is missing or invalid.
    pub fn load_file(work_directory: &Utf8Path, key: &str) -> Self {
        let path = work_directory.join("revisions").join(key);
        let records = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Self { path, records: records.unwrap_or_default() }
    }

    /// `filter` identifies the changed tests, if the mutant is `skipped` unless one of them reaches it.
    pub fn get_verdict(&self, mutant: &Mutant, filter: Option<&str>) -> Option<Verdict> {
        let Record(outcome, killed_by) = self.records.get(&compute_key(mutant, filter))?.clone();
        Some(Verdict { killed_by, ..Verdict::new(outcome, None) })
    }

    pub fn insert_verdict(&mut self, mutant: &Mutant, filter: Option<&str>, verdict: &Verdict) {
        let record = Record(verdict.outcome, verdict.killed_by.clone());
        let is_filtered = (verdict.outcome, verdict.reason) == (Outcome::Skipped, Some(Reason::Unreached));
        if verdict.outcome != Outcome::Untested {
            self.records.insert(compute_key(mutant, filter.filter(|_| is_filtered)), record.clone());
            self.records.insert(compute_key(mutant, filter), record);
        }
    }

    pub fn save_file(&self) -> Result<()> {
        let write_file = || -> Result<()> {
            let directory = self.path.parent().context("it has no directory")?;
            fs::create_dir_all(directory)?;
            fs::write(&self.path, serde_json::to_vec(&self.records)?)?;
            let mut entries: Vec<_> = fs::read_dir(directory)?.collect::<Result<_, _>>()?;
            entries.sort_by_cached_key(|entry| Reverse(entry.metadata().and_then(|it| it.modified()).ok()));
            Ok(entries.iter().skip(MAX_REVISION_COUNT).try_for_each(|entry| fs::remove_file(entry.path()))?)
        };
        write_file().with_context(|| format!("cannot write the verdict cache {}", self.path))
    }
}

fn compute_key(mutant: &Mutant, filter: Option<&str>) -> String {
    compute_digest((&mutant.source.path, &mutant.bytes, &mutant.replacement, filter))
}
