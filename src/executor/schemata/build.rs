//! The instrumented build: rounds that compile and remove the switches that cause errors, then capture the tests.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use camino::Utf8PathBuf;
use cargo_metadata::diagnostic::Diagnostic;
use fixedbitset::FixedBitSet;
use tracing::info;
use typed_index_collections::TiVec;

use super::artifacts::SchemataArtifacts;
use super::binaries::list_binaries;
use super::capture::{self, Captured};
use super::channel::{Channel, SwitchMode, get_channel_directory};
use super::compiler_record::{COMPILER_CHANNEL_VARIABLE, RECORDS_VARIABLE, read_records};
use super::dependencies::{BuildFacts, SourceParts};
use super::link;
use super::recompile::{EXCHANGE_VARIABLE, POLL_INTERVAL};
use super::relocate::Relocation;
use super::round::{Round, SandboxSources};
use super::source_readers::{list_embedded_sources, list_script_inputs, watch_build_scripts};
use super::units::{DoctestReadWatch, Expansions};
use crate::cache::instrumentation::{load_cache, save_cache};
use crate::cargo::doctests::DoctestMode;
use crate::cargo::wrappers::RUNTIME_VARIABLE;
use crate::cargo::{Build, BuildMode, CargoInputs, Stage};
use crate::executor::build_watch::BuildWatch;
use crate::executor::worker::{Worker, WorkerContext};
use crate::instrument::{Placement, Plan};
use crate::model::digest::compute_digest;
use crate::model::indexes::MutantIndex;
use crate::model::resources::{ProcessStatus, ResourceUsage};
use crate::model::task::{MutantPlacement, SchemataBuild};
use crate::process::CommandSpec;
use crate::workspace::files::remove_path;

/// After this many bisections for an error that points at no mutant, every mutant is rebuilt.
const MAX_BISECTION_COUNT: usize = 6;
/// In the sandbox's state directory, if no procedural macro or build script ran a switch in the last build, and no
/// macro read a source.
const NO_BUILD_HITS_MARKER: &str = "no-build-hits";

struct SchemataBuilder<'a> {
    worker: Worker<'a>,
    channel: Channel,
    sources: SandboxSources<'a>,
    /// The switches that build scripts ran, or a compiler that was not recorded.
    build_hits: BTreeSet<u32>,
    /// Likewise, the entry marks.
    build_entries: FixedBitSet,
    /// Records the switches that procedural macros run, over all rounds.
    compiler_channel: Channel,
    /// Of the last build that passed.
    expansions: Expansions,
    /// Of the longest round.
    build_usage: ResourceUsage,
}

struct Capture {
    commands: Vec<Captured>,
    /// `None` if some test commands could not be captured.
    usage: Option<ResourceUsage>,
    output: String,
}

/// `None` if the code does not build even with no switch in it.
pub fn build_schemata<'a>(
    context: &WorkerContext<'a>,
    may_merge_doctests: bool,
) -> Result<Option<(SchemataBuild, SchemataArtifacts<'a>)>> {
    let (inputs, cargo) = (context.inputs, &context.inputs.cargo);
    let CargoInputs { workspace, toolchain, options, tested_packages, sources, mutants, .. } = cargo.inputs;
    let flags = (&options.build, tested_packages, &toolchain.rustc_flags, cargo.runs_doctests());
    let versions = (env!("CARGO_PKG_VERSION"), link::SOURCES, &toolchain.version);
    let cache_key = compute_digest((versions, flags, inputs.listing.compute_fingerprint()));
    let cache_directory = workspace.get_work_directory().join("instrumentation");
    let mut cache = load_cache(&cache_directory, &cache_key);
    let mut plan = Plan::new(mutants, sources);
    let source_parts = if inputs.reuse.is_some() { SourceParts::new(sources)? } else { SourceParts::default() };
    plan.set_entry_marks(source_parts.list_entry_marks());
    plan.apply_cache(&cache);

    *inputs.lock_build_watch() = None;
    let mut builder = SchemataBuilder::new(&WorkerContext { number: 0, ..context.clone() }, &mut plan)?;
    let (runtime_directory, channel_directory) =
        (get_runtime_directory(&builder.worker), builder.get_channel_directory());
    let built = std::thread::scope(|scope| {
        scope.spawn(move || {
            link::prebuild_runtime(&toolchain.rustc, &runtime_directory, &channel_directory);
            // This fills a cache; an error recurs where the result is needed.
            let _ = cargo.get_platform_cfgs();
        });
        builder.build_and_capture(&mut plan, may_merge_doctests)
    })?;
    let Some((build, capture, doctest_mode)) = built else { return Ok(None) };
    plan.update_cache(&mut cache);
    save_cache(&cache_directory, &cache_key, &cache)?;
    let mut watched_paths = builder.worker.sandbox.list_copies();
    watched_paths.extend(build.list_script_directories().into_iter().map(PathBuf::from));
    let source_copies = builder.sources.list_copies();
    // This drops the sandbox, which may still restore files.
    let artifacts = builder.create_artifacts(&plan, &source_parts, &build, capture, doctest_mode)?;
    *inputs.lock_build_watch() =
        build.has_optimized_local_code().then(|| BuildWatch::new(watched_paths, &source_copies));
    Ok(Some(artifacts))
}

