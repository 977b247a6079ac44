//! `cargo mutate completions`.

use anyhow::Result;
use clap_complete::Shell;

use crate::model::exit::Exit;
use crate::report::terminal::streams;

#[derive(Debug, clap::Args)]
pub struct Args {
    pub shell: Shell,
}

pub fn print_completions(args: Args, mut cli: clap::Command) -> Result<Exit> {
    // Named for the binary, since a script for `cargo` would replace cargo's own completions.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut cli, "cargo-mutate", &mut script);
    streams::write_stdout(String::from_utf8(script)?.lines())?;
    Ok(Exit::Success)
}
