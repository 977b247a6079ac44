//! Fresh copies of crates, with their dependencies fetched and nothing built.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use crate::measure;

pub struct Tree(TempDir);

impl Tree {
    pub fn create_empty() -> Result<Self> {
        Ok(Self(TempDir::new()?))
    }

    /// A published `NAME@VERSION`, or a directory.
    pub fn copy_crate(spec: &str) -> Result<Self> {
        let source = match spec.split_once('@') {
            Some((name, version)) if !Path::new(spec).is_dir() => download_crate(name, version)?,
            _ => spec.into(),
        };
        let tree = Self::create_empty()?;
        let is_source =
            |entry: &walkdir::DirEntry| entry.path() != source.join("target") && entry.file_name() != ".git";
        for entry in walkdir::WalkDir::new(&source).into_iter().filter_entry(is_source) {
            let entry = entry?;
            if entry.path().is_file() {
                let path = entry.path().strip_prefix(&source)?;
                tree.write_file(path, fs::read(entry.path())?)?;
                fs::set_permissions(tree.get_path(path), fs::metadata(entry.path())?.permissions())?;
            }
        }
        measure::capture_stdout(&mut tree.create_command("cargo", &["fetch"]))?;
        Ok(tree)
    }

    pub fn get_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("crate").join(path)
    }

    pub fn write_file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.get_path(path);
        fs::create_dir_all(path.parent().context("a file has a directory")?)?;
        Ok(fs::write(path, content)?)
    }

    pub fn read_json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&fs::read(self.get_path(path)).with_context(|| format!("cannot read {path}"))?)?)
    }

    pub fn create_command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.get_path("")).args(args);
        // A shared build directory or a compiler cache would make a cold build warm.
        for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR", "RUSTC_WRAPPER"] {
            command.env_remove(name);
        }
        command.env_remove("GITHUB_ACTIONS");
        command
    }

    pub fn create_tool_command(&self, args: &[&str]) -> Command {
        self.create_command(env!("CARGO_BIN_EXE_cargo-mutate"), args)
    }

    /// Seconds for a run with two jobs.
    pub fn time_tool_run(&self, args: &[&str]) -> Result<f64> {
        measure::measure_seconds(self.create_tool_command(&["-j", "2"]).args(args), measure::COMPLETED_EXIT_CODES)
    }

    pub fn time_cargo_test(&self) -> Result<f64> {
        measure::measure_seconds(&mut self.create_command("cargo", &["test"]), &[0])
    }

    pub fn read_report(&self) -> Result<Value> {
        self.read_json("target/mutate/report/report.json")
    }

    /// How many mutants the last run tested, leaving out those that do not compile.
    pub fn count_viable_mutants(&self) -> Result<u64> {
        Ok(sum_counts(&self.read_report()?["summary"], &["killed", "timeout", "survived"]))
    }

    pub fn commit_all(&self) -> Result<()> {
        self.write_file(".gitignore", "/target\n")?;
        let identity = ["-c", "user.name=race", "-c", "user.email=race@example.invalid", "-c", "commit.gpgsign=false"];
        for args in [&["init", "-q"][..], &["add", "-A"], &["commit", "-qm", "state"]] {
            measure::capture_stdout(self.create_command("git", &identity).args(args))?;
        }
        Ok(())
    }
}

pub fn sum_counts(counts: &Value, keys: &[&str]) -> u64 {
    keys.iter().filter_map(|key| counts[key].as_u64()).sum()
}

/// `cargo info` unpacks a crate, tests included. Unlike a dependency, the crate needs no library target.
fn download_crate(name: &str, version: &str) -> Result<PathBuf> {
    // In a workspace, the command would prefer a local package of that name.
    let directory = TempDir::new()?;
    measure::capture_stdout(
        Command::new("cargo").args(["info", &format!("{name}@{version}")]).current_dir(&directory),
    )?;
    let registries = fs::read_dir(home::cargo_home()?.join("registry/src"))?.flatten();
    let mut paths = registries.map(|registry| registry.path().join(format!("{name}-{version}")));
    paths.find(|path| path.is_dir()).with_context(|| format!("cargo has not unpacked {name}@{version}"))
}
