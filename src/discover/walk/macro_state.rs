//! The macro calls and the `macro_rules!` transcriber around a node, and the patches that are valid there.

use std::ops::Range;
use std::rc::Rc;

use crate::discover::operators::context::Proposal;
use crate::model::mutant::Change;
use crate::syntax::Offsets;
use crate::syntax::macro_rules::{METAVARIABLE_PREFIX, Transcriber};

#[derive(Clone, Default)]
pub struct MacroState {
    pub transcriber: Option<Rc<TranscriberLayout>>,
    /// In the arguments of a macro whose syntax is unknown.
    pub is_in_arguments: bool,
    /// As in `Mutant::is_in_opaque_macro`.
    pub is_opaque: bool,
    /// In the body of a function, which the instrumented build can copy.
    pub is_in_function: bool,
}

/// A [`Transcriber`] in byte ranges.
pub struct TranscriberLayout {
    repetitions: Vec<RepetitionLayout>,
    metavariables: Vec<(usize, usize)>,
    /// The transcriber's only statement, if it can be used as an expression.
    only_expression: Option<Range<usize>>,
}

struct RepetitionLayout {
    bytes: Range<usize>,
    contents: Range<usize>,
    enclosing_group: Range<usize>,
    has_separate_expressions: bool,
}

fn contains_range(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl MacroState {
    pub fn is_in_macro(&self) -> bool {
        self.is_in_arguments || self.transcriber.is_some()
    }

    pub fn allows_proposal(&self, proposal: &Proposal, text: &str) -> bool {
        self.transcriber.as_ref().is_none_or(|layout| {
            let empties_expression =
                proposal.change == Change::DeleteStatement && layout.only_expression.as_ref() == Some(&proposal.site);
            !proposal.patch.replacement.contains(METAVARIABLE_PREFIX)
                && !empties_expression
                && layout.repetitions.iter().all(|repetition| layout.keeps_repetition(repetition, proposal, text))
        })
    }
}

impl TranscriberLayout {
    pub fn new(transcriber: &Transcriber, offsets: &Offsets) -> Self {
        let repetitions = transcriber.repetitions.iter().map(|repetition| RepetitionLayout {
            bytes: offsets.get_range(repetition.span),
            contents: offsets.get_range(repetition.contents),
            enclosing_group: offsets.get_range(repetition.enclosing_group),
            has_separate_expressions: repetition.has_separate_expressions,
        });
        let metavariables = transcriber.metavariables.iter().map(|&(span, depth)| (offsets.get_start(span), depth));
        let only_expression = match &transcriber.block.stmts[..] {
            [statement @ syn::Stmt::Expr(_, None)] => Some(offsets.get_statement_range(statement)),
            _ => None,
        };
        Self { repetitions: repetitions.collect(), metavariables: metavariables.collect(), only_expression }
    }

    /// Whether the site is one node however often `repetition` is expanded, and the patch leaves that count as it is.
    fn keeps_repetition(&self, repetition: &RepetitionLayout, proposal: &Proposal, text: &str) -> bool {
        let (RepetitionLayout { bytes, contents, .. }, site, patched) =
            (repetition, &proposal.site, &proposal.patch.bytes);
        let is_disjoint = |range: &Range<usize>| range.end <= bytes.start || bytes.end <= range.start;
        if !contains_range(contents, site) {
            return is_disjoint(site) && is_disjoint(patched)
                || contains_range(site, &repetition.enclosing_group)
                    && (is_disjoint(patched) || contains_range(patched, bytes));
        }
        let is_whole_node =
            matches!(proposal.change, Change::DeleteStatement | Change::DeleteArm | Change::DeleteField)
                || repetition.has_separate_expressions
                || site.start != contents.start && site.end != contents.end;
        // The count comes from the metavariables that are nested deepest in the matcher.
        let metavariables = self.metavariables.iter().filter(|(offset, _)| contents.contains(offset));
        let max_depth = metavariables.clone().map(|(_, depth)| depth).max();
        let keeps_all = proposal.patch.replacement.matches('$').count() == text[patched.clone()].matches('$').count();
        let remaining = metavariables.filter(|(offset, _)| keeps_all || !patched.contains(offset));
        is_whole_node && contains_range(contents, patched) && remaining.map(|(_, depth)| depth).max() == max_depth
    }
}
