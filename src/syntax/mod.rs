//! Source text to a syntax tree, and the tree's nodes back to bytes of the text as it is on disk.
//!
//! Spans belong to the thread that parsed them, and parsing recurses. So parse, walk and drop a
//! tree within one job of [`run_with_large_stacks`].

pub mod bindings;
pub mod cfg;
pub mod effects;
mod error;
pub mod expressions;
pub mod functions;
mod limits;
pub mod macro_rules;
pub mod macros;
mod offsets;
mod old_editions;
pub mod predicates;
pub mod tokens;

use std::ops::Range;

use anyhow::Context;
use cargo_metadata::Edition;

pub use self::error::ParseError;
pub use self::limits::{MAX_FILE_BYTES, check_size};
pub use self::offsets::{Offsets, get_expr_attributes};
use self::tokens::{Kind, Token};

/// Enough for anything within the limits, in a debug build too. Only the pages in use cost memory.
const STACK_BYTES: usize = 256 << 20;
const MAX_THREADS: usize = 8;

pub struct Parsed {
    pub file: syn::File,
    pub offsets: Offsets,
}

/// Runs `work`, and the rayon jobs that it starts, on threads that no accepted file can overflow.
pub fn run_with_large_stacks<T: Send>(work: impl FnOnce() -> T + Send) -> anyhow::Result<T> {
    let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build();
    Ok(pool.context("cannot start the threads that parse the source")?.install(work))
}

/// Parses a whole file, byte-order mark, shebang and all.
///
/// Words that were not yet keywords in `edition` appear in the tree with `_` as their last letter,
/// so take names from the text.
pub fn parse_source(text: &str, edition: Edition) -> Result<Parsed, ParseError> {
    parse_with_blanked_ranges(text, edition, |_| Vec::new())
}

/// Parses the items alone, which is several times quicker: comments and function bodies are left out.
pub fn parse_outline(text: &str, edition: Edition) -> Result<Parsed, ParseError> {
    match parse_with_blanked_ranges(text, edition, list_non_outline_ranges) {
        // Blanking removes line breaks, and the error message needs a line number.
        Err(ParseError::Invalid(_)) => parse_source(text, edition),
        result => result,
    }
}

fn parse_with_blanked_ranges(
    text: &str,
    edition: Edition,
    list_blanked_ranges: fn(&[Token<'_>]) -> Vec<Range<usize>>,
) -> Result<Parsed, ParseError> {
    check_size(text.len() as u64)?;
    let start = tokens::find_code_start(text);
    let mut tokens: Vec<Token<'_>> = tokens::tokenize_from(text, start).collect();
    let mut code = text.as_bytes().to_vec();
    for range in list_blanked_ranges(&tokens).into_iter().chain(std::iter::once(0..start)) {
        code[range].fill(b' ');
    }
    tokens.retain(|token| token.kind != Kind::Comment);
    limits::check_depth(text, &tokens)?;
    if edition == Edition::E2015 {
        old_editions::rename_later_keywords(&tokens, &mut code);
    }
    parse_code(&code).or_else(|error| {
        if edition > Edition::E2018 {
            return Err(error);
        }
        old_editions::blank_old_types(&tokens, &mut code);
        parse_code(&code)
    })
}

fn parse_code(code: &[u8]) -> Result<Parsed, ParseError> {
    let code = std::str::from_utf8(code).expect("only whole tokens are replaced");
    match syn::parse_str(code) {
        Ok(file) => Ok(Parsed { file, offsets: Offsets::new(code) }),
        Err(error) => Err(ParseError::Invalid(format!("line {}: {error}", error.span().start().line))),
    }
}

/// Comments, constants' tables, and the insides of function bodies that declare no module or type.
fn list_non_outline_ranges(tokens: &[Token<'_>]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut item = "";
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        let is_before_word = || tokens.get(index + 1).is_some_and(|next| next.kind == Kind::Word);
        match (item, token.text) {
            _ if token.kind == Kind::Comment => ranges.push(token.get_byte_range()),
            (_, "fn") if is_before_word() => item = "fn",
            // Not `*const T`, nor a parameter `<const N: usize = 1>`.
            ("", "const" | "static") if !matches!(tokens[index.saturating_sub(1)].text, "*" | "<" | ",") => {
                item = "constant";
            }
            ("constant", "=") => item = "value",
            (_, ";" | "}") => item = "",
            ("value", "[") if !matches!(tokens[index - 1].text, "=" | "&") => item = "",
            ("fn", "{") | ("value", "[") => {
                let end = tokens::find_closing_delimiter(tokens, index);
                let declares = |token: &Token<'_>| matches!(token.text, "mod" | "struct" | "enum" | "type");
                if end > index && !tokens[index..end].iter().any(declares) {
                    ranges.push(token.start + 1..tokens[end].start);
                }
                (item, index) = ("", end);
            }
            ("fn" | "constant", "(" | "[") => index = tokens::find_closing_delimiter(tokens, index),
            _ => {}
        }
        index += 1;
    }
    ranges
}
