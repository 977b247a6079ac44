//! Pairs each mutant of the head with the same mutant of the base, through moves, reformatting and renames.
//!
//! Two mutants are the same if they make the same edit to the same clause: the tokens between the nearest `;`, `{`,
//! `}`, `=>` or separating comma on each side. A name may differ if the change has renamed it. Within one function,
//! the same edit to the same subexpression is enough.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use camino::Utf8Path;
use regex::Regex;
use syn::visit::{self, Visit};

use super::layout::Token;
use super::spelling::{list_canonical_tokens, parse_number};
use super::subexpressions::{Consumer, Subexpression, find_subexpression, list_subexpressions};
use crate::discover::Discovery;
use crate::model::digest::compute_digest;
use crate::model::mutant::{Mutant, MutationOperator, Source};
use crate::syntax;
use crate::syntax::bindings::Bindings;
use crate::syntax::tokens::{self, Kind};

/// A clause such as `0` is too common to identify code. In another function, it must match so many tokens with its
/// neighbours.
const MIN_MATCHING_TOKEN_COUNT: usize = 6;
/// On each side of a clause, only so many tokens are compared to rank its candidates.
const MAX_CONTEXT_TOKEN_COUNT: usize = 40;

static FORMAT_ARGUMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{(\w+)").unwrap());

/// One side of a changed file.
#[derive(Default)]
struct FileIndex<'a> {
    /// In their canonical spelling.
    tokens: Vec<Token<'a>>,
    /// The offsets of the tokens that separate clauses.
    boundaries: Vec<usize>,
    subexpressions: Vec<Subexpression>,
    bindings: Bindings,
    /// The names of items, fields and variants.
    definitions: Vec<String>,
}

struct Clause<'a> {
    mutant: &'a Mutant,
    file: &'a FileIndex<'a>,
    /// Both index the file's tokens.
    tokens: Range<usize>,
    function: Range<usize>,
    /// Set if `tokens` are a subexpression.
    consumer: Option<&'a Consumer>,
}

/// By the id of a head mutant, the index of its counterpart in `base.mutants`.
pub fn find_counterparts(
    base: &Discovery,
    head_sources: &[Arc<Source>],
    head_mutants: &[Mutant],
    is_on_changed_line: impl Fn(&Mutant) -> bool,
) -> HashMap<String, usize> {
    let (base_files, head_files) =
        (index_changed_files(&base.sources, head_sources), index_changed_files(head_sources, &base.sources));
    let mut unpaired: HashMap<&str, usize> = base.mutants.iter().map(|mutant| mutant.id.as_str()).zip(0..).collect();
    let mut counterparts = HashMap::new();
    // An id is exact for unchanged code, unless an edit to the file can have renumbered equal expressions.
    for mutant in head_mutants {
        let is_exact = |index: &usize| {
            let has_duplicates = mutant.has_duplicates || base.mutants[*index].has_duplicates;
            !head_files.contains_key(mutant.source.path.as_path()) || !has_duplicates && !is_on_changed_line(mutant)
        };
        if let Some(index) = unpaired.get(mutant.id.as_str()).copied().filter(is_exact) {
            unpaired.remove(mutant.id.as_str());
            counterparts.insert(mutant.id.clone(), index);
        }
    }

    let mut definition_changes: HashMap<&str, isize> = HashMap::new();
    for (files, increment) in [(&base_files, -1), (&head_files, 1)] {
        let names = files.values().flat_map(|file| &file.definitions);
        names.for_each(|name| *definition_changes.entry(name).or_default() += increment);
    }
    // Each base mutant is paired once, so a copy of old code is new.
    let mut unpaired: HashSet<usize> = unpaired.into_values().collect();
    for create_clause in [Clause::from_boundaries, Clause::from_subexpression] {
        let mut candidates: HashMap<String, Vec<(usize, Clause<'_>)>> = HashMap::new();
        for &index in &unpaired {
            if let Some(clause) = create_clause(&base.mutants[index], &base_files) {
                candidates.entry(clause.hash_shape()).or_default().push((index, clause));
            }
        }
        let mut pairs = Vec::new();
        for (head_index, mutant) in head_mutants.iter().enumerate().filter(|(_, it)| !counterparts.contains_key(&it.id))
        {
            let Some(head) = create_clause(mutant, &head_files) else { continue };
            for (base_index, base) in candidates.get(&head.hash_shape()).into_iter().flatten() {
                pairs.extend(
                    rank_pair(base, &head, &definition_changes).map(|rank| (Reverse(rank), head_index, *base_index)),
                );
            }
        }
        pairs.sort_unstable();
        for (_, head_index, base_index) in pairs {
            if !counterparts.contains_key(&head_mutants[head_index].id) && unpaired.remove(&base_index) {
                counterparts.insert(head_mutants[head_index].id.clone(), base_index);
            }
        }
    }
    counterparts
}

fn index_changed_files<'a>(sources: &'a [Arc<Source>], others: &[Arc<Source>]) -> HashMap<&'a Utf8Path, FileIndex<'a>> {
    let other_texts: HashMap<_, _> = others.iter().map(|source| (&source.path, &source.text)).collect();
    let changed = sources.iter().filter(|source| other_texts.get(&source.path) != Some(&&source.text));
    changed.map(|source| (source.path.as_path(), FileIndex::new(source))).collect()
}

