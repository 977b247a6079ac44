//! Compares the default engine with the real patch, on every mutant of seeded random crates.
//!
//! `GENERATED_MUTANTS=20000 cargo test --release --test generated` compares at least that many mutants, in larger
//! crates. `GENERATED_SEED=N` starts at that seed, to resume a run or to repeat a difference.

mod grammar;
mod iterate;
mod oracle;
mod random_crate;
#[allow(dead_code, reason = "shared with the `cli` tests")]
#[path = "../cli/support.rs"]
mod support;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;
use std::{env, fs, io};

use serde_json::Value;

use oracle::{ModuleCopy, Oracle, TestOutcome};
use random_crate::{ExpectedValues, Module, RandomCrate};
use support::{Project, get_mutants};

const QUICK_MODULE_COUNT: usize = 6;
/// Balances the fixed cost of a run against that of survivors, which can run every test of the crate.
const LONG_MODULE_COUNT: usize = 30;

/// How many mutants agree with the oracle, by their reported outcome, and a description of each that does not.
#[derive(Default)]
struct Comparison {
    agreeing_counts: BTreeMap<String, usize>,
    differences: Vec<String>,
}

impl Comparison {
    fn count_compared(&self) -> usize {
        self.agreeing_counts.values().sum::<usize>() + self.differences.len()
    }
}

#[test]
fn engine_agrees_with_the_real_patch_on_generated_crates() {
    let read_variable = |name| env::var(name).ok().map(|value| value.parse::<u64>().expect(name));
    let (first_seed, min_mutant_count) =
        (read_variable("GENERATED_SEED").unwrap_or(0), read_variable("GENERATED_MUTANTS"));
    let mut comparison = Comparison::default();
    for seed in first_seed.. {
        let Some(min_mutant_count) = min_mutant_count else {
            compare_crate(seed, &RandomCrate::generate_crate(seed, QUICK_MODULE_COUNT, false), &mut comparison);
            break;
        };
        let earlier_count = comparison.differences.len();
        compare_crate(seed, &RandomCrate::generate_crate(seed, LONG_MODULE_COUNT, true), &mut comparison);
        let (compared_count, differences) = (comparison.count_compared(), &comparison.differences);
        let new_differences: String = differences[earlier_count..].iter().map(|text| format!("{text}\n")).collect();
        let counts =
            format!("{compared_count} compared, {} differ; {:?}", differences.len(), comparison.agreeing_counts);
        // Unlike `eprintln!`, this is not captured.
        writeln!(io::stderr(), "{new_differences}seeds {first_seed}..={seed}: {counts}").unwrap();
        if compared_count as u64 >= min_mutant_count {
            break;
        }
    }
    assert!(comparison.differences.is_empty(), "{}", comparison.differences.join("\n"));
    for outcome in ["killed", "survived"] {
        let count = comparison.agreeing_counts.get(outcome).copied().unwrap_or(0);
        assert!(count * 10 >= comparison.count_compared().max(50), "only {count} mutants are {outcome}");
    }
}

fn compare_crate(seed: u64, random_crate: &RandomCrate, comparison: &mut Comparison) {
    let oracle = Oracle::new(&random_crate.configuration);
    let (modules, values) = oracle.record_values(&random_crate.modules);
    assert!(modules.len() * 3 >= random_crate.modules.len() * 2, "seed {seed}: only {} modules compile", modules.len());
    let expected = Some(&values);
    let files = random_crate.render_files(&modules, expected);
    let project = Project::new(&files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    let run = project.run_tool(&random_crate.list_tool_args().iter().map(String::as_str).collect::<Vec<_>>());
    if !matches!(run.code, Some(0 | 2)) || project.read_report()["status"] != "complete" {
        let case_path = write_case(&format!("seed-{seed}"), random_crate, &modules, expected);
        return comparison.differences.push(format!("{case_path}: the run failed:\n{}", run.get_text()));
    }
    let report = project.read_report();
    let mutants: Vec<_> = get_mutants(&report).iter().filter_map(|it| Some((it, get_claimed_outcome(it)?))).collect();
    let create_copy = |&(mutant, claimed): &(&Value, TestOutcome)| {
        let module = *modules.iter().find(|module| mutant["file"] == module.get_path()).unwrap();
        let mut source = module.render_source(expected);
        let [start, end] = serde_json::from_value::<[usize; 2]>(mutant["bytes"].clone()).unwrap();
        source.replace_range(start..end, mutant["replacement"].as_str().unwrap());
        ModuleCopy { module, source, is_likely_uncompilable: claimed == TestOutcome::BuildFailed }
    };
    let copies: Vec<_> = mutants.iter().map(create_copy).collect();
    for (((mutant, claimed), copy), actual) in mutants.iter().zip(&copies).zip(oracle.test_copies(&copies, expected)) {
        let [outcome, description] = ["outcome", "description"].map(|key| mutant[key].as_str().unwrap());
        if actual == *claimed {
            *comparison.agreeing_counts.entry(outcome.to_owned()).or_default() += 1;
        } else {
            let case_path =
                write_case(&format!("seed-{seed}-{}", copy.module.name), random_crate, &[copy.module], expected);
            let location = format!("{}:{}", mutant["line"], mutant["column"]);
            comparison.differences.push(format!("{case_path}: {location}: {description}: {outcome}, but {actual:?}"));
        }
    }
}

/// What the report says that `cargo test` does with `mutant`.
fn get_claimed_outcome(mutant: &Value) -> Option<TestOutcome> {
    match (mutant["outcome"].as_str().unwrap(), mutant["reason"].as_str()) {
        ("survived", _) | ("skipped", Some("not-built")) => Some(TestOutcome::Passed),
        ("killed" | "timeout", _) => Some(TestOutcome::Failed),
        ("unviable", _) => Some(TestOutcome::BuildFailed),
        ("skipped", Some("unproductive")) => None,
        _ => panic!("this mutant was not tested: {mutant}"),
    }
}

/// Writes `modules` as a file for `testdata/cases`, whose audit uses `cargo test` itself. Returns its path.
fn write_case(name: &str, random_crate: &RandomCrate, modules: &[&Module], expected: ExpectedValues<'_>) -> String {
    let args = random_crate.list_tool_args().join(" ");
    let files =
        random_crate.render_files(modules, expected).into_iter().map(|(path, text)| format!("-- {path} --\n{text}"));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.txt"));
    fs::write(&path, format!("args: {args}\ntruth-args: {args}\naudit: all\n{}", files.collect::<String>())).unwrap();
    path.display().to_string()
}
