//! Expands the macros of each recorded compilation once more, alone, to see which switches they run and which files
//! they read.

use std::collections::{BTreeSet, HashMap};
use std::io::read_to_string;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use same_file::Handle;
use tracing::{debug, info};
use typed_index_collections::{TiSlice, TiVec};

use super::binaries::BinaryCommand;
use super::channel::{Channel, Hit, SwitchMode};
use super::compiler_record::{Caller, CompilerRecord};
use crate::cargo::CargoInputs;
use crate::cargo::dep_info::parse_dep_info;
use crate::executor::worker::Worker;
use crate::model::expansion::{CompilationUnit, UnitKind};
use crate::model::indexes::{BinaryIndex, MutantIndex, SourceIndex, UnitIndex};
use crate::model::options::TestTool;
use crate::model::resources::{ProcessStatus, ResourceUsage};
use crate::protocol::{INSTRUMENTED_INPUT, UNWRAPPED_HIT};
use crate::sandbox::{Edits, OpenCounter};
use crate::workspace::files::resolve_links;
use crate::workspace::make_relative_path;

pub struct ExpandedUnit {
    pub record: CompilerRecord,
    pub dependencies: Vec<UnitIndex>,
    /// Of all that its macros returned. `None` if that does not show whether a mutant changed the compilation.
    pub digest: Option<u64>,
    /// The paths at which tests find its output.
    pub executables: Vec<Utf8PathBuf>,
    /// The test binaries that are its output, or that may start it.
    pub binaries: Vec<BinaryIndex>,
    hits: Vec<Hit>,
    sources: BTreeSet<SourceIndex>,
    usage: ResourceUsage,
    /// Its macros write no file, and get the same tokens as in an uninstrumented build.
    is_repeatable: bool,
}

#[derive(Default)]
pub struct Expansions {
    pub units: TiVec<UnitIndex, ExpandedUnit>,
    /// The sources that a macro opened. It saw the switches, and would never see a patch.
    pub read_sources: BTreeSet<Utf8PathBuf>,
    /// Some unit does not expand as it did in the build, so its hits are unknown.
    has_failed_unit: bool,
}

/// Finds the sources that are opened while doctests compile, apart from rustdoc's own reading of each library.
pub struct DoctestReadWatch<'a> {
    inputs: CargoInputs<'a>,
    counter: OpenCounter,
}

impl<'a> DoctestReadWatch<'a> {
    pub fn new(worker: &Worker<'a>) -> Self {
        Self { inputs: worker.inputs.cargo.inputs, counter: OpenCounter::new(&worker.list_source_copies()) }
    }

    pub fn list_read_sources(&self) -> Vec<Utf8PathBuf> {
        let CargoInputs { workspace, sources, .. } = self.inputs;
        let targets = workspace.members.iter().flat_map(|member| &member.targets).filter(|target| target.doctest);
        let roots = BTreeSet::from_iter(targets.map(|target| make_relative_path(&target.src_path, &workspace.root)));
        let read = sources.iter().zip(self.counter.take_open_counts()).filter(|(source, open_count)| {
            *open_count > source.inclusions.iter().filter(|inclusion| roots.contains(&inclusion.root)).count()
        });
        read.map(|(source, _)| source.path.clone()).collect()
    }
}

impl Expansions {
    /// `instrumented` has the sources of the `worker`'s sandbox that differ from the user's.
    pub fn expand_units(
        worker: &mut Worker<'_>,
        channel: &Channel,
        records: Vec<CompilerRecord>,
        instrumented: &Edits,
    ) -> Result<Self> {
        let (inputs, copies) = (worker.inputs, worker.list_source_copies());
        let sources = inputs.cargo.inputs.sources;
        let indexes: HashMap<_, _> = copies.iter().zip((0..).map(SourceIndex)).collect();
        let (counter, mut expansions) = (OpenCounter::new(&copies), Self::default());
        for record in records {
            let units = expansions.units.iter_enumerated();
            let dependencies = Vec::from_iter(units.filter(|(_, it)| record.depends_on(&it.record)).map(|it| it.0));
            let is_builtin = |value: &str| value == "proc_macro" || value.starts_with("__mutate=");
            let may_use_macro = !record.list_flag_values("--extern").all(is_builtin);
            if record.caller == Caller::CargoForDependency && dependencies.is_empty() {
                continue;
            }
            let mut unit = ExpandedUnit::new(record, dependencies);
            if may_use_macro {
                let mut command = unit.record.create_expansion_command();
                channel.connect_command(&mut command, SwitchMode::Recording);
                let result = worker.run_command(command, inputs.unmeasured_limits.clone())?;
                let output = read_to_string(worker.supervisor.open_output()?).unwrap_or_default();
                let files = parse_dep_info(&output).into_iter().map(|file| unit.record.command.directory.join(file));
                unit.sources = files.filter_map(|file| indexes.get(&resolve_links(file.as_ref())).copied()).collect();
                let (flags, is_failing) = (channel.get_expansion_flags(), unit.get_kind() == UnitKind::FailingDoctest);
                let is_instrumented = unit.sources.iter().any(|it| instrumented.contains_key(&sources[it.0].path));
                (unit.hits, unit.usage) = (channel.read_hits(), result.usage);
                // Rustdoc writes a file of its own, and runs the same macros as the library's unit.
                unit.is_repeatable = (!result.usage.wrote_outside_output || unit.get_kind() == UnitKind::Rustdoc)
                    && flags & INSTRUMENTED_INPUT == 0
                    && !(flags & UNWRAPPED_HIT != 0 && is_instrumented);
                // With unstable features, a macro can emit an error without returning it.
                let may_hide_error = is_failing && inputs.cargo.toolchain.has_unstable_features();
                unit.digest = channel.get_expansion_digest().filter(|_| flags & UNWRAPPED_HIT == 0 && !may_hide_error);
                if result.status != ProcessStatus::Passed && !is_failing {
                    info!("a compilation cannot be repeated:\n{}", inputs.redactor.create_long_excerpt(&output));
                    expansions.has_failed_unit = true;
                }
                // The compiler opens each of its sources once, and again to print an error. Rustdoc lists none.
                let open_counts = counter.take_open_counts().into_iter().enumerate();
                let is_counted = !is_failing && unit.get_kind() != UnitKind::Rustdoc;
                let read = open_counts
                    .filter(|&(it, count)| is_counted && count > usize::from(unit.sources.contains(&SourceIndex(it))));
                expansions.read_sources.extend(read.map(|(index, _)| sources[index].path.clone()));
            }
            let (index, kind, name) = (expansions.units.len(), unit.get_kind(), unit.record.get_output_stem());
            let (hit_count, is_repeatable, cpu) = (unit.hits.len(), unit.is_repeatable, unit.usage.cpu);
            debug!(?kind, hit_count, is_repeatable, has_digest = unit.digest.is_some(), ?cpu, "unit {index}: {name}");
            expansions.units.push(unit);
        }
        Ok(expansions)
    }

