//! Renders the inline switches and the function copies of one file.

use std::collections::BTreeMap;

use crate::instrument::const_eval_limit::limit_loops;
use crate::instrument::edits::{Edits, Fragment, Layer, Origin, convert_to_single_line};
use crate::instrument::evidence::OperatorEncoder;
use crate::instrument::schemata::{Schemata, SourceFile};
use crate::instrument::site::{
    ByteRange, Function, FunctionIndex, GuardKind, OperandBinding, Probe, ReturnKind, SiteIndex, SwitchForm,
    contains_range,
};
use crate::model::mutant::{Change, Mutant};
use crate::protocol::{DIFFERENT, FALSE, SAME, TRUE};
use crate::schema::instrumentation::MutantState;

pub struct SwitchRenderer<'a> {
    schemata: &'a Schemata<'a>,
    file: &'a SourceFile<'a>,
    runtime: &'static str,
    encoder: OperatorEncoder<'a>,
    /// The edits that every copy of the code needs too, sorted.
    shared_edits: Edits,
    edits: Edits,
    copied_ranges: Vec<ByteRange>,
}

/// The mutants that are rendered before a function's original body.
#[derive(Default)]
struct Prologue {
    body_mutants: Vec<usize>,
    copied_mutants: Vec<usize>,
}

impl<'a> SwitchRenderer<'a> {
    pub fn new(schemata: &'a Schemata<'a>, file: &'a SourceFile<'a>, mut shared_edits: Edits) -> Self {
        let (runtime, encoder) = (file.get_runtime_path(), OperatorEncoder::new(schemata, file));
        let edits = shared_edits.clone();
        shared_edits.sort_by_offset();
        Self { schemata, file, runtime, encoder, shared_edits, edits, copied_ranges: Vec::new() }
    }

    /// Returns the edits of the file, and the ranges of it that were copied.
    pub fn render_switches(mut self) -> (Edits, Vec<ByteRange>) {
        let (schemata, file) = (self.schemata, self.file);
        let mut prologues: BTreeMap<FunctionIndex, Prologue> = BTreeMap::new();
        for &index in &file.sites {
            let function = schemata.sites[index].site.function;
            let copied_mutants = schemata.list_mutants(index, &MutantState::FunctionCopy);
            if let Some(function) = function.filter(|_| !copied_mutants.is_empty()) {
                prologues.entry(function).or_default().copied_mutants.extend(copied_mutants);
            }
            let mutants = schemata.list_mutants(index, &MutantState::Inline);
            match (schemata.sites[index].get_form(), function) {
                _ if mutants.is_empty() => {}
                (Some(SwitchForm::Body), Some(function)) => {
                    prologues.entry(function).or_default().body_mutants = mutants;
                }
                (Some(form), _) => self.render_site(index, form, &mutants),
                (None, _) => {}
            }
        }
        for (function, prologue) in prologues {
            self.render_prologue(&file.functions[function], &prologue);
        }
        (self.edits, self.copied_ranges)
    }

