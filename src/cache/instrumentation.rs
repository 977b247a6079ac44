//! Reads and writes the instrumentation cache. Its directory holds one file, named by a key that the caller derives
//! from the toolchain, the build flags and the source tree.

use std::fs;

use anyhow::{Context, Result};
use camino::Utf8Path;

use crate::schema::instrumentation::InstrumentationCache;

/// Returns an empty cache if the file for `key` is missing or invalid.
pub fn load_cache(directory: &Utf8Path, key: &str) -> InstrumentationCache {
    fs::read(directory.join(key)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
}

/// Replaces the contents of `directory` with the file for `key`.
pub fn save_cache(directory: &Utf8Path, key: &str, cache: &InstrumentationCache) -> Result<()> {
    let write_file = || -> Result<()> {
        if directory.exists() {
            fs::remove_dir_all(directory)?;
        }
        fs::create_dir_all(directory)?;
        Ok(fs::write(directory.join(key), serde_json::to_vec(cache)?)?)
    };
    write_file().with_context(|| format!("cannot write the instrumentation cache in {directory}"))
}
