//! Finds the cached verdicts of a diff's base, and keeps a run's survivors for the diffs that start from its revision.

use anyhow::Result;
use tracing::info;

use super::identity;
use super::plan::Plan;
use crate::cache::revisions::RevisionCache;
use crate::discover::Discovery;
use crate::executor::RunResult;
use crate::model::digest::compute_digest;
use crate::model::options::Options;
use crate::model::test_change::TestChange;
use crate::model::verdict::Outcome;
use crate::schema::report::Inputs;
use crate::workspace::Workspace;

/// `None` if the files of `base` do not determine its verdicts.
pub fn load_base_cache(
    plan: &Plan,
    options: &Options,
    base: &Workspace,
    discovery: &Discovery,
) -> Result<Option<RevisionCache>> {
    let (inputs, _) = identity::hash_inputs(&plan.toolchain, base, options, &discovery.sources)?;
    Ok(load_revision_cache(plan, base, &inputs))
}

/// A survivor holds under the longer time limits of a diff run too, which a timeout does not.
pub fn save_survivors(plan: &Plan, workspace: &Workspace, result: &RunResult) {
    let tested = plan.list_mutants_to_test().zip(&result.verdicts);
    let survivors: Vec<_> = tested.filter(|(_, verdict)| verdict.outcome == Outcome::Survived).collect();
    let inputs = plan.run.inputs.as_ref().filter(|_| !survivors.is_empty());
    if let Some(mut cache) = inputs.and_then(|inputs| load_revision_cache(plan, workspace, inputs)) {
        survivors.into_iter().for_each(|(mutant, verdict)| cache.insert_verdict(mutant, None, verdict));
        save_cache(&cache, result);
    }
}

/// Saves nothing if the run failed, or needed files that the key of `cache` does not cover.
pub fn save_cache(cache: &RevisionCache, result: &RunResult) {
    if result.error.is_none() && !result.has_new_inputs {
        cache.save_file().unwrap_or_else(|error| info!("{error:#}"));
    }
}

/// Equal for two lists of changes if they affect the same tests.
pub fn hash_test_changes(changes: &[TestChange]) -> String {
    compute_digest(Vec::from_iter(changes.iter().map(|it| (it.scope.as_str(), &it.words, it.has_exact_names))))
}

fn load_revision_cache(plan: &Plan, workspace: &Workspace, inputs: &Inputs) -> Option<RevisionCache> {
    let key = compute_digest((&plan.run.configuration, inputs));
    workspace.has_locked_dependencies().then(|| RevisionCache::load_file(&workspace.get_work_directory(), &key))
}