fn list_executables(build: &Build, capture: &Capture) -> BTreeSet<Utf8PathBuf> {
    let doctests =
        capture.commands.iter().filter(|it| it.doctest.is_some()).map(|it| it.command.program.clone().into());
    build.artifacts.iter().filter_map(|artifact| artifact.executable.clone()).chain(doctests).collect()
}

/// It is never saved, since the records contain the environment.
fn get_record_directory(worker: &Worker<'_>) -> Utf8PathBuf {
    worker.sandbox.get_scratch_directory().join("compilers")
}

/// It is emptied with the capture directory, as each capture compiles the doctests in new directories.
fn get_doctest_record_directory(worker: &Worker<'_>) -> Utf8PathBuf {
    capture::get_capture_directory(&worker.sandbox).join("compilers")
}

/// All that the runtime depends on is in the name.
fn get_runtime_directory(worker: &Worker<'_>) -> Utf8PathBuf {
    let digest =
        compute_digest((link::SOURCES, &worker.inputs.cargo.toolchain.version, worker.inputs.root.get_directory()));
    worker.sandbox.get_state_directory().join("runtime").join(digest)
}

impl<'a> SchemataBuilder<'a> {
    fn new(context: &WorkerContext<'a>, plan: &mut Plan<'_>) -> Result<Self> {
        let channel_directory = get_channel_directory(context.inputs.root.get_directory());
        remove_path(channel_directory.as_ref())?;
        fs::create_dir_all(&channel_directory)?;
        let start_time = SystemTime::now();
        let mut worker = Worker::new(context, 's', &context.inputs.listing, plan.render_sources())?;
        let state_directory = worker.sandbox.get_state_directory();
        // Cargo does not track the runtime, so it would keep what was built against another one.
        let has_runtime = get_runtime_directory(&worker).exists();
        if !has_runtime {
            remove_path(state_directory.join("runtime").as_ref())?;
        }
        // Only a real compilation shows which switches macros run, so a warm build suffices only if they ran none.
        if fs::remove_file(state_directory.join(NO_BUILD_HITS_MARKER)).is_err() || !has_runtime {
            worker.sandbox.touch_sources()?;
        }
        worker.trim_build()?;

        let mut sources = SandboxSources::new(&worker.sandbox, context.inputs.cargo.inputs.sources);
        sources.add_modified_sources(start_time);
        fs::create_dir(get_record_directory(&worker))?;
        // No process has this id.
        let compiler_channel = Channel::new(&channel_directory, 0, plan.get_switch_count(), plan.get_mark_count())?;
        compiler_channel.connect_command(&mut CommandSpec::default(), SwitchMode::Recording);
        let supervisor_id = worker.supervisor.get_process_id();
        Ok(Self {
            compiler_channel,
            expansions: Expansions::default(),
            sources,
            channel: Channel::new(&channel_directory, supervisor_id, plan.get_switch_count(), plan.get_mark_count())?,
            worker,
            build_hits: BTreeSet::new(),
            build_entries: FixedBitSet::new(),
            build_usage: ResourceUsage::default(),
        })
    }

