//! Decides what a sandbox contains.
//!
//! Sources, manifests and their directories are always copied. Every other directory in a package, the entries beside
//! and above the packages, and the contents of target directories are optional: each is copied if it fits a quota, and
//! otherwise gets a placeholder.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, FileType};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use super::cargo_files::{contains_profile_directory, is_intermediate, is_profile_directory, is_target_directory};
use super::listing::{Item, Listing, ProjectDirectories};
use super::location::{find_project_repository, is_same_device};
use super::overlay::apply_overlay;
use super::packages::PackageFiles;
use super::placeholder::Placeholder;
use super::quota::{Quotas, Region};
use super::repository::add_repository;
use crate::model::mutant::Source;
use crate::workspace::files::{normalize_path, resolve_links};
use crate::workspace::{CopyScope, Workspace};

/// The most entries that are listed from a directory outside the repository, such as `/tmp`.
const MAX_SIBLING_COUNT: usize = 500;
const MAX_FULL_SCOPE_SIBLING_COUNT: usize = 16_000;
/// Directories that are nearly always needed, whatever their size.
const CODE_DIRECTORIES: [&str; 2] = ["src", "tests"];

pub struct ScanInputs<'a> {
    pub workspace: &'a Workspace,
    /// Where cargo starts, which decides its configuration.
    pub current_directory: &'a Utf8Path,
    pub sources: &'a [Arc<Source>],
    /// This tool's own files.
    pub excluded_paths: Vec<PathBuf>,
    /// Optional entries that an earlier attempt has accessed.
    pub required_paths: &'a BTreeSet<PathBuf>,
    pub scope: CopyScope,
    /// Whether the sandboxes' file system records the use of a placeholder.
    pub can_detect_access: bool,
}

struct Scanner<'a> {
    inputs: &'a ScanInputs<'a>,
    items: BTreeMap<PathBuf, Item>,
    project: ProjectDirectories,
    git_directories: Vec<PathBuf>,
    /// Links whose targets are not yet examined.
    links: Vec<PathBuf>,
    registries: Vec<PathBuf>,
    /// Entries outside the project that tests need, and that are too large to copy.
    oversized_siblings: Vec<PathBuf>,
    /// The directories that contain a source or a manifest, at any depth.
    source_directories: HashSet<PathBuf>,
    data_directories: BTreeSet<PathBuf>,
    quotas: Quotas,
}

pub fn scan_workspace(inputs: &ScanInputs<'_>) -> Result<Listing> {
    let (root, current_directory) = (inputs.workspace.root.as_std_path(), inputs.current_directory.as_std_path());
    let repository = find_project_repository(&inputs.workspace.root);
    let homes = [home::cargo_home_with_cwd(current_directory), home::rustup_home_with_cwd(current_directory)];
    let shared = homes.into_iter().flatten().chain([current_directory.join(std::env::temp_dir())]);
    let shared = shared.map(|path| resolve_links(&path)).filter(|path| !root.starts_with(path));
    let project = ProjectDirectories { included: Vec::from_iter(repository.clone()), shared: shared.collect() };
    let mut files = PackageFiles::find_files(inputs.workspace, current_directory, &project)?;
    let home_overrides = files.home_overrides.take();
    let mut scanner = Scanner::new(inputs, project);
    scanner.add_packages(files);
    scanner.add_link_targets();
    for directory in [root.join("target"), root.join("target").join("tmp")] {
        scanner.items.insert(directory, Item::Directory(None));
    }

    // No higher than necessary, since the path of a Unix socket must be short.
    let height = if inputs.scope == CopyScope::Full { 3 } else { 1 };
    let lowest_top = root.ancestors().take(height + 1).last().unwrap_or(root);
    let anchors = scanner.items.keys().chain(&repository).map(PathBuf::as_path).chain([current_directory]);
    let top = anchors.filter_map(|path| find_common_ancestor(root, path)).fold(lowest_top, Ord::min);
    scanner.items.retain(|path, _| path.starts_with(top));
    scanner.add_ancestor_directories(top);
    scanner.retarget_links(top);
    scanner.add_relocated_target_directory();
    apply_overlay(&mut scanner.items, &inputs.workspace.overlay, top);

    let origin = top.parent().unwrap_or(top).to_owned();
    scanner.items.entry(origin.clone()).or_insert(Item::Directory(None));
    if let Some(overrides) = home_overrides {
        scanner.items.insert(origin.join(".cargo"), Item::Directory(None));
        scanner.items.entry(origin.join(".cargo").join("config.toml")).or_insert(Item::Toml(overrides));
    }
    let Scanner { mut items, project, git_directories, oversized_siblings, data_directories, .. } = scanner;
    items.extend(oversized_siblings.iter().map(|path| (path.clone(), Item::Link(path.clone()))));
    Ok(Listing {
        workspace_root: inputs.workspace.root.clone(),
        origin,
        items,
        data_directories,
        unused_items: BTreeMap::new(),
        project,
        borrowed_paths: [git_directories, oversized_siblings].concat(),
        scope: inputs.scope,
    })
}

