//! Builds the runtime with the user's own compiler, and links it into the members.

use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use camino::Utf8Path;

use crate::cargo::get_huge_pages_variable;
use crate::cargo::wrappers::{CompilerArgs, RUNTIME_VARIABLE};
use crate::workspace::files::{link_or_copy, remove_path};

/// The runtime is compiled with this directory's path in it.
pub const CHANNELS_VARIABLE: &str = "CARGO_MUTATE_CHANNELS";
const LIBRARY: &str = "lib__mutate.rlib";

pub const SOURCES: [(&str, &str); 11] = [
    ("adapters.rs", include_str!("../../runtime/adapters.rs")),
    ("channel.rs", include_str!("../../runtime/channel.rs")),
    ("expansion.rs", include_str!("../../runtime/expansion.rs")),
    ("fork_server.rs", include_str!("../../runtime/fork_server.rs")),
    ("lib.rs", include_str!("../../runtime/lib.rs")),
    ("operands.rs", include_str!("../../runtime/operands.rs")),
    ("protocol.rs", include_str!("../../runtime/protocol.rs")),
    ("statics.rs", include_str!("../../runtime/statics.rs")),
    ("switches.rs", include_str!("../../runtime/switches.rs")),
    ("unix.rs", include_str!("../../runtime/unix.rs")),
    ("windows.rs", include_str!("../../runtime/windows.rs")),
];

/// What the wrapper adds to a call of `rustc` with these arguments.
pub fn get_runtime_args(rustc: &OsStr, args: &CompilerArgs) -> Result<Vec<OsString>> {
    let (Some(directory), Some(out_dir)) = (env::var_os(RUNTIME_VARIABLE), args.find_flag_value("--out-dir")) else {
        return Ok(Vec::new());
    };
    let (library, _lock) = build_runtime(Command::new(rustc), args.find_flag_value("--target"), directory.as_ref())?;
    // Whatever depends on a member, doctests included, looks for its dependencies beside it.
    let beside_member = Path::new(out_dir).join(LIBRARY);
    let get_mtime = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    if get_mtime(&beside_member) != get_mtime(&library) {
        remove_path(&beside_member)?;
        link_or_copy(&library, &beside_member)?;
    }
    Ok(create_extern_args(&library))
}

/// Rustdoc tolerates a name that it cannot resolve, but first searches every crate for it, at each switch.
pub fn get_rustdoc_runtime_args(args: &CompilerArgs) -> Vec<OsString> {
    let directory = env::var_os(RUNTIME_VARIABLE)
        .map(|directory| get_platform_directory(args.find_flag_value("--target"), directory.as_ref()));
    directory.map(|directory| create_extern_args(&directory.join(LIBRARY))).unwrap_or_default()
}

fn create_extern_args(library: &Path) -> Vec<OsString> {
    let mut library_arg = OsString::from("__mutate=");
    library_arg.push(library);
    vec!["--extern".into(), library_arg]
}

fn get_platform_directory(target: Option<&OsStr>, directory: &Path) -> PathBuf {
    directory.join(target.and_then(|target| Path::new(target).file_stem()).unwrap_or("host".as_ref()))
}

/// Builds the host's runtime while cargo is still starting, so that the first member need not wait.
/// If this fails, the wrapper tries again and reports the error.
pub fn prebuild_runtime(rustc: &Path, directory: &Utf8Path, channels: &Utf8Path) {
    let mut command = Command::new(rustc);
    command.env(CHANNELS_VARIABLE, channels).envs(get_huge_pages_variable());
    let _ = build_runtime(command, None, directory.as_ref());
}

/// The runtime, and a lock on it, since cargo runs several compilers at once.
fn build_runtime(rustc: Command, target: Option<&OsStr>, directory: &Path) -> Result<(PathBuf, File)> {
    let directory = get_platform_directory(target, directory);
    fs::create_dir_all(&directory)?;
    let lock = File::create(directory.join("lock"))?;
    lock.lock()?;
    if !directory.join(LIBRARY).exists() {
        compile_runtime(rustc, target, &directory)?;
    }
    Ok((directory.join(LIBRARY), lock))
}

fn compile_runtime(mut command: Command, target: Option<&OsStr>, directory: &Path) -> Result<()> {
    for (name, text) in SOURCES {
        fs::write(directory.join(name), text)?;
    }
    command.args(["--crate-name=__mutate", "--crate-type=rlib", "--edition=2021", "--cap-lints=allow"]);
    command
        .args(["-Copt-level=2", "-Ccodegen-units=1"])
        .arg(directory.join("lib.rs"))
        .arg("--out-dir")
        .arg(directory.join("partial"));
    let output = command.args(target.into_iter().flat_map(|target| ["--target".as_ref(), target])).output()?;
    ensure!(output.status.success(), "cannot build the runtime:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(fs::rename(directory.join("partial").join(LIBRARY), directory.join(LIBRARY))?)
}
