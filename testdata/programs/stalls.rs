//! Waits that never end, and similar ones that do. The arguments are the wait's name, and the address of a server.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

const DELAY: Duration = Duration::from_millis(300);

extern "C" {
    fn epoll_create1(flags: i32) -> i32;
    fn epoll_ctl(epoll: i32, operation: i32, file: i32, event: *const [u32; 4]) -> i32;
    fn epoll_wait(epoll: i32, events: *mut [u32; 4], capacity: i32, timeout_millis: i32) -> i32;
}

fn poll_files(files: &[i32], timeout_millis: i32) {
    // SAFETY: the array is at least as large as an event. Both `EPOLL_CTL_ADD` and `EPOLLIN` are 1.
    unsafe {
        let epoll = epoll_create1(0);
        files.iter().for_each(|&file| assert_eq!(epoll_ctl(epoll, 1, file, &[1, 0, 0, 0]), 0));
        assert!(epoll_wait(epoll, &mut [0; 4], 1, timeout_millis) >= 0);
    }
}

fn main() {
    let args: Vec<_> = std::env::args().collect();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let (mut client, (mut server, _)) = (TcpStream::connect(address).unwrap(), listener.accept().unwrap());
    let pair = UnixStream::pair().unwrap();
    let own_files = [listener.as_raw_fd(), client.as_raw_fd(), server.as_raw_fd(), pair.0.as_raw_fd()];
    let connect_to_server = || TcpStream::connect(&args[2]).unwrap();
    match args[1].as_str() {
        "polls_own_sockets" => poll_files(&own_files, -1),
        "reads_on_two_threads" => {
            thread::spawn(move || server.read(&mut [0]));
            client.read_exact(&mut [0]).unwrap();
        }
        "accepts" => _ = listener.accept(),
        "waits_for_stalled_child" => _ = Command::new(&args[0]).args(["reads", &address.to_string()]).status(),

        "reads" => connect_to_server().read_exact(&mut [0]).unwrap(),
        "polls_server" => {
            let stream = connect_to_server();
            poll_files(&[client.as_raw_fd(), stream.as_raw_fd()], -1);
        }
        "polls_with_timeout" => poll_files(&own_files, DELAY.as_millis() as i32),
        "reads_with_timeout" => {
            client.set_read_timeout(Some(DELAY)).unwrap();
            client.read(&mut [0]).unwrap_err();
        }
        "reads_from_sleeping_thread" => {
            thread::spawn(move || (thread::sleep(DELAY), server.write(&[0])));
            client.read_exact(&mut [0]).unwrap();
        }
        name => panic!("no wait is named {name}"),
    }
}