    fn get_text(&self, bytes: &ByteRange) -> &'a str {
        &self.file.source.text[bytes.clone()]
    }

    /// Returns the code at `bytes` on a single line, with the patch of `mutant` and without switches.
    fn render_copy(&self, bytes: &ByteRange, mutant: usize, has_probe: bool) -> String {
        let Mutant { bytes: patched, replacement, .. } = &self.schemata.mutants[mutant];
        let mut edits = self.shared_edits.select_within(bytes, patched);
        edits.replace_range(patched, Fragment::new(Origin::Unattributed, replacement));
        if !self.schemata.get_site(mutant).site.is_run_time {
            limit_loops(&mut edits, self.file.constants.loops.iter().filter(|it| !it.is_run_time), bytes, patched);
        }
        if has_probe {
            self.add_probe(&mut edits, bytes, mutant);
        }
        edits.apply_on_single_line(&self.file.source.text, bytes)
    }

    fn add_probe(&self, edits: &mut Edits, body: &ByteRange, mutant: usize) {
        let call = format!("{}::on({}); ", self.runtime, self.schemata.get_switch(mutant));
        let (bytes, prefix, suffix) = match &self.schemata.get_site(mutant).site.probe {
            Probe::AroundExpression(bytes) if contains_range(bytes, &self.schemata.mutants[mutant].bytes) => {
                (bytes, format!("{{{call}"), "}")
            }
            Probe::BeforeStatement(bytes) => (bytes, call, ""),
            _ => (body, call, ""),
        };
        let origin = Origin::Probe(mutant);
        edits.wrap_range(bytes, Layer::Probe, Fragment::new(origin, prefix), Fragment::new(origin, suffix));
    }

    fn render_prologue(&mut self, function: &Function, prologue: &Prologue) {
        let runtime = self.runtime;
        let mut result_count = 0;
        // Each result of an opaque iterator is a separate variant of nested `Either`s. The original is the last.
        let mut create_wrapper = |is_last: bool| {
            if function.return_kind != ReturnKind::OpaqueIterator {
                return (String::new(), String::new());
            }
            let mut prefix = format!("{runtime}::Either::Right(").repeat(result_count);
            if !is_last {
                prefix.push_str(&format!("{runtime}::Either::Left("));
                result_count += 1;
            }
            (prefix, ")".repeat(result_count))
        };
        let mut fragment = Fragment::default();
        if let Some(&first_mutant) = prologue.body_mutants.first() {
            let site = self.schemata.get_site_index(first_mutant);
            let origin = Origin::Site(site);
            fragment.push_text(origin, format!(" match {} {{", self.format_site_call(site)));
            for &mutant in &prologue.body_mutants {
                let (prefix, suffix) = create_wrapper(false);
                fragment.push_text(origin, format!(" {} => return {prefix}", self.get_switch_offset(mutant)));
                fragment.push_text(Origin::MutantArm(mutant), self.format_replacement(mutant));
                fragment.push_text(origin, format!("{suffix},"));
            }
            fragment.push_text(origin, " _ => {} }");
        }
        let mut edits = std::mem::take(&mut self.edits);
        for &mutant in &prologue.copied_mutants {
            let (copy, (prefix, suffix)) = (self.render_copy(&function.body, mutant, true), create_wrapper(false));
            let switch = self.schemata.get_switch(mutant);
            let branch = format!(" if{runtime}::active({switch}) {{ return {prefix}{{{copy}}}{suffix}; }}");
            fragment.push_text(Origin::FunctionCopy(mutant), branch);
            self.add_probe(&mut edits, &function.body, mutant);
            self.copied_ranges.push(function.body.clone());
        }
        self.edits = edits;
        let (mut prefix, mut suffix) = create_wrapper(true);
        if function.has_items || function.return_kind == ReturnKind::OpaqueIterator {
            (prefix, suffix) = (prefix + "{", format!("}}{suffix}"));
        }
        fragment.push_text(Origin::Unattributed, prefix + " ");
        self.edits.wrap_range(
            &function.body,
            Layer::Declaration,
            fragment,
            Fragment::new(Origin::Unattributed, suffix),
        );
    }

    fn format_replacement(&self, mutant: usize) -> String {
        match &self.schemata.mutants[mutant].change {
            Change::Body(value) | Change::Value(value) if !value.trim().is_empty() => {
                convert_to_single_line(value).into_owned()
            }
            Change::Operator(token) | Change::Method(token) => (*token).to_owned(),
            _ => "()".to_owned(),
        }
    }

    fn get_switch_offset(&self, mutant: usize) -> u32 {
        self.schemata.get_switch(mutant) - self.schemata.get_site(mutant).first_switch
    }

    fn format_switch_range(&self, site: SiteIndex) -> String {
        format!("{}, {}", self.schemata.sites[site].first_switch, self.schemata.sites[site].site.mutants.len())
    }

    fn format_site_call(&self, site: SiteIndex) -> String {
        format!("{}::site({})", self.runtime, self.format_switch_range(site))
    }

    /// Opens a `match` and its first arm. The original code goes there, so that types are inferred from it.
    fn format_match_start(&self, site: SiteIndex, scrutinee: &str) -> String {
        format!("match{scrutinee} {{ {}.. => ", self.schemata.sites[site].site.mutants.len())
    }

    /// Returns `prefix`, the arms of `mutants`, the end of the `match`, and `suffix`.
    fn render_arms(
        &self,
        prefix: &str,
        mutants: &[usize],
        format_arm: impl Fn(usize) -> String,
        suffix: &str,
    ) -> Fragment {
        let origin = Origin::Site(self.schemata.get_site_index(mutants[0]));
        let mut fragment = Fragment::new(origin, prefix);
        for &mutant in mutants {
            let is_last = mutants.last() == Some(&mutant);
            let pattern = if is_last { "_".to_owned() } else { self.get_switch_offset(mutant).to_string() };
            fragment.push_text(origin, format!(", {pattern} => "));
            fragment.push_text(Origin::MutantArm(mutant), format_arm(mutant));
        }
        fragment.push_text(origin, format!(" }}{suffix}"));
        fragment
    }

    /// Returns the text that precedes an operand to bind it, and the expression for its value once bound to `name`.
    fn format_binding(&self, binding: OperandBinding, name: &str) -> (String, String) {
        match binding {
            OperandBinding::Move => ("(".into(), name.into()),
            OperandBinding::SharedBorrow => ("&(".into(), format!("(*{name})")),
            OperandBinding::MutableBorrow => ("&mut (".into(), format!("(*{name})")),
            OperandBinding::Copy => (format!("{}::copy(", self.runtime), name.into()),
            OperandBinding::Iterator => (format!("{}::iterator(", self.runtime), name.into()),
        }
    }

    fn render_site(&mut self, site: SiteIndex, form: &SwitchForm, mutants: &[usize]) {
        let (runtime, switch) = (self.runtime, self.schemata.get_switch(mutants[0]));
        let create_fragment = |text: &str| Fragment::new(Origin::Site(site), text);
        let match_start = self.format_match_start(site, &self.format_site_call(site));
        let mut bytes = self.schemata.sites[site].site.bytes.clone();
        let (layer, prefix, suffix) = match form {
            SwitchForm::Body | SwitchForm::ConstVariant => return,
            SwitchForm::Binary { operator, left, right, .. } => {
                let (left_prefix, left) = self.format_binding(*left, "__o.0");
                let (right_prefix, right) = self.format_binding(*right, "__o.1");
                let operators = self.encoder.encode_operators(site, operator, mutants);
                let scrutinee = format!("{runtime}::binary({}, {operators}, &__o)", self.format_switch_range(site));
                let match_start = self.format_match_start(site, &scrutinee);
                let original = format!(")) {{ __o => {match_start}{left} {} {right}", self.get_text(operator));
                let format_arm = |mutant| format!("{left} {} {right}", self.format_replacement(mutant));
                let arms = self.render_arms(&original, mutants, format_arm, " })");
                self.edits.replace_range(operator, create_fragment(&format!("), {right_prefix}")));
                (Layer::Expression, format!("(match ({left_prefix}"), arms)
            }
            SwitchForm::Logic { operator } => {
                let is_and = self.get_text(operator) == "&&";
                self.edits.replace_range(operator, create_fragment(&format!(") {{{runtime}::truth({switch}, 1, ")));
                let suffix = format!(") }} else {{ {}{runtime}::active({switch}) }})", if is_and { "" } else { "!" });
                (Layer::Expression, format!("(if{runtime}::goes_on({switch}, {is_and}, "), create_fragment(&suffix))
            }
            SwitchForm::Unary { operator } => {
                let original = format!(") {{ __o => {match_start}{}__o", self.get_text(operator));
                self.edits.replace_range(operator, create_fragment("("));
                (Layer::Expression, "(match ".into(), self.render_arms(&original, mutants, |_| "__o".into(), " })"))
            }
            SwitchForm::Condition => {
                let prefix = format!("({match_start}{runtime}::truth({}, ", self.format_switch_range(site));
                (Layer::Condition, prefix, self.render_arms(")", mutants, |it| self.format_replacement(it), ")"))
            }
            SwitchForm::Value { .. } => {
                let arms = self.render_arms(")", mutants, |mutant| self.format_replacement(mutant), ")");
                (Layer::Condition, format!("({match_start}("), arms)
            }
            SwitchForm::ExpressionCopy { bytes: copied, .. } => {
                bytes = copied.clone();
                self.copied_ranges.push(copied.clone());
                let format_arm = |mutant| format!("({})", self.render_copy(copied, mutant, false));
                (Layer::ExpressionCopy, format!("({match_start}("), self.render_arms(")", mutants, format_arm, ")"))
            }
            SwitchForm::Method { receiver_end, binding } => {
                let (receiver_prefix, receiver) = self.format_binding(*binding, "__o");
                let receiver_suffix = create_fragment(&format!(") {{ __o => {match_start}{receiver}"));
                let (receiver_bytes, call) = (bytes.start..*receiver_end, *receiver_end..bytes.end);
                let receiver_prefix = create_fragment(&receiver_prefix);
                self.edits.wrap_range(&receiver_bytes, Layer::Declaration, receiver_prefix, receiver_suffix);
                self.copied_ranges.push(call.clone());
                let format_arm = |mutant| format!("{receiver}{}", self.render_copy(&call, mutant, false));
                (Layer::Expression, "(match ".into(), self.render_arms("", mutants, format_arm, " })"))
            }
            SwitchForm::IteratedRange { operator } => {
                let is_inclusive = self.get_text(operator) == "..=";
                self.edits.replace_range(operator, create_fragment(","));
                (Layer::Expression, format!("{runtime}::span({switch}, {is_inclusive}, "), create_fragment(")"))
            }
            SwitchForm::IndexRange { operator } => {
                let is_inclusive = self.get_text(operator) == "..=";
                let replacement = format!("..{runtime}::index_end({switch}, {is_inclusive}, ");
                self.edits.replace_range(operator, create_fragment(&replacement));
                (Layer::Expression, String::new(), create_fragment(")"))
            }
            SwitchForm::Statement { start } => {
                bytes.start = *start;
                (Layer::Statement, format!(" if !{runtime}::on({switch}) {{ "), create_fragment(" };"))
            }
            SwitchForm::Try { operator } => {
                // `Result` and `Option` both iterate over nothing where `?` returns early.
                let (failed, succeeded) = (TRUE | DIFFERENT, FALSE | SAME);
                let bits = format!("if __o.iter().next().is_none() {{ {failed} }} else {{ {succeeded} }}");
                // A plain `?` would give an undetermined success type a fallback, which the patch does not have.
                let original = format!("{runtime}::see({switch}, {bits}); __o.map(|_| ())?;");
                let suffix = format!(" {{ __o => if !{runtime}::on({switch}) {{ {original} }} }})");
                self.edits.replace_range(operator, create_fragment(")"));
                (Layer::Expression, "(match (".into(), create_fragment(&suffix))
            }
            SwitchForm::Arm { guard, kind } => {
                bytes = guard.clone();
                let (prefix, suffix) = match kind {
                    GuardKind::Absent => (format!(" if !{runtime}::on({switch})"), " "),
                    GuardKind::Boolean => (format!(" !{runtime}::on({switch}) && ("), ") "),
                    GuardKind::LetChain => (format!(" !{runtime}::on({switch}) && "), ""),
                };
                (Layer::Declaration, prefix, create_fragment(suffix))
            }
        };
        self.edits.wrap_range(&bytes, layer, create_fragment(&prefix), suffix);
    }
}
