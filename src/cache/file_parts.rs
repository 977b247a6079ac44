//! Divides a source file into the parts that are digested separately: each separable function, the doc comments, and
//! the *skeleton*, which is all the rest. Where a token may or may not be a dependency, it counts as one.

use std::collections::HashSet;
use std::ops::Range;

use camino::Utf8Path;
use cargo_metadata::Edition;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_64_with_seed};

use crate::model::digest::compute_hash;
use crate::syntax;
use crate::syntax::functions::{FunctionKind, FunctionList, SeparableFunction};
use crate::syntax::predicates::{is_capitalized, is_listed};
use crate::syntax::tokens::{self, Kind, Token};

/// An item with one of these words has effects although the enclosing function is never called.
const GLOBAL_DEFINITIONS: &str = "macro_export no_mangle export_name link_section used global_allocator asm \
    global_asm ctor dtor submit distributed_slice include mod";
/// A doctest with one of these depends on more than its own text.
const DOCTEST_OBSERVERS: [&str; 6] = ["include!", "include_str!", "include_bytes!", "#[path", "line!", "caller()"];

/// Identifies all test functions of one name, or all other functions and macros of one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameKey(u64);

/// A piece of code, without what its names refer to.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub digest: u64,
    pub mentions: Vec<NameKey>,
    /// It reads source locations or source text, so any edit can change its behavior.
    pub observes_text: bool,
    /// It holds an item, such as an `impl`, that affects code outside it.
    pub defines_global: bool,
    /// It may start the test binary again, with other tests selected.
    pub may_restart_binary: bool,
}

#[derive(Debug, Default)]
pub struct FileParts {
    pub skeleton: Code,
    /// In source order.
    pub functions: Vec<(SeparableFunction, Code)>,
    pub documentation: Code,
    /// What code depends on by using each name.
    pub definitions: Vec<(NameKey, Code)>,
    /// Of each token of the skeleton.
    pub skeleton_offsets: Vec<usize>,
}

impl NameKey {
    fn new(name: &str, is_test: bool) -> Self {
        Self(xxh3_64_with_seed(name.trim_start_matches("r#").as_bytes(), is_test.into()))
    }
}

impl Code {
    pub fn from_text(text: &str) -> Self {
        let tokens = Vec::from_iter(tokens::tokenize_from(text, 0).filter(|token| token.kind != Kind::Comment));
        Self::from_tokens(xxh3_64(text.as_bytes()), &tokens)
    }

    fn from_tokens(digest: u64, tokens: &[Token<'_>]) -> Self {
        Self {
            digest,
            mentions: list_mentions(tokens),
            observes_text: observes_text(tokens),
            defines_global: defines_global(tokens),
            may_restart_binary: tokens.iter().any(|it| matches!(it.text, "current_exe" | "\"/proc/self/exe\"")),
        }
    }

    /// Adds all of `other` but its digest.
    pub fn add_dependencies(&mut self, other: &Self) {
        self.mentions.extend(&other.mentions);
        self.observes_text |= other.observes_text;
        self.defines_global |= other.defines_global;
        self.may_restart_binary |= other.may_restart_binary;
    }

    fn from_documentation<'a>(comments: impl Iterator<Item = &'a str>) -> Self {
        let text = Vec::from_iter(comments).join("\n");
        let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        Self {
            digest: xxh3_64(text.as_bytes()),
            mentions: sort_mentions(words.map(|word| NameKey::new(word, false)).collect()),
            observes_text: DOCTEST_OBSERVERS.iter().any(|observer| text.contains(observer)),
            ..Self::default()
        }
    }
}

