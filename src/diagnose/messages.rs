//! The sentences of a diagnosis. Each states only what the run observed.
//!
//! No advice suggests deleting code: a surviving deletion shows only that no test checks the effect,
//! which is also true of deallocation, unlocking and flushing.

use super::site::{self, quote_code};
use super::survivor::{MissingCase, Survivor};
use crate::model::mutant::{Change, Mutant, MutationOperator};
use crate::model::verdict::{ObservedValues, Reason};

/// The explanation and the advice.
type Sentences = (String, String);

pub fn explain_survivor(survivor: &Survivor<'_>, reason: Reason) -> Sentences {
    let mutant = survivor.mutant;
    let (function, code) = (quote_code(&mutant.function.name), describe_subject(mutant));
    let (missing_input, target) = (describe_missing_input(survivor), describe_assertion_target(mutant));
    match reason {
        Reason::Unreached => (
            match mutant.operator {
                MutationOperator::Body => format!("No test calls {function}."),
                _ => format!("No test runs {code} in {function}."),
            },
            format!("Add a test that gets there, and assert on {}.", describe_assertion(mutant)),
        ),
        Reason::UncheckedResult => explain_unchecked_result(survivor, missing_input),
        Reason::UncheckedError if mutant.change == Change::IgnoreError => (
            missing_input.map_or_else(|| describe_undetected_change(survivor), |(explanation, _)| explanation),
            format!("Add a test in which {code} fails, and assert that {function} then fails too, with that error."),
        ),
        Reason::UncheckedError if mutant.operator == MutationOperator::Statement => (
            describe_undetected_change(survivor),
            format!(
                "Assert on an effect of {code} that a caller can see. \
                 If a test can make it fail, also assert that {function} then fails, and with which error."
            ),
        ),
        Reason::UncheckedError => match missing_input {
            Some((explanation, input)) => (
                explanation,
                format!("Add a test {input}, and assert on {target}, including whether it fails and with which error."),
            ),
            None => (
                describe_undetected_change(survivor),
                format!(
                    "Assert on {target}, including whether it fails and with which error{}.",
                    describe_killing_input(mutant)
                ),
            ),
        },
        Reason::UncheckedField => (
            describe_undetected_change(survivor),
            format!(
                "Assert on the whole value, in a case where {} differs from the base's.",
                site::quote_field_name(mutant)
            ),
        ),
        Reason::UncheckedEffect if mutant.function.name.contains("Drop for ") => (
            describe_undetected_change(survivor),
            format!(
                "Assert that dropping the value releases what it owns, for example by counting drops. \
                 If only a leak checker can observe {code}, keep the code and accept the mutant."
            ),
        ),
        Reason::UncheckedEffect => (
            describe_undetected_change(survivor),
            format!(
                "Assert on an effect of {code} that a caller can see, with an input for which it has one. \
                 If it affects only speed, memory or cleanup, keep the code and accept the mutant."
            ),
        ),
        _ => match (missing_input, survivor.reaching_tests) {
            (Some((explanation, input)), _) => (explanation, format!("Add a test {input}, and assert on {target}.")),
            (None, Some(_)) => (
                describe_undetected_change(survivor),
                format!(
                    "Assert exactly on {}. If no caller could tell, accept the mutant.",
                    describe_assertion(mutant)
                ),
            ),
            (None, None) => (
                describe_undetected_change(survivor),
                format!(
                    "Add a test of behaviour that depends on {code} in {function}{}.",
                    describe_killing_input(mutant)
                ),
            ),
        },
    }
}

fn explain_unchecked_result(survivor: &Survivor<'_>, missing_input: Option<Sentences>) -> Sentences {
    let mutant = survivor.mutant;
    let function = quote_code(&mutant.function.name);
    let values: Vec<String> = survivor.surviving_bodies.iter().take(3).map(|value| quote_code(value)).collect();
    let replaced = format!("when {function} does nothing but return {}", values.join(", or "));
    let explanation = match (survivor.reaching_tests, &missing_input) {
        (_, Some((missing, _))) => format!("{}; and every test passes {replaced}.", missing.trim_end_matches('.')),
        (Some(tests), None) => {
            format!("{} {}, but none fails {replaced}.", format_reaching_tests(tests), describe_subject(mutant))
        }
        (None, None) => format!("Every test passes {replaced}; whether any calls it is unknown."),
    };
    let advice = match missing_input {
        Some((_, input)) => format!("Add a test {input}, and assert on {}.", describe_assertion_target(mutant)),
        None => format!("Assert on {}; that may need a new input.", describe_assertion(mutant)),
    };
    (explanation, advice)
}

