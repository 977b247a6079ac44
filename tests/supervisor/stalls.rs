use std::io::Write;
use std::net::TcpListener;
use std::thread;
use std::time::Duration;

use camino::Utf8Path;
use cargo_mutate::model::resources::{ExceededLimit, ProcessStatus, ResourceLimits};
use cargo_mutate::process::{CommandSpec, Job, WriteProtection};

use crate::support::{compile_program, create_limits, spawn_supervisor};

#[test]
fn job_is_ended_early_only_if_its_threads_wait_for_each_other() {
    let directory = tempfile::tempdir().unwrap();
    let path = Utf8Path::from_path(directory.path()).unwrap();
    compile_program("testdata/programs/stalls.rs", path, &[]);
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut stream in server.incoming().flatten() {
            thread::sleep(Duration::from_millis(300));
            let _ = stream.write_all(&[0]);
        }
    });
    let mut supervisor = spawn_supervisor(&WriteProtection::default());
    let mut run_wait = |name: &str| {
        let mut command = CommandSpec::new(path.join("stalls"), path);
        command.add_args([name, &address]);
        let limits = ResourceLimits { stall: Some(Duration::from_millis(20)), ..create_limits() };
        supervisor.run_job(Job { command, limits }, &|| false).unwrap().status
    };
    for name in ["polls_own_sockets", "reads_on_two_threads", "accepts", "waits_for_stalled_child"] {
        assert_eq!(run_wait(name), ProcessStatus::Exceeded(ExceededLimit::Deadlock), "{name}");
    }
    for name in ["reads", "polls_server", "polls_with_timeout", "reads_with_timeout", "reads_from_sleeping_thread"] {
        assert_eq!(run_wait(name), ProcessStatus::Passed, "{name}");
    }
}
