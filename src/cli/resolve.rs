//! Flags and settings become options. A flag wins over the file, except that exclusions add up.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;
use regex::{Regex, RegexSet};

use super::cargo_mutants::cargo_args::{ArgumentSource, apply_cargo_args};
use super::cargo_mutants::settings::apply_cargo_settings;
use super::flags::{GateArgs, RunArgs};
use crate::config::Settings;
use crate::config::values::TestRunner;
use crate::model::options::{
    BuildOptions, DiffSource, DiscoveryOptions, EngineChoice, Gates, LimitOptions, Options, PackageOptions,
    SelectionOptions, TestOptions, TestTool,
};
use crate::select::filter::compile_path_globs;
use crate::workspace::Workspace;

impl GateArgs {
    pub fn resolve_gates(&self, settings: &Settings) -> Gates {
        Gates {
            min_score: self.min_score.or(settings.min_score).map(|percent| percent.0),
            min_reached: self.min_reached.or(settings.min_reached).map(|percent| percent.0),
            fail_on_timeout: self.fail_on_timeout || settings.fail_on_timeout,
            fail_on_skipped: self.fail_on_skipped || settings.fail_on_skipped,
            fail_on_inherited: self.fail_on_inherited || settings.fail_on_inherited,
            fail_fast: settings.fail_fast,
        }
    }
}

impl RunArgs {
    pub fn resolve_options(&self, settings: &Settings, workspace: &Workspace, output: Utf8PathBuf) -> Result<Options> {
        let engine = self.tests.engine.or(settings.engine).unwrap_or_default();
        let tests = self.resolve_test_options(settings);
        ensure!(
            !(engine == EngineChoice::Switch && matches!(tests.tool, TestTool::Command(_))),
            "the switch engine cannot use the `test_command` setting; \
             use `--engine rebuild`, or `--test-tool cargo` to leave the command aside"
        );
        let selection = self.resolve_selection_options(settings, workspace)?;
        let build = self.resolve_build_options(settings);
        let mut options = Options {
            packages: self.resolve_package_options(settings),
            discovery: DiscoveryOptions {
                error_values: settings.error_values.clone(),
                skip_calls: settings.skip_calls.clone(),
                include_unproductive: self.selection.include_unproductive || settings.include_unproductive,
                excluded_files: selection.excluded_files.clone(),
            },
            selection,
            build,
            tests,
            limits: self.resolve_limit_options(settings),
            engine,
            gates: GateArgs::default().resolve_gates(settings),
            output,
            warnings: settings.warnings.clone(),
            rerun_flags: self.build_rerun_flags(),
        };
        self.cargo_mutants.apply_to_options(&mut options)?;
        if matches!(options.tests.tool, TestTool::Command(_)) {
            options.tests.args.extend_from_slice(&self.tests.test_args);
        } else {
            apply_cargo_args(&self.tests.test_args, ArgumentSource::Trailing, &mut options)?;
            apply_cargo_settings(settings, &mut options)?;
        }
        if options.tests.is_check_only {
            // No test has this name.
            options.tests.args = ["--exact", "cargo-mutate-check-only"].map(String::from).into();
        }
        check_names(workspace, &options.build, &options.tests)?;
        Ok(options)
    }

    fn resolve_package_options(&self, settings: &Settings) -> PackageOptions {
        let (named, workspace) = match (&self.packages.package[..], self.packages.workspace) {
            ([], false) => (&settings.package[..], settings.workspace),
            flags => flags,
        };
        let (test_packages, test_workspace) = match (&self.tests.test_package[..], self.tests.test_workspace) {
            ([], None) => (&settings.test_package[..], settings.test_workspace),
            (packages, workspace) => (packages, workspace == Some(true)),
        };
        PackageOptions {
            named: named.to_vec(),
            workspace,
            excluded: concatenate_values(&self.packages.exclude_package, &settings.exclude_package),
            test_packages: test_packages.to_vec(),
            test_workspace,
            ..PackageOptions::default()
        }
    }

    fn resolve_selection_options(&self, settings: &Settings, workspace: &Workspace) -> Result<SelectionOptions> {
        let flags = &self.selection;
        let diff = match &flags.in_diff {
            Some(file) if file == "-" => Some(DiffSource::Stdin),
            Some(file) => Some(DiffSource::File(file.clone())),
            None => flags.since.clone().map(DiffSource::Since),
        };
        // `--mutant` overrides the settings' inclusion filters.
        let unset = Settings::default();
        let examined = if flags.mutant.is_empty() { settings } else { &unset };
        let files = prefer_flag(&flags.file, &examined.examine_globs).into_iter().map(|pattern| {
            let patterns = [pattern.clone()];
            let patterns =
                if flags.file.is_empty() { patterns.into() } else { expand_relative_paths(&patterns, workspace) };
            Ok((pattern, compile_path_globs(&patterns)?))
        });
        Ok(SelectionOptions {
            files: files.collect::<Result<_>>()?,
            excluded_files: compile_path_globs(&concatenate_values(
                &expand_relative_paths(&flags.exclude, workspace),
                &settings.exclude_globs,
            ))?,
            names: compile_regexes(&prefer_flag(&flags.re, &examined.examine_re))?,
            excluded_names: compile_regexes(&concatenate_values(&flags.exclude_re, &settings.exclude_re))?,
            operators: prefer_flag(&flags.operators, &examined.operators),
            ids: flags.mutant.iter().cloned().collect(),
            diff,
            shard: flags.shard,
            iterate: flags.iterate,
            is_narrowed: flags.is_narrowing(),
        })
    }

