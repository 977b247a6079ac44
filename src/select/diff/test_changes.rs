//! Finds the edits that can weaken a test: to a test, a doctest, a helper, a fixture or a target's settings.
//! Adding test code weakens nothing.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::Edition;
use regex::Regex;
use similar::{DiffTag, TextDiff};
use walkdir::WalkDir;

use super::changes::Changes;
use super::files::{FilePair, decode_text, is_rust, load_file_pairs};
use super::test_items::{TestItem, extract_documentation, list_doctests, list_test_items};
use crate::model::mutant::Source;
use crate::model::options::{Options, TestTool};
use crate::model::test_change::{BaseItem, TestChange};
use crate::syntax::cfg;
use crate::syntax::tokens::{self, Kind};
use crate::workspace::{FileRole, Overlay, Workspace, make_relative_path};

/// The keys of a manifest that decide which tests are built and run.
const TEST_KEYS: [&str; 5] = ["test", "doctest", "harness", "required-features", "path"];

pub(super) struct TestCode<'a> {
    workspace: &'a Workspace,
    /// Of the mutated packages, on the head.
    sources: HashMap<&'a Utf8Path, &'a Source>,
}

/// A string literal that may be the path of a fixture.
struct PathLiteral {
    file: Utf8PathBuf,
    line: usize,
    /// The last component before any placeholder or wildcard.
    name: String,
}

pub fn find_test_changes(
    changes: &Changes,
    workspace: &Workspace,
    sources: &[Arc<Source>],
    options: &Options,
) -> Vec<TestChange> {
    let may_run_any_target =
        !options.build.other_target_flags.is_empty() || matches!(options.tests.tool, TestTool::Command(_));
    // `cargo test` runs a benchmark or an example only if its manifest sets `test = true`.
    let is_root_of_unrun_target = |path: Utf8PathBuf| {
        let target = workspace.find_nearest_target(&path);
        target.is_some_and(|it| it.src_path == path && (it.is_bench() || it.is_example()) && !it.test)
    };
    let mut found = TestCode::new(workspace, sources).find_changes(&changes.overlay);
    found.retain(|change| may_run_any_target || !is_root_of_unrun_target(workspace.root.join(&change.file)));
    found
}

impl<'a> TestCode<'a> {
    pub fn new(workspace: &'a Workspace, sources: &'a [Arc<Source>]) -> Self {
        Self { workspace, sources: sources.iter().map(|it| (it.path.as_path(), &**it)).collect() }
    }

    pub fn find_changes(&self, overlay: &Overlay) -> Vec<TestChange> {
        let (mut found, mut literals) = (Vec::new(), None);
        for pair in load_file_pairs(overlay, &self.workspace.root, |_, is_in_base| is_in_base) {
            if pair.path.file_name() == Some("Cargo.toml") && self.is_member_manifest(&pair.path) {
                found.extend(self.compare_manifests(&pair));
            } else if is_rust(pair.path.as_str()) {
                found.extend(self.compare_sources(&pair));
            }
            if self.may_be_fixture(&pair.path) {
                found.extend(self.find_fixture_users(&pair, literals.get_or_insert_with(|| self.list_path_literals())));
            }
        }
        found
    }

    fn is_member_manifest(&self, path: &Utf8Path) -> bool {
        self.workspace.members.iter().any(|member| member.manifest_path == self.workspace.root.join(path))
    }

    /// A Rust file can be test data too, if it lies in no target's directory.
    pub fn may_be_fixture(&self, path: &Utf8Path) -> bool {
        let is_code =
            is_rust(path.as_str()) && self.workspace.find_nearest_target(&self.workspace.root.join(path)).is_some();
        !is_code
            && !self.sources.contains_key(path)
            && !self.is_member_manifest(path)
            && path != "Cargo.lock"
            && path != "Cargo.toml"
    }

    fn is_test_support(&self, path: &Utf8Path) -> bool {
        self.workspace.find_owner(&self.workspace.root.join(path)).is_some_and(|it| self.workspace.is_test_support(it))
    }

    fn is_test_file(&self, path: &Utf8Path) -> bool {
        match self.sources.get(path) {
            Some(_) if self.is_test_support(path) => true,
            Some(source) => source.inclusions.iter().all(|inclusion| cfg::is_test_only(&inclusion.conditions)),
            None => self.workspace.get_file_role(&self.workspace.root.join(path)) == FileRole::Test,
        }
    }

    fn list_items(&self, path: &Utf8Path, text: &str) -> Option<Vec<TestItem>> {
        let edition =
            self.workspace.find_owner(&self.workspace.root.join(path)).map_or(Edition::E2021, |it| it.edition);
        list_test_items(text, edition, self.is_test_file(path))
    }

