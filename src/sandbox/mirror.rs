//! Keeps the files of one sandbox equal to its listing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, Metadata, Permissions};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use filetime::FileTime;

use super::cargo_files::{contains_profile_directory, is_intermediate, is_profile_directory};
use super::copy::{CopyWriter, MtimeSource, Stamp, compute_item_digest};
use super::listing::{Item, Listing};
use super::path_references::PathMapper;
use super::placeholder::{Placeholder, UNREAD_TIME};
use super::saved_builds::MtimeIndex;
use super::watch::WriteWatch;
use crate::process::Cancelled;
use crate::workspace::SandboxPaths;
use crate::workspace::files::{make_writable, remove_path, set_file_times};

/// All collections are keyed by the user's paths.
pub struct Mirror {
    pub paths: SandboxPaths,
    pub listing: Arc<Listing>,
    /// Texts that replace sources and manifests.
    pub replacements: BTreeMap<PathBuf, String>,
    stamps: HashMap<PathBuf, Stamp>,
    /// Entries of target directories that belong to builds, and are left alone.
    build_outputs: HashSet<PathBuf>,
    /// Unlisted directories in a target directory, from which new entries are removed.
    output_directories: BTreeSet<PathBuf>,
    writer: CopyWriter,
    watch: WriteWatch,
}

impl Mirror {
    /// `mtimes` is `None` if the sandbox has no saved builds.
    pub fn new(paths: SandboxPaths, listing: Arc<Listing>, mtimes: Option<MtimeIndex>) -> Self {
        Self {
            paths,
            listing,
            replacements: BTreeMap::new(),
            stamps: HashMap::new(),
            build_outputs: HashSet::new(),
            output_directories: BTreeSet::new(),
            writer: CopyWriter::new(mtimes.map_or(MtimeSource::Original, MtimeSource::Index)),
            watch: WriteWatch::new(),
        }
    }

