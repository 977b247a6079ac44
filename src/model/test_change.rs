//! A change to test code, and the tests that it may have weakened.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use camino::Utf8PathBuf;
use regex::Regex;

#[derive(Clone, Debug)]
pub struct TestChange {
    /// Relative to the workspace root.
    pub file: Utf8PathBuf,
    /// In the changed file.
    pub line: usize,
    /// Matches the name of every test that the change can affect.
    pub scope: Regex,
    /// The affected tests have one of these words in their names. If none has, the whole scope is affected.
    pub words: BTreeSet<String>,
    /// The words are the harness's own names. If no test has one, that test is ignored or not built.
    pub has_exact_names: bool,
    /// `None` for a change to a whole file.
    pub base_item: Option<BaseItem>,
}

/// The old version of an item of test code.
#[derive(Clone, Debug)]
pub struct BaseItem {
    pub lines: RangeInclusive<usize>,
    /// False for a helper, an import or a module declaration.
    pub is_test: bool,
}

impl TestChange {
    pub fn names_test(&self, name: &str) -> bool {
        let own_name = name.split_once(".rs: ").or_else(|| name.split_once(" - ")).map_or(name, |(_, rest)| rest);
        let mut words = own_name.split(|character: char| !character.is_alphanumeric() && character != '_');
        self.scope.is_match(name) && words.any(|word| self.words.contains(word))
    }
}

/// Restricts a run to the mutants that changed tests reach.
#[derive(Clone, Debug)]
pub struct ChangedTestFilter {
    pub changes: Vec<TestChange>,
    /// So many mutants at the start of the run's list are tested in any case.
    pub exempt_count: usize,
}
