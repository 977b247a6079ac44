//! The digests of a tree's code. Each covers a part of a file, and what that part depends on through the names in it.

use std::collections::{BTreeMap, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use super::file_parts::{Code, FileParts, NameKey};
use crate::model::digest::compute_hash;
use crate::model::mutant::Mutant;

pub struct CodeIndex<'a> {
    files: BTreeMap<&'a Utf8Path, &'a FileParts>,
    /// Merged over all files, since a name is not resolved.
    definitions: HashMap<NameKey, Code>,
    tree: u64,
}

impl<'a> CodeIndex<'a> {
    /// `tree` is a digest of all files.
    pub fn new(files: impl Iterator<Item = (&'a Utf8PathBuf, &'a FileParts)>, tree: u64) -> Self {
        let files: BTreeMap<_, _> = files.map(|(path, parts)| (path.as_path(), parts)).collect();
        let mut definitions: HashMap<_, Code> = HashMap::new();
        for (name, code) in files.values().flat_map(|parts| &parts.definitions) {
            let merged = definitions.entry(*name).or_default();
            merged.digest = merged.digest.wrapping_add(code.digest);
            merged.add_dependencies(code);
        }
        Self { files, definitions, tree }
    }

    pub fn get_file(&self, path: &Utf8Path) -> Option<&'a FileParts> {
        self.files.get(path).copied()
    }

    /// `code` together with all that it depends on through names. The result has no mentions left.
    pub fn resolve_code(&self, code: &Code) -> Code {
        let (mut resolved, mut visited) = (code.clone(), HashSet::new());
        while let Some(name) = resolved.mentions.pop() {
            if let Some(definition) = self.definitions.get(&name).filter(|_| visited.insert(name)) {
                resolved.digest = resolved.digest.wrapping_add(definition.digest);
                resolved.add_dependencies(definition);
            }
        }
        resolved.digest = compute_hash((code.digest, resolved.digest, resolved.observes_text.then_some(self.tree)));
        resolved
    }

    /// Identifies the patch of `mutant`, wherever its function has moved.
    pub fn hash_patch(&self, mutant: &Mutant) -> u64 {
        let (path, start) = (mutant.source.path.as_path(), mutant.bytes.start);
        let FileParts { functions, skeleton, skeleton_offsets, .. } = self.files[path];
        let function = functions.get(functions.partition_point(|(function, _)| function.bytes.end <= start));
        let location = match function.filter(|(function, _)| function.bytes.contains(&start)) {
            Some((function, code)) => (code.digest, start - function.bytes.start),
            None => (skeleton.digest, skeleton_offsets.partition_point(|&offset| offset < start)),
        };
        let replacement = self.resolve_code(&Code::from_text(&mutant.replacement)).digest;
        compute_hash((location, mutant.get_original_text(), replacement))
    }
}

#[cfg(test)]
mod tests {
    use cargo_metadata::Edition;

    use super::*;

    const SOURCE: &str = "\u{feff}//! Prüfung.\r
/// Help text.
#[derive(Parser)] struct Size(u8);
const BOTH: bool = true && false;
/// About `plain`.
fn plain() -> u8 { 1 }
fn caller() -> u8 { plain() }
impl Size { fn method(&self) { _ = 2; } }
impl Clone for Size { fn clone(&self) -> Self { Size(3) } }
const fn constant() -> u8 { 4 }
#[memoize] fn derived() -> u8 { 5 }
fn attributed() { #![allow(unused)] 6; }
fn local() { struct Guard; impl Drop for Guard { fn drop(&mut self) { 7; } } }
fn global() { define!(8); }
macro_rules! define { ($value:expr) => { impl Size { const VALUE: u8 = $value; } } }
#[cfg(test)] mod tests { use super::*; #[test] fn runs() { 9; } }
";

    /// The digest of each part that a run can depend on by itself.
    fn list_digests(text: &str) -> BTreeMap<String, u64> {
        let path = Utf8PathBuf::from("src/lib.rs");
        let parts = FileParts::from_source(&path, text, Edition::E2021);
        let index = CodeIndex::new([(&path, &parts)].into_iter(), 0);
        let functions = parts.functions.iter().map(|(function, code)| {
            let suffix = if index.resolve_code(code).defines_global { " (global)" } else { "" };
            (format!("{:?} {}{suffix}", function.kind, function.name), code)
        });
        let others = [("skeleton".to_owned(), &parts.skeleton), ("documentation".to_owned(), &parts.documentation)];
        functions.chain(others).map(|(name, code)| (name, index.resolve_code(code).digest)).collect()
    }

    #[test]
    fn edit_changes_the_digests_of_the_parts_that_depend_on_it() {
        let original = list_digests(SOURCE);
        for (old, new, expected) in [
            ("const BOTH", "// A comment.\n\nconst  BOTH", ""),
            ("{ 1 }", "{ 0 }", "Named plain"),
            ("plain() -> u8", "plain() -> u16", "Named caller, Named plain, documentation"),
            ("About", "On", "documentation"),
            ("Prüfung", "Test", "documentation"),
            ("Help", "Usage", "documentation, skeleton"),
            ("true &&", "true & &", "skeleton"),
            ("2;", "0;", "Named method"),
            ("(3)", "(0)", "TraitMethod clone"),
            ("{ 4 }", "{ 0 }", "skeleton"),
            ("{ 5 }", "{ 0 }", "skeleton"),
            ("6;", "0;", "skeleton"),
            ("7;", "0;", "Named local"),
            ("(8)", "(0)", "Named global (global)"),
            ("9;", "0;", "Test runs"),
            ("super::*", "crate::*", "Test runs"),
        ] {
            let edited = list_digests(&SOURCE.replacen(old, new, 1));
            let changed = original.keys().filter(|name| edited.get(*name) != original.get(*name));
            assert_eq!(Vec::from_iter(changed.map(String::as_str)).join(", "), expected, "{old}");
        }
    }
}
