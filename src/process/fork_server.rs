//! The client of `runtime/fork_server.rs`: a loaded test binary that forks itself for each job. On any failure here,
//! the job is spawned normally.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::Pid;

use super::job::CommandSpec;
use crate::protocol::{ARGUMENT_TAG, DIRECTORY_TAG, FORK_SERVER_VARIABLE, VARIABLE_TAG};

/// Starting a fork server costs about as much as it saves in this many jobs.
const MIN_SPAWN_COUNT: usize = 2;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_SERVER_COUNT: usize = 64;
const ARGUMENT_SLOTS: usize = 128;
/// Any other library may start threads or open files as it is loaded, which forks would lack or share.
const FORK_SAFE_LIBRARIES: [&str; 8] = ["ld", "libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libutil"];

/// The maps are keyed by the program's path.
#[derive(Default)]
pub struct ForkServerPool {
    start_counts: HashMap<String, usize>,
    /// `None` for a program that cannot be forked.
    servers: HashMap<String, Option<ForkServer>>,
}

impl ForkServerPool {
    pub fn fork_command(&mut self, spec: &CommandSpec, output: &File) -> Option<Fork> {
        spec.layout.filter(|_| spec.args.len() <= ARGUMENT_SLOTS)?;
        let start_count = self.start_counts.entry(spec.program.clone()).or_default();
        *start_count += 1;
        if *start_count <= MIN_SPAWN_COUNT {
            return None;
        }
        let inode = fs::metadata(&spec.program).ok()?.ino();
        let existing = self.servers.get(&spec.program);
        if existing.is_none_or(|existing| existing.as_ref().is_some_and(|server| !server.can_serve(spec, inode))) {
            if self.servers.len() >= MAX_SERVER_COUNT {
                self.servers.retain(|_, server| server.is_none());
            }
            self.servers.insert(spec.program.clone(), ForkServer::spawn_process(spec, inode, output));
        }
        let server = self.servers.get_mut(&spec.program)?;
        let request = server.as_ref()?.encode_request(spec)?;
        let fork = server.as_mut()?.request_fork(&request).ok();
        server.take_if(|_| fork.is_none());
        fork
    }
}

struct ForkServer {
    process: Child,
    socket: UnixStream,
    spec: CommandSpec,
    inode: u64,
}

impl ForkServer {
    /// Once loaded, the server joins the supervisor's process group, which distinguishes it from a job's processes.
    /// Any process that its libraries have spawned by then is killed with the job.
    fn spawn_process(spec: &CommandSpec, inode: u64, output: &File) -> Option<Self> {
        let (socket, server_socket) = UnixStream::pair().ok()?;
        socket.set_read_timeout(Some(RESPONSE_TIMEOUT)).ok()?;
        let mut command = CommandSpec { args: vec!["--unused".into(); ARGUMENT_SLOTS], ..spec.clone() }.to_command();
        command
            .env(FORK_SERVER_VARIABLE.trim_end_matches('\0'), "1")
            .stdin(OwnedFd::from(server_socket))
            .process_group(0);
        let process = command.stdout(output.try_clone().ok()?).stderr(output.try_clone().ok()?).spawn().ok()?;
        drop(command);
        let mut server = Self { process, socket, spec: spec.clone(), inode };
        let id = server.read_process_id().ok()?;
        (open_pidfd(id).is_ok() && server.has_only_fork_safe_libraries(id)).then_some(server)
    }

    fn has_only_fork_safe_libraries(&self, id: Pid) -> bool {
        let is_fork_safe = |mapping: &str| {
            let Some((_, file)) = mapping.rsplit_once('/') else { return true };
            let is_program = mapping.split_whitespace().nth(4) == Some(&self.inode.to_string());
            is_program || file.split(['.', '-']).next().is_some_and(|name| FORK_SAFE_LIBRARIES.contains(&name))
        };
        fs::read_to_string(format!("/proc/{id}/maps")).is_ok_and(|maps| maps.lines().all(is_fork_safe))
    }

    fn can_serve(&self, spec: &CommandSpec, inode: u64) -> bool {
        let [own, requested] =
            [&self.spec, spec].map(|spec| spec.env.iter().map(|(name, value)| (name, value.is_some())));
        self.inode == inode && self.spec.layout == spec.layout && own.eq(requested)
    }

    /// `None` if the request exceeds 64 KiB.
    fn encode_request(&self, spec: &CommandSpec) -> Option<Vec<u8>> {
        let changed = spec.env.iter().zip(self.spec.env.values()).filter(|((_, value), own)| value != own);
        let variables = changed.map(|((name, value), _)| format!("{name}={}", value.as_deref().unwrap_or_default()));
        let entries = spec.args.iter().map(|arg| (ARGUMENT_TAG, arg.clone()));
        let entries = entries.chain(variables.map(|variable| (VARIABLE_TAG, variable)));
        let mut request = Vec::new();
        for (tag, text) in entries.chain([(DIRECTORY_TAG, spec.directory.to_string())]) {
            request.extend([&[tag], text.as_bytes(), &[0]].concat());
        }
        request.push(0);
        let length = u16::try_from(request.len()).ok()?;
        Some([&length.to_ne_bytes(), &request[..]].concat())
    }

    fn request_fork(&mut self, request: &[u8]) -> io::Result<Fork> {
        self.socket.write_all(request)?;
        let id = self.read_process_id()?;
        let pidfd = open_pidfd(id).inspect_err(|_| _ = kill(id, Signal::SIGKILL).and_then(|()| waitpid(id, None)))?;
        Ok(Fork { id, pidfd, is_reaped: false })
    }

    fn read_process_id(&mut self) -> io::Result<Pid> {
        let mut id = [0; 4];
        self.socket.read_exact(&mut id)?;
        Ok(Pid::from_raw(i32::from_ne_bytes(id)))
    }
}

impl Drop for ForkServer {
    /// If the supervisor is killed instead, the server exits when its socket closes.
    fn drop(&mut self) {
        // The cleanup of a job may have reaped the server, whose id may then be reused.
        if matches!(self.process.try_wait(), Ok(None)) {
            let _ = self.process.kill().and_then(|()| self.process.wait());
        }
    }
}

/// A child of the supervisor that a fork server has created.
pub struct Fork {
    pub id: Pid,
    pidfd: OwnedFd,
    is_reaped: bool,
}

impl Fork {
    /// Whether the process succeeded, or `None` if it still runs after `timeout`.
    pub fn wait_for_exit(&mut self, timeout: Duration) -> Option<bool> {
        let timeout = PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX);
        let ready = poll(&mut [PollFd::new(self.pidfd.as_fd(), PollFlags::POLLIN)], timeout);
        matches!(ready, Ok(1..)).then(|| self.reap_process())
    }

    pub fn kill_and_reap(&mut self) -> io::Result<()> {
        if !self.is_reaped {
            kill(self.id, Signal::SIGKILL)?;
            self.reap_process();
        }
        Ok(())
    }

    fn reap_process(&mut self) -> bool {
        self.is_reaped = true;
        // A signal that nix has no name for is returned as an error, which also counts as a failure.
        matches!(waitpid(self.id, None), Ok(WaitStatus::Exited(_, 0)))
    }
}

/// A descriptor that becomes readable when the process exits.
fn open_pidfd(id: Pid) -> io::Result<OwnedFd> {
    let id = rustix::process::Pid::from_raw(id.as_raw()).ok_or(io::ErrorKind::InvalidData)?;
    Ok(rustix::process::pidfd_open(id, rustix::process::PidfdFlags::empty())?)
}
