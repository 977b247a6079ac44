//! The files of each library and binary, found as rustc finds them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Edition, Package, Target};
use rayon::prelude::*;

use super::outline::{ModuleReference, Outline, PathStep, SourceError};
use super::skips::Skip;
use super::types::Declarations;
use super::wrappers::Wrappers;
use crate::model::mutant::{Inclusion, Source};
use crate::syntax;
use crate::workspace::make_relative_path;

#[derive(Default)]
pub struct ModuleForest {
    /// In order of path.
    pub files: Vec<File>,
    pub errors: BTreeMap<Utf8PathBuf, SourceError>,
    pub packages: Vec<PackageFacts>,
    /// The path and declarations of each file, by [`File::index`].
    pub declarations: Vec<(Utf8PathBuf, Declarations)>,
}

pub struct File {
    pub index: usize,
    pub source: Arc<Source>,
    /// Indexes [`ModuleForest::packages`]. The first, where several share the file.
    pub package: usize,
    /// The skips that cover the whole file; `None` if it is test code or has no outline.
    pub skips: Option<Vec<Skip>>,
    pub has_std: bool,
}

#[derive(Default)]
pub struct PackageFacts {
    pub crate_names: Vec<String>,
    pub wrappers: Wrappers,
    /// The indices of its files that are not test code.
    pub files: Vec<usize>,
}

/// One inclusion of a file in a crate.
struct Occurrence<'a> {
    package: usize,
    target: &'a Target,
    /// With links unresolved, because rustc looks for a link's submodules in the link's directory.
    path: Utf8PathBuf,
    /// `name.rs` keeps its modules in `name/`.
    subdirectory: Option<String>,
    /// The file indices from the crate root to the parent, followed by its own once it is loaded.
    chain: Vec<usize>,
    enclosing: ModuleReference,
}

struct LoadedFile {
    /// With links resolved.
    path: Utf8PathBuf,
    edition: Edition,
    text: String,
    outline: Result<Outline, SourceError>,
}

impl ModuleForest {
    pub fn load_packages(root: &Utf8Path, members: &[&Package]) -> Self {
        let (loaded, occurrences) = traverse_module_trees(members);
        let mut packages: Vec<PackageFacts> = members.iter().map(|member| create_package_facts(member)).collect();
        for occurrence in &occurrences {
            for (name, facts) in loaded[occurrence.get_file_index()].outline.iter().flat_map(|outline| &outline.macros)
            {
                packages[occurrence.package].wrappers.add_definition(name, facts);
            }
        }
        let mut file_occurrences: Vec<Vec<Occurrence<'_>>> = loaded.iter().map(|_| Vec::new()).collect();
        for occurrence in occurrences {
            file_occurrences[occurrence.get_file_index()].push(occurrence.apply_wrappers(&mut packages));
        }
        let is_no_std: Vec<bool> = loaded.iter().map(|file| file.outline.as_ref().is_ok_and(|o| o.is_no_std)).collect();
        let mut forest = Self { packages, ..Self::default() };
        for (index, (file, file_occurrences)) in loaded.into_iter().zip(file_occurrences).enumerate() {
            let path = make_relative_path(&file.path, root);
            let non_test = file_occurrences.iter().find(|occurrence| !occurrence.enclosing.is_test);
            let is_usable = file.outline.is_ok();
            let outline = file.outline.unwrap_or_else(|error| {
                forest.errors.extend(non_test.map(|_| (path.clone(), error)));
                Outline::default()
            });
            forest.declarations.push((path.clone(), outline.declarations));
            let Some(first) = non_test.or(file_occurrences.first()).filter(|_| !file.text.is_empty() || is_usable)
            else {
                continue;
            };
            let inclusions = file_occurrences.iter().map(|occurrence| Inclusion {
                root: make_relative_path(&occurrence.target.src_path, root),
                conditions: occurrence.enclosing.conditions.clone(),
                is_speculative: occurrence.enclosing.is_speculative,
            });
            let package = members[first.package].name.to_string();
            let source =
                Source { path, package, edition: file.edition, text: file.text, inclusions: inclusions.collect() };
            forest.files.push(File {
                index,
                source: Arc::new(source),
                package: first.package,
                skips: non_test.filter(|_| is_usable).map(|occurrence| occurrence.enclosing.skips.clone()),
                has_std: !file_occurrences.iter().any(|occurrence| is_no_std[occurrence.chain[0]]),
            });
        }
        forest.files.sort_by(|a, b| a.source.path.cmp(&b.source.path));
        forest
    }
}

fn create_package_facts(member: &Package) -> PackageFacts {
    PackageFacts {
        crate_names: list_mutated_targets(member).map(|target| target.name.clone()).collect(),
        ..PackageFacts::default()
    }
}

