//! Wraps the entry points of a procedural macro, so that `runtime/expansion.rs` sees what they return.
//!
//! This reads tokens, because a `macro_rules!` transcriber can define an entry point. The runtime reports a switch that
//! runs outside every wrapper, so a missed entry point only costs time.

use super::edits::{Edits, Fragment, Layer, Origin};
use super::schemata::SourceFile;
use super::site::ByteRange;
use crate::syntax::predicates::is_listed;
use crate::syntax::tokens::{Kind, Token, find_closing_delimiter, find_code_start, tokenize_from};

const ENTRY_ATTRIBUTES: &str = "proc_macro proc_macro_derive proc_macro_attribute";
/// Any other attribute may be a macro that changes the result outside the wrapper, as `proc_macro_error` does.
const INERT_ATTRIBUTES: &str = "doc cfg allow expect warn deny deprecated inline must_use rustfmt clippy";
/// The macros of the standard library that define no entry point.
const INERT_MACROS: &str = "macro_rules compile_error thread_local";
const TOKEN_STREAM: &str = "::proc_macro::TokenStream";

#[derive(Debug)]
struct EntryPoint<'a> {
    /// From `fn` to the closing brace.
    bytes: ByteRange,
    name: &'a str,
    is_attribute: bool,
}

/// Moves each entry point into a function of the same name, which leaves its signature and body as they are.
pub fn wrap_entry_points(file: &SourceFile<'_>, edits: &mut Edits) {
    let source = file.source;
    if source.inclusions.iter().all(|it| it.root != source.path) || !source.text.contains("proc_macro") {
        return;
    }
    for EntryPoint { bytes, name, is_attribute } in find_entry_points(&source.text).unwrap_or_default() {
        let parameters = &["__input", "__item"][..=usize::from(is_attribute)];
        let format_list = |prefix: &str, suffix: &str| {
            parameters.iter().map(|parameter| format!("{prefix}{parameter}{suffix},")).collect::<String>()
        };
        let prefix = format!("fn {name}({}) -> {TOKEN_STREAM} {{ ", format_list("", &format!(": {TOKEN_STREAM}")));
        let (runtime, references, arguments) = (file.get_runtime_path(), format_list("&", ""), format_list("", ""));
        let suffix = format!("{runtime}::begin_expansion(&[{references}]).finish_with({name}({arguments})) }}");
        let [prefix, suffix] = [prefix, suffix].map(|text| Fragment::new(Origin::Unattributed, text));
        edits.wrap_range(&bytes, Layer::Declaration, prefix, suffix);
    }
}

/// `None` if the crate root `text` may have an entry point that cannot be wrapped, since that could read the state
/// that a wrapped one leaves.
fn find_entry_points(text: &str) -> Option<Vec<EntryPoint<'_>>> {
    let tokens = Vec::from_iter(tokenize_from(text, find_code_start(text)).filter(|it| it.kind != Kind::Comment));
    let get_text = |index: usize| tokens.get(index).map_or("", |token| token.text);
    let (mut entry_points, mut local_macros, mut definition_end, mut index) = (Vec::new(), Vec::new(), 0, 0);
    while index < tokens.len() {
        let mut attributes = Vec::new();
        while [get_text(index), get_text(index + 1)] == ["#", "["] {
            let end = find_closing_delimiter(&tokens, index + 1);
            attributes.extend(list_attribute_names(tokens.get(index + 2..end)?));
            index = end + 1;
        }
        let is_top_level = index >= definition_end;
        let is_entry = attributes.iter().any(|name| is_listed(ENTRY_ATTRIBUTES, name));
        let is_known = |name: &&str| is_listed(ENTRY_ATTRIBUTES, name) || is_listed(INERT_ATTRIBUTES, name);
        match [get_text(index), get_text(index + 1)] {
            ["pub", "fn"] if (is_entry || is_top_level) && !attributes.iter().all(is_known) => return None,
            ["pub", "fn"] if is_entry => {
                let parameters = index + 3 + usize::from(get_text(index + 2) == "$");
                (get_text(parameters) == "(").then_some(())?;
                let body =
                    (find_closing_delimiter(&tokens, parameters)..tokens.len()).find(|&it| get_text(it) == "{")?;
                entry_points.push(EntryPoint {
                    bytes: tokens[index + 1].start..tokens[find_closing_delimiter(&tokens, body)].get_byte_range().end,
                    name: &text[tokens[index + 2].start..tokens[parameters - 1].get_byte_range().end],
                    is_attribute: attributes.contains(&"proc_macro_attribute"),
                });
            }
            _ if is_entry => return None,
            ["macro_rules", "!"] if is_top_level && index + 3 < tokens.len() => {
                local_macros.push(get_text(index + 2));
                definition_end = find_closing_delimiter(&tokens, index + 3);
            }
            [name, "!"] if is_top_level && name != "#" => {
                (local_macros.contains(&name) || is_listed(INERT_MACROS, name)).then_some(())?;
            }
            ["(" | "[" | "{", _] if is_top_level => index = find_closing_delimiter(&tokens, index),
            _ => {}
        }
        index += 1;
    }
    Some(entry_points)
}

/// The first path segment of the attribute that consists of `tokens`, or of each one that it holds as a `cfg_attr`.
fn list_attribute_names<'a>(tokens: &[Token<'a>]) -> Vec<&'a str> {
    if tokens.first().is_none_or(|token| token.text != "cfg_attr") {
        return Vec::from_iter(tokens.first().map(|token| token.text));
    }
    let mut depth = 0;
    let names = tokens.windows(2).filter(|pair| {
        depth += i32::from(pair[0].kind == Kind::Open) - i32::from(pair[0].kind == Kind::Close);
        depth == 1 && pair[0].text == "," && pair[1].kind != Kind::Close
    });
    names.map(|pair| pair[1].text).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_entry_points_in_items_and_transcribers() {
        let text = "#![allow(unused)] /// Text\n#[cfg_attr(docsrs, doc(cfg(all(a, b))))] #[proc_macro_attribute] \
                    pub fn first(a: T, b: T) -> T { quote!(#[proc_macro] pub fn quoted(a: T) -> T { a }) } \
                    macro_rules! define { ($name:ident) => { #[proc_macro_derive(X)] pub fn $name(a: T) -> T { a } } } \
                    define!(second);";
        let entry_points = find_entry_points(text).unwrap();
        let names = Vec::from_iter(entry_points.iter().map(|it| (it.name, it.is_attribute)));
        assert_eq!(names, [("first", true), ("$name", false)]);
        assert_eq!(&text[entry_points[1].bytes.clone()], "fn $name(a: T) -> T { a }");
    }

    #[test]
    fn wraps_nothing_if_an_entry_point_cannot_be_wrapped() {
        for item in [
            "#[proc_macro_error] #[proc_macro] pub fn other(a: T) -> T { a }",
            "#[cfg_attr(unix, manyhow(proc_macro))] pub fn other(a: T) -> T { a }",
            "#[proc_macro] pub fn other<'a>(a: T) -> T { a }",
            "synstructure::decl_derive!([Other] => other);",
        ] {
            let text = format!("#[proc_macro] pub fn plain(a: T) -> T {{ a }} {item}");
            assert!(find_entry_points(&text).is_none(), "{item}");
        }
    }
}
