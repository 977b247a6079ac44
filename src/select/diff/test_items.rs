//! The test code of one file, as a flat list of items that can be compared between revisions.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use cargo_metadata::Edition;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, Item, UseTree};

use super::layout::{Token, list_normalized_tokens};
use crate::discover::{AttributeFacts, get_impl_item_attributes, get_item_attributes};
use crate::syntax::tokens::{self, Kind};
use crate::syntax::{self, Offsets};

const ITEM_KEYWORDS: [&str; 10] = ["use", "fn", "const", "static", "struct", "enum", "type", "trait", "impl", "mod"];

pub struct TestItem {
    /// Equal for two items if they have the same code, and their modules have the same attributes.
    pub key: String,
    pub lines: RangeInclusive<usize>,
    /// As in [`crate::model::test_change::TestChange`], for the tests that depend on this item.
    pub words: BTreeSet<String>,
    pub has_exact_names: bool,
    /// It is a test function, a doctest, or a macro call, which can define tests.
    pub is_test: bool,
    /// What can follow the last statement in `key`; empty unless it is a test function or a doctest.
    endings: &'static [&'static str],
}

impl TestItem {
    /// Whether this is `old` with statements appended, so that it fails whenever `old` does.
    pub fn extends_test(&self, old: &Self) -> bool {
        // An item takes effect in the statements before it too.
        let declares_item = |code: &str| code.split(' ').any(|token| ITEM_KEYWORDS.contains(&token));
        let find_appended_code = |end: &str| {
            let statements = old.key.strip_suffix(end).filter(|code| code.ends_with([';', '}']))?;
            self.key.strip_prefix(statements)?.strip_suffix(end)
        };
        !old.key.contains("should_panic")
            && old.endings.iter().find_map(|end| find_appended_code(end)).is_some_and(|code| !declares_item(code))
    }
}

struct ItemCollector<'a> {
    offsets: &'a Offsets,
    tokens: Vec<Token<'a>>,
    items: Vec<TestItem>,
}

/// `None` if `text` does not parse. If `is_test_file` is false, only code under `#[test]` or `#[cfg(test)]` counts.
pub fn list_test_items(text: &str, edition: Edition, is_test_file: bool) -> Option<Vec<TestItem>> {
    if !is_test_file && !text.contains("test") {
        return Some(Vec::new());
    }
    let tokens = list_normalized_tokens(text, edition);
    let collect_items = || {
        let parsed = syntax::parse_source(text, edition).ok()?;
        let mut collector = ItemCollector { offsets: &parsed.offsets, tokens, items: Vec::new() };
        let is_test = is_test_file || AttributeFacts::from_attributes(&parsed.file.attrs).is_test;
        collector.add_module(&parsed.file.items, &format_attributes(&parsed.file.attrs), is_test);
        Some(collector.items)
    };
    syntax::run_with_large_stacks(collect_items).ok()?
}

/// Only those attributes that can change which code a module has.
fn format_attributes(attributes: &[Attribute]) -> String {
    let is_relevant = |attribute: &&Attribute| {
        !["doc", "allow", "warn", "deny", "forbid", "expect"].iter().any(|it| attribute.path().is_ident(it))
    };
    attributes.iter().filter(is_relevant).map(|attribute| attribute.meta.to_token_stream().to_string()).collect()
}