    /// Of the `switches` that the compilers ran in the build, returns those that compiling the units again cannot test.
    pub fn list_untestable_switches(&self, switches: &BTreeSet<u32>) -> BTreeSet<u32> {
        let list_switches = |is_repeatable: bool| {
            let units = self.units.iter().filter(|unit| unit.is_repeatable == is_repeatable);
            BTreeSet::from_iter(units.flat_map(|unit| &unit.hits).map(|hit| hit.switch))
        };
        let testable = if self.has_failed_unit { BTreeSet::new() } else { list_switches(true) };
        &(switches - &testable) | &list_switches(false)
    }

    /// Finds the outputs among `executables`, and describes the units for the policy.
    pub fn describe_units(
        &mut self,
        executables: &BTreeSet<Utf8PathBuf>,
        binaries: &TiSlice<BinaryIndex, BinaryCommand<'_>>,
        mutants: &HashMap<u32, MutantIndex>,
        inputs: &CargoInputs<'_>,
    ) -> TiVec<UnitIndex, CompilationUnit> {
        if self.units.iter().all(|unit| unit.hits.is_empty()) {
            self.units.clear();
        }
        // Cargo and the target runner make hard links to the compiler's outputs.
        let is_same_file = |output: &Handle, path: &Utf8Path| Handle::from_path(path).is_ok_and(|it| it == *output);
        let describe_hit = |hit: &Hit| {
            let mutant = *mutants.get(&hit.switch)?;
            Some((mutant, hit.observed.compare_with_constant(&inputs.mutants[mutant.0].change)))
        };
        let describe_unit = |unit: &mut ExpandedUnit| {
            let (record, kind) = (&unit.record, unit.get_kind());
            let output = record.get_output_directory().map(|directory| record.get_executable_path(directory));
            let output = output.and_then(|path| Handle::from_path(path).ok());
            let links = executables.iter().filter(|path| output.as_ref().is_some_and(|it| is_same_file(it, path)));
            unit.executables = links.cloned().collect();
            let is_output =
                |binary: &BinaryCommand<'_>| unit.executables.iter().any(|it| *it == binary.command.program);
            let mut own_binaries = Vec::from_iter(binaries.keys().filter(|&it| is_output(&binaries[it])));
            let is_test = kind == UnitKind::TestTarget || !own_binaries.is_empty();
            if !is_test && !unit.executables.is_empty() {
                own_binaries.extend(binaries.keys());
            }
            unit.binaries.clone_from(&own_binaries);
            // A `no_run` doctest has no binary.
            let is_replaceable = record.is_library() || !unit.executables.is_empty() || kind == UnitKind::Doctest;
            CompilationUnit {
                kind: if kind == UnitKind::Dependency && is_test { UnitKind::TestTarget } else { kind },
                hits: unit.hits.iter().filter_map(describe_hit).collect(),
                dependencies: unit.dependencies.clone(),
                has_fixed_test_list: is_test
                    && (own_binaries.is_empty() || inputs.options.tests.tool == TestTool::Nextest),
                binaries: own_binaries,
                sources: unit.sources.clone(),
                usage: unit.usage,
                is_opaque: !unit.is_compiled_again() || !is_replaceable,
            }
        };
        self.units.iter_mut().map(describe_unit).collect()
    }
}

impl ExpandedUnit {
    fn new(record: CompilerRecord, dependencies: Vec<UnitIndex>) -> Self {
        let (executables, binaries, hits, sources, usage) = Default::default();
        Self { record, dependencies, digest: None, executables, binaries, hits, sources, usage, is_repeatable: true }
    }

    /// Otherwise its macros are only expanded again.
    pub fn is_compiled_again(&self) -> bool {
        self.is_repeatable && !matches!(self.get_kind(), UnitKind::Rustdoc | UnitKind::FailingDoctest)
    }

    pub fn get_kind(&self) -> UnitKind {
        let command = &self.record.command;
        match self.record.caller {
            Caller::CargoForRustdoc => UnitKind::Rustdoc,
            Caller::Rustdoc { has_compiled: false } => UnitKind::FailingDoctest,
            Caller::Rustdoc { .. } if command.input_file.is_some() => UnitKind::Doctest,
            Caller::Rustdoc { .. } => UnitKind::MergedDoctests,
            _ if command.args.iter().any(|arg| arg == "--test") => UnitKind::TestTarget,
            _ => UnitKind::Dependency,
        }
    }
}
