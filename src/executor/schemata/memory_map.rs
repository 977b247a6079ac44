//! Memory-mapped files: the only `unsafe` code outside `process` and `runtime`.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU32;

use memmap2::{Mmap, MmapRaw};

pub fn map_binary(path: impl AsRef<Path>) -> io::Result<Mmap> {
    // SAFETY: nothing writes to a binary once it is linked.
    unsafe { Mmap::map(&File::open(path)?) }
}

/// A file of 32-bit words that other processes read and write concurrently.
pub struct SharedWords(MmapRaw);

impl SharedWords {
    pub fn map_file(file: &File) -> io::Result<Self> {
        MmapRaw::map_raw(file).map(Self)
    }
}

impl std::ops::Deref for SharedWords {
    type Target = [AtomicU32];

    fn deref(&self) -> &[AtomicU32] {
        // SAFETY: the mapping is page-aligned, lives as long as `self`, and is accessed only through atomics.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / size_of::<u32>()) }
    }
}
