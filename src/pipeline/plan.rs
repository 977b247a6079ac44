//! Selects the mutants of a run, without building anything.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::identity;
use super::verdict_cache::VerdictCache;
use crate::accepted::{self, Store};
use crate::diagnose::BodyCounts;
use crate::discover::{Discovery, discover_mutants, find_packages_with_file};
use crate::model::event::{Event, Observer};
use crate::model::mutant::{Mutant, Source};
use crate::model::options::Options;
use crate::model::test_change::TestChange;
use crate::model::verdict::Verdict;
use crate::report;
use crate::schema::report::{Entry, Exemption, Run, Scope};
use crate::select::diff::{self, ChangedLine, Changes};
use crate::select::packages::{self, Packages};
use crate::select::{filter, iterate, shard, validation};
use crate::workspace::Workspace;
use crate::workspace::toolchain::{Toolchain, ToolchainQuery};

pub struct Plan {
    pub run: Run,
    pub toolchain: Toolchain,
    pub changes: Option<Changes>,
    pub packages: Packages,
    /// Every file of the mutated packages' module trees.
    pub sources: Vec<Arc<Source>>,
    pub unparsed: Vec<(Utf8PathBuf, String)>,
    /// Those selected, whether or not they need testing.
    pub mutants: Vec<Mutant>,
    /// For each of them, the entry that `--iterate` takes from the report of an unchanged project.
    pub carried: Vec<Option<Box<Entry>>>,
    /// Under `--iterate`, why the project does not count as unchanged.
    pub change_cause: Option<String>,
    pub cache: Option<VerdictCache>,
    /// In a diff run, every mutant of the mutated packages.
    pub discovered: Vec<Mutant>,
    pub test_changes: Vec<TestChange>,
    /// By the id of a mutant, the verdict of its counterpart on the base.
    pub base_verdicts: HashMap<String, Verdict>,
    pub changed_lines: Vec<ChangedLine>,
    pub added_exemptions: Vec<Exemption>,
    pub fail_on_inherited: bool,
    pub bodies: BodyCounts,
    pub is_check_only: bool,
    pub accepted: Store,
    /// As in [`crate::schema::report::Report::gone`].
    pub gone: BTreeMap<String, String>,
}

impl Plan {
    pub fn from_options(
        workspace: &Workspace,
        options: &Options,
        toolchain: ToolchainQuery,
        observer: Observer<'_>,
    ) -> Result<Self> {
        let warn = |warning: String| observer(Event::Warning(warning));
        options.warnings.iter().cloned().for_each(warn);
        let selection = &options.selection;
        let accepted = Store::load_file(&workspace.root)?;
        let changes = selection.diff.as_ref().map(|source| Changes::load_diff(source, workspace)).transpose()?;
        let (packages, mut discovery) = discover_chosen_packages(workspace, options, changes.as_ref())?;
        let empty_selection = validation::validate_selection(selection, &discovery, || {
            discover_mutants(workspace, &packages.list_unmutated_members(workspace), &options.discovery)
        })?;
        let gone = accepted.find_missing_entries(&discovery);
        discovery.unparsed.retain(|(path, _)| selection.admits_file(path));
        let discovered_count = discovery.mutants.len();
        let bodies = BodyCounts::from_mutants(&discovery.mutants);
        let (mut discovered, mut changed_lines, mut added_exemptions, mut test_changes) = Default::default();
        if let Some(changes) = &changes {
            discovered = discovery.mutants.clone();
            changed_lines = diff::list_changed_lines(changes, &discovery);
            added_exemptions = diff::find_added_exemptions(changes, &workspace.root, accepted::PATH);
            test_changes = diff::find_test_changes(changes, workspace, &discovery.sources, options);
        }
        let cache = VerdictCache::load_records(options, &discovery.mutants);
        let mut mutants = filter::filter_mutants(discovery.mutants, selection)?;
        if let Some(changes) = &changes {
            mutants.retain(|mutant| changes.selects_mutant(mutant));
        }
        let toolchain = toolchain.load_toolchain(&options.build)?;
        let inputs =
            (!mutants.is_empty()).then(|| identity::hash_inputs(&toolchain, workspace, options, &discovery.sources));
        let (inputs, file_digests) = inputs.transpose()?.unzip();
        let run = Run {
            configuration: identity::hash_configuration(&toolchain, workspace, options, &packages),
            tree: identity::hash_tree(&discovery.sources, &mutants),
            shard: selection.shard,
            narrowed: selection.is_narrowed,
            scope: Some(Scope {
                packages: packages.mutated.clone(),
                member_count: workspace.members.len(),
                discovered_count,
                selected_count: mutants.len(),
                is_diff: changes.is_some(),
            }),
            empty_selection,
            repository_prefix: identity::get_repository_prefix(workspace),
            rerun_flags: [packages.build_flags(workspace), options.rerun_flags.clone()].concat(),
            gates: Some(options.gates.clone()),
            test_args: options.tests.args.clone(),
            test_code: BTreeMap::new(),
            inputs,
            all_killers: options.tests.all_killers,
        };
        if let Some(shard) = selection.shard {
            mutants = shard::take_shard(mutants, shard);
        }

        let cache = cache.zip(file_digests).map(|(cache, files)| cache.with_inputs(&run, files));
        let (mut carried, mut change_cause) = (Vec::new(), None);
        if selection.iterate && !mutants.is_empty() {
            let previous = report::load_last_tested_report(&options.output);
            let previous =
                previous.and_then(|it| it.with_context(|| format!("there is no report in {}", options.output)));
            match previous.and_then(|previous| iterate::carry_verdicts(&previous, &run, workspace, &mutants)) {
                Ok(entries) => carried = entries,
                Err(error) => change_cause = Some(format!("{error:#}")),
            }
        }
        carried.resize(mutants.len(), None);
        let (sources, unparsed) = (discovery.sources, discovery.unparsed);
        Ok(Self {
            run,
            toolchain,
            changes,
            packages,
            sources,
            unparsed,
            mutants,
            carried,
            change_cause,
            cache,
            discovered,
            test_changes,
            base_verdicts: HashMap::new(),
            changed_lines,
            added_exemptions,
            fail_on_inherited: options.gates.fail_on_inherited,
            bodies,
            is_check_only: options.tests.is_check_only,
            accepted,
            gone,
        })
    }

