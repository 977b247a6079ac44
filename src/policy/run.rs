//! A whole run: build, record the baseline, choose each mutant's engine, and schedule.

use std::collections::BTreeSet;
use std::time::Duration;

use tracing::{debug, info};
use typed_index_collections::TiVec;

use super::baseline::BaselineRecorder;
use super::build_check::{check_unmutated_build, create_unmutated_build};
use super::changed_tests::list_unaffected_mutants;
use super::confirmation::ConfirmedKill;
use super::context::{Context, RunSettings};
use super::driver::{Driver, Executor, RunError, unwrap_result};
use super::higher_order::HigherOrderCheck;
use super::observations::Observations;
use super::reference::record_reference_baseline;
use super::scheduler::{Scheduler, get_rebuild_worker_count, get_worker_count};
use super::trace::SurvivorTracer;
use super::verdicts::VerdictStore;
use crate::model::event::{Event, Phase};
use crate::model::indexes::MutantIndex;
use crate::model::options::EngineChoice;
use crate::model::task::{MutantPlacement, SchemataBuild, SchemataResult, Task};
use crate::model::verdict::{Engine, Outcome, Reason};

const MIN_CPU_WORTH_OPTIMIZING: Duration = Duration::from_secs(1);
const MAX_LISTED_TEST_COUNT: usize = 5;

type Placements = TiVec<MutantIndex, MutantPlacement>;

struct Run<'a, 'b> {
    driver: Driver<'b>,
    context: Context<'a>,
    observations: Observations<'a>,
    verdicts: &'b mut VerdictStore<'a>,
    /// The mutants that the reference baseline's build left out, once that has passed.
    reference: Option<BTreeSet<MutantIndex>>,
}

/// Leaves in `verdicts` all that is known, however the run ends.
pub fn test_mutants<'a>(
    executor: &mut dyn Executor,
    settings: &'a RunSettings,
    verdicts: &mut VerdictStore<'a>,
) -> Result<(), RunError> {
    let driver = Driver::new(executor, get_worker_count(settings.limits.job_count));
    let observations = Observations::new(&settings.mutants);
    let mut run = Run { driver, context: Context::new(settings), observations, verdicts, reference: None };
    if settings.starts_with_reference {
        run.check_reference()?;
    }
    let placements = match (settings.engine, settings.rebuild_cause) {
        (EngineChoice::Rebuild, _) => run.prepare_rebuild_engine()?,
        (_, Some(cause)) => run.fall_back_to_rebuild(cause)?,
        (_, None) => run.prepare_switch_engine(true)?,
    };
    run.driver.check_sandboxes()?;
    run.schedule_mutants(&placements)?;
    run.driver.run_source(&mut SurvivorTracer::new(&run.context, &run.observations, run.verdicts))?;
    run.report_varying_tests();
    Ok(())
}

impl Run<'_, '_> {
    fn check_reference(&mut self) -> Result<&BTreeSet<MutantIndex>, RunError> {
        let not_built = match self.reference.take() {
            Some(not_built) => not_built,
            None => {
                self.verdicts.emit_event(Event::Phase(Phase::Baseline));
                record_reference_baseline(&mut self.driver, &mut self.context)?
            }
        };
        Ok(self.reference.insert(not_built))
    }

    fn prepare_rebuild_engine(&mut self) -> Result<Placements, RunError> {
        let settings = self.context.settings;
        let not_built = self.check_reference()?;
        let get_placement = |mutant| {
            if not_built.contains(&mutant) { MutantPlacement::NotBuilt } else { MutantPlacement::NeedsRebuild }
        };
        let placements = settings.mutants.keys().map(get_placement).collect();
        // The other workers copy the first one's dependencies, which must happen before it builds a mutant.
        let worker_count =
            get_rebuild_worker_count(settings.limits.job_count, settings.mutants.len() - not_built.len());
        if worker_count > 1 && settings.engine != EngineChoice::Switch {
            for result in self.driver.run_tasks(vec![create_unmutated_build(&self.context); worker_count])? {
                check_unmutated_build(&mut self.context, &unwrap_result(result))?;
            }
        }
        Ok(placements)
    }

