//! The messages between a worker and its supervisor.

use std::collections::BTreeMap;
use std::process::Command;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use crate::model::resources::{ProcessResult, ResourceLimits};

/// The first argument that makes this program a supervisor.
pub const SUPERVISOR_ARGUMENT: &str = "__supervisor";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommandSpec {
    pub program: String,
    pub args: Vec<String>,
    pub directory: Utf8PathBuf,
    /// Changes to the inherited environment; `None` removes a variable.
    pub env: BTreeMap<String, Option<String>>,
    /// The standard input, which is otherwise empty.
    pub input_file: Option<Utf8PathBuf>,
    /// Set if the program has a fork server and the job may use it. Forks with the same value have the same
    /// address space layout.
    pub layout: Option<u32>,
    /// Holds a 32-bit counter at `COUNTER_OFFSET`, which instrumented code increments.
    pub counter_file: Option<Utf8PathBuf>,
}

impl CommandSpec {
    pub fn new(program: impl Into<String>, directory: impl Into<Utf8PathBuf>) -> Self {
        Self { program: program.into(), directory: directory.into(), ..Self::default() }
    }

    pub fn add_args<T: Into<String>>(&mut self, args: impl IntoIterator<Item = T>) -> &mut Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<String>) -> &mut Self {
        self.env.insert(name.to_owned(), Some(value.into()));
        self
    }

    pub fn remove_env(&mut self, name: &str) -> &mut Self {
        self.env.insert(name.to_owned(), None);
        self
    }

    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.directory);
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

/// The directories to which the kernel refuses every job's writes, on Linux where the system permits it.
///
/// All directories must exist when the supervisor starts, and must not be replaced while it runs. List every
/// directory that jobs write to under `writable_directories`, unless it is known to lie outside the read-only ones.
/// An exception may be a separate mount, so a rename or hard link across its boundary can fail with `EXDEV`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WriteProtection {
    pub read_only_directories: Vec<Utf8PathBuf>,
    /// Exceptions inside `read_only_directories`, such as a `CARGO_HOME` in the project.
    pub writable_directories: Vec<Utf8PathBuf>,
    /// Gives up protection where it would restrict anything else; `write_protection.rs` lists the side effects.
    pub is_relaxed: bool,
}

impl WriteProtection {
    /// The protection for the one retry of a baseline that failed with `output`, and for the run that follows it.
    /// A side effect may have caused the failure, unless the output shows a write to a read-only mount.
    pub fn relax_for_retry(&self, output: &str) -> Self {
        Self { is_relaxed: !output.contains("Read-only file system"), ..self.clone() }
    }
}

#[cfg(target_os = "linux")]
pub(super) const COUNTER_OFFSET: u64 = (crate::protocol::ACTIVE_HITS_WORD * size_of::<u32>()) as u64;

#[derive(Debug, Serialize, Deserialize)]
pub struct Job {
    pub command: CommandSpec,
    pub limits: ResourceLimits,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Request {
    Run(Box<Job>),
    Cancel,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Response {
    /// Lets the worker check for cancellation.
    StillRunning,
    Finished(ProcessResult),
    Cancelled,
    Error(String),
}

/// In a supervisor's directory: the last job's stdout and stderr.
pub(super) const OUTPUT_FILE: &str = "output";
/// In a supervisor's directory: its jobs' temporary directory.
pub(super) const TEMPORARY_DIRECTORY: &str = "tmp";
