//! A lexer, for comments and for limit checks before `syn` recurses. Mutant ids depend on its token boundaries.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An identifier or keyword.
    Word,
    /// A number, string, character, lifetime or label.
    Literal,
    Comment,
    Open,
    Close,
    /// One character.
    Punctuation,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    pub fn get_byte_range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// Where the tokens start: after a byte-order mark and a shebang.
pub fn find_code_start(text: &str) -> usize {
    let start = if text.starts_with('\u{feff}') { 3 } else { 0 };
    let is_shebang = text[start..].starts_with("#!")
        && tokenize_from(text, start + 2)
            .find(|token| token.kind != Kind::Comment)
            .is_none_or(|token| token.text != "[");
    if is_shebang { text.find('\n').unwrap_or(text.len()) } else { start }
}

pub fn tokenize_from(text: &str, mut offset: usize) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let rest = text[offset..].trim_ascii_start();
        let start = text.len() - rest.len();
        let (kind, length) = lex_token(rest)?;
        offset = start + length;
        Some(Token { kind, text: &rest[..length], start })
    })
}

/// The index of the bracket that closes the one at `open`, or of the last token.
pub fn find_closing_delimiter(tokens: &[Token<'_>], open: usize) -> usize {
    let mut depth = 0;
    let closes = |token: &Token<'_>| {
        depth += i32::from(token.kind == Kind::Open) - i32::from(token.kind == Kind::Close);
        depth == 0
    };
    tokens[open..].iter().position(closes).map_or(tokens.len() - 1, |length| open + length)
}

fn lex_token(text: &str) -> Option<(Kind, usize)> {
    let bytes = text.as_bytes();
    Some(match bytes {
        [] => return None,
        [b'/', b'/', ..] => (Kind::Comment, memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())),
        [b'/', b'*', ..] => (Kind::Comment, measure_block_comment(bytes)),
        [b'(' | b'[' | b'{', ..] => (Kind::Open, 1),
        [b')' | b']' | b'}', ..] => (Kind::Close, 1),
        [b'"', ..] | [b'\'', b'\\', ..] => (Kind::Literal, measure_quoted_literal(bytes)),
        [b'\'', rest @ ..] => {
            let width = text[1..].chars().next().map_or(0, char::len_utf8);
            (Kind::Literal, if rest.get(width) == Some(&b'\'') { width + 2 } else { measure_word(rest) + 1 })
        }
        [b'0'..=b'9', ..] => (Kind::Literal, measure_word(bytes)),
        _ => match measure_word(bytes) {
            0 => (Kind::Punctuation, 1),
            prefix if matches!(&text[..prefix], "r" | "br" | "cr") => lex_raw_token(text, prefix),
            length => (Kind::Word, length),
        },
    })
}

fn measure_word(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'_' || !byte.is_ascii()).count()
}

fn measure_quoted_literal(bytes: &[u8]) -> usize {
    let mut index = 1;
    while index < bytes.len() && bytes[index] != bytes[0] {
        index += if bytes[index] == b'\\' { 2 } else { 1 };
    }
    bytes.len().min(index + 1)
}

/// A raw string, a raw identifier, or just a short name.
fn lex_raw_token(text: &str, prefix: usize) -> (Kind, usize) {
    let rest = text[prefix..].trim_start_matches('#');
    let open = text.len() - rest.len();
    let Some(inside) = rest.strip_prefix('"') else { return (Kind::Word, open + measure_word(rest.as_bytes())) };
    let end = format!("\"{}", &text[prefix..open]);
    (Kind::Literal, inside.find(&end).map_or(text.len(), |length| open + 1 + length + end.len()))
}

fn measure_block_comment(bytes: &[u8]) -> usize {
    let (mut index, mut depth) = (2, 1);
    while depth > 0 && index < bytes.len() {
        (index, depth) = match bytes[index..] {
            [b'/', b'*', ..] => (index + 2, depth + 1),
            [b'*', b'/', ..] => (index + 2, depth - 1),
            _ => (index + 1, depth),
        };
    }
    index
}