    pub fn create_path_mapper(&self) -> PathMapper<'_> {
        PathMapper { project: &self.listing.project, paths: &self.paths }
    }

    pub fn create_mtime_index(&self) -> MtimeIndex {
        self.stamps.values().map(|it| (it.digest, (it.mtime.unix_seconds(), it.mtime.nanoseconds()))).collect()
    }

    pub fn write_all_items(&mut self, is_cancelled: &dyn Fn() -> bool) -> Result<()> {
        self.sync_paths(None, is_cancelled)?;
        self.writer.mtime_source = MtimeSource::CurrentTime;
        Ok(())
    }

    /// Writes `outdated_paths` again, and undoes all other changes. Returns whether any content differed.
    pub fn sync_changes(&mut self, outdated_paths: Vec<PathBuf>) -> Result<bool> {
        let mut changed_paths = self.watch.take_changed_paths();
        for path in outdated_paths {
            self.stamps.remove(&path);
            if let Some(paths) = &mut changed_paths {
                paths.insert(path);
            }
        }
        if changed_paths.as_ref().is_some_and(BTreeSet::is_empty) {
            return Ok(false);
        }
        self.sync_paths(changed_paths.as_ref(), &|| false)
    }

    /// Replaces the text of one file, and keeps its mtime and permissions. It undoes no other change.
    pub fn overwrite_text(&mut self, path: PathBuf, text: &str) -> io::Result<()> {
        let copy = self.paths.map_path(&path);
        let metadata = fs::metadata(&copy)?;
        remove_path(&copy)?;
        fs::write(&copy, text)?;
        filetime::set_file_mtime(&copy, FileTime::from_last_modification_time(&metadata))?;
        fs::set_permissions(&copy, metadata.permissions())?;
        let metadata = fs::metadata(&copy)?;
        self.stamps.insert(path.clone(), Stamp::new(&metadata, compute_item_digest(&path, &copy, &metadata)?));
        self.replacements.insert(path, text.to_owned());
        Ok(())
    }

    /// Gives the current time to each file that `is_selected`, so that cargo rebuilds what depends on it.
    pub fn touch_files(&mut self, is_selected: impl Fn(&Item) -> bool) -> Result<()> {
        self.sync_changes(Vec::new())?;
        let now = FileTime::now();
        for (path, _) in self.listing.items.iter().filter(|(_, item)| is_selected(item)) {
            if let Some(stamp) = self.stamps.get_mut(path).filter(|_| !self.build_outputs.contains(path)) {
                let copy = self.paths.map_path(path);
                set_file_times(&copy, UNREAD_TIME, now)?;
                *stamp = Stamp::new(&fs::metadata(copy)?, stamp.digest);
            }
        }
        self.watch.take_changed_paths();
        Ok(())
    }

    /// Accepts the current contents of the target directory, and watches `output_directories` in it from now on.
    /// Returns the entries elsewhere that are new or changed, which the caller must pass to [`Self::add_item`].
    pub fn accept_build_outputs(&mut self, output_directories: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        self.output_directories.extend(output_directories);
        self.output_directories.retain(|path| self.paths.map_path(path).is_dir());
        let listing = Arc::clone(&self.listing);
        let mut changed_paths = Vec::new();
        for directory in &self.output_directories {
            self.watch.add_directory(&self.paths.map_path(directory), directory);
            changed_paths.extend(self.list_unexpected_entries(directory));
        }
        for (path, item) in &listing.items {
            let copy = self.paths.map_path(path);
            match item {
                Item::Directory(_) => changed_paths.extend(self.list_unexpected_entries(path)),
                Item::Placeholder(placeholder) if matches!(**placeholder, Placeholder::Directory(_)) => {}
                Item::File(_) | Item::Placeholder(_) if !self.is_intact(path, &copy, false)? => {
                    changed_paths.push(path.clone());
                }
                _ => {}
            }
        }
        let (outputs, generated): (Vec<_>, _) = changed_paths.into_iter().partition(|path| self.is_in_target(path));
        self.build_outputs.extend(outputs);
        Ok(generated)
    }

    /// Lists the existing copy of `path` as `item`.
    pub fn add_item(&mut self, path: PathBuf, item: Item) -> Result<()> {
        self.stamps.insert(path.clone(), Stamp::read_stamp(&path, &self.paths.map_path(&path))?);
        Arc::make_mut(&mut self.listing).items.insert(path, item);
        Ok(())
    }

    /// In the sandbox's own target directory, or that of a nested package.
    fn is_in_target(&self, path: &Path) -> bool {
        let is_package_target = |it: &Path| self.listing.items.contains_key(&it.with_file_name("Cargo.toml"));
        path.ancestors().any(|ancestor| ancestor.ends_with("target") && is_package_target(ancestor))
    }

    /// With no `changed_paths`, examines everything.
    fn sync_paths(
        &mut self,
        changed_paths: Option<&BTreeSet<PathBuf>>,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<bool> {
        self.writer.current_time = FileTime::now();
        let listing = Arc::clone(&self.listing);
        let parents: Option<BTreeSet<_>> = changed_paths.map(|it| it.iter().filter_map(|path| path.parent()).collect());
        let items: BTreeMap<_, _> = match changed_paths.zip(parents.as_ref()) {
            None => listing.items.iter().collect(),
            Some((paths, parents)) => (paths.iter().flat_map(|path| listing.list_subtree(path)))
                .chain(parents.iter().filter_map(|parent| listing.items.get_key_value(*parent)))
                .collect(),
        };
        let mut has_differed = false;
        for (&path, &item) in &items {
            ensure!(!is_cancelled(), Cancelled);
            let copy = self.paths.map_path(path);
            let result = match item {
                Item::Directory(_) => self.prepare_directory(path, &copy),
                _ => self.sync_file(path, item, &copy, changed_paths.is_some_and(|paths| paths.contains(path))),
            };
            has_differed |= result.with_context(|| format!("cannot write {}", copy.display()))?;
        }
        let is_changed = |path: &&PathBuf| parents.as_ref().is_none_or(|parents| parents.contains(path.as_path()));
        for directory in self.output_directories.iter().filter(is_changed).cloned().collect::<Vec<_>>() {
            has_differed |= self.remove_unexpected_entries(&directory)?;
        }
        for (&path, &item) in items.iter().rev() {
            if let Item::Directory(permissions) = item {
                self.finish_directory(path, permissions.clone())?;
            }
        }
        self.watch.take_changed_paths();
        Ok(has_differed)
    }

    fn prepare_directory(&mut self, path: &Path, copy: &Path) -> io::Result<bool> {
        let metadata = fs::symlink_metadata(copy).ok().filter(Metadata::is_dir);
        match &metadata {
            Some(metadata) => make_writable(copy, metadata)?,
            None => remove_path(copy).and_then(|()| fs::create_dir(copy))?,
        }
        self.watch.add_directory(copy, path);
        if metadata.is_some() && !matches!(self.writer.mtime_source, MtimeSource::CurrentTime) {
            // Only the saved builds exist before the first synchronisation.
            self.build_outputs.extend(self.list_unexpected_entries(path));
        }
        Ok(metadata.is_none() || self.remove_unexpected_entries(path)?)
    }

    /// Sets the permissions, which can forbid writing the entries, and the mtime, which writing them changes.
    fn finish_directory(&mut self, path: &Path, permissions: Option<Permissions>) -> io::Result<()> {
        let copy = self.paths.map_path(path);
        let Some(stamp) = self.stamps.get(path) else {
            self.stamps.insert(path.to_owned(), self.writer.set_metadata(path, path, &copy, permissions)?);
            return Ok(());
        };
        set_file_times(&copy, stamp.mtime, stamp.mtime)?;
        fs::set_permissions(copy, stamp.permissions.clone())
    }

    /// Whether the copy of `path` has the expected content. Without `was_written`, equal metadata is proof enough.
    fn is_intact(&mut self, path: &Path, copy: &Path, was_written: bool) -> io::Result<bool> {
        if self.build_outputs.contains(path) {
            return Ok(true);
        }
        let Some(stamp) = self.stamps.get_mut(path) else { return Ok(false) };
        let Ok(metadata) = fs::symlink_metadata(copy) else { return Ok(false) };
        if stamp.matches_metadata(&metadata) && !(was_written && metadata.is_file()) {
            return Ok(true);
        }
        let is_intact = metadata.is_file() && compute_item_digest(path, copy, &metadata).ok() == Some(stamp.digest);
        if is_intact {
            stamp.mtime = FileTime::from_last_modification_time(&metadata);
            fs::set_permissions(copy, stamp.permissions.clone())?;
        }
        Ok(is_intact)
    }

    fn sync_file(&mut self, path: &Path, item: &Item, copy: &Path, was_written: bool) -> io::Result<bool> {
        // Restoring a placeholder directory would erase the evidence of its use.
        let is_evidence = matches!(item, Item::Placeholder(it) if matches!(**it, Placeholder::Directory(_)));
        if (is_evidence && self.stamps.contains_key(path)) || self.is_intact(path, copy, was_written)? {
            return Ok(false);
        }
        let (mapper, replacement) = (self.create_path_mapper(), self.replacements.get(path));
        let text = match item {
            Item::Source(source) => Some(replacement.unwrap_or(&source.text).clone()),
            Item::Toml(text) => Some(mapper.map_toml(replacement.unwrap_or(text))),
            Item::GitConfig(text) => Some(mapper.map_text(text)),
            Item::Text(text) => Some(text.clone()),
            _ => None,
        };
        if let Ok(metadata) = fs::symlink_metadata(copy) {
            // An unchanged text keeps its mtime, so that cargo rebuilds only what differs.
            if metadata.is_file()
                && text.as_ref().is_some_and(|text| fs::read(copy).is_ok_and(|it| it == text.as_bytes()))
            {
                self.stamps.insert(path.to_owned(), Stamp::read_stamp(path, copy)?);
                return Ok(false);
            }
            remove_path(copy)?;
        }
        let stamp = match item {
            Item::File(source) => self.writer.copy_file(path, source, copy)?,
            Item::Link(target) => self.writer.write_link(path, target, copy)?,
            Item::InternalLink(target) => self.writer.write_link(path, &self.paths.map_path(target), copy)?,
            Item::Placeholder(placeholder) => {
                placeholder.create_entry(copy)?;
                Some(Stamp::new(&fs::symlink_metadata(copy)?, 0))
            }
            Item::Bytes(bytes) => Some(self.writer.write_file(path, bytes, fs::metadata(path).ok(), copy)?),
            _ => Some(self.writer.write_file(
                path,
                text.unwrap_or_default().as_bytes(),
                fs::metadata(path).ok(),
                copy,
            )?),
        };
        let is_written = stamp.is_some();
        self.stamps.extend(stamp.map(|stamp| (path.to_owned(), stamp)));
        Ok(is_written)
    }

    fn list_unexpected_entries(&self, directory: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.paths.map_path(directory)).into_iter().flatten().flatten();
        let paths = entries.map(|entry| directory.join(entry.file_name()));
        paths.filter(|path| !self.build_outputs.contains(path) && !self.listing.items.contains_key(path)).collect()
    }

    /// Keeps the builds that tests have made in a target directory. Returns whether it removed anything.
    fn remove_unexpected_entries(&mut self, directory: &Path) -> io::Result<bool> {
        let mut has_removed = false;
        for path in self.list_unexpected_entries(directory) {
            let copy = self.paths.map_path(&path);
            let may_be_build = (path.ends_with("target") || self.is_in_target(&path)) && !copy.is_symlink();
            if may_be_build && (is_intermediate(&copy) || is_profile_directory(&copy)) {
                continue;
            } else if may_be_build && contains_profile_directory(&copy) {
                self.watch.add_directory(&copy, &path);
                has_removed |= self.remove_unexpected_entries(&path)?;
                self.output_directories.insert(path);
            } else {
                remove_path(&copy)?;
                has_removed = true;
            }
        }
        Ok(has_removed)
    }
}
