//! Refuses text that would cost too much memory or stack to parse.

use super::error::ParseError;
use super::tokens::{Kind, Token};

pub const MAX_FILE_BYTES: u64 = 8 << 20;
/// Brackets inside brackets.
pub const MAX_NESTING: usize = 256;
/// Operators, dots, brackets and keywords on one path down an expression, type or pattern.
pub const MAX_CHAIN: usize = 5000;

pub fn check_size(bytes: u64) -> Result<(), ParseError> {
    if bytes > MAX_FILE_BYTES {
        return Err(ParseError::TooLarge(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(())
}

/// An upper bound on the height of the trees within one pair of brackets.
#[derive(Default)]
struct Group {
    /// Tokens that can each add a level, since the last separator.
    chain_length: usize,
    /// The greatest height of a nested group since the last separator.
    inner_height: usize,
    max_height: usize,
    /// A comma between `<` and `>`, or among a closure's parameters, does not end a tree.
    open_angles: usize,
    in_parameters: bool,
}

impl Group {
    fn get_height(&self) -> usize {
        self.max_height.max(self.chain_length + self.inner_height)
    }

    fn start_next_tree(&mut self) {
        *self = Self { max_height: self.get_height(), ..Self::default() };
    }

    fn add_token(&mut self, previous: &Token<'_>, token: &Token<'_>, next: &str) {
        let starts_item = token.text == "#" || token.kind == Kind::Word && !matches!(token.text, "else" | "as" | "in");
        if previous.text == "}" && starts_item {
            self.start_next_tree();
        }
        match token.text {
            ";" => self.start_next_tree(),
            ">" if previous.text == "=" => self.start_next_tree(),
            "," if self.open_angles == 0 && !self.in_parameters => self.start_next_tree(),
            "<" if previous.kind == Kind::Word && !matches!(next, "<" | "=") => self.open_angles += 1,
            ">" if previous.text != "-" => self.open_angles = self.open_angles.saturating_sub(1),
            "|" => {
                let follows_operand = previous.kind != Kind::Punctuation && previous.kind != Kind::Open;
                self.in_parameters = !self.in_parameters && (!follows_operand || is_nesting_keyword(previous.text));
            }
            _ => {}
        }
        let is_operator = token.kind == Kind::Punctuation
            && !matches!(token.text, "," | ";" | "#")
            && (token.text, next) != (":", ":");
        self.chain_length += usize::from(is_operator || is_nesting_keyword(token.text));
    }
}

fn is_nesting_keyword(word: &str) -> bool {
    matches!(word, "as" | "become" | "box" | "break" | "for" | "if" | "match" | "move" | "return" | "while" | "yield")
}

pub fn check_depth(text: &str, tokens: &[Token<'_>]) -> Result<(), ParseError> {
    let mut outer = Vec::new();
    let mut group = Group::default();
    for (index, token) in tokens.iter().enumerate() {
        match token.kind {
            Kind::Open => outer.push(std::mem::take(&mut group)),
            Kind::Close => {
                let height = group.get_height();
                group = outer.pop().unwrap_or_default();
                group.inner_height = group.inner_height.max(height);
                group.chain_length += 1;
            }
            _ => {
                let next = tokens.get(index + 1).map_or("", |next| next.text);
                group.add_token(&tokens[index.saturating_sub(1)], token, next);
            }
        }
        let excess = if outer.len() > MAX_NESTING {
            format!("brackets nest deeper than the limit of {MAX_NESTING}")
        } else if group.get_height() > MAX_CHAIN {
            format!("an expression chains more than the limit of {MAX_CHAIN} operators")
        } else {
            continue;
        };
        let line = text[..token.start].matches('\n').count() + 1;
        return Err(ParseError::TooLarge(format!("at line {line}, {excess}")));
    }
    Ok(())
}
