//! Tells whether a file that a job on Linux waits for can become ready only through the job's own threads.

use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::net::UnixStream;

use nix::unistd::Pid;
use rustix::net::sockopt::socket_acceptconn;
use rustix::process::{PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// Prefixes of the links in `/proc/PID/fd` for files that have no name, and so no user outside the job.
const ANONYMOUS_FILES: [&str; 3] = ["pipe:", "anon_inode:[eventfd]", "anon_inode:[pidfd]"];

/// The local addresses of a job's sockets.
pub struct JobSockets(Vec<SocketAddr>);

impl JobSockets {
    pub fn list_addresses(processes: &[Pid]) -> Self {
        let sockets = processes.iter().flat_map(|&process| {
            let entries = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
            entries.filter_map(move |entry| duplicate_socket(process, entry.file_name().to_str()?.parse().ok()?))
        });
        Self(sockets.filter_map(|socket| TcpStream::from(socket).local_addr().ok()).collect())
    }

    /// `epoll` is a descriptor of `process`.
    pub fn has_only_internal_files(&self, process: Pid, epoll: RawFd) -> bool {
        let Ok(info) = fs::read_to_string(format!("/proc/{process}/fdinfo/{epoll}")) else { return false };
        let mut files = info.lines().filter_map(|line| line.strip_prefix("tfd:")?.split_whitespace().next());
        files.all(|file| file.parse().is_ok_and(|file| self.is_internal_file(process, file)))
    }

    pub fn is_internal_file(&self, process: Pid, file: RawFd) -> bool {
        ANONYMOUS_FILES.iter().any(|prefix| has_link_prefix(process, file, prefix))
            || duplicate_socket(process, file).and_then(|socket| self.is_internal_socket(socket)) == Some(true)
    }

    fn is_internal_socket(&self, socket: OwnedFd) -> Option<bool> {
        let stream = TcpStream::from(socket);
        if stream.read_timeout().ok()?.is_some() {
            return Some(false);
        }
        // The baseline's idle time shows how long the tests wait for a connection from outside.
        if socket_acceptconn(&stream).ok()? {
            return Some(true);
        }
        if stream.local_addr().is_err() {
            // Only the two ends of a socket pair both lack a name.
            let stream = UnixStream::from(OwnedFd::from(stream));
            return Some(stream.local_addr().ok()?.is_unnamed() && stream.peer_addr().ok()?.is_unnamed());
        }
        Some(self.0.contains(&stream.peer_addr().ok()?))
    }
}

fn has_link_prefix(process: Pid, file: RawFd, prefix: &str) -> bool {
    fs::read_link(format!("/proc/{process}/fd/{file}")).is_ok_and(|target| target.to_string_lossy().starts_with(prefix))
}

fn duplicate_socket(process: Pid, file: RawFd) -> Option<OwnedFd> {
    let id = rustix::process::Pid::from_raw(process.as_raw()).filter(|_| has_link_prefix(process, file, "socket:"))?;
    pidfd_getfd(pidfd_open(id, PidfdFlags::empty()).ok()?, file, PidfdGetfdFlags::empty()).ok()
}
