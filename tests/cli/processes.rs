//! Spawns a command with a timeout, and lists the processes that it leaks.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tempfile::NamedTempFile;
use wait_timeout::ChildExt;

use crate::support::Run;

/// A guard against hangs, not a measure of speed.
pub const HANG_TIMEOUT: Duration = Duration::from_secs(900);

/// A running command. Dropping this kills it and its descendants.
pub struct SpawnedCommand {
    pub child: Child,
    /// Both streams. Its path marks the descendants' environment.
    log: NamedTempFile,
}

impl SpawnedCommand {
    pub fn new(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let open_log = || File::options().append(true).open(log.path()).unwrap();
        Self {
            child: command.env("TEST_SESSION", log.path()).stdout(open_log()).stderr(open_log()).spawn().unwrap(),
            log,
        }
    }

    pub fn read_output(&mut self) -> String {
        let mut bytes = Vec::new();
        self.log.rewind().and_then(|()| self.log.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn wait_with_timeout(&mut self, timeout: Duration) -> Option<Run> {
        let status = self.child.wait_timeout(timeout).unwrap()?;
        Some(Run { code: status.code(), stdout: self.read_output(), stderr: String::new() })
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> Run {
        self.wait_with_timeout(HANG_TIMEOUT)
            .unwrap_or_else(|| panic!("the command did not exit within {HANG_TIMEOUT:?}:\n{}", self.read_output()))
    }

    #[track_caller]
    #[cfg(unix)]
    pub fn wait_until(&mut self, condition: impl Fn() -> bool) {
        let start_time = Instant::now();
        while !condition() {
            assert!(
                self.child.try_wait().unwrap().is_none(),
                "the command exited before the condition was met:\n{}",
                self.read_output()
            );
            assert!(
                start_time.elapsed() < HANG_TIMEOUT,
                "condition not met within {HANG_TIMEOUT:?}:\n{}",
                self.read_output()
            );
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// The names of the descendants that are still running after `grace_period`.
    pub fn list_leaked_processes(&self, grace_period: Duration) -> Vec<OsString> {
        let start_time = Instant::now();
        loop {
            let names = self.visit_descendants(|process| process.name().to_owned());
            if names.is_empty() || start_time.elapsed() >= grace_period {
                return names;
            }
            thread::sleep(Duration::from_millis(50));
        }
    }

    fn visit_descendants<T>(&self, visit: impl Fn(&sysinfo::Process) -> T) -> Vec<T> {
        let mut marker = OsString::from("TEST_SESSION=");
        marker.push(self.log.path());
        let mut system = System::new().unwrap();
        let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
        let marked = system.processes().values().filter(|process| process.environ().contains(&marker));
        marked.filter(|process| process.status() != ProcessStatus::Zombie).map(visit).collect()
    }
}

impl Drop for SpawnedCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        self.visit_descendants(sysinfo::Process::kill);
    }
}

/// The compiler's version is queried outside any supervisor. Here that query starts a child of its own.
#[test]
#[cfg(unix)]
fn toolchain_query_does_not_outlive_an_early_exit() {
    use std::os::unix::fs::PermissionsExt;

    use nix::sys::signal::{Signal, kill};

    for (args, settings, signal, query_seconds, exit_code) in [
        (&[][..], "unknown_key = 1", None, 2, 1),
        (&[], "", Some(Signal::SIGTERM), 600, 130),
        (&["--max-time", "1"], "", None, 600, 8),
    ] {
        let project = crate::support::Project::from_library("pub fn is_even(n: u32) -> bool { n % 2 == 0 }");
        let (rustc, marker) = (project.get_sibling_path("rustc"), project.get_sibling_path("rustc.started"));
        project.write_file(".cargo/mutate.toml", settings);
        project
            .write_file(&rustc, format!("#!/bin/sh\ntouch \"$0.started\"\nsleep {query_seconds}\nexec rustc \"$@\"\n"));
        std::fs::set_permissions(&rustc, PermissionsExt::from_mode(0o755)).unwrap();
        let mut tool = SpawnedCommand::new(project.create_tool_command(args).env("RUSTC", &rustc));
        if let Some(signal) = signal {
            tool.wait_until(|| marker.exists());
            kill(nix::unistd::Pid::from_raw(tool.child.id().cast_signed()), signal).unwrap();
        }
        tool.wait_for_exit().assert_exit_code(exit_code);
        assert_eq!(tool.list_leaked_processes(Duration::ZERO), [""; 0], "exit code {exit_code}");
    }
}
