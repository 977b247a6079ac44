//! Says which code a run of tests depended on, for the verdict cache.
//!
//! A function of a mutated package counts if its entry mark was hit, and a test function if its test was selected.
//! All other code that a test binary can run is one unit of that binary.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{Package, Target};
use fixedbitset::FixedBitSet;
use rayon::prelude::*;
use typed_index_collections::TiVec;

use super::binaries::BinaryCommand;
use crate::cache::code_index::CodeIndex;
use crate::cache::file_parts::{Code, FileParts};
use crate::cargo::{CargoInputs, CompiledTarget};
use crate::instrument::EntryMark;
use crate::model::digest::compute_hash;
use crate::model::indexes::BinaryIndex;
use crate::model::mutant::Source;
use crate::model::reuse::{CodeDigests, ReuseInputs};
use crate::syntax::functions::FunctionKind;
use crate::syntax::run_with_large_stacks;
use crate::workspace::Workspace;

/// The parts of each source of the mutated packages, in the order of the sources.
#[derive(Default)]
pub struct SourceParts(Vec<FileParts>);

/// What the instrumented build has shown.
pub struct BuildFacts<'a> {
    pub targets: &'a [CompiledTarget],
    pub binaries: &'a [BinaryCommand<'a>],
    /// Of the sandbox.
    pub workspace_root: &'a Utf8Path,
    /// The entry marks that build scripts and procedural macros hit.
    pub entered_marks: &'a FixedBitSet,
    /// The sources that have no entry marks, as where the build uses them as text.
    pub unmarked_sources: &'a BTreeSet<Utf8PathBuf>,
}

/// Each `usize` indexes [`CodeDigests::units`], which starts with the functions of the entry marks.
#[derive(Default)]
pub struct CodeUnitMap {
    binaries: TiVec<BinaryIndex, BinaryUnits>,
    /// As in [`Code::may_restart_binary`].
    restarting_units: FixedBitSet,
}

#[derive(Default)]
struct UnitTable {
    digests: Vec<u64>,
    restarting_units: FixedBitSet,
    next_mark: usize,
}

struct BinaryUnits {
    own: usize,
    tests_by_name: HashMap<String, Vec<usize>>,
}

/// The code of one file, or all that one test target can run.
struct Scope<'a> {
    /// Of the skeletons, and of the functions whose effects no unit covers.
    digest: u64,
    /// The name and the unit of each test function.
    tests: Vec<(&'a str, usize)>,
    may_restart_binary: bool,
}

impl SourceParts {
    pub fn new(sources: &[Arc<Source>]) -> Result<Self> {
        let divide_source = |it: &Arc<Source>| FileParts::from_source(&it.path, &it.text, it.edition);
        Ok(Self(run_with_large_stacks(|| sources.par_iter().map(divide_source).collect())?))
    }

    pub fn list_entry_marks(&self) -> Vec<EntryMark> {
        let functions =
            self.0.iter().enumerate().flat_map(|(source, it)| it.functions.iter().map(move |it| (source, &it.0)));
        let marked = functions.filter(|(_, function)| function.kind != FunctionKind::Test);
        marked.map(|(source, function)| EntryMark { source, brace_offset: function.body_start }).collect()
    }

