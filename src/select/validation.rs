//! Detects filters and package selections with which a run would pass without testing anything.

use anyhow::{Result, bail};

use crate::discover::Discovery;
use crate::model::mutant::Mutant;
use crate::model::options::SelectionOptions;
use crate::model::text::format_count;

/// Fails if an inclusion filter matches nothing in the workspace. For a run without a diff that selects no mutant
/// although there are some, returns the cause.
///
/// `discover_others` finds the mutants of the members outside `chosen`, and is called only if the result depends on them.
pub fn validate_selection(
    selection: &SelectionOptions,
    chosen: &Discovery,
    discover_others: impl FnOnce() -> Result<Discovery>,
) -> Result<Option<String>> {
    let is_empty = selection.diff.is_none() && !chosen.mutants.iter().any(|mutant| selection.admits_mutant(mutant));
    if !is_empty && find_unmatched_filter(selection, &[chosen]).is_none() {
        return Ok(None);
    }
    let others = discover_others()?;
    if let Some(message) = find_unmatched_filter(selection, &[chosen, &others]) {
        bail!(message);
    }
    Ok(match others.mutants.iter().find(|mutant| selection.admits_mutant(mutant)) {
        _ if !is_empty => None,
        Some(Mutant { source, .. }) => Some(format!(
            "the chosen packages have no mutant to test, but `{0}` has; use --workspace or `-p {0}`",
            source.package
        )),
        None if chosen.mutants.is_empty() => None,
        None => Some(format!(
            "the filters and exclusions select none of the {} in the chosen packages",
            format_count(chosen.mutants.len(), "mutant")
        )),
    })
}

fn find_unmatched_filter(selection: &SelectionOptions, discoveries: &[&Discovery]) -> Option<String> {
    let list_mutants = || discoveries.iter().flat_map(|discovery| &discovery.mutants);
    let list_paths = || {
        let sources = discoveries.iter().flat_map(|discovery| &discovery.sources).map(|source| &source.path);
        sources.chain(discoveries.iter().flat_map(|discovery| &discovery.unparsed).map(|(path, _)| path))
    };
    if let Some((pattern, _)) = selection.files.iter().find(|(_, globs)| !list_paths().any(|path| globs.is_match(path)))
    {
        return Some(format!(
            "`{pattern}` (--file or `examine_globs`) matches no source file of a library or binary in the workspace"
        ));
    }
    let mut unmatched: Vec<_> = selection.names.patterns().iter().enumerate().collect();
    for mutant in list_mutants() {
        if unmatched.is_empty() {
            break;
        }
        let matches = selection.names.matches(&mutant.format_name());
        unmatched.retain(|(index, _)| !matches.matched(*index));
    }
    if let Some((_, pattern)) = unmatched.first() {
        return Some(format!(
            "`{pattern}` (--re or `examine_re`) matches no mutant in the workspace; `cargo mutate list` shows their names"
        ));
    }
    (!selection.operators.is_empty() && !list_mutants().any(|mutant| selection.admits_operator(mutant))).then(|| {
        let names: Vec<_> = selection.operators.iter().map(ToString::to_string).collect();
        format!("`{}` (--operators or `operators`) matches no mutant in the workspace", names.join(","))
    })
}
