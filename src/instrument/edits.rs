//! Applies insertions and replacements to source text, and maps the output back to the source.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::constants::SymbolIndex;
use super::site::{ByteRange, SiteIndex, contains_range};
use crate::syntax::tokens::{self, Kind};

/// What a piece of inserted text belongs to. A `usize` is a mutant's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Unattributed,
    /// A site's switch, with any original code that it repeats.
    Site(SiteIndex),
    /// The arm of a switch that replaces the original expression.
    MutantArm(usize),
    FunctionCopy(usize),
    /// The hit counter of a function copy.
    Probe(usize),
    /// A patched compile-time copy of a declaration.
    MutantVariant(usize),
    /// An unpatched compile-time copy of a declaration, or an import of a variant.
    BaseVariant(SymbolIndex),
    /// The declaration or a use of a deferred constant.
    DeferredConstant(SymbolIndex),
}

/// The nesting order, outermost first, of edits around the same range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    LineBreaks,
    Declaration,
    Probe,
    Statement,
    Condition,
    ExpressionCopy,
    Expression,
    Path,
}

#[derive(Clone, Debug, Default)]
pub struct Fragment(Vec<(Origin, String)>);

impl Fragment {
    pub fn new(origin: Origin, text: impl Into<String>) -> Self {
        Self(vec![(origin, text.into())])
    }

    pub fn push_text(&mut self, origin: Origin, text: impl Into<String>) {
        self.0.push((origin, text.into()));
    }

    pub fn append_fragment(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// The order of edits at one offset: suffixes from the inside out, then prefixes from the outside in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum EditOrder {
    Suffix(Reverse<(usize, Layer, usize)>),
    Prefix(Reverse<usize>, Layer, usize),
    Replacement,
}

#[derive(Clone, Debug)]
struct Edit {
    bytes: ByteRange,
    order: EditOrder,
    fragment: Fragment,
}

#[derive(Clone, Debug, Default)]
pub struct Edits(Vec<Edit>);

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn wrap_range(&mut self, bytes: &ByteRange, layer: Layer, mut prefix: Fragment, suffix: Fragment) {
        let sequence_number = self.0.len();
        if bytes.is_empty() {
            prefix.append_fragment(suffix);
        } else {
            let order = EditOrder::Suffix(Reverse((bytes.start, layer, sequence_number)));
            self.0.push(Edit { bytes: bytes.end..bytes.end, order, fragment: suffix });
        }
        let order = EditOrder::Prefix(Reverse(bytes.end), layer, sequence_number);
        self.0.push(Edit { bytes: bytes.start..bytes.start, order, fragment: prefix });
    }

    pub fn replace_range(&mut self, bytes: &ByteRange, fragment: Fragment) {
        self.0.push(Edit { bytes: bytes.clone(), order: EditOrder::Replacement, fragment });
    }

    /// Moves all tokens in `bytes` to the last line of that range. Later lines keep their numbers.
    pub fn collapse_lines(&mut self, source: &str, bytes: &ByteRange) {
        let line_breaks = Fragment::new(Origin::Unattributed, "\n".repeat(source[bytes.clone()].matches('\n').count()));
        self.wrap_range(bytes, Layer::LineBreaks, line_breaks, Fragment::default());
        self.remove_line_breaks(source, bytes);
    }

    fn remove_line_breaks(&mut self, source: &str, bytes: &ByteRange) {
        let source = &source[..bytes.end];
        let mut replace_multiline = |range: ByteRange, convert: fn(&str) -> String| {
            if source[range.clone()].contains('\n') {
                self.replace_range(&range, Fragment::new(Origin::Unattributed, convert(&source[range.clone()])));
            }
        };
        let mut end = bytes.start;
        let mut tokens = tokens::tokenize_from(source, end).filter(|token| token.kind != Kind::Comment).peekable();
        while let Some(token) = tokens.next() {
            replace_multiline(end..token.start, |_| " ".to_owned());
            let is_prefix = matches!(token.text, "b" | "c") && source[token.get_byte_range().end..].starts_with('"');
            end = tokens.next_if(|_| is_prefix).unwrap_or(token).get_byte_range().end;
            replace_multiline(token.start..end, escape_literal);
        }
        replace_multiline(end..bytes.end, |_| " ".to_owned());
    }

