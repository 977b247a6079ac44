//! The contents of a sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::placeholder::Placeholder;
use crate::model::digest::compute_digest;
use crate::model::mutant::Source;
use crate::process::WriteProtection;
use crate::workspace::CopyScope;

#[derive(Clone, Debug)]
pub(super) enum Item {
    /// Without permissions, it gets those of a new directory.
    Directory(Option<Permissions>),
    /// A copy of this file.
    File(PathBuf),
    /// The text in which the mutants were found, even if the user has edited the file since.
    Source(Arc<Source>),
    /// Written as it is.
    Text(String),
    Bytes(Vec<u8>),
    /// Written with the user's paths mapped into the sandbox.
    GitConfig(String),
    /// A manifest or a cargo configuration file, written with the user's paths mapped into the sandbox.
    Toml(String),
    /// A link with exactly this target.
    Link(PathBuf),
    /// A link to the copy of this path.
    InternalLink(PathBuf),
    /// Stands for an entry that is not copied on speculation.
    Placeholder(Arc<Placeholder>),
}

/// The directories that belong to the project: nothing in a sandbox may lead into them.
#[derive(Clone, Debug, Default)]
pub(super) struct ProjectDirectories {
    pub included: Vec<PathBuf>,
    /// Directories that all builds share, such as `CARGO_HOME`. They are never copied.
    pub shared: Vec<PathBuf>,
}

impl ProjectDirectories {
    pub fn contains_path(&self, path: &Path) -> bool {
        self.included.iter().any(|directory| path.starts_with(directory)) && !self.is_shared(path)
    }

    pub fn is_shared(&self, path: &Path) -> bool {
        self.shared.iter().any(|directory| path.starts_with(directory))
    }
}

#[derive(Clone, Debug)]
pub struct Listing {
    pub(super) workspace_root: Utf8PathBuf,
    /// The directory that contains all items.
    pub(super) origin: PathBuf,
    /// By the user's absolute paths, so a directory precedes its entries.
    pub(super) items: BTreeMap<PathBuf, Item>,
    /// The copied directories of packages that may turn out to be unused.
    pub(super) data_directories: BTreeSet<PathBuf>,
    /// What placeholders have replaced after the scan.
    pub(super) unused_items: BTreeMap<PathBuf, Item>,
    pub(super) project: ProjectDirectories,
    /// What the sandboxes read in place: git directories, for their objects, and oversized siblings.
    pub(super) borrowed_paths: Vec<PathBuf>,
    pub(super) scope: CopyScope,
}

impl Listing {
    /// The user's directory that a sandbox's base directory stands for.
    pub fn get_origin(&self) -> &Path {
        &self.origin
    }

    /// What the supervisor of every worker must enforce.
    pub fn get_write_protection(&self) -> WriteProtection {
        let convert = |path: &PathBuf| Utf8PathBuf::try_from(path.clone()).ok();
        let read_only = self.project.included.iter().chain(&self.borrowed_paths);
        WriteProtection {
            read_only_directories: read_only.filter_map(convert).collect(),
            writable_directories: self.project.shared.iter().filter_map(convert).collect(),
            is_relaxed: false,
        }
    }

    /// A digest that changes when a file that a build can read changes.
    pub fn compute_fingerprint(&self) -> String {
        let target_directory = self.workspace_root.join("target");
        // Unrelated siblings of the project change all the time.
        let is_build_input = |path: &Path| {
            (self.project.contains_path(path) || path.extension() == Some("rs".as_ref()))
                && !path.starts_with(&target_directory)
                && !path.iter().any(|name| name == ".git")
        };
        let items: BTreeMap<_, _> = self.items.iter().chain(&self.unused_items).collect();
        let digests = items.into_iter().filter(|(path, _)| is_build_input(path)).filter_map(|(path, item)| {
            let name = path.to_string_lossy();
            match item {
                Item::Source(source) => Some(compute_digest((name, &source.text))),
                Item::Toml(text) => Some(compute_digest((name, text))),
                Item::Bytes(bytes) => Some(compute_digest((name, xxhash_rust::xxh3::xxh3_64(bytes)))),
                Item::File(source) => {
                    let version = fs::metadata(source).ok().map(|it| (it.len(), it.modified().ok()));
                    Some(compute_digest((name, version)))
                }
                _ => None,
            }
        });
        compute_digest(digests.collect::<Vec<_>>())
    }

    /// `path` and everything below it.
    pub(super) fn list_subtree(&self, path: &Path) -> impl Iterator<Item = (&PathBuf, &Item)> {
        self.items.range(path.to_owned()..).take_while(move |(entry, _)| entry.starts_with(path))
    }
}
