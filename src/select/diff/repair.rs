//! Makes a failing base pass `cargo test` with as little of the change as possible, so that its other tests still count.
//!
//! A failure's text only decides what to try next. Every verdict comes from a tree whose baseline passes.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::sync::{Arc, LazyLock};

use camino::{Utf8Path, Utf8PathBuf};
use regex::Regex;
use similar::{DiffTag, TextDiff};

use super::files::{FilePair, is_rust, load_file_pairs};
use super::test_changes::TestCode;
use crate::model::mutant::Source;
use crate::model::test_change::TestChange;
use crate::workspace::{Overlay, Workspace};

static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^test `(.+?)` (?:fails|exceeds) ").unwrap());
static ERROR_LOCATION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:--> |panicked at )(.+?):(\d+):\d").unwrap());

/// The base of a diff, with the repairs that it has needed so far.
pub struct BaseRepair {
    pub overlay: Overlay,
    /// Between that tree and the head.
    pub test_changes: Vec<TestChange>,
    /// It has the head's product code, so its verdicts cannot show that a survivor is inherited.
    pub has_head_code: bool,
    /// The changes to test code whose old version fails, as files and lines of the head.
    pub omitted_changes: BTreeSet<(Utf8PathBuf, usize)>,
    remaining_step_count: usize,
}

/// What the message of a failed baseline names.
struct Failure<'a> {
    /// `None` if the build failed.
    test: Option<&'a str>,
    locations: Vec<(&'a Utf8Path, usize)>,
}

impl BaseRepair {
    pub fn new(overlay: Overlay, test_changes: Vec<TestChange>) -> Self {
        let remaining_step_count = test_changes.len() + 1;
        Self { overlay, test_changes, has_head_code: false, omitted_changes: BTreeSet::new(), remaining_step_count }
    }

    /// Takes the smallest step against the failure in `message`. Returns false if none is known.
    pub fn repair_failure(&mut self, message: &str, workspace: &Workspace, sources: &[Arc<Source>]) -> bool {
        let Some(remaining_step_count) = self.remaining_step_count.checked_sub(1) else { return false };
        let (failure, code) = (Failure::parse_message(message), TestCode::new(workspace, sources));
        let (earlier_overlay, root) = (self.overlay.clone(), &workspace.root);
        self.omit_changes(failure.find_failed_tests(&self.test_changes), root);
        if self.overlay == earlier_overlay && !self.has_head_code {
            self.apply_product_changes(&code, root);
        }
        if self.overlay == earlier_overlay {
            self.omit_changes(failure.find_other_suspects(&self.test_changes), root);
        }
        (self.test_changes, self.remaining_step_count) = (code.find_changes(&self.overlay), remaining_step_count);
        self.overlay != earlier_overlay
    }

    /// Removes each test from the base, and gives any other test code its version on the head.
    fn omit_changes(&mut self, changes: Vec<TestChange>, root: &Utf8Path) {
        self.omitted_changes.extend(changes.iter().map(|change| (change.file.clone(), change.line)));
        self.edit_files(root, |pair| {
            let own_changes = changes.iter().filter(|change| change.file == pair.path);
            let items: Vec<_> = own_changes.map(|change| change.base_item.as_ref()).collect::<Option<_>>()?;
            Some(if items.iter().all(|item| item.is_test) {
                items.iter().fold(pair.base.clone(), |text, item| blank_test(&text, &item.lines))
            } else {
                apply_hunks(pair, |hunk| items.iter().any(|item| touches_lines(&hunk.base_lines, &item.lines)))
            })
        });
    }

    fn apply_product_changes(&mut self, code: &TestCode<'_>, root: &Utf8Path) {
        let changes = self.test_changes.clone();
        self.has_head_code = true;
        self.overlay.retain(|_, content| content.is_some());
        self.edit_files(root, |pair| {
            let own_changes: Vec<_> = changes.iter().filter(|change| change.file == pair.path).collect();
            if own_changes.is_empty() {
                return None;
            } else if !is_rust(pair.path.as_str()) || code.may_be_fixture(&pair.path) {
                return Some(pair.base.clone());
            }
            Some(apply_hunks(pair, |hunk| {
                // An attribute of a module changes its tests from outside their lines.
                let base = apply_hunks(pair, |other| other != hunk);
                let reverted = code.compare_sources(&FilePair { base, ..pair.clone() });
                let mut items = own_changes.iter().filter_map(|change| change.base_item.as_ref());
                !items.any(|item| touches_lines(&hunk.base_lines, &item.lines))
                    && reverted.iter().all(|change| change.base_item.is_none())
            }))
        });
    }

