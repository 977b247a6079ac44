//! The base of a diff: its mutants, and their verdicts there. It is built only for a verdict that is needed and not
//! cached.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;
use tracing::info;

use super::base_cache;
use super::plan::Plan;
use crate::discover::{Discovery, discover_mutants};
use crate::executor::{self, Request};
use crate::model::event::{Event, Observer, Phase};
use crate::model::exit::Exit;
use crate::model::mutant::Mutant;
use crate::model::options::{Options, PackageOptions};
use crate::model::stop::StopFlag;
use crate::model::test_change::{ChangedTestFilter, TestChange};
use crate::model::verdict::{Outcome, Verdict};
use crate::sandbox::{Edits, SandboxRoot};
use crate::select::diff::{BaseRepair, Changes, find_counterparts};
use crate::select::shard;
use crate::workspace::{CopyScope, Workspace};

const MAX_LISTED_OMISSIONS: usize = 10;

/// Compares the mutants of a diff run with their counterparts on the base.
pub struct BaseComparison<'a> {
    pub workspace: &'a Workspace,
    pub options: &'a Options,
    pub not_copied: &'a [Utf8PathBuf],
    pub observer: Observer<'a>,
    pub stop: &'a StopFlag,
    pub state: BaseState,
}

pub enum BaseState {
    NotLoaded,
    Loaded(Box<BaseRevision>),
    /// No mutant has a counterpart.
    Absent,
    /// Its build or tests fail with this message, after every known repair.
    Failed(String),
}

pub struct BaseRevision {
    workspace: Workspace,
    discovery: Discovery,
    /// As [`find_counterparts`] returns them.
    counterparts: HashMap<String, usize>,
    test_changes: Vec<TestChange>,
}

/// The error is the message of a failure that the base has without any mutant.
type BaseResult<T> = Result<T, String>;