    fn prepare_switch_engine(&mut self, may_merge_doctests: bool) -> Result<Placements, RunError> {
        self.verdicts.emit_event(Event::Phase(Phase::Build));
        let build = match self.driver.run_task(Task::BuildSchemata { may_merge_doctests })? {
            SchemataResult::Built(build) => build,
            SchemataResult::Unsupported => {
                return self.fall_back_to_rebuild("the code does not build when instrumented");
            }
        };
        if self.context.settings.mutants.is_empty() {
            return Ok(build.placements);
        }
        self.verdicts.emit_event(Event::Phase(Phase::Baseline));
        if !self.record_baseline(&build)? {
            info!("a doctest fails when merged with the others, so each is built separately");
            (self.context, self.reference) = (Context::new(self.context.settings), None);
            return self.prepare_switch_engine(false);
        }
        let coverage = &self.context.coverage;
        if self.context.settings.has_target_runner && !coverage.tests.iter().any(|test| test.reaches_any_mutant()) {
            return self.fall_back_to_rebuild("the instrumented tests recorded no coverage under the target runner");
        }
        self.verdicts.tests = coverage.list_smallest_tests().map(|test| coverage.tests[test].name.clone()).collect();
        if self.reference.is_none() {
            self.estimate_rebuild_usage(&build);
        }
        self.suggest_optimization(&build);
        self.context.digests = build.digests;
        Ok(build.placements)
    }

    fn fall_back_to_rebuild(&mut self, cause: &str) -> Result<Placements, RunError> {
        let placements = self.prepare_rebuild_engine()?;
        self.verdicts.emit_event(Event::Warning(format!("{cause}, so every mutant needs a rebuild; -v says more")));
        Ok(placements)
    }

    /// Returns false if a merged doctest fails.
    fn record_baseline(&mut self, build: &SchemataBuild) -> Result<bool, RunError> {
        for binary in &build.binaries {
            self.context.coverage.add_binary(binary.clone());
        }
        self.context.units = build.units.clone();
        let mut failed_test = None;
        if build.capture_usage.is_none() {
            self.check_reference()?;
            failed_test = Some("a doctest".to_owned());
        }
        let mut recorder = BaselineRecorder::new(&mut self.context);
        loop {
            self.driver.run_source(&mut recorder)?;
            let failures = std::mem::take(&mut recorder.failures);
            let Some((_, output)) = failures.first() else { break };
            if build.has_merged_doctests && failures.iter().any(|&(binary, _)| build.binaries[binary].is_doctest) {
                return Ok(false);
            }
            // Nothing more is recorded for a suite that fails anyway.
            if self.reference.is_none() {
                self.reference = Some(record_reference_baseline(&mut self.driver, recorder.context)?);
            }
            failed_test.get_or_insert(format!("test `{}`", output.name));
        }
        recorder.enqueue_repeats();
        self.driver.run_source(&mut recorder)?;
        self.observations = recorder.observations;
        self.context.coverage.summarize_binaries();
        if let Some(test) = failed_test {
            self.context.is_coverage_partial = true;
            self.verdicts.emit_event(Event::Warning(format!(
                "{test} fails in the instrumented build, so each mutant that the other tests miss needs a rebuild"
            )));
        }
        Ok(true)
    }

    /// Spares rebuilt mutants a reference baseline. A timeout under these estimates is checked by a control run.
    fn estimate_rebuild_usage(&mut self, build: &SchemataBuild) {
        let context = &mut self.context;
        let sum_usage = |is_doctest: bool| {
            let binaries = context.coverage.binaries.iter().filter(|binary| binary.binary.is_doctest == is_doctest);
            context.coverage.sum_usage(&binaries.filter_map(|binary| binary.whole).collect::<Vec<_>>())
        };
        let mut tests = sum_usage(false);
        // Cargo itself writes files and starts processes.
        tests.wrote_outside_output = true;
        let mut doctests = build.capture_usage.unwrap_or_default().add_sequential(sum_usage(true));
        if context.settings.doctests_include_tests {
            doctests = doctests.add_sequential(tests);
        }
        for (&stage, usage) in context.coverage.stages.iter().zip([tests, doctests]) {
            context.coverage.tests[stage].usage = usage;
        }
        (context.build_usage, context.merges_doctests) = (build.build_usage, build.has_merged_doctests);
    }

