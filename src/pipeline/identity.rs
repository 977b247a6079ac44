//! Digests that show whether two runs are comparable. They do not depend on the workspace's absolute path.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;
use camino::Utf8PathBuf;
use globset::{Glob, GlobSet};
use serde::Serialize;

use crate::model::digest::compute_digest;
use crate::model::mutant::{Mutant, Source};
use crate::model::options::{BuildOptions, EngineChoice, MinimumLimits, Options, TestOptions};
use crate::schema::report::Inputs;
use crate::select::packages::Packages;
use crate::workspace::toolchain::Toolchain;
use crate::workspace::{Workspace, find_repository_root, make_relative_path};
use crate::{accepted, config, report, sandbox};

/// Variables that identify a terminal, a login or a CI job. They differ between runs that are otherwise equal.
const SESSION_VARIABLES: &str = "_ PWD OLDPWD SHLVL HOSTNAME COLUMNS LINES WINDOWID INVOCATION_ID \
    SYSTEMD_EXEC_PID CARGO_MAKEFLAGS GPG_TTY *SESSION* SSH_* TMUX* ZELLIJ* VSCODE_* KITTY_* WEZTERM_* GITHUB_* ACTIONS_* \
    RUNNER_* CI_* GITLAB_* BUILDKITE_* CIRCLE_*";

/// Every input of a verdict other than the project's files.
#[derive(Serialize)]
struct ConfigurationKey<'a> {
    rustc_version: &'a str,
    targets: &'a [String],
    /// The flags of rustc and of rustdoc, without the workspace root.
    compiler_flags: [Vec<String>; 2],
    declared_features: BTreeMap<&'a str, &'a BTreeMap<String, Vec<String>>>,
    /// Overflow checks and debug assertions affect verdicts.
    profile_tables: Vec<toml::Value>,
    profile_variables: BTreeMap<String, String>,
    build: BuildOptions,
    tests: TestOptions,
    timeout: Option<Duration>,
    minimum_limits: MinimumLimits,
    memory_limit: Option<u64>,
    engine: EngineChoice,
    tested_packages: &'a [String],
}

#[derive(Serialize)]
struct TreeKey<'a> {
    source_texts: BTreeMap<&'a str, &'a str>,
    mutant_ids: Vec<&'a str>,
}

pub fn hash_configuration(
    toolchain: &Toolchain,
    workspace: &Workspace,
    options: &Options,
    packages: &Packages,
) -> String {
    let read_profile_table = |file_name: &str| {
        fs::read_to_string(workspace.root.join(file_name)).ok()?.parse::<toml::Table>().ok()?.remove("profile")
    };
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    compute_digest(ConfigurationKey {
        rustc_version: &toolchain.version,
        targets: &toolchain.targets,
        compiler_flags: [&toolchain.rustc_flags, &toolchain.rustdoc_flags]
            .map(|flags| flags.iter().map(|flag| flag.replace(workspace.root.as_str(), "")).collect()),
        declared_features: workspace.members.iter().map(|member| (member.name.as_str(), &member.features)).collect(),
        profile_tables: ["Cargo.toml", ".cargo/config.toml"].into_iter().filter_map(read_profile_table).collect(),
        profile_variables: variables.filter(|(name, _)| name.starts_with("CARGO_PROFILE_")).collect(),
        build: BuildOptions { locked: false, offline: false, ..options.build.clone() },
        tests: TestOptions { all_killers: false, ..options.tests.clone() },
        timeout: options.limits.timeout,
        minimum_limits: options.limits.minimums,
        memory_limit: options.limits.memory,
        engine: options.engine,
        tested_packages: &packages.tested,
    })
}

/// Also returns the digest of each file, by its path from the workspace root.
pub fn hash_inputs(
    toolchain: &Toolchain,
    workspace: &Workspace,
    options: &Options,
    sources: &[Arc<Source>],
) -> Result<(Inputs, BTreeMap<Utf8PathBuf, u64>)> {
    let session_variables = GlobSet::new(SESSION_VARIABLES.split_whitespace().flat_map(Glob::new))?;
    let variables = env::vars_os().filter(|(name, _)| !session_variables.is_match(name));
    let variables: BTreeMap<_, _> =
        variables.map(|(name, value)| (name.to_string_lossy().into_owned(), value.into_encoded_bytes())).collect();

    // The settings are part of the configuration, and acceptances are applied again in every run.
    let mut excluded_paths = report::list_output_files(&options.output);
    excluded_paths.extend([accepted::PATH, config::DEFAULT_FILE].map(|path| workspace.root.join(path)));
    let roots = workspace.members.iter().flat_map(|member| &member.targets).map(|target| target.src_path.clone());
    let code_paths: HashSet<_> = sources.iter().map(|source| workspace.root.join(&source.path)).chain(roots).collect();
    let mut digests: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let files = sandbox::hash_project_files(workspace, toolchain, sources, &excluded_paths)?;
    let mut file_digests: BTreeMap<Utf8PathBuf, u64> = BTreeMap::new();
    // rust-analyzer rewrites these whenever a file is saved.
    let editor_files = Glob::new("target/{flycheck*,rust-analyzer}/**")?.compile_matcher();
    for (path, digest) in files.into_iter().filter(|(path, _)| !editor_files.is_match(path)) {
        let path = path.to_string_lossy().into_owned();
        // Names that are not UTF-8 can become equal.
        file_digests.entry((&path).into()).and_modify(|sum| *sum = sum.rotate_left(1) ^ digest).or_insert(digest);
        let code_path = code_paths.get(&workspace.root.join(&path)).filter(|_| path.ends_with(".rs"));
        let owner = code_path.and_then(|code_path| match workspace.is_integration_test_root(code_path) {
            true => Some(make_relative_path(code_path, &workspace.root).into_string()),
            false => workspace.find_owner(code_path).map(|member| member.name.to_string()),
        });
        digests.entry(owner).or_default().push((path, digest));
    }
    let inputs = Inputs {
        environment: compute_digest((env!("CARGO_PKG_VERSION"), variables)),
        shared_files: compute_digest(digests.remove(&None)),
        code: digests.into_iter().filter_map(|(owner, files)| Some((owner?, compute_digest(files)))).collect(),
    };
    Ok((inputs, file_digests))
}

pub fn hash_tree(sources: &[Arc<Source>], mutants: &[Mutant]) -> String {
    compute_digest(TreeKey {
        source_texts: sources.iter().map(|source| (source.path.as_str(), source.text.as_str())).collect(),
        mutant_ids: mutants.iter().map(|mutant| mutant.id.as_str()).collect(),
    })
}

pub fn get_repository_prefix(workspace: &Workspace) -> Utf8PathBuf {
    let prefix =
        find_repository_root(&workspace.root).and_then(|repository| workspace.root.strip_prefix(repository).ok());
    prefix.map(|prefix| Vec::from_iter(prefix).join("/").into()).unwrap_or_default()
}
