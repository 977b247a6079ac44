//! Attributes compiler errors to the mutants, switches and deferred symbols that caused them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel, DiagnosticSpan};
use regex::Regex;

use super::compile_time::split_identifiers;
use super::const_eval_limit::{INFINITE_LOOP_MESSAGE, LIMIT_MESSAGE};
use super::constants::SymbolIndex;
use super::edits::Origin;
use super::render::Rendering;
use super::schemata::Schemata;
use super::site::{ByteRange, FileIndex, FunctionId, ReturnKind, SiteIndex, SwitchForm, contains_range};
use crate::model::mutant::MutationOperator;

/// The operator or method does not exist, regardless of type inference.
const MISSING_OPERATION: &[&str] = &["E0368", "E0369", "E0599", "E0600"];
const TYPE_MISMATCH: &[&str] = &["E0277", "E0308"];
/// A variable is used while it may be uninitialized or moved, or is assigned twice.
const INITIALIZATION: &[&str] = &["E0381", "E0382", "E0384"];
/// A borrow outlives its value, as when a constant is no longer promoted.
const DANGLING_BORROW: &[&str] = &["E0515", "E0597", "E0716"];
const BORROW_CONFLICT: &[&str] = &["E0499", "E0502", "E0503", "E0505", "E0506"];
const NOT_CONSTANT: &[&str] = &["E0015", "E0493", "E0658"];
const CONST_EVALUATION: &[&str] = &["E0080"];
/// Items that a macro defines in a function can conflict with those of a copy.
const DUPLICATE_DEFINITION: &[&str] = &["E0119", "E0428", "E0592", "E0034", "E0659"];
/// A type cannot be inferred. The cause may be a second copy of an `impl` in the function.
const AMBIGUOUS_TYPE: &[&str] = &["E0283"];

/// The causes of the errors of one build. A `usize` is a mutant's index.
#[derive(Default)]
pub struct Causes {
    pub unviable: BTreeMap<usize, String>,
    /// Mutants that make a compile-time loop infinite.
    pub nonterminating: BTreeSet<usize>,
    /// Mutants whose arm or function copy failed, without proof that the patch fails.
    pub mutants: BTreeSet<usize>,
    /// Mutants whose compile-time variant failed, without proof that the patch fails.
    pub failed_variants: BTreeSet<usize>,
    /// Sites whose form failed.
    pub sites: BTreeSet<SiteIndex>,
    /// Deferred symbols that must be pinned.
    pub symbols: Vec<SymbolIndex>,
    /// Functions with an error that was attributed heuristically.
    pub heuristic_functions: BTreeSet<FunctionId>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SpanRole {
    Primary,
    Secondary,
    Note,
}

struct ErrorSpan {
    file: FileIndex,
    /// In the rendered text.
    output: ByteRange,
    role: SpanRole,
}

struct CompileError<'a> {
    diagnostic: &'a Diagnostic,
    code: &'a str,
    /// Sorted by role.
    spans: Vec<ErrorSpan>,
}

struct Attributor<'a> {
    schemata: &'a Schemata<'a>,
    rendering: &'a Rendering,
    causes: Causes,
}

pub fn attribute_errors(
    schemata: &Schemata<'_>,
    rendering: &Rendering,
    heuristic_round_counts: &HashMap<FunctionId, usize>,
    diagnostics: &[Diagnostic],
    resolve_path: &dyn Fn(&str) -> Option<Utf8PathBuf>,
) -> Causes {
    let files: HashMap<&Utf8Path, FileIndex> =
        schemata.files.iter_enumerated().map(|(index, file)| (file.source.path.as_path(), index)).collect();
    let find_file = |name: &str| files.get(resolve_path(name)?.as_path()).copied();
    let errors = diagnostics.iter().filter(|it| matches!(it.level, DiagnosticLevel::Error | DiagnosticLevel::Ice));
    let mut errors: Vec<_> = errors.map(|diagnostic| CompileError::new(diagnostic, find_file)).collect();
    let mut attributor = Attributor { schemata, rendering, causes: Causes::default() };
    let macro_sites = schemata.list_macro_sites(|_| true);
    if !macro_sites.is_empty() {
        // A switch in a macro causes the same error in a caller's original code and in each patched copy of it.
        let is_in_copy = |error: &CompileError<'_>| error.list_primary_spans().any(|span| attributor.is_in_copy(span));
        let originals = errors.iter().filter(|error| !is_in_copy(error));
        let messages: HashSet<&String> = originals.map(|error| &error.diagnostic.message).collect();
        errors.retain(|error| !is_in_copy(error) || !messages.contains(&error.diagnostic.message));
    }
    errors.retain(|error| !attributor.attribute_to_symbols(error) && !attributor.attribute_to_mutant(error));
    // One cause often produces several errors, so heuristics skip a function that already has a known cause.
    errors.retain(|error| !attributor.attribute_to_switches(error));
    let attributed_functions = attributor.list_attributed_functions();
    for error in &errors {
        attributor.attribute_heuristically(error, &attributed_functions, heuristic_round_counts);
    }
    // An expansion can also break code that calls the macro only indirectly, or outside any function.
    if !errors.is_empty()
        && attributor.list_attributed_sites().next().is_none()
        && attributor.causes.symbols.is_empty()
        && attributor.causes.failed_variants.is_empty()
        && attributor.causes.nonterminating.is_empty()
    {
        attributor.causes.mutants.extend(macro_sites.iter().flat_map(|&site| &schemata.sites[site].site.mutants));
    }
    attributor.causes
}

