//! Stops and inspects one thread of a job with `ptrace`.

use std::time::Duration;

use nix::libc;
use nix::sys::ptrace;
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::Pid;

use super::waiting_threads::ThreadId;

/// The thread is stopped between method calls, and resumes when this is dropped.
pub struct TracedThread {
    pub id: ThreadId,
    is_root_process: bool,
}

impl TracedThread {
    /// `None` if tracing is forbidden, or the thread has received a signal or exited.
    pub fn attach_thread(id: ThreadId, root_id: Pid) -> Option<Self> {
        ptrace::seize(id.thread, ptrace::Options::PTRACE_O_TRACESYSGOOD).ok()?;
        let traced = Self { id, is_root_process: id.thread == root_id };
        traced.interrupt_thread().map(|()| traced)
    }

    /// `None` if the thread made a system call, received a signal or exited.
    pub fn resume_for(&self, duration: Duration) -> Option<()> {
        ptrace::syscall(self.id.thread, None).ok()?;
        std::thread::sleep(duration);
        self.interrupt_thread()
    }

    fn interrupt_thread(&self) -> Option<()> {
        let thread = self.id.thread;
        let _ = ptrace::interrupt(thread);
        let changes = WaitPidFlag::WEXITED | WaitPidFlag::WSTOPPED | WaitPidFlag::__WALL;
        // The root's exit status must remain. Any other process is passed on to its parent only once it is waited for.
        let flags = if self.is_root_process { changes | WaitPidFlag::WNOWAIT } else { changes };
        match waitid(Id::Pid(thread), flags).ok()? {
            WaitStatus::PtraceEvent(_, _, libc::PTRACE_EVENT_STOP) => Some(()),
            WaitStatus::PtraceEvent(_, signal, 0) | WaitStatus::Stopped(_, signal) => {
                let _ = ptrace::detach(thread, signal);
                None
            }
            _ => None,
        }
    }

    /// The registers of an `NT_*` set, in the kernel's layout.
    pub fn read_registers(&self, set: libc::c_int) -> Option<Vec<u8>> {
        let mut bytes = [0u8; 1024];
        let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the kernel writes at most `iov_len` bytes, and then sets it to their number.
        let result =
            unsafe { libc::ptrace(libc::PTRACE_GETREGSET, self.id.thread.as_raw(), set as usize, &raw mut buffer) };
        bytes.get(..buffer.iov_len).filter(|_| result == 0).map(Vec::from)
    }
}

impl Drop for TracedThread {
    fn drop(&mut self) {
        // This fails only if the thread has exited or is already detached.
        let _ = ptrace::detach(self.id.thread, None);
    }
}
