//! One worker's copy of the user's tree.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use tracing::debug;
use walkdir::WalkDir;

use super::environment::{Variables, compute_variables};
use super::listing::{Item, Listing};
use super::mirror::Mirror;
use super::saved_builds::{BuildRecord, MtimeIndex, copy_builds, unpack_builds};
use crate::process::CommandSpec;
use crate::workspace::files::{copy_with_mtime, normalize_path, remove_path};
use crate::workspace::{Manifests, SandboxPaths};

const LOCKFILE: &str = "Cargo.lock";

/// Replacement texts of sources, by their paths from the workspace root.
pub type Edits = BTreeMap<Utf8PathBuf, String>;

/// Its files stay until the `SandboxRoot` is dropped, or creates another sandbox with the same name.
pub struct Sandbox {
    mirror: Mirror,
    variables: Variables,
    /// The sandbox's paths of what its target directory holds besides builds.
    unsaved_paths: BTreeSet<PathBuf>,
    /// Whether it has builds to which [`Self::seed_builds`] must not add.
    has_builds: bool,
    /// Whether a build has written outside the target directory. Such files are not saved, so the next run must
    /// repeat the build.
    has_generated_files: bool,
}

impl Sandbox {
    pub(super) fn create_copy(
        paths: SandboxPaths,
        listing: &Arc<Listing>,
        edits: Edits,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Self> {
        let (state_directory, scratch_directory) =
            (paths.base.with_extension("state"), paths.base.with_extension("tmp"));
        remove_path(paths.base.as_ref())?;
        remove_path(scratch_directory.as_ref())?;
        fs::create_dir(scratch_directory)?;
        let mtimes = unpack_builds(state_directory.as_ref(), paths.get_target_directory().as_ref())?;
        let has_builds = mtimes.is_some();
        let mut mirror = Mirror::new(paths, Arc::clone(listing), mtimes);
        // A project without a lock file gets that of the saved builds, as a new resolution needs the network.
        let (lockfile, saved_lockfile) = (listing.workspace_root.join(LOCKFILE), state_directory.join(LOCKFILE));
        if !listing.items.contains_key(lockfile.as_std_path()) && saved_lockfile.exists() {
            Arc::make_mut(&mut mirror.listing).items.insert(lockfile.into(), Item::File(saved_lockfile.into()));
        }
        mirror.replacements = resolve_edits(listing, edits);
        mirror.write_all_items(is_cancelled)?;
        let target_directory = listing.workspace_root.join("target");
        let target_items = listing.list_subtree(target_directory.as_ref());
        let user_files = target_items.filter(|(_, item)| !matches!(item, Item::Directory(_)));
        Ok(Self {
            variables: compute_variables(&mirror.create_path_mapper(), listing.scope),
            unsaved_paths: user_files.map(|(path, _)| mirror.paths.map_path(path)).collect(),
            mirror,
            has_builds,
            has_generated_files: false,
        })
    }

    pub fn get_paths(&self) -> &SandboxPaths {
        &self.mirror.paths
    }

    /// The listing with the files that builds have generated in this sandbox, for sandboxes that run the same binaries.
    pub fn get_listing(&self) -> &Arc<Listing> {
        &self.mirror.listing
    }

    pub fn list_copies(&self) -> Vec<PathBuf> {
        self.mirror.listing.items.keys().map(|path| self.get_paths().map_path(path)).collect()
    }

    /// For small files that describe the builds. It is saved and restored with them.
    pub fn get_state_directory(&self) -> Utf8PathBuf {
        self.get_paths().base.with_extension("state")
    }

    /// For files that must be neither restored nor saved.
    pub fn get_scratch_directory(&self) -> Utf8PathBuf {
        self.get_paths().base.with_extension("tmp")
    }

    /// Makes `command`, which must start in this sandbox, see no path of the user's tree, and makes snapshot and
    /// property tests deterministic. A variable that `command` already sets keeps its value.
    pub fn apply_environment(&self, command: &mut CommandSpec) {
        for (name, value) in &self.variables {
            if value.is_none() && std::env::var_os(name).is_none() {
                command.env.remove(name);
            } else if name != "PWD" && (value.is_none() || !command.env.contains_key(name)) {
                command.env.insert(name.clone(), value.clone());
            }
        }
        command.env.entry("PWD".to_owned()).or_insert_with(|| Some(command.directory.to_string()));
    }

    /// Makes the sandbox the user's tree with only these sources changed.
    pub fn set_edits(&mut self, edits: Edits) -> Result<()> {
        let edits = resolve_edits(&self.mirror.listing, edits);
        self.set_replacements(edits, |item| matches!(item, Item::Source(_)))
    }

    /// Changes one source during a build, and keeps its mtime. Cargo would otherwise compile it again in the next
    /// build, since it dates an output by the start of the compiler's wrapper.
    pub fn overwrite_source(&mut self, path: &Utf8Path, text: &str) -> Result<()> {
        let path = normalize_path(self.mirror.listing.workspace_root.join(path).as_ref());
        Ok(self.mirror.overwrite_text(path, text)?)
    }

    pub fn set_manifests(&mut self, manifests: Manifests) -> Result<()> {
        self.set_replacements(manifests, |item| matches!(item, Item::Toml(_)))
    }

    /// Replaces the earlier replacements of all items that `is_selected`.
    fn set_replacements(&mut self, texts: BTreeMap<PathBuf, String>, is_selected: fn(&Item) -> bool) -> Result<()> {
        let Mirror { replacements, listing, .. } = &mut self.mirror;
        let earlier = replacements.extract_if(.., |path, _| listing.items.get(path).is_some_and(is_selected));
        let outdated_paths = earlier.map(|(path, _)| path).chain(texts.keys().cloned()).collect();
        replacements.extend(texts);
        self.mirror.sync_changes(outdated_paths).map(drop)
    }

    /// Undoes what tests did to the tree and the target directory, apart from their own cargo builds. Returns whether
    /// any file's content, or the set of files, differed. On Linux it costs one system call if nothing was written.
    pub fn restore_files(&mut self) -> Result<bool> {
        self.mirror.sync_changes(Vec::new())
    }

    /// Must follow every build, whether or not it passed: what the build wrote is from now on part of the state that
    /// [`Self::restore_files`] restores. `output_directories` are where tests can find its outputs.
    pub fn record_build(&mut self, output_directories: &BTreeSet<Utf8PathBuf>) -> Result<()> {
        let (paths, target_directory) = (self.get_paths().clone(), self.get_paths().get_target_directory());
        let directories = output_directories.iter().flat_map(|directory| directory.ancestors());
        let directories = directories.filter(|directory| directory.starts_with(&target_directory));
        let directories = directories.map(|directory| paths.unmap_path(directory.as_ref())).collect();
        self.has_builds = true;
        for path in self.mirror.accept_build_outputs(directories)? {
            for entry in WalkDir::new(paths.map_path(&path)).follow_root_links(false).into_iter().flatten() {
                self.has_generated_files |= entry.file_name() != LOCKFILE && entry.path().iter().all(|it| it != ".git");
                let path = paths.unmap_path(entry.path());
                let item = match entry.file_type() {
                    kind if kind.is_dir() => Item::Directory(None),
                    kind if kind.is_symlink() => Item::Link(fs::read_link(entry.path())?),
                    kind if kind.is_file() => Item::File(self.back_up_file(&path, entry.path())?),
                    _ => continue,
                };
                self.mirror.add_item(path, item)?;
            }
        }
        Ok(())
    }

    fn back_up_file(&self, user_path: &Path, copy: &Path) -> Result<PathBuf> {
        let backup = if user_path == self.mirror.listing.workspace_root.join(LOCKFILE) && !user_path.exists() {
            self.get_state_directory().into_std_path_buf().join(LOCKFILE)
        } else {
            let name = xxhash_rust::xxh3::xxh3_128(user_path.as_os_str().as_encoded_bytes());
            self.get_scratch_directory().into_std_path_buf().join(format!("generated-{name:x}"))
        };
        remove_path(&backup)?;
        copy_with_mtime(copy, &backup)?;
        Ok(backup)
    }

    /// Gives a sandbox without builds the dependencies that another has built in `target_directory`. `local_outputs`
    /// are outputs that need no copy, since every package in the sandbox is compiled again.
    pub fn seed_builds(&mut self, target_directory: &Utf8Path, local_outputs: &BTreeSet<Utf8PathBuf>) -> Result<()> {
        if self.has_builds {
            return Ok(());
        }
        let is_excluded = |path: &Path| {
            let is_cache = path.ends_with("incremental") && path.ancestors().take(4).any(|it| it == target_directory);
            is_cache || Utf8Path::from_path(path).is_some_and(|path| local_outputs.contains(path))
        };
        let destination = self.get_paths().get_target_directory();
        copy_builds(target_directory.as_ref(), destination.as_ref(), &is_excluded, &|| false)?;
        self.record_build(&BTreeSet::new())?;
        // The other sandbox's packages may be instrumented, and contain its path.
        self.mirror.touch_files(|item| matches!(item, Item::Source(_) | Item::File(_) | Item::Toml(_)))
    }

    /// Makes cargo compile every package of the workspace again.
    pub fn touch_sources(&mut self) -> Result<()> {
        self.mirror.touch_files(|item| matches!(item, Item::Source(_)))
    }

    /// Keeps `path`, in the target directory, out of the saved builds.
    pub fn exclude_from_saved_builds(&mut self, path: &Utf8Path) {
        self.unsaved_paths.insert(path.into());
    }

    /// Frees the disk space at once, and saves no builds.
    pub fn remove_directory(self) -> Result<()> {
        let directories = [self.get_state_directory(), self.get_paths().base.clone()];
        drop(self);
        Ok(directories.iter().try_for_each(|directory| remove_path(directory.as_ref()))?)
    }

    fn write_build_record(&mut self) -> Result<()> {
        self.restore_files()?;
        let record = BuildRecord {
            target_directory: self.get_paths().get_target_directory().into(),
            unsaved_paths: std::mem::take(&mut self.unsaved_paths),
            mtimes: if self.has_generated_files { MtimeIndex::new() } else { self.mirror.create_mtime_index() },
        };
        record.write_file(self.get_state_directory().as_ref())
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Err(error) = self.write_build_record() {
            debug!("the builds of {} will not be saved: {error:#}", self.get_paths().base);
        }
    }
}

fn resolve_edits(listing: &Listing, edits: Edits) -> BTreeMap<PathBuf, String> {
    let root = listing.workspace_root.as_std_path();
    edits.into_iter().map(|(path, text)| (normalize_path(&root.join(path)), text)).collect()
}