fn list_mutated_targets(member: &Package) -> impl Iterator<Item = &Target> {
    let is_other = |t: &Target| t.is_test() || t.is_example() || t.is_bench() || t.is_custom_build();
    member.targets.iter().filter(move |target| !is_other(target))
}

/// Traverses the module trees breadth first, loading the new files of each level in parallel.
fn traverse_module_trees<'a>(members: &[&'a Package]) -> (Vec<LoadedFile>, Vec<Occurrence<'a>>) {
    let (mut loaded, mut occurrences, mut file_indices) = (Vec::<LoadedFile>::new(), Vec::new(), HashMap::new());
    let mut level = Vec::new();
    for (package, member) in members.iter().enumerate() {
        level.extend(list_mutated_targets(member).map(|target| {
            let path = target.src_path.clone();
            Occurrence {
                package,
                target,
                path,
                subdirectory: None,
                chain: Vec::new(),
                enclosing: ModuleReference::default(),
            }
        }));
    }
    while !level.is_empty() {
        let mut new = Vec::new();
        // A missing file is either disabled by `cfg` or a build error, which the compiler reports.
        level.retain_mut(|occurrence| {
            let Ok(Ok(path)) = dunce::canonicalize(&occurrence.path).map(Utf8PathBuf::try_from) else { return false };
            let index = *file_indices.entry(path).or_insert_with_key(|path| {
                new.push((loaded.len() + new.len(), path.clone(), occurrence.target.edition));
                loaded.len() + new.len() - 1
            });
            let is_cycle = occurrence.chain.contains(&index);
            occurrence.chain.push(index);
            !is_cycle
        });
        loaded.par_extend(
            new.into_par_iter().with_max_len(1).map(|(index, path, edition)| load_file(index, path, edition)),
        );
        let mut next = Vec::new();
        for occurrence in &level {
            let children = loaded[occurrence.get_file_index()].outline.iter().flat_map(|outline| &outline.references);
            next.extend(children.filter_map(|reference| occurrence.resolve_reference(reference)));
        }
        occurrences.append(&mut level);
        level = next;
    }
    (loaded, occurrences)
}

fn load_file(index: usize, path: Utf8PathBuf, edition: Edition) -> LoadedFile {
    let unreadable = |error: std::io::Error| SourceError::Unparsed(error.to_string());
    let mut text = String::new();
    let outline = path.metadata().map_err(unreadable).and_then(|metadata| {
        syntax::check_size(metadata.len())?;
        text = std::fs::read_to_string(&path).map_err(unreadable)?;
        Outline::parse_source(&text, edition, index)
    });
    proc_macro2::extra::invalidate_current_thread_spans();
    LoadedFile { path, edition, text, outline }
}

impl Occurrence<'_> {
    fn get_file_index(&self) -> usize {
        self.chain[self.chain.len() - 1]
    }

    fn resolve_reference(&self, reference: &ModuleReference) -> Option<Self> {
        let (last, inline) = reference.steps.split_last()?;
        let parent_directory = self.path.parent()?;
        // `#[path]` starts from the first directory, and a module's name from the second.
        let mut directories =
            (parent_directory.to_owned(), parent_directory.join(self.subdirectory.as_deref().unwrap_or_default()));
        for step in inline {
            let directory = match step {
                PathStep::Module(name) => directories.1.join(name),
                PathStep::Path(path) | PathStep::Include(path) => directories.0.join(path),
            };
            directories = (directory.clone(), directory);
        }
        let (path, subdirectory) = match last {
            PathStep::Module(name) => match directories.1.join(format!("{name}.rs")) {
                path if path.is_file() => (path, Some(name.clone())),
                _ => (directories.1.join(name).join("mod.rs"), None),
            },
            PathStep::Path(path) => (directories.0.join(path), None),
            PathStep::Include(path) => (parent_directory.join(path), None),
        };
        let enclosing = ModuleReference {
            steps: Vec::new(),
            conditions: [&self.enclosing.conditions[..], &reference.conditions].concat(),
            wrappers: [&self.enclosing.wrappers[..], &reference.wrappers].concat(),
            skips: [&self.enclosing.skips[..], &reference.skips].concat(),
            is_test: self.enclosing.is_test || reference.is_test,
            is_speculative: self.enclosing.is_speculative || reference.is_speculative,
        };
        Some(Self {
            package: self.package,
            target: self.target,
            path,
            subdirectory,
            chain: self.chain.clone(),
            enclosing,
        })
    }

    /// Applies the attributes of the enclosing macro calls.
    fn apply_wrappers(mut self, packages: &mut [PackageFacts]) -> Self {
        let package = &mut packages[self.package];
        for name in std::mem::take(&mut self.enclosing.wrappers) {
            match package.wrappers.get_facts(&name) {
                Some(facts) => self.enclosing.add_attributes(facts),
                None => self.enclosing.is_speculative = true,
            }
        }
        package.files.extend((!self.enclosing.is_test).then(|| self.get_file_index()));
        self
    }
}
