//! Each git repository in a sandbox is independent, so that no git command can change the user's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::listing::Item;

/// Each linked worktree has its own copy of these entries of a git directory.
const WORKTREE_ENTRIES: [&str; 3] = ["HEAD", "index", "sharedindex"];
/// Hooks and the list of linked worktrees are omitted.
const COMMON_ENTRIES: [&str; 5] = ["info", "packed-refs", "refs", "reftable", "shallow"];

/// `dot_git` is a directory, or the file that names one in a submodule or a linked worktree. Its copy is always a
/// directory, which borrows the user's objects. Returns the git directory that holds those.
pub fn add_repository(items: &mut BTreeMap<PathBuf, Item>, dot_git: &Path) -> PathBuf {
    let git_directory = read_path_file(dot_git, "gitdir: ").unwrap_or_else(|| dot_git.to_owned());
    let common_directory = read_path_file(&git_directory.join("commondir"), "").unwrap_or(git_directory.clone());
    for (directory, names) in [(&git_directory, &WORKTREE_ENTRIES[..]), (&common_directory, &COMMON_ENTRIES[..])] {
        let is_copied = |path: &Path| names.iter().any(|name| path.file_stem() == Some(name.as_ref()));
        let entries = WalkDir::new(directory).min_depth(1).follow_links(true).into_iter();
        for entry in entries.filter_entry(|it| it.depth() > 1 || is_copied(it.path())).flatten() {
            let path = entry.path();
            if path.extension() != Some("lock".as_ref()) {
                let item = if entry.file_type().is_dir() { Item::Directory(None) } else { Item::File(path.to_owned()) };
                items.insert(dot_git.join(path.strip_prefix(directory).unwrap_or(path)), item);
            }
        }
    }
    // The last value of a key wins, and the user's may name their own tree.
    let config = fs::read_to_string(common_directory.join("config")).unwrap_or_default();
    let config = format!("{config}\n[core]\n\tbare = false\n\tworktree = ..\n");
    let (objects, alternates) = (dot_git.join("objects"), format!("{}\n", common_directory.join("objects").display()));
    items.insert(dot_git.join("config"), Item::GitConfig(config));
    items.insert(objects.join("info").join("alternates"), Item::Text(alternates));
    items.extend([objects.join("info"), objects, dot_git.to_owned()].map(|path| (path, Item::Directory(None))));
    common_directory
}

/// The directory whose path follows `prefix` in `file`.
fn read_path_file(file: &Path, prefix: &str) -> Option<PathBuf> {
    let text = fs::read_to_string(file).ok()?;
    dunce::canonicalize(file.with_file_name(text.strip_prefix(prefix)?.trim_end())).ok()
}