    /// Matches the names of the tests that can compile `path`. A name starts with the root file of its target, except
    /// in the library of a workspace with one member.
    fn create_scope(&self, path: &Utf8Path) -> Regex {
        let (workspace, absolute_path) = (self.workspace, self.workspace.root.join(path));
        let format_prefix = |path: &Utf8Path| regex::escape(make_relative_path(path, &workspace.root).as_str());
        let pattern = match workspace.find_nearest_target(&absolute_path) {
            _ if self.is_test_support(path) => String::new(),
            Some(target) if target.is_test() && target.src_path == absolute_path => {
                format!("^{}", format_prefix(&absolute_path))
            }
            Some(target) => {
                let prefix = format_prefix(target.src_path.parent().unwrap_or(&workspace.root));
                if target.is_test() { format!("^{prefix}") } else { format!("^{prefix}|^[^/]*$") }
            }
            None => return self.create_package_scope(path),
        };
        Regex::new(&pattern).expect("the paths are escaped")
    }

    fn create_package_scope(&self, path: &Utf8Path) -> Regex {
        let directory =
            self.workspace.find_owner(&self.workspace.root.join(path)).and_then(|it| it.manifest_path.parent());
        let prefix = directory.map(|it| make_relative_path(it, &self.workspace.root)).unwrap_or_default();
        Regex::new(&format!("^{}|^[^/]*$", regex::escape(prefix.as_str()))).expect("the path is escaped")
    }

    pub fn compare_sources(&self, pair: &FilePair) -> Vec<TestChange> {
        let (path, scope) = (&pair.path, self.create_scope(&pair.path));
        let mut found = match (self.list_items(path, &pair.base), self.list_items(path, &pair.head)) {
            (Some(base), Some(head)) => compare_items(pair, base, &head, &scope),
            (None, Some(head)) if !head.is_empty() => vec![create_change(pair, scope)],
            _ if self.is_test_file(path) => vec![create_change(pair, scope)],
            _ => Vec::new(),
        };
        if !self.is_test_file(path) {
            let [base, head] = [&pair.base, &pair.head].map(|text| list_doctests(&extract_documentation(text)));
            found.extend(compare_items(pair, base, &head, &create_doctest_scope(&[path.as_str()])));
        }
        found
    }

    fn compare_manifests(&self, pair: &FilePair) -> Option<TestChange> {
        let [base, head] = [&pair.base, &pair.head].map(|text| text.parse::<toml::Table>().unwrap_or_default());
        let list_settings = |manifest: &toml::Table| {
            let arrays = ["bin", "test", "example"].into_iter().filter_map(|key| manifest.get(key)?.as_array());
            let targets = arrays.flatten().chain(manifest.get("lib"));
            let settings = targets.flat_map(|target| {
                TEST_KEYS
                    .iter()
                    .filter_map(move |&key| Some((target.get("name").cloned(), key, target.get(key)?.clone())))
            });
            let autotests = manifest.get("package").and_then(|package| package.get("autotests"));
            settings.chain(autotests.map(|value| (None, "autotests", value.clone()))).collect::<Vec<_>>()
        };
        let list_default_features =
            |manifest: &toml::Table| manifest.get("features")?.get("default")?.as_array().cloned();
        let (old, new) = (list_settings(&base), list_settings(&head));
        let features = list_default_features(&head).unwrap_or_default();
        let is_restriction = |(_, key, value): &&(_, &str, toml::Value)| {
            *key == "required-features" || *key != "harness" && value.as_bool() == Some(false)
        };
        let is_weakened = old.iter().any(|setting| !new.contains(setting))
            || new.iter().filter(is_restriction).any(|setting| !old.contains(setting))
            || list_default_features(&base).unwrap_or_default().iter().any(|feature| !features.contains(feature));
        is_weakened.then(|| create_change(pair, self.create_package_scope(&pair.path)))
    }

    /// A file counts as a fixture if it lies among the integration tests, is a snapshot, or is named by test code.
    fn find_fixture_users(&self, pair: &FilePair, literals: &[PathLiteral]) -> Vec<TestChange> {
        let (path, mut found) = (&pair.path, Vec::new());
        let package_scope = self.create_package_scope(path);
        if let Some((_, name)) = path.as_str().strip_suffix(".snap").and_then(|stem| stem.rsplit_once("__")) {
            // Insta omits a test's `test_` prefix, and numbers its later snapshots.
            let name = name.split(['-', '@']).next().unwrap_or(name);
            return vec![TestChange {
                words: [name.to_owned(), format!("test_{name}")].into(),
                ..create_change(pair, package_scope)
            }];
        }
        let owner = self.workspace.find_owner(&self.workspace.root.join(path)).and_then(|it| it.manifest_path.parent());
        let absolute_path = self.workspace.root.join(path);
        let own_path = owner.and_then(|directory| absolute_path.strip_prefix(directory).ok()).unwrap_or(path);
        let mut is_named = false;
        let is_mention =
            |it: &&PathLiteral| own_path.iter().any(|name| name == it.name) || path.file_stem() == Some(&it.name);
        let mentions: Vec<_> = literals.iter().filter(is_mention).collect();
        for mentions in mentions.chunk_by(|left, right| left.file == right.file) {
            let file = &mentions[0].file;
            let text = decode_text(&fs::read(self.workspace.root.join(file)).unwrap_or_default());
            let items = self.list_items(file, &text).unwrap_or_default();
            for mention in mentions {
                let has_file_name = path.file_name() == Some(&mention.name);
                if has_file_name && text.lines().nth(mention.line - 1).is_some_and(|line| line.contains("doc")) {
                    let scope = create_doctest_scope(&[file.as_str(), &mention.name]);
                    found.extend(compare_items(pair, list_doctests(&pair.base), &list_doctests(&pair.head), &scope));
                } else if let Some(item) = items.iter().find(|item| item.lines.contains(&mention.line)) {
                    is_named |= has_file_name;
                    let change = create_change(pair, self.create_scope(file));
                    found.push(TestChange {
                        words: item.words.clone(),
                        has_exact_names: item.has_exact_names,
                        ..change
                    });
                }
            }
        }
        if !is_named && self.is_test_file(path) {
            found.push(create_change(pair, package_scope));
        }
        found
    }

