//! Filters mutants by file, name, operator and id.

use anyhow::{Context, Result, bail};
use camino::Utf8Path;
use globset::{GlobBuilder, GlobSet};
use rayon::prelude::*;

use crate::model::mutant::Mutant;
use crate::model::options::SelectionOptions;

/// A glob with a `/` is matched from the workspace root, and one without it at any depth.
/// One that matches a directory matches everything in it.
pub fn compile_path_globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let portable = pattern.replace(std::path::MAIN_SEPARATOR, "/");
        let path = portable.trim_end_matches('/');
        let rooted = if path.contains('/') {
            path.trim_start_matches("./").trim_start_matches('/').to_owned()
        } else {
            format!("**/{path}")
        };
        for glob in [format!("{rooted}/**"), rooted] {
            let built = GlobBuilder::new(&glob).literal_separator(true).build();
            set.add(
                built
                    .map_err(|error| error.kind().to_string())
                    .map_err(anyhow::Error::msg)
                    .with_context(|| format!("bad glob `{pattern}`"))?,
            );
        }
    }
    Ok(set.build()?)
}

impl SelectionOptions {
    pub fn admits_file(&self, path: &Utf8Path) -> bool {
        (self.files.is_empty() || self.files.iter().any(|(_, globs)| globs.is_match(path)))
            && !self.excluded_files.is_match(path)
    }

    /// Applies every filter except the diff and the shard.
    pub fn admits_mutant(&self, mutant: &Mutant) -> bool {
        (self.ids.is_empty() || self.ids.contains(&mutant.id))
            && self.admits_operator(mutant)
            && self.admits_file(&mutant.source.path)
            && self.admits_name(mutant)
    }

    pub fn admits_operator(&self, mutant: &Mutant) -> bool {
        self.operators.is_empty() || self.operators.contains(&mutant.operator)
    }

    fn admits_name(&self, mutant: &Mutant) -> bool {
        (self.names.is_empty() && self.excluded_names.is_empty()) || {
            let name = mutant.format_name();
            (self.names.is_empty() || self.names.is_match(&name)) && !self.excluded_names.is_match(&name)
        }
    }
}

pub fn filter_mutants(mutants: Vec<Mutant>, selection: &SelectionOptions) -> Result<Vec<Mutant>> {
    let selected: Vec<Mutant> = mutants.into_par_iter().filter(|mutant| selection.admits_mutant(mutant)).collect();
    if let Some(id) = selection.ids.iter().find(|id| !selected.iter().any(|mutant| mutant.id == **id)) {
        bail!(
            "no mutant has the id `{id}`: its code has changed, it is excluded, or it is in another package. \
             `cargo mutate list --workspace` shows the ids"
        );
    }
    Ok(selected)
}
