//! The memory mappings of a process on Linux.

use std::fs;
use std::ops::Range;
use std::path::Path;

use camino::Utf8Path;

#[derive(Clone, Debug)]
pub struct MemoryRegion {
    pub addresses: Range<u64>,
    pub is_writable: bool,
    /// The channel, which is the only shared mapping.
    pub is_shared: bool,
    /// The kernel updates it with the time.
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    pub is_volatile: bool,
}

/// `directory` is in `/proc`. `None` if the process shares memory other than `counter_file`, since another process
/// could change it.
pub fn list_memory_regions(directory: &Path, counter_file: Option<&Utf8Path>) -> Option<Vec<MemoryRegion>> {
    let parse_line = |line: &str| {
        let (range, details) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let region = MemoryRegion {
            addresses: parse_hexadecimal(start)?..parse_hexadecimal(end)?,
            is_writable: details.get(1..2)? == "w",
            is_shared: details.get(3..4)? == "s",
            is_volatile: details.contains(" [vvar"),
        };
        (!region.is_shared || counter_file.is_some_and(|path| line.ends_with(path.as_str()))).then_some(region)
    };
    fs::read_to_string(directory.join("maps")).ok()?.lines().map(parse_line).collect()
}

pub fn parse_hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}
