//! The system calls that connect to the channel on Windows. Paths are null-terminated UTF-8.

use core::ptr::{null, null_mut};
use core::sync::atomic::AtomicU32;

use crate::protocol::CHANNEL_VARIABLE;

const MAX_PATH_LENGTH: usize = 1024;
const ERROR_ALREADY_EXISTS: u32 = 183;
const UTF_8: u32 = 65001;
const GENERIC_READ_AND_WRITE: u32 = 0xC000_0000;
const SHARE_ALL: u32 = 7;
const OPEN_EXISTING: u32 = 3;
const PAGE_READWRITE: u32 = 4;
const FILE_MAP_WRITE: u32 = 2;
const BASIC_LIMIT_INFORMATION: i32 = 2;

#[repr(C)]
#[derive(Default)]
struct BasicLimits {
    time_limits: [i64; 2],
    flags: u32,
    working_set: [usize; 2],
    active_processes: u32,
    affinity: usize,
    classes: [u32; 2],
}

#[link(name = "kernel32")]
extern "system" {
    fn GetEnvironmentVariableW(name: *const u16, value: *mut u16, size: u32) -> u32;
    fn QueryInformationJobObject(job: isize, class: i32, buffer: *mut BasicLimits, size: u32, _: *mut u32) -> i32;
    fn MultiByteToWideChar(page: u32, flags: u32, from: *const u8, length: i32, to: *mut u16, size: i32) -> i32;
    fn CreateFileW(path: *const u16, access: u32, share: u32, _: *const u8, creation: u32, _: u32, _: isize) -> isize;
    fn GetFileSize(file: isize, high: *mut u32) -> u32;
    fn CreateFileMappingW(file: isize, _: *const u8, protection: u32, _: u32, _: u32, _: *const u16) -> isize;
    fn MapViewOfFile(mapping: isize, access: u32, _: u32, _: u32, _: usize) -> *mut AtomicU32;
    fn CreateDirectoryW(path: *const u16, _: *const u8) -> i32;
    fn GetLastError() -> u32;
    fn GetCurrentProcess() -> isize;
    fn TerminateProcess(process: isize, code: u32) -> i32;
    fn CloseHandle(handle: isize) -> i32;
}

type WideString = [u16; MAX_PATH_LENGTH + 1];

unsafe fn encode_wide(text: *const u8) -> WideString {
    let mut wide = [0; MAX_PATH_LENGTH + 1];
    MultiByteToWideChar(UTF_8, 0, text, -1, wide.as_mut_ptr(), MAX_PATH_LENGTH as i32);
    wide
}

pub unsafe fn map_file_from_environment() -> Option<&'static [AtomicU32]> {
    let (name, mut path) = (encode_wide(CHANNEL_VARIABLE.as_ptr()), [0; MAX_PATH_LENGTH + 1]);
    GetEnvironmentVariableW(name.as_ptr(), path.as_mut_ptr(), MAX_PATH_LENGTH as u32);
    map_wide_path(&path)
}

pub unsafe fn map_file(path: *const u8) -> Option<&'static [AtomicU32]> {
    map_wide_path(&encode_wide(path))
}

unsafe fn map_wide_path(path: &WideString) -> Option<&'static [AtomicU32]> {
    let file = CreateFileW(path.as_ptr(), GENERIC_READ_AND_WRITE, SHARE_ALL, null(), OPEN_EXISTING, 0, 0);
    if file == -1 {
        return None;
    }
    let length = GetFileSize(file, null_mut()) as usize;
    let mapping = CreateFileMappingW(file, null(), PAGE_READWRITE, 0, 0, null());
    let view = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, 0);
    CloseHandle(mapping);
    CloseHandle(file);
    (!view.is_null()).then(|| core::slice::from_raw_parts(view, length / 4))
}

/// The limit that holds the supervisor's id: the job object's maximum process count.
pub unsafe fn get_inherited_limit() -> u32 {
    let mut limits = BasicLimits::default();
    let size = core::mem::size_of::<BasicLimits>() as u32;
    QueryInformationJobObject(0, BASIC_LIMIT_INFORMATION, &mut limits, size, null_mut());
    limits.active_processes
}

/// Returns whether the directory exists afterwards.
pub unsafe fn create_directory(path: *const u8) -> bool {
    CreateDirectoryW(encode_wide(path).as_ptr(), null()) != 0 || GetLastError() == ERROR_ALREADY_EXISTS
}

pub unsafe fn abort_process() {
    TerminateProcess(GetCurrentProcess(), 3);
}
