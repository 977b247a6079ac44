//! Accepted survivors and notes, in a file that the team commits.

mod file;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use xxhash_rust::xxh3::xxh3_64;

use self::file::{Document, Query, Record, RecordKey};
use crate::discover::Discovery;
use crate::model::mutant::Mutant;
use crate::model::verdict::Outcome;
use crate::schema::report::{Entry, Report, Summary};

/// Relative to the workspace root.
pub const PATH: &str = ".cargo/mutate-accepted.toml";

const STALE_WARNING: &str = "stale in .cargo/mutate-accepted.toml";
const MAX_LISTED_STALE_RECORDS: usize = 10;

#[derive(Debug)]
pub struct Store {
    root: Utf8PathBuf,
    document: Document,
    /// Replayed on the current file when saving, since another process may have written to it.
    unsaved_edits: Vec<Edit>,
}

#[derive(Clone, Debug)]
enum Edit {
    SetReason(Box<Entry>, String),
    SetNote(Box<Entry>, Option<String>),
    RemoveReason(RecordKey),
    RemoveRecord(RecordKey),
}

/// A record with the entry of its mutant, which is not a survivor; or with `None` if the mutant no longer exists.
type StaleRecord<'a> = (&'a Record, Option<&'a Entry>);

impl Store {
    pub fn load_file(workspace_root: &Utf8Path) -> Result<Self> {
        let path = workspace_root.join(PATH);
        let document = match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Document::default()),
            text => text.map_err(anyhow::Error::from).and_then(|text| Document::parse_text(&text)),
        };
        let document = document.with_context(|| format!("cannot read {path}"))?;
        Ok(Self { root: workspace_root.to_owned(), document, unsaved_edits: Vec::new() })
    }

    /// `is_changed` is true if a diff selected `mutant`.
    pub fn is_accepted(&self, mutant: &Mutant, is_changed: bool) -> bool {
        self.document.find_records(create_mutant_query(mutant, is_changed)).iter().any(|record| record.reason.is_some())
    }

    pub fn accept_entry(&mut self, entry: &Entry, reason: &str) {
        self.apply_edit(Edit::SetReason(entry.clone().into(), reason.to_owned()));
    }

    /// A blank text removes the note.
    pub fn set_note(&mut self, entry: &Entry, text: &str) {
        self.apply_edit(Edit::SetNote(entry.clone().into(), (!text.trim().is_empty()).then(|| text.to_owned())));
    }

    /// Sets the acceptances and notes of the report's entries, and updates its summary and warnings.
    pub fn apply_to_report(&self, report: &mut Report) {
        for entry in &mut report.mutants {
            let records = self.document.find_records(create_entry_query(entry));
            entry.note = records.iter().find_map(|record| record.note.clone());
            if entry.outcome != Outcome::Skipped {
                let reason = records.iter().find_map(|record| record.reason.clone());
                entry.justification = reason.filter(|_| entry.outcome == Outcome::Survived);
                entry.accepted = entry.justification.is_some();
            }
        }
        report.summary = Summary::from_entries(&report.mutants);
        report.warnings.retain(|warning| !warning.starts_with(STALE_WARNING));
        report.warnings.extend(self.format_stale_warning(report));
    }

    /// The ids whose records match no mutant, each with a hash of its file. Discovery sees a whole file however the
    /// run is narrowed, and nothing is concluded about a file that it did not parse.
    pub fn find_missing_entries(&self, discovery: &Discovery) -> BTreeMap<String, String> {
        let find_records = |mutant| self.document.find_records(create_mutant_query(mutant, false));
        let matched_ids: HashSet<_> = discovery.mutants.iter().flat_map(find_records).map(|it| &it.id).collect();
        let mut texts: HashMap<_, _> = discovery.sources.iter().map(|it| (&it.path, it.text.as_str())).collect();
        for (path, _) in &discovery.unparsed {
            texts.remove(path);
        }
        let unmatched = self.document.list_records().filter(|record| !matched_ids.contains(&record.id));
        unmatched
            .filter_map(|record| {
                let text = texts.get(&record.file).copied();
                let text = text.or_else(|| (!self.root.join(&record.file).exists()).then_some(""))?;
                Some((record.id.clone(), hash_text(text)))
            })
            .collect()
    }

    /// Removes the records that `report` shows to be stale, unless their source file has changed since the run.
    /// A mutant that still exists keeps its note. Returns the numbers of pruned and of retained stale records.
    pub fn prune_stale_entries(&mut self, report: &Report) -> (usize, usize) {
        let stale_records = self.list_stale_records(report);
        let create_edit = |&(record, entry): &StaleRecord<'_>| {
            let (file, hash, edit) = match entry {
                Some(Entry { file, .. }) => {
                    (file, hash_text(report.sources.get(file)?), Edit::RemoveReason(record.get_key()))
                }
                None => (&record.file, report.gone[&record.id].clone(), Edit::RemoveRecord(record.get_key())),
            };
            (hash == hash_text(&fs::read_to_string(self.root.join(file)).unwrap_or_default())).then_some(edit)
        };
        let edits: Vec<_> = stale_records.iter().filter_map(create_edit).collect();
        let counts = (edits.len(), stale_records.len() - edits.len());
        edits.into_iter().for_each(|edit| self.apply_edit(edit));
        counts
    }

    pub fn save_file(&mut self) -> Result<()> {
        if self.unsaved_edits.is_empty() {
            return Ok(());
        }
        // The file itself is replaced, so writers lock the manifest. Some file systems do not support locks.
        let _lock = File::open(self.root.join("Cargo.toml")).inspect(|manifest| drop(manifest.lock()));
        let mut current = Self::load_file(&self.root)?;
        self.unsaved_edits.iter().for_each(|edit| current.apply_edit(edit.clone()));
        let path = self.root.join(PATH);
        replace_file(&path, &current.document.render_text()).with_context(|| format!("cannot write {path}"))?;
        self.document = current.document;
        self.unsaved_edits.clear();
        Ok(())
    }

    fn apply_edit(&mut self, edit: Edit) {
        let record = match edit.clone() {
            Edit::SetReason(entry, reason) => Some(Record { reason: Some(reason), ..self.take_record(&entry) }),
            Edit::SetNote(entry, note) => Some(Record { note, ..self.take_record(&entry) }),
            Edit::RemoveReason(key) => {
                self.document.remove_record(&key).map(|record| Record { reason: None, ..record })
            }
            Edit::RemoveRecord(key) => self.document.remove_record(&key).and(None),
        };
        if let Some(record) = record.filter(|record| record.reason.is_some() || record.note.is_some()) {
            self.document.insert_record(record);
        }
        self.unsaved_edits.push(edit);
    }

    /// Removes the records of `entry`, and returns them merged into one that describes its current code.
    fn take_record(&mut self, entry: &Entry) -> Record {
        let mut merged = Record {
            id: entry.id.clone(),
            fingerprint: entry.fingerprint.clone(),
            file: entry.file.clone(),
            function: entry.function.clone(),
            mutation: entry.get_mutation_text().to_owned(),
            ..Record::default()
        };
        let records = self.document.find_records(create_entry_query(entry));
        let keys: Vec<_> = records.into_iter().map(Record::get_key).collect();
        for mut record in keys.iter().filter_map(|key| self.document.remove_record(key)) {
            merged.fingerprint = merged.fingerprint.or(record.fingerprint.take());
            merged.merge_duplicate(record);
        }
        merged
    }

    fn list_stale_records<'a>(&'a self, report: &'a Report) -> Vec<StaleRecord<'a>> {
        let is_settled =
            |entry: &&Entry| matches!(entry.outcome, Outcome::Killed | Outcome::Timeout | Outcome::Unviable);
        let settled = report.mutants.iter().filter(is_settled).flat_map(|entry| {
            let records = self.document.find_records(create_entry_query(entry)).into_iter();
            records.filter(|record| record.reason.is_some()).map(move |record| (record, Some(entry)))
        });
        let gone = self.document.list_records().filter(|record| report.gone.contains_key(&record.id));
        settled.chain(gone.map(|record| (record, None))).collect()
    }

    fn format_stale_warning(&self, report: &Report) -> Option<String> {
        let stale_records = self.list_stale_records(report);
        let format_record = |(record, entry): &StaleRecord<'_>| {
            let status = entry.map_or("gone".to_owned(), |entry| entry.outcome.to_string());
            format!("{} in {} ({status})", record.id, record.function)
        };
        let mut names: Vec<_> = stale_records.iter().take(MAX_LISTED_STALE_RECORDS).map(format_record).collect();
        let unlisted_count = stale_records.len() - names.len();
        names.extend((unlisted_count > 0).then(|| format!("and {unlisted_count} more")));
        let fix = "remove them with `cargo mutate accept --prune`";
        (!names.is_empty()).then(|| format!("{STALE_WARNING}: {}; {fix}", names.join(", ")))
    }
}

fn create_mutant_query(mutant: &Mutant, is_changed: bool) -> Query<'_> {
    Query {
        id: &mutant.id,
        fingerprint: Some(&mutant.fingerprint),
        is_id_ambiguous: mutant.has_duplicates && is_changed,
    }
}

fn create_entry_query(entry: &Entry) -> Query<'_> {
    let is_id_ambiguous = entry.has_duplicates && entry.changed_line.is_some();
    Query { id: &entry.id, fingerprint: entry.fingerprint.as_deref(), is_id_ambiguous }
}

fn hash_text(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}

/// Replaces the file atomically. The file keeps its permissions, and a link to it stays a link.
fn replace_file(path: &Utf8Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("it has no directory")?)?;
    let permissions = File::options().append(true).create(true).open(path)?.metadata()?.permissions();
    let path = dunce::canonicalize(path)?;
    let mut temporary = tempfile::NamedTempFile::new_in(path.parent().context("it has no directory")?)?;
    temporary.write_all(text.as_bytes())?;
    temporary.as_file().set_permissions(permissions)?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    Ok(())
}
