//! Dispatches on the program's name: it is also a supervisor, a cleanup process, cargo's target runner, and several
//! wrappers.

use std::env;
use std::path::Path;

use crate::cargo::doctests::{wrap_doctest_rustc, wrap_rustdoc};
use crate::cargo::wrappers::{
    DOCTEST_RUSTC_ALIAS, RUNNER_ALIAS, RUSTC_ALIAS, RUSTDOC_ALIAS, WORKSPACE_RUSTC_ALIAS, wrap_workspace_rustc,
};
use crate::executor::schemata::compiler_record::{Caller, compile_doctest, record_compiler};
use crate::executor::schemata::{link, recompile, runner, source_readers};
use crate::{process, sandbox};

/// Returns only if this process was started as `cargo mutate` itself.
pub fn dispatch_multicall() {
    let mut args = env::args_os();
    let program = args.next().unwrap_or_default();
    let args: Vec<_> = args.collect();
    let result = match (Path::new(&program).file_stem().and_then(|stem| stem.to_str()), &args[..]) {
        (_, [role, launcher]) if role == source_readers::SCRIPT_ARGUMENT => {
            source_readers::run_build_script(launcher.as_ref())
        }
        (Some(name), []) if source_readers::SCRIPT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
            source_readers::run_build_script(program.as_ref())
        }
        (Some(RUSTC_ALIAS), [rustc, args @ ..]) => source_readers::wrap_rustc(rustc, args),
        (Some(WORKSPACE_RUSTC_ALIAS), [rustc, args @ ..]) => {
            wrap_workspace_rustc(rustc, args, link::get_runtime_args, |command, args| {
                record_compiler(command, Caller::CargoForMember)?;
                recompile::compile_until_accepted(command, args)
            })
        }
        (Some(RUSTDOC_ALIAS), args) => {
            wrap_rustdoc(args, link::get_rustdoc_runtime_args, |it| record_compiler(it, Caller::CargoForRustdoc))
        }
        (Some(DOCTEST_RUSTC_ALIAS), [rustc, args @ ..]) => wrap_doctest_rustc(rustc, args, compile_doctest),
        (Some(RUNNER_ALIAS), args) => runner::act_as_runner(args),
        (_, [role, directory]) if role == process::SUPERVISOR_ARGUMENT => {
            process::serve_jobs(Path::new(directory)).map(|()| 0)
        }
        (_, [role, directory]) if role == sandbox::CLEANUP_ARGUMENT => {
            sandbox::remove_after_parent_exit(Path::new(directory)).map(|()| 0)
        }
        _ => return,
    };
    std::process::exit(result.unwrap_or_else(|error| {
        eprintln!("error: cargo-mutate: {error:#}");
        1
    }))
}