/// Where no test had an input that tells the mutant from the original: a sentence that says so,
/// and that input, worded to follow "a test".
fn describe_missing_input(survivor: &Survivor<'_>) -> Option<Sentences> {
    let mutant = survivor.mutant;
    let reached = format!("{} {}", format_reaching_tests(survivor.reaching_tests?), describe_subject(mutant));
    if let Some(case) = survivor.find_missing_case() {
        return Some(describe_missing_case(survivor, case, &reached));
    }
    if !survivor.observed.never_differed() {
        return None;
    }
    if mutant.operator == MutationOperator::Boundary && !site::is_range(mutant) {
        let (left, right) = site::quote_operands(mutant);
        let input = format!("with {left} equal to {right}");
        return Some((format!("{reached}, but none {input}."), input));
    }
    let (original, mutated) = match mutant.operator {
        // What was compared is the result of the operator beside it.
        MutationOperator::Literal => site::quote_context(mutant)?,
        _ => (
            describe_subject(mutant),
            site::quote_mutated_site(mutant).unwrap_or_else(|| "the mutated form".to_owned()),
        ),
    };
    Some((
        format!("{reached}, but {mutated} gave the same value every time: an input is missing, not an assertion."),
        format!("in which {original} and {mutated} differ"),
    ))
}

fn describe_missing_case(survivor: &Survivor<'_>, case: MissingCase, reached: &str) -> Sentences {
    let (mutant, code) = (survivor.mutant, describe_subject(survivor.mutant));
    let MissingCase::Value(missing) = case else {
        let (left, right) = site::quote_operands(mutant);
        let left_value = survivor.get_short_circuit_value() == (case == MissingCase::LeftDecidingAlone);
        let input = format!("with {left} {left_value} and {right} {}", !left_value);
        return (format!("{reached}, but none {input}."), input);
    };
    if mutant.change == Change::IgnoreError {
        return (format!("{reached}, but it never fails."), format!("in which {code} fails"));
    }
    let never = format!("{reached}, but it is never {missing}");
    if mutant.change == Change::Value(missing.to_string()) {
        // The missing case alone would not kill this one: the mutant agrees with the original there.
        let usual = !missing;
        let input = format!("in which {code} is {missing}, and one in which it matters that it is {usual}");
        return (format!("{never}, and none fails when it is always {missing}."), input);
    }
    (format!("{never}."), format!("in which {code} is {missing}"))
}

/// The sentence for a change that no test detected.
fn describe_undetected_change(survivor: &Survivor<'_>) -> String {
    let mutant = survivor.mutant;
    let change = match &mutant.change {
        Change::Body(value) if mutant.function.returns_value => {
            format!("does nothing but return {}", quote_code(value))
        }
        Change::Body(_) => "does nothing".to_owned(),
        Change::DeleteStatement | Change::DeleteArm => "is deleted".to_owned(),
        Change::DeleteField | Change::DeleteCall => "is left out".to_owned(),
        Change::Value(_) if mutant.operator == MutationOperator::Operand => "is left out".to_owned(),
        Change::Swap(values) => format!("has {} swapped", site::quote_swapped_values(mutant, values)),
        Change::IgnoreError => "has its error ignored".to_owned(),
        Change::Value(value) if mutant.operator == MutationOperator::Condition => format!("is always {value}"),
        Change::Value(value) => format!("becomes {}", quote_code(value)),
        Change::Operator(name) | Change::Method(name) => site::quote_mutated_site(mutant)
            .map_or_else(|| format!("uses `{name}` instead"), |code| format!("becomes {code}")),
        Change::DeleteUnary => {
            format!("loses its {}", quote_code(site::get_site_text(mutant).get(..1).unwrap_or_default()))
        }
    };
    let Some(tests) = survivor.reaching_tests else {
        return format!(
            "Every test passes when {} {change}; whether any runs it is unknown.",
            describe_subject(mutant)
        );
    };
    let concession = match mutant.operator {
        _ if !survivor.observed.contains(ObservedValues::DIFFERENT) => "",
        MutationOperator::Condition | MutationOperator::Operand | MutationOperator::Error => "",
        MutationOperator::Literal => ", though that changes the result of its operator",
        MutationOperator::Boundary if !site::is_range(mutant) => ", though its two sides are equal at times",
        _ => ", though that changes its value",
    };
    format!(
        "{} {}, but none fails when it {change}{concession}.",
        format_reaching_tests(tests),
        describe_subject(mutant)
    )
}

