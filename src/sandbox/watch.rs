//! Detects which files of a sandbox a process reads or writes, without examining every file after every test.

use std::fs;
use std::path::{Path, PathBuf};

use filetime::FileTime;
pub use system::{OpenCounter, ReadWatch, WriteWatch};

use super::placeholder::UNREAD_TIME;
use crate::workspace::files::set_file_times;

#[cfg(target_os = "linux")]
mod system {
    use std::collections::{BTreeSet, HashMap, HashSet};
    use std::path::{Path, PathBuf};

    use nix::sys::inotify::{AddWatchFlags as Flags, InitFlags, Inotify, InotifyEvent, WatchDescriptor};

    use super::AccessTimes;

    /// `None` only while it is dropped.
    pub struct Watches(Option<Inotify>);

    impl Watches {
        fn new() -> Option<Self> {
            Some(Self(Some(Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok()?)))
        }

        fn add_path(&self, path: &Path, flags: Flags) -> Option<WatchDescriptor> {
            self.0.as_ref()?.add_watch(path, flags).ok()
        }

        fn read_events(&self) -> impl Iterator<Item = InotifyEvent> {
            std::iter::from_fn(|| self.0.as_ref()?.read_events().ok()).flatten()
        }
    }

    impl Drop for Watches {
        /// Closing an inotify descriptor blocks for several milliseconds, so another thread does it.
        fn drop(&mut self) {
            let inotify = self.0.take();
            let _ = std::thread::Builder::new().spawn(|| drop(inotify));
        }
    }

    pub struct WriteWatch {
        /// `None` once the system's limit on watches is reached.
        watches: Option<Watches>,
        directories: HashMap<WatchDescriptor, PathBuf>,
    }

    impl WriteWatch {
        pub fn new() -> Self {
            Self { watches: Watches::new(), directories: HashMap::new() }
        }

        /// Changes to the entries of `directory` are reported as paths under `name`.
        pub fn add_directory(&mut self, directory: &Path, name: &Path) {
            let content_flags = Flags::IN_MODIFY | Flags::IN_CLOSE_WRITE | Flags::IN_ATTRIB;
            let flags = content_flags | Flags::IN_CREATE | Flags::IN_DELETE | Flags::IN_MOVE;
            match self.watches.as_ref().and_then(|watches| watches.add_path(directory, flags)) {
                Some(descriptor) => drop(self.directories.insert(descriptor, name.to_owned())),
                None => self.watches = None,
            }
        }

        /// The paths that have changed since the last call, or `None` if any path may have.
        pub fn take_changed_paths(&self) -> Option<BTreeSet<PathBuf>> {
            let (mut paths, mut has_overflowed) = (BTreeSet::new(), false);
            for event in self.watches.as_ref()?.read_events() {
                has_overflowed |= event.mask.contains(Flags::IN_Q_OVERFLOW);
                // An event without a name is about the directory itself, which its parent reports too.
                paths.extend(self.directories.get(&event.wd).zip(event.name).map(|(path, name)| path.join(name)));
            }
            (!has_overflowed).then_some(paths)
        }
    }

    pub struct OpenCounter {
        file_count: usize,
        /// With the index of each file. `None` once the system's limit on watches is reached.
        watches: Option<(Watches, HashMap<WatchDescriptor, usize>)>,
    }

    impl OpenCounter {
        pub fn new(files: &[PathBuf]) -> Self {
            // The kernel merges equal events that are adjacent, so those of closing separate those of opening.
            let flags = Flags::IN_OPEN | Flags::IN_CLOSE_NOWRITE;
            let watches = Watches::new().and_then(|inotify| {
                let indexes = files.iter().zip(0..).map(|(file, index)| Some((inotify.add_path(file, flags)?, index)));
                let indexes = indexes.collect::<Option<_>>()?;
                Some((inotify, indexes))
            });
            Self { file_count: files.len(), watches }
        }

        /// How often each file was opened since the last call; `usize::MAX` if that is unknown.
        pub fn take_open_counts(&self) -> Vec<usize> {
            let Some((inotify, indexes)) = &self.watches else { return vec![usize::MAX; self.file_count] };
            let mut counts = vec![0usize; self.file_count];
            for event in inotify.read_events() {
                if event.mask.contains(Flags::IN_Q_OVERFLOW) {
                    counts.fill(usize::MAX);
                } else if let Some(&index) = indexes.get(&event.wd).filter(|_| event.mask.contains(Flags::IN_OPEN)) {
                    counts[index] = counts[index].saturating_add(1);
                }
            }
            counts
        }
    }

