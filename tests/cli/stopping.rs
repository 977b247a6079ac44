//! Runs that end early.

use crate::processes::SpawnedCommand;
use crate::support::{Project, find_mutant};

/// While the file that `HOLD` names exists, a mutant of `over` makes its test say so and wait.
const HELD: &str = r#"
pub fn over(n: u32) -> bool { n > 1 }
pub fn unreached(n: u32) -> bool { n < 5 }
#[test]
fn edge() {
    let hold = std::path::PathBuf::from(std::env::var_os("HOLD").unwrap());
    while over(1) && hold.exists() {
        std::fs::write(hold.with_extension("waiting"), "").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    assert!(!over(1));
}
"#;

fn held(project: &Project, args: &[&str]) -> std::process::Command {
    project.write_file(project.get_sibling_path("hold"), "");
    let mut command = project.create_tool_command(&[&["--operators", "boundary", "--timeout", "800"], args].concat());
    command.env("HOLD", project.get_sibling_path("hold"));
    command
}

#[test]
fn fail_fast_stops_at_the_first_survivor() {
    let project = Project::from_library(HELD);
    SpawnedCommand::new(&mut held(&project, &["--fail-fast"]))
        .wait_for_exit()
        .assert_exit_code(2)
        .assert_output_contains("--fail-fast");
    let report = project.read_report();
    assert_eq!(report["status"], "interrupted");
    assert_eq!(find_mutant(&report, "<", "<=")["outcome"], "survived");
    assert_eq!(find_mutant(&report, ">", ">=")["outcome"], "untested");
}

#[test]
fn max_time_stops_the_run_and_goes_through_the_gates() {
    let project = Project::from_library(HELD);
    SpawnedCommand::new(&mut held(&project, &["--max-time", "2", "--re", "over"]))
        .wait_for_exit()
        .assert_exit_code(8)
        .assert_output_contains("--max-time");
    let report = project.read_report();
    assert_eq!(report["status"], "interrupted");
    assert_eq!(find_mutant(&report, ">", ">=")["outcome"], "untested");
}

#[test]
fn max_time_ends_a_run_that_is_blocked_on_its_input() {
    let project = Project::from_library(HELD);
    let mut command = project.create_tool_command(&["--max-time", "1", "--in-diff", "-"]);
    let mut tool = SpawnedCommand::new(command.stdin(std::process::Stdio::piped()));
    let _open_input = tool.child.stdin.take();
    tool.wait_for_exit().assert_exit_code(8).assert_output_contains("--max-time");
    assert_eq!(project.read_report()["status"], "interrupted");
}

#[cfg(unix)]
mod signals {
    use std::fs;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;
    use std::time::Duration;

    use nix::sys::signal::{self, SigHandler, Signal};
    use nix::unistd::Pid;

    use super::*;

    fn send(tool: &SpawnedCommand, signal: Signal) {
        signal::kill(Pid::from_raw(tool.child.id() as i32), signal).unwrap();
    }

    fn start_and_hold(project: &Project, args: &[&str], on_hangup: SigHandler) -> SpawnedCommand {
        let mut command = held(project, args);
        // SAFETY: `signal` is safe between fork and exec, and is given no handler to run.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(move || Ok(signal::signal(Signal::SIGHUP, on_hangup).map(drop)?))
        };
        let mut tool = SpawnedCommand::new(&mut command);
        tool.wait_until(|| project.get_sibling_path("hold.waiting").exists());
        tool
    }

    #[track_caller]
    fn check_interruption(signal: Signal, args: &[&str]) {
        let project = Project::from_library(HELD);
        let mut tool = start_and_hold(&project, args, SigHandler::SigDfl);
        send(&tool, signal);
        tool.wait_for_exit().assert_exit_code(130).assert_output_contains("interrupted by a signal");
        assert_eq!(tool.list_leaked_processes(Duration::ZERO), [""; 0]);
        let report = project.read_report();
        assert_eq!(report["status"], "interrupted");
        assert_eq!(find_mutant(&report, ">", ">=")["outcome"], "untested");
    }

    #[test]
    fn a_rebuilt_kill_stands_once_the_tests_have_passed_again() {
        let comparisons = "pub fn small(n: u32) -> bool { n <= 1 }\npub fn large(n: u32) -> bool { n >= 9 }\n";
        let project = Project::from_library(&format!("{comparisons}{HELD}"));
        let mutants = project.run_tool(&["list", "--json", "--operators", "boundary"]).parse_json();
        let mut mutants: Vec<_> = mutants.as_array().unwrap().iter().collect();
        // In the order of testing: the first is killed, two survive, and the test waits with the last.
        mutants.sort_by_key(|mutant| mutant["id"].as_str());
        let format_detection = |index: usize| match mutants[index]["function"].as_str().unwrap() {
            "small" => "!small(1)",
            "large" => "!large(9)",
            "over" => "over(1)",
            _ => "unreached(5)",
        };
        let (first, last) = (format_detection(0), format_detection(3));
        let test = HELD.replace("while over(1)", &format!("while {last}")).replace("!over(1)", &format!("!{first}"));
        project.write_file("src/lib.rs", format!("{comparisons}{test}"));
        let mut tool = start_and_hold(&project, &["--engine", "rebuild", "-j", "1"], SigHandler::SigDfl);
        send(&tool, Signal::SIGINT);
        tool.wait_for_exit().assert_exit_code(130);
        assert_eq!(project.read_report()["summary"]["killed"], 1);
    }

    #[test]
    fn sigint_leaves_a_partial_report_and_no_process() {
        check_interruption(Signal::SIGINT, &[]);
    }

    #[test]
    fn sigterm_leaves_a_partial_report_and_no_process() {
        check_interruption(Signal::SIGTERM, &["--engine", "rebuild"]);
    }

    #[test]
    fn sighup_leaves_a_partial_report_and_no_process() {
        check_interruption(Signal::SIGHUP, &[]);
    }

    #[test]
    fn under_nohup_a_hangup_changes_nothing() {
        let project = Project::from_library(HELD);
        let mut tool = start_and_hold(&project, &[], SigHandler::SigIgn);
        send(&tool, Signal::SIGHUP);
        fs::remove_file(project.get_sibling_path("hold")).unwrap();
        tool.wait_for_exit().assert_exit_code(2).assert_output_contains("1 killed");
    }

    #[test]
    fn a_signal_ends_a_run_that_is_waiting_for_its_diff() {
        let project = Project::from_library(HELD);
        let mut tool = SpawnedCommand::new(project.create_tool_command(&["--in-diff", "-"]).stdin(Stdio::piped()));
        // More than a pipe holds, so that this returns only once the tool is reading.
        let mut input = tool.child.stdin.take().unwrap();
        std::io::Write::write_all(&mut input, &vec![b'\n'; 4 << 20]).unwrap();
        send(&tool, Signal::SIGTERM);
        tool.wait_for_exit().assert_exit_code(130);
        assert_eq!(project.read_report()["status"], "interrupted");
    }

    #[test]
    fn after_sigkill_no_test_lives_on_and_the_next_run_is_right() {
        for engine in ["auto", "rebuild"] {
            let project = Project::from_library(HELD);
            let mut tool = start_and_hold(&project, &["--engine", engine], SigHandler::SigDfl);
            send(&tool, Signal::SIGKILL);
            assert_eq!(tool.wait_for_exit().code, None);
            assert_eq!(tool.list_leaked_processes(Duration::from_secs(30)), [""; 0], "{engine}");
            assert_eq!(project.read_report()["status"], "interrupted");

            let mut next = held(&project, &["--engine", engine, "--iterate"]);
            fs::remove_file(project.get_sibling_path("hold")).unwrap();
            SpawnedCommand::new(&mut next).wait_for_exit().assert_exit_code(2);
            let report = project.read_report();
            assert_eq!(find_mutant(&report, ">", ">=")["outcome"], "killed");
            assert_eq!(find_mutant(&report, "<", "<=")["outcome"], "survived");
        }
    }
}