    fn build_and_capture(
        &mut self,
        plan: &mut Plan<'_>,
        may_wrap_doctests: bool,
    ) -> Result<Option<(Build, Capture, DoctestMode)>> {
        let (mut chosen_mode, mut records_doctests) = ((!may_wrap_doctests).then_some(DoctestMode::Plain), false);
        loop {
            let Some(build) = self.build_until_passing(plan)? else { return Ok(None) };
            records_doctests |= build.has_local_procedural_macro();
            let mode = chosen_mode.unwrap_or_else(|| self.worker.inputs.cargo.choose_doctest_mode(records_doctests));
            if self.worker.inputs.cargo.inputs.mutants.is_empty() {
                return Ok(Some((build, Capture { commands: Vec::new(), usage: None, output: String::new() }, mode)));
            }
            let is_watched = build.has_procedural_macro() && (!records_doctests || mode == DoctestMode::Plain);
            let watch = is_watched.then(|| DoctestReadWatch::new(&self.worker));
            let capture = self.capture_tests(mode, records_doctests)?;
            if capture.usage.is_none() && plan.apply_doctest_errors(&capture.output) {
                continue;
            }
            let doctest_inputs = watch.map(|it| it.list_read_sources()).unwrap_or_default();
            // A compiler also opens a source to print a diagnostic, which only a recording tells from a macro's read.
            if !doctest_inputs.is_empty() && !std::mem::replace(&mut records_doctests, true) {
                continue;
            }
            if build.has_procedural_macro() {
                let directories = [get_record_directory(&self.worker), get_doctest_record_directory(&self.worker)];
                let (records, texts) = (read_records(&directories)?, plan.render_sources());
                self.expansions = Expansions::expand_units(&mut self.worker, &self.channel, records, &texts)?;
                self.expansions.read_sources.extend(doctest_inputs);
            }
            if self.exclude_sources_used_as_text(plan, &build, &capture)? {
                continue;
            }
            if capture.usage.is_some() || mode == DoctestMode::Plain {
                return Ok(Some((build, capture, mode)));
            }
            chosen_mode = Some(DoctestMode::Plain);
        }
    }

    /// Removes the switches from each source that a build script or a macro has read, or that a binary embeds. Returns
    /// whether there were any.
    fn exclude_sources_used_as_text(&self, plan: &mut Plan<'_>, build: &Build, capture: &Capture) -> Result<bool> {
        let embedded = list_embedded_sources(&list_executables(build, capture), &plan.render_sources())?;
        let script_inputs = list_script_inputs(&build.list_script_directories());
        let macro_inputs = &self.expansions.read_sources;
        let is_used = |path: &Utf8PathBuf| {
            embedded.contains(path)
                || macro_inputs.contains(path)
                || script_inputs.as_ref().is_none_or(|it| it.contains(path))
        };
        let mutants = self.worker.inputs.cargo.inputs.mutants.iter().enumerate();
        let excluded = mutants.filter(|(index, mutant)| {
            is_used(&mutant.source.path) && matches!(plan.get_placement(*index), Placement::Switched(_))
        });
        let excluded: Vec<_> = excluded.map(|(index, _)| index).collect();
        if !excluded.is_empty() {
            info!(
                "the build uses sources as text: {embedded:?} in binaries, {script_inputs:?} in build scripts, \
                 {macro_inputs:?} in procedural macros"
            );
            plan.mark_mutants_for_rebuild(&excluded);
        }
        Ok(plan.remove_entry_marks(is_used) || !excluded.is_empty())
    }

    fn build_until_passing(&mut self, plan: &mut Plan<'_>) -> Result<Option<Build>> {
        let mut bisection_count = 0;
        loop {
            let (build, has_changed_sources) = self.run_round(plan)?;
            if build.has_passed() {
                return Ok(Some(build));
            }
            // A compiler may have read a source while it was being written.
            if plan.apply_diagnostics(&build.errors, &|file| self.sources.resolve_path(file)) || has_changed_sources {
                continue;
            }
            let excerpt = self.worker.inputs.redactor.create_long_excerpt(&build.format_build_errors());
            info!("an error points at no mutant:\n{excerpt}");
            if plan.remove_entry_marks(|_| true) {
                continue;
            }
            bisection_count += 1;
            match self.bisect_switches(plan, &build)? {
                Some(mutant) if bisection_count <= MAX_BISECTION_COUNT => plan.mark_mutants_for_rebuild(&[mutant]),
                _ => return Ok(None),
            }
        }
    }

    /// Finds the first mutant whose switch causes the first error of `failed_build`.
    fn bisect_switches(&mut self, plan: &Plan<'_>, failed_build: &Build) -> Result<Option<usize>> {
        let is_switched = |mutant: &usize| matches!(plan.get_placement(*mutant), Placement::Switched(_));
        let switched: Vec<_> = (0..self.worker.inputs.cargo.inputs.mutants.len()).filter(is_switched).collect();
        let (mut low, mut high) = (0, switched.len());
        // The first round has no switch, since the runtime or the user's own code may be the cause.
        let mut switch_count = 0;
        while low < high {
            let mut reduced_plan = plan.clone();
            reduced_plan.mark_mutants_for_rebuild(&switched[switch_count..]);
            let build = self.build_once(&mut reduced_plan)?;
            let is_reproduced = |first: &Diagnostic| build.errors.iter().any(|it| it.message == first.message);
            if !build.has_passed() && failed_build.errors.first().is_none_or(is_reproduced) {
                high = switch_count;
            } else {
                low = switch_count + 1;
            }
            switch_count = low.midpoint(high);
        }
        Ok(high.checked_sub(1).map(|last| switched[last]))
    }

