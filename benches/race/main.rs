//! Times cargo-mutate against its targets and its peers, and prints a Markdown table a line at a time.

mod generate;
mod measure;
mod peers;
mod rows;
mod scaling;
mod table;
mod tree;

use anyhow::{Result, anyhow};
use clap::{Parser, ValueEnum};

use self::table::Table;

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench race --")]
struct Args {
    /// Rows, and crates to use in place of each row's own [default: every row]
    ///
    /// The rows are applications, gamma, mutants, whole, edit, list, scaling and workers.
    /// A crate is a published NAME@VERSION, or the path of a directory.
    #[arg(value_name = "ROW|CRATE")]
    selection: Vec<String>,
    /// Give cargo-mutants only this round-robin shard, such as 0/4. Its build then counts for more in its rate
    #[arg(long, value_name = "K/N")]
    mutants_shard: Option<String>,
    /// The size of the generated inputs, in percent of the usual; 500 gives about 50,000 mutants
    #[arg(long, default_value_t = 100)]
    size: usize,
    /// Set by `cargo bench`, and not by `cargo test --all-targets`.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    Applications,
    Gamma,
    Mutants,
    Whole,
    Edit,
    List,
    Scaling,
    Workers,
}

const APPLICATIONS: [&str; 5] =
    ["ripgrep@15.2.0", "fd-find@10.5.0", "hexyl@0.17.0", "serde_json@1.0.158", "indoc@2.0.9"];

/// The most that a whole run may cost, as a multiple of one cold `cargo test`.
fn get_application_target(spec: &str) -> f64 {
    match spec.split('@').next() {
        Some("ripgrep") => 10.0,
        Some("fd-find") => 4.0,
        Some("indoc") => 3.0,
        Some("hexyl" | "serde_json") => 2.0,
        _ => 5.0,
    }
}

impl Row {
    fn get_default_crates(self) -> &'static [&'static str] {
        match self {
            Self::Applications => &APPLICATIONS,
            Self::Gamma => &[
                "shlex@2.0.1",
                "lru@0.19.4",
                "semver@1.0.28",
                "fixedbitset@0.5.9",
                "hexf-parse@0.2.1",
                "urlencoding@2.1.3",
                "pico-args@0.5.0",
                "xmlparser@0.13.6",
            ],
            Self::Mutants => &["shlex@2.0.1", "strsim@0.11.1", "heck@0.5.0"],
            Self::Whole => &["regex-syntax@0.8.12"],
            Self::Edit => &["regex-syntax@0.8.12"],
            Self::Workers => &["semver@1.0.28"],
            Self::List | Self::Scaling => &[],
        }
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    if !args.bench {
        return Ok(());
    }
    let (crates, rows): (Vec<&str>, Vec<&str>) =
        args.selection.iter().map(String::as_str).partition(|word| word.contains(['@', '/']));
    let parse_row =
        |name| Row::from_str(name, true).map_err(|_| anyhow!("`{name}` is neither a row nor a crate: see --help"));
    let rows = rows.into_iter().map(parse_row).collect::<Result<Vec<_>>>()?;
    let scale_size = |size: usize| (size * args.size).div_ceil(100);

    let table = Table::print_header()?;
    for row in if rows.is_empty() { Row::value_variants() } else { &rows } {
        let crates = if crates.is_empty() { row.get_default_crates() } else { &crates };
        match row {
            Row::Applications => {
                crates.iter().for_each(|name| rows::measure_whole_run(&table, name, get_application_target(name)));
            }
            Row::Gamma => peers::compare_with_gamma(&table, crates),
            Row::Mutants => peers::compare_with_mutants(&table, crates, args.mutants_shard.as_deref()),
            Row::Whole => crates.iter().for_each(|name| rows::measure_whole_run(&table, name, 15.0)),
            Row::Edit => {
                crates.iter().for_each(|name| rows::measure_crate_edit(&table, name));
                rows::measure_workspace_edit(&table, scale_size(50));
            }
            Row::List => rows::measure_list(&table, scale_size(100_000)),
            Row::Scaling => scaling::measure_scaling(&table, scale_size(100)),
            Row::Workers => crates.iter().for_each(|name| rows::measure_workers(&table, name)),
        }
    }
    Ok(())
}
