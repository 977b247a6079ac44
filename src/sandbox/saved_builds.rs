//! Moves a sandbox's builds, and never its sources, between the sandbox and the work directory.
//!
//! A state directory is the unit that is saved: it holds the target directory, a [`BuildRecord`], and the files that
//! the executor keeps with the builds.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::process::Cancelled;
use crate::workspace::files::{copy_with_mtime, create_link, link_or_copy, remove_path};

const RECORD_FILE: &str = "record.json";

/// Seconds and nanoseconds of each file's mtime, by the digest of its path and content. Cargo compares mtimes, so
/// a new copy of an unchanged file must get the mtime that the builds have seen.
pub type MtimeIndex = HashMap<u64, (i64, u32)>;

/// Exists only for a sandbox that is no longer in use, and whose target directory is free of what tests wrote.
#[derive(Serialize, Deserialize)]
pub struct BuildRecord {
    pub target_directory: PathBuf,
    /// What the target directory holds besides builds.
    pub unsaved_paths: BTreeSet<PathBuf>,
    pub mtimes: MtimeIndex,
}

impl BuildRecord {
    pub fn write_file(&self, state_directory: &Path) -> Result<()> {
        Ok(fs::write(state_directory.join(RECORD_FILE), serde_json::to_vec(self)?)?)
    }

    fn read_file(state_directory: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(state_directory.join(RECORD_FILE)).ok()?).ok()
    }
}

/// Moves the target directory of a sandbox of this run into its `state_directory`. Returns false if there is none.
pub fn pack_builds(state_directory: &Path) -> Result<bool> {
    let Some(mut record) = BuildRecord::read_file(state_directory) else { return Ok(false) };
    std::mem::take(&mut record.unsaved_paths).iter().try_for_each(|path| remove_path(path))?;
    fs::rename(&record.target_directory, state_directory.join("target"))?;
    record.write_file(state_directory).map(|()| true)
}

/// Moves the builds in `state_directory` to `target_directory`. Returns `None` if there are none.
pub fn unpack_builds(state_directory: &Path, target_directory: &Path) -> Result<Option<MtimeIndex>> {
    let builds = state_directory.join("target");
    let Some(record) = BuildRecord::read_file(state_directory).filter(|_| builds.is_dir()) else {
        remove_path(state_directory)?;
        fs::create_dir_all(state_directory)?;
        return Ok(None);
    };
    fs::remove_file(state_directory.join(RECORD_FILE))?;
    fs::create_dir_all(target_directory.parent().unwrap_or(target_directory))?;
    fs::rename(builds, target_directory)?;
    // Cargo does not notice that `env!("CARGO_MANIFEST_DIR")` has changed, so then every file must look new.
    Ok(Some(if record.target_directory == target_directory { record.mtimes } else { MtimeIndex::new() }))
}

/// Replaces `destination` with `source`, and never leaves a part of it there. Between file systems, `source` is
/// copied and stays.
pub fn transfer_directory(source: &Path, destination: &Path, is_cancelled: &dyn Fn() -> bool) -> Result<()> {
    let (partial, replaced) = (destination.with_extension("partial"), destination.with_extension("replaced"));
    [&partial, &replaced].into_iter().try_for_each(|path| remove_path(path))?;
    if fs::rename(source, &partial).is_err() {
        copy_builds(source, &partial, &|_| false, is_cancelled)?;
    }
    if destination.exists() {
        fs::rename(destination, &replaced)?;
    }
    fs::rename(partial, destination)?;
    Ok(remove_path(&replaced)?)
}

/// Copies the entries of `source` that `destination` lacks, with their mtimes.
pub fn copy_builds(
    source: &Path,
    destination: &Path,
    is_excluded: &dyn Fn(&Path) -> bool,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<()> {
    for entry in WalkDir::new(source).into_iter().filter_entry(|entry| !is_excluded(entry.path())) {
        ensure!(!is_cancelled(), Cancelled);
        // Another worker may be building in `source`; cargo rebuilds what is missing.
        let Ok(entry) = entry else { continue };
        let (path, copy) = (entry.path(), destination.join(entry.path().strip_prefix(source)?));
        let result = if entry.file_type().is_dir() {
            fs::create_dir_all(&copy)
        } else if fs::symlink_metadata(&copy).is_ok() {
            Ok(())
        } else if entry.file_type().is_symlink() {
            fs::read_link(path).and_then(|target| create_link(&target, &copy))
        } else if path.extension().is_some_and(|extension| extension == "rlib" || extension == "rmeta") {
            // These are most of the bytes, and rustc replaces them and never writes into them.
            link_or_copy(path, &copy)
        } else {
            copy_with_mtime(path, &copy)
        };
        if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
            result.with_context(|| format!("cannot write {}", copy.display()))?;
        }
    }
    Ok(())
}