impl ItemCollector<'_> {
    /// Returns the words that name the module's tests; `None` if it declares a module in another file.
    fn add_module(&mut self, items: &[Item], context: &str, is_test: bool) -> Option<BTreeSet<String>> {
        let (mut module_words, mut helper_indices) = (Some(BTreeSet::new()), Vec::new());
        let mut has_exports = false;
        for item in items {
            let (attributes, bytes) = (get_item_attributes(item), self.offsets.get_range(item.span()));
            let is_test = is_test || AttributeFacts::from_attributes(attributes).is_test;
            let first_index = self.items.len();
            let mut words = Some(BTreeSet::new());
            match item {
                Item::Mod(syn::ItemMod { content: Some((_, items)), .. }) => {
                    let context = format!("{context} {}", format_attributes(attributes));
                    words = self.add_module(items, &context, is_test);
                }
                Item::Impl(block) if !is_test => {
                    let is_test =
                        |it: &&syn::ImplItem| AttributeFacts::from_attributes(get_impl_item_attributes(it)).is_test;
                    for member in block.items.iter().filter(is_test) {
                        self.add_item(context, &self.offsets.get_range(member.span()), BTreeSet::new());
                    }
                }
                Item::Macro(call) if call.ident.is_none() => {
                    let tokens = self.get_tokens(&bytes).iter().map(|token| token.text.to_string());
                    let names: BTreeSet<_> = tokens.filter(|text| text.starts_with(char::is_alphabetic)).collect();
                    if is_test || names.contains("test") {
                        self.add_item(context, &bytes, names.clone()).is_test = true;
                        words = Some(names);
                    }
                }
                Item::Mod(module) => {
                    words = None;
                    if is_test {
                        self.add_item(context, &bytes, [module.ident.to_string()].into());
                    }
                }
                _ if !is_test => {}
                Item::Fn(function) if attributes.iter().any(is_test_attribute) => {
                    let name = BTreeSet::from([function.sig.ident.to_string().trim_start_matches("r#").to_owned()]);
                    let test = self.add_item(context, &bytes, name.clone());
                    test.endings = &[" Ok ( ( ) ) }", " }"];
                    (test.is_test, test.has_exact_names) =
                        (true, attributes.iter().any(|it| it.path().is_ident("test")));
                    words = Some(name);
                }
                Item::Use(import) => {
                    for path in list_imported_paths(&import.tree) {
                        let key = format!("{context} {} use {path}", format_attributes(attributes));
                        self.add_item(context, &bytes, BTreeSet::new()).key = key;
                    }
                    helper_indices.extend(first_index..self.items.len());
                }
                _ => {
                    self.add_item(context, &bytes, BTreeSet::new());
                    helper_indices.push(first_index);
                    let is_macro = matches!(item, Item::Macro(_));
                    let head = self.get_tokens(&bytes).iter().take_while(|token| token.text != "{");
                    has_exports |= is_macro && context.contains("macro_use") || head.clone().any(|it| it.text == "pub");
                    // An unknown attribute may make it a test.
                    if let Item::Fn(function) = item {
                        words = Some([function.sig.ident.to_string()].into());
                    }
                }
            }
            module_words = module_words.zip(words).map(|(mut all, words)| {
                all.extend(words);
                all
            });
        }
        // Only the module's own tests can use a private helper.
        if let Some(words) = module_words.as_ref().filter(|_| !has_exports) {
            helper_indices.into_iter().for_each(|index| self.items[index].words = words.clone());
        }
        module_words
    }

    fn get_tokens(&self, bytes: &Range<usize>) -> &[Token<'_>] {
        let get_index = |offset: usize| self.tokens.partition_point(|token| token.start < offset);
        &self.tokens[get_index(bytes.start)..get_index(bytes.end)]
    }

    fn add_item(&mut self, context: &str, bytes: &Range<usize>, words: BTreeSet<String>) -> &mut TestItem {
        let tokens = self.get_tokens(bytes);
        let key = tokens.iter().fold(context.to_owned(), |key, token| key + " " + &token.text);
        let lines = tokens.first().map_or(1, |it| it.first_line)..=tokens.last().map_or(1, |it| it.last_line);
        self.items.push(TestItem { key, lines, words, has_exact_names: false, is_test: false, endings: &[] });
        self.items.last_mut().expect("an item was just added")
    }
}

fn is_test_attribute(attribute: &Attribute) -> bool {
    let facts = AttributeFacts::from_attributes(std::slice::from_ref(attribute));
    facts.is_test && facts.conditions.is_empty()
}

/// Adding a name to an import list leaves the other paths as they were.
fn list_imported_paths(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => {
            list_imported_paths(&path.tree).iter().map(|rest| format!("{}::{rest}", path.ident)).collect()
        }
        UseTree::Group(group) => group.items.iter().flat_map(list_imported_paths).collect(),
        leaf => vec![leaf.to_token_stream().to_string()],
    }
}

/// The doc comments of `source`, each on its own lines, with everything else blank.
pub fn extract_documentation(source: &str) -> String {
    let (mut markdown, mut end) = (String::new(), 0);
    for token in tokens::tokenize_from(source, 0).filter(|token| token.kind == Kind::Comment) {
        let Some(("///" | "//!" | "/**" | "/*!", body)) = token.text.split_at_checked(3) else { continue };
        markdown += &"\n".repeat(source[end..token.start].matches('\n').count());
        let lines = body.trim_end_matches("*/").split('\n');
        let lines = lines.map(|line| line.trim_start().strip_prefix("* ").or(line.strip_prefix(' ')).unwrap_or(line));
        markdown += &lines.collect::<Vec<_>>().join("\n");
        end = token.get_byte_range().end;
    }
    markdown
}

/// The code blocks that rustdoc runs. Rustdoc names each by its first line; in a block comment, by the line before.
pub fn list_doctests(markdown: &str) -> Vec<TestItem> {
    let get_line = |offset: usize| markdown[..offset].matches('\n').count() + 1;
    let is_run = |word: &str| {
        matches!(word, "" | "rust" | "should_panic" | "standalone_crate")
            || word.starts_with("edition")
            || word.starts_with("ignore-")
    };
    let (mut doctests, mut code) = (Vec::new(), None);
    for (event, bytes) in Parser::new(markdown).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => code = Some(String::new()),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                code = info
                    .split([',', ' '])
                    .all(is_run)
                    .then(|| if info.contains("should_panic") { "should_panic " } else { "" }.to_owned());
            }
            Event::Text(text) => code.iter_mut().for_each(|code| *code += &text),
            Event::End(TagEnd::CodeBlock) => doctests.extend(code.take().map(|code| {
                TestItem {
                    key: tokens::tokenize_from(&code, 0)
                        .filter(|it| it.kind != Kind::Comment)
                        .map(|it| it.text)
                        .collect::<Vec<_>>()
                        .join(" "),
                    lines: get_line(bytes.start)..=get_line(bytes.start + markdown[bytes.clone()].trim_end().len()),
                    words: [0, 1].map(|shift| (get_line(bytes.start) - shift).to_string()).into(),
                    has_exact_names: false,
                    is_test: true,
                    endings: &[""],
                }
            })),
            _ => {}
        }
    }
    doctests
}
