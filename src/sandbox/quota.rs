//! Bounds what is copied without evidence that a build or a test needs it.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::cargo_files::is_target_directory;
use crate::workspace::CopyScope;

/// Where an optional entry lies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Region {
    /// In a package, in a directory that holds no source or manifest. Its quota applies to each entry separately.
    Package,
    /// Elsewhere in the repository.
    Repository,
    /// Beside the repository or its ancestors.
    Siblings,
    TargetDirectory,
    /// In the project, if its placeholder has been accessed.
    Required,
    /// The same, outside the project.
    RequiredSiblings,
}

#[derive(Clone, Copy, Default)]
struct Size {
    entry_count: u64,
    byte_count: u64,
}

/// What is left of the quota of each [`Region`].
pub struct Quotas([Size; 6]);

impl Quotas {
    /// Without `can_detect_access`, a test that tolerates a missing file would pass unnoticed, so far more is copied.
    pub fn new(can_detect_access: bool, scope: CopyScope) -> Self {
        let (unlimited, large) = ((u64::MAX, u64::MAX >> 20), (64_000, 1024));
        let limits = match (can_detect_access, scope) {
            (true, CopyScope::Reduced) => [(2000, 128), (500, 8), (0, 0), (100, 4), unlimited, large],
            (true, CopyScope::Full) => [unlimited, (16_000, 256), (0, 0), (100, 4), unlimited, large],
            (false, CopyScope::Reduced) => [unlimited, large, (400, 4), (3200, 128), unlimited, large],
            (false, CopyScope::Full) => [unlimited, unlimited, (12_800, 128), large, unlimited, large],
        };
        Self(limits.map(|(entry_count, mebibytes)| Size { entry_count, byte_count: mebibytes << 20 }))
    }

    /// Whether the tree at `path` fits. It gets half of what is left, so that a large one does not displace all others.
    pub fn try_reserve(&mut self, path: &Path, region: Region) -> bool {
        let (remaining, mut size) = (&mut self.0[region as usize], Size::default());
        if remaining.entry_count < 2 || remaining.entry_count == u64::MAX {
            return remaining.entry_count == u64::MAX;
        }
        let is_counted =
            |it: &DirEntry| it.file_name() != ".git" && !(it.file_type().is_dir() && is_target_directory(it.path()));
        let mut entries = WalkDir::new(path).follow_root_links(false).into_iter().filter_entry(is_counted).flatten();
        let fits_quota = entries.all(|entry| {
            size.entry_count += 1;
            size.byte_count += entry.metadata().map_or(0, |it| if it.is_file() { it.len() } else { 0 });
            size.entry_count <= remaining.entry_count / 2 && size.byte_count <= remaining.byte_count / 2
        });
        if region != Region::Package {
            // Entries that were only counted use the quota too, which bounds the time of the scan.
            remaining.entry_count -= size.entry_count;
            remaining.byte_count -= if fits_quota { size.byte_count } else { 0 };
        }
        fits_quota
    }
}
