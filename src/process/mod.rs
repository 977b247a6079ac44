//! Spawns, limits and kills process trees.
//!
//! Each worker has a supervisor: a second instance of this program that runs the worker's jobs, one at a time.
//! Every descendant of a supervisor belongs to its current job. A supervisor kills the job when its standard
//! input closes, so no process outlives the tool, even after SIGKILL.

#![allow(unsafe_code)]

mod early_exit;
mod job;
mod launcher;
mod meter;
mod root_process;
mod sample;
mod server;
#[cfg(target_os = "linux")]
mod sockets;
mod supervisor;

#[cfg(target_os = "linux")]
mod fork_server;
#[cfg(target_os = "linux")]
mod infinite_loop;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(all(unix, not(target_os = "linux")))]
mod macos;
#[cfg(target_os = "linux")]
mod memory_regions;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod prediction;
#[cfg(target_os = "linux")]
mod repeated_state;
#[cfg(target_os = "linux")]
mod traced_thread;
#[cfg(unix)]
mod unix;
#[cfg(target_os = "linux")]
mod waiting_threads;
#[cfg(windows)]
mod windows;
#[cfg(target_os = "linux")]
mod write_protection;

pub use early_exit::{block_if_exiting, exit_process};
pub use job::{CommandSpec, Job, SUPERVISOR_ARGUMENT, WriteProtection};
pub use server::serve_jobs;
pub use supervisor::{Cancelled, Supervisor};
#[cfg(unix)]
pub use unix::{exec_command, preserve_ignored_sighup};
#[cfg(windows)]
pub use windows::{exec_command, preserve_ignored_sighup};
