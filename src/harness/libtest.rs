//! The standard test harness's arguments and output. The output only gives names and excerpts:
//! whether tests passed is always read from the exit status.

use std::collections::HashSet;
use std::sync::Arc;

/// A variable and its value. Were it only unset, cargo's `[env]` could set it again.
pub const CAPTURING: (&str, &str) = ("RUST_TEST_NOCAPTURE", "0");

/// Without the flags that only change how results are shown, since that output is read here.
pub fn remove_display_flags(args: &[String]) -> Vec<String> {
    let mut remaining_args = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.split('=').next().unwrap_or_default() {
            "--nocapture" | "--no-capture" | "--show-output" | "--quiet" | "-q" => {}
            "--format" | "--color" if arg.contains('=') => {}
            "--format" | "--color" => drop(args.next()),
            _ => remaining_args.push(arg.clone()),
        }
    }
    remaining_args
}

/// Arguments that run just these tests, out of those that `args` selects.
pub fn build_filter_args<'a>(args: &[String], names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let modes = args.iter().map(String::as_str).filter(|arg| is_ignored_flag(arg));
    let flags = modes.chain(["--test-threads=1", "--exact"]).map(str::to_owned);
    flags.chain(names.map(str::to_owned)).collect()
}

pub fn is_ignored_flag(arg: &str) -> bool {
    matches!(arg, "--ignored" | "--include-ignored")
}

pub const LIST: [&str; 3] = ["--list", "--format", "terse"];

/// The test on a line of the list. `cargo test` runs a benchmark once, as a test.
pub fn parse_list_line(line: &str) -> Option<&str> {
    line.strip_suffix(": test").or_else(|| line.strip_suffix(": benchmark"))
}

/// Each test's name and result, in order. With one thread, a test that never ended has an empty result.
pub fn parse_results(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.lines().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... "))
}

/// Each failed test's name, with what it printed.
pub fn parse_failures(output: &str) -> impl Iterator<Item = (&str, &str)> {
    output.split("\n---- ").skip(1).filter_map(|section| {
        let (name, printed) = section.split_once(" stdout ----")?;
        Some((name, printed.split("\nfailures:").next()?))
    })
}

/// The test that failed or did not end, if the output names one, and the part of the output that concerns it.
pub fn find_failed_test(output: &str) -> (Option<&str>, &str) {
    if let Some((name, printed)) = parse_failures(output).next() {
        return (Some(name), printed.split("note: run with `RUST_BACKTRACE").next().unwrap_or(printed));
    }
    let unfinished = parse_results(output).find(|(_, result)| !(*result == "ok" || result.starts_with("ignored")));
    (unfinished.map(|(name, _)| strip_should_panic(name)), output)
}

pub fn strip_should_panic(name: &str) -> &str {
    name.strip_suffix(" - should panic").unwrap_or(name)
}

/// Where the last panic was, as `file:line:column`.
pub fn parse_panic_location(printed: &str) -> &str {
    printed.rsplit_once("panicked at ").and_then(|(_, rest)| rest.lines().next()).unwrap_or_default()
}

/// Whether a run of one test ignored it.
pub fn has_no_passed_test(output: &str) -> bool {
    output.contains("test result: ok. 0 passed;")
}

pub fn list_passed_tests(output: &str) -> impl Iterator<Item = &str> {
    parse_results(output).filter(|(_, result)| *result == "ok").map(|(name, _)| strip_should_panic(name))
}

/// The first of `tests` that has no result. With several threads, the harness prints a name only with its result.
pub fn find_unfinished_test<'a>(output: &str, tests: &'a [Arc<str>]) -> Option<&'a str> {
    let finished_tests: HashSet<_> = parse_results(output).map(|(name, _)| strip_should_panic(name)).collect();
    tests.iter().map(|test| &**test).filter(|test| !finished_tests.contains(test)).min()
}

/// The harness names each test's thread after the test.
pub fn find_overflowed_thread(output: &str) -> Option<&str> {
    let (before, _) = output.split_once(" has overflowed its stack")?;
    Some(before.rsplit_once("thread '")?.1.rsplit_once('\'')?.0)
}

/// The part of `cargo test`'s output that starts at the header of the last test binary.
pub fn get_last_binary_output(output: &str) -> &str {
    let start = ["     Running ", "   Doc-tests "].into_iter().filter_map(|header| output.rfind(header)).max();
    &output[start.unwrap_or(0)..]
}

/// Whether rustdoc's first failure is of a doctest that was compiled and run.
pub fn has_failed_doctest_run(output: &str) -> bool {
    find_failed_test(get_last_binary_output(output)).1.contains("Test executable failed")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_test_that_hangs_or_overflows() {
        let tests = ["c", "a", "b"].map(Arc::from);
        let output = "running 3 tests\ntest a - should panic ... ok\n";
        assert_eq!(find_unfinished_test(output, &tests), Some("b"));
        assert_eq!(list_passed_tests(output).collect::<Vec<_>>(), ["a"]);
        for message in ["thread 'm::b' has overflowed its stack", "thread 'm::b' (412) has overflowed its stack"] {
            assert_eq!(find_overflowed_thread(&format!("thread 'a' panicked\n{message}\n")), Some("m::b"));
        }
        assert_eq!(find_overflowed_thread(output), None);
    }
}