impl<'a> CompileError<'a> {
    fn new(diagnostic: &'a Diagnostic, find_file: impl Fn(&str) -> Option<FileIndex>) -> Self {
        let get_role = |span: &DiagnosticSpan| if span.is_primary { SpanRole::Primary } else { SpanRole::Secondary };
        let notes = diagnostic.children.iter().flat_map(|child| &child.spans).map(|span| (span, SpanRole::Note));
        let mut spans = Vec::new();
        for (span, role) in diagnostic.spans.iter().map(|span| (span, get_role(span))).chain(notes) {
            let call_sites = std::iter::successors(Some(span), |span: &&DiagnosticSpan| {
                span.expansion.as_ref().map(|expansion| &expansion.span)
            });
            spans.extend(call_sites.filter_map(|span| {
                let output = span.byte_start as usize..span.byte_end as usize;
                Some(ErrorSpan { file: find_file(&span.file_name)?, output, role })
            }));
        }
        spans.sort_by_key(|span| span.role);
        Self { diagnostic, code: diagnostic.code.as_ref().map_or("", |code| &code.code), spans }
    }

    fn has_code(&self, codes: &[&str]) -> bool {
        codes.contains(&self.code)
    }

    fn list_primary_spans(&self) -> impl Iterator<Item = &ErrorSpan> {
        self.spans.iter().filter(|span| span.role == SpanRole::Primary)
    }

    /// Syntax and macro errors have no code, and may be caused by how the text was inserted.
    fn is_semantic(&self) -> bool {
        self.code.starts_with('E') || self.diagnostic.message.starts_with("lifetime may not live")
    }

    /// The compiler's rendered text is not used, because it quotes instrumented code.
    fn format_summary(&self) -> String {
        let Diagnostic { message, spans, .. } = self.diagnostic;
        let code = if self.code.is_empty() { String::new() } else { format!("[{}]", self.code) };
        let label = spans.iter().filter(|span| span.is_primary).find_map(|span| span.label.as_ref());
        let label = label.filter(|label| *label != message && !label.contains("__o"));
        format!("error{code}: {message}{}", label.map(|label| format!("\n{label}")).unwrap_or_default())
    }
}