fn find_common_ancestor<'a>(path: &'a Path, other: &Path) -> Option<&'a Path> {
    path.ancestors().find(|ancestor| other.starts_with(ancestor))
}

impl<'a> Scanner<'a> {
    fn new(inputs: &'a ScanInputs<'a>, project: ProjectDirectories) -> Self {
        Self {
            inputs,
            items: BTreeMap::new(),
            project,
            git_directories: Vec::new(),
            links: Vec::new(),
            registries: Vec::new(),
            oversized_siblings: Vec::new(),
            source_directories: HashSet::new(),
            data_directories: BTreeSet::new(),
            quotas: Quotas::new(inputs.can_detect_access, inputs.scope),
        }
    }

    fn add_packages(&mut self, files: PackageFiles) {
        let root = self.inputs.workspace.root.as_std_path();
        let sources = self.inputs.sources.iter();
        self.items.extend(sources.map(|it| (normalize_path(&root.join(&it.path)), Item::Source(Arc::clone(it)))));
        self.items.extend(files.documents.into_iter().map(|(path, text)| (path, Item::Toml(text))));
        self.source_directories = self.items.keys().flat_map(|it| it.ancestors().skip(1)).map(Path::to_owned).collect();
        self.registries = files.registries;
        for directory in files.package_directories {
            if !self.project.contains_path(&directory) {
                self.project.included.push(directory.clone());
            }
            self.add_tree(&directory, None);
        }
        // Ancestors of the workspace are added later, entry by entry.
        for path in files.referenced_paths {
            if root.starts_with(&path) {
                self.items.entry(path).or_insert(Item::Directory(None));
            } else if self.is_near_workspace(&path) && !self.has_listed_ancestor(&path) {
                self.add_optional_entry(&path, Region::Repository);
            }
        }
    }

    fn has_listed_ancestor(&self, path: &Path) -> bool {
        path.ancestors().any(|ancestor| !matches!(self.items.get(ancestor), None | Some(Item::Directory(None))))
    }

    /// False for system directories such as `/usr`, which share only the root directory with the workspace.
    fn is_near_workspace(&self, path: &Path) -> bool {
        let ancestor = find_common_ancestor(self.inputs.workspace.root.as_std_path(), path);
        ancestor.is_some_and(|ancestor| ancestor.parent().is_some())
    }

    fn is_excluded(&self, path: &Path) -> bool {
        self.inputs.excluded_paths.iter().chain(&self.project.shared).any(|excluded| excluded == path)
    }

    /// Adds `path` and what is below it. What cannot be read, `cargo test` cannot read either.
    fn add_tree(&mut self, path: &Path, file_type: Option<FileType>) {
        if self.items.contains_key(path) || self.is_excluded(path) {
            return;
        }
        let Some(file_type) = file_type.or_else(|| Some(fs::symlink_metadata(path).ok()?.file_type())) else { return };
        if path.ends_with(".git") {
            self.git_directories.push(add_repository(&mut self.items, path));
        } else if file_type.is_symlink() {
            self.items.insert(path.to_owned(), Item::Link(fs::read_link(path).unwrap_or_default()));
            self.links.push(path.to_owned());
        } else if file_type.is_file() {
            self.items.insert(path.to_owned(), Item::File(path.to_owned()));
        } else if let Some(index) = self.registries.iter().position(|registry| registry == path) {
            self.registries.swap_remove(index);
            self.add_optional_entry(path, Region::TargetDirectory);
        } else if file_type.is_dir() && self.is_build_output(path) {
            self.add_target_directory(path);
        } else if file_type.is_dir() {
            self.add_directory(path);
        }
    }

