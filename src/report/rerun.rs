//! The command that tests one mutant of a report again.

use crate::schema::report::Run;

/// A report of one mutant must not replace the report that it was selected from.
pub const OUTPUT: &str = "target/mutate/rerun";

/// The arguments of `cargo mutate`, with `extra_flags` before the test arguments.
pub fn build_arguments<'a>(run: &'a Run, id: &'a str, extra_flags: &[&'a str]) -> Vec<&'a str> {
    let mut arguments = vec!["--mutant", id];
    arguments.extend(run.rerun_flags.iter().map(String::as_str));
    arguments.extend(extra_flags);
    if !run.test_args.is_empty() {
        arguments.push("--");
        arguments.extend(run.test_args.iter().map(String::as_str));
    }
    arguments
}

/// Quoted for a POSIX shell.
pub fn format_command(run: &Run, id: &str) -> String {
    let quoted = shlex::Quoter::new().allow_nul(true).join(build_arguments(run, id, &["--output", OUTPUT]));
    format!("cargo mutate {}", quoted.expect("quoting fails only on NUL, which is allowed"))
}
