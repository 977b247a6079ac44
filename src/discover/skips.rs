//! `// mutate: skip [operators] -- reason`, and the byte range that each such directive covers.

use std::collections::HashMap;
use std::ops::Range;

use clap::ValueEnum;
use regex::Regex;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};

use super::attributes::AttributeFacts;
use crate::model::mutant::MutationOperator;
use crate::syntax::tokens::{self, Kind, Token};
use crate::syntax::{Offsets, Parsed, macros};

const DIRECTIVE_SYNTAX: &str = "write `// mutate: skip [OPERATOR,...] -- REASON`";

#[derive(Clone, Debug)]
pub struct Skip {
    /// Empty means every operator.
    operators: Vec<MutationOperator>,
    /// If present, only the mutants whose names match are skipped.
    name_pattern: Option<Regex>,
    pub reason: String,
}

impl Skip {
    pub fn from_reason(reason: String) -> Self {
        Self { operators: Vec::new(), name_pattern: None, reason }
    }

    /// An invalid pattern skips nothing.
    pub fn list_from_attributes(facts: &AttributeFacts) -> impl Iterator<Item = Self> {
        let by_name = facts.excluded_names.iter().filter_map(|pattern| {
            let skip = Self::from_reason(format!("#[mutants::exclude_re({pattern:?})]"));
            Some(Self { name_pattern: Some(Regex::new(pattern).ok()?), ..skip })
        });
        by_name.chain(facts.is_skipped.then(|| Self::from_reason("#[mutants::skip]".to_owned())))
    }

    pub fn covers_name(&self, format_name: impl FnOnce() -> String) -> bool {
        self.name_pattern.as_ref().is_none_or(|pattern| pattern.is_match(&format_name()))
    }

    pub fn covers_operator(&self, operator: MutationOperator) -> bool {
        self.operators.is_empty() || self.operators.contains(&operator)
    }
}

#[derive(Default)]
pub struct Directives(Vec<(Range<usize>, Skip)>);

impl Directives {
    /// An error message starts with the line number.
    pub fn parse_comments(text: &str, parsed: &Parsed) -> Result<Self, String> {
        let is_candidate = |token: Token<'_>| token.kind == Kind::Comment && parse_directive(token.text).is_some();
        let start = tokens::find_code_start(text);
        let has_keyword = ["skip", "utate", "UTATE"].iter().any(|word| text.contains(word));
        if !has_keyword || !tokens::tokenize_from(text, start).any(is_candidate) {
            return Ok(Self::default());
        }
        let tokens: Vec<_> = tokens::tokenize_from(text, start).collect();
        let mut ends = NodeEnds { tokens: &tokens, offsets: &parsed.offsets, by_start: HashMap::new() };
        ends.visit_file(&parsed.file);
        let line_end = |from: usize| text[from..].find('\n').map_or(text.len(), |length| from + length);
        let mut directives = Vec::new();
        for (index, comment) in tokens.iter().enumerate().filter(|(_, token)| token.kind == Kind::Comment) {
            let Some(skip) = parse_directive(comment.text) else { continue };
            let skip = skip.map_err(|error| format!("{}: {error}", text[..comment.start].matches('\n').count() + 1))?;
            let line_start = text[..comment.start].rfind('\n').map_or(start, |newline| newline + 1);
            if !text[line_start..comment.start].trim().is_empty() {
                directives.push((line_start..line_end(comment.start), skip));
            } else if let Some(next) = find_next_code(&tokens, index) {
                let node_end = ends.by_start.get(&next).copied().unwrap_or_default();
                directives.push((next..node_end.max(line_end(next)), skip));
            }
        }
        Ok(Self(directives))
    }

    pub fn list_skips_at(&self, offset: usize) -> impl Iterator<Item = &Skip> {
        self.0.iter().filter(move |(range, _)| range.contains(&offset)).map(|(_, skip)| skip)
    }
}

pub fn is_skip_comment(comment: &str) -> bool {
    parse_directive(comment).is_some()
}

