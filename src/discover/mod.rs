//! Finds the mutants in the source text of a workspace.
//!
//! Each file is read twice: as an outline, which gives the module tree and the crate's types, and
//! then whole. No syntax tree outlives its job, so memory does not grow with the workspace.

mod attributes;
mod fingerprints;
mod ids;
mod macro_modules;
mod macros;
mod operators;
mod outline;
mod patch;
mod skips;
mod text;
mod tree;
mod types;
mod unproductive;
mod walk;
mod wrappers;

use std::sync::Arc;

use anyhow::Context;
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

pub use self::attributes::{AttributeFacts, get_impl_item_attributes, get_item_attributes, get_trait_item_attributes};
use self::outline::SourceError;
pub use self::patch::{get_operator_symbol, get_precedence};
pub use self::skips::is_skip_comment;
use self::tree::ModuleForest;
use self::types::Catalog;
use crate::model::mutant::{Mutant, Source};
use crate::model::options::DiscoveryOptions;
use crate::syntax;
use crate::workspace::Workspace;

#[derive(Debug, Default)]
pub struct Discovery {
    /// Every file of the module trees, in order of path.
    pub sources: Vec<Arc<Source>>,
    /// In order of path, then source location.
    pub mutants: Vec<Mutant>,
    /// Files that could not be parsed, with the cause.
    pub unparsed: Vec<(Utf8PathBuf, String)>,
}

/// Finds the mutants in the libraries and binaries of the named members.
pub fn discover_mutants(
    workspace: &Workspace,
    packages: &[String],
    options: &DiscoveryOptions,
) -> anyhow::Result<Discovery> {
    for value in &options.error_values {
        anyhow::ensure!(!value.contains('\n'), "the error value {value:?} in the settings must fit on one line");
        syn::parse_str::<syn::Expr>(value)
            .with_context(|| format!("the error value {value:?} in the settings is not a Rust expression"))?;
    }
    let members: Vec<_> = workspace.members.iter().filter(|member| packages.contains(&member.name)).collect();
    syntax::run_with_large_stacks(|| collect_mutants(ModuleForest::load_packages(&workspace.root, &members), options))?
}

/// The named members whose module trees have a file for which `is_match` returns true.
pub fn find_packages_with_file(
    workspace: &Workspace,
    packages: &[String],
    is_match: impl Fn(&Utf8Path) -> bool,
) -> anyhow::Result<Vec<String>> {
    let members: Vec<_> = workspace.members.iter().filter(|member| packages.contains(&member.name)).collect();
    let forest = syntax::run_with_large_stacks(|| ModuleForest::load_packages(&workspace.root, &members))?;
    let sources = forest.files.iter().map(|file| &file.source);
    Ok(sources.filter(|source| is_match(&source.path)).map(|source| source.package.clone()).collect())
}

fn collect_mutants(forest: ModuleForest, options: &DiscoveryOptions) -> anyhow::Result<Discovery> {
    let mut discovery = Discovery::default();
    for (path, error) in &forest.errors {
        match error {
            SourceError::Unparsed(cause) => discovery.unparsed.push((path.clone(), cause.clone())),
            SourceError::TooLarge(_) if options.excluded_files.is_match(path) => {}
            SourceError::TooLarge(cause) => {
                anyhow::bail!("cannot mutate {path}: {cause}. Split it, or exclude it with `--exclude {path}`")
            }
            SourceError::BadDirective(error) => anyhow::bail!("{path}:{error}"),
        }
    }
    let catalogs: Vec<Catalog<'_>> = forest
        .packages
        .par_iter()
        .map(|package| Catalog::new(&package.crate_names, &package.files, &forest.declarations))
        .collect();
    let results: Vec<_> = (forest.files.par_iter().with_max_len(1))
        .map(|file| {
            let mutants = walk::find_mutants_in_file(file, &forest, &catalogs[file.package], options);
            proc_macro2::extra::invalidate_current_thread_spans();
            mutants
        })
        .collect();
    discovery.mutants.reserve_exact(results.iter().flatten().map(|(mutants, _)| mutants.len()).sum());
    let mut fingerprint_keys = Vec::new();
    for (file, mutants) in forest.files.iter().zip(results) {
        discovery.sources.push(file.source.clone());
        match mutants {
            Ok((mutants, keys)) => {
                discovery.mutants.extend(mutants);
                fingerprint_keys.extend(keys);
            }
            Err(error) => discovery.unparsed.push((file.source.path.clone(), error.to_string())),
        }
    }
    discovery.unparsed.sort();
    ids::resolve_id_collisions(&mut discovery.mutants);
    fingerprints::assign_fingerprints(&mut discovery.mutants, &fingerprint_keys);
    Ok(discovery)
}
