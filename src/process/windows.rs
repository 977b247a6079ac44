//! Process trees on Windows: a job object for each job.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::System::Console::FreeConsole;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_ACTIVE_PROCESS,
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS,
    JobObjectBasicAccountingInformation, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject, TerminateJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED};

use super::root_process::RootProcess;
use super::sample::Sample;
use crate::protocol::SUPERVISOR_ID_BASE;

#[link(name = "ntdll")]
unsafe extern "system" {
    /// `ResumeThread` would need the main thread's handle, which the standard library does not expose.
    fn NtResumeProcess(process: std::os::windows::io::RawHandle) -> i32;
}

/// Runs `command` and exits with its code. Returns only if it cannot be started.
pub fn exec_command(command: &mut Command) -> io::Error {
    match command.status() {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// Windows has no SIGHUP.
pub fn preserve_ignored_sighup<T>(install_handler: impl FnOnce() -> T) -> T {
    install_handler()
}

pub fn initialize_supervisor() -> io::Result<()> {
    // Without a console, Ctrl-C does not reach the supervisor. SAFETY: the call has no preconditions.
    unsafe { FreeConsole() };
    Ok(())
}

pub struct ProcessTree {
    job: OwnedHandle,
    cpu: Duration,
}

impl ProcessTree {
    pub fn spawn_root(command: &mut Command) -> io::Result<(Child, Self)> {
        // SAFETY: null asks for default security and no name.
        let handle = unsafe { CreateJobObjectW(null(), null()) };
        check_result((!handle.is_null()).into())?;
        // SAFETY: the handle is valid, and nothing else owns it.
        let job = unsafe { OwnedHandle::from_raw_handle(handle) };
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
            | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
            | JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        limits.BasicLimitInformation.ActiveProcessLimit = SUPERVISOR_ID_BASE + std::process::id();
        let (class, size) = (JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure of this class, with this size.
        check_result(unsafe { SetInformationJobObject(handle, class, (&raw const limits).cast(), size) })?;
        // MSVC's linkers share the PDB server that the first of them starts, and fail if it is killed with another job.
        command.env("_MSPDBSRV_ENDPOINT_", format!("cargo-mutate-{}", std::process::id()));
        // Suspended, so that it cannot start a child outside the job object.
        let mut child = command.creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED).spawn()?;
        // SAFETY: both handles are open.
        check_result(unsafe { AssignProcessToJobObject(handle, child.as_raw_handle()) })
            // SAFETY: the handle is open.
            .and_then(|()| check_result((unsafe { NtResumeProcess(child.as_raw_handle()) } >= 0).into()))
            .inspect_err(|_| _ = child.kill())?;
        Ok((child, Self { job, cpu: Duration::ZERO }))
    }

    pub fn take_sample(&mut self) -> Sample {
        let accounting: JOBOBJECT_BASIC_ACCOUNTING_INFORMATION =
            self.query_information(JobObjectBasicAccountingInformation);
        let limits: JOBOBJECT_EXTENDED_LIMIT_INFORMATION = self.query_information(JobObjectExtendedLimitInformation);
        let cpu = Duration::from_nanos(100 * (accounting.TotalUserTime + accounting.TotalKernelTime).unsigned_abs());
        Sample {
            cpu,
            memory: limits.PeakJobMemoryUsed as u64,
            process_count: accounting.ActiveProcesses as usize,
            is_busy: std::mem::replace(&mut self.cpu, cpu) < cpu,
            is_deadlocked: false,
        }
    }

    /// Returns the CPU time of the whole tree.
    pub fn kill_processes(mut self, root: &mut RootProcess) -> io::Result<Duration> {
        // SAFETY: the handle is open.
        check_result(unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) })?;
        root.kill_and_reap()?;
        Ok(self.take_sample().cpu)
    }

    fn query_information<T: Default>(&self, class: JOBOBJECTINFOCLASS) -> T {
        let mut information = T::default();
        let (job, size) = (self.job.as_raw_handle(), size_of::<T>() as u32);
        // SAFETY: at most `size` bytes are written, and both structures are plain numbers.
        unsafe { QueryInformationJobObject(job, class, (&raw mut information).cast(), size, null_mut()) };
        information
    }
}

fn check_result(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
