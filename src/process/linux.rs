//! A supervisor's descendants on Linux. It is a subreaper, so orphans become its children.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::{Pid, SysconfVar, getpgid, getpgrp, sysconf};

use super::sample::Sample;

pub fn become_subreaper() -> io::Result<()> {
    // With a different name, the supervisor survives `pkill -9 cargo-mutate` and can kill its job.
    prctl::set_name(c"mutate-jobs")?;
    Ok(prctl::set_child_subreaper(true)?)
}

pub struct Descendants {
    root_id: Pid,
}

impl Descendants {
    pub fn new(root_id: Pid) -> Self {
        Self { root_id }
    }

    pub fn take_sample(&mut self) -> Sample {
        let mut pending = list_job_children();
        // A test may wait for a daemon to disappear, which requires reaping it.
        for &orphan in pending.iter().filter(|&&child| child != self.root_id) {
            let _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
        }
        // A kernel built without CONFIG_PROC_CHILDREN lists none.
        if !pending.contains(&self.root_id) {
            pending.push(self.root_id);
        }
        let mut sample = Sample { is_deadlocked: true, ..Sample::default() };
        while let Some(process) = pending.pop() {
            let directory = PathBuf::from(format!("/proc/{process}"));
            let Some(stat) = Stat::read_file(&directory) else { continue };
            sample.process_count += 1;
            sample.memory += stat.memory;
            sample.cpu += stat.reaped_cpu;
            let cpu = get_cpu_time(process);
            sample.cpu += cpu;
            for thread in list_threads(process) {
                sample.is_busy = sample.is_busy || Stat::read_file(&thread).is_some_and(|stat| stat.is_busy);
                sample.is_deadlocked = sample.is_deadlocked && !sample.is_busy && is_blocked_indefinitely(&thread);
                pending.extend(list_children(&thread));
            }
            // The threads are not read at one moment, so threads that alternate can all appear to sleep.
            sample.is_busy =
                sample.is_busy || get_cpu_time(process) != cpu || (process == self.root_id && stat.has_exited);
        }
        sample.is_deadlocked &= sample.process_count == 1 && !sample.is_busy;
        sample
    }

    pub fn kill_processes(self) {
        while waitpid(None, Some(WaitPidFlag::WNOHANG)) != Err(Errno::ECHILD) {
            let children = list_job_children();
            let killed: Vec<_> = children.into_iter().filter(|&child| kill(child, Signal::SIGKILL).is_ok()).collect();
            if killed.is_empty() {
                return;
            }
            for child in killed {
                let _ = waitpid(child, None);
            }
        }
    }
}

/// The I/O counters of this process, which include those of its reaped children, and of the thread that opened them.
pub struct WriteCounter([File; 2]);

impl WriteCounter {
    pub fn open_files() -> io::Result<Self> {
        Ok(Self([File::open("/proc/self/io")?, File::open("/proc/thread-self/io")?]))
    }

    /// The bytes that reaped children have written.
    pub fn count_written_bytes(&self) -> Option<u64> {
        let [process, thread] = self.0.each_ref().map(|file| {
            let mut buffer = [0; 256];
            let length = file.read_at(&mut buffer, 0).ok()?;
            let mut lines = str::from_utf8(&buffer[..length]).ok()?.lines();
            lines.find_map(|line| line.strip_prefix("wchar: ")?.parse::<u64>().ok())
        });
        process?.checked_sub(thread?)
    }
}

fn get_cpu_time(process: Pid) -> Duration {
    clock_getcpuclockid(process).and_then(clock_gettime).map_or(Duration::ZERO, Duration::from)
}

/// Excludes fork servers, which belong to no job.
fn list_job_children() -> Vec<Pid> {
    let mut children = list_children(Path::new("/proc/thread-self"));
    children.retain(|&child| getpgid(Some(child)) != Ok(getpgrp()));
    children
}

pub fn list_threads(process: Pid) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn list_children(thread: &Path) -> Vec<Pid> {
    let text = fs::read_to_string(thread.join("children")).unwrap_or_default();
    text.split_whitespace().filter_map(|id| id.parse().ok().map(Pid::from_raw)).collect()
}

/// Whether a thread waits on a futex with no timeout.
fn is_blocked_indefinitely(thread: &Path) -> bool {
    let call = fs::read_to_string(thread.join("syscall")).unwrap_or_default();
    let words: Vec<_> = call.split_whitespace().collect();
    matches!(words[..], [number, _, _, _, "0x0", ..] if number.parse() == Ok(libc::SYS_futex))
}

/// From `stat`; see proc_pid_stat(5).
struct Stat {
    is_busy: bool,
    has_exited: bool,
    reaped_cpu: Duration,
    memory: u64,
}

impl Stat {
    fn read_file(directory: &Path) -> Option<Self> {
        let bytes = fs::read(directory.join("stat")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let after_name: Vec<_> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let get_field = |number: usize| after_name.get(number - 3)?.parse::<u64>().ok();
        let get_sysconf = |name| sysconf(name).ok().flatten().and_then(|value| u64::try_from(value).ok());
        Some(Self {
            is_busy: matches!(*after_name.first()?, "R" | "D"),
            // A main thread that exits before the others is a zombie too.
            has_exited: after_name[0] == "Z" && get_field(20)? == 1,
            reaped_cpu: Duration::from_millis(
                (get_field(16)? + get_field(17)?) * 1000 / get_sysconf(SysconfVar::CLK_TCK)?,
            ),
            memory: get_field(24)? * get_sysconf(SysconfVar::PAGE_SIZE)?,
        })
    }
}
