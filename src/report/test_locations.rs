//! Finds the file and line of a test in the current source, from the name that reports give it.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Edition, Target};
use serde::Serialize;
use syn::{Expr, Item, Lit, ext::IdentExt};

use crate::syntax;
use crate::workspace::{Workspace, make_relative_path};

/// Both fields are `None` where the test was not found, as for one that a macro call defines.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TestLocation {
    /// Relative to the workspace root.
    pub file: Option<Utf8PathBuf>,
    pub line: Option<usize>,
}

/// The location of each function of one target, by its path from the crate root.
type FunctionIndex = HashMap<String, TestLocation>;

impl TestLocation {
    /// Such as ` (src/cart.rs:40)`, or an empty string.
    pub fn format_suffix(&self) -> String {
        self.file.as_ref().zip(self.line).map_or_else(String::new, |(file, line)| format!(" ({file}:{line})"))
    }
}

/// Returns a location for each of `test_names`.
pub fn locate_tests<'a>(workspace: &Workspace, test_names: Vec<&'a str>) -> Result<HashMap<&'a str, TestLocation>> {
    syntax::run_with_large_stacks(|| {
        let mut indexes = HashMap::new();
        let mut locate_test = |name| locate_doctest(name).or_else(|| locate_function(workspace, name, &mut indexes));
        test_names.into_iter().map(|name| (name, locate_test(name).unwrap_or_default())).collect()
    })
}

/// Rustdoc names a test `FILE - ITEM (line N)`, and may append its mode.
fn locate_doctest(test_name: &str) -> Option<TestLocation> {
    let (file, item) = test_name.split_once(" - ")?;
    let line = item.rsplit_once("(line ")?.1.split_once(')')?.0.parse().ok()?;
    Some(TestLocation { file: Some(file.replace('\\', "/").into()), line: Some(line) })
}

/// `test_name` is `TARGET_ROOT: PATH`, or only `PATH` for the library of a single package.
fn locate_function<'a>(
    workspace: &'a Workspace,
    test_name: &str,
    indexes: &mut HashMap<&'a Utf8Path, FunctionIndex>,
) -> Option<TestLocation> {
    let (root_path, mut path) = test_name.split_once(": ").map_or((None, test_name), |(root, path)| (Some(root), path));
    let is_match = |target: &&Target| match root_path {
        Some(root_path) => make_relative_path(&target.src_path, &workspace.root) == root_path,
        None => {
            !(target.is_bin()
                || target.is_test()
                || target.is_example()
                || target.is_bench()
                || target.is_custom_build())
        }
    };
    let target = workspace.members.iter().flat_map(|member| &member.targets).find(is_match)?;
    let index = indexes.entry(&target.src_path).or_insert_with(|| {
        let mut indexer = Indexer {
            root: &workspace.root,
            edition: target.edition,
            open_files: HashSet::new(),
            index: HashMap::new(),
        };
        indexer.index_file(&target.src_path, "", "");
        indexer.index
    });
    // An attribute such as `#[rstest]` turns a function into a module of cases.
    while !index.contains_key(path) {
        path = path.rsplit_once("::")?.0;
    }
    index.get(path).cloned()
}

struct Indexer<'a> {
    root: &'a Utf8Path,
    edition: Edition,
    /// The files from the crate root to the current one, to stop at a module cycle.
    open_files: HashSet<std::path::PathBuf>,
    index: FunctionIndex,
}

impl Indexer<'_> {
    /// The submodules of the file at `path` are in its sibling `subdirectory`. Returns `None` if it cannot be parsed.
    fn index_file(&mut self, path: &Utf8Path, subdirectory: &str, module_prefix: &str) -> Option<()> {
        let (text, canonical_path) = (std::fs::read_to_string(path).ok()?, dunce::canonicalize(path).ok()?);
        let (parsed, directory) = (syntax::parse_source(&text, self.edition).ok()?, path.parent()?);
        let relative_path = make_relative_path(Utf8Path::from_path(&canonical_path)?, self.root);
        self.open_files.insert(canonical_path.clone()).then_some(())?;
        // Each entry has items, their module prefix, and the base directories for `#[path]` and for a module name.
        let mut pending =
            vec![(&parsed.file.items, module_prefix.to_owned(), directory.to_owned(), directory.join(subdirectory))];
        while let Some((items, prefix, attribute_directory, module_directory)) = pending.pop() {
            for item in items {
                if let Item::Fn(function) = item {
                    let line = Some(function.sig.ident.span().start().line);
                    let location = TestLocation { file: Some(relative_path.clone()), line };
                    self.index.insert(format!("{prefix}{}", function.sig.ident), location);
                }
                let Item::Mod(module) = item else { continue };
                let (name, prefix) = (module.ident.unraw().to_string(), format!("{prefix}{}::", module.ident));
                let explicit_path =
                    module.attrs.iter().find_map(get_path_attribute).map(|it| attribute_directory.join(it));
                if let Some((_, items)) = &module.content {
                    let directory = explicit_path.unwrap_or_else(|| module_directory.join(name));
                    pending.push((items, prefix, directory.clone(), directory));
                } else if let Some(path) = explicit_path {
                    self.index_file(&path, "", &prefix);
                } else if self.index_file(&module_directory.join(format!("{name}.rs")), &name, &prefix).is_none() {
                    self.index_file(&module_directory.join(name).join("mod.rs"), "", &prefix);
                }
            }
        }
        self.open_files.remove(&canonical_path);
        Some(())
    }
}

fn get_path_attribute(attribute: &syn::Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?;
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) = &pair.value else { return None };
    Some(path.value())
}