/// `None` for an ordinary comment. A near miss is an error, so that a typo cannot be silently ignored.
fn parse_directive(comment: &str) -> Option<Result<Skip, String>> {
    let body = comment[2..].strip_suffix("*/").unwrap_or(&comment[2..]).trim();
    if !body.starts_with(['m', 'M']) {
        return None;
    }
    let (head, reason) = body.split_once("--").unwrap_or((body, ""));
    let mut words = head.split(|c: char| c.is_whitespace() || ":,[]".contains(c)).filter(|word| !word.is_empty());
    let (tool, verb) = (words.next()?, words.next().unwrap_or_default());
    let is_similar =
        |word: &str, expected| word.len() < 12 && strsim::osa_distance(&word.to_lowercase(), expected) <= 1;
    let has_tool_prefix = head[tool.len()..].trim_start().starts_with(':') && tool.eq_ignore_ascii_case("mutate");
    let has_skip_verb = is_similar(verb, "skip") || matches!(verb, "ignore" | "disable" | "exclude" | "off");
    let operators: Vec<&str> = words.collect();
    let is_directive = match has_tool_prefix {
        true => {
            has_skip_verb
                || body.contains("--")
                || operators.iter().all(|word| word.parse::<MutationOperator>().is_ok())
        }
        false => (is_similar(tool, "mutate") || head.starts_with("mutants: ")) && verb == "skip",
    };
    if !is_directive {
        return None;
    }
    if !has_tool_prefix || tool != "mutate" || verb != "skip" {
        return Some(Err(format!("`{}` is not a directive: {DIRECTIVE_SYNTAX}", head.trim().escape_debug())));
    }
    let operators = operators.into_iter().map(|word| word.parse().map_err(|_| format_unknown_operator(word)));
    let reason = Some(reason.trim()).filter(|reason| !reason.is_empty()).unwrap_or("// mutate: skip").to_owned();
    Some(operators.collect::<Result<_, _>>().map(|operators| Skip { operators, name_pattern: None, reason }))
}

fn format_unknown_operator(word: &str) -> String {
    let operators: Vec<String> = MutationOperator::value_variants().iter().map(MutationOperator::to_string).collect();
    format!(
        "`{}` is not a mutation operator: {DIRECTIVE_SYNTAX}, choosing from {}",
        word.escape_debug(),
        operators.join(", ")
    )
}

/// The start of the first token from `index` on that is neither a comment nor in an outer attribute.
fn find_next_code(tokens: &[Token<'_>], mut index: usize) -> Option<usize> {
    loop {
        match tokens.get(index..)? {
            [comment, ..] if comment.kind == Kind::Comment => index += 1,
            [Token { text: "#", .. }, Token { text: "[", .. }, ..] => {
                index = tokens::find_closing_delimiter(tokens, index + 1) + 1
            }
            rest => return rest.first().map(|token| token.start),
        }
    }
}

/// For each start offset of an item, statement, arm, field or expression, the greatest end offset.
struct NodeEnds<'a> {
    tokens: &'a [Token<'a>],
    offsets: &'a Offsets,
    by_start: HashMap<usize, usize>,
}

impl NodeEnds<'_> {
    fn record_node(&mut self, node: Range<usize>) {
        let index = self.tokens.partition_point(|token| token.start < node.start);
        if let Some(start) = find_next_code(self.tokens, index) {
            let end = self.by_start.entry(start).or_default();
            *end = node.end.max(*end);
        }
    }
}

macro_rules! record {
    ($($visit:ident: $type:ident, |$offsets:ident, $node:ident| $range:expr;)*) => {$(
        fn $visit(&mut self, $node: &syn::$type) {
            let $offsets = self.offsets;
            self.record_node($range);
            visit::$visit(self, $node);
        }
    )*};
}

impl Visit<'_> for NodeEnds<'_> {
    record! {
        visit_item: Item, |offsets, item| offsets.get_range(item.span());
        visit_impl_item: ImplItem, |offsets, item| offsets.get_range(item.span());
        visit_trait_item: TraitItem, |offsets, item| offsets.get_range(item.span());
        visit_stmt: Stmt, |offsets, statement| offsets.get_statement_range(statement);
        visit_arm: Arm, |offsets, arm| offsets.get_arm_range(arm);
        visit_field_value: FieldValue, |offsets, field| offsets.get_field_range(field, None);
        visit_expr: Expr, |offsets, expr| offsets.get_expr_range(expr);
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        macros::visit_macro_code(call, self);
    }
}
