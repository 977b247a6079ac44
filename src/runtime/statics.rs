//! Compares the root test process's statics, environment and current directory between its start and its exit.
//! `executor/schemata/statics.rs` lists the statics.

use core::ffi::c_void;
use core::ptr::{addr_of, null};
use core::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

use crate::channel::Channel;
use crate::protocol::*;

extern "C" {
    fn __cxa_atexit(handler: extern "C" fn(*const c_void), argument: *const c_void, library: *const c_void) -> i32;
    fn getpid() -> i32;
    fn getcwd(buffer: *mut u8, size: usize) -> *const u8;
    fn strlen(text: *const u8) -> usize;
    #[cfg(target_vendor = "apple")]
    fn _NSGetEnviron() -> *const *const *const u8;
    #[cfg(not(target_vendor = "apple"))]
    static mut environ: *const *const u8;
}

// The tool finds these two by name. They are in different sections, so their distance varies between binaries.
#[used]
static ANCHOR: AtomicU32 = AtomicU32::new(1);
#[used]
static WATCHED_PROCESS_ID: AtomicI32 = AtomicI32::new(0);

/// Runs after the fork server's constructor, and so once in each fork.
#[used]
#[cfg_attr(target_vendor = "apple", link_section = "__DATA,__mod_init_func")]
#[cfg_attr(not(target_vendor = "apple"), link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = start_watching;

/// Also connects to the channel before `main` can drop its privileges or exhaust its file descriptors.
extern "C" fn start_watching() {
    let Some(channel) = Channel::open_mapping().filter(|channel| channel.0.len() >= HEADER_WORDS) else { return };
    let (state, fingerprint) = (&channel.0[STATICS_STATE_WORD], &channel.0[STATICS_FINGERPRINT_WORD]);
    let distance = (addr_of!(WATCHED_PROCESS_ID) as usize).wrapping_sub(addr_of!(ANCHOR) as usize);
    // The root process claims the table before it can spawn a child.
    if fingerprint.load(Relaxed) == distance as u32
        && state.compare_exchange(STATICS_REQUESTED, STATICS_CLAIMED, Relaxed, Relaxed).is_ok()
    {
        toggle_hashes(channel);
        // SAFETY: the handler ignores its argument. Unlike `atexit`, this needs no `__dso_handle`.
        unsafe {
            WATCHED_PROCESS_ID.store(getpid(), Relaxed);
            __cxa_atexit(finish_watching, null(), null());
        }
    }
}

extern "C" fn finish_watching(_: *const c_void) {
    // SAFETY: `getpid` has no preconditions. A child that forks without `exec` inherits this handler.
    if WATCHED_PROCESS_ID.load(Relaxed) == unsafe { getpid() } {
        if let Some(channel) = Channel::get_instance().filter(|channel| channel.0.len() >= HEADER_WORDS) {
            toggle_hashes(channel);
            channel.0[STATICS_STATE_WORD].store(STATICS_COMPARED, Relaxed);
        }
    }
}

/// XORs the hash of each entry's current value into the entry, so two calls leave zero for an unchanged value.
fn toggle_hashes(Channel(words): Channel) {
    let read_word = |index| words.get(index).map_or(0, |word: &AtomicU32| word.load(Relaxed) as usize);
    let table = words.get(read_word(STATICS_START_WORD)..).unwrap_or_default();
    for (index, entry) in table.chunks_exact(STATIC_ENTRY_WORDS).take(read_word(STATICS_COUNT_WORD)).enumerate() {
        let address = (addr_of!(ANCHOR) as usize).wrapping_add_signed(entry[0].load(Relaxed) as i32 as isize);
        // SAFETY: the table describes the writable sections of this binary.
        let hash = unsafe {
            match index {
                0 => hash_environment(),
                1 => hash_current_directory(),
                _ => hash_memory(address as *const u8, entry[1].load(Relaxed) as usize),
            }
        };
        entry[2].store(entry[2].load(Relaxed) ^ hash as u32, Relaxed);
        entry[3].store(entry[3].load(Relaxed) ^ (hash >> 32) as u32, Relaxed);
    }
}

/// Independent of the order of the variables, which changes if one is removed and restored.
unsafe fn hash_environment() -> u64 {
    #[cfg(target_vendor = "apple")]
    let mut variable = *_NSGetEnviron();
    #[cfg(not(target_vendor = "apple"))]
    let mut variable = environ;
    let mut sum = 0u64;
    while !variable.is_null() && !(*variable).is_null() {
        sum = sum.wrapping_add(hash_memory(*variable, strlen(*variable)));
        variable = variable.add(1);
    }
    sum
}

unsafe fn hash_current_directory() -> u64 {
    let mut buffer = [0; 4096];
    let path = getcwd(buffer.as_mut_ptr(), buffer.len());
    if path.is_null() { 0 } else { hash_memory(path, strlen(path)) }
}

#[inline(never)]
unsafe fn hash_memory(start: *const u8, size: usize) -> u64 {
    // Each step is a bijection of `hash`, so a change to one word always changes the result.
    let mix_word = |hash: u64, word: u64| {
        let product = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (product ^ (product >> 32)).wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(32)
    };
    let hash = (0..size / 8).fold(1, |hash, index| mix_word(hash, start.cast::<u64>().add(index).read_unaligned()));
    (size / 8 * 8..size).fold(hash, |hash, index| mix_word(hash, start.add(index).read().into()))
}