impl FileParts {
    /// Must run on a thread from [`syntax::run_with_large_stacks`]. A file that cannot be parsed is all skeleton.
    pub fn from_source(path: &Utf8Path, text: &str, edition: Edition) -> Self {
        let outline = syntax::parse_outline(text, edition);
        let list = outline.map(|it| FunctionList::from_outline(text, &it.file, &it.offsets)).unwrap_or_default();
        proc_macro2::extra::invalidate_current_thread_spans();

        let tokens = Vec::from_iter(tokens::tokenize_from(text, tokens::find_code_start(text)));
        let (mut skeleton, mut modules) = (Vec::new(), vec![Vec::new(); list.test_modules.len()]);
        for token in list_tokens_outside_functions(&tokens, &list.functions) {
            find_range(&list.test_modules, token.start).map_or(&mut skeleton, |index| &mut modules[index]).push(token);
        }
        // Its own `mod` keyword does not make a test module a global definition.
        let describe_module =
            |tokens: &Vec<_>| Code { defines_global: false, ..Code::from_tokens(hash_tokens(text, tokens), tokens) };
        let modules = Vec::from_iter(modules.iter().map(describe_module));
        let comments = tokens.iter().filter(|token| is_doc_comment(token)).map(|token| token.text);
        let mut parts = Self {
            documentation: Code::from_documentation(comments),
            skeleton_offsets: skeleton.iter().map(|token| token.start).collect(),
            ..Self::default()
        };
        let digest = compute_hash((path, hash_tokens(text, &skeleton)));
        parts.skeleton = Code::from_tokens(digest, &parts.take_macro_definitions(&skeleton));
        for function in list.functions {
            let module = find_range(&list.test_modules, function.bytes.start).map(|index| &modules[index]);
            parts.add_function(path, text, function, module);
        }
        parts
    }

    /// Returns the other tokens of `skeleton`. A macro's mentions count only where it is used.
    fn take_macro_definitions<'a>(&mut self, mut skeleton: &[Token<'a>]) -> Vec<Token<'a>> {
        let mut rest = Vec::new();
        while let Some(first) = skeleton.first() {
            let mut length = 1;
            if let [Token { text: "macro_rules", .. }, Token { text: "!", .. }, name, _, ..] = skeleton {
                length += tokens::find_closing_delimiter(skeleton, 3);
                self.definitions.push((NameKey::new(name.text, false), Code::from_tokens(0, &skeleton[3..length])));
            } else if first.kind != Kind::Comment {
                rest.push(*first);
            }
            skeleton = &skeleton[length..];
        }
        rest
    }

    fn add_function(&mut self, path: &Utf8Path, text: &str, function: SeparableFunction, module: Option<&Code>) {
        let mut code = Code::from_text(&text[function.bytes.clone()]);
        // In an unchanged skeleton, this index identifies the enclosing module and `impl`, and the macros in scope.
        let token_index = self.skeleton_offsets.partition_point(|&offset| offset < function.bytes.start);
        let context = (path, token_index, module.map(|module| module.digest));
        code.digest = compute_hash((context, code.digest));
        module.into_iter().for_each(|module| code.add_dependencies(module));
        let is_test = function.kind == FunctionKind::Test;
        // No entry into a test function is observed, so its callers depend on all of it.
        let definition = if is_test || function.has_opaque_result {
            code.clone()
        } else {
            let digest = compute_hash((context, &text[function.bytes.start..function.body_start]));
            Code { digest, ..Code::default() }
        };
        if function.kind != FunctionKind::TraitMethod {
            self.definitions.push((NameKey::new(&function.name, is_test), definition));
        }
        self.functions.push((function, code));
    }
}

fn find_range(sorted_ranges: &[Range<usize>], offset: usize) -> Option<usize> {
    let index = sorted_ranges.partition_point(|range| range.end <= offset);
    sorted_ranges.get(index).is_some_and(|range| range.contains(&offset)).then_some(index)
}

fn is_doc_comment(token: &Token<'_>) -> bool {
    token.kind == Kind::Comment && matches!(token.text.get(..3), Some("///" | "//!" | "/**" | "/*!"))
}

/// A derive macro can read doc comments, so those of other items are kept.
fn list_tokens_outside_functions<'a>(tokens: &[Token<'a>], functions: &[SeparableFunction]) -> Vec<Token<'a>> {
    let ranges = Vec::from_iter(functions.iter().map(|function| function.bytes.clone()));
    let mut outside: Vec<Token<'a>> = Vec::new();
    for token in tokens {
        if find_range(&ranges, token.start).is_some() {
            while outside.pop_if(|last| last.kind == Kind::Comment).is_some() {}
        } else if token.kind != Kind::Comment || is_doc_comment(token) && !token.text.starts_with("//!") {
            outside.push(*token);
        }
    }
    outside
}