impl BaseComparison<'_> {
    /// Adds to `plan` the unchanged mutants that a changed test reaches and that the base detects.
    pub fn add_regression_candidates(&mut self, plan: &mut Plan) -> Result<()> {
        if plan.test_changes.is_empty() {
            return Ok(());
        }
        let workspace = self.workspace;
        // A test can only reach its member's dependencies. Any member can use a fixture outside all of them or a
        // package of test helpers, and tests that the user names may start any binary.
        let PackageOptions { test_packages, added_test_packages, test_workspace, .. } = &self.options.packages;
        let has_named_tests = *test_workspace || !test_packages.is_empty() || !added_test_packages.is_empty();
        let owners = plan.test_changes.iter().map(|change| workspace.find_owner(&workspace.root.join(&change.file)));
        let owners = owners.map(|owner| owner.filter(|owner| !has_named_tests && !workspace.is_test_support(owner)));
        let owners = owners.collect::<Option<Vec<_>>>().unwrap_or_else(|| workspace.members.iter().collect());
        let packages = workspace.list_member_dependencies(owners);
        let is_candidate = |mutant: &&Mutant| {
            !mutant.is_skipped()
                && self.options.selection.admits_mutant(mutant)
                && packages.iter().any(|package| package.name == mutant.source.package)
                && plan.changes.as_ref().is_some_and(|changes| !changes.selects_mutant(mutant))
        };
        let mut candidates: Vec<_> = plan.discovered.iter().filter(is_candidate).cloned().collect();
        if let Some(shard) = plan.run.shard {
            candidates = shard::take_shard(candidates, shard);
        }
        if candidates.is_empty() {
            return Ok(());
        }
        // The selected mutants are tested along with them, which spares a second build of the base.
        let selected: Vec<_> = plan.list_mutants_to_test().map(|mutant| mutant.id.clone()).collect();
        self.test_counterparts(plan, &selected, &candidates)?;
        candidates.retain(|mutant| {
            let outcome = plan.base_verdicts.get(&mutant.id).map(|verdict| verdict.outcome);
            matches!(outcome, Some(Outcome::Killed | Outcome::Timeout | Outcome::Untested))
        });
        plan.add_mutants(candidates);
        Ok(())
    }

    /// Adds to `plan` the base's verdicts for the survivors that have none yet. Fails if a survivor may be a regression
    /// that the base cannot show.
    pub fn test_survivors(&mut self, plan: &mut Plan, verdicts: &[Verdict]) -> Result<()> {
        let tested = plan.list_mutants_to_test().zip(verdicts);
        let survivors = tested.filter(|(_, verdict)| verdict.outcome == Outcome::Survived).map(|(mutant, _)| mutant);
        let (compared, others): (Vec<_>, Vec<_>) = survivors.partition(|it| plan.base_verdicts.contains_key(&it.id));
        if let BaseState::Failed(message) = &self.state
            && compared.iter().any(|mutant| !plan.is_accepted(mutant))
        {
            return Err(Exit::TooLittleTested.create_error(format!(
                "cannot tell whether the changed tests are weaker, because the base of the diff fails and no changed \
                 test is named as the cause. Merge the repair first, with no other edit to a test. On the base, {message}"
            )));
        }
        let ids: Vec<_> = others.iter().map(|mutant| mutant.id.clone()).collect();
        if ids.is_empty() { Ok(()) } else { self.test_counterparts(plan, &ids, &[]) }
    }

    /// The ids of the mutants that exist on the base too.
    pub fn list_paired_ids(&mut self, plan: &Plan) -> Result<HashSet<String>> {
        // `test_counterparts` handles a failure of the base.
        let _ = self.load_once(plan, &create_unrepaired_base(plan))?;
        let BaseState::Loaded(base) = &self.state else { return Ok(HashSet::new()) };
        Ok(base.counterparts.keys().cloned().collect())
    }

    /// Tests the counterparts of `ids`, and those of `candidates` that a changed test reaches. A failing base must
    /// neither fail the change that repairs it nor hide a regression, so it is repaired step by step.
    fn test_counterparts(&mut self, plan: &mut Plan, ids: &[String], candidates: &[Mutant]) -> Result<()> {
        let mut repair = create_unrepaired_base(plan);
        let mut is_repaired = false;
        loop {
            let result = match self.load_once(plan, &repair)? {
                Ok(()) => self.run_tests(plan, ids, candidates)?,
                Err(message) => Err(message),
            };
            let Err(message) = result else { break };
            info!("on the base, {message}");
            is_repaired = repair.repair_failure(&message, self.workspace, &plan.sources);
            if candidates.is_empty() && (repair.has_head_code || !is_repaired) {
                self.state = BaseState::Absent;
                self.emit_warning("the base of the diff fails, as -v shows, so no survivor is `inherited`".into());
                return Ok(());
            }
            self.state = if is_repaired { BaseState::NotLoaded } else { BaseState::Failed(message) };
        }
        if self.stop.is_requested() || matches!(self.state, BaseState::Failed(_)) {
            // Only the head can still show that these are no regressions.
            for mutant in candidates {
                plan.base_verdicts.entry(mutant.id.clone()).or_insert_with(Verdict::new_untested);
            }
        } else if is_repaired {
            self.emit_warning(describe_repair(&repair));
        }
        Ok(())
    }

    fn run_tests(&self, plan: &mut Plan, ids: &[String], candidates: &[Mutant]) -> Result<BaseResult<()>> {
        let BaseState::Loaded(base) = &self.state else { return Ok(Ok(())) };
        let filter = base_cache::hash_test_changes(&base.test_changes);
        let queries = ids.iter().map(|id| (id, None)).chain(candidates.iter().map(|it| (&it.id, Some(&*filter))));
        let mut queries: Vec<_> = queries
            .filter_map(|(id, filter)| Some((id, &base.discovery.mutants[*base.counterparts.get(id)?], filter)))
            .collect();
        if queries.is_empty() || self.stop.is_requested() {
            return Ok(Ok(()));
        }
        let mut cache = base_cache::load_base_cache(plan, self.options, &base.workspace, &base.discovery)?;
        queries.retain(|&(id, mutant, filter)| {
            let verdict = cache.as_ref().and_then(|cache| cache.get_verdict(mutant, filter));
            verdict.map(|verdict| plan.base_verdicts.insert(id.clone(), verdict)).is_none()
        });
        let exempt_count = queries.iter().filter(|(.., filter)| filter.is_none()).count();
        // With candidates, `ids` are not yet known to survive, so they alone are no reason to build the base.
        if queries.is_empty() || !candidates.is_empty() && exempt_count == queries.len() {
            return Ok(Ok(()));
        }
        let mutants: Vec<_> = queries.iter().map(|&(_, mutant, _)| mutant.clone()).collect();
        (self.observer)(Event::Phase(Phase::Base));
        let run = executor::test_mutants(&Request {
            workspace: &base.workspace,
            toolchain: &plan.toolchain,
            options: self.options,
            tested_packages: &plan.packages.tested,
            sources: &base.discovery.sources,
            mutants: &mutants,
            earlier_killers: &HashMap::new(),
            reuse: None,
            changed_tests: Some(ChangedTestFilter { changes: base.test_changes.clone(), exempt_count }),
            not_copied: self.not_copied,
            observer: &|event| {
                if let Event::Warning(warning) = event {
                    info!("on the base: {warning}");
                }
            },
            stop: self.stop,
        });
        if let Some(cache) = &mut cache {
            queries
                .iter()
                .zip(&run.verdicts)
                .for_each(|(&(_, mutant, filter), it)| cache.insert_verdict(mutant, filter, it));
            base_cache::save_cache(cache, &run);
        }
        match run.error {
            Some(error) if Exit::from_error(&error) == Exit::BaselineFailed => return Ok(Err(format!("{error:#}"))),
            Some(error) => return Err(error.context("cannot test the base of the diff")),
            None => plan.base_verdicts.extend(queries.iter().map(|&(id, ..)| id.clone()).zip(run.verdicts)),
        }
        Ok(Ok(()))
    }

    fn emit_warning(&self, warning: String) {
        (self.observer)(Event::Warning(warning));
    }

    fn load_once(&mut self, plan: &Plan, repair: &BaseRepair) -> Result<BaseResult<()>> {
        let (BaseState::NotLoaded, Some(changes)) = (&self.state, &plan.changes) else { return Ok(Ok(())) };
        let manifest_path = self.workspace.root.join("Cargo.toml");
        if changes.overlay.get(&manifest_path) == Some(&None) || changes.overlay.values().all(Option::is_none) {
            // The change only adds files, so all its mutants are new.
            self.state = BaseState::Absent;
            return Ok(Ok(()));
        }
        match self.load_revision(plan, changes, repair) {
            Ok(loaded) => Ok(loaded.map(|base| self.state = BaseState::Loaded(base.into()))),
            Err(_) if self.stop.is_requested() => Ok(Ok(())),
            Err(error) => Err(error.context("cannot copy the base of the diff")),
        }
    }

    /// Cargo and discovery read a copy of the base. Its sandboxes are then made from the user's tree and the overlay, so
    /// they have the same isolation and the same saved builds as those of the head.
    fn load_revision(&self, plan: &Plan, changes: &Changes, repair: &BaseRepair) -> Result<BaseResult<BaseRevision>> {
        let overlaid = Workspace { overlay: repair.overlay.clone(), ..self.workspace.clone() };
        let root = SandboxRoot::acquire_lock(&overlaid, self.stop, || {})?;
        let listing = root.scan_workspace(&plan.toolchain, &[], self.not_copied, CopyScope::Reduced)?;
        let sandbox = root.create_sandbox('b', 0, &listing, Edits::new())?;
        let paths = sandbox.get_paths();
        let loaded = Workspace::load_metadata(Some(&paths.workspace_root.join("Cargo.toml")))
            .and_then(|copy| Ok((discover_mutants(&copy, &plan.packages.mutated, &self.options.discovery)?, copy)));
        let (discovery, mut workspace) = match loaded {
            Ok(loaded) => loaded,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        // The mutants of such a file would have no counterparts, and so would never be compared.
        let is_broken = |path| repair.overlay.contains_key(&overlaid.root.join(path));
        let mut unparsed = discovery.unparsed.iter().filter(|(path, _)| plan.unparsed.iter().all(|it| it.0 != *path));
        if let Some((path, cause)) = unparsed.find(|(path, _)| is_broken(path)) {
            return Ok(Err(format!("{path} cannot be parsed: {cause}")));
        }
        workspace.move_paths(&paths.base, paths.origin.as_path().try_into().ok().context("the path is not UTF-8")?);
        let mut default_members = overlaid.default_members.clone();
        // The default members decide cargo's flags, which must be the same on both sides.
        default_members.retain(|name| workspace.members.iter().any(|member| member.name == *name));
        let workspace = Workspace { members: workspace.members, default_members, ..overlaid.clone() };
        let mut counterparts =
            find_counterparts(&discovery, &plan.sources, &plan.discovered, |it| changes.selects_mutant(it));
        for mutant in plan.discovered.iter().filter(|it| repair.has_head_code && changes.selects_mutant(it)) {
            counterparts.remove(&mutant.id);
        }
        Ok(Ok(BaseRevision { workspace, discovery, counterparts, test_changes: repair.test_changes.clone() }))
    }
}

fn create_unrepaired_base(plan: &Plan) -> BaseRepair {
    let overlay = plan.changes.as_ref().map(|changes| changes.overlay.clone());
    BaseRepair::new(overlay.unwrap_or_default(), plan.test_changes.clone())
}

fn describe_repair(repair: &BaseRepair) -> String {
    let mut locations: Vec<_> = repair.omitted_changes.iter().map(|(file, line)| format!("{file}:{line}")).collect();
    if locations.len() > MAX_LISTED_OMISSIONS {
        locations.splice(MAX_LISTED_OMISSIONS.., ["...".to_owned()]);
    }
    let clauses = [
        repair.has_head_code.then(|| "on the changed product code (no survivor is `inherited`)".to_owned()),
        (!locations.is_empty()).then(|| format!("without the failing test code at {}", locations.join(", "))),
    ];
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    format!("the base of the diff fails, as -v shows, so its tests ran {}", clauses.join(", and "))
}
