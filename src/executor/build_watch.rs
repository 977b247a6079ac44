//! Detects tests that use the sandbox of the instrumented build in place of their worker's.
//!
//! An optimiser can fold the value of `env!("CARGO_MANIFEST_DIR")` into code, where relocation cannot find it.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{fs, iter};

use crate::sandbox::ReadWatch;

pub struct BuildWatch {
    /// Each path in the sandbox with its mtime. Creating or removing an entry changes that of its directory.
    entries: Vec<(PathBuf, Option<SystemTime>)>,
    /// A test must not see the instrumented text.
    sources: ReadWatch,
    was_used: bool,
}

impl BuildWatch {
    pub fn new(paths: Vec<PathBuf>, sources: &[PathBuf]) -> Self {
        let mtimes: Vec<_> = paths.iter().map(read_mtime).collect();
        Self { entries: iter::zip(paths, mtimes).collect(), sources: ReadWatch::new(sources), was_used: false }
    }

    /// Whether a process has written in the sandbox, or has read a source there.
    pub fn detect_use(&mut self) -> bool {
        self.was_used = self.was_used
            || !self.sources.take_opened_files().is_empty()
            || self.entries.iter().any(|(path, mtime)| read_mtime(path) != *mtime);
        self.was_used
    }
}

fn read_mtime(path: &PathBuf) -> Option<SystemTime> {
    fs::symlink_metadata(path).and_then(|metadata| metadata.modified()).ok()
}
