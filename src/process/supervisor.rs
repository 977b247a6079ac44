//! A worker's handle to its supervisor process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use camino::Utf8PathBuf;

use super::job::{
    CommandSpec, Job, OUTPUT_FILE, Request, Response, SUPERVISOR_ARGUMENT, TEMPORARY_DIRECTORY, WriteProtection,
};
use crate::model::resources::ProcessResult;

/// The error of a job that was cancelled because the run is stopping.
#[derive(Debug, thiserror::Error)]
#[error("the run was stopped")]
pub struct Cancelled;

const KILLED_MESSAGE: &str = "a supervisor process was killed externally";

pub struct Supervisor {
    process: Child,
    responses: BufReader<ChildStdout>,
    directory: Utf8PathBuf,
    /// Stays open, since ext4 writes a truncated file to disk whenever it is closed.
    output: File,
}

impl Supervisor {
    pub fn spawn_process(protection: &WriteProtection) -> Result<Self> {
        Self::spawn_executable(&std::env::current_exe()?, protection)
    }

    /// `executable` is the path of `cargo-mutate`.
    pub fn spawn_executable(executable: &Path, protection: &WriteProtection) -> Result<Self> {
        // In the system's temporary directory, since a socket's path must be short.
        let directory =
            tempfile::Builder::new().prefix("mutate").tempdir().context("cannot create a temporary directory")?;
        fs::create_dir(directory.path().join(TEMPORARY_DIRECTORY))?;
        let output = File::create_new(directory.path().join(OUTPUT_FILE))?;
        let mut process = Command::new(executable)
            .arg(SUPERVISOR_ARGUMENT)
            .arg(directory.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start a supervisor process")?;
        let responses = BufReader::new(process.stdout.take().expect("the output is piped"));
        // The supervisor removes the directory, even if this process is killed.
        let mut supervisor = Self { process, responses, directory: directory.keep().try_into()?, output };
        let mut protection = protection.clone();
        protection.writable_directories.push(supervisor.directory.clone());
        supervisor.send_message(&protection)?;
        Ok(supervisor)
    }

    /// Names the channel for instrumented code whose environment was cleared.
    pub fn get_process_id(&self) -> u32 {
        self.process.id()
    }

    /// Emptied after each job.
    pub fn get_temporary_directory(&self) -> Utf8PathBuf {
        self.directory.join(TEMPORARY_DIRECTORY)
    }

    /// Makes `command` use [`Self::get_temporary_directory`].
    pub fn set_temporary_variables(&self, command: &mut CommandSpec) {
        for name in if cfg!(windows) { &["TMP", "TEMP"][..] } else { &["TMPDIR"] } {
            command.set_env(name, self.get_temporary_directory());
        }
    }

    /// Returns once every process of the job has exited.
    pub fn run_job(&mut self, job: Job, is_cancelled: &dyn Fn() -> bool) -> Result<ProcessResult> {
        ensure!(!is_cancelled(), Cancelled);
        self.send_message(&Request::Run(Box::new(job)))?;
        loop {
            let mut line = String::new();
            ensure!(self.responses.read_line(&mut line)? > 0, KILLED_MESSAGE);
            match serde_json::from_str(&line)? {
                Response::StillRunning if is_cancelled() => self.send_message(&Request::Cancel)?,
                Response::StillRunning => {}
                Response::Finished(result) => return Ok(result),
                Response::Cancelled => bail!(Cancelled),
                Response::Error(message) => bail!(message),
            }
        }
    }

    /// The last job's stdout and stderr.
    pub fn open_output(&self) -> Result<BufReader<File>> {
        (&self.output).rewind()?;
        Ok(BufReader::new(self.output.try_clone()?))
    }

    /// The last job's output, without its middle if it is longer than twice `end_size`.
    pub fn read_truncated_output(&self, end_size: u64) -> Result<String> {
        let mut file = self.open_output()?.into_inner();
        let size = file.metadata()?.len();
        let mut bytes = Vec::with_capacity(size.min(2 * end_size).try_into()?);
        if size > 2 * end_size {
            (&mut file).take(end_size).read_to_end(&mut bytes)?;
            bytes.extend(b"\n[...]\n");
            file.seek(SeekFrom::End(-i64::try_from(end_size)?))?;
        }
        file.read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn send_message(&mut self, message: &impl serde::Serialize) -> Result<()> {
        let line = serde_json::to_string(message)? + "\n";
        let input = self.process.stdin.as_mut().expect("the input is piped");
        input.write_all(line.as_bytes()).context(KILLED_MESSAGE)
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        // Waiting closes the supervisor's input first, which makes it exit.
        let _ = self.process.wait();
    }
}
