//! Operations on paths and files that the standard library lacks.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use filetime::FileTime;

/// Linux gives up on a path after this many symbolic links.
const MAX_LINK_COUNT: usize = 40;

/// Resolves `..` without accessing the file system.
pub fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normalized.pop()),
            Component::CurDir => {}
            component => normalized.push(component),
        }
    }
    normalized
}

/// Like `canonicalize`, but `path` need not exist and its links may dangle.
pub fn resolve_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINK_COUNT {
        let Some((ancestor, canonical)) = path.ancestors().find_map(|it| Some((it, dunce::canonicalize(it).ok()?)))
        else {
            break;
        };
        let mut rest = path.strip_prefix(ancestor).unwrap_or(&path).components();
        let Some(name) = rest.next() else { return canonical };
        match fs::read_link(canonical.join(name)) {
            Ok(target) => path = canonical.join(target).components().chain(rest).collect(),
            Err(_) => return normalize_path(&canonical.join(name).join(rest)),
        }
    }
    normalize_path(&path)
}

#[cfg(unix)]
pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

/// Symbolic links need a privilege on Windows; junctions and copies do not.
#[cfg(windows)]
pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    let target = normalize_path(&link.parent().unwrap_or(link).join(target));
    if target.is_dir() {
        junction::create(target, link)
    } else {
        // A dangling link, or a link to a locked file, is omitted.
        fs::copy(target, link).map(drop).or(Ok(()))
    }
}

/// Removes a file, link or directory if it exists. Links are not followed.
pub fn remove_path(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(_) => Ok(()),
        Ok(metadata) if metadata.is_dir() || metadata.is_symlink() => fs::remove_dir_all(path).or_else(|_| {
            make_tree_writable(path);
            fs::remove_dir_all(path)
        }),
        Ok(metadata) if cfg!(windows) => make_writable(path, &metadata).and_then(|()| fs::remove_file(path)),
        Ok(_) => fs::remove_file(path),
    }
}

fn make_tree_writable(path: &Path) {
    // Windows refuses to remove a read-only file.
    let is_writable_directory = |it: fs::Metadata| {
        (it.is_dir() || (cfg!(windows) && it.is_file())) && make_writable(path, &it).is_ok() && it.is_dir()
    };
    if fs::symlink_metadata(path).is_ok_and(is_writable_directory) {
        fs::read_dir(path).into_iter().flatten().flatten().for_each(|entry| make_tree_writable(&entry.path()));
    }
}

/// Gives the owner of `path` every permission.
pub fn make_writable(path: &Path, metadata: &fs::Metadata) -> io::Result<()> {
    let mut permissions = metadata.permissions();
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        permissions.set_mode(permissions.mode() | 0o700);
    }
    #[cfg(not(unix))]
    #[expect(clippy::permissions_set_readonly_false, reason = "the lint is about Unix modes")]
    permissions.set_readonly(false);
    if permissions == metadata.permissions() { Ok(()) } else { fs::set_permissions(path, permissions) }
}

/// Copies a file with its mtime, by which cargo and make decide whether it is fresh.
pub fn copy_with_mtime(source: &Path, destination: &Path) -> io::Result<()> {
    fs::copy(source, destination)?;
    set_file_times(destination, FileTime::now(), fs::metadata(source)?.modified()?.into())
}

/// Only Linux gets a hard link. Windows cannot replace a file that another worker has open under any of its names, and
/// macOS can kill a process whose executable is being linked, but copies by cloning.
pub fn link_or_copy(source: &Path, destination: &Path) -> io::Result<()> {
    if cfg!(target_os = "linux") && fs::hard_link(source, destination).is_ok() {
        return Ok(());
    }
    copy_with_mtime(source, destination)
}

/// Follows no link.
#[cfg(unix)]
pub fn set_file_times(path: &Path, access_time: FileTime, mtime: FileTime) -> io::Result<()> {
    filetime::set_symlink_file_times(path, access_time, mtime)
}

/// `filetime` opens the file for writing, which fails if it is read-only.
#[cfg(windows)]
pub fn set_file_times(path: &Path, access_time: FileTime, mtime: FileTime) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_sys::Win32::Storage::FileSystem as system;
    let flags = system::FILE_FLAG_BACKUP_SEMANTICS | system::FILE_FLAG_OPEN_REPARSE_POINT;
    let file = fs::File::options().access_mode(system::FILE_WRITE_ATTRIBUTES).custom_flags(flags).open(path)?;
    filetime::set_file_handle_times(&file, Some(access_time), Some(mtime))
}
