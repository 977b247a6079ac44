//! The system calls that connect to the channel on Unix. Paths are C strings.

use core::sync::atomic::AtomicU32;

use crate::protocol::{CHANNEL_VARIABLE, SUPERVISOR_ID_RESOURCE};

const O_RDWR: i32 = 2;
const SEEK_END: i32 = 2;
const PROT_READ_WRITE: i32 = 3;
const MAP_SHARED: i32 = 1;
const F_OK: i32 = 0;
const STDERR: i32 = 2;

extern "C" {
    fn getenv(name: *const u8) -> *const u8;
    fn getrlimit(resource: i32, limits: *mut usize) -> i32;
    fn open(path: *const u8, flags: i32, ...) -> i32;
    fn lseek(file: i32, offset: isize, whence: i32) -> isize;
    fn mmap(address: *mut u8, length: usize, protection: i32, flags: i32, file: i32, offset: isize) -> *mut u8;
    fn close(file: i32) -> i32;
    fn mkdir(path: *const u8, mode: u32) -> i32;
    fn access(path: *const u8, mode: i32) -> i32;
    fn write(file: i32, buffer: *const u8, length: usize) -> isize;
    fn abort() -> !;
}

pub unsafe fn map_file_from_environment() -> Option<&'static [AtomicU32]> {
    let path = getenv(CHANNEL_VARIABLE.as_ptr());
    if path.is_null() { None } else { map_file(path) }
}

pub unsafe fn map_file(path: *const u8) -> Option<&'static [AtomicU32]> {
    let file = open(path, O_RDWR);
    if file < 0 {
        return None;
    }
    let length = lseek(file, 0, SEEK_END) as usize;
    let mapping = mmap(core::ptr::null_mut(), length, PROT_READ_WRITE, MAP_SHARED, file, 0);
    close(file);
    (mapping as isize != -1).then(|| core::slice::from_raw_parts(mapping.cast(), length / 4))
}

/// The soft limit that holds the supervisor's id.
pub unsafe fn get_inherited_limit() -> u32 {
    // Large enough for two 64-bit limits on a 32-bit system.
    let mut limits = [0; 4];
    getrlimit(SUPERVISOR_ID_RESOURCE, limits.as_mut_ptr());
    limits[0] as u32
}

/// Returns whether the directory exists afterwards.
pub unsafe fn create_directory(path: *const u8) -> bool {
    mkdir(path, 0o755) == 0 || access(path, F_OK) == 0
}

pub unsafe fn abort_process() {
    let message = "cargo-mutate: this process cannot open the file that names the active mutant\n";
    write(STDERR, message.as_ptr(), message.len());
    abort()
}
