//! Recognises what cargo keeps in a target directory that no build message describes: the user's own, or one that a
//! test has built in. A wrong answer only costs a copy or a nested rebuild.

use std::path::Path;

use walkdir::WalkDir;

const LOCK_FILES: [&str; 3] = [".cargo-lock", ".cargo-build-lock", ".cargo-artifact-lock"];
const METADATA_FILES: [&str; 4] =
    ["CACHEDIR.TAG", ".rustc_info.json", ".rustdoc_fingerprint.json", ".future-incompat-report.json"];
const INTERMEDIATE_DIRECTORIES: [&str; 4] = ["deps", "build", "incremental", ".fingerprint"];
/// Enough for `tmp/CASE/PROJECT/target/TRIPLE/debug`.
const MAX_PROFILE_DIRECTORY_DEPTH: usize = 6;
/// Bounds the search in a large directory, such as `target/doc`.
const MAX_EXAMINED_ENTRY_COUNT: usize = 500;

pub fn is_target_directory(path: &Path) -> bool {
    (path.ends_with("target") && path.with_file_name("Cargo.toml").exists()) || path.join(".rustc_info.json").exists()
}

/// Such as `target/debug`.
pub fn is_profile_directory(path: &Path) -> bool {
    LOCK_FILES.iter().any(|name| path.join(name).exists())
}

pub fn contains_profile_directory(directory: &Path) -> bool {
    let entries = WalkDir::new(directory).max_depth(MAX_PROFILE_DIRECTORY_DEPTH).into_iter().flatten();
    entries.take(MAX_EXAMINED_ENTRY_COUNT).any(|entry| entry.file_type().is_dir() && is_profile_directory(entry.path()))
}

/// Whether `path` is cargo's bookkeeping or an intermediate artefact, and not a final one.
pub fn is_intermediate(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_in_profile = |depth| path.ancestors().skip(1).take(depth).any(is_profile_directory);
    METADATA_FILES.contains(&name)
        || LOCK_FILES.contains(&name)
        || (INTERMEDIATE_DIRECTORIES.contains(&name) && is_in_profile(1))
        || (has_unit_hash(name) && is_in_profile(2))
}

/// As in `libserde-0123456789abcdef.rlib`.
fn has_unit_hash(file_name: &str) -> bool {
    let suffix = file_name.split('.').next().and_then(|stem| stem.rsplit_once('-'));
    suffix.is_some_and(|(_, hash)| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
