//! Stand-ins for entries that are not copied. Any use of one updates an access time, which shows that it is needed.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use filetime::FileTime;

use crate::workspace::files::{create_link, set_file_times};

const LINK_TARGET: &str = "not-copied-by-cargo-mutate";
/// The access time of a new copy, and both times of a new placeholder. A `relatime` mount updates one this old too.
pub const UNREAD_TIME: FileTime = FileTime::from_unix_time(1 << 29, 0);
/// Below the limit of ext4.
const MAX_HARD_LINK_COUNT: usize = 50_000;

#[derive(Clone, Debug)]
pub enum Placeholder {
    /// A dangling symbolic link.
    Link,
    /// A directory with a dangling link for each name. Unlike a link, it is entered by walks that follow no links.
    Directory(Vec<OsString>),
}

impl Placeholder {
    pub fn create_entry(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Link => create_link(LINK_TARGET.as_ref(), path)?,
            Self::Directory(names) => {
                fs::create_dir(path)?;
                // Hard links are cheaper than symbolic links, and share one access time.
                for chunk in names.chunks(MAX_HARD_LINK_COUNT) {
                    let first = path.join(&chunk[0]);
                    Self::Link.create_entry(&first)?;
                    chunk[1..].iter().try_for_each(|name| fs::hard_link(&first, path.join(name)))?;
                }
            }
        }
        set_file_times(path, UNREAD_TIME, UNREAD_TIME)
    }

    /// A link that has been replaced, as by a build's output, does not count.
    pub fn was_accessed(&self, path: &Path) -> bool {
        let is_initial = |path: &Path| fs::symlink_metadata(path).map(|metadata| compare_times(&metadata)).ok();
        match self {
            Self::Link => is_initial(path) == Some((false, true)),
            Self::Directory(names) => {
                let links = names.iter().step_by(MAX_HARD_LINK_COUNT).map(|name| path.join(name));
                links.chain([path.to_owned()]).any(|path| is_initial(&path) != Some((true, true)))
            }
        }
    }
}

/// Whether the access time and the mtime are still the initial ones.
fn compare_times(metadata: &Metadata) -> (bool, bool) {
    let times = (FileTime::from_last_access_time(metadata), FileTime::from_last_modification_time(metadata));
    (times.0 == UNREAD_TIME, times.1 == UNREAD_TIME)
}

/// Tries both kinds of access in `directory`. They go unrecorded on a `noatime` mount and on some systems.
pub fn can_detect_access(directory: &Path) -> bool {
    let is_detected = |access: fn(&Path)| {
        let scratch = tempfile::tempdir_in(directory).ok()?;
        let (path, placeholder) =
            (scratch.path().join("probe"), Placeholder::Directory(vec!["first".into(), "second".into()]));
        placeholder.create_entry(&path).ok().filter(|()| !placeholder.was_accessed(&path))?;
        access(&path);
        placeholder.was_accessed(&path).then_some(())
    };
    is_detected(|path| drop(fs::metadata(path.join("second")))).is_some()
        && is_detected(|path| drop(fs::read_dir(path).map(Iterator::count))).is_some()
}
