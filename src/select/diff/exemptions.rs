//! The skips, exclusions and acceptances that a change adds.

use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use similar::{DiffTag, TextDiff};

use super::changes::Changes;
use super::files::{FilePair, is_rust, load_file_pairs};
use crate::config;
use crate::discover::is_skip_comment;
use crate::schema::report::{Exemption, ExemptionKind};
use crate::syntax::tokens::{self, Kind};

const EXCLUSION_KEYS: [&str; 4] = ["exclude_globs", "exclude_re", "exclude_package", "skip_calls"];
const INCLUSION_KEYS: [&str; 4] = ["examine_globs", "examine_re", "operators", "package"];

/// A skip comment or attribute.
struct Directive {
    line: usize,
    text: String,
    /// The line of code that it applies to, without spaces.
    subject: String,
}

/// `accepted_path` is the accepted file. Like the results, it is relative to `root`.
pub fn find_added_exemptions(changes: &Changes, root: &Utf8Path, accepted_path: &str) -> Vec<Exemption> {
    let load_pair = |path: &str| load_file_pairs(&changes.overlay, root, |changed, _| changed == root.join(path));
    let mut found = find_added_skips(&load_file_pairs(&changes.overlay, root, |path, _| is_rust(path.as_str())));
    for pair in [config::DEFAULT_FILE, config::CARGO_MUTANTS_FILE].into_iter().flat_map(load_pair) {
        let lines = find_added_exclusions(&pair).into_iter();
        found.extend(lines.map(|line| Exemption { file: pair.path.clone(), line, kind: ExemptionKind::Exclusion }));
    }
    for pair in load_pair(accepted_path) {
        let earlier: HashSet<_> = list_acceptances(&pair.base).into_iter().flat_map(|(_, keys)| keys).collect();
        let added =
            list_acceptances(&pair.head).into_iter().filter(|(_, keys)| !keys.iter().any(|it| earlier.contains(it)));
        found.extend(added.map(|(line, _)| Exemption {
            file: pair.path.clone(),
            line,
            kind: ExemptionKind::Acceptance,
        }));
    }
    found
}

fn find_added_skips(pairs: &[FilePair]) -> Vec<Exemption> {
    let (mut added, mut removed) = (Vec::<(&Utf8PathBuf, Directive)>::new(), Vec::new());
    for pair in pairs {
        let (mut base, head) = (list_directives(&pair.base), list_directives(&pair.head));
        let diff = (!head.is_empty()).then(|| TextDiff::from_lines(&pair.base, &pair.head));
        for directive in head {
            // It is the same directive if its line is unchanged, or was edited in place.
            let mut operations = diff.iter().flat_map(|diff| diff.ops());
            let operation =
                operations.find(|it| it.tag() != DiffTag::Delete && it.new_range().contains(&(directive.line - 1)));
            let is_same = |old: &Directive| {
                old.text == directive.text && operation.is_some_and(|it| it.old_range().contains(&(old.line - 1)))
            };
            match base.iter().position(is_same) {
                Some(index) => drop(base.remove(index)),
                None => added.push((&pair.path, directive)),
            }
        }
        removed.extend(base);
    }
    // Or if it has moved with its code.
    added.retain(|(_, new)| {
        let index = removed.iter().position(|old: &Directive| (&old.text, &old.subject) == (&new.text, &new.subject));
        index.map(|index| removed.remove(index)).is_none()
    });
    added
        .into_iter()
        .map(|(file, it)| Exemption { file: file.clone(), line: it.line, kind: ExemptionKind::Skip })
        .collect()
}

fn list_directives(text: &str) -> Vec<Directive> {
    let tokens: Vec<_> = tokens::tokenize_from(if text.contains("muta") { text } else { "" }, 0).collect();
    let find_directive = |index: usize| {
        let directive = match &tokens[index..] {
            [comment, ..] if comment.kind == Kind::Comment && is_skip_comment(comment.text) => {
                comment.text.split("--").next()?.split_whitespace().collect()
            }
            [tool, _, _, name, rest @ ..] if tool.text == "mutants" && matches!(name.text, "skip" | "exclude_re") => {
                rest.get(1).filter(|_| name.text == "exclude_re").unwrap_or(name).text.to_owned()
            }
            _ => return None,
        };
        let line = text[..tokens[index].start].matches('\n').count() + 1;
        let is_code = |line: &&str| !line.trim_start().starts_with(['/', '#']);
        let subject = text.lines().skip(line - 1).find(is_code).unwrap_or_default().split_whitespace().collect();
        Some(Directive { line, text: directive, subject })
    };
    (0..tokens.len()).filter_map(find_directive).collect()
}

/// The lines of the values that exclude more, and of the keys that include less.
fn find_added_exclusions(pair: &FilePair) -> Vec<usize> {
    let [base, head] = [&pair.base, &pair.head].map(|text| toml_edit::Document::parse(text.as_str()).ok());
    let list_values = |document: &Option<toml_edit::Document<&str>>, key: &str| -> Vec<(String, usize)> {
        let Some(document) = document else { return Vec::new() };
        let values = document.get(key).and_then(|item| item.as_array()).into_iter().flatten();
        values.filter_map(|it| Some((it.as_str()?.to_owned(), get_line(document.raw(), it.span()?.start)))).collect()
    };
    let mut lines = Vec::new();
    for key in EXCLUSION_KEYS.into_iter().chain(INCLUSION_KEYS) {
        let (old, new) = (list_values(&base, key), list_values(&head, key));
        let lacks_value = |values: &[(String, usize)], value: &String| values.iter().all(|(other, _)| other != value);
        if EXCLUSION_KEYS.contains(&key) {
            lines.extend(new.iter().filter(|(value, _)| lacks_value(&old, value)).map(|(_, line)| line));
        } else if old.is_empty() || old.iter().any(|(value, _)| lacks_value(&new, value)) {
            lines.extend(new.first().map(|(_, line)| line));
        }
    }
    lines.sort_unstable();
    lines.dedup();
    lines
}

/// The line of each entry that has a reason, with the parts of its fingerprint and its id.
fn list_acceptances(text: &str) -> Vec<(usize, Vec<String>)> {
    let Ok(document) = toml_edit::Document::parse(text) else { return Vec::new() };
    let entries = document.get("mutants").and_then(|item| item.as_array()).into_iter().flatten();
    let describe_entry = |entry: &toml_edit::Value| {
        let table = entry.as_inline_table().filter(|table| table.contains_key("reason"))?;
        let keys = ["id", "fingerprint"].into_iter().filter_map(|key| table.get(key)?.as_str());
        Some((get_line(text, entry.span()?.start), keys.flat_map(|key| key.split('-')).map(str::to_owned).collect()))
    };
    entries.filter_map(describe_entry).collect()
}

fn get_line(text: &str, offset: usize) -> usize {
    text[..offset].matches('\n').count() + 1
}
