//! The program: parsing the command line, running the command, and turning its end into an exit code.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use cargo_config2::Color;
use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser};

use super::run;
use super::subcommand::Command;
use crate::model::exit::Exit;
use crate::report::terminal::{self, streams};

const EXAMPLES: &str = "\
Examples:
  cargo mutate                        Test every mutant of this package
  cargo mutate --since main           Test only what this branch changed
  cargo mutate -f src/cart.rs --open  Test one file, then open the report
  cargo mutate --iterate              Reuse the verdicts that no change affects
  cargo mutate -- --skip slow         Pass arguments to the test harness
  cargo mutate show 3f9a1c2e7b        Explain one survivor

Exit codes:
  0 every gate passed   1 error                    2 survivors, or a low score
  3 timeouts            4 unmutated tests fail     5 the diff is of another tree
  6 not a diff          7 too little reached       8 too little tested   130 interrupted";

/// Mutation testing for Rust: finds the changes to your code that no test notices
#[derive(Debug, Parser)]
#[command(
    name = "cargo-mutate",
    bin_name = "cargo mutate",
    version,
    disable_version_flag = true,
    after_help = EXAMPLES,
    args_override_self = true,
    max_term_width = 110,
    override_usage = "cargo mutate [OPTIONS] [-- <TEST_ARGS>...]\n       cargo mutate <COMMAND> [OPTIONS]"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Args,
    /// Print the version
    #[arg(long, action = clap::ArgAction::Version)]
    version: (),
    /// When to use colour [default: cargo's setting]
    #[arg(long, alias = "colors", global = true, value_name = "WHEN", help_heading = "Output")]
    color: Option<ColorChoice>,
}

pub fn main() -> ExitCode {
    let result = run_command_line();
    crate::process::block_if_exiting();
    let exit = result.unwrap_or_else(|error| {
        if is_closed_pipe(&error) {
            return Exit::Success;
        }
        terminal::print_error(&format!("{error:#}"));
        Exit::from_error(&error)
    });
    ExitCode::from(exit as u8)
}

fn run_command_line() -> anyhow::Result<Exit> {
    let color = load_cargo_color();
    let parsed = Cli::command().color(color).try_get_matches_from(normalize_arguments());
    let cli = match parsed.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => cli,
        // A usage error quotes the arguments, so it is escaped. Help and version text is constant.
        Err(usage) if usage.use_stderr() => {
            streams::print_stderr(usage.render().to_string().lines());
            return Ok(Exit::Error);
        }
        Err(help) => {
            let _ = help.print();
            return Ok(Exit::Success);
        }
    };
    // Left to itself, `console` looks at the terminal and at `NO_COLOR`.
    let color = cli.color.unwrap_or(color);
    if color != ColorChoice::Auto {
        console::set_colors_enabled(color == ColorChoice::Always);
        console::set_colors_enabled_stderr(color == ColorChoice::Always);
    }
    match cli.command {
        Some(command) => command.run_command(Cli::command()),
        None => run::run_default_command(cli.run, Cli::command()),
    }
}

/// The arguments without the `mutate` that cargo adds, and with the command ahead of its flags.
fn normalize_arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|first| first == "mutate") {
        arguments.remove(1);
    }
    crate::cli::normalize_arguments(&mut arguments);
    let command = (1..arguments.len()).take_while(|&index| arguments[index] != "--").find(|&index| {
        // What goes before does not parse if this word is a flag's value.
        arguments[index].to_str().is_some_and(<Command as clap::Subcommand>::has_subcommand)
            && (index == 1 || Cli::try_parse_from(&arguments[..index]).is_ok())
    });
    if let Some(index) = command {
        arguments[1..=index].rotate_right(1);
    }
    arguments
}

/// Broken cargo settings are left for cargo to describe.
fn load_cargo_color() -> ColorChoice {
    match cargo_config2::Config::load().ok().and_then(|config| config.term.color) {
        Some(Color::Always) => ColorChoice::Always,
        Some(Color::Never) => ColorChoice::Never,
        _ => ColorChoice::Auto,
    }
}

/// Only a bare error counts: one with context comes from some other pipe than our output.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let outermost = error.chain().next().and_then(|error| error.downcast_ref::<io::Error>());
    outermost.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
