//! Cargo's command lines. Each command starts in a sandbox, and needs that sandbox's environment.

use std::collections::{BTreeSet, HashMap};
use std::sync::OnceLock;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::cargo_platform::Cfg;
use cargo_metadata::{Edition, Package, Target};

use super::doctests::{DoctestMode, can_set_bootstrap_variable, set_rustdoc_variables};
use super::inputs::CargoInputs;
use super::trim::{Trim, find_dependents, list_trim_candidates};
use super::wrappers::{
    INNER_WORKSPACE_WRAPPER_VARIABLE, INNER_WRAPPER_VARIABLE, RUNTIME_VARIABLE, RUSTC_ALIAS, WORKSPACE_RUSTC_ALIAS,
    get_alias_path, install_aliases,
};
use crate::harness::libtest;
use crate::model::options::TestTool;
use crate::process::CommandSpec;
use crate::workspace::toolchain::Toolchain;
use crate::workspace::{CopyScope, Manifests, SandboxPaths};

/// Merging has a fixed cost, while single doctests are compiled on all cores.
const MIN_MERGED_DOCTESTS_PER_JOB: usize = 2;

pub struct Cargo<'a> {
    pub inputs: CargoInputs<'a>,
    pub toolchain: &'a Toolchain,
    /// Holds this program under its aliases.
    pub alias_directory: Utf8PathBuf,
    tested_packages: Vec<&'a Package>,
    /// The tested packages whose tests can detect a mutant.
    pub relevant_packages: Vec<&'a Package>,
    trim: OnceLock<Trim>,
    platform_cfgs: OnceLock<Vec<Cfg>>,
}

/// Which of `cargo test`'s targets a command selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Everything,
    WithoutDoctests,
    Doctests,
}

/// Incremental state takes time to write, and saves time only if the next build differs little.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BuildMode {
    /// As the user's profile says.
    Incremental,
    NonIncremental,
}

impl<'a> Cargo<'a> {
    /// Installs the aliases in `run_directory`, whose path must be the same in every run.
    pub fn new(inputs: CargoInputs<'a>, run_directory: &Utf8Path) -> Result<Self> {
        let alias_directory = run_directory.join("bin");
        install_aliases(&alias_directory)?;
        let members = inputs.workspace.members.iter();
        let packages: Vec<_> = members.filter(|member| inputs.tested_packages.contains(&member.name)).collect();
        // Tests that the user names can detect a mutant without depending on its package, as by starting a binary.
        let (selection, chosen) = (&inputs.options.selection, &inputs.options.packages);
        let may_narrow = selection.diff.is_some()
            && chosen.test_packages.is_empty()
            && chosen.added_test_packages.is_empty()
            && !chosen.test_workspace;
        Ok(Self {
            inputs,
            toolchain: inputs.toolchain,
            alias_directory,
            relevant_packages: if may_narrow { find_dependents(&inputs, &packages) } else { packages.clone() },
            tested_packages: packages,
            trim: OnceLock::new(),
            platform_cfgs: OnceLock::new(),
        })
    }

    /// Empty if no mutant depends on any.
    pub fn get_platform_cfgs(&self) -> Result<&[Cfg]> {
        if let Some(cfgs) = self.platform_cfgs.get() {
            return Ok(cfgs);
        }
        let has_conditions = self.inputs.mutants.iter().any(|mutant| {
            !mutant.conditions.is_empty() || mutant.source.inclusions.iter().any(|it| !it.conditions.is_empty())
        });
        let cfgs =
            if has_conditions { self.toolchain.query_platform_cfgs(&self.inputs.options.build)? } else { Vec::new() };
        Ok(self.platform_cfgs.get_or_init(|| cfgs))
    }

