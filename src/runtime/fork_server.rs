//! Makes a test binary wait before any of its own code has run, and fork itself for each run of tests.
//! Loading a binary is half the cost of a small test. `process/fork_server.rs` is the client.

use core::mem::MaybeUninit;
use core::ptr::{addr_of_mut, null, null_mut};

use crate::protocol::*;

#[cfg(target_arch = "x86_64")]
const SYSTEM_CALLS: (isize, isize, isize) = (56, 274, 273);
#[cfg(target_arch = "aarch64")]
const SYSTEM_CALLS: (isize, isize, isize) = (220, 100, 99);
const CLONE: isize = SYSTEM_CALLS.0;
const GET_ROBUST_LIST: isize = SYSTEM_CALLS.1;
const SET_ROBUST_LIST: isize = SYSTEM_CALLS.2;

const SIGCHLD: usize = 17;
const CLONE_PARENT: usize = 0x8000;
const CLONE_CHILD_CLEARTID: usize = 0x20_0000;
const CLONE_CHILD_SETTID: usize = 0x100_0000;
const PR_GET_TID_ADDRESS: i32 = 40;
const MSG_WAITALL: i32 = 0x100;
const SHUT_RDWR: i32 = 2;
const STDIN: i32 = 0;

extern "C" {
    fn getenv(name: *const u8) -> *const u8;
    fn putenv(assignment: *const u8) -> i32;
    fn unsetenv(name: *const u8) -> i32;
    fn strlen(text: *const u8) -> usize;
    fn prctl(option: i32, ...) -> i32;
    fn syscall(number: isize, ...) -> isize;
    fn recv(socket: i32, buffer: *mut u8, length: usize, flags: i32) -> isize;
    fn send(socket: i32, buffer: *const u8, length: usize, flags: i32) -> isize;
    fn shutdown(socket: i32, how: i32) -> i32;
    fn getsid(process: i32) -> i32;
    fn getpid() -> i32;
    fn setpgid(process: i32, group: i32) -> i32;
    fn chdir(path: *const u8) -> i32;
    fn close(file: i32) -> i32;
    fn open(path: *const u8, flags: i32, ...) -> i32;
    fn _exit(code: i32) -> !;
}

/// Glibc passes the program's arguments to these, in the order of their priorities.
#[used]
#[link_section = ".init_array.00000"]
static CONSTRUCTOR: unsafe extern "C" fn(i32, *mut *const u8) = serve_if_requested;

/// A fork's arguments and variables point into this.
static mut REQUEST: MaybeUninit<[u8; u16::MAX as usize]> = MaybeUninit::uninit();

/// Returns only in a fork, or if this process is not a fork server.
unsafe extern "C" fn serve_if_requested(_count: i32, args: *mut *const u8) {
    if getenv(FORK_SERVER_VARIABLE.as_ptr()).is_null() {
        return;
    }
    unsetenv(FORK_SERVER_VARIABLE.as_ptr());
    // This is what `fork` does, except that the fork becomes the supervisor's child, as a fresh process would.
    let flags = SIGCHLD | CLONE_PARENT | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    let (mut thread_id, mut robust_list, mut robust_list_size) = (null_mut::<i32>(), null_mut::<u8>(), 0usize);
    if prctl(PR_GET_TID_ADDRESS, &mut thread_id) != 0 {
        _exit(1);
    }
    syscall(GET_ROBUST_LIST, 0isize, &mut robust_list, &mut robust_list_size);
    // Joins the process group of the supervisor, which leads the session.
    setpgid(0, getsid(0));
    send_process_id();
    let (request, mut length) = (addr_of_mut!(REQUEST).cast::<u8>(), [0; 2]);
    while receive_exact(length.as_mut_ptr(), 2) && receive_exact(request, u16::from_ne_bytes(length).into()) {
        // The thread id pointer is the fourth argument on x86-64 and the fifth on AArch64; the other is ignored.
        match syscall(CLONE, flags, 0usize, 0usize, thread_id, thread_id) {
            0 => {
                syscall(SET_ROBUST_LIST, robust_list, robust_list_size);
                return apply_request(request, args);
            }
            -1 => break,
            _ => {}
        }
    }
    _exit(0)
}

unsafe fn apply_request(mut entry: *const u8, mut args: *mut *const u8) {
    setpgid(0, 0);
    while *entry != 0 {
        let text = entry.add(1);
        match *entry {
            ARGUMENT_TAG => {
                args = args.add(1);
                *args = text;
            }
            VARIABLE_TAG => _ = putenv(text),
            DIRECTORY_TAG if chdir(text) == 0 => {}
            // The supervisor receives no id, and spawns a fresh process instead.
            _ => {
                shutdown(STDIN, SHUT_RDWR);
                _exit(1)
            }
        }
        entry = text.add(strlen(text) + 1);
    }
    // `argc` cannot be changed, but the standard library stops at a null.
    *args.add(1) = null();
    // If the supervisor has timed out and closed the socket, SIGPIPE ends this fork here.
    send_process_id();
    close(STDIN);
    open(b"/dev/null\0".as_ptr(), 0);
}

unsafe fn receive_exact(buffer: *mut u8, length: usize) -> bool {
    recv(STDIN, buffer, length, MSG_WAITALL) == length as isize
}

/// Avoids `write`, whose byte count shows that a test uses external state.
unsafe fn send_process_id() {
    send(STDIN, getpid().to_ne_bytes().as_ptr(), 4, 0);
}
