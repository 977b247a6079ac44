//! Explains why a build leaves out a mutant's code.

use std::collections::BTreeSet;

use cargo_metadata::cargo_platform::{Cfg, CfgExpr};

use crate::model::mutant::Mutant;
use crate::model::text::format_code_span;

/// Returns the explanation and the advice.
pub fn explain_unbuilt_mutant(mutant: &Mutant) -> (String, String) {
    let inclusion = mutant.source.inclusions.first();
    let conditions = inclusion.into_iter().flat_map(|it| &it.conditions).chain(mutant.conditions.iter());
    let conditions: Vec<_> = conditions.flat_map(split_conjunction).collect();
    if conditions.is_empty() && inclusion.is_some_and(|inclusion| inclusion.is_speculative) {
        return (
            "A macro declares this module, and leaves it out of this build.".to_owned(),
            "Run with the `--features` or `--target` for which the macro includes it.".to_owned(),
        );
    } else if conditions.is_empty() {
        let root = inclusion.map_or(&mutant.source.path, |inclusion| &inclusion.root);
        return (
            format!("This build does not compile the target {}.", format_code_span(root.as_str())),
            "Run with the flags that build it, such as `--features` for its `required-features`.".to_owned(),
        );
    }
    let mut features = BTreeSet::new();
    conditions.iter().for_each(|condition| collect_features(condition, &mut features));
    let conditions: Vec<_> =
        conditions.iter().map(|condition| format_code_span(&format!("cfg({condition})"))).collect();
    let advice = if features.is_empty() {
        "Run with a `--target`, `--profile` or feature set for which that holds.".to_owned()
    } else {
        let flag = format_code_span(&format!("--features {}", Vec::from_iter(features).join(",")));
        format!("Run with a build for which that holds: it needs at least {flag}.")
    };
    (format!("This build does not compile this code, which needs {}.", conditions.join(" and ")), advice)
}

fn split_conjunction(condition: &CfgExpr) -> Vec<&CfgExpr> {
    match condition {
        CfgExpr::All(parts) => parts.iter().flat_map(split_conjunction).collect(),
        _ => vec![condition],
    }
}

/// Adds the features that `condition` requires to be enabled; of alternatives, those of the first.
fn collect_features<'a>(condition: &'a CfgExpr, features: &mut BTreeSet<&'a str>) {
    match condition {
        CfgExpr::Value(Cfg::KeyPair(key, value)) if key.as_str() == "feature" => drop(features.insert(value)),
        CfgExpr::All(parts) => parts.iter().for_each(|part| collect_features(part, features)),
        CfgExpr::Any(parts) => parts.iter().take(1).for_each(|part| collect_features(part, features)),
        _ => {}
    }
}
