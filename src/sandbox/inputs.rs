//! The content of every project file that a build or a test can read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::cargo_files::is_profile_directory;
use super::listing::{Item, Listing};
use crate::workspace::files::resolve_links;

/// A digest of each file's content, by its path from the workspace root. Git's files, cargo's build outputs and
/// the siblings of the project that are not among `required_paths` are omitted.
pub fn hash_input_files(listing: &Listing, required_paths: &BTreeSet<PathBuf>) -> BTreeMap<PathBuf, u64> {
    let is_link = |item: &Item| matches!(item, Item::Link(_) | Item::InternalLink(_));
    let links = listing.items.iter().filter(|(path, item)| is_link(item) && listing.project.contains_path(path));
    let link_targets: Vec<_> = links.map(|(path, _)| resolve_links(path)).collect();
    let directories = listing.items.iter().filter(|(_, item)| matches!(item, Item::Directory(None)));
    let profile_directories: Vec<_> = directories.map(|(path, _)| path).filter(|it| is_profile_directory(it)).collect();
    let hash_item = |(path, item): (&PathBuf, &Item)| {
        let is_input = matches!(item, Item::Source(_) | Item::Toml(_))
            || listing.project.contains_path(path)
            || link_targets.iter().chain(required_paths).any(|target| path.starts_with(target));
        let is_generated =
            path.iter().any(|name| name == ".git") || profile_directories.iter().any(|it| path.starts_with(it));
        let digest = match item {
            _ if !is_input || is_generated => return None,
            Item::Source(source) => xxh3_64(source.text.as_bytes()),
            Item::Toml(text) => xxh3_64(text.as_bytes()),
            Item::File(source) => hash_content(File::open(source).ok()?, source).ok()?,
            Item::Bytes(bytes) => hash_content(&bytes[..], path).ok()?,
            _ => xxh3_64(fs::read_link(path).ok()?.as_os_str().as_encoded_bytes()),
        };
        Some((pathdiff::diff_paths(path, &listing.workspace_root)?, digest))
    };
    listing.items.par_iter().filter_map(hash_item).collect()
}

/// A copy has the permissions of the file at `path`, if there is one.
#[cfg_attr(not(unix), expect(unused_variables))]
fn hash_content(mut content: impl io::Read, path: &Path) -> io::Result<u64> {
    let mut hasher = Xxh3::new();
    io::copy(&mut content, &mut hasher)?;
    #[cfg(unix)]
    hasher.update(&fs::metadata(path).map_or(0, |it| std::os::unix::fs::MetadataExt::mode(&it) & 0o100).to_le_bytes());
    Ok(hasher.digest())
}