impl Attributor<'_> {
    fn get_source_range(&self, span: &ErrorSpan) -> ByteRange {
        let source_map = &self.rendering.source_maps[span.file];
        source_map.get_source_offset(span.output.start)..source_map.get_source_offset(span.output.end)
    }

    fn find_enclosing_function(&self, span: &ErrorSpan) -> Option<FunctionId> {
        let start = self.get_source_range(span).start;
        let functions = &self.schemata.files[span.file].functions;
        Some((span.file, functions.rposition(|function| function.bytes.contains(&start))?))
    }

    /// Whether `span` is in original code that is repeated for a mutant.
    fn is_in_copy(&self, span: &ErrorSpan) -> bool {
        let origin = self.rendering.source_maps[span.file].find_insertion(span.output.start).map(|it| it.origin);
        matches!(origin, Some(Origin::MutantArm(_) | Origin::FunctionCopy(_) | Origin::MutantVariant(_)))
    }

    /// Handles an error whose text names a deferred symbol.
    fn attribute_to_symbols(&mut self, error: &CompileError<'_>) -> bool {
        let (graph, deferred) = (&self.schemata.const_graph, &self.rendering.deferred_symbols);
        let Diagnostic { message, spans, children, .. } = error.diagnostic;
        // The rendered text is not searched, because it may quote an unrelated declaration.
        let labels = spans.iter().filter_map(|span| span.label.as_ref());
        let texts = std::iter::once(message).chain(labels).chain(children.iter().map(|child| &child.message));
        let mut symbols = Vec::from_iter(texts.flat_map(|text| graph.find_symbols_in_message(text, deferred)));
        // A different item with the same name was rewritten as a use of a deferred constant.
        if symbols.is_empty() && (message.contains("__value") || error.code == "E0610") {
            for span in error.list_primary_spans() {
                let offset = span.output.start.saturating_sub(1);
                let insertion = self.rendering.source_maps[span.file].find_insertion(offset);
                if let Some(Origin::DeferredConstant(symbol)) = insertion.map(|insertion| insertion.origin) {
                    symbols.push(symbol);
                }
            }
            if symbols.is_empty() {
                let lines = spans.iter().flat_map(|span| &span.text);
                let names: HashSet<&str> = lines.flat_map(|line| split_identifiers(&line.text)).collect();
                let is_named = |&&index: &&SymbolIndex| names.contains(graph.nodes[index].symbol.name.as_str());
                symbols.extend(deferred.iter().filter(|&&index| graph.nodes[index].is_value).filter(is_named));
            }
        }
        self.causes.symbols.extend(&symbols);
        !symbols.is_empty()
    }

    /// Handles an error inside the text of one mutant.
    fn attribute_to_mutant(&mut self, error: &CompileError<'_>) -> bool {
        static VARIANT_PREFIX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"__mutate\d*_").unwrap());
        // Compilers differ in which stack frame of a failed evaluation is the primary span.
        let is_evaluation = error.has_code(CONST_EVALUATION);
        for span in error.spans.iter().filter(|span| span.role == SpanRole::Primary || is_evaluation) {
            let Some(insertion) = self.rendering.source_maps[span.file].find_insertion(span.output.start) else {
                continue;
            };
            let (mutant, is_proof) = match insertion.origin {
                _ if !contains_range(&insertion.output, &span.output) => continue,
                Origin::MutantArm(mutant) => {
                    (mutant, self.is_proven_by_arm(mutant, error, insertion.output == span.output))
                }
                Origin::FunctionCopy(mutant) => (mutant, self.is_proven_by_function_copy(mutant, error)),
                Origin::MutantVariant(mutant) => (mutant, self.is_proven_by_copy(mutant, error)),
                Origin::Probe(mutant) => (mutant, false),
                _ => continue,
            };
            let mut summary = error.format_summary();
            if is_evaluation && !summary.contains(LIMIT_MESSAGE) {
                summary = VARIANT_PREFIX.replace_all(&summary, "").into_owned();
            }
            if is_proof && is_evaluation && summary.contains(INFINITE_LOOP_MESSAGE) {
                self.causes.nonterminating.insert(mutant);
            } else if is_proof && !summary.contains("__mutate") {
                self.causes.unviable.entry(mutant).or_insert(summary);
            } else if insertion.origin == Origin::MutantVariant(mutant) {
                self.causes.failed_variants.insert(mutant);
            } else {
                self.causes.mutants.insert(mutant);
            }
            return true;
        }
        false
    }

    /// Handles an error with a span that starts or ends in inserted text.
    fn attribute_to_switches(&mut self, error: &CompileError<'_>) -> bool {
        // The labels of these errors mark every branch on the path, including those that are not the cause.
        if error.has_code(INITIALIZATION) && !self.find_sites_by_variable(error).is_empty() {
            return false;
        }
        let (schemata, causes) = (self.schemata, &mut self.causes);
        error.spans.chunk_by(|a, b| a.role == b.role).any(|spans| {
            let mut is_attributed = false;
            for ErrorSpan { file, output, role } in spans {
                let offsets = [output.start, output.end.saturating_sub(1).max(output.start)];
                for insertion in offsets.iter().filter_map(|&it| self.rendering.source_maps[*file].find_insertion(it)) {
                    match insertion.origin {
                        Origin::Site(site) => {
                            if !schemata.sites[site].site.mutants.iter().any(|it| causes.unviable.contains_key(it)) {
                                causes.sites.insert(site);
                            }
                        }
                        Origin::MutantArm(mutant) | Origin::FunctionCopy(mutant) | Origin::Probe(mutant) => {
                            causes.mutants.insert(mutant);
                        }
                        Origin::MutantVariant(mutant) => _ = causes.failed_variants.insert(mutant),
                        Origin::BaseVariant(symbol) if *role == SpanRole::Primary => causes.symbols.push(symbol),
                        Origin::DeferredConstant(symbol)
                            if *role == SpanRole::Primary && !error.has_code(TYPE_MISMATCH) =>
                        {
                            causes.symbols.push(symbol);
                        }
                        Origin::BaseVariant(_) | Origin::DeferredConstant(_) | Origin::Unattributed => continue,
                    }
                    is_attributed = true;
                }
            }
            is_attributed
        })
    }

    fn list_attributed_sites(&self) -> impl Iterator<Item = SiteIndex> {
        let Causes { unviable, mutants, sites, .. } = &self.causes;
        let mutant_sites = unviable.keys().chain(mutants).map(|&mutant| self.schemata.get_site_index(mutant));
        mutant_sites.chain(sites.iter().copied())
    }

    fn list_attributed_functions(&self) -> HashSet<FunctionId> {
        self.list_attributed_sites().filter_map(|site| self.schemata.sites[site].get_function_id()).collect()
    }

    /// Handles an error in original text. The set of candidate sites grows with each round in which the function fails.
    fn attribute_heuristically(
        &mut self,
        error: &CompileError<'_>,
        attributed_functions: &HashSet<FunctionId>,
        round_counts: &HashMap<FunctionId, usize>,
    ) {
        let schemata = self.schemata;
        for span in &error.spans {
            let (function, error_bytes) = (self.find_enclosing_function(span), self.get_source_range(span));
            if function.is_some_and(|it| attributed_functions.contains(&it)) && !error.has_code(INITIALIZATION) {
                return;
            }
            let all_sites = schemata.list_inline_sites(span.file, function.map(|(_, index)| index));
            let filter_sites = |predicate: &dyn Fn(SiteIndex) -> bool| {
                Vec::from_iter(all_sites.iter().copied().filter(|&site| predicate(site)))
            };
            let get_bytes = |site: SiteIndex| &schemata.sites[site].site.bytes;
            let is_body = |site: SiteIndex| matches!(schemata.sites[site].get_form(), Some(SwitchForm::Body));
            let inner = filter_sites(&|site| contains_range(&error_bytes, get_bytes(site)) && !is_body(site));
            let outer = filter_sites(&|site| contains_range(get_bytes(site), &error_bytes) && !is_body(site));
            let Some(function) = function else {
                self.causes.sites.extend(inner.into_iter().chain(outer));
                continue;
            };
            let is_opaque = schemata.get_function(function).return_kind != ReturnKind::Concrete;
            let mut closest = self.find_sites_by_variable(error);
            if error.has_code(DANGLING_BORROW) {
                closest.extend(&inner);
            }
            if closest.is_empty() {
                closest.extend(outer.iter().min_by_key(|&&site| get_bytes(site).len()));
                closest.extend(filter_sites(&|site| is_opaque && is_body(site)));
            }
            let code = &schemata.files[span.file].source.text[schemata.get_function(function).bytes.clone()];
            let mut expanded = schemata.list_macro_sites(|name| code.contains(&format!("{name}!")));
            expanded.retain(|&site| schemata.sites[site].get_form().is_some());
            let mut related =
                [inner, outer, filter_sites(&|site| schemata.sites[site].site.adds_control_flow)].concat();
            related.extend(expanded.iter().filter(|&&site| schemata.sites[site].site.adds_control_flow));
            let candidate_sets =
                [closest, related, [filter_sites(&|site| !is_body(site)), expanded].concat(), all_sites.clone()];
            let round_count = round_counts.get(&function).copied().unwrap_or(0);
            let copied_mutants = schemata.list_copied_mutants(function);
            match candidate_sets.into_iter().skip(round_count.min(2)).find(|sites| !sites.is_empty()) {
                Some(sites) => self.causes.sites.extend(sites),
                None if copied_mutants.is_empty() => continue,
                None => self.causes.mutants.extend(copied_mutants),
            }
            self.causes.heuristic_functions.insert(function);
            return;
        }
    }

    /// Returns the sites that add a control-flow edge which may affect a variable that `error` names.
    fn find_sites_by_variable(&self, error: &CompileError<'_>) -> Vec<SiteIndex> {
        let function = error.list_primary_spans().find_map(|span| self.find_enclosing_function(span));
        let Some((file, function)) = function else { return Vec::new() };
        let text = &self.schemata.files[file].source.text;
        let quoted_name = error.diagnostic.message.split('`').nth(1).and_then(|it| split_identifiers(it).next());
        let is_conflict = error.has_code(BORROW_CONFLICT);
        let labels = error.spans.iter().filter(|span| span.file == file && span.role != SpanRole::Note && is_conflict);
        let labels = labels.filter_map(|span| text.get(self.get_source_range(span)));
        let names: HashSet<&str> = labels.flat_map(split_identifiers).chain(quoted_name).collect();
        let has_name = |code: &str| split_identifiers(code).any(|identifier| names.contains(identifier));
        let mut sites = self.schemata.list_inline_sites(file, Some(function));
        sites.retain(|&index| {
            let site = &self.schemata.sites[index].site;
            let code = &text[site.bytes.clone()];
            let is_assigned =
                code.split_once('=').is_some_and(|(left, _)| !left.contains(['*', '[']) && has_name(left));
            match self.schemata.mutants[site.mutants[0]].operator {
                MutationOperator::Loop => error.has_code(INITIALIZATION) || is_conflict,
                MutationOperator::Statement if error.has_code(INITIALIZATION) => is_assigned,
                // A borrow ends when the variable that holds it is dropped or reassigned.
                MutationOperator::Statement if is_conflict || error.has_code(DANGLING_BORROW) => {
                    is_assigned || split_identifiers(code).any(|name| matches!(name, "drop" | "forget"))
                }
                MutationOperator::Field => has_name(code),
                _ => false,
            }
        });
        sites
    }

    fn has_concrete_return_type(&self, mutant: usize) -> bool {
        let function = self.schemata.get_site(mutant).get_function_id();
        function.is_some_and(|function| self.schemata.get_function(function).return_kind == ReturnKind::Concrete)
    }

    /// Whether `error`, which is in the arm of `mutant`, proves that the patch does not compile.
    fn is_proven_by_arm(&self, mutant: usize, error: &CompileError<'_>, spans_whole_arm: bool) -> bool {
        let lacks_trait = |name: &str| error.code == "E0277" && error.diagnostic.message.contains(&format!("{name}`"));
        let is_loop_exit = self.schemata.mutants[mutant].operator == MutationOperator::Loop;
        match self.schemata.get_site(mutant).get_form() {
            Some(SwitchForm::Body) if self.has_concrete_return_type(mutant) => error.is_semantic(),
            Some(SwitchForm::Body) => lacks_trait("Default"),
            Some(SwitchForm::Value { has_expected_type: true }) => error.is_semantic(),
            Some(SwitchForm::Value { .. }) if is_loop_exit => error.code == "E0308",
            Some(SwitchForm::Value { .. }) => error.code == "E0600" || lacks_trait("Neg"),
            // An error that spans the whole arm is about its result, whose type the other arms constrain too.
            Some(SwitchForm::Binary { is_right_resolved, .. }) => {
                error.has_code(MISSING_OPERATION)
                    || *is_right_resolved && !spans_whole_arm && error.has_code(TYPE_MISMATCH)
            }
            Some(SwitchForm::ExpressionCopy { is_unit, .. }) => {
                error.has_code(MISSING_OPERATION) || lacks_trait("Neg") || *is_unit && error.has_code(TYPE_MISMATCH)
            }
            Some(SwitchForm::Method { .. }) => error.code == "E0599",
            _ => false,
        }
    }

    /// Whether `error`, which is in a patched copy, is not caused by there being several copies.
    fn is_proven_by_copy(&self, mutant: usize, error: &CompileError<'_>) -> bool {
        let function = self.schemata.get_site(mutant).get_function_id();
        let has_items = function.is_none_or(|function| self.schemata.get_function(function).has_items);
        error.is_semantic() && !error.has_code(DUPLICATE_DEFINITION) && !(has_items && error.has_code(AMBIGUOUS_TYPE))
    }

    /// A copy is the patched function itself, except that an opaque result must also have the original's type.
    fn is_proven_by_function_copy(&self, mutant: usize, error: &CompileError<'_>) -> bool {
        if self.has_concrete_return_type(mutant) {
            self.is_proven_by_copy(mutant, error) && !error.has_code(NOT_CONSTANT)
        } else {
            error.has_code(MISSING_OPERATION) || error.has_code(INITIALIZATION)
        }
    }
}
