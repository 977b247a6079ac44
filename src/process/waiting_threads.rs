//! Shows that no thread of a job on Linux can make progress, or only one unless that thread makes a system call.

use std::fs::{self, File};
use std::os::fd::RawFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::libc;
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;

use super::linux::{list_children, list_threads};
use super::memory_regions::parse_hexadecimal;
use super::sockets::JobSockets;

const MAX_POLLED_FILES: u64 = 16;
/// A timer raises these without any action by a thread.
const TIMER_SIGNALS: [i32; 4] = [libc::SIGALRM, libc::SIGVTALRM, libc::SIGPROF, libc::SIGXCPU];

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ThreadId {
    process: Pid,
    pub thread: Pid,
}

impl ThreadId {
    pub fn get_directory(self) -> PathBuf {
        format!("/proc/{}/task/{}", self.process, self.thread).into()
    }
}

/// The one thread in the tree of `root` that does not wait for the others for at least `duration`.
pub fn find_only_active_thread(root: Pid, process_count: usize, duration: Duration) -> Option<ThreadId> {
    let [thread] = JobThreads::list_active(root, process_count, duration)?.active_threads[..] else { return None };
    Some(thread)
}

/// Whether every thread in the tree of `root` waits for the others for at least `duration`, through sockets too.
pub fn is_job_stalled(root: Pid, process_count: usize, duration: Duration) -> bool {
    JobThreads::list_active(root, process_count, duration).is_some_and(|job| {
        let sockets = JobSockets::list_addresses(&job.processes);
        job.active_threads.iter().all(|&thread| is_waiting_for_sockets(thread, &sockets) == Some(true))
    })
}

#[derive(Default)]
struct JobThreads {
    processes: Vec<Pid>,
    /// Those for which [`is_waiting_for_job`] does not hold.
    active_threads: Vec<ThreadId>,
}

impl JobThreads {
    /// `None` if a timer could wake a thread, or if the tree does not have `process_count` processes, since the others
    /// would be orphans.
    fn list_active(root: Pid, process_count: usize, duration: Duration) -> Option<Self> {
        let (mut pending, mut job) = (vec![root], Self::default());
        while let Some(process) = pending.pop() {
            job.processes.push(process);
            if may_receive_timer_signal(process)? {
                return None;
            }
            for directory in list_threads(process) {
                pending.extend(list_children(&directory));
                if is_waiting_for_job(&directory, duration) != Some(true) {
                    let thread = Pid::from_raw(directory.file_name()?.to_str()?.parse().ok()?);
                    job.active_threads.push(ThreadId { process, thread });
                }
            }
        }
        (job.processes.len() == process_count).then_some(job)
    }
}

/// Whether `thread` waits, with no timeout, for files that only its job can make ready.
fn is_waiting_for_sockets(thread: ThreadId, sockets: &JobSockets) -> Option<bool> {
    let (number, args) = read_system_call(&thread.get_directory())?;
    let is_internal_epoll = |epoll: u64, timeout: u64| {
        (timeout as i32) < 0 && sockets.has_only_internal_files(thread.process, epoll as RawFd)
    };
    Some(match (number, &args[..]) {
        (libc::SYS_epoll_pwait, &[epoll, _, _, timeout, ..]) => is_internal_epoll(epoll, timeout),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_epoll_wait, &[epoll, _, _, timeout, ..]) => is_internal_epoll(epoll, timeout),
        (libc::SYS_read | libc::SYS_recvfrom | libc::SYS_accept4, &[file, ..]) => {
            sockets.is_internal_file(thread.process, file as RawFd)
        }
        _ => false,
    })
}

/// The number and the arguments of the call in which a thread is blocked.
fn read_system_call(directory: &Path) -> Option<(libc::c_long, Vec<u64>)> {
    let call = fs::read_to_string(directory.join("syscall")).ok()?;
    let mut words = call.split_whitespace();
    Some((words.next()?.parse().ok()?, words.map_while(parse_hexadecimal).collect()))
}

/// Whether a timer could run a signal handler in `process`.
fn may_receive_timer_signal(process: Pid) -> Option<bool> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let caught = parse_hexadecimal(status.lines().find_map(|line| line.strip_prefix("SigCgt:"))?.trim())?;
    let has_timers = fs::read(format!("/proc/{process}/timers")).is_ok_and(|timers| !timers.is_empty());
    Some(has_timers || TIMER_SIGNALS.iter().any(|signal| caught >> (signal - 1) & 1 != 0))
}

/// Whether a thread waits for a futex, a child or anonymous pipes, with no timeout before `duration` has passed.
fn is_waiting_for_job(directory: &Path, duration: Duration) -> Option<bool> {
    let (number, args) = read_system_call(directory)?;
    let read_word = |address: u64| {
        let mut bytes = [0; 8];
        File::open(directory.join("mem")).ok()?.read_exact_at(&mut bytes, address).ok()?;
        Some(u64::from_ne_bytes(bytes))
    };
    let is_pipe = |file: u64| {
        let target = fs::read_link(directory.join(format!("fd/{}", file as u32)));
        target.is_ok_and(|target| target.to_string_lossy().starts_with("pipe:"))
    };
    // The descriptor is the low half of a `pollfd`.
    let are_pipes = |list: u64, count: u64| {
        (1..=MAX_POLLED_FILES).contains(&count)
            && (0..count).all(|index| read_word(list + 8 * index).is_some_and(is_pipe))
    };
    Some(match (number, &args[..]) {
        (libc::SYS_futex, [_, _, _, 0, ..]) | (libc::SYS_wait4 | libc::SYS_waitid, _) => true,
        // The standard library's timed waits, such as libtest's for its warning about slow tests.
        (libc::SYS_futex, &[_, operation, _, deadline, ..])
            if operation as i32 == libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG =>
        {
            let now = Duration::from(clock_gettime(ClockId::CLOCK_MONOTONIC).ok()?);
            Duration::from_secs(read_word(deadline)?) > now.checked_add(duration)?
        }
        (libc::SYS_read, &[file, ..]) => is_pipe(file),
        (libc::SYS_ppoll, &[list, count, 0, ..]) => are_pipes(list, count),
        #[cfg(target_arch = "x86_64")]
        (libc::SYS_poll, &[list, count, timeout, ..]) => (timeout as i32) < 0 && are_pipes(list, count),
        _ => false,
    })
}