    /// Selects `added` too, and keeps the source order.
    pub fn add_mutants(&mut self, added: Vec<Mutant>) {
        self.run.scope.iter_mut().for_each(|scope| scope.selected_count += added.len());
        let selected = self.mutants.drain(..).zip(self.carried.drain(..));
        let mut pairs: Vec<_> = selected.chain(added.into_iter().map(|mutant| (mutant, None))).collect();
        pairs.sort_by(|(left, _), (right, _)| {
            (&left.source.path, left.bytes.start).cmp(&(&right.source.path, right.bytes.start))
        });
        (self.mutants, self.carried) = pairs.into_iter().unzip();
    }

    /// Whether `mutant` may survive without being a finding.
    pub fn is_accepted(&self, mutant: &Mutant) -> bool {
        self.is_check_only || self.accepted.is_accepted(mutant, self.changes.is_some())
    }

    /// Those that are neither skipped nor carried over.
    pub fn list_mutants_to_test(&self) -> impl Iterator<Item = &Mutant> {
        let pairs = self.mutants.iter().zip(&self.carried);
        pairs.filter(|(mutant, carried)| !mutant.is_skipped() && carried.is_none()).map(|(mutant, _)| mutant)
    }

    /// The same, with no copy where that is all of them.
    pub fn collect_mutants_to_test(&self) -> Cow<'_, [Mutant]> {
        if self.list_mutants_to_test().count() == self.mutants.len() {
            Cow::Borrowed(&self.mutants)
        } else {
            self.list_mutants_to_test().cloned().collect()
        }
    }
}

fn discover_chosen_packages(
    workspace: &Workspace,
    options: &Options,
    changes: Option<&Changes>,
) -> Result<(Packages, Discovery)> {
    let discover = |extra_packages: &[String]| {
        let packages = packages::select_packages(workspace, &options.packages, |package| {
            extra_packages.contains(&package.name) || changes.is_some_and(|changes| changes.touches_package(package))
        })?;
        let discovery = discover_mutants(workspace, &packages.mutated, &options.discovery)?;
        anyhow::Ok((packages, discovery))
    };
    let (packages, discovery) = discover(&[])?;
    // Through `#[path]` or `include!`, a changed file can belong to a member other than the one whose directory holds it.
    let mut other_paths: HashSet<_> = changes.into_iter().flat_map(Changes::list_paths).collect();
    for source in &discovery.sources {
        other_paths.remove(source.path.as_path());
    }
    if !other_paths.is_empty() && options.packages.named.is_empty() {
        let other_members = packages.list_unmutated_members(workspace);
        let owners = find_packages_with_file(workspace, &other_members, |path| other_paths.contains(path))?;
        if !owners.is_empty() {
            return discover(&owners);
        }
    }
    Ok((packages, discovery))
}
