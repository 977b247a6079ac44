//! Locks a run's directories, and removes its sandboxes however the run ends, since they hold copies of secrets.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, io, thread};

use anyhow::{Context, Result, bail, ensure};
use camino::Utf8Path;
use regex::Regex;
use tracing::debug;

use super::location::list_private_directories;
use crate::workspace::Workspace;
use crate::workspace::files::remove_path;

/// The first argument that makes this program call [`remove_after_parent_exit`].
pub const CLEANUP_ARGUMENT: &str = "__cleanup";
const LOCK_FILE: &str = "lock";
/// The jobs of a killed run, and its lock, can outlive it briefly.
const CLEANUP_ATTEMPT_COUNT: u32 = 20;
const CLEANUP_RETRY_INTERVAL: Duration = Duration::from_millis(100);

/// Removed on drop, or by the cleanup process if this process ends first.
pub struct RunDirectory {
    path: PathBuf,
    cleanup_process: Child,
    _locks: [File; 2],
}

impl RunDirectory {
    /// `None` if another process is using `path` or `work_directory`.
    pub fn try_claim(path: &Path, work_directory: &Utf8Path) -> Result<Option<Self>> {
        let Some(work_lock) = try_lock_directory(work_directory.as_ref())? else { return Ok(None) };
        let Some(run_lock) = claim_run_directory(path)? else { return Ok(None) };
        remove_legacy_copies(work_directory)?;
        let mut command = Command::new(env::current_exe()?);
        command.arg(CLEANUP_ARGUMENT).arg(path).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // It must survive a signal that is sent to this process's group.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        #[cfg(windows)]
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            windows_sys::Win32::System::Threading::DETACHED_PROCESS,
        );
        let cleanup_process = command.spawn().context("cannot start the cleanup process")?;
        Ok(Some(Self { path: path.to_owned(), cleanup_process, _locks: [work_lock, run_lock] }))
    }
}

impl Drop for RunDirectory {
    fn drop(&mut self) {
        if let Err(error) = remove_run_directory(&self.path) {
            debug!("cannot remove {}: {error:#}", self.path.display());
        }
        let _ = self.cleanup_process.kill().and_then(|()| self.cleanup_process.wait());
    }
}

/// The cleanup process: waits until standard input closes, then removes `directory` unless another run has claimed it.
pub fn remove_after_parent_exit(directory: &Path) -> Result<()> {
    let is_run_directory = list_private_directories().any(|path| directory.parent() == Some(&path));
    ensure!(is_run_directory, "{} holds no sandboxes", directory.display());
    io::copy(&mut io::stdin(), &mut io::sink())?;
    let remove_if_unlocked = || {
        let guard = lock_private_directory(directory.parent().unwrap_or(directory))?;
        let lock = try_lock_directory(directory)?;
        drop(guard);
        lock.as_ref().map_or(Ok(()), |_| remove_run_directory(directory))
    };
    for _ in 0..CLEANUP_ATTEMPT_COUNT {
        if !directory.exists() {
            break;
        }
        let _ = remove_if_unlocked();
        thread::sleep(CLEANUP_RETRY_INTERVAL);
    }
    Ok(())
}

/// Blocks until no other process is claiming or releasing a directory in `private_directory`.
fn lock_private_directory(private_directory: &Path) -> Result<File> {
    let guard = open_lock_file(private_directory)?;
    guard.lock()?;
    Ok(guard)
}

fn open_lock_file(directory: &Path) -> Result<File> {
    File::create(directory.join(LOCK_FILE)).with_context(|| format!("cannot write in {}", directory.display()))
}

/// `None` if another process holds the lock.
fn try_lock_directory(directory: &Path) -> Result<Option<File>> {
    let file = open_lock_file(directory)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(None),
        result => result.map(|()| Some(file)).with_context(|| format!("cannot lock {}", directory.display())),
    }
}

/// Creates and locks an empty `directory`. `None` if a running process owns it.
fn claim_run_directory(directory: &Path) -> Result<Option<File>> {
    let private_directory = directory.parent().unwrap_or(directory);
    // The leftovers of killed runs, of any project, move into this run's directory and are removed with it.
    let _guard = lock_private_directory(private_directory)?;
    fs::create_dir_all(directory)?;
    let Some(lock) = try_lock_directory(directory)? else { return Ok(None) };
    let own_leftovers = fs::read_dir(directory)?.flatten().map(|it| it.path()).filter(|it| !it.ends_with(LOCK_FILE));
    let leftovers: Vec<_> = own_leftovers.chain(list_abandoned_directories(private_directory)).collect();
    if !leftovers.is_empty() {
        let trash = tempfile::tempdir_in(directory)?.keep();
        for (index, path) in leftovers.iter().enumerate() {
            fs::rename(path, trash.join(index.to_string())).or_else(|_| remove_path(path))?;
        }
        thread::spawn(move || remove_path(&trash));
    }
    Ok(Some(lock))
}

/// The caller must hold the lock of `private_directory`.
fn list_abandoned_directories(private_directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(private_directory).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.filter(|path| path.is_dir() && try_lock_directory(path).is_ok_and(|lock| lock.is_some()))
}

/// The lock file is removed last, so that no other run takes the directory for a leftover meanwhile.
fn remove_run_directory(directory: &Path) -> Result<()> {
    for entry in fs::read_dir(directory)?.flatten().filter(|entry| entry.file_name() != LOCK_FILE) {
        // What fails, as when the thread that removes leftovers is in the same tree, is tried again below.
        let _ = remove_path(&entry.path());
    }
    let _guard = lock_private_directory(directory.parent().unwrap_or(directory))?;
    Ok(remove_path(directory)?)
}

/// Version 0.1.0 kept its sandboxes in the work directory, with copies of ignored files and git credentials.
fn remove_legacy_copies(work_directory: &Utf8Path) -> Result<()> {
    let pattern = Regex::new(r"^([rs][0-9]{3}(\..*)?|bin|channels|runtime-.*)$")?;
    for entry in work_directory.read_dir_utf8()?.flatten().filter(|entry| pattern.is_match(entry.file_name())) {
        remove_path(entry.path().as_ref()).with_context(|| format!("cannot remove {}", entry.path()))?;
    }
    Ok(())
}

/// Removes the saved builds and caches of `workspace`, and the sandboxes that killed runs of any project have left.
/// Returns whether the work directory existed.
pub fn remove_work_directory(workspace: &Workspace) -> Result<bool> {
    for private_directory in list_private_directories() {
        let _guard = lock_private_directory(&private_directory)?;
        for directory in list_abandoned_directories(&private_directory) {
            remove_path(&directory).with_context(|| format!("cannot remove {}", directory.display()))?;
        }
    }
    let work_directory = workspace.get_work_directory();
    if !work_directory.exists() {
        return Ok(false);
    }
    let Some(_lock) = try_lock_directory(work_directory.as_ref())? else {
        bail!("cannot remove {work_directory}: a run is using it; try again when that has ended");
    };
    remove_path(work_directory.as_ref()).with_context(|| format!("cannot remove {work_directory}"))?;
    Ok(true)
}
