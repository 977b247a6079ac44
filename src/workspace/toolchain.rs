//! The user's compiler and cargo settings.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;
use cargo_config2::ResolveOptions;
use cargo_metadata::cargo_platform::Cfg;

use crate::model::options::BuildOptions;
use crate::workspace::cargo_config::ResolvedConfig;
use crate::workspace::version::check_toolchain_version;

pub struct Toolchain {
    /// The current directory, which decides cargo's configuration and the toolchain.
    pub directory: Utf8PathBuf,
    pub cargo: String,
    /// The output of `rustc -vV`.
    pub version: String,
    /// Each platform that is built for.
    pub targets: Vec<String>,
    /// The program and arguments through which the user starts test binaries, if any.
    pub runner: Vec<String>,
    pub rustc_flags: Vec<String>,
    pub rustdoc: String,
    pub rustdoc_flags: Vec<String>,
    pub workspace_wrapper: Option<String>,
    pub wrapper: Option<String>,
    /// The toolchain that rustup selects in `directory`, unless `RUSTUP_TOOLCHAIN` names it already.
    pub rustup_name: Option<String>,
    pub has_build_directory: bool,
    pub rustc: PathBuf,
}

impl Toolchain {
    pub fn has_unstable_features(&self) -> bool {
        ["-nightly", "-dev"].iter().any(|channel| self.version.contains(channel))
    }
}

/// Queries the compiler and its version on another thread.
pub struct ToolchainQuery(Option<JoinHandle<Result<QueryOutput>>>);

/// The compiler's path, its version and its rustup name.
type QueryOutput = (PathBuf, String, Option<String>);

impl Drop for ToolchainQuery {
    /// After an early error, the `rustc` process must not outlive the tool.
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl ToolchainQuery {
    pub fn start_thread() -> Self {
        Self(Some(thread::spawn(|| {
            // No wrapper is needed to give a version, and one may be slow to start.
            let settings = ResolvedConfig::load_config(&std::env::current_dir()?, ResolveOptions::default())?;
            let rustc =
                settings.config.build.rustc.as_ref().map_or("rustc".into(), |path| settings.resolve_program(path));
            let version = read_stdout(Command::new(&rustc).arg("-vV"))?;
            Ok((rustc, version, query_rustup_name()))
        })))
    }

    pub fn load_toolchain(mut self, build: &BuildOptions) -> Result<Toolchain> {
        let thread = self.0.take().expect("only this method and `drop` join the thread");
        let (rustc, version, rustup_name) = thread.join().expect("the query does not panic")?;
        check_toolchain_version(&version)?;
        let host = version.lines().find_map(|line| line.strip_prefix("host: ")).context("rustc names no host")?;
        let directory = Utf8PathBuf::try_from(dunce::canonicalize(".")?)?;
        let settings =
            ResolvedConfig::load_config(directory.as_std_path(), ResolveOptions::default().host_triple(host))?;
        let (config, program) = (&settings.config, |path: &PathBuf| convert_to_string(&settings.resolve_program(path)));
        let targets = config.build_target_for_config(build.target.as_deref())?;
        let target = config.target(targets.first().context("cargo has no target to build for")?)?;
        let runner = target
            .runner
            .iter()
            .flat_map(|it| [program(&it.path)].into_iter().chain(it.args.iter().map(convert_to_string)));
        Ok(Toolchain {
            cargo: convert_to_string(config.cargo()),
            targets: targets.iter().map(|target| target.triple().to_owned()).collect(),
            runner: runner.collect(),
            rustc_flags: target.rustflags.unwrap_or_default().flags,
            rustdoc: config.build.rustdoc.as_ref().map_or("rustdoc".into(), program),
            rustdoc_flags: target.rustdocflags.unwrap_or_default().flags,
            workspace_wrapper: config.build.rustc_workspace_wrapper.as_ref().map(program),
            wrapper: config.build.rustc_wrapper.as_ref().map(program).filter(|path| !path.is_empty()),
            rustup_name,
            has_build_directory: config.build.build_dir.is_some(),
            rustc,
            version,
            directory,
        })
    }
}

impl Toolchain {
    /// The conditions that hold for every crate, apart from those that a profile decides.
    pub fn query_platform_cfgs(&self, build: &BuildOptions) -> Result<Vec<Cfg>> {
        let mut command = Command::new(&self.rustc);
        let target = build.target.as_ref().filter(|name| name.ends_with(".json")).or(self.targets.first());
        command.args(["--print=cfg", "-Cdebug-assertions=off"]).args(target.map(|name| format!("--target={name}")));
        Ok(read_stdout(command.args(&self.rustc_flags))?.lines().filter_map(|line| line.parse().ok()).collect())
    }
}

fn query_rustup_name() -> Option<String> {
    if std::env::var_os("RUSTUP_TOOLCHAIN").is_some() {
        return None;
    }
    // It prints `NAME (REASON)`.
    let output = read_stdout(Command::new("rustup").args(["show", "active-toolchain"])).ok()?;
    Some(output.lines().next()?.split(" (").next()?.to_owned())
}

fn read_stdout(rustc: &mut Command) -> Result<String> {
    let output = rustc.stdin(Stdio::null()).output().context("cannot start rustc; is it on PATH?")?;
    ensure!(output.status.success(), "rustc failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn convert_to_string(word: &(impl AsRef<OsStr> + ?Sized)) -> String {
    word.as_ref().to_string_lossy().into_owned()
}