    /// Optimization can change a verdict, as by removing a stack overflow, so it stays the user's choice.
    fn suggest_optimization(&self, build: &SchemataBuild) {
        let tests =
            self.context.coverage.tests.iter().filter(|test| test.reaches_any_mutant() && test.usage.processes <= 1);
        let max_cpu = tests.map(|test| test.usage.cpu).max().unwrap_or_default();
        if !build.is_optimized && max_cpu >= MIN_CPU_WORTH_OPTIMIZING {
            self.verdicts.emit_event(Event::Tip(format!(
                "a test binary computes for {:.0} s, which survivors pay again. To optimise it, give Cargo.toml a \
                 [profile.mutate] with `inherits = \"test\"` and `opt-level = 1`, and pass `--profile mutate`",
                max_cpu.as_secs_f64()
            )));
        }
    }

    fn schedule_mutants(&mut self, placements: &Placements) -> Result<(), RunError> {
        let mut queue = Vec::new();
        let unaffected = list_unaffected_mutants(&self.context, placements);
        for (mutant, placement) in placements.iter_enumerated() {
            match placement {
                _ if unaffected.contains(&mutant) => self.verdicts.record_skip(mutant, Reason::Unreached),
                MutantPlacement::NotBuilt => self.verdicts.record_skip(mutant, Reason::NotBuilt),
                MutantPlacement::Unviable(excerpt) => self.verdicts.record_unviable(mutant, Engine::Switch, excerpt),
                MutantPlacement::Nonterminating => {
                    self.verdicts.record_kill(ConfirmedKill::from_infinite_constant(mutant))
                }
                MutantPlacement::Switched => queue.push((mutant, Engine::Switch)),
                MutantPlacement::NeedsRebuild => {
                    debug!(mutant = self.context.settings.mutants[mutant].id, "not in the instrumented build");
                    queue.push((mutant, Engine::Rebuild));
                }
            }
        }
        // Ids are hashes, so the mutants that a stopped run has tested are a random sample.
        queue.sort_by_key(|&(mutant, _)| &self.context.settings.mutants[mutant].id);
        let switched = queue.iter().filter(|(_, engine)| *engine == Engine::Switch).map(|&(mutant, _)| mutant);
        self.driver.run_source(&mut HigherOrderCheck::new(&mut self.context, &switched.collect()))?;
        let mut scheduler = Scheduler::new(&mut self.context, self.verdicts);
        scheduler.handle_downgrades();
        queue.into_iter().for_each(|(mutant, engine)| scheduler.reuse_verdict_or_enqueue(mutant, engine));
        let result = self.driver.run_source(&mut scheduler);
        scheduler.store_records();
        result
    }

    fn report_varying_tests(&self) {
        let survivors =
            self.verdicts.verdicts.iter_enumerated().filter(|(_, verdict)| verdict.outcome == Outcome::Survived);
        let tests = self.context.coverage.tests.iter().filter(|test| test.has_varying_coverage);
        let names: Vec<_> = tests
            .filter(|test| survivors.clone().any(|(mutant, _)| test.reaches_mutant(mutant)))
            .map(|test| format!("`{}`", test.name))
            .collect();
        if !names.is_empty() {
            let suffix = if names.len() > MAX_LISTED_TEST_COUNT { ", ..." } else { "" };
            self.verdicts.emit_event(Event::Warning(format!(
                "coverage varies between runs of some tests, as with random input, so survivors had to pass them \
                 repeatedly. A fixed seed makes their verdicts reproducible: {}{suffix}",
                names[..names.len().min(MAX_LISTED_TEST_COUNT)].join(", ")
            )));
        }
    }
}
