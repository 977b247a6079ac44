//! Rewrites what only old editions allow into text of the same length that `syn` accepts.

use super::tokens::{self, Kind, Token};

pub fn rename_later_keywords(tokens: &[Token<'_>], code: &mut [u8]) {
    for (index, token) in tokens.iter().enumerate() {
        let starts_bound = |next: &Token<'_>| {
            next.kind == Kind::Word && !matches!(next.text, "as" | "in") || next.text.starts_with(['\'', '?'])
        };
        let is_name = match token.text {
            "async" | "await" | "try" => true,
            "dyn" => !tokens.get(index + 1).is_some_and(starts_bound),
            _ => false,
        };
        let last = token.get_byte_range().end - 1;
        if is_name && code[last] != b' ' {
            code[last] = b'_';
        }
    }
}

/// Blanks the nameless parameters of trait methods, and the signature of a bare `Fn(A) -> B`.
pub fn blank_old_types(tokens: &[Token<'_>], code: &mut [u8]) {
    let mut blank = |tokens: &[Token<'_>]| {
        let bytes = tokens.iter().flat_map(Token::get_byte_range);
        bytes.for_each(|index| code[index] = b' ');
    };
    let text = |index: usize| tokens.get(index).map_or("", |token| token.text);
    for index in 1..tokens.len() {
        match text(index) {
            "fn" if tokens.get(index + 1).is_some_and(|name| name.kind == Kind::Word) => {
                let open = if text(index + 2) == "<" { find_type_end(tokens, index + 3, &[]) + 1 } else { index + 2 };
                let mut start = open + 1;
                while text(start - 1) == "," || start == open + 1 && text(open) == "(" {
                    let end = find_type_end(tokens, start, &[","]);
                    if !is_named(&tokens[start..end]) {
                        blank(&tokens[start..end + usize::from(text(end) == ",")]);
                    }
                    start = end + 1;
                }
            }
            "Fn" | "FnMut" | "FnOnce" if text(index + 1) == "(" => {
                let is_qualified = index > 2 && text(index - 1) == ":" && text(index - 2) == ":";
                let may_be_variant =
                    matches!(text(index - 1), "," | "{" | "]") || is_qualified && text(index - 3) != "ops";
                let mut end = tokens::find_closing_delimiter(tokens, index + 1) + 1;
                if text(end) == "-" && text(end + 1) == ">" {
                    end = find_type_end(tokens, end + 2, &[",", ";", "+", "=", "{", "where"]);
                } else if may_be_variant && !matches!(text(end), ">" | "+") {
                    continue;
                }
                blank(&tokens[index + 1..end]);
            }
            _ => {}
        }
    }
}

fn is_named(parameter: &[Token<'_>]) -> bool {
    let is_colon = |index: usize| parameter.get(index).is_some_and(|token| token.text == ":");
    let names = |index: usize| is_colon(index) && !is_colon(index + 1) && !is_colon(index.wrapping_sub(1));
    let spaced_path = |index: usize| is_colon(index) && is_colon(index + 1) && is_colon(index + 2);
    parameter.last().is_none_or(|last| last.text == "self")
        || (0..parameter.len()).any(|index| names(index) || spaced_path(index))
}

/// The index of the first of `stops`, or of an unmatched closing bracket, outside any brackets.
fn find_type_end(tokens: &[Token<'_>], mut index: usize, stops: &[&str]) -> usize {
    let mut angles = 0;
    while let Some(token) = tokens.get(index) {
        let closes_angle = token.text == ">" && tokens[index - 1].text != "-";
        if token.kind == Kind::Close || angles == 0 && (closes_angle || stops.contains(&token.text)) {
            return index;
        }
        angles += i32::from(token.text == "<") - i32::from(closes_angle);
        index = if token.kind == Kind::Open { tokens::find_closing_delimiter(tokens, index) + 1 } else { index + 1 };
    }
    tokens.len()
}
