//! The rustc wrapper's side of a build round: it reports each compilation to the tool, and compiles again if the tool
//! has changed the sources. Cargo sees only the last attempt, so an error does not end the round.
//!
//! The two sides exchange files in one directory.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use serde::{Deserialize, Serialize};

use crate::cargo::wrappers::CompilerArgs;

/// The directory of the exchange. Without it, the wrapper compiles once.
pub const EXCHANGE_VARIABLE: &str = "CARGO_MUTATE_EXCHANGE";
/// Its length is the number of times that the tool has changed the sources in this round.
pub const REVISION_FILE: &str = "revision";
/// The wrapper writes a [`Compilation`] in a file with this extension. The tool replies by renaming the file.
pub const REPORTED: &str = "reported";
pub const ACCEPTED: &str = "accepted";
pub const OUTDATED: &str = "outdated";
pub const POLL_INTERVAL: Duration = Duration::from_millis(3);

/// One run of rustc, up to its exit or to the metadata on which cargo starts the dependent crates.
#[derive(Serialize, Deserialize)]
pub struct Compilation {
    /// At its start.
    pub revision: u64,
    /// The canonical paths of the arguments that are files. One is the crate root.
    pub input_files: Vec<PathBuf>,
    pub errors: Vec<Diagnostic>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum CompilerMessage {
    Artifact { emit: String },
    Diagnostic(Diagnostic),
}

/// Runs the compiler `command` until the tool accepts a compilation, and returns its exit code.
/// Returns `None` outside an instrumented build round.
pub fn compile_until_accepted(command: &mut Command, args: &CompilerArgs) -> Result<Option<i32>> {
    let Some(directory) = env::var_os(EXCHANGE_VARIABLE).map(PathBuf::from) else { return Ok(None) };
    loop {
        let revision = fs::metadata(directory.join(REVISION_FILE))?.len();
        let mut child = command.stderr(Stdio::piped()).spawn().context("cannot start the compiler")?;
        let mut stderr = BufReader::new(child.stderr.take().expect("stderr is piped"));
        let (output, errors) = read_until_metadata(&mut stderr)?;
        let is_accepted =
            report_compilation(&directory, &Compilation { revision, input_files: args.list_files(), errors })?;
        // An outdated compiler is not killed, because its jobserver tokens would be lost.
        let mut destination: Box<dyn Write> = if is_accepted { Box::new(io::stderr()) } else { Box::new(io::sink()) };
        destination.write_all(&output)?;
        io::copy(&mut stderr, &mut destination)?;
        let status = child.wait()?;
        if is_accepted {
            return status.code().map(Some).with_context(|| format!("the compiler ended with {status}"));
        }
    }
}

/// Returns the bytes that were read, and the errors among them.
fn read_until_metadata(stderr: &mut impl BufRead) -> io::Result<(Vec<u8>, Vec<Diagnostic>)> {
    let (mut output, mut errors) = (Vec::new(), Vec::new());
    loop {
        let line_start = output.len();
        if stderr.read_until(b'\n', &mut output)? == 0 {
            return Ok((output, errors));
        }
        match serde_json::from_slice(&output[line_start..]) {
            Ok(CompilerMessage::Artifact { emit }) if emit == "metadata" && errors.is_empty() => {
                return Ok((output, errors));
            }
            Ok(CompilerMessage::Diagnostic(error)) if error.level == DiagnosticLevel::Error => errors.push(error),
            _ => {}
        }
    }
}

/// Waits for the reply, and returns whether `compilation` is accepted.
fn report_compilation(directory: &Path, compilation: &Compilation) -> Result<bool> {
    let path = directory.join(std::process::id().to_string());
    fs::write(&path, serde_json::to_vec(compilation)?)?;
    fs::rename(&path, path.with_extension(REPORTED))?;
    loop {
        std::thread::sleep(POLL_INTERVAL);
        let take_reply = |reply: &&str| fs::remove_file(path.with_extension(reply)).is_ok();
        if let Some(reply) = [ACCEPTED, OUTDATED].into_iter().find(take_reply) {
            return Ok(reply == ACCEPTED);
        }
    }
}