    /// Decides, on the first call, what later commands omit from the build. Returns the manifests that every sandbox
    /// which builds must have. `run_query` must give the sandbox at `paths` the manifests, run the command there, and
    /// return its output if it passed.
    pub fn select_trimmed_manifests(
        &self,
        paths: &SandboxPaths,
        mut run_query: impl FnMut(&Manifests, CommandSpec) -> Result<Option<String>>,
    ) -> Result<&Manifests> {
        if let Some(trim) = self.trim.get() {
            return Ok(&trim.manifests);
        }
        let mut query_features = |trim: &Trim| {
            let args = ["tree", "--prefix=none", "--format={p}|{f}|"];
            let command = self.create_resolving_command(&args, paths, self.select_packages(trim));
            run_query(&trim.manifests, command).map(|output| output.as_deref().map(parse_feature_sets))
        };
        let candidates = list_trim_candidates(&self.inputs, &self.tested_packages, &self.relevant_packages);
        let mut selected = Trim::default();
        if !candidates.is_empty()
            && let Some(expected) = query_features(&selected)?
        {
            // Omitting a package must not change the features that cargo unifies.
            for trim in candidates {
                if query_features(&trim)?.is_some_and(|it| it.iter().all(|(id, sets)| expected.get(id) == Some(sets))) {
                    selected = trim;
                    break;
                }
            }
        }
        Ok(&self.trim.get_or_init(|| selected).manifests)
    }

    fn select_packages(&self, trim: &Trim) -> &[&'a Package] {
        if trim.omits_irrelevant_packages { &self.relevant_packages } else { &self.tested_packages }
    }

    fn get_packages(&self) -> &[&'a Package] {
        self.trim.get().map_or(&self.tested_packages, |trim| self.select_packages(trim))
    }

    /// `cargo test --no-run`, with messages for [`super::Build::parse_output`]. It builds examples but no doctest.
    pub fn create_build_command(&self, paths: &SandboxPaths, mode: BuildMode) -> CommandSpec {
        let mut command = self.create_cargo_command(&["test", "--no-run", "--message-format=json"], paths, mode);
        command.add_args(self.list_target_flags());
        if let Some((name, value)) = get_huge_pages_variable() {
            command.set_env(name, value);
        }
        command
    }

    /// The user's test command, or one stage of it.
    pub fn create_test_command(
        &self,
        paths: &SandboxPaths,
        mode: BuildMode,
        stage: Stage,
        flags: &[&str],
    ) -> CommandSpec {
        let tests = &self.inputs.options.tests;
        let mut command = match &tests.tool {
            TestTool::Cargo => self.create_cargo_command(&["test"], paths, mode),
            TestTool::Nextest => self.create_cargo_command(&["nextest", "run", "--no-tests=pass"], paths, mode),
            TestTool::Command(words) => return self.create_custom_command(words, paths),
        };
        command.add_args(flags.iter().copied()).add_args(self.list_target_flags());
        command.add_args(self.get_stage_flag(stage)).add_args(&tests.nextest_args);
        command.add_args(["--"]).add_args(libtest::remove_display_flags(&tests.args));
        command
    }