/// `None` if the clauses differ by more than renames. The best candidate has the greatest rank.
fn rank_pair(base: &Clause<'_>, head: &Clause<'_>, definition_changes: &HashMap<&str, isize>) -> Option<(bool, usize)> {
    let get_change = |name: &str| definition_changes.get(name).copied().unwrap_or_default();
    let is_renamed = |old: &str, new: &str| {
        let (removed, added) = (base.list_own_bindings(head), head.list_own_bindings(base));
        match (removed.iter().position(|name| *name == old), added.iter().position(|name| *name == new)) {
            // Otherwise `a - b` would equal `y - x`.
            (Some(old_index), Some(new_index)) => old_index == new_index || removed.len() != added.len(),
            _ => get_change(old) < 0 && get_change(new) > 0,
        }
    };
    let is_same_token = |old: &str, new: &str| {
        let list_arguments = |text| FORMAT_ARGUMENT.captures_iter(text).map(|it| it.extract::<1>().1[0]);
        old == new
            || get_token_shape(old) == get_token_shape(new)
                && match parse_number(old).zip(parse_number(new)) {
                    Some(((_, old), (_, new))) => old == new || old.is_empty() || new.is_empty(),
                    None if old.contains('"') => list_arguments(old)
                        .zip(list_arguments(new))
                        .all(|(old, new)| old == new || is_renamed(old, new)),
                    None => is_renamed(old, new),
                }
    };
    let is_same = |(old, new): &(&Token<'_>, &Token<'_>)| is_same_token(&old.text, &new.text);
    let (old, new) = (&base.file.tokens, &head.file.tokens);
    let mut replacements = base.list_replacement_tokens().zip(head.list_replacement_tokens());
    if !old[base.tokens.clone()].iter().zip(&new[head.tokens.clone()]).all(|pair| is_same(&pair))
        || !replacements.all(|(old, new)| is_same_token(old, new))
    {
        return None;
    }
    let before = old[base.function.start..base.tokens.start]
        .iter()
        .rev()
        .zip(new[head.function.start..head.tokens.start].iter().rev());
    let after = old[base.tokens.end..base.function.end].iter().zip(&new[head.tokens.end..head.function.end]);
    let matching_count = head.tokens.len()
        + before.take(MAX_CONTEXT_TOKEN_COUNT).take_while(is_same).count()
        + after.take(MAX_CONTEXT_TOKEN_COUNT).take_while(is_same).count();
    let is_same_function = base.mutant.function.name == head.mutant.function.name;
    let is_pair = match base.consumer.zip(head.consumer) {
        Some((old, new)) => is_same_function && old.is_compatible(new),
        None => is_same_function || matching_count >= MIN_MATCHING_TOKEN_COUNT,
    };
    is_pair.then_some((is_same_function, matching_count))
}

/// The token without any name that a rename could change, and without the suffix of a number.
fn get_token_shape(text: &str) -> std::borrow::Cow<'_, str> {
    match text.chars().next() {
        _ if text.contains('"') => FORMAT_ARGUMENT.replace_all(text, "{"),
        Some(first) if first.is_alphabetic() || first == '_' => "".into(),
        _ => parse_number(text).map_or(text.into(), |(digits, _)| digits.into()),
    }
}

impl<'a> Clause<'a> {
    fn from_boundaries(mutant: &'a Mutant, files: &'a HashMap<&Utf8Path, FileIndex<'a>>) -> Option<Self> {
        let (file, site) = (files.get(mutant.source.path.as_path())?, &mutant.site);
        let boundaries = &file.boundaries;
        let previous = boundaries[..boundaries.partition_point(|&offset| offset < site.start)].last();
        let next = boundaries.get(boundaries.partition_point(|&offset| offset + 1 < site.end));
        let function = file.get_token_range(&mutant.function.bytes);
        // A body is the same code whatever happens to its signature, such as a lifetime that becomes explicit.
        let is_body = mutant.operator == MutationOperator::Body;
        let start = if is_body { site.start } else { previous.map_or(0, |offset| offset + 1) };
        let tokens = file.get_token_range(&(start..next.map_or(usize::MAX, |&offset| offset.max(site.end))));
        let clamp_index = |index: usize| index.clamp(function.start, function.end);
        Some(Self {
            mutant,
            file,
            tokens: clamp_index(tokens.start)..clamp_index(tokens.end),
            function,
            consumer: None,
        })
    }

    fn from_subexpression(mutant: &'a Mutant, files: &'a HashMap<&Utf8Path, FileIndex<'a>>) -> Option<Self> {
        let file = files.get(mutant.source.path.as_path())?;
        let Subexpression { bytes, consumer } = find_subexpression(&file.subexpressions, &mutant.site)?;
        let (tokens, function) = (file.get_token_range(bytes), file.get_token_range(&mutant.function.bytes));
        let is_in_function = function.start <= tokens.start && tokens.end <= function.end;
        is_in_function.then_some(Self { mutant, file, tokens, function, consumer: Some(consumer) })
    }

