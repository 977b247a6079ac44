//! Gives each worker the one instrumented build, as if it had been made in that worker's sandbox.
//!
//! `env!("CARGO_MANIFEST_DIR")` and similar macros put the build's path into the binaries. All sandboxes have paths of
//! the same length, so overwriting one with another moves a binary's tests to another sandbox.

use std::collections::BTreeSet;
use std::fs;
use std::io::{Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use rayon::prelude::*;

use super::runner::find_text_offsets;
use crate::process::CommandSpec;
use crate::protocol::FORK_SERVER_VARIABLE;
use crate::sandbox::Sandbox;
use crate::workspace::SandboxPaths;
use crate::workspace::files::{copy_with_mtime, create_link, link_or_copy, remove_path};

pub struct Relocation {
    /// The sandbox in which the build was made.
    build_paths: SandboxPaths,
    executables: Vec<Executable>,
    /// The `OUT_DIR`s of the packages in the sandbox, in which tests can write.
    script_directories: BTreeSet<Utf8PathBuf>,
    /// The directories of the executables and `script_directories`, with all their ancestors.
    directories: BTreeSet<Utf8PathBuf>,
}

struct Executable {
    path: Utf8PathBuf,
    /// Where it contains the path of the build's sandbox.
    path_offsets: Vec<usize>,
    can_be_fork_server: bool,
}

impl Executable {
    fn inspect_file(path: &Utf8Path, build_paths: &SandboxPaths) -> Result<Self> {
        let [path_offsets, markers] =
            find_text_offsets(path.as_ref(), [build_paths.base.as_str(), FORK_SERVER_VARIABLE])?;
        Ok(Self { path: path.to_owned(), path_offsets, can_be_fork_server: !markers.is_empty() })
    }
}

impl Relocation {
    pub fn new(
        build_paths: &SandboxPaths,
        executables: &BTreeSet<Utf8PathBuf>,
        script_directories: BTreeSet<Utf8PathBuf>,
    ) -> Result<Self> {
        let inspect = |path: &Utf8PathBuf| Executable::inspect_file(path, build_paths);
        let directories = executables.iter().filter_map(|path| path.parent());
        let directories = directories.chain(script_directories.iter().map(Utf8PathBuf::as_path));
        Ok(Self {
            build_paths: build_paths.clone(),
            executables: executables.par_iter().map(inspect).collect::<Result<_>>()?,
            directories: directories.flat_map(Utf8Path::ancestors).map(Utf8Path::to_owned).collect(),
            script_directories,
        })
    }

    /// Fills the sandbox's target directory. The builds that tests have made there stay.
    pub fn populate_target_directory(&self, sandbox: &mut Sandbox) -> Result<()> {
        let paths = sandbox.get_paths().clone();
        let target_directory = self.build_paths.get_target_directory();
        for directory in self.directories.iter().filter(|path| path.parent() == Some(&target_directory)) {
            let copy = Utf8PathBuf::from(self.relocate_text(directory.as_str(), &paths));
            remove_path(copy.as_ref())?;
            self.mirror_directory(directory, &paths, false).with_context(|| format!("cannot write {copy}"))?;
            sandbox.exclude_from_saved_builds(&copy);
        }
        for executable in &self.executables {
            self.copy_executable(executable, &executable.path, &paths)
                .with_context(|| format!("cannot copy {}", executable.path))?;
        }
        sandbox
            .record_build(&self.directories.iter().map(|it| self.relocate_text(it.as_str(), &paths).into()).collect())
    }

    /// A test that runs `cargo build` replaces the binaries with ones that have no switches.
    pub fn undo_nested_builds(&self, paths: &SandboxPaths) -> Result<()> {
        let get_mtime = |path: &str| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        let target_directory = self.build_paths.get_target_directory();
        for executable in self.executables.iter().filter(|it| it.path.starts_with(&target_directory)) {
            if get_mtime(&self.relocate_text(executable.path.as_str(), paths)) != get_mtime(executable.path.as_str()) {
                self.copy_executable(executable, &executable.path, paths)?;
            }
        }
        Ok(())
    }

    /// Puts `replacement`, or else the original, in place of the sandbox's copy of the executable at `path`.
    pub fn replace_executable(
        &self,
        path: &Utf8Path,
        replacement: Option<&Utf8Path>,
        paths: &SandboxPaths,
    ) -> Result<()> {
        let replacement = replacement.map(|file| Executable::inspect_file(file, &self.build_paths)).transpose()?;
        let executable =
            replacement.as_ref().or(self.find_executable(path)).context("the build lacks an executable")?;
        self.copy_executable(executable, path, paths).with_context(|| format!("cannot copy {}", executable.path))
    }

    /// `layout` becomes [`CommandSpec::layout`] if the program can be a fork server.
    pub fn relocate_command(&self, command: &CommandSpec, paths: &SandboxPaths, layout: Option<u32>) -> CommandSpec {
        let relocate = |text: &String| self.relocate_text(text, paths);
        let can_fork = self.find_executable(command.program.as_ref()).is_some_and(|it| it.can_be_fork_server);
        CommandSpec {
            program: relocate(&command.program),
            args: command.args.iter().map(relocate).collect(),
            directory: self.relocate_text(command.directory.as_str(), paths).into(),
            env: command.env.iter().map(|(name, value)| (name.clone(), value.as_ref().map(relocate))).collect(),
            layout: layout.filter(|_| can_fork),
            ..CommandSpec::default()
        }
    }

    fn find_executable(&self, path: &Utf8Path) -> Option<&Executable> {
        let index = self.executables.binary_search_by(|executable| executable.path.as_path().cmp(path));
        index.ok().map(|index| &self.executables[index])
    }

    fn relocate_text(&self, text: &str, paths: &SandboxPaths) -> String {
        let base = self.build_paths.base.as_str();
        // Most variables are short, and setting up a search costs more than copying them.
        if text.len() < base.len() { text.to_owned() } else { text.replace(base, paths.base.as_str()) }
    }

    /// Links the entries of `directory`, apart from executables, or copies them if `is_copied`.
    fn mirror_directory(&self, directory: &Utf8Path, paths: &SandboxPaths, is_copied: bool) -> Result<()> {
        fs::create_dir_all(self.relocate_text(directory.as_str(), paths))?;
        let is_copied = is_copied || self.script_directories.contains(directory);
        for entry in directory.read_dir_utf8()? {
            let entry = entry?;
            let (path, name, file_type) = (entry.path(), entry.file_name(), entry.file_type()?);
            let copy = Utf8PathBuf::from(self.relocate_text(path.as_str(), paths));
            let unit_hash = parse_unit_hash(name).filter(|_| file_type.is_dir());
            let is_unit = |it: &Executable| it.path.file_stem().and_then(parse_unit_hash) == unit_hash;
            // Cargo's bookkeeping is omitted, so that a test that starts cargo gets its own.
            let is_bookkeeping = name == "incremental"
                || (file_type.is_file() && (name.starts_with('.') || matches!(path.extension(), Some("d" | "o"))))
                || directory.file_name().is_some_and(|name| name.starts_with('.'));
            if self.find_executable(path).is_some() {
                continue;
            } else if file_type.is_dir() && (is_copied || (unit_hash.is_some() && self.executables.iter().any(is_unit)))
            {
                // trybuild reads the features of the run from its test binary's fingerprint, and ignores links.
                self.mirror_directory(path, paths, true)?;
            } else if is_copied && file_type.is_file() {
                copy_with_mtime(path.as_ref(), copy.as_ref())?;
            } else if is_bookkeeping && !is_copied {
                continue;
            } else if file_type.is_dir() && (unit_hash.is_none() || self.directories.contains(path)) {
                self.mirror_directory(path, paths, false)?;
            } else {
                create_link(path.as_ref(), copy.as_ref())?;
            }
        }
        Ok(())
    }

    fn copy_executable(&self, executable: &Executable, path: &Utf8Path, paths: &SandboxPaths) -> Result<()> {
        let copy = Utf8PathBuf::from(self.relocate_text(path.as_str(), paths));
        fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
        remove_path(copy.as_ref())?;
        if executable.path_offsets.is_empty() {
            // `current_exe` would resolve a symbolic link.
            return Ok(link_or_copy(executable.path.as_ref(), copy.as_ref())?);
        }
        fs::copy(&executable.path, &copy)?;
        let mut file = fs::File::options().write(true).open(&copy)?;
        for &offset in &executable.path_offsets {
            file.seek(SeekFrom::Start(offset as u64))?;
            file.write_all(paths.base.as_str().as_bytes())?;
        }
        drop(file);
        if cfg!(target_os = "macos") {
            let output =
                std::process::Command::new("codesign").args(["--force", "--sign", "-", copy.as_str()]).output()?;
            anyhow::ensure!(output.status.success(), "codesign failed: {}", String::from_utf8_lossy(&output.stderr));
        }
        Ok(filetime::set_file_mtime(copy, fs::metadata(&executable.path)?.modified()?.into())?)
    }
}

/// The hash with which cargo ends the names of a compilation unit's files and directories.
fn parse_unit_hash(name: &str) -> Option<&str> {
    name.rsplit('-').next().filter(|hash| hash.len() == 16 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