    fn list_path_literals(&self) -> Vec<PathLiteral> {
        let targets =
            self.workspace.members.iter().flat_map(|member| &member.targets).filter(|target| target.is_test());
        let directories: BTreeSet<_> = targets.filter_map(|target| target.src_path.parent()).collect();
        let entries = directories.into_iter().flat_map(|directory| {
            WalkDir::new(directory).into_iter().filter_entry(|entry| entry.path() != self.workspace.target_directory)
        });
        let paths = entries.filter_map(|entry| Utf8PathBuf::try_from(entry.ok()?.path().to_owned()).ok());
        let paths =
            paths.filter(|path| is_rust(path.as_str())).map(|path| make_relative_path(&path, &self.workspace.root));
        let mut literals = Vec::new();
        for file in paths.chain(self.sources.keys().map(|path| path.to_path_buf())).collect::<BTreeSet<_>>() {
            let text = fs::read_to_string(self.workspace.root.join(&file)).unwrap_or_default();
            let (mut line, mut offset) = (1, 0);
            for token in tokens::tokenize_from(&text, 0).filter(|token| token.kind == Kind::Literal) {
                (line, offset) = (line + text[offset..token.start].matches('\n').count(), token.start);
                let mut components = token.text.split('"').nth(1).unwrap_or_default().split(['/', '\\']);
                let name = components.rfind(|name| !matches!(*name, "" | "." | "..") && !name.contains(['{', '*']));
                literals.extend(name.map(|name| PathLiteral { file: file.clone(), line, name: name.to_owned() }));
            }
        }
        literals
    }
}

fn create_doctest_scope(files: &[&str]) -> Regex {
    let files: Vec<_> = files.iter().map(|file| regex::escape(file)).collect();
    Regex::new(&format!("(^|/)({}) - ", files.join("|"))).expect("the paths are escaped")
}

/// A change to the whole of `scope`.
fn create_change(pair: &FilePair, scope: Regex) -> TestChange {
    let line = find_changed_line(&TextDiff::from_lines(&pair.base, &pair.head), 1);
    TestChange { file: pair.path.clone(), line, scope, words: BTreeSet::new(), has_exact_names: false, base_item: None }
}

/// One change for each of `base` that `head` lacks.
fn compare_items(pair: &FilePair, base: Vec<TestItem>, head: &[TestItem], scope: &Regex) -> Vec<TestChange> {
    let mut head_counts: HashMap<&str, usize> = HashMap::new();
    head.iter().for_each(|item| *head_counts.entry(&item.key).or_default() += 1);
    let mut take_match = |key: &str| head_counts.get_mut(key).filter(|count| **count > 0).map(|count| *count -= 1);
    let mut missing: Vec<_> = base.into_iter().filter(|item| take_match(&item.key).is_none()).collect();
    let added: Vec<_> = head.iter().filter(|item| head_counts[item.key.as_str()] > 0).collect();
    missing.retain(|old| !added.iter().any(|new| new.extends_test(old)));
    if missing.is_empty() {
        return Vec::new();
    }
    let diff = TextDiff::from_lines(&pair.base, &pair.head);
    let create_item_change = |TestItem { lines, words, has_exact_names, is_test, .. }| {
        let line = find_changed_line(&diff, *lines.start());
        let base_item = Some(BaseItem { lines, is_test });
        TestChange { file: pair.path.clone(), line, scope: scope.clone(), words, has_exact_names, base_item }
    };
    missing.into_iter().map(create_item_change).collect()
}

/// The line on the head of the first change at or after `base_line`, or else of the last change.
fn find_changed_line(diff: &TextDiff<'_, '_, str>, base_line: usize) -> usize {
    let operations = || diff.ops().iter().filter(|operation| operation.tag() != DiffTag::Equal);
    let is_later = |it: &&similar::DiffOp| it.old_range().end + usize::from(it.old_range().is_empty()) >= base_line;
    let line =
        operations().find(is_later).or_else(|| operations().next_back()).map_or(1, |it| it.new_range().start + 1);
    line.min(diff.ops().last().map_or(1, |it| it.new_range().end)).max(1)
}
