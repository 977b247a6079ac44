//! Process trees on Unix: a session for each supervisor, and a process group for each job.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::Duration;

use nix::libc;
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{SigHandler, Signal, killpg, signal};
use nix::sys::time::TimeValLike;
use nix::unistd::{Pid, setsid};

#[cfg(target_os = "linux")]
use super::linux::Descendants;
#[cfg(not(target_os = "linux"))]
use super::macos::Descendants;
use super::root_process::RootProcess;
use super::sample::Sample;
use crate::protocol::{SUPERVISOR_ID_BASE, SUPERVISOR_ID_RESOURCE};

/// Replaces this process with `command`. Returns only if it cannot be started.
pub fn exec_command(command: &mut Command) -> io::Error {
    command.exec()
}

/// Calls `install_handler`, which handles SIGHUP, but keeps that signal ignored if `nohup` started this process.
pub fn preserve_ignored_sighup<T>(install_handler: impl FnOnce() -> T) -> T {
    // SAFETY: ignoring a signal installs no handler, and the previous handler is not called.
    let ignore_sighup = || unsafe { signal(Signal::SIGHUP, SigHandler::SigIgn) };
    let was_ignored = matches!(ignore_sighup(), Ok(SigHandler::SigIgn));
    let result = install_handler();
    if was_ignored {
        let _ = ignore_sighup();
    }
    result
}

pub fn initialize_supervisor() -> io::Result<()> {
    // Without a terminal, Ctrl-C cannot make a test fail, and no test can read the keyboard.
    setsid()?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    publish_supervisor_id();
    #[cfg(target_os = "linux")]
    super::linux::become_subreaper()?;
    Ok(())
}

/// This fails under a low hard limit. A runtime that needs the id then reports that it cannot connect.
fn publish_supervisor_id() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls access only `limit`.
    unsafe {
        if libc::getrlimit(SUPERVISOR_ID_RESOURCE as _, &raw mut limit) == 0 {
            limit.rlim_cur = (SUPERVISOR_ID_BASE + std::process::id()).into();
            libc::setrlimit(SUPERVISOR_ID_RESOURCE as _, &raw const limit);
        }
    }
}

pub struct ProcessTree {
    root_id: Pid,
    cpu_before: Duration,
    descendants: Descendants,
}

impl ProcessTree {
    pub fn spawn_root(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let tree = Self::new(Pid::from_raw(child.id().cast_signed()));
        Ok((child, tree))
    }

    /// `root_id` is a child with a process group of its own, which has not been reaped.
    pub fn new(root_id: Pid) -> Self {
        Self { root_id, cpu_before: get_reaped_cpu_time(), descendants: Descendants::new(root_id) }
    }

    pub fn take_sample(&mut self) -> Sample {
        let sample = self.descendants.take_sample();
        Sample { cpu: sample.cpu + get_reaped_cpu_time().saturating_sub(self.cpu_before), ..sample }
    }

    /// Returns the CPU time of the whole tree.
    pub fn kill_processes(self, root: &mut RootProcess) -> io::Result<Duration> {
        // Kills the group atomically, so that no member can fork meanwhile. It has often exited already.
        let _ = killpg(self.root_id, Signal::SIGKILL);
        root.kill_and_reap()?;
        self.descendants.kill_processes();
        Ok(get_reaped_cpu_time().saturating_sub(self.cpu_before))
    }
}

fn get_reaped_cpu_time() -> Duration {
    getrusage(UsageWho::RUSAGE_CHILDREN).map_or(Duration::ZERO, |usage| {
        Duration::from_micros((usage.user_time() + usage.system_time()).num_microseconds().unsigned_abs())
    })
}
