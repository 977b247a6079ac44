//! The text of the accepted file.
//!
//! Each entry is one line that stands alone, so keeping both sides of a git conflict is always a right resolution.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use camino::Utf8PathBuf;
use serde::Deserialize;
use toml::Spanned;

const FORMAT: u32 = 1;

const FILE_HEADER: &str = "\
# Survivors that this project lives with, and notes on mutants: see `cargo mutate accept --help`.
# Delete a line to take it back. In a merge conflict, keep both sides.
format = 1
mutants = ";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub id: String,
    /// Absent in an entry that release 0.1.0 wrote.
    pub fingerprint: Option<String>,
    pub file: Utf8PathBuf,
    #[serde(default)]
    pub function: String,
    #[serde(default)]
    pub mutation: String,
    /// Why it is accepted. An entry without this only holds a note.
    pub reason: Option<String>,
    pub note: Option<String>,
    #[serde(skip)]
    pub comments: Comments,
}

/// The user's comments around an entry.
#[derive(Clone, Debug, Default)]
pub struct Comments {
    above: Vec<String>,
    beside: Option<String>,
}

/// An id and a fingerprint. The id alone is not unique, because an edit can give it to other code.
pub type RecordKey = (String, Option<String>);

/// The mutant whose records are looked up.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub id: &'a str,
    pub fingerprint: Option<&'a str>,
    /// The diff changes one of several equal expressions, so the id may have belonged to another of them.
    pub is_id_ambiguous: bool,
}

#[derive(Debug)]
pub struct Document {
    records: BTreeMap<RecordKey, Record>,
    /// The records that have each id or fingerprint part. It may still name removed records.
    index: HashMap<String, BTreeSet<RecordKey>>,
    /// The text before the list, the comments after its last entry, and the text after it.
    head: String,
    closing_comments: Vec<String>,
    tail: String,
    line_ending: &'static str,
}

impl Default for Document {
    fn default() -> Self {
        let (head, tail) = (FILE_HEADER.to_owned(), "\n".to_owned());
        Self {
            records: BTreeMap::new(),
            index: HashMap::new(),
            head,
            closing_comments: Vec::new(),
            tail,
            line_ending: "\n",
        }
    }
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    #[serde(rename = "format")]
    _format: u32,
    mutants: Spanned<Vec<Spanned<Record>>>,
}

impl Document {
    pub fn parse_text(saved: &str) -> Result<Self> {
        let text = &saved.replace("\r\n", "\n");
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            bail!("line {} starts a merge conflict; delete the markers and keep the entries of both sides", index + 1);
        }
        let Version { format } = toml::from_str(text)?;
        ensure!(format <= FORMAT, "it has format {format}, and this release reads up to {FORMAT}; update cargo-mutate");
        let list = toml::from_str::<Stored>(text)?.mutants;
        let span = list.span();
        ensure!(
            !text[span.clone()].starts_with("[["),
            "write the entries as `mutants = [{{ .. }}, ..]`, one to a line"
        );

