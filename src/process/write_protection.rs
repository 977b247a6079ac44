//! Makes the Linux kernel refuse writes to the user's directories, for a supervisor and all its jobs.
//!
//! The first mechanism that the system permits is used:
//!
//! | Mechanism | Side effects on jobs |
//! |---|---|
//! | Read-only bind mounts in a mount namespace | None |
//! | The same inside a user namespace | No setuid programs; other users' files appear to belong to `nobody` |
//! | Landlock | No setuid programs; no entry can be created or removed directly in an ancestor of a protected directory |

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules,
};
use nix::errno::Errno;
use nix::libc;
use nix::mount::{MsFlags, mount};
use nix::sched::{CloneFlags, unshare};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork, getegid, geteuid};

use super::job::WriteProtection;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    ReadOnly,
    Writable,
}

/// The canonical directories at which access changes. Ancestors sort before their descendants.
pub struct AccessRules {
    boundaries: BTreeMap<PathBuf, Access>,
    allows_side_effects: bool,
}

impl AccessRules {
    pub fn new(protection: &WriteProtection) -> Self {
        let read_only = protection.read_only_directories.iter().map(|path| (path, Access::ReadOnly));
        let writable = protection.writable_directories.iter().map(|path| (path, Access::Writable));
        let requested: BTreeMap<_, _> =
            writable.chain(read_only).filter_map(|(path, access)| Some((path.canonicalize().ok()?, access))).collect();
        let mut rules = Self { boundaries: BTreeMap::new(), allows_side_effects: !protection.is_relaxed };
        for (path, access) in requested {
            if rules.get_access(&path) != access {
                rules.boundaries.insert(path, access);
            }
        }
        rules
    }

    fn get_access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|ancestor| self.boundaries.get(ancestor).copied()).unwrap_or(Access::Writable)
    }

    /// Returns false if the rules still need enforcing. The process must have only one thread.
    pub fn enforce_with_mounts(&self) -> io::Result<bool> {
        if self.boundaries.is_empty() {
            return Ok(true);
        }
        let user_namespace = self.allows_side_effects.then_some(CloneFlags::CLONE_NEWUSER);
        for flags in [CloneFlags::empty()].into_iter().chain(user_namespace) {
            // A namespace cannot be left, and AppArmor lets a process enter one that it then cannot configure.
            if succeeds_in_child_process(|| self.enter_mount_namespace(flags))? {
                return self.enter_mount_namespace(flags).map(|()| true);
            }
        }
        Ok(false)
    }

    fn enter_mount_namespace(&self, flags: CloneFlags) -> io::Result<()> {
        let (user, group) = (geteuid(), getegid());
        unshare(flags | CloneFlags::CLONE_NEWNS)?;
        if flags.contains(CloneFlags::CLONE_NEWUSER) {
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        // Keeps the bind mounts from propagating to the parent namespace.
        mount(None::<&str>, "/", None::<&str>, MsFlags::MS_SLAVE | MsFlags::MS_REC, None::<&str>)?;
        for (path, &access) in &self.boundaries {
            mount(Some(path), path, None::<&str>, MsFlags::MS_BIND | MsFlags::MS_REC, None::<&str>)?;
            set_mount_access(path, access)?;
        }
        // The current directory still refers to the writable mount underneath.
        env::set_current_dir(env::current_dir()?)
    }

    /// Restricts the calling thread and its future children. Fails on a kernel without Landlock ABI 2.
    pub fn enforce_with_landlock(&self) -> Result<(), RulesetError> {
        if !self.allows_side_effects {
            return Ok(());
        }
        let write_access = AccessFs::from_write(ABI::V3);
        Ruleset::default()
            // Without `Refer`, Landlock refuses every rename from one directory to another.
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::Refer)?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(write_access)?
            .create()?
            .add_rules(path_beneath_rules(self.list_writable_trees(Path::new("/")), write_access))?
            .restrict_self()
            .map(drop)
    }

    /// Landlock has only allow rules, so this lists the maximal trees in `path` that are writable throughout.
    fn list_writable_trees(&self, path: &Path) -> Vec<PathBuf> {
        if !self.boundaries.keys().any(|boundary| boundary != path && boundary.starts_with(path)) {
            return Vec::from_iter((self.get_access(path) == Access::Writable).then(|| path.to_owned()));
        }
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        // A rule for a symbolic link would apply to its target.
        let entries = entries.filter(|entry| entry.file_type().is_ok_and(|file_type| !file_type.is_symlink()));
        entries.flat_map(|entry| self.list_writable_trees(&entry.path())).collect()
    }
}

fn set_mount_access(path: &Path, access: Access) -> io::Result<()> {
    let (attr_set, attr_clr, flags) = match access {
        Access::ReadOnly => (libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE),
        Access::Writable => (0, libc::MOUNT_ATTR_RDONLY, 0),
    };
    let attributes = libc::mount_attr { attr_set, attr_clr, propagation: 0, userns_fd: 0 };
    let (path, size) = (CString::new(path.as_os_str().as_bytes())?, size_of_val(&attributes));
    // SAFETY: the kernel only reads the C string and `size` bytes of `attributes`.
    Errno::result(unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const attributes, size)
    })?;
    Ok(())
}

fn succeeds_in_child_process(operation: impl FnOnce() -> io::Result<()>) -> io::Result<bool> {
    // SAFETY: the process has one thread, so no lock is held in the child.
    match unsafe { fork() }? {
        // SAFETY: `_exit` has no preconditions.
        ForkResult::Child => unsafe { libc::_exit(operation().is_err().into()) },
        ForkResult::Parent { child } => Ok(waitpid(child, None)? == WaitStatus::Exited(child, 0)),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use camino::Utf8Path;

    use super::*;

    #[test]
    fn landlock_refuses_writes_to_the_project_only() {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        for name in ["project/cargo-home", "sibling/nested"] {
            fs::create_dir_all(root.join(name)).unwrap();
        }
        let source = root.join("project/lib.rs");
        fs::write(&source, "original").unwrap();
        symlink(root.join("project"), root.join("link")).unwrap();
        let rules = AccessRules::new(&WriteProtection {
            read_only_directories: vec![root.join("link")],
            writable_directories: vec![root.join("project/cargo-home")],
            is_relaxed: false,
        });
        let check_access = || {
            if let Err(error) = rules.enforce_with_landlock() {
                return eprintln!("skipped, as the kernel has no Landlock: {error}");
            }
            fs::write(&source, "changed").unwrap_err();
            fs::write(root.join("link/new.rs"), "").unwrap_err();
            fs::remove_file(&source).unwrap_err();
            fs::rename(&source, root.join("sibling/moved.rs")).unwrap_err();
            fs::write(root.join("project/cargo-home/file"), "").unwrap();
            fs::rename(root.join("project/cargo-home/file"), root.join("sibling/nested/file")).unwrap();
            fs::write("/dev/null", "").unwrap();
        };
        std::thread::scope(|scope| scope.spawn(check_access).join().unwrap());
        assert_eq!(fs::read_to_string(&source).unwrap(), "original");
    }
}