    pub fn index_units(
        &self,
        inputs: CargoInputs<'_>,
        reuse: &ReuseInputs,
        build: &BuildFacts<'_>,
    ) -> Result<(CodeDigests, CodeUnitMap)> {
        let other_files = divide_other_files(inputs, reuse, build)?;
        // The project may have no lock file of its own.
        let lock = fs::read_to_string(build.workspace_root.join("Cargo.lock")).ok();
        let tree = compute_hash((&reuse.settings, &lock, &reuse.files));
        let sources = inputs.sources.iter().map(|source| &source.path).zip(&self.0);
        let index = CodeIndex::new(sources.clone().chain(&other_files), tree);

        let mark_count = self.list_entry_marks().len();
        let mut table = UnitTable { digests: vec![0; mark_count], ..UnitTable::default() };
        let mut files = BTreeMap::new();
        for (file_index, (path, parts)) in sources.chain(&other_files).enumerate() {
            let (has_marks, is_observed) = (file_index < self.0.len(), !build.unmarked_sources.contains(path));
            files.insert(path.as_path(), table.add_file(&index, parts, has_marks, is_observed));
        }
        let is_shared =
            |path: &Utf8PathBuf| !files.contains_key(path.as_path()) || build.unmarked_sources.contains(path);
        let shared_files = Vec::from_iter(reuse.files.iter().filter(|(path, _)| is_shared(path)));
        let build_time_functions = Vec::from_iter(build.entered_marks.ones().map(|mark| table.digests.get(mark)));
        let shared = compute_hash((&reuse.settings, &lock, shared_files, build_time_functions));

        let (mut binaries, mut scopes) = (TiVec::new(), HashMap::new());
        let mut lines: HashMap<_, Vec<_>> = HashMap::new();
        for (name, line) in build.binaries.iter().map(|binary| split_line_number(&binary.info.name)) {
            lines.entry(name).or_default().push(line);
        }
        for binary in build.binaries {
            let (package, root) = (binary.get_package_name(), binary.get_root_path());
            let scope = scopes
                .entry((package, root))
                .or_insert_with(|| describe_scope(inputs, build.targets, package, root, &files));
            // An edit above a doctest changes its line, but not its rank among those of its item.
            let (name, line) = split_line_number(&binary.info.name);
            let rank = lines[name].iter().filter(|other| **other < line).count();
            let is_ambiguous = lines[name].iter().filter(|other| **other == line).count() > 1;
            let own_text = match root {
                _ if is_ambiguous => Some(compute_hash((tree, binaries.len()))),
                Some(_) => None,
                None => Some(line.and_then(|_| hash_documentation(name, &index, &files)).unwrap_or(tree)),
            };
            let own =
                table.add_unit(compute_hash((shared, scope.digest, name, rank, own_text)), scope.may_restart_binary);
            let mut tests_by_name: HashMap<_, Vec<_>> = HashMap::new();
            scope.tests.iter().for_each(|&(name, unit)| tests_by_name.entry(name.to_owned()).or_default().push(unit));
            binaries.push(BinaryUnits { own, tests_by_name });
        }
        let patches = inputs.mutants.iter().map(|mutant| index.hash_patch(mutant)).collect();
        let UnitTable { digests: units, restarting_units, .. } = table;
        Ok((CodeDigests { units, tree, patches }, CodeUnitMap { binaries, restarting_units }))
    }
}

impl UnitTable {
    fn add_unit(&mut self, digest: u64, may_restart_binary: bool) -> usize {
        self.restarting_units.extend(may_restart_binary.then_some(self.digests.len()));
        self.digests.push(digest);
        self.digests.len() - 1
    }

    /// Files with `has_marks` come in the order of their marks. Those are in the build only if `is_observed`.
    fn add_file<'a>(
        &mut self,
        index: &CodeIndex<'_>,
        parts: &'a FileParts,
        has_marks: bool,
        is_observed: bool,
    ) -> Scope<'a> {
        let Code { digest, may_restart_binary, .. } = index.resolve_code(&parts.skeleton);
        let mut scope = Scope { digest, tests: Vec::new(), may_restart_binary };
        for (function, code) in &parts.functions {
            let (code, is_test) = (index.resolve_code(code), function.kind == FunctionKind::Test);
            if is_test {
                scope.tests.push((&function.name, self.add_unit(code.digest, code.may_restart_binary)));
            } else if has_marks {
                self.digests[self.next_mark] = code.digest;
                self.restarting_units.extend(code.may_restart_binary.then_some(self.next_mark));
                self.next_mark += 1;
            }
            if code.defines_global || !(is_test || has_marks && is_observed) {
                scope.digest = compute_hash((scope.digest, code.digest));
                scope.may_restart_binary |= code.may_restart_binary;
            }
        }
        scope
    }
}

impl CodeUnitMap {
    /// Adds the units that no entry mark shows. `tests` are the harness's names; empty if they are unknown.
    pub fn add_static_units(&self, binary: BinaryIndex, tests: &[Arc<str>], units: &mut FixedBitSet) {
        let Some(BinaryUnits { own, tests_by_name }) = self.binaries.get(binary) else { return };
        units.grow_and_insert(*own);
        let find_functions = |test: &Arc<str>| tests_by_name.get(test.rsplit("::").next()?.trim_start_matches("r#"));
        let functions = tests.iter().map(find_functions).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty());
        units.extend(functions.iter().flatten().copied().flatten().copied());
        if functions.is_none() || !units.is_disjoint(&self.restarting_units) {
            units.extend(tests_by_name.values().flatten().copied());
        }
    }
}

