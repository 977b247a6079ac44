//! Omits from the build what cannot change a verdict: in a diff run, the members whose tests cannot detect its
//! mutants; and dev-dependencies that only benchmarks use, which are often most of a build.

use std::collections::{BTreeSet, HashMap};

use cargo_metadata::{DependencyKind, Package, Target};

use super::inputs::CargoInputs;
use super::unused_dependencies::remove_unused_dependencies;
use crate::model::options::TestTool;
use crate::workspace::{CopyScope, Manifests, make_relative_path};

/// Those of `packages` that hold a mutant or depend on a member that does.
pub fn find_dependents<'a>(inputs: &CargoInputs<'_>, packages: &[&'a Package]) -> Vec<&'a Package> {
    let mut dependents: HashMap<&str, Vec<(&str, DependencyKind)>> = HashMap::new();
    for member in &inputs.workspace.members {
        for dependency in &member.dependencies {
            dependents.entry(&dependency.name).or_default().push((&member.name, dependency.kind));
        }
    }
    // Through `#[path]`, a file can be in several members.
    let roots: BTreeSet<_> = inputs.mutants.iter().flat_map(|it| &it.source.inclusions).map(|it| &it.root).collect();
    let is_changed = |target: &Target| roots.contains(&make_relative_path(&target.src_path, &inputs.workspace.root));
    let changed = inputs.workspace.members.iter().filter(|member| member.targets.iter().any(is_changed));
    let mut changed: BTreeSet<&str> = changed.map(|member| member.name.as_str()).collect();
    let mut only_tests_changed = BTreeSet::new();
    let mut pending: Vec<_> = changed.iter().copied().collect();
    while let Some(name) = pending.pop() {
        for &(dependent, kind) in dependents.get(name).into_iter().flatten() {
            if kind == DependencyKind::Development {
                only_tests_changed.insert(dependent);
            } else if changed.insert(dependent) {
                pending.push(dependent);
            }
        }
    }
    changed.extend(only_tests_changed);
    packages.iter().copied().filter(|package| changed.contains(package.name.as_str())).collect()
}

#[derive(Default)]
pub struct Trim {
    pub omits_irrelevant_packages: bool,
    pub manifests: Manifests,
}

/// The trims that omit something, the one that omits most first.
pub fn list_trim_candidates(inputs: &CargoInputs<'_>, tested: &[&Package], relevant: &[&Package]) -> Vec<Trim> {
    let options = inputs.options;
    // Cargo refuses a target that none of the selected packages has.
    let may_lack_target =
        options.build.lib || !options.build.named_tests.is_empty() || !options.build.other_target_flags.is_empty();
    let is_narrower = (1..tested.len()).contains(&relevant.len()) && !may_lack_target;
    let may_edit_manifests = inputs.scope == CopyScope::Reduced
        && !options.build.locked
        && options.build.other_target_flags.is_empty()
        && !matches!(options.tests.tool, TestTool::Command(_));
    let manifests =
        if may_edit_manifests { remove_unused_dependencies(inputs.workspace, relevant) } else { Manifests::new() };
    let with_manifests = (!manifests.is_empty()).then_some(Trim { omits_irrelevant_packages: is_narrower, manifests });
    let without_manifests = is_narrower.then(|| Trim { omits_irrelevant_packages: true, manifests: Manifests::new() });
    with_manifests.into_iter().chain(without_manifests).collect()
}
