//! The file that a worker shares with its tests. It is memory-mapped, so its contents survive a crash.

use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicUsize, Ordering::*};

use crate::protocol::*;
#[cfg(unix)]
use crate::unix as system;
#[cfg(windows)]
use crate::windows as system;

const MAX_PATH_LENGTH: usize = 1024;

/// Null until the process has connected, or failed to.
static MAPPING: AtomicPtr<AtomicU32> = AtomicPtr::new(core::ptr::null_mut());
/// Zero if the connection failed.
static WORD_COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Channel(pub &'static [AtomicU32]);

impl Channel {
    /// Connects on first use. A failure is reported to the tool, since mutants would go unnoticed.
    #[inline]
    pub fn get_instance() -> Option<Self> {
        if MAPPING.load(Acquire).is_null() && Self::open_mapping().is_none() {
            report_connection_failure();
        }
        let (mapping, word_count) = (MAPPING.load(Acquire), WORD_COUNT.load(Relaxed));
        // SAFETY: the mapping has `word_count` words, and is never unmapped.
        (word_count > 0).then(|| Self(unsafe { core::slice::from_raw_parts(mapping, word_count) }))
    }

    /// Threads that race here map the same file more than once, which is harmless.
    #[cold]
    pub fn open_mapping() -> Option<Self> {
        // SAFETY: `format_path` returns a C string.
        let words = unsafe {
            system::map_file_from_environment().or_else(|| {
                let id = system::get_inherited_limit().checked_sub(SUPERVISOR_ID_BASE)?;
                let get_digit = |index| b"0123456789abcdef"[(id >> (28 - 4 * index)) as usize % 16];
                system::map_file(format_path(&core::array::from_fn::<_, 8, _>(get_digit))?.as_ptr())
            })
        }?;
        WORD_COUNT.store(words.len(), Relaxed);
        MAPPING.store(words.as_ptr().cast_mut(), Release);
        Some(Self(words))
    }

    pub fn get_active_switch(self) -> u32 {
        self.0.get(ACTIVE_WORD).map_or(OFF, |word| word.load(Relaxed))
    }

    /// Concurrent increments may be lost, but a count above zero never returns to zero.
    pub fn count_active_hit(self) {
        if let Some(word) = self.0.get(ACTIVE_HITS_WORD) {
            if let Some(count) = word.load(Relaxed).checked_add(1) {
                word.store(count, Relaxed);
            }
        }
    }

    pub fn record_hit(self, switch: u32) {
        if let Some(word) = self.0.get(HEADER_WORDS + 2 * switch as usize) {
            let count = word.load(Relaxed);
            if count < MAX_RECORDED_HITS {
                word.store(count + 1, Relaxed);
            }
        }
    }

    pub fn has_hits(self, switch: u32) -> bool {
        self.0.get(HEADER_WORDS + 2 * switch as usize).is_some_and(|word| word.load(Relaxed) > 0)
    }

    pub fn is_tracing(self) -> bool {
        self.0.get(TRACE_WORD).is_some_and(|word| word.load(Relaxed) != 0)
    }

    /// The next entry of the operand log, unless that is full or `switch` has exceeded [`MAX_LOGGED_HITS`].
    pub fn reserve_log_entry(self, switch: u32) -> Option<&'static [AtomicU32]> {
        let (hit_count, start) = (self.0.get(HEADER_WORDS + 2 * switch as usize)?, self.0.get(LOG_START_WORD)?);
        if hit_count.load(Relaxed) > MAX_LOGGED_HITS || start.load(Relaxed) == 0 {
            return None;
        }
        let index = self.0.get(LOG_COUNT_WORD)?.fetch_add(1, Relaxed) as usize;
        let offset = (index < LOG_CAPACITY).then(|| start.load(Relaxed) as usize + index * LOG_ENTRY_WORDS)?;
        self.0.get(offset..offset + LOG_ENTRY_WORDS)
    }

    /// Writes only once, so that the state of a loop can still repeat.
    pub fn record_entry(self, mark: u32) {
        let start = self.0.get(ENTRIES_START_WORD).map(|word| word.load(Relaxed) as usize);
        if let Some(word) = start.and_then(|start| self.0.get(start + mark as usize / 32)) {
            if word.load(Relaxed) & 1 << (mark % 32) == 0 {
                word.fetch_or(1 << (mark % 32), Relaxed);
            }
        }
    }

    pub fn get_observed_values(self, switch: u32) -> u8 {
        self.0.get(HEADER_WORDS + 2 * switch as usize + 1).map_or(0, |word| word.load(Relaxed) as u8)
    }

    pub fn add_observed_values(self, switch: u32, bits: u8) {
        if let Some(word) = self.0.get(HEADER_WORDS + 2 * switch as usize + 1) {
            if u32::from(bits) & !word.load(Relaxed) != 0 {
                word.fetch_or(bits.into(), Relaxed);
            }
        }
    }
}

/// A process that cannot create the marker either, as in a container or under another user, aborts.
#[cold]
fn report_connection_failure() {
    if let Some(marker) = format_path(CONNECTION_FAILURE_MARKER.as_bytes()) {
        // SAFETY: `marker` is a C string.
        unsafe {
            if !system::create_directory(marker.as_ptr()) {
                system::abort_process();
            }
        }
    }
    let dangling = core::ptr::NonNull::dangling().as_ptr();
    let _ = MAPPING.compare_exchange(core::ptr::null_mut(), dangling, Release, Relaxed);
}

/// The path of `name` in the directory of channels, as a C string.
fn format_path(name: &[u8]) -> Option<[u8; MAX_PATH_LENGTH + 1]> {
    let directory = option_env!("CARGO_MUTATE_CHANNELS")?.as_bytes();
    let mut path = [0; MAX_PATH_LENGTH + 1];
    let bytes = directory.iter().chain(b"/").chain(name);
    path.iter_mut().take(MAX_PATH_LENGTH).zip(bytes).for_each(|(target, byte)| *target = *byte);
    Some(path)
}
