//! Dev-dependencies that `cargo test` compiles and never uses.

use std::fs;
use std::path::Path;

use cargo_metadata::{DependencyKind, Package};
use toml_edit::{DocumentMut, Item};

use crate::workspace::{Manifests, Workspace};

/// The manifests with dev-dependencies that benchmarks name and nothing else does, without those.
///
/// The search is textual. If it misses a use, the baseline fails to compile, and is retried with nothing removed.
pub fn remove_unused_dependencies(workspace: &Workspace, packages: &[&Package]) -> Manifests {
    let edit_manifest = |package: &Package| {
        let unused_names = list_unused_dependencies(package).filter(|names| !names.is_empty())?;
        let mut manifest: DocumentMut = workspace.read_text(&package.manifest_path)?.parse().ok()?;
        let remove_from = |table: &mut Item| {
            let dependencies = table.as_table_like_mut().and_then(|it| it.get_mut("dev-dependencies"));
            if let Some(dependencies) = dependencies.and_then(Item::as_table_like_mut) {
                unused_names.iter().for_each(|name| drop(dependencies.remove(name)));
            }
        };
        remove_from(manifest.as_item_mut());
        let platforms = manifest.get_mut("target").and_then(Item::as_table_like_mut);
        platforms.into_iter().flat_map(|it| it.iter_mut()).for_each(|(_, platform)| remove_from(platform));
        Some((package.manifest_path.clone().into(), manifest.to_string()))
    };
    packages.iter().copied().filter_map(edit_manifest).collect()
}

fn list_unused_dependencies(package: &Package) -> Option<Vec<&str>> {
    let benchmarks = package.targets.iter().filter(|target| target.is_bench() && !target.test);
    let benchmarks: Vec<_> = benchmarks.map(|target| target.src_path.as_std_path()).collect();
    let directory = package.manifest_path.parent()?.as_std_path();
    let is_benchmark = |file: &Path| benchmarks.contains(&file) || file.starts_with(directory.join("benches"));
    if benchmarks.is_empty() || package.targets.iter().any(|it| it.test && is_benchmark(it.src_path.as_std_path())) {
        return None;
    }
    let dependencies = package.dependencies.iter().filter(|it| it.kind == DependencyKind::Development);
    let mut candidates: Vec<_> = dependencies.map(|it| (it.rename.as_deref().unwrap_or(&it.name), false)).collect();
    let entries = walkdir::WalkDir::new(directory).into_iter();
    let entries =
        entries.filter_entry(|it| it.depth() != 1 || !["target", ".git"].iter().any(|name| it.file_name() == *name));
    for file in entries.flatten().map(walkdir::DirEntry::into_path) {
        if candidates.is_empty() {
            break;
        } else if !file.extension().is_some_and(|extension| extension == "rs" || extension == "md") {
            continue;
        }
        let text = fs::read_to_string(&file).unwrap_or_default();
        // A `compile_fail` doctest would pass without the dependency, so in its file any mention is a use.
        let has_compile_fail = text.contains("compile_fail");
        candidates.retain_mut(|(name, is_used_by_benchmark)| {
            let name = name.replace('-', "_");
            let patterns = [format!("{name}::"), format!("crate {name}"), format!("use {name}")];
            let is_used = patterns.iter().any(|it| text.contains(it)) || (has_compile_fail && text.contains(&name));
            *is_used_by_benchmark |= is_used;
            !is_used || is_benchmark(&file)
        });
    }
    Some(
        candidates
            .into_iter()
            .filter_map(|(name, is_used_by_benchmark)| is_used_by_benchmark.then_some(name))
            .collect(),
    )
}