    /// Replaces the text of each file of the base by the result of `create_text`; for `None`, by the head's file.
    fn edit_files(&mut self, root: &Utf8Path, create_text: impl Fn(&FilePair) -> Option<String>) {
        let paths: Vec<_> = self.overlay.iter().filter(|(_, it)| it.is_some()).map(|(path, _)| path.clone()).collect();
        for (path, pair) in paths.into_iter().zip(load_file_pairs(&self.overlay, root, |_, is_in_base| is_in_base)) {
            match create_text(&pair) {
                // A binary file does not survive decoding, so its bytes stay.
                Some(text) if text == pair.base => {}
                Some(text) if text != pair.head => drop(self.overlay.insert(path, Some(text.into_bytes()))),
                _ => drop(self.overlay.remove(&path)),
            }
        }
    }
}

impl<'a> Failure<'a> {
    fn parse_message(message: &'a str) -> Self {
        let locations = ERROR_LOCATION.captures_iter(message).filter_map(|captures| {
            let [file, line] = captures.extract().1;
            Some((Utf8Path::new(file), line.parse().ok()?))
        });
        Self { test: FAILED_TEST.captures(message).map(|it| it.extract::<1>().1[0]), locations: locations.collect() }
    }

    fn is_located_in(&self, change: &TestChange) -> bool {
        let has_line = |line| change.base_item.as_ref().is_none_or(|item| item.lines.contains(line));
        self.locations.iter().any(|(file, line)| *file == change.file && has_line(line))
    }

    /// The changed tests that fail, or that do not compile.
    fn find_failed_tests(&self, changes: &[TestChange]) -> Vec<TestChange> {
        let is_named = |change: &TestChange| self.test.is_some_and(|name| change.names_test(name));
        let tests: Vec<_> = changes.iter().filter(|it| it.base_item.as_ref().is_some_and(|it| it.is_test)).collect();
        // Tests in different modules can have the same name.
        select_changes(&tests, &[&|it| self.is_located_in(it) && (self.test.is_none() || is_named(it)), &is_named])
    }

    /// The changes to helpers, imports and fixtures that can be the cause; or else the only change.
    fn find_other_suspects(&self, changes: &[TestChange]) -> Vec<TestChange> {
        let is_helper = |change: &TestChange| change.base_item.as_ref().is_none_or(|item| !item.is_test);
        let is_used = |change: &TestChange| match self.test {
            Some(name) => change.names_test(name) || change.words.is_empty() && change.scope.is_match(name),
            None => self.locations.iter().any(|(file, _)| *file == change.file),
        };
        select_changes(
            &Vec::from_iter(changes),
            &[&|it| is_helper(it) && self.is_located_in(it), &|it| is_helper(it) && is_used(it), &|_| {
                changes.len() == 1
            }],
        )
    }
}

/// The result of the first of `filters` that selects anything.
fn select_changes(changes: &[&TestChange], filters: &[&dyn Fn(&TestChange) -> bool]) -> Vec<TestChange> {
    let mut results = filters.iter().map(|filter| changes.iter().copied().filter(|it| filter(it)).cloned().collect());
    results.find(|selected: &Vec<_>| !selected.is_empty()).unwrap_or_default()
}

/// Also blanks the doc comments of a test function. No line moves.
fn blank_test(text: &str, test_lines: &RangeInclusive<usize>) -> String {
    let mut lines: Vec<_> = text.split('\n').collect();
    let is_doc_comment = |line: &&&str| line.trim_start().starts_with("///");
    let (above, rest) = lines.split_at(test_lines.start() - 1);
    let is_function = !rest.first().is_some_and(|line| is_doc_comment(&line));
    let comment_count = if is_function { above.iter().rev().take_while(is_doc_comment).count() } else { 0 };
    lines[test_lines.start() - 1 - comment_count..*test_lines.end()].fill("");
    lines.join("\n")
}

/// Consecutive changed lines, as indexes from 0.
#[derive(PartialEq)]
struct Hunk {
    base_lines: Range<usize>,
    head_lines: Range<usize>,
}

/// `lines` count from 1. An insertion right before them can be an attribute.
fn touches_lines(indexes: &Range<usize>, lines: &RangeInclusive<usize>) -> bool {
    indexes.start < *lines.end() && *lines.start() <= indexes.end.max(indexes.start + 1)
}

/// The text on the base, with the hunks that `is_applied`.
fn apply_hunks(pair: &FilePair, is_applied: impl Fn(&Hunk) -> bool) -> String {
    let diff = TextDiff::from_lines(&pair.base, &pair.head);
    let mut text = String::new();
    for (tag, base_lines, head_lines) in diff.ops().iter().map(|operation| operation.as_tag_tuple()) {
        let hunk = Hunk { base_lines, head_lines };
        if tag != DiffTag::Equal && is_applied(&hunk) {
            text.extend(hunk.head_lines.filter_map(|index| diff.new_slice(index)));
        } else {
            text.extend(hunk.base_lines.filter_map(|index| diff.old_slice(index)));
        }
    }
    text
}