    fn get_stage_flag(&self, stage: Stage) -> Option<&'static str> {
        let tests = &self.inputs.options.tests;
        match stage {
            _ if self.has_target_flags() || tests.tool != TestTool::Cargo => None,
            _ if tests.is_doctests_only => Some("--doc"),
            _ if tests.no_doctests || stage == Stage::WithoutDoctests => Some("--tests"),
            Stage::Doctests if self.can_run_doctests_alone() => Some("--doc"),
            _ => None,
        }
    }

    pub fn runs_doctests(&self) -> bool {
        let tests = &self.inputs.options.tests;
        let is_selected = tests.tool == TestTool::Cargo && !tests.no_doctests && !self.has_target_flags();
        is_selected && self.list_libraries().any(|target| target.doctest)
    }

    /// `--doc` would also select the libraries that have `doctest = false`, and compiles the
    /// dev-dependencies of a procedural macro again.
    pub fn can_run_doctests_alone(&self) -> bool {
        self.list_libraries().all(|target| target.doctest && !target.is_proc_macro())
    }

    /// The count of code fences decides only how doctests are compiled: any failure of merging falls back.
    /// The doctests of a workspace that `has_procedural_macro` are compiled through a wrapper in any case.
    pub fn choose_doctest_mode(&self, has_procedural_macro: bool) -> DoctestMode {
        let options = self.inputs.options;
        let fence_count: usize = self.inputs.sources.iter().map(|source| source.text.matches("```").count()).sum();
        let saves_time = fence_count / 2 > MIN_MERGED_DOCTESTS_PER_JOB * options.limits.jobs.get();
        let can_merge = can_set_bootstrap_variable() && self.list_libraries().any(|it| it.edition < Edition::E2024);
        // Merged doctests would share one process under a target runner, and ignored ones would be empty.
        let runs_ignored = options.tests.args.iter().any(|arg| libtest::is_ignored_flag(arg));
        let is_equivalent = self.toolchain.runner.is_empty() && !runs_ignored;
        if self.runs_doctests() && saves_time && can_merge && is_equivalent {
            DoctestMode::Merged
        } else if self.runs_doctests() && has_procedural_macro && can_set_bootstrap_variable() {
            DoctestMode::Wrapped
        } else {
            DoctestMode::Plain
        }
    }

    /// Makes cargo start rustdoc through [`super::doctests::wrap_rustdoc`].
    pub fn wrap_rustdoc_in(&self, command: &mut CommandSpec, mode: DoctestMode) {
        set_rustdoc_variables(command, &self.toolchain.rustdoc, &self.alias_directory, mode);
    }

    fn list_libraries(&self) -> impl Iterator<Item = &Target> {
        let targets = self.get_packages().iter().flat_map(|package| &package.targets);
        targets.filter(|it| it.is_lib() || it.is_rlib() || it.is_proc_macro())
    }

    fn create_cargo_command(&self, args: &[&str], paths: &SandboxPaths, mode: BuildMode) -> CommandSpec {
        let build = &self.inputs.options.build;
        let mut command = self.create_resolving_command(args, paths, self.get_packages());
        command.add_args(["--target-dir", paths.get_target_directory().as_str()]);
        if let Some(profile) = &build.profile {
            command.add_args([if args[0] == "nextest" { "--cargo-profile" } else { "--profile" }, profile]);
        }
        // These are flags and not variables, so that a test that starts cargo gets the user's own settings.
        let profile = build.profile.as_deref().unwrap_or("test");
        let quote_alias = |alias| toml::Value::from(get_alias_path(alias, &self.alias_directory).as_str());
        let settings = [
            Some(format!("build.rustc-wrapper={}", quote_alias(RUSTC_ALIAS))),
            Some(format!("build.rustc-workspace-wrapper={}", quote_alias(WORKSPACE_RUSTC_ALIAS))),
            (self.inputs.scope == CopyScope::Reduced).then(|| format!("profile.{profile}.strip='debuginfo'")),
            (mode == BuildMode::NonIncremental).then(|| format!("profile.{profile}.incremental=false")),
        ];
        command.add_args(settings.into_iter().flatten().map(|setting| format!("--config={setting}")));
        // The variables would override the flags.
        command.remove_env("RUSTC_WRAPPER").remove_env("RUSTC_WORKSPACE_WRAPPER");
        if self.toolchain.wrapper.is_some() {
            command.set_env("RUSTC_WRAPPER", get_alias_path(RUSTC_ALIAS, &self.alias_directory));
        }
        self.set_build_variables(&mut command, paths);
        command
    }

    /// A command with the flags that select packages and features.
    fn create_resolving_command(&self, args: &[&str], paths: &SandboxPaths, packages: &[&Package]) -> CommandSpec {
        let (workspace, build) = (self.inputs.workspace, &self.inputs.options.build);
        let map_path = |path: &Utf8Path| paths.map_path(path.as_std_path()).to_string_lossy().into_owned();
        let mut command = CommandSpec::new(&self.toolchain.cargo, map_path(&self.toolchain.directory));
        command.add_args(args.iter().copied()).add_args([
            "--color=never",
            "--config=term.quiet=false",
            "--config=term.verbose=false",
            "--config=term.progress.when='never'",
        ]);
        let is_default = packages.len() == workspace.default_members.len()
            && packages.iter().all(|package| workspace.default_members.contains(&package.name));
        let manifest = match packages {
            [package] if is_default => package.manifest_path.clone(),
            _ => workspace.root.join("Cargo.toml"),
        };
        command.add_args(["--manifest-path", &map_path(&manifest)]);
        if !is_default {
            // `--package` is ambiguous if a dependency has a member's name, whereas `--exclude` matches only members.
            let omitted = workspace.members.iter().filter(|member| packages.iter().all(|it| it.id != member.id));
            command.add_args(["--workspace"]).add_args(omitted.map(|member| format!("--exclude={}", member.name)));
        }
        command.add_args(build.features.iter().map(|features| format!("--features={features}")));
        command.add_args(build.target.iter().map(|target| format!("--target={target}")));
        command.add_args(filter_flags([
            (build.all_features, "--all-features"),
            (build.no_default_features, "--no-default-features"),
            (build.locked, "--locked"),
            (build.offline, "--offline"),
        ]));
        command.add_args(&build.cargo_args);
        self.set_toolchain_variable(&mut command);
        command
    }

    fn create_custom_command(&self, words: &[String], paths: &SandboxPaths) -> CommandSpec {
        let mut command = CommandSpec::new(words.first().cloned().unwrap_or_default(), &paths.workspace_root);
        command.add_args(words.iter().skip(1)).add_args(&self.inputs.options.tests.args);
        command.set_env("RUSTC_WRAPPER", get_alias_path(RUSTC_ALIAS, &self.alias_directory));
        command.set_env("RUSTC_WORKSPACE_WRAPPER", get_alias_path(WORKSPACE_RUSTC_ALIAS, &self.alias_directory));
        if self.inputs.scope == CopyScope::Reduced {
            command.set_env("CARGO_PROFILE_TEST_STRIP", "debuginfo");
        }
        self.set_toolchain_variable(&mut command);
        self.set_build_variables(&mut command, paths);
        command
    }

    /// Rustup's directory overrides do not apply in a sandbox.
    fn set_toolchain_variable(&self, command: &mut CommandSpec) {
        if let Some(name) = &self.toolchain.rustup_name {
            command.set_env("RUSTUP_TOOLCHAIN", name);
        }
    }

    fn set_build_variables(&self, command: &mut CommandSpec, paths: &SandboxPaths) {
        let (workspace, toolchain) = (self.inputs.workspace, self.toolchain);
        // Otherwise a test that starts cargo would write among the user's own artefacts.
        if workspace.target_directory != workspace.root.join("target") || std::env::var_os("CARGO_TARGET_DIR").is_some()
        {
            command.set_env("CARGO_TARGET_DIR", paths.get_target_directory());
        }
        if toolchain.has_build_directory {
            command.set_env("CARGO_BUILD_BUILD_DIR", paths.get_target_directory());
        }
        // Rustdoc has no wrapper, and checks some lints while it collects doctests. Most of a doctest's build time is
        // spent linking the standard library's debug info.
        let is_stripped = self.inputs.scope == CopyScope::Reduced;
        let flags = filter_flags([(true, "--cap-lints=allow"), (is_stripped, "-Cstrip=debuginfo")]);
        let flags: Vec<_> = flags.chain(toolchain.rustdoc_flags.iter().map(String::as_str)).collect();
        command.set_env("CARGO_ENCODED_RUSTDOCFLAGS", flags.join("\x1f")).remove_env(RUNTIME_VARIABLE);
        // sccache would compile in a server that outlives the build, and skip macro expansions that it has cached.
        let wrapper = toolchain.wrapper.clone().filter(|path| Utf8Path::new(path).file_stem() != Some("sccache"));
        command.env.insert(INNER_WRAPPER_VARIABLE.to_owned(), wrapper);
        command.env.insert(INNER_WORKSPACE_WRAPPER_VARIABLE.to_owned(), toolchain.workspace_wrapper.clone());
    }

    fn has_target_flags(&self) -> bool {
        self.list_target_flags().next().is_some()
    }

    fn list_target_flags(&self) -> impl Iterator<Item = String> {
        let build = &self.inputs.options.build;
        let kinds = filter_flags([(build.lib, "--lib"), (build.bins, "--bins"), (build.tests, "--tests")]);
        let named_tests = build.named_tests.iter().map(|name| format!("--test={name}"));
        kinds.map(str::to_owned).chain(named_tests).chain(build.other_target_flags.iter().cloned())
    }
}

/// The sets of features with which each package is built; the host's can differ from the target's.
fn parse_feature_sets(tree_output: &str) -> HashMap<String, BTreeSet<String>> {
    let mut feature_sets: HashMap<_, BTreeSet<_>> = HashMap::new();
    for line in tree_output.lines() {
        if let [_, features, package] = line.rsplitn(3, '|').collect::<Vec<_>>()[..] {
            feature_sets.entry(package.to_owned()).or_default().insert(features.to_owned());
        }
    }
    feature_sets
}

/// Rustc's allocator is jemalloc, and this variable avoids many of its page faults.
pub fn get_huge_pages_variable() -> Option<(&'static str, &'static str)> {
    let is_applicable = cfg!(target_os = "linux") && std::env::var_os("MALLOC_CONF").is_none();
    is_applicable.then_some(("MALLOC_CONF", "thp:always,metadata_thp:always"))
}

pub(super) fn filter_flags<const N: usize>(flags: [(bool, &str); N]) -> impl Iterator<Item = &str> {
    flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag))
}
