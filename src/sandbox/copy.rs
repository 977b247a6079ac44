//! Writes single entries of a sandbox, and records their state.

use std::collections::BTreeSet;
use std::fs::{self, File, FileTimes, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::path::Path;

use filetime::FileTime;
use xxhash_rust::xxh3::Xxh3Default;

use super::placeholder::UNREAD_TIME;
use super::saved_builds::MtimeIndex;
use crate::workspace::files::{create_link, set_file_times};

/// A larger file is copied by the kernel, which can share its blocks. A smaller one is read only once.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;

/// The state of an item's copy when it was last known to be correct.
pub struct Stamp {
    pub permissions: Permissions,
    length: u64,
    pub mtime: FileTime,
    /// Of the user's path and the content. A directory's content is the names of its entries.
    pub digest: u64,
}

impl Stamp {
    pub fn new(metadata: &Metadata, digest: u64) -> Self {
        let mtime = FileTime::from_last_modification_time(metadata);
        Self { permissions: metadata.permissions(), length: metadata.len(), mtime, digest }
    }

    pub fn read_stamp(path: &Path, copy: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(copy)?;
        Ok(Self::new(&metadata, compute_item_digest(path, copy, &metadata)?))
    }

    pub fn matches_metadata(&self, metadata: &Metadata) -> bool {
        let mtime = FileTime::from_last_modification_time(metadata);
        (&self.permissions, self.length, self.mtime) == (&metadata.permissions(), metadata.len(), mtime)
    }
}

/// Where the mtime of a new copy comes from.
pub enum MtimeSource {
    /// The user's file, as there are no builds that could be stale.
    Original,
    /// The index of the saved builds. A file that is not in it gets the current time.
    Index(MtimeIndex),
    CurrentTime,
}

/// In each method, `path` is the user's path of the item, and `copy` is the sandbox's.
pub struct CopyWriter {
    pub mtime_source: MtimeSource,
    /// One time for all files of a synchronisation, so that make finds none newer than another.
    pub current_time: FileTime,
}

impl CopyWriter {
    pub fn new(mtime_source: MtimeSource) -> Self {
        Self { mtime_source, current_time: FileTime::now() }
    }

    /// `None` if the user has removed `source` meanwhile, or cannot read it either.
    pub fn copy_file(&self, path: &Path, source: &Path, copy: &Path) -> io::Result<Option<Stamp>> {
        let Ok(file) = File::open(source) else { return Ok(None) };
        let metadata = file.metadata()?;
        if metadata.len() > MAX_BUFFERED_BYTES {
            fs::copy(source, copy)?;
            return self.set_metadata(path, source, copy, None).map(Some);
        }
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        self.write_file(path, &bytes, Some(metadata), copy).map(Some)
    }

    pub fn write_file(&self, path: &Path, bytes: &[u8], original: Option<Metadata>, copy: &Path) -> io::Result<Stamp> {
        let mut hasher = create_hasher(path);
        hasher.update(bytes);
        let mut file = File::create_new(copy)?;
        file.write_all(bytes)?;
        file.set_times(
            FileTimes::new()
                .set_accessed(UNREAD_TIME.into())
                .set_modified(self.choose_mtime(hasher.digest(), original.as_ref()).into()),
        )?;
        original.map_or(Ok(()), |original| file.set_permissions(original.permissions()))?;
        Ok(Stamp::new(&file.metadata()?, hasher.digest()))
    }

    /// `None` on Windows, for a link that it cannot create.
    pub fn write_link(&self, path: &Path, target: &Path, copy: &Path) -> io::Result<Option<Stamp>> {
        create_link(target, copy)?;
        fs::symlink_metadata(copy).ok().map(|_| self.set_metadata(path, path, copy, None)).transpose()
    }

    /// Completes an existing `copy` of `source`.
    pub fn set_metadata(
        &self,
        path: &Path,
        source: &Path,
        copy: &Path,
        permissions: Option<Permissions>,
    ) -> io::Result<Stamp> {
        let digest = Stamp::read_stamp(path, copy)?.digest;
        set_file_times(copy, UNREAD_TIME, self.choose_mtime(digest, fs::symlink_metadata(source).ok().as_ref()))?;
        permissions.map_or(Ok(()), |permissions| fs::set_permissions(copy, permissions))?;
        Ok(Stamp::new(&fs::symlink_metadata(copy)?, digest))
    }

    fn choose_mtime(&self, digest: u64, original: Option<&Metadata>) -> FileTime {
        let mtime = match &self.mtime_source {
            MtimeSource::Original => original.map(FileTime::from_last_modification_time),
            MtimeSource::Index(index) => index.get(&digest).map(|it| FileTime::from_unix_time(it.0, it.1)),
            MtimeSource::CurrentTime => None,
        };
        mtime.map_or(self.current_time, |mtime| mtime.min(self.current_time))
    }
}

fn create_hasher(path: &Path) -> Xxh3Default {
    let mut hasher = Xxh3Default::new();
    add_name(&mut hasher, path);
    hasher
}

fn add_name(hasher: &mut Xxh3Default, name: &Path) {
    hasher.update(name.as_os_str().as_encoded_bytes());
    hasher.update(b"\0");
}

pub fn compute_item_digest(path: &Path, copy: &Path, metadata: &Metadata) -> io::Result<u64> {
    let mut hasher = create_hasher(path);
    if metadata.is_symlink() {
        add_name(&mut hasher, &fs::read_link(copy)?);
    } else if metadata.is_dir() {
        let names: BTreeSet<_> = fs::read_dir(copy)?.flatten().map(|entry| entry.file_name()).collect();
        names.iter().for_each(|name| add_name(&mut hasher, name.as_ref()));
    } else {
        io::copy(&mut File::open(copy)?, &mut hasher)?;
    }
    Ok(hasher.digest())
}
