//! Which optional entries a project needs, as earlier runs have observed. A stale record costs only time, since every
//! entry that is not copied has a placeholder.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;
use filetime::FileTime;
use serde::{Deserialize, Serialize};

use super::listing::{Item, Listing};
use super::placeholder::{Placeholder, UNREAD_TIME};
use crate::workspace::{SandboxPaths, Workspace};

const USAGE_FILE: &str = "usage.json";
/// Omitting a smaller directory saves too little to risk a restart.
const MIN_OMITTED_ENTRY_COUNT: usize = 50;

#[derive(Default, Deserialize, Serialize)]
pub struct Usage {
    /// Copied whatever their size.
    pub required_paths: BTreeSet<PathBuf>,
    /// Directories that fit their quota, but of which a whole run has read no file.
    unused_directories: BTreeSet<PathBuf>,
}

impl Usage {
    pub fn read_file(work_directory: &Utf8Path) -> Self {
        serde_json::from_slice(&fs::read(work_directory.join(USAGE_FILE)).unwrap_or_default()).unwrap_or_default()
    }

    pub fn write_file(&self, work_directory: &Utf8Path) -> Result<()> {
        let [required_paths, unused_directories] = [&self.required_paths, &self.unused_directories]
            .map(|paths| paths.iter().filter(|path| path.to_str().is_some()).cloned().collect());
        Ok(fs::write(
            work_directory.join(USAGE_FILE),
            serde_json::to_vec(&Self { required_paths, unused_directories })?,
        )?)
    }

    /// Replaces each unused directory in `listing` with a placeholder.
    pub fn omit_unused_directories(&self, listing: &mut Listing) {
        for directory in self.unused_directories.difference(&self.required_paths) {
            if listing.data_directories.remove(directory) {
                let paths: Vec<_> = listing.list_subtree(directory).map(|(path, _)| path.clone()).collect();
                let entries = paths.iter().filter(|path| path.parent() == Some(directory.as_path()));
                let placeholder =
                    Placeholder::Directory(entries.filter_map(|it| Some(it.file_name()?.into())).collect());
                listing.unused_items.extend(paths.iter().filter_map(|path| listing.items.remove_entry(path)));
                listing.items.insert(directory.clone(), Item::Placeholder(Arc::new(placeholder)));
            }
        }
    }

    /// Classifies the data directories of `listing` by the access times of their copies in `sandboxes`.
    pub fn classify_directories(&mut self, workspace: &Workspace, listing: &Listing, sandboxes: &[&SandboxPaths]) {
        // For a build script, cargo may examine every file of the package without reading any.
        let scripted = workspace.members.iter().filter(|member| member.targets.iter().any(|it| it.is_custom_build()));
        let scripted: Vec<_> = scripted.filter_map(|member| member.manifest_path.parent()).collect();
        let was_read = |path: &Path| {
            let mut copies = sandboxes.iter().filter_map(|paths| fs::symlink_metadata(paths.map_path(path)).ok());
            copies.any(|metadata| FileTime::from_last_access_time(&metadata) != UNREAD_TIME)
        };
        for directory in &listing.data_directories {
            if self.required_paths.contains(directory)
                || listing.list_subtree(directory).nth(MIN_OMITTED_ENTRY_COUNT).is_none()
                || scripted.iter().any(|package| directory.starts_with(package))
            {
                continue;
            }
            // A fresh build reads no source, and a diff run builds only some.
            let is_needed = listing.list_subtree(directory).any(|(path, item)| match item {
                Item::File(_) => path.extension() == Some("rs".as_ref()) || was_read(path),
                _ => matches!(item, Item::Source(_) | Item::Toml(_)),
            });
            let paths = if is_needed { &mut self.required_paths } else { &mut self.unused_directories };
            paths.insert(directory.clone());
        }
    }
}
