//! Text edits that preserve line numbers and the adjacent tokens.

use std::ops::Range;

use syn::{BinOp, Expr, ExprBinary};

use crate::syntax::Offsets;

pub struct Patch {
    pub bytes: Range<usize>,
    pub replacement: String,
}

impl Patch {
    pub fn new(text: &str, bytes: Range<usize>, new: &str) -> Self {
        let (before, after) = (text[..bytes.start].chars().next_back(), text[bytes.end..].chars().next());
        let mut replacement = new.to_owned();
        let line_ends = text[bytes.clone()].split_inclusive('\n').filter(|line| line.ends_with('\n'));
        for line in line_ends.skip(new.matches('\n').count()) {
            replacement.push_str(if line.ends_with("\r\n") { "\r\n" } else { "\n" });
        }
        if would_join(replacement.chars().next_back(), after) {
            replacement.push(' ');
        }
        if would_join(before, replacement.chars().next().or(after)) {
            replacement.insert(0, ' ');
        }
        Self { bytes, replacement }
    }

    /// Replaces the operator of `expr` with `new`, adding the parentheses that preserve the parse within `parent`.
    pub fn from_operator(text: &str, offsets: &Offsets, expr: &Expr, parent: Option<&Expr>, new: &str) -> Self {
        let Expr::Binary(ExprBinary { left, op, right, .. }) = expr else { unreachable!("not a binary expression") };
        let precedence = get_precedence(new);
        let get_expr_precedence = |expr: &Expr| {
            if let Expr::Binary(other) = expr { get_precedence(get_operator_symbol(&other.op)) } else { u8::MAX }
        };
        // In `n as usize < m`, the `<` would open the type's arguments.
        let wrap_left = get_expr_precedence(left) < precedence || matches!(new, "<" | "<<") && ends_in_cast(left);
        let wrap_right = precedence > 0 && get_expr_precedence(right) <= precedence;
        let wrap_whole = match parent {
            Some(outer @ Expr::Binary(binary)) if std::ptr::eq(&*binary.right, expr) => {
                get_expr_precedence(outer) >= precedence
            }
            Some(outer @ Expr::Binary(_)) => get_expr_precedence(outer) > precedence,
            _ => false,
        } && precedence != get_precedence(get_operator_symbol(op));
        let left_end = offsets.get_start(syn::spanned::Spanned::span(op));
        let operator = left_end..left_end + get_operator_symbol(op).len();
        if !(wrap_left || wrap_right || wrap_whole) {
            return Self::new(text, operator, new);
        }
        let (left, right) = (offsets.get_expr_range(left), offsets.get_expr_range(right));
        let parenthesize = |code: &str, wrap: bool| if wrap { format!("({code})") } else { code.to_owned() };
        let middle = Self::new(text, operator.clone(), new).replacement;
        let (mut bytes, mut new) = (operator.clone(), middle);
        if wrap_left || wrap_whole {
            new = parenthesize(&text[left.clone()], wrap_left) + &text[left.end..operator.start] + &new;
            bytes.start = left.start;
        }
        if wrap_right || wrap_whole {
            new = new + &text[operator.end..right.start] + &parenthesize(&text[right.clone()], wrap_right);
            bytes.end = right.end;
        }
        Self::new(text, bytes, &parenthesize(&new, wrap_whole))
    }

    /// Removes the common prefix and suffix, so that patches that produce the same text compare equal.
    pub fn normalize_edit(&self, text: &str) -> (Range<usize>, Vec<u8>) {
        let old = text[self.bytes.clone()].as_bytes();
        let new = match self.replacement.trim_ascii_end() {
            "()" => &[],
            new => new.as_bytes(),
        };
        let prefix = old.iter().zip(new).take_while(|(a, b)| a == b).count();
        let suffix = old[prefix..].iter().rev().zip(new[prefix..].iter().rev()).take_while(|(a, b)| a == b).count();
        (self.bytes.start + prefix..self.bytes.end - suffix, new[prefix..new.len() - suffix].to_vec())
    }
}

fn would_join(left: Option<char>, right: Option<char>) -> bool {
    let (Some(left), Some(right)) = (left, right) else { return false };
    let is_word_character = |character: char| character.is_alphanumeric() || "_\"'".contains(character);
    is_word_character(left) && is_word_character(right)
        || matches!(
            (left, right),
            ('<', '-' | '<') | ('/', '/' | '*') | ('&', '&') | ('|', '|') | ('>' | '=' | '-', '>') | ('>' | '=', '=')
        )
}

pub fn get_operator_symbol(operator: &BinOp) -> &'static str {
    macro_rules! symbols {
        ($($kind:ident $symbol:literal)*) => { match operator { $(BinOp::$kind(_) => $symbol,)* _ => "" } };
    }
    symbols!(Add "+" Sub "-" Mul "*" Div "/" Rem "%" And "&&" Or "||" BitXor "^" BitAnd "&" BitOr "|" Shl "<<" Shr ">>"
        Eq "==" Lt "<" Le "<=" Ne "!=" Ge ">=" Gt ">" AddAssign "+=" SubAssign "-=" MulAssign "*=" DivAssign "/="
        RemAssign "%=" BitXorAssign "^=" BitAndAssign "&=" BitOrAssign "|=" ShlAssign "<<=" ShrAssign ">>=")
}

pub fn is_assignment(operator: &BinOp) -> bool {
    get_precedence(get_operator_symbol(operator)) == 0
}

pub fn get_precedence(symbol: &str) -> u8 {
    match symbol {
        "*" | "/" | "%" => 9,
        "+" | "-" => 8,
        "<<" | ">>" => 7,
        "&" => 6,
        "^" => 5,
        "|" => 4,
        "==" | "!=" | "<" | "<=" | ">" | ">=" => 3,
        "&&" => 2,
        "||" => 1,
        _ => 0,
    }
}

fn ends_in_cast(mut expr: &Expr) -> bool {
    while let Expr::Binary(binary) = expr {
        expr = &binary.right;
    }
    matches!(expr, Expr::Cast(_))
}
