//! Real crates in temporary directories, and the real binary run on them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const TOOL: &str = env!("CARGO_BIN_EXE_cargo-mutate");

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn create_manifest(name: &str, edition: &str) -> String {
    format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"{edition}\"\n")
}

pub struct Project {
    directory: TempDir,
    pub root: PathBuf,
}

impl Project {
    /// With no `Cargo.toml` among the files, the crate is named `subject`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = TempDir::new().unwrap();
        let root = dunce::canonicalize(directory.path()).unwrap().join("project");
        let project = Self { directory, root };
        if !files.iter().any(|(path, _)| path.ends_with("Cargo.toml")) {
            project.write_file("Cargo.toml", create_manifest("subject", "2021"));
        }
        for (path, text) in files {
            project.write_file(path, text);
        }
        project
    }

    pub fn from_library(source: &str) -> Self {
        Self::new(&[("src/lib.rs", source)])
    }

    /// A copy of a crate in `testdata`.
    pub fn from_sample(name: &str) -> Self {
        let (project, source) = (Self::new(&[]), get_repository_root().join("testdata").join(name));
        for entry in walkdir::WalkDir::new(&source).into_iter().filter_entry(|entry| entry.file_name() != "target") {
            let path = entry.unwrap().path().to_owned();
            if path.is_file() {
                project.write_file(path.strip_prefix(&source).unwrap(), fs::read(&path).unwrap());
            }
        }
        project
    }

    pub fn get_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// A path beside the project, which is deleted with the project.
    pub fn get_sibling_path(&self, name: &str) -> PathBuf {
        self.root.with_file_name(name)
    }

    pub fn write_file(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.get_path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read_file(&self, path: impl AsRef<Path>) -> String {
        let path = self.get_path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Any program, started in the project, isolated from the CI variables, git settings and cache directory of the developer.
    pub fn create_program_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).stdin(Stdio::null());
        for (name, _) in std::env::vars_os() {
            let removed_prefixes =
                ["GITHUB_", "GIT_", "CARGO_TERM_", "CLICOLOR", "NO_COLOR", "NEXTEST", "CARGO_MUTATE_"];
            if removed_prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env_remove("CARGO_TARGET_DIR").env_remove("CARGO_BUILD_TARGET_DIR");
        command.env("XDG_CACHE_HOME", self.get_sibling_path("cache"));
        command.env("GIT_CONFIG_GLOBAL", self.directory.path().join("gitconfig")).env("GIT_CONFIG_NOSYSTEM", "1");
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.invalid");
        }
        command
    }

    /// `cargo mutate` with these arguments, not yet started.
    pub fn create_tool_command(&self, args: &[&str]) -> Command {
        let mut command = self.create_program_command(TOOL);
        command.arg("mutate").args(args);
        command
    }

    pub fn run_tool(&self, args: &[&str]) -> Run {
        Run::from_command(&mut self.create_tool_command(args))
    }

    /// Returns the stdout of git, which must succeed.
    #[track_caller]
    pub fn run_git(&self, args: &[&str]) -> String {
        Run::from_command(self.create_program_command("git").args(args)).assert_exit_code(0).stdout
    }

    /// Commits everything, first making a repository on branch `main` if there is none.
    pub fn commit_all(&self, message: &str) {
        if !self.get_path(".git").exists() {
            self.run_git(&["init", "-q", "-b", "main"]);
            self.write_file(".git/info/exclude", "target\n");
        }
        self.run_git(&["add", "-A"]);
        self.run_git(&["commit", "-q", "--allow-empty", "-m", message]);
    }

    /// A file in the default output directory.
    pub fn get_output_path(&self, name: &str) -> PathBuf {
        self.get_path("target/mutate/report").join(name)
    }

    pub fn read_report(&self) -> Value {
        self.read_json(self.get_output_path("report.json"))
    }

    pub fn read_json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read_file(path)).unwrap()
    }
}

#[derive(Debug)]
pub struct Run {
    /// Absent if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Run {
    pub fn from_command(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())).into()
    }

    /// Both streams.
    pub fn get_text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.get_text());
        self
    }

    #[track_caller]
    pub fn assert_output_contains(self, text: &str) -> Self {
        assert!(self.get_text().contains(text), "{text:?} is not in:\n{}", self.get_text());
        self
    }

    #[track_caller]
    pub fn assert_output_excludes(self, text: &str) -> Self {
        assert!(!self.get_text().contains(text), "{text:?} is in:\n{}", self.get_text());
        self
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.get_text()))
    }
}

/// The mutants of a report, or of `list --json`.
pub fn get_mutants(report: &Value) -> &[Value] {
    report.get("mutants").unwrap_or(report).as_array().unwrap()
}

/// The only mutant that makes this edit.
#[track_caller]
pub fn find_mutant<'a>(report: &'a Value, original: &str, replacement: &str) -> &'a Value {
    let is_match = |mutant: &&Value| mutant["original"] == original && mutant["replacement"] == replacement;
    let found: Vec<_> = get_mutants(report).iter().filter(is_match).collect();
    assert_eq!(found.len(), 1, "mutants that turn {original:?} into {replacement:?} in {:#?}", get_mutants(report));
    found[0]
}
