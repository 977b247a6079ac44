use std::collections::HashSet;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_mutate::executor::schemata::channel::{Channel, SwitchMode};
use cargo_mutate::executor::schemata::statics::StaticTable;
use cargo_mutate::model::resources::ProcessStatus;
use cargo_mutate::model::statics::StaticChanges;
use cargo_mutate::process::{CommandSpec, Supervisor, WriteProtection};
use tempfile::TempDir;

use crate::support::{compile_program, compile_runtime, run_command, spawn_supervisor};

struct Fixture {
    directory: TempDir,
    binary: Utf8PathBuf,
    table: StaticTable,
    supervisor: Supervisor,
    channel: Channel,
}

impl Fixture {
    fn new(rustc_args: &[&str]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = Utf8Path::from_path(directory.path()).unwrap();
        compile_runtime(path);
        compile_program("testdata/programs/dependency.rs", path, &["--crate-type=rlib"]);
        let args = [&["--test", "--extern=__mutate", "--extern=dependency"], rustc_args].concat();
        compile_program("testdata/programs/statics.rs", path, &args);
        let binary = path.join("statics");
        let table = StaticTable::read_binary(&binary, &HashSet::from(["statics".into()])).unwrap();
        let supervisor = spawn_supervisor(&WriteProtection::default());
        let channel = Channel::new(path, supervisor.get_process_id(), 1, 0).unwrap();
        Self { directory, binary, table, supervisor, channel }
    }

    fn create_command(&mut self, test: &str, mode: SwitchMode) -> CommandSpec {
        let mut command = CommandSpec::new(self.binary.as_str(), self.binary.parent().unwrap());
        // Printing a backtrace changes statics of the standard library's own dependencies.
        command.set_env("RUST_BACKTRACE", "0");
        self.channel.connect_command(command.add_args(["--exact", test]), mode);
        self.channel.watch_statics(&self.table).unwrap();
        command
    }

    fn observe_changes(&mut self, test: &str, mode: SwitchMode, layout: Option<u32>) -> StaticChanges {
        let command = CommandSpec { layout, ..self.create_command(test, mode) };
        run_command(&mut self.supervisor, command);
        self.channel.read_static_changes(&self.table)
    }
}

#[test]
fn changed_statics_are_observed_in_spawned_and_forked_processes() {
    for rustc_args in [&[][..], &["-O", "-Csymbol-mangling-version=v0"]] {
        let mut fixture = Fixture::new(rustc_args);
        for layout in [None, Some(0)] {
            for (test, mode, expected_names, expected_dependency_count) in [
                ("restores_state", SwitchMode::Recording, &[][..], 0),
                ("panics", SwitchMode::Off, &[], 0),
                ("changes_statics", SwitchMode::Recording, &["statics::DEPTH", "statics::NAMES"], 0),
                ("changes_statics_in_child", SwitchMode::Recording, &[], 0),
                ("changes_static_if_mutated", SwitchMode::On(0), &["statics::DEPTH"], 0),
                ("changes_static_if_mutated", SwitchMode::Recording, &[], 0),
                ("changes_dependency", SwitchMode::Off, &["dependency::COUNTER"], 1),
                ("changes_environment", SwitchMode::Off, &["environment variables"], 0),
                ("changes_directory", SwitchMode::Off, &["current directory"], 0),
            ] {
                let changes = fixture.observe_changes(test, mode, layout);
                let mut names = fixture.table.list_changed_names(&changes);
                names.sort_unstable();
                assert_eq!(names, expected_names, "{test}, {rustc_args:?}");
                let StaticChanges::Observed { dependencies, .. } = changes else { panic!("{test}: {changes:?}") };
                assert_eq!(dependencies.count_ones(..), expected_dependency_count, "{test}");
            }
            let changes = fixture.observe_changes("changes_nested_static", SwitchMode::Off, layout);
            assert!(matches!(changes, StaticChanges::Observed { workspace, .. } if workspace.count_ones(..) == 1));
            assert_eq!(fixture.observe_changes("aborts", SwitchMode::Off, layout), StaticChanges::Unknown);
        }
    }
}

#[test]
fn changes_are_unknown_in_a_stripped_binary() {
    let changes = Fixture::new(&["-Cstrip=symbols"]).observe_changes("changes_statics", SwitchMode::Off, None);
    assert_eq!(changes, StaticChanges::Unknown);
}

#[test]
fn binary_without_the_runtime_is_not_instrumented() {
    let table = StaticTable::read_binary(env!("CARGO_BIN_EXE_cargo-mutate").into(), &HashSet::new()).unwrap();
    assert!(matches!(table, StaticTable::NotInstrumented));
}

#[test]
fn process_without_a_channel_is_reported() {
    let mut fixture = Fixture::new(&[]);
    let command = fixture.create_command("runs_mutant_in_child_without_environment", SwitchMode::On(0));
    assert_eq!(run_command(&mut fixture.supervisor, command.clone()).status, ProcessStatus::Passed);
    assert_eq!(fixture.channel.get_active_hit_count(), 1);
    fixture.channel.check_connections().unwrap();

    // Outside the supervisor, the child inherits no id.
    assert!(command.to_command().output().unwrap().status.success());
    fixture.channel.check_connections().unwrap_err();

    // With no directory for the marker either, the process aborts.
    let moved = tempfile::tempdir().unwrap();
    std::fs::rename(fixture.directory.path(), moved.path()).unwrap();
    let mut command = std::process::Command::new(moved.path().join("statics"));
    let output = command.arg("changes_static_if_mutated").output().unwrap();
    assert!(!output.status.success() && String::from_utf8_lossy(&output.stderr).contains("the active mutant"));
}
