//! Derives each survivor's reason, priority, explanation and advice from the evidence.

mod doubt;
mod messages;
mod site;
mod survivor;
mod unbuilt;
mod values;

use std::collections::HashMap;

use self::doubt::Neighbors;
pub use self::doubt::needs_trace;
use self::survivor::{FunctionKey, Survivor, get_function_key};
use self::values::SampledSites;
use crate::model::mutant::{Change, Mutant, MutationOperator};
use crate::model::verdict::{ObservedValues, Outcome, Priority, Reason, Verdict};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnosis {
    pub reason: Reason,
    /// Only a survivor has one.
    pub priority: Option<Priority>,
    /// One sentence on what was observed, with code between backticks.
    pub explanation: String,
    /// The test to write.
    pub advice: String,
}

/// How many `body` mutants each function has.
///
/// Count them before any are filtered out: "every replacement of the body survives" cannot be
/// concluded by a run that tested only some of them.
#[derive(Debug, Default)]
pub struct BodyCounts(HashMap<FunctionKey, usize>);

impl BodyCounts {
    pub fn from_mutants(discovered: &[Mutant]) -> Self {
        let mut counts = HashMap::new();
        for mutant in discovered.iter().filter(|mutant| mutant.operator == MutationOperator::Body) {
            *counts.entry(get_function_key(mutant)).or_default() += 1;
        }
        Self(counts)
    }

    /// For a `body` mutant of a function that returns a value, how many that function has.
    pub fn get_sibling_count(&self, mutant: &Mutant) -> Option<usize> {
        let counts = mutant.operator == MutationOperator::Body && mutant.function.returns_value;
        counts.then(|| self.0.get(&get_function_key(mutant)).copied())?
    }
}

/// One diagnosis for each survivor and each mutant that is not built, and `None` for every other mutant.
pub fn diagnose_survivors(mutants: &[Mutant], verdicts: &[Verdict], bodies: &BodyCounts) -> Vec<Option<Diagnosis>> {
    let unchecked = find_unchecked_functions(mutants, verdicts, bodies);
    let (neighbors, sampled_sites) = (Neighbors::new(mutants, verdicts), SampledSites::new(mutants, verdicts));
    let diagnose_one = |mutant: &Mutant, verdict: &Verdict| {
        let survivor = Survivor {
            mutant,
            reaching_tests: verdict.evidence.as_ref().map(|evidence| evidence.reaching_tests),
            observed: verdict.evidence.as_ref().map_or(ObservedValues::empty(), |evidence| evidence.observed),
            surviving_bodies: unchecked.get(&get_function_key(mutant)).map_or(&[], Vec::as_slice),
        };
        let reason = survivor.choose_reason();
        let (mut explanation, mut advice) = messages::explain_survivor(&survivor, reason);
        // With these reasons, the tests would miss a real fault here too.
        let is_untested = matches!(reason, Reason::Unreached | Reason::UncheckedResult);
        let doubt = neighbors.find_doubt(mutant, verdict.evidence.as_ref()).filter(|_| !is_untested);
        if let Some((evidence, acceptance)) = doubt.map(|doubt| doubt.explain_doubt(mutant)) {
            explanation = format!("{evidence} {explanation}");
            advice = format!("{acceptance} Otherwise, assert on {}.", messages::describe_assertion(mutant));
        } else if verdict.evidence.as_ref().is_some_and(|it| it.affects_other_functions == Some(true)) {
            explanation += " In a traced test, other functions then ran differently.";
        }
        advice.extend(sampled_sites.describe_values(mutant).map(|values| format!(" {values}")));
        let priority = Some(if doubt.is_some() { Priority::Low } else { Priority::High });
        Diagnosis { reason, priority, explanation, advice }
    };
    let pairs = mutants.iter().zip(verdicts);
    pairs
        .map(|(mutant, verdict)| match verdict.reason {
            Some(reason @ Reason::NotBuilt) => {
                let (explanation, advice) = unbuilt::explain_unbuilt_mutant(mutant);
                Some(Diagnosis { reason, priority: None, explanation, advice })
            }
            _ => (verdict.outcome == Outcome::Survived).then(|| diagnose_one(mutant, verdict)),
        })
        .collect()
}

/// The functions in which every viable replacement of the body survives, with those replacements.
fn find_unchecked_functions<'a>(
    mutants: &'a [Mutant],
    verdicts: &[Verdict],
    bodies: &BodyCounts,
) -> HashMap<FunctionKey, Vec<&'a str>> {
    let mut functions: HashMap<FunctionKey, (usize, Vec<&str>)> = HashMap::new();
    for (mutant, verdict) in mutants.iter().zip(verdicts).filter(|(mutant, _)| mutant.function.returns_value) {
        let Change::Body(value) = &mutant.change else { continue };
        let (unviable, surviving) = functions.entry(get_function_key(mutant)).or_default();
        match verdict.outcome {
            Outcome::Survived => surviving.push(value),
            Outcome::Unviable => *unviable += 1,
            _ => {}
        }
    }
    functions.retain(|key, (unviable, surviving)| bodies.0.get(key) == Some(&(*unviable + surviving.len())));
    functions.into_iter().map(|(key, (_, surviving))| (key, surviving)).collect()
}
