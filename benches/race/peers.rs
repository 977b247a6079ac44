//! Comparisons with the peers on `PATH`, in viable mutants tested each second, from a cold tree, build included.

use anyhow::{Context, Result, ensure};

use crate::measure::{self, COMPLETED_EXIT_CODES};
use crate::table::{Measurement, Table, Target};
use crate::tree::{Tree, sum_counts};

const GAMMA_MUTATORS: &str =
    "fn_value,relational,arith,bitwise,shift,assign,logical,cond,match_guard,loop,unary,literal,stmt";

struct Comparison<'a> {
    peer: String,
    /// The flags that make our work the same as the peer's.
    our_flags: &'a [&'a str],
    min_ratio: f64,
    min_mean_ratio: f64,
    /// Returns the peer's viable mutants and seconds.
    run_peer: &'a dyn Fn(&Tree) -> Result<(u64, f64)>,
}

pub fn compare_with_gamma(table: &Table, crates: &[&str]) {
    let run_peer = &|tree: &Tree| {
        let mut command =
            tree.create_command("cargo-gamma", &["gamma", "run", "-j", "2", "--mutators", GAMMA_MUTATORS]);
        command.args(["--minimum-test-timeout", "1", "--no-relaunch", "--memory", "off"]);
        command.args(["--artifact-dir", "../gamma", "--cache-dir", "../gamma-cache"]);
        let seconds = measure::measure_seconds(&mut command, COMPLETED_EXIT_CODES)?;
        let report = tree.read_json("../gamma/gamma-report.json")?;
        let files = report["files"].as_object().context("cargo-gamma's report has no files")?.values();
        let statuses = files.filter_map(|file| file["mutants"].as_array()).flatten().map(|mutant| &mutant["status"]);
        let viable = statuses.filter(|status| !matches!(status.as_str(), Some("CompileError" | "Ignored" | "Pending")));
        Ok((viable.count() as u64, seconds))
    };
    let our_flags = &["--engine", "switch", "--no-doctests"];
    Comparison { peer: "cargo-gamma".into(), our_flags, min_ratio: 7.0, min_mean_ratio: 20.0, run_peer }
        .print_rows(table, crates);
}

pub fn compare_with_mutants(table: &Table, crates: &[&str], shard: Option<&str>) {
    let run_peer = &|tree: &Tree| {
        let mut command = tree.create_command("cargo-mutants", &["mutants", "-j", "2", "--output", ".."]);
        command.args(shard.into_iter().flat_map(|shard| ["--sharding", "round-robin", "--shard", shard]));
        let seconds = measure::measure_seconds(&mut command, COMPLETED_EXIT_CODES)?;
        Ok((sum_counts(&tree.read_json("../mutants.out/outcomes.json")?, &["caught", "missed", "timeout"]), seconds))
    };
    let peer = shard.map_or("cargo-mutants".into(), |shard| format!("cargo-mutants (its shard {shard})"));
    Comparison { peer, our_flags: &[], min_ratio: 10.0, min_mean_ratio: 50.0, run_peer }.print_rows(table, crates);
}

impl Comparison<'_> {
    fn print_rows(&self, table: &Table, crates: &[&str]) {
        let line = |name: &&str| {
            table.measure_row(&format!("Against {}: {name}", self.peer), Target::AtLeast(self.min_ratio), || {
                self.measure_crate(name)
            })
        };
        let ratios: Vec<f64> = crates.iter().filter_map(line).collect();
        table.measure_row(
            &format!("Against {}: geometric mean", self.peer),
            Target::AtLeast(self.min_mean_ratio),
            || {
                ensure!(ratios.len() == crates.len(), "some crates were not measured");
                let ratio = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
                Ok(Measurement { ratio, detail: format!("over {}", ratios.len()) })
            },
        );
    }

    fn measure_crate(&self, name: &str) -> Result<Measurement> {
        let (theirs, their_seconds) = (self.run_peer)(&Tree::copy_crate(name)?)?;
        let tree = Tree::copy_crate(name)?;
        let (our_seconds, ours) = (tree.time_tool_run(self.our_flags)?, tree.count_viable_mutants()?);
        ensure!(ours > 0 && theirs > 0, "no mutant was viable");
        Ok(Measurement {
            ratio: (ours as f64 / our_seconds) / (theirs as f64 / their_seconds),
            detail: format!("{ours} mutants in {our_seconds:.1} s against {theirs} in {their_seconds:.1} s"),
        })
    }
}
