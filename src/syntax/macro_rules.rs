//! The rules of a `macro_rules!` definition, and their transcribers as syntax trees.

use std::collections::HashMap;

use proc_macro2::{Delimiter, Group, Ident, Punct, Spacing, Span, TokenStream, TokenTree};
use quote::quote_spanned;
use syn::Block;

/// In a parsed transcriber, `$name` is an identifier with this prefix, whose span covers both tokens.
pub const METAVARIABLE_PREFIX: &str = "__metavariable_";
pub const CRATE_METAVARIABLE: &str = "__metavariable_crate";

pub struct Rule {
    pub matcher: Group,
    pub transcriber: Group,
}

/// A transcriber in which each repetition is expanded once.
pub struct Transcriber {
    pub block: Block,
    pub repetitions: Vec<Repetition>,
    /// Each use of a metavariable, with the number of repetitions around its declaration.
    pub metavariables: Vec<(Span, usize)>,
}

pub struct Repetition {
    /// From the `$` to the repetition operator.
    pub span: Span,
    /// From the first repeated token to the last.
    pub contents: Span,
    /// The innermost delimiters around it that are not those of a repetition.
    pub enclosing_group: Span,
    /// The separator is `,`, `;`, `&&` or `||`, so a repeated expression does not extend into the next repetition.
    pub has_separate_expressions: bool,
}

/// A metavariable that a matcher declares.
pub struct Fragment {
    /// Such as `expr`.
    pub specifier: String,
    pub depth: usize,
}

/// Empty unless `definition` is a `macro_rules!`.
pub fn list_rules(definition: &syn::Macro) -> Vec<Rule> {
    if !definition.path.is_ident("macro_rules") {
        return Vec::new();
    }
    let groups = definition.tokens.clone().into_iter().filter_map(|token| match token {
        TokenTree::Group(group) => Some(group),
        _ => None,
    });
    let groups: Vec<Group> = groups.collect();
    groups.chunks_exact(2).map(|pair| Rule { matcher: pair[0].clone(), transcriber: pair[1].clone() }).collect()
}

impl Rule {
    /// By name.
    pub fn list_fragments(&self) -> HashMap<String, Fragment> {
        let mut fragments = HashMap::new();
        collect_fragments(self.matcher.stream(), 0, &mut fragments);
        fragments
    }

    /// `None` unless the transcriber consists of items, statements or an expression.
    pub fn parse_transcriber(&self) -> Option<Transcriber> {
        let mut expander = Expander { fragments: self.list_fragments(), ..Expander::default() };
        let span = self.transcriber.span();
        let tokens = expander.expand_tokens(self.transcriber.stream(), span);
        let block = syn::parse2(create_group(Delimiter::Brace, tokens, span).into()).ok()?;
        Some(Transcriber { block, repetitions: expander.repetitions, metavariables: expander.metavariables })
    }
}

fn is_punctuation(token: &TokenTree, characters: &str) -> bool {
    matches!(token, TokenTree::Punct(punct) if characters.contains(punct.as_char()))
}

fn create_group(delimiter: Delimiter, tokens: TokenStream, span: Span) -> TokenTree {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group.into()
}

fn join_spans(first: Span, last: Span) -> Span {
    first.join(last).expect("both spans are in one file")
}

fn collect_fragments(tokens: TokenStream, depth: usize, fragments: &mut HashMap<String, Fragment>) {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        let follows_dollar = index > 0 && is_punctuation(&tokens[index - 1], "$");
        match (token, tokens.get(index + 2)) {
            (TokenTree::Group(group), _) => {
                collect_fragments(group.stream(), depth + usize::from(follows_dollar), fragments);
            }
            (TokenTree::Ident(name), Some(specifier)) if follows_dollar => {
                fragments.insert(name.to_string(), Fragment { specifier: specifier.to_string(), depth });
            }
            _ => {}
        }
    }
}

#[derive(Default)]
struct Expander {
    fragments: HashMap<String, Fragment>,
    repetitions: Vec<Repetition>,
    metavariables: Vec<(Span, usize)>,
}

impl Expander {
    fn expand_tokens(&mut self, tokens: TokenStream, enclosing_group: Span) -> TokenStream {
        let tokens: Vec<TokenTree> = tokens.into_iter().collect();
        let (mut output, mut rest) = (TokenStream::new(), &tokens[..]);
        while let [token, tail @ ..] = rest {
            rest = tail;
            match (token, tail) {
                (TokenTree::Group(group), _) => {
                    let inner = self.expand_tokens(group.stream(), group.span());
                    output.extend([create_group(group.delimiter(), inner, group.span())]);
                }
                (_, [TokenTree::Ident(name), tail @ ..]) if is_punctuation(token, "$") => {
                    output.extend(self.expand_metavariable(name, join_spans(token.span(), name.span())));
                    rest = tail;
                }
                (_, [TokenTree::Group(group), tail @ ..])
                    if is_punctuation(token, "$")
                        && let Some(operator) = find_repetition_operator(tail) =>
                {
                    let separator: String = tail[..operator].iter().map(ToString::to_string).collect();
                    let spans: Vec<Span> = group.stream().into_iter().map(|token| token.span()).collect();
                    self.repetitions.push(Repetition {
                        span: join_spans(token.span(), tail[operator].span()),
                        contents: spans.into_iter().reduce(join_spans).unwrap_or(group.span()),
                        enclosing_group,
                        has_separate_expressions: matches!(&*separator, "," | ";" | "&&" | "||"),
                    });
                    output.extend(self.expand_tokens(group.stream(), enclosing_group));
                    rest = &tail[operator + 1..];
                }
                _ => output.extend([token.clone()]),
            }
        }
        output
    }

    fn expand_metavariable(&mut self, name: &Ident, span: Span) -> TokenStream {
        let name = name.to_string();
        let fragment = self.fragments.get(&name);
        self.metavariables.push((span, fragment.map_or(0, |fragment| fragment.depth)));
        let placeholder = Ident::new(&format!("{METAVARIABLE_PREFIX}{}", name.trim_start_matches("r#")), span);
        match fragment.map(|fragment| fragment.specifier.as_str()) {
            Some("vis") => TokenStream::new(),
            Some("block") => quote_spanned!(span=> {}),
            Some("item" | "stmt") => quote_spanned!(span=> #placeholder! {}),
            Some("lifetime") => {
                let mut apostrophe = Punct::new('\'', Spacing::Joint);
                apostrophe.set_span(span);
                quote_spanned!(span=> #apostrophe #placeholder)
            }
            _ => quote_spanned!(span=> #placeholder),
        }
    }
}

/// The index of the `*`, `+` or `?` in the `tokens` that follow `$(..)`. A separator has up to three characters.
fn find_repetition_operator(tokens: &[TokenTree]) -> Option<usize> {
    match tokens {
        // `$($x)+*` has the separator `+`.
        [TokenTree::Punct(first), second, ..] if first.spacing() == Spacing::Joint && is_punctuation(second, "*+") => {
            Some(1)
        }
        _ => tokens.iter().take(4).position(|token| is_punctuation(token, "*+?")),
    }
}