/// Ignores whitespace, but for the difference between `&&` and `& &`, or `b"a"` and `b "a"`.
fn hash_tokens(text: &str, tokens: &[Token<'_>]) -> u64 {
    let mut hasher = Xxh3Default::new();
    for token in tokens {
        let is_joint = !matches!(token.kind, Kind::Open | Kind::Close)
            && !text[token.get_byte_range().end..].starts_with(char::is_whitespace);
        hasher.update(token.text.as_bytes());
        // Neither byte occurs in UTF-8.
        hasher.update(&[0xfe + u8::from(is_joint)]);
    }
    hasher.digest()
}

fn get_text<'a>(tokens: &[Token<'a>], index: usize, distance: isize) -> &'a str {
    index.checked_add_signed(distance).and_then(|index| tokens.get(index)).map_or("", |token| token.text)
}

/// The names that may refer to a function or a macro.
fn list_mentions(tokens: &[Token<'_>]) -> Vec<NameKey> {
    let (mut mentions, mut is_in_import) = (Vec::new(), false);
    for (index, token) in tokens.iter().enumerate() {
        let [third_last, second_last, last, next, second_next] =
            [-3, -2, -1, 1, 2].map(|distance| get_text(tokens, index, distance));
        is_in_import = token.text == "use" && next != "<" || is_in_import && token.text != ";";
        // Code that uses an import names it again, unless it is renamed.
        let is_declaration = matches!(last, "fn" | "mod") || is_in_import && next != "as";
        if token.kind != Kind::Word || is_declaration || next == ":" && second_next != ":" {
            continue;
        }
        mentions.push(NameKey::new(token.text, false));
        // Tests are often named after what they test. But a test is no method, has no field, and takes no argument.
        let is_member = last == "." || (second_last, last) == (":", ":") && is_capitalized(third_last);
        if !is_member && !matches!(next, "." | "!") && (next != "(" || second_next == ")") {
            mentions.push(NameKey::new(token.text, true));
        }
    }
    sort_mentions(mentions)
}

fn sort_mentions(mut mentions: Vec<NameKey>) -> Vec<NameKey> {
    mentions.sort_unstable();
    mentions.dedup();
    mentions
}

fn observes_text(tokens: &[Token<'_>]) -> bool {
    let has_word = |words: &str| tokens.iter().any(|token| is_listed(words, token.text));
    tokens.iter().enumerate().any(|(index, token)| match token.text {
        "line" | "column" => get_text(tokens, index, 1) == "!" && get_text(tokens, index, 2) != "=",
        "caller" => get_text(tokens, index, -1) == ":" && get_text(tokens, index, -2) == ":",
        "location" => get_text(tokens, index, -1) == "." && has_word("set_hook PanicInfo PanicHookInfo"),
        "include_str" | "include_bytes" if index + 2 < tokens.len() => {
            let arguments = &tokens[index..=tokens::find_closing_delimiter(tokens, index + 2)];
            arguments.iter().any(|it| matches!(it.text, "file" | "$") || it.text.contains("rs\""))
        }
        _ => false,
    })
}

fn defines_global(tokens: &[Token<'_>]) -> bool {
    let declarations = tokens.windows(2).filter(|pair| matches!(pair[0].text, "struct" | "enum" | "trait"));
    let local_types: HashSet<_> = declarations.map(|pair| pair[1].text).collect();
    let is_local_type = |name: &Token<'_>| name.kind == Kind::Word && local_types.contains(name.text);
    tokens.iter().enumerate().any(|(index, token)| match token.text {
        // After these, it starts a type.
        "impl" if is_listed(": & > < mut", get_text(tokens, index, -1)) => false,
        "impl" => !tokens[index..].iter().take_while(|it| !matches!(it.text, "{" | "where")).any(is_local_type),
        // A variable or a method may have the same name as an attribute or a macro.
        word => {
            let is_attribute = (-5..0).any(|it| get_text(tokens, index, it) == "#");
            token.kind == Kind::Word
                && (is_attribute || word == "mod" || get_text(tokens, index, 1) == "!")
                && is_listed(GLOBAL_DEFINITIONS, word)
        }
    })
}
