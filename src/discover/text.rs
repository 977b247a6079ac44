//! Normalizes source fragments, so that they do not depend on formatting.

use crate::syntax::tokens::{self, Kind, Token};

const MAX_EXCERPT_BYTES: usize = 60;

fn list_code_tokens(text: &str) -> impl Iterator<Item = Token<'_>> {
    tokens::tokenize_from(text, 0).filter(|token| token.kind != Kind::Comment)
}

/// On one line, without comments or trailing commas.
pub fn format_single_line(text: &str) -> String {
    format_truncated_line(text, usize::MAX)
}

/// [`format_single_line`], truncated to [`MAX_EXCERPT_BYTES`].
pub fn format_excerpt(text: &str) -> String {
    format_truncated_line(text, MAX_EXCERPT_BYTES)
}

fn format_truncated_line(text: &str, limit: usize) -> String {
    let (mut line, mut end) = (String::new(), 0);
    for token in list_code_tokens(text) {
        if line.len() > limit {
            return line + "...";
        }
        let gap = &text[end..token.start];
        let closes = token.kind == Kind::Close || token.text == ">" && line.ends_with(',');
        if closes && gap.contains('\n') && line.ends_with(',') {
            line.pop();
        }
        let joins = closes && token.text != "}" || token.text == "." || line.ends_with(['(', '[', '<']);
        if !(gap.is_empty() || line.is_empty() || joins && gap.contains('\n')) {
            line.push(' ');
        }
        let first_line = token.text.lines().next().unwrap_or_default();
        let truncated = &first_line[..first_line.floor_char_boundary(limit)];
        line.push_str(truncated);
        if truncated.len() < token.text.len() {
            return line + "...";
        }
        end = token.get_byte_range().end;
    }
    line
}

/// The tokens that no formatter adds, drops or changes.
pub fn filter_significant_tokens(text: &str) -> impl Iterator<Item = &str> {
    let is_significant =
        |token: &Token<'_>| !matches!(token.kind, Kind::Open | Kind::Close) && !matches!(token.text, "," | ";" | "|");
    list_code_tokens(text).filter(is_significant).map(|token| token.text.lines().next().unwrap_or_default())
}

pub fn is_same_code(a: &str, b: &str) -> bool {
    list_code_tokens(a).map(|token| token.text).eq(list_code_tokens(b).map(|token| token.text))
}

/// Whether two expressions are known to be equal, such as `Vec::new()` and `vec![]`, or `Self::A` and `Kind::A`.
pub fn is_same_value(a: &str, b: &str) -> bool {
    fn normalize_value(text: &str) -> Vec<&str> {
        let mut words = Vec::new();
        for token in list_code_tokens(text).take(64) {
            words.push(token.text);
            let (dropped, added): (usize, &[&str]) = match words[..] {
                [":", ":"] | [.., ",", ")"] => (2, &[")"][..usize::from(token.text == ")")]),
                [.., _, ":", ":"] => (3, &[]),
                [.., "new" | "default", "(", ")"] => (3, &["default"]),
                [.., "vec", "!", "[", "]"] => (4, &["default"]),
                [.., ".", "into" | "to_owned" | "to_string", "(", ")"] => (4, &[]),
                [.., "\"\""] => (1, &["default"]),
                [.., "return" | ";"] => (1, &[]),
                _ => (0, &[]),
            };
            words.truncate(words.len() - dropped);
            words.extend(added);
        }
        words
    }
    normalize_value(a) == normalize_value(b)
}
