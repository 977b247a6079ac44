//! Finds what cargo reads: its configuration files, and the manifests of the members and their path dependencies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use camino::Utf8Path;
use toml_edit::DocumentMut;

use super::listing::ProjectDirectories;
use super::path_references::{REGISTRY_KEYS, is_path_key, list_path_references, visit_strings};
use crate::workspace::files::{normalize_path, resolve_links};
use crate::workspace::{Workspace, cargo_config};

/// A path with the key that names it.
type Reference = (String, PathBuf);

#[derive(Default)]
pub struct PackageFiles {
    /// The texts of manifests and configuration files.
    pub documents: BTreeMap<PathBuf, String>,
    /// With links resolved.
    pub package_directories: BTreeSet<PathBuf>,
    /// The other paths that the documents name.
    pub referenced_paths: Vec<PathBuf>,
    /// Vendored registries, which cargo reads from the user's tree.
    pub registries: Vec<PathBuf>,
    /// Cargo reads the file in its home directory in place, so this text must override the paths in that.
    pub home_overrides: Option<String>,
}

impl PackageFiles {
    /// Cargo starts in `current_directory`, which decides its configuration.
    pub fn find_files(workspace: &Workspace, current_directory: &Path, project: &ProjectDirectories) -> Result<Self> {
        let mut files = Self::default();
        let mut references = files.add_config_files(current_directory)?;
        let members = workspace.members.iter().filter_map(|member| member.manifest_path.parent());
        let packages = members.chain([&*workspace.root]).map(Utf8Path::as_std_path);
        references.extend(packages.map(|path| (String::new(), path.to_owned())));
        files.add_packages(references, workspace.root.as_std_path(), project);
        Ok(files)
    }

    /// Returns the paths that the files refer to.
    fn add_config_files(&mut self, current_directory: &Path) -> Result<Vec<Reference>> {
        let cargo_home = home::cargo_home_with_cwd(current_directory).ok().map(|path| resolve_links(&path));
        let mut references = Vec::new();
        for file in cargo_config::list_config_files(current_directory)? {
            let mut document: DocumentMut = fs::read_to_string(&file.path)?.parse()?;
            let (path, base_directory) = (normalize_path(&file.path), file.get_base_directory());
            let directory = resolve_links(path.parent().unwrap_or(&path));
            let is_in_home = cargo_home.as_ref().is_some_and(|home| directory.starts_with(home));
            document.retain(|key, _| !is_in_home || matches!(key, "env" | "patch" | "resolver"));
            let included = document.remove("include");
            references.extend(list_path_references(&mut document, base_directory));
            document.extend(included.map(|item| ("include", item)));
            visit_strings(document.as_table_mut(), &mut |key, value| {
                let is_registry = REGISTRY_KEYS.contains(&key);
                self.registries.extend(is_registry.then(|| normalize_path(&base_directory.join(value))));
                let is_made_absolute = is_registry || (is_in_home && is_path_key(key));
                is_made_absolute.then(|| base_directory.join(value).to_string_lossy().into_owned())
            });
            if !is_in_home {
                self.documents.insert(path, document.to_string());
            } else if !document.is_empty() {
                self.home_overrides.get_or_insert(document.to_string());
            }
        }
        Ok(references)
    }

    /// Adds the packages among `pending` with their path dependencies, transitively.
    fn add_packages(&mut self, mut pending: Vec<Reference>, workspace_root: &Path, project: &ProjectDirectories) {
        while let Some((key, path)) = pending.pop() {
            let directory = resolve_links(&path);
            // An `[env]` value can name any directory, even the home directory.
            if key == "value" || !directory.join("Cargo.toml").is_file() {
                self.referenced_paths.push(path);
                continue;
            }
            // A relative path that passes through a link needs that link.
            self.referenced_paths.extend(path.ancestors().filter(|it| it.is_symlink()).last().map(Path::to_owned));
            if project.is_shared(&directory) || !self.package_directories.insert(directory.clone()) {
                continue;
            }
            // A package can inherit dependencies from the workspace above it.
            for ancestor in directory.ancestors() {
                let manifest = ancestor.join("Cargo.toml");
                if ancestor == workspace_root && self.documents.contains_key(&manifest) {
                    break;
                }
                let text = fs::read_to_string(&manifest).unwrap_or_default();
                let mut document = text.parse::<DocumentMut>().unwrap_or_default();
                let is_workspace = document.contains_key("workspace");
                if (ancestor == directory || is_workspace) && self.documents.insert(manifest, text).is_none() {
                    pending.extend(list_path_references(&mut document, ancestor));
                }
                if is_workspace || ancestor == workspace_root {
                    break;
                }
            }
        }
    }
}
