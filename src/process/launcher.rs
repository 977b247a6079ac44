//! Starts a job, by forking a fork server or by spawning its command.

use std::fs::File;
use std::io;
use std::process::Stdio;
use std::time::{Duration, Instant};

#[cfg(target_os = "linux")]
use super::fork_server::ForkServerPool;
use super::job::CommandSpec;
use super::root_process::RootProcess;
#[cfg(unix)]
use super::unix::ProcessTree;
#[cfg(windows)]
use super::windows::ProcessTree;

const BUSY_EXECUTABLE_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(3);

#[derive(Default)]
pub struct Launcher {
    #[cfg(target_os = "linux")]
    fork_servers: ForkServerPool,
}

impl Launcher {
    /// The job's stdout and stderr both go to `output`.
    pub fn start_job(&mut self, spec: &CommandSpec, output: &File) -> io::Result<(RootProcess, ProcessTree)> {
        #[cfg(target_os = "linux")]
        if let Some(fork) = self.fork_servers.fork_command(spec, output) {
            let tree = ProcessTree::new(fork.id);
            return Ok((RootProcess::Forked(fork), tree));
        }
        let (mut command, start_time) = (spec.to_command(), Instant::now());
        let input = spec.input_file.as_ref().map(File::open).transpose()?.map_or_else(Stdio::null, Stdio::from);
        command.stdin(input).stdout(output.try_clone()?).stderr(output.try_clone()?);
        loop {
            match ProcessTree::spawn_root(&mut command) {
                // A process that forked while the executable was being copied holds it open until it calls `exec`.
                Err(error)
                    if error.kind() == io::ErrorKind::ExecutableFileBusy
                        && start_time.elapsed() < BUSY_EXECUTABLE_TIMEOUT =>
                {
                    std::thread::sleep(RETRY_INTERVAL);
                }
                result => return result.map(|(child, tree)| (RootProcess::Spawned(child), tree)),
            }
        }
    }
}
