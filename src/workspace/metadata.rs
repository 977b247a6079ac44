//! Packages and targets, as cargo sees them.

use std::collections::{BTreeMap, HashSet};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::{MetadataCommand, Package};

use super::version::check_toolchain_version;

/// By absolute path, the content that a file has in another revision; `None` if it does not exist there.
pub type Overlay = BTreeMap<Utf8PathBuf, Option<Vec<u8>>>;

#[derive(Clone, Debug)]
pub struct Workspace {
    /// With links resolved.
    pub root: Utf8PathBuf,
    /// Cargo's target directory, which may not exist yet.
    pub target_directory: Utf8PathBuf,
    /// From `cargo metadata --no-deps`.
    pub members: Vec<Package>,
    /// The names of the members that a bare `cargo test` would take here.
    pub default_members: Vec<String>,
    /// Empty unless this describes the base of a diff. Sandboxes then get these files in place of those on disk.
    pub overlay: Overlay,
}

impl Workspace {
    /// Runs cargo once. Without dependencies it resolves nothing, so it writes no `Cargo.lock`.
    pub fn load_metadata(manifest_path: Option<&Utf8Path>) -> Result<Self> {
        let mut command = MetadataCommand::new();
        command.no_deps().env("CARGO_TERM_COLOR", "never");
        if let Some(path) = manifest_path {
            command.manifest_path(path);
        }
        let result = command.exec();
        // An old cargo also fails on any newer syntax in a manifest.
        if !result.as_ref().is_ok_and(|metadata| metadata.workspace_default_members.is_available()) {
            let output = Command::new(command.cargo_command().get_program()).arg("--version").output();
            check_toolchain_version(
                &output.map(|it| String::from_utf8_lossy(&it.stdout).into_owned()).unwrap_or_default(),
            )?;
        }
        let metadata = match result {
            Err(cargo_metadata::Error::CargoMetadata { stderr }) => bail!(
                "cargo cannot read the workspace: {}\nRun this in a package that cargo accepts, \
                 or name one with --manifest-path.",
                stderr.trim().trim_start_matches("error: ")
            ),
            result => result.context("cannot run `cargo metadata`")?,
        };
        let root = dunce::canonicalize(&metadata.workspace_root)
            .with_context(|| format!("cannot resolve {}", metadata.workspace_root))?;
        let root = Utf8PathBuf::try_from(root)?;
        ensure!(metadata.workspace_default_members.is_available(), "`cargo metadata` lists no default members");
        let default_ids: HashSet<_> = metadata.workspace_default_members.iter().collect();
        let default_members = metadata.packages.iter().filter(|package| default_ids.contains(&package.id));
        let mut workspace = Self {
            root: metadata.workspace_root.clone(),
            default_members: default_members.map(|package| package.name.to_string()).collect(),
            target_directory: metadata.target_directory,
            members: metadata.packages,
            overlay: Overlay::new(),
        };
        // Cargo keeps the links in a `--manifest-path`, and so in every path that it gives.
        workspace.move_paths(&metadata.workspace_root, &root);
        Ok(workspace)
    }

    /// Replaces the prefix `source` by `destination` in every path.
    pub fn move_paths(&mut self, source: &Utf8Path, destination: &Utf8Path) {
        let move_path = |path: &mut Utf8PathBuf| {
            if let Ok(relative_path) = path.strip_prefix(source) {
                *path = destination.components().chain(relative_path.components()).collect();
            }
        };
        [&mut self.root, &mut self.target_directory].into_iter().for_each(move_path);
        for package in &mut self.members {
            move_path(&mut package.manifest_path);
            package.targets.iter_mut().for_each(|target| move_path(&mut target.src_path));
            package.dependencies.iter_mut().filter_map(|dependency| dependency.path.as_mut()).for_each(move_path);
        }
    }

    /// The text of `path` in this revision.
    pub fn read_text(&self, path: &Utf8Path) -> Option<String> {
        self.overlay
            .get(path)
            .cloned()
            .unwrap_or_else(|| std::fs::read(path).ok())
            .and_then(|it| String::from_utf8(it).ok())
    }

    /// Cargo tells backup programs to skip its target directory only where it creates that itself.
    pub fn tag_target_directory(&self) {
        let tag = "Signature: 8a477f597d28d172789f06886806bc55\n# See https://bford.info/cachedir/\n";
        let _ = std::fs::write(self.target_directory.join("CACHEDIR.TAG"), tag);
    }

    /// Where the report goes unless the user says otherwise.
    pub fn get_default_output_directory(&self) -> Utf8PathBuf {
        self.target_directory.join("mutate").join("report")
    }

    /// False if cargo can resolve the dependencies to other versions in a later run.
    pub fn has_locked_dependencies(&self) -> bool {
        let is_member = |path| self.members.iter().any(|member| member.manifest_path.parent() == path);
        let mut dependencies = self.members.iter().flat_map(|member| &member.dependencies);
        self.read_text(&self.root.join("Cargo.lock")).is_some() || dependencies.all(|it| is_member(it.path.as_deref()))
    }

    /// Where builds and caches are kept between runs.
    pub fn get_work_directory(&self) -> Utf8PathBuf {
        self.target_directory.join("mutate").join("work")
    }
}

/// A path as reports give it: from the workspace root, with `/`.
pub fn make_relative_path(path: &Utf8Path, root: &Utf8Path) -> Utf8PathBuf {
    let path = pathdiff::diff_utf8_paths(path, root).unwrap_or_else(|| path.to_owned());
    path.as_str().replace(std::path::MAIN_SEPARATOR, "/").into()
}

/// The root of the git repository that contains `directory`.
pub fn find_repository_root(directory: &Utf8Path) -> Option<&Utf8Path> {
    directory.ancestors().find(|ancestor| ancestor.join(".git").exists())
}
