//! Chooses the private directory, outside every project, that holds a user's sandboxes.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::workspace::files::resolve_links;
use crate::workspace::{Workspace, find_repository_root};

/// The repository that contains `workspace_root`, unless it contains the whole home directory too.
pub fn find_project_repository(workspace_root: &Utf8Path) -> Option<PathBuf> {
    let repository = find_repository_root(workspace_root)?;
    let contains_home = env::home_dir().is_some_and(|home| resolve_links(&home).starts_with(repository));
    (!contains_home).then(|| repository.into())
}

/// The cache directory is first because no other user can put a cargo configuration file above it.
fn list_candidates() -> impl Iterator<Item = PathBuf> {
    let temporary = ["/var/tmp", "/tmp"].into_iter().filter(|_| cfg!(unix)).map(PathBuf::from);
    let parents = dirs::cache_dir().into_iter().chain(temporary).chain(std::path::absolute(env::temp_dir()));
    parents.map(|parent| resolve_links(&parent).join(platform::get_directory_name()))
}

/// The private directories that earlier runs have created.
pub fn list_private_directories() -> impl Iterator<Item = PathBuf> {
    list_candidates().filter(|path| platform::is_private(path))
}

pub fn create_private_directory(workspace: &Workspace) -> Result<Utf8PathBuf> {
    let project = find_project_repository(&workspace.root).unwrap_or_else(|| workspace.root.clone().into());
    let mut candidates: Vec<_> = list_candidates().filter(|path| !path.starts_with(&project)).collect();
    // Within one file system, builds are renamed and not copied.
    let work_directory = workspace.get_work_directory();
    candidates.sort_by_cached_key(|path| (is_in_other_project(path), !is_same_device(path, work_directory.as_ref())));
    let mut candidates = candidates.into_iter().filter_map(|path| Utf8PathBuf::try_from(path).ok());
    candidates.find(|path| platform::prepare_directory(path.as_ref()).is_ok()).context(
        "cannot create a private directory outside the project for the sandboxes; set XDG_CACHE_HOME or TMPDIR to a \
         writable directory from which programs can be executed",
    )
}

/// Whether cargo or git, started in `directory`, would find files that are not the project's.
fn is_in_other_project(directory: &Path) -> bool {
    let cargo_home = home::cargo_home_with_cwd(directory).ok().map(|path| resolve_links(&path));
    directory.ancestors().any(|ancestor| {
        let config_files = [".cargo/config.toml", ".cargo/config"].into_iter();
        let config_files = config_files.filter(|_| Some(resolve_links(&ancestor.join(".cargo"))) != cargo_home);
        config_files.chain(["Cargo.toml", ".git"]).any(|name| ancestor.join(name).exists())
    })
}

/// A path that does not exist is on the device of its nearest ancestor.
pub fn is_same_device(path: &Path, other: &Path) -> bool {
    let get_device = |path: &Path| path.ancestors().find_map(|ancestor| platform::get_device(ancestor).ok());
    get_device(path) == get_device(other)
}

#[cfg(unix)]
mod platform {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};

    use nix::unistd::{AccessFlags, access, geteuid};

    use super::{Path, fs, io};

    pub fn get_directory_name() -> String {
        format!("mutate-{}", geteuid())
    }

    pub fn get_device(path: &Path) -> io::Result<u64> {
        Ok(fs::metadata(path)?.dev())
    }

    pub fn is_private(path: &Path) -> bool {
        fs::symlink_metadata(path)
            .is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o777 == 0o700)
    }

    pub fn prepare_directory(path: &Path) -> io::Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        if !is_private(path) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // This fails on a file system that is read-only or mounted with `noexec`.
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let probe = tempfile::Builder::new().permissions(permissions).tempfile_in(path)?;
        Ok(access(probe.path(), AccessFlags::X_OK)?)
    }
}

/// The candidates are in the user's profile, and inherit its access control list.
#[cfg(not(unix))]
mod platform {
    use super::{Path, PathBuf, fs, io};

    pub fn get_directory_name() -> String {
        "mutate".to_owned()
    }

    pub fn get_device(path: &Path) -> io::Result<PathBuf> {
        Ok(path.components().take(1).collect())
    }

    pub fn is_private(path: &Path) -> bool {
        path.is_dir()
    }

    pub fn prepare_directory(path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }
}
