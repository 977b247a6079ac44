//! The files that a diff changes, and the mutants on its lines.

use std::collections::HashMap;
use std::sync::OnceLock;
use std::{fs, io};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::Package;

use super::edits::Edits;
use super::files::{BaseTree, canonicalize_path, is_rust};
use super::{since, unified};
use crate::model::mutant::{Mutant, MutationOperator, Source};
use crate::model::options::DiffSource;
use crate::workspace::{FileRole, Overlay, Workspace};

#[derive(Debug)]
pub struct Changes {
    /// By the path that a mutant's source has.
    files: HashMap<Utf8PathBuf, ChangedFile>,
    packages: Vec<String>,
    /// Turns the tree into the base of the diff.
    pub overlay: Overlay,
}

#[derive(Debug)]
struct ChangedFile {
    old_text: String,
    /// Computed on demand, since most of a large change may lie outside the mutated packages.
    edits: OnceLock<Edits>,
}

impl Changes {
    pub fn load_diff(source: &DiffSource, workspace: &Workspace) -> Result<Self> {
        let BaseTree { old_texts, overlay } = match source {
            DiffSource::Since(reference) => since::load_base_tree(reference, workspace)?,
            DiffSource::File(path) => {
                let diff = fs::read(path).with_context(|| format!("cannot read the diff {path}"))?;
                unified::load_base_tree(&diff, path.as_str(), &workspace.root)?
            }
            DiffSource::Stdin => {
                let mut diff = Vec::new();
                io::copy(&mut io::stdin(), &mut diff).context("cannot read the diff from standard input")?;
                unified::load_base_tree(&diff, "standard input", &workspace.root)?
            }
        };
        let is_code = |path: &&Utf8PathBuf| is_rust(path.as_str()) || workspace.get_file_role(path) == FileRole::Test;
        let packages = list_owning_packages(old_texts.keys().chain(overlay.keys()).filter(is_code), &workspace.members);
        let files = old_texts.into_iter().filter_map(|(path, old_text)| {
            Some((pathdiff::diff_utf8_paths(path, &workspace.root)?, ChangedFile { old_text, edits: OnceLock::new() }))
        });
        Ok(Self { files: files.collect(), packages, overlay })
    }

    pub fn touches_package(&self, package: &Package) -> bool {
        self.packages.iter().any(|name| name == package.name.as_str())
    }

    /// The changed text files that exist now, relative to the workspace root.
    pub fn list_paths(&self) -> impl Iterator<Item = &Utf8Path> {
        self.files.keys().map(Utf8PathBuf::as_path)
    }

    pub(super) fn get_edits(&self, source: &Source) -> Option<&Edits> {
        let file = self.files.get(&source.path)?;
        Some(file.edits.get_or_init(|| Edits::from_texts(&file.old_text, &source.text, source.edition)))
    }

    pub fn selects_mutant(&self, mutant: &Mutant) -> bool {
        self.find_changed_line(mutant).is_some()
    }

    /// The line whose change selects this mutant: its own line, if that changed.
    pub fn find_changed_line(&self, mutant: &Mutant) -> Option<usize> {
        let edits = self.get_edits(&mutant.source)?;
        let extent = if mutant.operator == MutationOperator::Body { &mutant.function.bytes } else { &mutant.site };
        let first = edits.find_first_changed_line(edits.get_line_range(extent))?;
        edits.find_first_changed_line(mutant.line..=mutant.line).or(Some(first))
    }
}

/// A file belongs to the members with the nearest manifest or crate root above it.
fn list_owning_packages<'a>(files: impl Iterator<Item = &'a Utf8PathBuf>, members: &[Package]) -> Vec<String> {
    let mut directories: HashMap<Utf8PathBuf, Vec<&str>> = HashMap::new();
    for member in members {
        let anchors = member.targets.iter().map(|target| &target.src_path).chain([&member.manifest_path]);
        for directory in anchors.filter_map(|anchor| canonicalize_path(anchor.parent()?)) {
            directories.entry(directory).or_default().push(member.name.as_str());
        }
    }
    let nearest = files.filter_map(|file| file.ancestors().find_map(|directory| directories.get(directory)));
    let mut names: Vec<_> = nearest.flatten().copied().collect();
    names.sort_unstable();
    names.dedup();
    names.into_iter().map(str::to_owned).collect()
}