/// The project's compiled files that are no sources of the mutated packages, such as integration tests.
fn divide_other_files(
    inputs: CargoInputs<'_>,
    reuse: &ReuseInputs,
    build: &BuildFacts<'_>,
) -> Result<BTreeMap<Utf8PathBuf, FileParts>> {
    let mut editions = BTreeMap::new();
    for member in &inputs.workspace.members {
        let paths = build.targets.iter().filter(|it| member.name == it.package).flat_map(|target| &target.files);
        let paths = paths.filter(|path| path.extension() == Some("rs") && reuse.files.contains_key(*path));
        editions.extend(paths.map(|path| (path, member.edition)));
    }
    inputs.sources.iter().for_each(|source| _ = editions.remove(&source.path));
    let workspace_root = build.workspace_root;
    let divide_file = |(path, edition): (&Utf8PathBuf, _)| {
        let text = fs::read_to_string(workspace_root.join(path)).ok()?;
        Some((path.clone(), FileParts::from_source(path, &text, edition)))
    };
    run_with_large_stacks(|| editions.into_par_iter().filter_map(divide_file).collect())
}

/// Of the test target at `root`, or of the doctests of `package`.
fn describe_scope<'a>(
    CargoInputs { workspace, sources, .. }: CargoInputs<'_>,
    targets: &[CompiledTarget],
    package: Option<&str>,
    root: Option<&Utf8Path>,
    files: &BTreeMap<&Utf8Path, Scope<'a>>,
) -> Scope<'a> {
    let members = list_reachable_members(workspace, package);
    let is_own = |target: &CompiledTarget| target.is_test && root == Some(&target.root);
    let is_reachable = |package: &String| members.iter().any(|member| member.name == *package);
    let is_dependency = |target: &CompiledTarget| {
        is_reachable(&target.package) && !workspace.is_integration_test_root(&workspace.root.join(&target.root))
    };
    let list_files = |is_selected: &dyn Fn(&CompiledTarget) -> bool| {
        let paths = targets.iter().filter(|target| is_selected(target)).flat_map(|target| &target.files);
        BTreeMap::from_iter(paths.filter_map(|path| files.get_key_value(path.as_path())))
    };
    let mut own_files = list_files(&is_own);
    if own_files.is_empty() && root.is_some() {
        own_files = files.iter().collect();
    }
    let mut scope = list_files(&is_dependency);
    scope.extend(&own_files);
    // What only doctests need has not been compiled yet.
    let sources = sources.iter().filter(|source| is_reachable(&source.package));
    scope.extend(sources.filter_map(|source| files.get_key_value(source.path.as_path())));
    Scope {
        digest: compute_hash(Vec::from_iter(scope.values().map(|file| file.digest))),
        tests: own_files.values().flat_map(|file| &file.tests).copied().collect(),
        may_restart_binary: scope.values().any(|file| file.may_restart_binary),
    }
}

/// The members whose code the tests of `package` can run.
fn list_reachable_members<'a>(workspace: &'a Workspace, package: Option<&str>) -> Vec<&'a Package> {
    // A test can start or load these without depending on them.
    let is_loadable = |it: &Target| it.is_bin() || it.is_example() || it.is_cdylib() || it.is_dylib();
    let is_root = |member: &&Package| {
        package.is_none_or(|package| member.name == package) || member.targets.iter().any(is_loadable)
    };
    let members = workspace.list_member_dependencies(workspace.members.iter().filter(is_root).collect());
    // Code that runs during the build can include any file, and another path dependency can depend on any member.
    let is_member = |path: &Utf8Path| workspace.members.iter().any(|it| it.manifest_path.parent() == Some(path));
    let is_opaque = |member: &&Package| {
        member.targets.iter().any(|target| target.is_custom_build() || target.is_proc_macro())
            || member.dependencies.iter().filter_map(|it| it.path.as_deref()).any(|path| !is_member(path))
    };
    if members.iter().any(is_opaque) { workspace.members.iter().collect() } else { members }
}

/// Covers all doctests in the file of `doctest`. `None` if that is no source file.
fn hash_documentation(doctest: &str, index: &CodeIndex<'_>, files: &BTreeMap<&Utf8Path, Scope<'_>>) -> Option<u64> {
    let path = Utf8Path::new(doctest.split_once(" - ")?.0);
    Some(compute_hash((index.resolve_code(&index.get_file(path)?.documentation).digest, files[path].digest)))
}

/// Rustdoc names a doctest `FILE - ITEM (line N)`.
fn split_line_number(name: &str) -> (&str, Option<usize>) {
    let Some((item, rest)) = name.rsplit_once("(line ") else { return (name, None) };
    (item, rest.split(')').next().and_then(|line| line.parse().ok()))
}
