//! The rows that compare a command with its lower bound.

use std::collections::BTreeMap;
use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::generate::{self, WorkspaceSize};
use crate::measure::{self, measure_minimum};
use crate::table::{Measurement, Table, Target};
use crate::tree::Tree;

const EDITED_LINES: usize = 20;

pub fn measure_whole_run(table: &Table, name: &str, max_ratio: f64) {
    table.measure_row(&format!("All of {name}, against one cold `cargo test`"), Target::AtMost(max_ratio), || {
        let (plain, tree) = (Tree::copy_crate(name)?.time_cargo_test()?, Tree::copy_crate(name)?);
        let (ours, viable) = (tree.time_tool_run(&[])?, tree.count_viable_mutants()?);
        let timings = tree.read_report()?["timings"].clone();
        let phases = timings.as_object().into_iter().flatten().map(|(name, time)| (name, time.as_f64().unwrap_or(0.0)));
        let phases = phases.filter(|(_, seconds)| *seconds >= ours / 10.0);
        let phases: Vec<_> = phases.map(|(name, seconds)| format!("`{name}` {seconds:.1} s")).collect();
        let detail = format!("{viable} mutants in {ours:.1} s ({}) against {plain:.1} s", phases.join(", "));
        Ok(Measurement { ratio: ours / plain, detail })
    });
}

pub fn measure_crate_edit(table: &Table, name: &str) {
    measure_edit(table, name, "**", || Tree::copy_crate(name));
}

pub fn measure_workspace_edit(table: &Table, members: usize) {
    let tree = || generate::generate_workspace(WorkspaceSize { members, functions: 20, tests: 20 });
    measure_edit(table, &format!("{members} members"), &format!("members/m{}", members / 4), tree);
}

/// The first edit warms both sides, and the second is timed.
fn measure_edit(table: &Table, name: &str, files: &str, tree: impl Fn() -> Result<Tree>) {
    let work = format!("An edit in {name}: `--since`, warm, less 1 s, against `cargo test`");
    table.measure_row(&work, Target::AtMost(3.0), || {
        let tree = tree()?;
        let measure_round = || -> Result<_> {
            tree.commit_all()?;
            Ok((
                pad_integer_literals(&tree, files)?,
                tree.time_cargo_test()?,
                tree.time_tool_run(&["--since", "HEAD"])?,
            ))
        };
        let (lines, plain, ours) = measure_round().and_then(|_| measure_round())?;
        let detail =
            format!("{lines} lines, {} mutants in {ours:.1} s against {plain:.1} s", tree.count_viable_mutants()?);
        Ok(Measurement { ratio: (ours - 1.0).max(0.0) / plain, detail })
    });
}

/// An edit that changes tokens and breaks no test: a leading zero for one number on each of several lines.
/// It goes to the functions of the file that has the most such lines. Returns how many were edited.
fn pad_integer_literals(tree: &Tree, files: &str) -> Result<usize> {
    #[derive(Deserialize)]
    struct Literal {
        file: String,
        function: String,
        line: usize,
        bytes: [usize; 2],
        original: String,
    }
    let listed = measure::capture_stdout(&mut tree.create_tool_command(&[
        "list",
        "--json",
        "--operators",
        "literal",
        "--file",
        files,
    ]))?;
    let mut numbers: BTreeMap<String, BTreeMap<usize, usize>> = BTreeMap::new();
    for literal in serde_json::from_str::<Vec<Literal>>(&listed)? {
        if literal.original.parse::<u64>().is_ok() && !literal.function.ends_with(char::is_uppercase) {
            numbers.entry(literal.file).or_default().insert(literal.line, literal.bytes[0]);
        }
    }
    let (file, lines) = numbers.into_iter().max_by_key(|(_, lines)| lines.len()).context("no number to edit")?;
    let mut text = fs::read_to_string(tree.get_path(&file))?;
    lines.values().take(EDITED_LINES).rev().for_each(|&start| text.insert(start, '0'));
    tree.write_file(file, text)?;
    Ok(lines.len().min(EDITED_LINES))
}

pub fn measure_list(table: &Table, lines: usize) {
    table.measure_row("`list`, against `cargo metadata` and one parse", Target::AtMost(2.0), || {
        let functions = lines.div_ceil(generate::LINES_PER_FUNCTION * 10);
        let tree = generate::generate_workspace(WorkspaceSize { members: 10, functions, tests: 1 })?;
        let mut sources = Vec::new();
        for entry in walkdir::WalkDir::new(tree.get_path("members")) {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "rs") {
                sources.push(fs::read_to_string(entry.path())?);
            }
        }
        let parsing = measure_minimum(|| {
            let start_time = Instant::now();
            sources.iter().try_for_each(|source| syn::parse_file(source).map(drop))?;
            let seconds = start_time.elapsed().as_secs_f64();
            proc_macro2::extra::invalidate_current_thread_spans();
            Ok(seconds)
        })?;
        let mut metadata = tree.create_command("cargo", &["metadata", "--no-deps", "--format-version=1"]);
        let metadata = measure_minimum(|| measure::measure_seconds(&mut metadata, &[0]))?;
        let ours = measure_minimum(|| measure::measure_seconds(&mut tree.create_tool_command(&["list"]), &[0]))?;
        let lines: usize = sources.iter().map(|source| source.lines().count()).sum();
        let detail = format!("{lines} lines in {ours:.3} s against {metadata:.3} + {parsing:.3} s");
        Ok(Measurement { ratio: ours / (metadata + parsing), detail })
    });
}

pub fn measure_workers(table: &Table, name: &str) {
    table.measure_row(&format!("Two workers against one, while testing {name}"), Target::AtLeast(1.8), || {
        let measure_test_phase = |jobs| -> Result<f64> {
            let tree = Tree::copy_crate(name)?;
            tree.time_tool_run(&["--engine", "switch", "-j", jobs])?;
            ensure!(tree.count_viable_mutants()? > 0, "no mutant was viable");
            tree.read_report()?["timings"]["judge"].as_f64().context("the report has no time for the `judge` phase")
        };
        let (one, two) = (measure_test_phase("1")?, measure_test_phase("2")?);
        Ok(Measurement { ratio: one / two, detail: format!("{two:.1} s against {one:.1} s") })
    });
}
