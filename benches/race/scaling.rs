//! What ten times the mutants, tests or members costs each command.

use anyhow::{Context, Result};

use crate::generate::{self, WorkspaceSize};
use crate::measure::{self, COMPLETED_EXIT_CODES, Cost};
use crate::table::{Measurement, Table, Target};
use crate::tree::Tree;

/// Each depends on the output of an earlier one. `ID` stands for a survivor's.
const COMMANDS: &[(&str, &[&str])] = &[
    ("list", &["list"]),
    ("a run", &["-j", "2", "--shard", "1/1"]),
    ("merge", &["merge", "target/mutate/report", "--output", "target/merged"]),
    ("--iterate", &["-j", "2", "--iterate"]),
    ("show", &["show", "ID"]),
    ("note", &["note", "ID", "a note"]),
    ("accept", &["accept", "--all"]),
    ("tests", &["tests", "-j", "2"]),
    ("clean", &["clean"]),
];

pub fn measure_scaling(table: &Table, size: usize) {
    let small = WorkspaceSize { members: 1, functions: size, tests: size };
    compare_sizes(table, "mutants", small, WorkspaceSize { functions: size * 10, ..small });
    compare_sizes(table, "tests", small, WorkspaceSize { tests: size * 10, ..small });
    let small = WorkspaceSize { members: size.div_ceil(10), functions: 10, tests: 10 };
    compare_sizes(table, "members", small, WorkspaceSize { members: small.members * 10, ..small });
}

fn compare_sizes(table: &Table, dimension: &str, small: WorkspaceSize, large: WorkspaceSize) {
    let trees = [small, large].map(|size| generate::generate_workspace(size).ok());
    for (name, args) in COMMANDS {
        table.measure_row(&format!("Ten times the {dimension}: {name}"), Target::AtMost(12.0), || {
            let [small, large] =
                trees.each_ref().map(|tree| measure_command(tree.as_ref().context("no workspace")?, args));
            let (small, large) = (small?, large?);
            let (time, memory) = (large.seconds / small.seconds, large.megabytes / small.megabytes);
            let shown = |cost: Cost| format!("{:.2} s and {:.0} MB", cost.seconds, cost.megabytes);
            Ok(Measurement { ratio: time.max(memory), detail: format!("{} against {}", shown(large), shown(small)) })
        });
    }
}

fn measure_command(tree: &Tree, args: &[&str]) -> Result<Cost> {
    let id = if args.contains(&"ID") { find_survivor_id(tree)? } else { String::new() };
    let args: Vec<&str> = args.iter().map(|&word| if word == "ID" { &id } else { word }).collect();
    measure::measure_cost(&mut tree.create_tool_command(&args), COMPLETED_EXIT_CODES)
}

fn find_survivor_id(tree: &Tree) -> Result<String> {
    let report = tree.read_report()?;
    let found = report["mutants"].as_array().into_iter().flatten().find(|mutant| mutant["outcome"] == "survived");
    Ok(found.and_then(|mutant| mutant["id"].as_str()).context("no mutant survived")?.to_owned())
}