    /// Equal for all clauses that can be the same.
    fn hash_shape(&self) -> String {
        /// A table can be one clause with thousands of mutants.
        const MAX_HASHED_TOKEN_COUNT: usize = 64;
        let patch = self.file.get_token_range(&self.mutant.bytes);
        // The patch that deletes an operand includes the operator beside it.
        let ranges = [self.tokens.clone(), patch.clone()].into_iter();
        let tokens = ranges.flat_map(|range| self.file.tokens[range].iter().take(MAX_HASHED_TOKEN_COUNT));
        let tokens = tokens.map(|token| &*token.text);
        let shapes: Vec<_> = tokens.chain(self.list_replacement_tokens()).map(get_token_shape).collect();
        let offset = patch.start.saturating_sub(self.tokens.start);
        // The operator is omitted, since the same edit is a `return` mutant in one spelling and a `literal` in another.
        compute_digest((self.tokens.len(), offset, patch.len(), shapes))
    }

    fn list_replacement_tokens(&self) -> impl Iterator<Item = &'a str> {
        let tokens = tokens::tokenize_from(&self.mutant.replacement, 0);
        tokens.filter(|token| token.kind != Kind::Comment && token.text != ",").map(|token| token.text)
    }

    fn list_bindings(&self) -> impl Iterator<Item = &'a str> {
        self.file.bindings.list_names(&self.mutant.function.bytes)
    }

    /// The bindings of this function that the function of `other` lacks.
    fn list_own_bindings(&self, other: &Clause<'_>) -> Vec<&'a str> {
        self.list_bindings().filter(|name| other.list_bindings().all(|other| other != *name)).collect()
    }
}

impl<'a> FileIndex<'a> {
    fn new(source: &'a Source) -> Self {
        let index_syntax = || {
            let parsed = syntax::parse_source(&source.text, source.edition).ok()?;
            let mut names = DefinitionVisitor { definitions: Vec::new() };
            names.visit_file(&parsed.file);
            let tokens = list_canonical_tokens(source, &parsed);
            Some(Self {
                boundaries: list_clause_boundaries(&source.text, &tokens),
                tokens,
                subexpressions: list_subexpressions(&parsed),
                bindings: Bindings::from_file(&parsed.file, &parsed.offsets),
                definitions: names.definitions,
            })
        };
        syntax::run_with_large_stacks(index_syntax).ok().flatten().unwrap_or_default()
    }

    fn get_token_range(&self, bytes: &Range<usize>) -> Range<usize> {
        let get_index = |offset: usize| self.tokens.partition_point(|token| token.start < offset);
        get_index(bytes.start)..get_index(bytes.end)
    }
}

fn list_clause_boundaries(text: &str, canonical_tokens: &[Token<'_>]) -> Vec<usize> {
    // For each open delimiter, whether it is a brace that separates clauses.
    let (mut boundaries, mut delimiters) = (Vec::new(), Vec::new());
    for token in tokens::tokenize_from(text, tokens::find_code_start(text)) {
        let is_boundary = match (token.kind, token.text) {
            (Kind::Open, delimiter) => {
                // rustfmt adds and removes the braces of a closure. Those of an arm stand for its comma.
                let is_canonical = canonical_tokens.binary_search_by_key(&token.start, |it| it.start).is_ok();
                let is_block = delimiter == "{" && (is_canonical || text[..token.start].trim_end().ends_with("=>"));
                delimiters.push(is_block);
                is_block
            }
            (Kind::Close, _) => delimiters.pop() == Some(true),
            (_, ",") => delimiters.last() == Some(&true),
            (_, ">") => text[..token.start].ends_with('='),
            (_, other) => other == ";",
        };
        boundaries.extend(is_boundary.then_some(token.start));
    }
    boundaries
}

struct DefinitionVisitor {
    definitions: Vec<String>,
}

macro_rules! record_definitions {
    ($($visit:ident: $type:ident.$field:ident;)*) => {$(
        fn $visit(&mut self, node: &syn::$type) {
            self.definitions.extend(Option::<syn::Ident>::from(node.$field.clone()).map(|name| name.to_string()));
            visit::$visit(self, node);
        }
    )*};
}

impl Visit<'_> for DefinitionVisitor {
    record_definitions! {
        visit_signature: Signature.ident;
        visit_field: Field.ident;
        visit_variant: Variant.ident;
        visit_item_struct: ItemStruct.ident;
        visit_item_enum: ItemEnum.ident;
        visit_item_trait: ItemTrait.ident;
        visit_item_type: ItemType.ident;
        visit_item_const: ItemConst.ident;
        visit_item_static: ItemStatic.ident;
        visit_item_macro: ItemMacro.ident;
        visit_impl_item_const: ImplItemConst.ident;
        visit_type_param: TypeParam.ident;
    }
}
