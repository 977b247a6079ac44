//! The first process of a job.

use std::io;
use std::process::Child;
use std::time::Duration;

use wait_timeout::ChildExt;

#[cfg(target_os = "linux")]
use super::fork_server::Fork;

pub enum RootProcess {
    Spawned(Child),
    #[cfg(target_os = "linux")]
    Forked(Fork),
}

impl RootProcess {
    pub fn get_id(&self) -> u32 {
        match self {
            Self::Spawned(child) => child.id(),
            #[cfg(target_os = "linux")]
            Self::Forked(fork) => fork.id.as_raw().cast_unsigned(),
        }
    }

    /// Whether the process succeeded, or `None` if it still runs after `timeout`.
    pub fn wait_for_exit(&mut self, timeout: Duration) -> io::Result<Option<bool>> {
        match self {
            Self::Spawned(child) => Ok(child.wait_timeout(timeout)?.map(|status| status.success())),
            #[cfg(target_os = "linux")]
            Self::Forked(fork) => Ok(fork.wait_for_exit(timeout)),
        }
    }

    pub fn kill_and_reap(&mut self) -> io::Result<()> {
        match self {
            Self::Spawned(child) => child.kill().and_then(|()| child.wait()).map(drop),
            #[cfg(target_os = "linux")]
            Self::Forked(fork) => fork.kill_and_reap(),
        }
    }
}