    pub fn sort_by_offset(&mut self) {
        self.0.sort_by(|a, b| (a.bytes.start, &a.order).cmp(&(b.bytes.start, &b.order)));
    }

    /// Returns the edits of ranges that are inside `bytes` and do not overlap `excluded`. `self` must be sorted.
    pub fn select_within(&self, bytes: &ByteRange, excluded: &ByteRange) -> Self {
        let first_index = self.0.partition_point(|edit| edit.bytes.start < bytes.start);
        let candidates = self.0[first_index..].iter().take_while(|edit| edit.bytes.start <= bytes.end);
        let is_selected = |edit: &&Edit| {
            let target = match edit.order {
                EditOrder::Suffix(Reverse((start, ..))) => start..edit.bytes.end,
                EditOrder::Prefix(Reverse(end), ..) => edit.bytes.start..end,
                EditOrder::Replacement => edit.bytes.clone(),
            };
            contains_range(bytes, &target) && (target.end <= excluded.start || excluded.end <= target.start)
        };
        Self(candidates.filter(is_selected).cloned().collect())
    }

    pub fn apply_to(mut self, source: &str, bytes: &ByteRange) -> (String, SourceMap) {
        self.sort_by_offset();
        let (mut output, mut insertions, mut offset) = (String::new(), Vec::new(), bytes.start);
        for edit in self.0 {
            // An edit inside a replaced range is dropped.
            let Some(unchanged) = source.get(offset..edit.bytes.start) else { continue };
            output.push_str(unchanged);
            offset = edit.bytes.end;
            for (origin, text) in edit.fragment.0.into_iter().filter(|(_, text)| !text.is_empty()) {
                let start = output.len();
                output.push_str(&text);
                insertions.push(Insertion { output: start..output.len(), source_end: offset, origin });
            }
        }
        output.push_str(&source[offset..bytes.end]);
        (output, SourceMap(insertions))
    }

    pub fn apply_on_single_line(self, source: &str, bytes: &ByteRange) -> String {
        convert_to_single_line(&self.apply_to(source, bytes).0).into_owned()
    }
}

#[derive(Clone, Debug)]
pub struct Insertion {
    pub output: ByteRange,
    source_end: usize,
    pub origin: Origin,
}

#[derive(Clone, Debug, Default)]
pub struct SourceMap(Vec<Insertion>);

impl SourceMap {
    fn find_preceding_insertion(&self, offset: usize) -> Option<&Insertion> {
        self.0[..self.0.partition_point(|insertion| insertion.output.start <= offset)].last()
    }

    pub fn find_insertion(&self, offset: usize) -> Option<&Insertion> {
        self.find_preceding_insertion(offset).filter(|insertion| offset < insertion.output.end)
    }

    pub fn get_source_offset(&self, offset: usize) -> usize {
        let insertion = self.find_preceding_insertion(offset);
        insertion.map_or(offset, |insertion| insertion.source_end + offset.saturating_sub(insertion.output.end))
    }
}

/// Returns the same tokens without line breaks.
pub fn convert_to_single_line(code: &str) -> Cow<'_, str> {
    if !code.contains('\n') {
        return code.into();
    }
    let mut edits = Edits::default();
    edits.remove_line_breaks(code, &(0..code.len()));
    edits.apply_to(code, &(0..code.len())).0.into()
}

fn escape_literal(literal: &str) -> String {
    use proc_macro2::Literal;
    // The compiler reads CRLF as LF, even in a raw string.
    match syn::parse_str(&literal.replace("\r\n", "\n")) {
        Ok(syn::Lit::Str(text)) => Literal::string(&text.value()).to_string(),
        Ok(syn::Lit::ByteStr(bytes)) => Literal::byte_string(&bytes.value()).to_string(),
        Ok(syn::Lit::CStr(text)) => Literal::c_string(&text.value()).to_string(),
        _ => literal.replace('\n', "\\n"),
    }
}
