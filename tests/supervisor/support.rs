use std::process::Command;
use std::time::Duration;

use camino::Utf8Path;
use cargo_mutate::model::resources::{ProcessResult, ResourceLimits};
use cargo_mutate::process::{CommandSpec, Job, Supervisor, WriteProtection};

pub fn spawn_supervisor(protection: &WriteProtection) -> Supervisor {
    Supervisor::spawn_executable(env!("CARGO_BIN_EXE_cargo-mutate").as_ref(), protection).unwrap()
}

pub fn create_limits() -> ResourceLimits {
    ResourceLimits {
        cpu: Duration::from_secs(10),
        idle: Duration::from_secs(60),
        wall: Duration::from_secs(600),
        memory: 2 << 30,
        output: 1 << 20,
        processes: 100,
        loops: None,
        stall: None,
    }
}

pub fn run_command(supervisor: &mut Supervisor, command: CommandSpec) -> ProcessResult {
    supervisor.run_job(Job { command, limits: create_limits() }, &|| false).unwrap()
}

/// Compiles `source`, which is relative to the repository, with `directory` as the output and library directory.
pub fn compile_program(source: &str, directory: &Utf8Path, args: &[&str]) {
    let mut command = Command::new("rustc");
    command.arg(Utf8Path::new(env!("CARGO_MANIFEST_DIR")).join(source)).args(["--edition=2021", "--cap-lints=allow"]);
    command.args(["-L", directory.as_str(), "--out-dir", directory.as_str()]).args(args);
    assert!(command.env("CARGO_MUTATE_CHANNELS", directory).status().unwrap().success(), "cannot compile {source}");
}

/// The runtime looks for channels in `directory`.
pub fn compile_runtime(directory: &Utf8Path) {
    compile_program("src/runtime/lib.rs", directory, &["--crate-name=__mutate", "--crate-type=rlib", "-O"]);
}