        let mut records: Vec<Record> = Vec::new();
        let mut offset = span.start + 1;
        for record in list.into_inner() {
            let above = split_comments(&text[offset..record.span().start], records.last_mut());
            offset = record.span().end;
            records.push(Record { comments: Comments { above, beside: None }, ..record.into_inner() });
        }
        let mut document = Self {
            records: BTreeMap::new(),
            index: HashMap::new(),
            head: text[..span.start].to_owned(),
            closing_comments: split_comments(&text[offset..span.end - 1], records.last_mut()),
            tail: text[span.end..].to_owned(),
            line_ending: if saved.len() > text.len() { "\r\n" } else { "\n" },
        };
        records.into_iter().for_each(|record| document.insert_record(record));
        Ok(document)
    }

    pub fn list_records(&self) -> impl Iterator<Item = &Record> {
        self.records.values()
    }

    /// Matches by fingerprint where both sides have one, and otherwise by id.
    pub fn find_records(&self, query: Query<'_>) -> Vec<&Record> {
        let get_keys = |token: &str| self.index.get(token).into_iter().flatten();
        let by_id = get_keys(query.id)
            .filter(|(_, fingerprint)| query.fingerprint.is_none() || fingerprint.is_none() && !query.is_id_ambiguous);
        let keys: BTreeSet<_> = split_fingerprint(query.fingerprint).flat_map(get_keys).chain(by_id).collect();
        keys.into_iter().filter_map(|key| self.records.get(key)).collect()
    }

    /// Merges `record` into any record with the same key.
    pub fn insert_record(&mut self, record: Record) {
        for token in split_fingerprint(record.fingerprint.as_deref()).chain([record.id.as_str()]) {
            self.index.entry(token.to_owned()).or_default().insert(record.get_key());
        }
        match self.records.get_mut(&record.get_key()) {
            Some(existing) => existing.merge_duplicate(record),
            None => drop(self.records.insert(record.get_key(), record)),
        }
    }

    pub fn remove_record(&mut self, key: &RecordKey) -> Option<Record> {
        self.records.remove(key)
    }

    pub fn render_text(&self) -> String {
        let mut records: Vec<_> = self.records.values().collect();
        records.sort_by_key(|record| (record.file.as_str(), &record.function, &record.mutation));
        let entries =
            records.iter().flat_map(|record| record.comments.above.iter().cloned().chain([record.render_line()]));
        let lines: String = entries.chain(self.closing_comments.clone()).map(|line| format!("  {line}\n")).collect();
        format!("{}[\n{lines}]{}", self.head, self.tail).replace('\n', self.line_ending)
    }
}

fn split_fingerprint(fingerprint: Option<&str>) -> impl Iterator<Item = &str> {
    fingerprint.into_iter().flat_map(|fingerprint| fingerprint.split('-'))
}

/// Assigns the comment on the line of `previous` to it, and returns the comments on the following lines.
fn split_comments(gap: &str, previous: Option<&mut Record>) -> Vec<String> {
    let mut comments = gap.split('\n').map(|line| line.find('#').map(|start| line[start..].trim_end().to_owned()));
    if let Some(previous) = previous {
        previous.comments.beside = comments.next().flatten();
    }
    comments.flatten().collect()
}

impl Record {
    pub fn get_key(&self) -> RecordKey {
        (self.id.clone(), self.fingerprint.clone())
    }

    /// Two branches can each add an entry for one mutant.
    pub fn merge_duplicate(&mut self, duplicate: Self) {
        let join = |ours: &mut Option<String>, theirs: Option<String>| match (ours.as_mut(), theirs) {
            (Some(ours), Some(theirs)) if !ours.split("; ").any(|part| part == theirs) && *ours != theirs => {
                *ours = format!("{ours}; {theirs}");
            }
            (None, theirs) => *ours = theirs,
            _ => {}
        };
        join(&mut self.reason, duplicate.reason);
        join(&mut self.note, duplicate.note);
        join(&mut self.comments.beside, duplicate.comments.beside);
        self.comments.above.extend(duplicate.comments.above);
    }

    fn render_line(&self) -> String {
        let fields = [
            ("file", Some(self.file.as_str())),
            ("function", Some(&self.function)),
            ("mutation", Some(&self.mutation)),
            ("id", Some(&self.id)),
            ("fingerprint", self.fingerprint.as_deref()),
            ("reason", self.reason.as_deref()),
            ("note", self.note.as_deref()),
        ];
        // A JSON string is a one-line TOML string, except that TOML also wants DEL escaped.
        let quoted = |text: &str| serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f");
        let fields: Vec<_> =
            fields.iter().filter_map(|(key, text)| Some(format!("{key} = {}", quoted((*text)?)))).collect();
        let comment = self.comments.beside.as_ref().map_or(String::new(), |comment| format!(" {comment}"));
        format!("{{ {} }},{comment}", fields.join(", "))
    }
}