    fn resolve_build_options(&self, settings: &Settings) -> BuildOptions {
        let flags = &self.build;
        let (lib, bins, tests, named_tests) = match (flags.lib, flags.bins, flags.tests, &flags.test[..]) {
            (false, false, false, []) => (settings.lib, settings.bins, settings.tests, &settings.test[..]),
            targets => targets,
        };
        let release = flags.release.then(|| "release".to_owned());
        let mut build = BuildOptions {
            all_features: flags.all_features || (settings.all_features && flags.features.is_empty()),
            no_default_features: flags.no_default_features || settings.no_default_features,
            profile: flags.profile.clone().or(release).or_else(|| settings.profile.clone()),
            target: flags.target.clone().or_else(|| settings.target.clone()),
            locked: flags.locked || flags.frozen || settings.locked,
            offline: flags.offline || flags.frozen || settings.offline,
            lib,
            bins,
            tests,
            named_tests: named_tests.to_vec(),
            other_target_flags: Vec::from_iter(flags.all_targets.then(|| "--all-targets".to_owned())),
            ..BuildOptions::default()
        };
        prefer_flag(&flags.features, &settings.features).iter().for_each(|list| build.add_features(list));
        build
    }

    fn resolve_test_options(&self, settings: &Settings) -> TestOptions {
        let tool = match (self.tests.test_tool.or(settings.test_tool), &settings.test_command) {
            (_, Some(command)) if self.tests.test_tool.is_none() => TestTool::Command(command.0.clone()),
            (Some(TestRunner::Nextest), _) => TestTool::Nextest,
            _ => TestTool::Cargo,
        };
        let mut args = if self.tests.test_args.is_empty() { settings.test_args.clone() } else { Vec::new() };
        // After a `--`, the harness would take every argument for a filter.
        args.retain(|arg| arg != "--" || matches!(tool, TestTool::Command(_)));
        TestOptions {
            tool,
            no_doctests: self.tests.no_doctests || settings.no_doctests,
            args,
            reset_command: settings.reset_command.clone().map(|command| command.0),
            run_alone: settings.run_alone.clone(),
            run_whole: settings.run_whole.clone(),
            ..TestOptions::default()
        }
    }

    fn resolve_limit_options(&self, settings: &Settings) -> LimitOptions {
        let flags = &self.tests;
        let cores = || std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        LimitOptions {
            jobs: flags.jobs.and_then(NonZeroUsize::new).or(settings.jobs).unwrap_or_else(cores),
            timeout: flags.timeout.or(settings.timeout).map(|seconds| seconds.0),
            memory: flags.memory_limit.or(settings.memory_limit).map(|size| size.0),
            max_time: flags.max_time.or(settings.max_time).map(|seconds| seconds.0),
            minimums: settings.minimum_limits,
        }
    }
}

/// A misspelled feature or target name would otherwise be ignored, or be reported as a baseline failure.
fn check_names(workspace: &Workspace, build: &BuildOptions, tests: &TestOptions) -> Result<()> {
    for feature in build.features.iter().filter(|feature| !feature.contains('/')) {
        let exists = workspace.members.iter().any(|member| member.features.contains_key(feature));
        ensure!(exists, "no member of the workspace has the feature `{feature}`");
    }
    let named_tests = build.named_tests.iter().filter(|name| !name.contains(['*', '?', '[']));
    for name in named_tests.chain(&tests.run_alone).chain(&tests.run_whole) {
        ensure!(
            workspace.members.iter().flat_map(|member| &member.targets).any(|target| target.name == *name),
            "no member of the workspace has a target named `{name}`; that of tests/db.rs is named `db`, \
             and a library's is its package's name with `_` for `-`"
        );
    }
    Ok(())
}

/// Adds a root-relative glob for each pattern that is an existing path relative to the current directory.
fn expand_relative_paths(patterns: &[String], workspace: &Workspace) -> Vec<String> {
    let from_root = |pattern: &String| {
        let path = Utf8PathBuf::try_from(dunce::canonicalize(pattern).ok()?).ok()?;
        let parts = Vec::from_iter(path.strip_prefix(&workspace.root).ok()?);
        Some(if parts.is_empty() { "**".into() } else { format!("/{}", globset::escape(&parts.join("/"))) })
    };
    patterns.iter().cloned().chain(patterns.iter().filter_map(from_root)).collect()
}

fn prefer_flag<T: Clone>(flag: &[T], setting: &[T]) -> Vec<T> {
    if flag.is_empty() { setting } else { flag }.to_vec()
}

fn concatenate_values(flag: &[String], setting: &[String]) -> Vec<String> {
    [flag, setting].concat()
}

fn compile_regexes(patterns: &[String]) -> Result<RegexSet> {
    RegexSet::new(patterns).with_context(|| {
        let invalid_pattern = patterns.iter().find(|pattern| Regex::new(pattern).is_err());
        invalid_pattern
            .map_or("too many regular expressions".into(), |pattern| format!("bad regular expression `{pattern}`"))
    })
}