/// The kind of input on which the mutant and the original differ, as an optional phrase.
fn describe_killing_input(mutant: &Mutant) -> String {
    let code = describe_subject(mutant);
    match (&mutant.change, mutant.operator) {
        (Change::Body(value), _) if mutant.function.returns_value && !has_mutable_parameter(mutant) => {
            format!(", in a case where it should not return {}", quote_code(value))
        }
        (_, MutationOperator::Boundary) if site::is_range(mutant) => {
            format!(", in a case where the upper end of {code} matters")
        }
        (_, MutationOperator::Boundary) => {
            let (left, right) = site::quote_operands(mutant);
            format!(", with {left} equal to {right}")
        }
        (_, MutationOperator::Logic) => {
            let (left, right) = site::quote_operands(mutant);
            format!(", with only one of {left} and {right} true")
        }
        (Change::Value(value), MutationOperator::Condition) => {
            format!(", in a case where it matters that {code} is {}", value != "true")
        }
        (Change::Value(value), MutationOperator::Operand) => {
            format!(", in a case where {code} alone makes the whole condition {}", value != "true")
        }
        (Change::DeleteCall, _) => format!(", with an input that {code} changes"),
        (Change::Swap(values), _) => format!(", in a case where {} differ", site::quote_swapped_values(mutant, values)),
        (Change::IgnoreError, _) => format!(", in a case where {code} fails"),
        (Change::DeleteArm, _) => format!(", in a case that matches {}", site::quote_arm_pattern(mutant)),
        (Change::Operator(_) | Change::Method(_) | Change::Value(_) | Change::DeleteUnary, _) => {
            let mutated =
                site::quote_context(mutant).map(|(_, mutated)| mutated).or_else(|| site::quote_mutated_site(mutant));
            mutated.map_or_else(String::new, |mutated| format!(", in a case where {mutated} would be wrong"))
        }
        _ => String::new(),
    }
}

fn describe_subject(mutant: &Mutant) -> String {
    match mutant.change {
        Change::Body(_) => quote_code(&mutant.function.name),
        Change::DeleteCall => quote_code(mutant.get_original_text()),
        Change::IgnoreError => quote_code(site::get_site_text(mutant).trim_end_matches('?')),
        Change::DeleteArm => format!("the arm {}", site::quote_arm_pattern(mutant)),
        Change::DeleteStatement | Change::DeleteField => {
            quote_code(site::get_site_text(mutant).trim_end_matches([';', ',']))
        }
        _ => match site::quote_context(mutant) {
            Some((context, _)) => format!("the {} of {context}", quote_code(site::get_site_text(mutant))),
            None => quote_code(site::get_site_text(mutant)),
        },
    }
}

/// What a test should assert on, and with which input.
pub fn describe_assertion(mutant: &Mutant) -> String {
    describe_assertion_target(mutant) + &describe_killing_input(mutant)
}

/// What a test should assert on. A private function is tested through its callers.
fn describe_assertion_target(mutant: &Mutant) -> String {
    let (function, signature) = (quote_code(&mutant.function.name), site::get_signature(mutant));
    let is_public = signature.starts_with("pub ") || mutant.function.name.starts_with('<');
    match (mutant.function.returns_value, has_mutable_parameter(mutant)) {
        _ if signature.contains("fn fmt(") => format!("the text that {function} writes"),
        _ if !is_public || !signature.contains("fn ") => format!("behaviour that depends on {function}"),
        (true, false) => format!("what {function} returns"),
        (true, true) => format!("what {function} returns and changes"),
        (false, _) => format!("what {function} does"),
    }
}

fn has_mutable_parameter(mutant: &Mutant) -> bool {
    site::get_signature(mutant).contains("&mut ")
}

fn format_reaching_tests(tests: usize) -> String {
    if tests == 1 { "1 test reaches".to_owned() } else { format!("{tests} tests reach") }
}
