//! Finds the *separable* functions of a file: those whose bodies run only at run time, and only when they are called.

use std::ops::Range;

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Block, ImplItem, Item, Meta, ReturnType, Signature, TraitItem, Type, Visibility};

use crate::syntax::offsets::Offsets;
use crate::syntax::predicates::{contains_type, is_listed};
use crate::syntax::tokens::tokenize_from;

/// These leave a function's body where it is. Any other attribute may be a macro that derives code from the body.
const INERT_ATTRIBUTES: &str = "allow expect warn deny forbid cfg inline cold must_use deprecated track_caller \
    macro_use path automatically_derived coverage ignore should_panic mutants::skip serial serial_test::serial \
    instrument tracing::instrument tokio::main";
const TOOL_NAMESPACES: &str = "rustfmt clippy diagnostic";
/// These make one test that has the function's name.
const TEST_ATTRIBUTES: &str = "test tokio::test async_std::test actix_rt::test actix_web::test test_log::test";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Test,
    /// A free function or an inherent method. Code must name it to depend on it.
    Named,
    /// Code can depend on its presence without naming it.
    TraitMethod,
}

#[derive(Debug)]
pub struct SeparableFunction {
    pub name: String,
    pub kind: FunctionKind,
    /// From its first attribute to its closing brace. For a trait method, only the body.
    pub bytes: Range<usize>,
    /// The offset of the body's opening brace.
    pub body_start: usize,
    /// It is `async` or returns `impl Trait`, so its body determines a type that its callers see.
    pub has_opaque_result: bool,
}

#[derive(Debug, Default)]
pub struct FunctionList {
    /// In source order. Nested functions are part of the enclosing one.
    pub functions: Vec<SeparableFunction>,
    /// The inline `cfg(test)` modules that hold only separable functions and private imports.
    pub test_modules: Vec<Range<usize>>,
}

struct FunctionCollector<'a> {
    text: &'a str,
    offsets: &'a Offsets,
    list: FunctionList,
}

impl FunctionList {
    /// `file` and `offsets` are the outline of `text`.
    pub fn from_outline(text: &str, file: &syn::File, offsets: &Offsets) -> Self {
        let mut collector = FunctionCollector { text, offsets, list: Self::default() };
        collector.add_items(&file.items);
        collector.list
    }
}

impl FunctionCollector<'_> {
    /// Returns whether each of `items` is a separable function or a private import.
    fn add_items(&mut self, items: &[Item]) -> bool {
        items.iter().filter(|item| !self.add_item(item)).count() == 0
    }

    fn add_item(&mut self, item: &Item) -> bool {
        match item {
            Item::Use(import) => return import.vis == Visibility::Inherited,
            Item::Fn(it) => return self.add_function(FunctionKind::Named, it, &it.attrs, &it.sig, &it.block),
            Item::Mod(syn::ItemMod { attrs, content: Some((_, items)), .. }) if are_inert(attrs) => {
                let is_cfg_test = |it: &Attribute| matches!(&it.meta, Meta::List(list) if list.path.is_ident("cfg") && list.tokens.to_string() == "test");
                if self.add_items(items) && attrs.iter().any(is_cfg_test) {
                    self.list.test_modules.push(self.offsets.get_range(item.span()));
                }
            }
            Item::Impl(block) if are_inert(&block.attrs) => {
                let kind = if block.trait_.is_some() { FunctionKind::TraitMethod } else { FunctionKind::Named };
                for item in &block.items {
                    if let ImplItem::Fn(it) = item {
                        self.add_function(kind, it, &it.attrs, &it.sig, &it.block);
                    }
                }
            }
            Item::Trait(block) if are_inert(&block.attrs) => {
                for item in &block.items {
                    if let TraitItem::Fn(it @ syn::TraitItemFn { default: Some(body), .. }) = item {
                        self.add_function(FunctionKind::TraitMethod, it, &it.attrs, &it.sig, body);
                    }
                }
            }
            _ => {}
        }
        false
    }

    /// Returns whether the function is separable.
    fn add_function(
        &mut self,
        kind: FunctionKind,
        item: &impl Spanned,
        attributes: &[Attribute],
        signature: &Signature,
        body: &Block,
    ) -> bool {
        let is_test = |attribute: &Attribute| is_listed(TEST_ATTRIBUTES, &format_path(attribute.path()));
        let is_opaque = |ty: &Type| matches!(ty, Type::ImplTrait(_) | Type::Macro(_));
        let has_opaque_result = signature.asyncness.is_some()
            || matches!(&signature.output, ReturnType::Type(_, ty) if contains_type(ty, &is_opaque));
        let (body, is_trait_method) = (self.offsets.get_block_range(body), kind == FunctionKind::TraitMethod);
        let is_separable = signature.constness.is_none()
            && attributes.iter().all(|it| is_test(it) || is_inert(&it.meta))
            && !(is_trait_method && has_opaque_result)
            && !has_inner_attribute(&self.text[body.start + 1..body.end]);
        if is_separable {
            self.list.functions.push(SeparableFunction {
                name: self.text[self.offsets.get_range(signature.ident.span())].trim_start_matches("r#").to_owned(),
                kind: if attributes.iter().any(is_test) && !is_trait_method { FunctionKind::Test } else { kind },
                bytes: if is_trait_method { body.clone() } else { self.offsets.get_range(item.span()) },
                body_start: body.start,
                has_opaque_result,
            });
        }
        is_separable
    }
}

/// No statement may precede an inner attribute or an inner doc comment.
fn has_inner_attribute(body: &str) -> bool {
    let mut tokens = tokenize_from(body, 0).map(|token| token.text);
    let is_plain_comment = |text: &str| matches!(text.get(..2), Some("//" | "/*")) && !text[2..].starts_with('!');
    match tokens.find(|text| !is_plain_comment(text)) {
        Some("#") => tokens.next() == Some("!"),
        first => first.is_some_and(|text| text.starts_with('/')),
    }
}

fn are_inert(attributes: &[Attribute]) -> bool {
    attributes.iter().all(|attribute| is_inert(&attribute.meta))
}

fn is_inert(attribute: &Meta) -> bool {
    match (format_path(attribute.path()).as_str(), attribute) {
        ("cfg_attr", Meta::List(list)) => list
            .parse_args_with(Punctuated::<Meta, syn::Token![,]>::parse_terminated)
            .is_ok_and(|arguments| arguments.iter().skip(1).all(is_inert)),
        // `#[doc = ..]` may hold a doctest.
        ("doc", Meta::List(_)) => true,
        (path, _) => {
            is_listed(INERT_ATTRIBUTES, path)
                || path.split_once("::").is_some_and(|(tool, _)| is_listed(TOOL_NAMESPACES, tool))
        }
    }
}

fn format_path(path: &syn::Path) -> String {
    Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())).join("::")
}
