//! Compares the files that rustc compiled with those that discovery saw.

use std::collections::{BTreeMap, HashSet};
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use super::plan::Plan;
use crate::cargo::CompiledTarget;
use crate::model::options::SelectionOptions;
use crate::syntax::tokens::{self, Kind};
use crate::workspace::{FileRole, Workspace};

const UNDISCOVERED_CAUSE: &str = "its `mod` declaration or `include!` was not found, as when a macro generates it";

/// Whether a run that has no mutant to test must still build, to learn if it has overlooked compiled code.
pub fn needs_build(plan: &Plan, workspace: &Workspace, selection: &SelectionOptions) -> bool {
    let Some(changes) = &plan.changes else { return plan.run.empty_selection.is_none() };
    changes.list_paths().any(|path| {
        let is_discovered = plan.sources.iter().any(|source| source.path == path);
        let is_product = || workspace.get_file_role(&workspace.root.join(path)) == FileRole::Product;
        plan.unparsed.iter().any(|(unparsed, _)| unparsed == path)
            || !is_discovered && path.extension() == Some("rs") && selection.admits_file(path) && is_product()
    })
}

/// The selected files that the mutated packages compile, but in which discovery could not look for mutants.
pub fn find_overlooked_files(
    plan: &Plan,
    workspace: &Workspace,
    selection: &SelectionOptions,
    targets: &[CompiledTarget],
) -> BTreeMap<Utf8PathBuf, String> {
    let discovered: HashSet<_> = plan.sources.iter().map(|source| &source.path).collect();
    let is_product = |target: &&CompiledTarget| {
        plan.packages.mutated.contains(&target.package)
            && workspace.get_file_role(&workspace.root.join(&target.root)) == FileRole::Product
    };
    let is_selected = |path: &Utf8Path| {
        selection.admits_file(path) && plan.changes.as_ref().is_none_or(|it| it.list_paths().any(|it| it == path))
    };
    let find_cause = |path: &Utf8PathBuf| match plan.unparsed.iter().find(|(unparsed, _)| unparsed == path) {
        Some((_, cause)) => Some(format!("it cannot be parsed: {cause}")),
        None if discovered.contains(path) || path.extension() != Some("rs") => None,
        None => is_project_code(path, plan, workspace).then(|| UNDISCOVERED_CAUSE.to_owned()),
    };
    let paths = CompiledTarget::omit_test_builds(targets).filter(is_product).flat_map(|target| &target.files);
    paths.filter_map(|path| Some((path.clone(), find_cause(path)?))).filter(|(path, _)| is_selected(path)).collect()
}

/// False for generated files, for test modules, and for files that are only embedded as text, which dep-info lists too.
fn is_project_code(path: &Utf8Path, plan: &Plan, workspace: &Workspace) -> bool {
    let Ok(text) = fs::read_to_string(workspace.root.join(path)) else { return false };
    let is_embedding = |text: &str| {
        let tokens: Vec<_> = tokens::tokenize_from(text, 0).collect();
        let calls = (0..tokens.len().saturating_sub(2))
            .filter(|&it| matches!(tokens[it].text, "include_str" | "include_bytes"));
        let mut arguments = calls.flat_map(|index| &tokens[index..=tokens::find_closing_delimiter(&tokens, index + 2)]);
        arguments.any(|token| token.kind == Kind::Literal && token.text.contains(path.file_name().unwrap_or_default()))
    };
    let is_generated =
        path.starts_with("target") || path.iter().any(|name| name == "registry") && path.starts_with("..");
    let words = || tokens::tokenize_from(&text, 0).filter(|token| token.kind != Kind::Comment).map(|token| token.text);
    !is_generated
        && words().any(|word| matches!(word, "fn" | "const" | "static"))
        && !plan.sources.iter().any(|source| source.text.contains("include_") && is_embedding(&source.text))
}
