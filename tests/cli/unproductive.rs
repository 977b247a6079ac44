//! Which mutants are skipped as unproductive, and which look-alikes are not.

use std::collections::BTreeSet;

use crate::support::{Project, find_mutant, get_mutants};

/// Asserts that exactly the lines of `source` that end in `// skipped` have unproductive mutants.
#[track_caller]
fn assert_skipped_lines(source: &str) {
    let project = Project::from_library(source);
    let [tested, all] = [&["list", "--json"][..], &["list", "--json", "--include-unproductive"]]
        .map(|args| project.run_tool(args).assert_exit_code(0).parse_json());
    let skipped = get_mutants(&all).iter().filter(|mutant| !get_mutants(&tested).contains(mutant));
    let lines: Vec<&str> = source.lines().collect();
    let actual: BTreeSet<&str> = skipped.map(|mutant| lines[mutant["line"].as_u64().unwrap() as usize - 1]).collect();
    assert_eq!(actual, lines.iter().copied().filter(|line| line.ends_with("// skipped")).collect());
}

#[test]
fn code_that_only_feeds_logging_is_skipped() {
    assert_skipped_lines(
        r#"macro_rules! error { ($($t:tt)*) => { return Err(format!($($t)*)) } }
        macro_rules! note { ($($t:tt)*) => { log::info!($($t)*) } }
        macro_rules! run { ($b:block) => { $b } }
        fn step(n: usize) { if n > 1 { run!({ g(); }); } }
        fn report(n: usize) { if n > 1 { warn!("many"); } } // skipped
        fn f(v: &mut Vec<u8>) -> R {
            let mut logged = 0; // skipped
            let mut returned = 0;
            logged += 1; // skipped
            returned += 1;
            let percent = logged * 100; // skipped
            if v.len() > 1 { note!("{percent} {returned}"); } // skipped
            report(v.len() + 1); // skipped
            if v.len() > 2 { error!("failed"); }
            if v.len() > 3 { warn!("long"); return Ok(0); }
            if v.len() > 4 { warn!("{:?}", v.pop()); }
            if !set.insert(5) { warn!("duplicate"); }
            if v.len() > 6 { println!("output"); }
            Ok(returned)
        }"#,
    );
}

#[test]
fn a_capacity_is_skipped_unless_code_depends_on_it() {
    assert_skipped_lines(
        "const INITIAL: usize = 1; // skipped
        const LIMIT: usize = 2;
        pub const EXPORTED: usize = 3;
        fn f(n: usize) -> R {
            let extra = n + 4; // skipped
            let bound = n + 5;
            let mut v = Vec::with_capacity(INITIAL + LIMIT + EXPORTED + extra);
            if n > 6 { v.shrink_to_fit(); } // skipped
            g(v, LIMIT, Queue::with_capacity(bound))
        }
        fn h(v: &mut Vec<u8>) { let extra = n + 7; v.reserve(extra); unsafe { v.set_len(n) } }",
    );
    assert_skipped_lines(
        "fn f() -> R { let n = m + 1; S(Vec::with_capacity(n)) } fn is_full() -> R { v.len() == v.capacity() }",
    );
}

#[test]
fn a_size_hint_is_skipped_unless_it_is_exact() {
    assert_skipped_lines(
        "struct Loose; struct Exact(Inner); struct Inner; impl ExactSizeIterator for Exact {}
        impl Iterator for Loose { fn size_hint(&self) -> (usize, Option<usize>) { g(1) } } // skipped
        impl Iterator for Exact { fn size_hint(&self) -> (usize, Option<usize>) { g(2) } }
        impl Iterator for Inner { fn size_hint(&self) -> (usize, Option<usize>) { g(3) } }",
    );
}

#[test]
fn a_body_of_assertions_is_skipped_unless_it_is_a_public_check() {
    assert_skipped_lines(
        "pub fn a(v: &[u8]) { for n in v.iter() { debug_assert!(*n > 1); } } // skipped
        fn b(v: &[u8]) { assert!(v.len() > 1); } // skipped
        pub fn c(v: &[u8]) { assert!(v.len() > 1); }
        fn d(fd: i32) { assert_eq!(close(fd), 0); }",
    );
}

#[test]
fn a_tie_is_skipped_only_for_integers_with_equal_results() {
    assert_skipped_lines(
        "fn a(x: u8, y: u8) -> u8 { if x < y { x } else { y } } // skipped
        fn b(x: u8, y: u8) -> u8 { if x > y { x - y } else { y - x } } // skipped
        fn c(x: u8, mut max: u8) -> u8 { if x > max { max = x; } max } // skipped
        fn d(x: u8) -> u8 {
            if x < 1 { return 1; } // skipped
            if x > 9 { return 9; } // skipped
            x
        }
        fn e(x: f64, y: f64) -> f64 { if x < y { x } else { y } }
        fn f(x: u8, y: u8) -> u8 { if x < y { x } else { 0 } }
        fn g(x: u8, y: u8) -> u8 { if x > y { return y; } h(); x }
        fn i(x: u8, mut max: u8) -> u8 { if x > max { max = x; index = n; } max }",
    );
}

#[test]
fn the_report_names_the_rule_and_the_flag_tests_the_mutant() {
    let project = Project::from_library(
        "pub fn min(a: u8, b: u8) -> u8 { if a < b { a } else { b } } #[test] fn test() { assert_eq!(min(1, 2), 1); }",
    );
    let args = ["--operators", "boundary,comparison"];
    project.run_tool(&args).assert_exit_code(0);
    let report = project.read_report();
    let tie = find_mutant(&report, "<", "<=");
    assert_eq!([&tie["outcome"], &tie["reason"], &tie["rule"]], ["skipped", "unproductive", "integer-tie"]);
    project.run_tool(&[&args[..], &["--include-unproductive"]].concat()).assert_exit_code(2);
    assert_eq!(find_mutant(&project.read_report(), "<", "<=")["outcome"], "survived");
}
