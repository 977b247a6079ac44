//! States the values that the tests gave to the operands at a survivor.

use std::collections::HashMap;
use std::ops::Range;

use super::site;
use crate::model::mutant::{Mutant, MutationOperator};
use crate::model::operands::{OperandSamples, OperandValue};
use crate::model::verdict::Verdict;

/// By file, the binary expressions whose operands were recorded.
pub struct SampledSites<'a>(HashMap<&'a str, Vec<(&'a Range<usize>, &'a OperandSamples)>>);

impl<'a> SampledSites<'a> {
    pub fn new(mutants: &'a [Mutant], verdicts: &'a [Verdict]) -> Self {
        let mut sites: HashMap<_, Vec<_>> = HashMap::new();
        for (mutant, Verdict { operands, .. }) in mutants.iter().zip(verdicts) {
            if operands.values.iter().any(|values| !values.is_empty()) {
                sites.entry(mutant.source.path.as_str()).or_default().push((&mutant.site, operands));
            }
        }
        Self(sites)
    }

    /// Such as ``In the tests, `subtotal` was 30 and 120; `free_from` was 100.``
    pub fn describe_values(&self, mutant: &Mutant) -> Option<String> {
        let own = &mutant.site;
        let is_match = |bytes: &Range<usize>| match mutant.operator {
            MutationOperator::Literal => bytes.start == own.start || bytes.end == own.end,
            _ => bytes == own,
        };
        let sites = self.0.get(mutant.source.path.as_str())?.iter();
        let (bytes, samples) = sites.filter(|(bytes, _)| is_match(bytes)).min_by_key(|(bytes, _)| bytes.len())?;
        let names = site::quote_variable_operands(&mutant.source.text[(*bytes).clone()])?;
        let operands = names.into_iter().zip(&samples.values).zip(samples.has_gaps);
        let clauses = operands.filter_map(|((name, values), has_gaps)| {
            let verb = if matches!(values.first()?, OperandValue::Length(_)) { "had the length" } else { "was" };
            let values: Vec<_> = values.iter().map(ToString::to_string).collect();
            let list = match &values[..] {
                [first, .., last] if has_gaps => format!("{first} to {last}"),
                [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
                _ => values.concat(),
            };
            Some(format!("{} {verb} {list}", name?))
        });
        let clauses: Vec<_> = clauses.collect();
        let scope = if samples.is_partial { "In the first evaluations of each test" } else { "In the tests" };
        (!clauses.is_empty()).then(|| format!("{scope}, {}.", clauses.join("; ")))
    }
}