    /// Runs cargo once, and removes errors meanwhile where it can. Also returns whether that changed `plan`.
    fn run_round(&mut self, plan: &mut Plan<'_>) -> Result<(Build, bool)> {
        let (mut command, limits) = (self.create_build_command()?, self.worker.inputs.unmeasured_limits.clone());
        let mut round = Round::new(&mut self.worker.sandbox, &mut self.sources, plan)?;
        command.set_env(EXCHANGE_VARIABLE, round.get_directory().as_str());
        let build = self.worker.run_polled_build(command, limits, POLL_INTERVAL, |it| round.send_replies(it))?;
        let has_changed_sources = round.has_changed_sources();
        self.record_build(&build);
        Ok((build, has_changed_sources))
    }

    /// Builds exactly the rendering of `plan`.
    fn build_once(&mut self, plan: &mut Plan<'_>) -> Result<Build> {
        self.worker.sandbox.set_edits(plan.render_sources())?;
        let build =
            self.worker.run_build(self.create_build_command()?, self.worker.inputs.unmeasured_limits.clone())?;
        self.sources.mark_all_compiled();
        self.record_build(&build);
        Ok(build)
    }

    fn create_build_command(&self) -> Result<CommandSpec> {
        let paths = self.worker.sandbox.get_paths();
        self.connect_runtime(self.worker.inputs.cargo.create_build_command(paths, self.get_build_mode()))
    }

    fn record_build_hits(&mut self) {
        self.build_hits.extend(self.channel.read_hits().iter().map(|hit| hit.switch));
        self.build_entries.union_with(&self.channel.read_entries());
    }

    fn record_build(&mut self, build: &Build) {
        self.record_build_hits();
        self.build_usage = std::cmp::max_by_key(self.build_usage, build.result.usage, |usage| usage.cpu);
        info!("instrumented build: {} errors in {:.2} s", build.errors.len(), build.result.usage.wall.as_secs_f64());
    }

    fn capture_tests(&mut self, mode: DoctestMode, records_doctests: bool) -> Result<Capture> {
        let (inputs, sandbox) = (self.worker.inputs, &self.worker.sandbox);
        let directory = capture::get_capture_directory(sandbox);
        let variables = capture::prepare_capture_variables(&inputs.cargo, sandbox, mode)?;
        let flags = ["--no-fail-fast"];
        let command =
            inputs.cargo.create_test_command(sandbox.get_paths(), self.get_build_mode(), Stage::Everything, &flags);
        let mut command = self.connect_runtime(command)?;
        command.env.extend(variables.clone());
        let record_directory = get_doctest_record_directory(&self.worker);
        fs::create_dir(&record_directory)?;
        command.env.insert(RECORDS_VARIABLE.to_owned(), records_doctests.then(|| record_directory.into()));
        let result = self.worker.run_command(command, inputs.unmeasured_limits.clone())?;
        self.record_build_hits();
        self.worker.sandbox.record_build(&BTreeSet::new())?;
        self.sources.mark_all_compiled();
        let mut bytes = Vec::new();
        self.worker.supervisor.open_output()?.read_to_end(&mut bytes)?;
        let output = String::from_utf8_lossy(&bytes).into_owned();
        // On Windows, cargo adds the directories of dynamic libraries to PATH.
        let commands =
            capture::collect_commands(&directory, &output, |name| variables.contains_key(name) && name != "PATH")?;
        // The runner fails each doctest, so that rustdoc prints its name.
        let is_expected_failure =
            result.status == ProcessStatus::Failed && commands.iter().any(|it| it.doctest.is_some());
        let is_complete =
            (result.status == ProcessStatus::Passed || is_expected_failure) && !capture::has_doctest_failure(&output);
        if !is_complete {
            info!("some tests could not be captured:\n{}", inputs.redactor.create_long_excerpt(&output));
        } else if mode == DoctestMode::Merged {
            info!("the doctests are merged where rustdoc can");
        }
        Ok(Capture { commands, usage: is_complete.then_some(result.usage), output })
    }

