//! The crate's own macros that only put attributes on the items they are given.

use std::collections::HashMap;

use proc_macro2::TokenStream;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Ident, Token};

use super::attributes::AttributeFacts;

/// For each macro name, the attributes that it adds; `None` if it does anything else.
#[derive(Default)]
pub struct Wrappers(HashMap<String, Option<AttributeFacts>>);

impl Wrappers {
    pub fn add_definition(&mut self, name: &str, facts: &Option<AttributeFacts>) {
        let known = self.0.entry(name.to_owned()).or_insert_with(|| facts.clone());
        if known != facts {
            *known = None;
        }
    }

    pub fn get_facts(&self, name: &str) -> Option<&AttributeFacts> {
        self.0.get(name)?.as_ref()
    }
}

/// Recognises the one rule `($($item:item)*) => { $(#[..] $item)* }`, with or without the repetition.
pub fn parse_definition(rules: &syn::Macro) -> Option<AttributeFacts> {
    let parse_rule = |input: ParseStream<'_>| {
        let matcher = parse_group(input)?;
        input.parse::<Token![=>]>()?;
        let body = parse_group(input)?;
        input.parse::<Option<Token![;]>>()?;
        Ok((matcher, body))
    };
    let (matcher, body) = rules.parse_body_with(parse_rule).ok()?;
    let parse_matcher = |input: ParseStream<'_>| {
        let (name, _, kind) = (parse_metavariable(input)?, input.parse::<Token![:]>()?, input.parse::<Ident>()?);
        Ok((name, kind))
    };
    let parse_transcriber =
        |input: ParseStream<'_>| Ok((input.call(Attribute::parse_outer)?, parse_metavariable(input)?));
    let (name, kind) = parse_matcher.parse2(strip_repetition(matcher)).ok()?;
    let (attributes, used) = parse_transcriber.parse2(strip_repetition(body)).ok()?;
    (kind == "item" && name == used).then(|| AttributeFacts::from_attributes(&attributes))
}

fn parse_group(input: ParseStream<'_>) -> syn::Result<TokenStream> {
    input.parse::<proc_macro2::Group>().map(|group| group.stream())
}

fn parse_metavariable(input: ParseStream<'_>) -> syn::Result<Ident> {
    input.parse::<Token![$]>()?;
    input.parse()
}

fn strip_repetition(tokens: TokenStream) -> TokenStream {
    let parse_repetition = |input: ParseStream<'_>| {
        input.parse::<Token![$]>()?;
        let inside = parse_group(input)?;
        input.parse::<proc_macro2::Punct>()?;
        Ok(inside)
    };
    parse_repetition.parse2(tokens.clone()).unwrap_or(tokens)
}