    pub enum ReadWatch {
        Notified(Watches, Vec<WatchDescriptor>),
        Polled(AccessTimes),
    }

    impl ReadWatch {
        pub fn new(files: &[PathBuf]) -> Self {
            let notified = Watches::new().and_then(|inotify| {
                let watches = files.iter().map(|file| inotify.add_path(file, Flags::IN_OPEN));
                let watches = watches.collect::<Option<_>>()?;
                Some(Self::Notified(inotify, watches))
            });
            notified.unwrap_or_else(|| Self::Polled(AccessTimes::new(files)))
        }

        /// The indices of the files that were read since the last call.
        pub fn take_opened_files(&self) -> Vec<usize> {
            match self {
                Self::Polled(times) => times.take_opened_files(),
                Self::Notified(inotify, watches) => {
                    let events: Vec<_> = inotify.read_events().collect();
                    let has_overflowed = events.iter().any(|event| event.mask.contains(Flags::IN_Q_OVERFLOW));
                    let opened: HashSet<_> = events.iter().map(|event| event.wd).collect();
                    (0..watches.len()).filter(|&file| has_overflowed || opened.contains(&watches[file])).collect()
                }
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::collections::BTreeSet;
    use std::path::{Path, PathBuf};

    pub use super::AccessTimes as ReadWatch;

    /// An access time shows only one opening, and on some volumes none.
    pub struct OpenCounter(ReadWatch);

    impl OpenCounter {
        pub fn new(files: &[PathBuf]) -> Self {
            Self(ReadWatch::new(files))
        }

        pub fn take_open_counts(&self) -> Vec<usize> {
            let opened = self.0.take_opened_files();
            (0..self.0.files.len()).map(|index| usize::from(self.0.is_reliable && opened.contains(&index))).collect()
        }
    }

    pub struct WriteWatch;

    impl WriteWatch {
        pub fn new() -> Self {
            Self
        }

        pub fn add_directory(&mut self, _directory: &Path, _name: &Path) {}

        pub fn take_changed_paths(&self) -> Option<BTreeSet<PathBuf>> {
            None
        }
    }
}

/// Detects reads by setting the files' access times to a date in the past. Where the system does not update access
/// times, as on a `noatime` mount and on some Windows volumes, every file counts as read.
pub struct AccessTimes {
    files: Vec<PathBuf>,
    is_reliable: bool,
}

impl AccessTimes {
    pub fn new(files: &[PathBuf]) -> Self {
        let detects_read = |file: &PathBuf| {
            Self::take_access(file);
            !Self::take_access(file) && fs::read(file).is_ok() && Self::take_access(file)
        };
        let times = Self { files: files.to_vec(), is_reliable: files.iter().take(3).any(detects_read) };
        times.take_opened_files();
        times
    }

    /// The indices of the files that were read since the last call.
    pub fn take_opened_files(&self) -> Vec<usize> {
        (0..self.files.len()).filter(|&index| !self.is_reliable || Self::take_access(&self.files[index])).collect()
    }

    /// Whether `file` may have been read since the last call.
    fn take_access(file: &Path) -> bool {
        let Ok(metadata) = fs::metadata(file) else { return true };
        let was_read = FileTime::from_last_access_time(&metadata) != UNREAD_TIME;
        if was_read {
            // If this fails, the file keeps counting as read.
            let _ = set_file_times(file, UNREAD_TIME, FileTime::from_last_modification_time(&metadata));
        }
        was_read
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn access_times_report_every_read_file() {
        let directory = tempfile::tempdir().unwrap();
        let files = ["first", "second"].map(|name| directory.path().join(name));
        files.iter().for_each(|file| fs::write(file, "text").unwrap());
        let mut times = AccessTimes::new(&files);
        fs::read(&files[1]).unwrap();
        assert_eq!(times.take_opened_files(), if times.is_reliable { vec![1] } else { vec![0, 1] });
        times.is_reliable = false;
        assert_eq!(times.take_opened_files(), [0, 1]);
    }
}
