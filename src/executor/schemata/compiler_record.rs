//! The wrappers' record of each compiler that the instrumented build starts, from which the tool can run it again.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::runner::read_environment;
use crate::cargo::wrappers::CompilerArgs;
use crate::model::digest::compute_digest;
use crate::process::CommandSpec;
use crate::protocol::CHANNEL_VARIABLE;
use crate::workspace::files::link_or_copy;

/// The directory of the records. Without it, nothing is recorded.
pub const RECORDS_VARIABLE: &str = "CARGO_MUTATE_COMPILER_RECORDS";
/// The channel of the recorded compilers, which keeps their hits apart from those of build scripts.
pub const COMPILER_CHANNEL_VARIABLE: &str = "CARGO_MUTATE_COMPILER_CHANNEL";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Caller {
    CargoForMember,
    CargoForDependency,
    CargoForRustdoc,
    Rustdoc { has_compiled: bool },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CompilerRecord {
    pub caller: Caller,
    /// It has no `@argfile`.
    pub command: CommandSpec,
    pub start_time: SystemTime,
}

impl CompilerRecord {
    fn new(command: &Command, caller: Caller) -> Result<Self> {
        let convert = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
        let mut spec = CommandSpec::new(convert(command.get_program()), Utf8PathBuf::try_from(env::current_dir()?)?);
        let args = CompilerArgs::expand_argfiles(&Vec::from_iter(command.get_args().map(OsString::from)));
        spec.add_args(args.as_slice().iter().map(|arg| convert(arg))).env = read_environment();
        spec.env.extend(command.get_envs().map(|(name, value)| (convert(name), value.map(convert))));
        Ok(Self { caller, command: spec, start_time: SystemTime::now() })
    }

    /// The values of `flag`, whether they follow it after `=` or as the next argument.
    pub fn list_flag_values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let args = &self.command.args;
        args.iter().enumerate().filter_map(move |(index, arg)| match arg.strip_prefix(flag)? {
            "" => args.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    pub fn get_output_directory(&self) -> Option<&Utf8Path> {
        let file_directory = self.list_flag_values("-o").next().and_then(|file| Utf8Path::new(file).parent());
        file_directory.or_else(|| self.list_flag_values("--out-dir").next().map(Utf8Path::new))
    }

    /// The name of the output, without a library's prefix and without an extension.
    pub fn get_output_stem(&self) -> String {
        let get_stem = |path| Utf8Path::new(path).file_stem();
        let source = self.command.args.iter().find(|arg| arg.ends_with(".rs")).map(String::as_str);
        let name = self.list_flag_values("-o").next().and_then(get_stem);
        let name = name.or(self.list_flag_values("--crate-name").next()).or(source.and_then(get_stem));
        let suffix = self.list_flag_values("-C").find_map(|option| option.strip_prefix("extra-filename="));
        name.into_iter().chain(suffix).collect()
    }

    /// It is the same for every compilation of one unit, so that the last one replaces the others.
    fn get_path(&self, directory: &Path) -> PathBuf {
        directory.join(compute_digest((&self.command.directory, self.get_output_directory(), self.get_output_stem())))
    }

    fn write_file(&self, directory: &Path) -> Result<()> {
        Ok(fs::write(self.get_path(directory).with_extension("json"), serde_json::to_vec(self)?)?)
    }
}

/// Gives `command` the channel of recorded compilers, and returns the directory of the records, if there is one.
fn connect_compiler(command: &mut Command) -> Option<PathBuf> {
    let directory = env::var_os(RECORDS_VARIABLE)?;
    command.env(CHANNEL_VARIABLE.trim_end_matches('\0'), env::var_os(COMPILER_CHANNEL_VARIABLE)?);
    Some(directory.into())
}

/// Records a compiler that cargo starts. The caller then runs `command`.
pub fn record_compiler(command: &mut Command, caller: Caller) -> Result<()> {
    connect_compiler(command).map_or(Ok(()), |directory| CompilerRecord::new(command, caller)?.write_file(&directory))
}

/// Runs and records the compiler of a doctest, and returns its exit code. Returns `None` if nothing is recorded.
pub fn compile_doctest(command: &mut Command) -> Result<Option<i32>> {
    let Some(directory) = connect_compiler(command) else { return Ok(None) };
    let mut record = CompilerRecord::new(command, Caller::Rustdoc { has_compiled: false })?;
    let saved_directory = record.get_path(&directory);
    if record.command.args.iter().any(|arg| arg == "-") {
        let input_file = saved_directory.with_extension("rs");
        io::copy(&mut io::stdin(), &mut File::create(&input_file)?)?;
        command.stdin(File::open(&input_file)?);
        record.command.input_file = Some(input_file.try_into()?);
    }
    let status = command.status().context("cannot start the compiler")?;
    record.caller = Caller::Rustdoc { has_compiled: status.success() };
    // Rustdoc removes this directory, which also holds the source of merged doctests.
    link_files(record.get_output_directory().context("rustdoc named no output")?.as_ref(), &saved_directory)?;
    record.write_file(&directory)?;
    status.code().map(Some).with_context(|| format!("the compiler ended with {status}"))
}

/// The last record of each unit in `directories`, in the order in which the compilers started.
/// Restores the directories that rustdoc has removed.
pub fn read_records(directories: &[Utf8PathBuf]) -> Result<Vec<CompilerRecord>> {
    let mut paths = BTreeMap::new();
    for directory in directories {
        let entries = fs::read_dir(directory)?.collect::<io::Result<Vec<_>>>()?;
        paths.extend(entries.into_iter().map(|entry| (entry.file_name(), entry.path())));
    }
    let (inherited, mut records) = (read_environment(), Vec::new());
    for path in paths.into_values().filter(|path| path.extension() == Some("json".as_ref())) {
        let mut record: CompilerRecord = serde_json::from_slice(&fs::read(&path)?)?;
        record
            .command
            .env
            .retain(|name, value| inherited.get(name) != Some(value) && !name.starts_with("CARGO_MUTATE_"));
        if let (Caller::Rustdoc { .. }, Some(directory)) = (record.caller, record.get_output_directory()) {
            link_files(&path.with_extension(""), directory.as_ref())?;
        }
        records.push(record);
    }
    records.sort_by_key(|record| record.start_time);
    Ok(records)
}

/// Adds the files of `source` that `destination` lacks.
fn link_files(source: &Path, destination: &Path) -> io::Result<()> {
    fs::create_dir_all(destination)?;
    for entry in fs::read_dir(source)? {
        let (path, link) = entry.map(|it| (it.path(), destination.join(it.file_name())))?;
        if path.is_file() && !link.exists() {
            link_or_copy(&path, &link)?;
        }
    }
    Ok(())
}