    fn add_directory(&mut self, directory: &Path) {
        let permissions = fs::metadata(directory).ok().map(|metadata| metadata.permissions());
        self.items.insert(directory.to_owned(), Item::Directory(permissions));
        let is_code = |path: &Path| CODE_DIRECTORIES.iter().any(|name| path.ends_with(name));
        let may_omit =
            self.inputs.can_detect_access && (self.source_directories.contains(directory) || is_code(directory));
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let (path, file_type) = (entry.path(), entry.file_type().ok());
            let is_directory = file_type.is_some_and(|it| it.is_dir());
            let is_data = may_omit && is_directory && !is_code(&path) && !self.source_directories.contains(&path);
            if is_data && !is_code(directory) {
                self.add_optional_entry(&path, Region::Package);
            } else {
                self.add_tree(&path, file_type);
            }
            // This leaves out target and git directories, which have no permissions of their own.
            if is_data && matches!(self.items.get(&path), Some(Item::Directory(Some(_)))) {
                self.data_directories.insert(path);
            }
        }
    }

    fn is_build_output(&self, directory: &Path) -> bool {
        (directory == self.inputs.workspace.target_directory || is_target_directory(directory))
            && !self.inputs.sources.iter().any(|it| self.inputs.workspace.root.join(&it.path).starts_with(directory))
    }

    /// Adds what an earlier build step may have prepared for the tests.
    fn add_target_directory(&mut self, directory: &Path) {
        self.items.insert(directory.to_owned(), Item::Directory(None));
        for path in list_entries(directory) {
            let is_scratch = path == self.inputs.workspace.target_directory.join("tmp")
                || path.ends_with("target/tmp")
                || path.extension() == Some("d".as_ref());
            if is_scratch || is_intermediate(&path) || self.is_excluded(&path) {
                continue;
            }
            // Cargo must be able to create entries in these, which a placeholder would prevent.
            let is_written_by_cargo = || is_profile_directory(directory) || contains_profile_directory(&path);
            if path.is_dir() && !path.is_symlink() && (path.ends_with("nextest") || is_written_by_cargo()) {
                self.add_target_directory(&path);
            } else {
                self.add_optional_entry(&path, Region::TargetDirectory);
            }
        }
    }

    /// A sandbox always builds in `target`, so that gets the contents of a target directory that is elsewhere.
    fn add_relocated_target_directory(&mut self) {
        let directory = resolve_links(self.inputs.workspace.target_directory.as_ref());
        let destination = self.inputs.workspace.root.as_std_path().join("target");
        if directory == destination {
            return;
        }
        let required_paths = self.inputs.required_paths.iter().filter_map(|it| it.strip_prefix(&destination).ok());
        let required_paths = &required_paths.map(|path| directory.join(path)).collect();
        let inputs = ScanInputs { required_paths, excluded_paths: self.inputs.excluded_paths.clone(), ..*self.inputs };
        let mut scanner = Scanner::new(&inputs, self.project.clone());
        scanner.add_target_directory(&directory);
        for (path, item) in scanner.items.into_iter().filter(|(_, item)| !matches!(item, Item::Link(_))) {
            let path = destination.components().chain(path.components().skip(directory.iter().count())).collect();
            self.items.entry(path).or_insert(item);
        }
    }

    fn add_optional_entry(&mut self, path: &Path, region: Region) {
        if self.items.contains_key(path) || self.is_excluded(path) {
            return;
        }
        let region = match region {
            _ if !self.inputs.required_paths.contains(path) => region,
            Region::Siblings => Region::RequiredSiblings,
            _ => Region::Required,
        };
        if (region == Region::Repository && path.ends_with(".git")) || self.quotas.try_reserve(path, region) {
            self.add_tree(path, None);
        } else if region == Region::RequiredSiblings {
            self.oversized_siblings.push(path.to_owned());
        } else if self.inputs.can_detect_access {
            let is_directory = matches!(region, Region::Package | Region::Repository) && !path.is_symlink();
            let entries = is_directory.then(|| fs::read_dir(path).ok()).flatten();
            let names = entries.map(|entries| entries.flatten().map(|entry| entry.file_name()).collect());
            let placeholder = names.map_or(Placeholder::Link, Placeholder::Directory);
            self.items.insert(path.to_owned(), Item::Placeholder(Arc::new(placeholder)));
        }
    }

    /// Adds what the links in the packages lead to, since a test can write through a link.
    fn add_link_targets(&mut self) {
        for link in std::mem::take(&mut self.links) {
            let target = resolve_links(&link);
            if self.inputs.workspace.root.starts_with(&target) {
                self.items.entry(target).or_insert(Item::Directory(None));
            } else if (self.project.contains_path(&target) || self.is_near_workspace(&target))
                && !self.is_external(&target)
                && !self.has_listed_ancestor(&target)
            {
                self.add_optional_entry(&target, Region::Repository);
            }
        }
    }

    /// Whether a link to `target` must keep leading to the original: a device, a socket, or an installed program,
    /// which may find its libraries through its own path.
    fn is_external(&self, target: &Path) -> bool {
        #[cfg(unix)]
        let is_data = |it: &fs::Metadata| it.is_file() && std::os::unix::fs::MetadataExt::mode(it) & 0o111 == 0;
        #[cfg(not(unix))]
        let is_data = fs::Metadata::is_file;
        let is_special = fs::metadata(target).is_ok_and(|metadata| !metadata.is_dir() && !is_data(&metadata));
        self.project.is_shared(target) || (is_special && !self.project.contains_path(target))
    }

    /// Adds the directories from `top` down to the items, with their other entries, so that `../` paths work.
    fn add_ancestor_directories(&mut self, top: &Path) {
        let root = self.inputs.workspace.root.as_std_path();
        let ancestors = self.items.keys().filter_map(|path| path.parent());
        let ancestors: BTreeSet<_> = ancestors.chain([self.inputs.current_directory.as_std_path()]).collect();
        let ancestors = ancestors.into_iter().flat_map(Path::ancestors).filter(|path| path.starts_with(top));
        let is_unlisted = |path: &&Path| match self.items.get(*path) {
            None | Some(Item::Placeholder(_)) => true,
            Some(item) => matches!(item, Item::Directory(None)) && root.starts_with(path),
        };
        let directories: BTreeSet<_> = ancestors.filter(is_unlisted).map(Path::to_owned).collect();
        for directory in &directories {
            let is_in_project = self.project.contains_path(directory);
            let permissions = fs::metadata(directory).ok().filter(|_| is_in_project).map(|it| it.permissions());
            self.items.insert(directory.clone(), Item::Directory(permissions));
        }
        // The deepest directories are the nearest, so they use the quota first.
        for directory in directories.iter().rev() {
            let (region, max_count) = match (self.project.contains_path(directory), self.inputs.scope) {
                (true, _) => (Region::Repository, usize::MAX),
                (false, CopyScope::Reduced) => (Region::Siblings, MAX_SIBLING_COUNT),
                (false, CopyScope::Full) => (Region::Siblings, MAX_FULL_SCOPE_SIBLING_COUNT),
            };
            let entries = list_entries(directory).take(max_count);
            // This omits `/proc` and the like.
            let entries = entries.filter(|path| directory.parent().is_some() || is_same_device(path, directory));
            let mut entries: Vec<_> = entries.collect();
            // Tools search their ancestors for configuration files.
            entries.sort_by_cached_key(|path| (path.is_dir(), path.clone()));
            entries.iter().for_each(|path| self.add_optional_entry(path, region));
        }
    }

    /// Makes each link lead to the copy of its final target, if there is one.
    fn retarget_links(&mut self, top: &Path) {
        let retarget = |link: &Path, text: &Path| {
            let target = resolve_links(link);
            if top.starts_with(&target) {
                return Some(Item::InternalLink(top.to_owned()));
            } else if !target.starts_with(top) || self.is_external(&target) {
                return Some(Item::Link(target));
            }
            let parent = link.parent()?;
            let parent_count = text.components().filter(|it| *it == Component::ParentDir).count();
            let next = normalize_path(&parent.join(text));
            let stays_in_sandbox = text.is_relative()
                && parent.ancestors().nth(parent_count).is_some_and(|highest| highest.starts_with(top))
                && (next == target || (self.items.contains_key(&next) && resolve_links(&next) == target));
            (!stays_in_sandbox).then_some(Item::InternalLink(target))
        };
        let links = self.items.iter().filter_map(|(path, item)| match item {
            Item::Link(text) => Some((path.clone(), retarget(path, text)?)),
            _ => None,
        });
        let links: Vec<_> = links.collect();
        self.items.extend(links);
    }
}

fn list_entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}
