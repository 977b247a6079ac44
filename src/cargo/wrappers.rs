//! The aliases under which cargo starts this program, and the wrappers of rustc among them.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use crate::process;
use crate::workspace::files::{create_link, remove_path};

/// Cargo passes a wrapper no arguments of ours, so the program's name selects what it does.
pub const RUSTC_ALIAS: &str = "mutate-any-rustc";
pub const WORKSPACE_RUSTC_ALIAS: &str = "mutate-rustc";
pub const RUNNER_ALIAS: &str = "mutate-runner";
pub const RUSTDOC_ALIAS: &str = "mutate-rustdoc";
pub const DOCTEST_RUSTC_ALIAS: &str = "mutate-doctest-rustc";
/// The user's own wrappers, which ours call.
pub(super) const INNER_WRAPPER_VARIABLE: &str = "CARGO_MUTATE_INNER_WRAPPER";
pub(super) const INNER_WORKSPACE_WRAPPER_VARIABLE: &str = "CARGO_MUTATE_INNER_WORKSPACE_WRAPPER";
/// The directory in which the workspace wrapper builds the runtime. Without it, no runtime is linked.
pub const RUNTIME_VARIABLE: &str = "CARGO_MUTATE_RUNTIME";

pub(super) fn install_aliases(directory: &Utf8Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    for alias in [RUSTC_ALIAS, WORKSPACE_RUSTC_ALIAS, RUNNER_ALIAS, RUSTDOC_ALIAS, DOCTEST_RUSTC_ALIAS] {
        let path = get_alias_path(alias, directory).into_std_path_buf();
        remove_path(&path)?;
        create_link(&env::current_exe()?, &path).with_context(|| format!("cannot write in {directory}"))?;
    }
    Ok(())
}

pub(super) fn get_alias_path(alias: &str, directory: &Utf8Path) -> Utf8PathBuf {
    directory.join(alias).with_extension(env::consts::EXE_EXTENSION)
}

/// The arguments of rustc or rustdoc, with each `@argfile` expanded. Cargo uses one for a long command line.
pub struct CompilerArgs(Vec<OsString>);

impl CompilerArgs {
    pub fn expand_argfiles(args: &[OsString]) -> Self {
        let expand = |arg: &OsString| {
            let text = arg.to_str().and_then(|arg| fs::read_to_string(arg.strip_prefix('@')?).ok());
            text.map_or_else(|| vec![arg.clone()], |text| text.lines().map(OsString::from).collect())
        };
        Self(args.iter().flat_map(expand).collect())
    }

    pub fn as_slice(&self) -> &[OsString] {
        &self.0
    }

    pub fn contains_arg(&self, expected: &str) -> bool {
        self.0.iter().any(|arg| arg == expected)
    }

    /// The canonical paths of the arguments that name a file.
    pub fn list_files(&self) -> Vec<PathBuf> {
        self.0.iter().filter_map(|arg| dunce::canonicalize(arg).ok()).filter(|path| path.is_file()).collect()
    }

    /// The argument after `flag`, which is how cargo passes most values.
    pub fn find_flag_value(&self, flag: &str) -> Option<&OsStr> {
        self.0.iter().skip_while(|arg| *arg != flag).nth(1).map(OsString::as_os_str)
    }

    /// The rest of the argument that starts with `prefix`, as in `-C name=value`.
    pub fn find_option_value(&self, prefix: &str) -> Option<&str> {
        self.0.iter().find_map(|arg| arg.to_str()?.strip_prefix(prefix))
    }
}

/// Generates no debug info where the linker would strip it. Unlike `debug = false` in the profile, this leaves the
/// `DEBUG` variable of build scripts as it is.
pub fn create_rustc_command(rustc: &OsStr, args: &[OsString], expanded_args: &CompilerArgs) -> Command {
    let mut command = create_inner_command(INNER_WRAPPER_VARIABLE, rustc);
    command.args(args).args(expanded_args.contains_arg("strip=debuginfo").then_some("-Cdebuginfo=0"));
    command
}

/// Caps lints, and links the runtime. Unlike `RUSTFLAGS`, a wrapper keeps the user's flags and skips dependencies.
/// `compile` may run the compiler itself, and then returns the exit code.
pub fn wrap_workspace_rustc(
    rustc: &OsStr,
    args: &[OsString],
    get_runtime_args: impl FnOnce(&OsStr, &CompilerArgs) -> Result<Vec<OsString>>,
    compile: impl FnOnce(&mut Command, &CompilerArgs) -> Result<Option<i32>>,
) -> Result<i32> {
    let expanded_args = CompilerArgs::expand_argfiles(args);
    let mut command = create_inner_command(INNER_WORKSPACE_WRAPPER_VARIABLE, rustc);
    // Cargo and build scripts also query the compiler through its wrapper.
    if !expanded_args.contains_arg("--error-format=json") {
        return exec_wrapped(rustc, command.args(args));
    }
    // The first of several caps applies. Warnings would only cost time.
    command.arg("--cap-lints=allow").args(get_runtime_args(rustc, &expanded_args)?).args(args);
    compile(&mut command, &expanded_args)?.map_or_else(|| exec_wrapped(rustc, &mut command), Ok)
}

/// Runs `rustc` through the user's wrapper in `variable`, if there is one.
fn create_inner_command(variable: &str, rustc: &OsStr) -> Command {
    let wrapper = env::var_os(variable);
    let mut command = Command::new(wrapper.as_deref().unwrap_or(rustc));
    command.args(wrapper.map(|_| rustc));
    command
}

/// Replaces this process with `command`, which runs the program `wrapped`.
pub fn exec_wrapped(wrapped: &OsStr, command: &mut Command) -> Result<i32> {
    Err(process::exec_command(command)).with_context(|| format!("cannot start {}", wrapped.display()))
}
