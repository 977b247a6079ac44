//! `show`, and `browse` in a real terminal.

use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::diagnosis::find_survivor;
use crate::support::{Project, Run, TOOL, find_mutant};

const SOURCE: &str = "pub fn adult(age: u32) -> bool {
    age >= 18 // \u{1b}[2J
}

pub fn unused() -> bool {
    adult(std::process::id())
}

#[test]
fn thirty() {
    assert!(adult(30) && !adult(3), \"wrong age\");
}
";

/// A project after a run, and the id of its `boundary` survivor.
fn create_tested_project() -> (Project, String) {
    let project = Project::from_library(SOURCE);
    project.run_tool(&["--operators", "body,boundary,comparison", "--lib", "--", "--skip", "a b"]).assert_exit_code(2);
    let id = find_survivor(&project.read_report(), "adult", "boundary")["id"].as_str().unwrap().to_owned();
    (project, id)
}

#[test]
fn show_gives_the_patch_diagnosis_tests_note_and_rerun_command() {
    let (project, id) = create_tested_project();
    project.run_tool(&["note", &id, "see \u{1b}[31m the law"]).assert_exit_code(0);
    (project.run_tool(&["show", &id[..6]]).assert_exit_code(0))
        .assert_output_contains("- age >= 18 // \\u{1b}[2J\n  + age > 18")
        .assert_output_contains("survived (untested-boundary)")
        .assert_output_contains("none with `age` equal to 18")
        .assert_output_contains("Reached by  thirty")
        .assert_output_contains("the law")
        .assert_output_contains(&format!("cargo mutate --mutant {id}"))
        .assert_output_contains("--lib --output target/mutate/rerun -- --skip 'a b'")
        .assert_output_excludes("\u{1b}");
    let report = project.read_report();
    project
        .run_tool(&["show", find_mutant(&report, ">=", "<")["id"].as_str().unwrap()])
        .assert_output_contains("Killed by   thirty")
        .assert_output_contains("wrong age");
    project.run_tool(&["show", "nothing"]).assert_exit_code(1).assert_output_contains("nothing");
    project.run_tool(&["browse"]).assert_exit_code(1).assert_output_contains("needs a terminal");
}

#[test]
fn show_without_a_report_says_to_run_first() {
    Project::from_library(SOURCE)
        .run_tool(&["show", "abc"])
        .assert_exit_code(1)
        .assert_output_contains("run `cargo mutate` first");
}

/// A shell in a tmux server of its own.
struct Terminal<'a>(&'a Project);

impl<'a> Terminal<'a> {
    fn start_browse(project: &'a Project, environment: &str) -> Self {
        let terminal = Self(project);
        terminal.run_tmux(&["new-session", "-d", "-x", "120", "-y", "32", "sh"]).assert_exit_code(0);
        terminal.send_keys(&[&format!("{environment} '{TOOL}' browse; echo ended $?"), "Enter"], "Survivor 1 of 3");
        terminal
    }

    fn run_tmux(&self, arguments: &[&str]) -> Run {
        let socket = self.0.get_sibling_path("tmux");
        Run::from_command(
            self.0.create_program_command("tmux").args(["-u", "-f", "/dev/null", "-S"]).arg(socket).args(arguments),
        )
    }

    /// Presses keys, and returns the screen once it shows `expected`.
    #[track_caller]
    fn send_keys(&self, keys: &[&str], expected: &str) -> Run {
        self.run_tmux(&[&["send-keys"], keys].concat()).assert_exit_code(0);
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let screen = self.run_tmux(&["capture-pane", "-p"]);
            if screen.stdout.contains(expected) || Instant::now() > deadline {
                return screen.assert_output_contains(expected);
            }
            sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.run_tmux(&["kill-server"]);
    }
}

#[test]
#[ignore = "needs tmux"]
fn browse_walks_notes_and_accepts_survivors() {
    let (project, id) = create_tested_project();
    let terminal = Terminal::start_browse(&project, "VISUAL= EDITOR=");
    terminal.send_keys(&["j"], "Survivor 2 of 3");
    terminal.send_keys(&["g"], "Survivor 1 of 3");
    terminal
        .send_keys(&["l"], "untested-boundary")
        .assert_output_contains("+     age > 18")
        .assert_output_contains("2 -     age >= 18 // \\u{1b}[2J");
    terminal.send_keys(&["e"], "set VISUAL or EDITOR");
    terminal.send_keys(&["n", "ask légal!", "BSpace", "Enter"], "Note        ask légal");
    terminal.send_keys(&["a", "Enter"], "Say why");
    terminal.send_keys(&["never 18", "Enter"], "Accepted    never 18");
    for (width, height) in [("9", "3"), ("120", "32")] {
        terminal.run_tmux(&["resize-window", "-x", width, "-y", height]).assert_exit_code(0);
        terminal.send_keys(&["d", "u", "u"], if width == "9" { "j/k" } else { "q quit" });
    }
    terminal.send_keys(&["q"], "ended 0");

    assert_eq!(project.read_report()["summary"]["accepted"], 1);
    project.run_tool(&["--mutant", &id]).assert_exit_code(0);
    project.run_tool(&["show", &id]).assert_output_contains("ask légal\n").assert_output_contains("never 18");
}

#[test]
#[ignore = "needs tmux"]
fn browse_opens_the_editor_at_the_line_and_reruns_without_touching_the_report() {
    let (project, _) = create_tested_project();
    let before = project.read_file(project.get_output_path("report.json"));
    project.write_file(
        "my editor.sh",
        r##"echo "$@" > ../opened; echo "#[test] fn eighteen() { assert!(adult(18)); }" >> "$2""##,
    );
    let terminal = Terminal::start_browse(&project, r#"EDITOR=false VISUAL="sh 'my editor.sh'""#);
    terminal.send_keys(&["G", "r"], "It still survives.");
    terminal.send_keys(&["k"], "Survivor 2 of 3");
    terminal.send_keys(&["j", "e"], "Survivor 3 of 3");
    terminal.send_keys(&["r"], "Now killed by eighteen").assert_output_contains("✓");
    terminal.send_keys(&["q"], "ended 0");
    assert_eq!(
        project.read_file(project.get_sibling_path("opened")).trim(),
        format!("+2 {}", project.get_path("src/lib.rs").display())
    );
    assert_eq!(project.read_file(project.get_output_path("report.json")), before);
}