    fn create_artifacts(
        mut self,
        plan: &Plan<'_>,
        source_parts: &SourceParts,
        build: &Build,
        capture: Capture,
        doctest_mode: DoctestMode,
    ) -> Result<(SchemataBuild, SchemataArtifacts<'a>)> {
        let (inputs, sandbox) = (self.worker.inputs, &self.worker.sandbox);
        self.worker.share_first_build(build)?;
        let macro_hits = BTreeSet::from_iter(self.compiler_channel.read_hits().iter().map(|hit| hit.switch));
        self.build_entries.union_with(&self.compiler_channel.read_entries());
        let has_hits = !self.build_hits.is_empty() || !macro_hits.is_empty() || !self.build_entries.is_clear();
        if !has_hits && self.expansions.read_sources.is_empty() {
            fs::write(sandbox.get_state_directory().join(NO_BUILD_HITS_MARKER), "")?;
        }
        // In an optimised build, no process may read this sandbox's sources: see `BuildWatch`.
        if build.has_optimized_local_code() {
            self.expansions = Expansions::default();
        }
        self.build_hits.extend(self.expansions.list_untestable_switches(&macro_hits));
        let (mut placements, mut switches) = (TiVec::new(), HashMap::new());
        for (mutant, is_built) in build.find_built_mutants(&inputs.cargo, sandbox.get_paths())?.into_iter().enumerate()
        {
            placements.push(match plan.get_placement(mutant) {
                _ if !is_built => MutantPlacement::NotBuilt,
                Placement::Unviable(message) => {
                    MutantPlacement::Unviable(inputs.redactor.create_short_excerpt(&message))
                }
                Placement::Nonterminating => MutantPlacement::Nonterminating,
                Placement::Switched(switch) if !self.build_hits.contains(&switch) => {
                    switches.insert(MutantIndex(mutant), switch);
                    MutantPlacement::Switched
                }
                Placement::Switched(_) | Placement::NeedsRebuild => MutantPlacement::NeedsRebuild,
            });
        }
        let executables = list_executables(build, &capture);
        let targets = build.list_test_targets(inputs.cargo.inputs.workspace, sandbox.get_paths());
        let binaries = TiVec::from(list_binaries(&inputs.cargo, capture.commands, &targets));
        let mutants = switches.iter().map(|(&mutant, &switch)| (switch, mutant)).collect();
        let units = self.expansions.describe_units(&executables, &binaries, &mutants, &inputs.cargo.inputs);
        let facts = BuildFacts {
            targets: inputs.first_build.get().map_or(&[], |build| &build.compiled_targets),
            binaries: &binaries.raw,
            workspace_root: &sandbox.get_paths().workspace_root,
            entered_marks: &self.build_entries,
            unmarked_sources: plan.get_unmarked_sources(),
        };
        let indexed_units = inputs.reuse.map(|reuse| source_parts.index_units(inputs.cargo.inputs, reuse, &facts));
        let (digests, code_units) = indexed_units.transpose()?.unzip();
        let artifacts = SchemataArtifacts {
            units: self.expansions.units,
            relocation: Relocation::new(sandbox.get_paths(), &executables, build.list_script_directories())?,
            binaries,
            listing: Arc::clone(sandbox.get_listing()),
            switch_count: plan.get_switch_count(),
            mark_count: plan.get_mark_count(),
            code_units: code_units.unwrap_or_default(),
            mutants,
            switches,
        };
        let summary = SchemataBuild {
            placements,
            units,
            binaries: artifacts.binaries.iter().map(|binary| binary.info.clone()).collect(),
            build_usage: self.build_usage,
            capture_usage: capture.usage,
            has_merged_doctests: doctest_mode == DoctestMode::Merged,
            is_optimized: build.artifacts.iter().any(|it| it.profile.test && it.profile.opt_level != "0"),
            digests,
        };
        Ok((summary, artifacts))
    }

    fn connect_runtime(&self, mut command: CommandSpec) -> Result<CommandSpec> {
        command.set_env(RUNTIME_VARIABLE, get_runtime_directory(&self.worker));
        command.set_env(link::CHANNELS_VARIABLE, self.get_channel_directory());
        command.set_env(RECORDS_VARIABLE, get_record_directory(&self.worker));
        command.set_env(COMPILER_CHANNEL_VARIABLE, self.compiler_channel.get_path().as_str());
        self.channel.connect_command(&mut command, SwitchMode::Recording);
        let sources = self.worker.inputs.cargo.inputs.sources.iter().map(|source| source.path.clone());
        watch_build_scripts(&mut command, &self.worker.sandbox, sources.collect())?;
        Ok(command)
    }

    fn get_channel_directory(&self) -> Utf8PathBuf {
        get_channel_directory(self.worker.inputs.root.get_directory())
    }

    /// One diff run is followed by another on nearly the same code.
    fn get_build_mode(&self) -> BuildMode {
        let is_diff = self.worker.inputs.cargo.inputs.options.selection.diff.is_some();
        if is_diff { BuildMode::Incremental } else { BuildMode::NonIncremental }
    }
}
