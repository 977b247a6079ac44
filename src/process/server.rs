//! The supervisor process: runs each job that it receives, within the job's limits.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread;

use anyhow::{Context, Result};

use super::job::{Job, OUTPUT_FILE, Request, Response, TEMPORARY_DIRECTORY, WriteProtection};
use super::launcher::Launcher;
#[cfg(target_os = "linux")]
use super::linux::WriteCounter;
use super::meter::Meter;
use super::root_process::RootProcess;
#[cfg(unix)]
use super::unix::{ProcessTree, initialize_supervisor};
#[cfg(windows)]
use super::windows::{ProcessTree, initialize_supervisor};
use crate::model::resources::{ProcessResult, ProcessStatus, ResourceUsage};

/// Serves requests from standard input until it closes, and then removes `directory`.
pub fn serve_jobs(directory: &Path) -> Result<()> {
    thread::scope(|scope| {
        let protection = initialize_process();
        // Landlock restricts only the calling thread, which may then be unable to remove `directory`.
        let (_sender, receiver) = mpsc::channel::<()>();
        scope.spawn(move || (receiver.recv(), fs::remove_dir_all(directory)));
        protection?();
        Server::new(directory)?.serve_requests()
    })
}

/// Returns the rest of the write protection, to be applied in the thread that starts jobs.
fn initialize_process() -> Result<impl FnOnce()> {
    initialize_supervisor()?;
    let line = io::stdin().lines().next().context("the input closed")??;
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    let protection: WriteProtection = serde_json::from_str(&line)?;
    #[cfg(target_os = "linux")]
    {
        let rules = super::write_protection::AccessRules::new(&protection);
        let is_enforced = rules.enforce_with_mounts()?;
        // Jobs run unprotected on a kernel that permits neither mechanism.
        Ok(move || _ = is_enforced || rules.enforce_with_landlock().is_ok())
    }
    #[cfg(not(target_os = "linux"))]
    Ok(|| ())
}

struct Server {
    requests: Receiver<Request>,
    launcher: Launcher,
    /// Windows cannot truncate a file through a handle that appends.
    output: File,
    appending_output: File,
    temporary_directory: PathBuf,
    #[cfg(target_os = "linux")]
    write_counter: Option<WriteCounter>,
}

impl Server {
    fn new(directory: &Path) -> Result<Self> {
        let (sender, requests) = mpsc::channel();
        thread::spawn(move || {
            let mut requests = io::stdin().lines().map_while(|line| serde_json::from_str(&line.ok()?).ok());
            requests.try_for_each(|request| sender.send(request))
        });
        Ok(Self {
            requests,
            launcher: Launcher::default(),
            output: File::create(directory.join(OUTPUT_FILE))?,
            appending_output: File::options().append(true).open(directory.join(OUTPUT_FILE))?,
            temporary_directory: directory.join(TEMPORARY_DIRECTORY),
            #[cfg(target_os = "linux")]
            write_counter: WriteCounter::open_files().ok(),
        })
    }

    fn serve_requests(mut self) -> Result<()> {
        while let Ok(request) = self.requests.recv() {
            if let Request::Run(job) = request {
                let response = self.run_job(&job).unwrap_or_else(|error| Response::Error(format!("{error:#}")));
                self.clear_temporary_directory();
                send_response(&response)?;
            }
        }
        Ok(())
    }

    fn run_job(&mut self, job: &Job) -> Result<Response> {
        self.output.set_len(0)?;
        let mut meter = Meter::new(job);
        let started = self.launcher.start_job(&job.command, &self.appending_output);
        let (mut root, mut tree) = started.with_context(|| format!("cannot start {}", job.command.program))?;
        let written_before = self.count_written_bytes();
        let status = self.monitor_job(&mut root, &mut tree, &mut meter);
        let cpu = tree.kill_processes(&mut root)?;
        let output = self.output.metadata()?.len();
        let written = written_before.zip(self.count_written_bytes());
        let wrote_outside_output = written.is_none_or(|(before, after)| after.saturating_sub(before) > output);
        let usage = ResourceUsage { cpu, output, wrote_outside_output, ..meter.get_usage() };
        Ok(status?.map_or(Response::Cancelled, |status| Response::Finished(ProcessResult { status, usage })))
    }

    /// Returns `None` if the job was cancelled.
    fn monitor_job(
        &self,
        root: &mut RootProcess,
        tree: &mut ProcessTree,
        meter: &mut Meter<'_>,
    ) -> Result<Option<ProcessStatus>> {
        loop {
            if let Some(succeeded) = root.wait_for_exit(meter.get_sample_interval())? {
                return Ok(Some(if succeeded { ProcessStatus::Passed } else { ProcessStatus::Failed }));
            }
            if let Some(limit) = meter.add_sample(root.get_id(), &tree.take_sample(), self.output.metadata()?.len()) {
                return Ok(Some(ProcessStatus::Exceeded(limit)));
            }
            if !matches!(self.requests.try_recv(), Err(TryRecvError::Empty)) {
                return Ok(None);
            }
            send_response(&Response::StillRunning)?;
        }
    }

    /// The bytes that all reaped children have written, where the system reports it.
    fn count_written_bytes(&self) -> Option<u64> {
        #[cfg(target_os = "linux")]
        return self.write_counter.as_ref()?.count_written_bytes();
        #[cfg(not(target_os = "linux"))]
        None
    }

    fn clear_temporary_directory(&self) {
        if !fs::read_dir(&self.temporary_directory).is_ok_and(|mut entries| entries.next().is_none()) {
            // Kill confirmation detects a leftover file that makes a test fail.
            let _ = fs::remove_dir_all(&self.temporary_directory);
            let _ = fs::create_dir(&self.temporary_directory);
        }
    }
}

fn send_response(response: &Response) -> Result<()> {
    Ok(io::stdout().write_all((serde_json::to_string(response)? + "\n").as_bytes())?)
}
