//! The plain values that describe a sandbox to the code that creates commands for it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};

/// Replacement texts of manifests, by the user's paths.
pub type Manifests = BTreeMap<PathBuf, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyScope {
    /// Copies little from outside the workspace, and builds without debug info and unused dependencies.
    Reduced,
    /// For the retry of a failed baseline: copies much more, and builds exactly as `cargo test` does.
    Full,
}

/// Maps the user's paths into one sandbox.
#[derive(Clone, Debug)]
pub struct SandboxPaths {
    /// The copy of `origin`. It has the same length for all sandboxes of a run.
    pub base: Utf8PathBuf,
    /// The user's directory that contains everything that is copied.
    pub origin: PathBuf,
    /// The copy of the workspace root.
    pub workspace_root: Utf8PathBuf,
}

impl SandboxPaths {
    pub fn new(base: Utf8PathBuf, origin: PathBuf, user_workspace_root: &Utf8Path) -> Self {
        let workspace_root = base.join(user_workspace_root.strip_prefix(&origin).unwrap_or(user_workspace_root));
        Self { base, origin, workspace_root }
    }

    /// A path outside `origin` is returned unchanged.
    pub fn map_path(&self, user_path: &Path) -> PathBuf {
        replace_prefix(user_path, &self.origin, self.base.as_std_path())
    }

    /// The inverse of [`Self::map_path`].
    pub fn unmap_path(&self, sandbox_path: &Path) -> PathBuf {
        replace_prefix(sandbox_path, self.base.as_std_path(), &self.origin)
    }

    pub fn get_target_directory(&self) -> Utf8PathBuf {
        self.workspace_root.join("target")
    }
}

fn replace_prefix(path: &Path, prefix: &Path, replacement: &Path) -> PathBuf {
    let rest = path.strip_prefix(prefix);
    rest.map_or_else(|_| path.to_owned(), |rest| replacement.components().chain(rest.components()).collect())
}
