//! The effect of attributes on the code that they annotate.

use cargo_metadata::cargo_platform::CfgExpr;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, ExprLit, ImplItem, Item, Lit, Meta, Token, TraitItem};

use crate::syntax::cfg;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AttributeFacts {
    /// Must all hold for the code to be built.
    pub conditions: Vec<CfgExpr>,
    pub is_test: bool,
    /// It has `#[mutants::skip]`, under any condition.
    pub is_skipped: bool,
    /// The pattern of each `#[mutants::exclude_re]`, under any condition.
    pub excluded_names: Vec<String>,
    pub is_no_std: bool,
    /// Each `#[path]`, with the condition under which it is given.
    pub paths: Vec<(CfgExpr, String)>,
    pub derives: Vec<String>,
}

impl AttributeFacts {
    pub fn from_attributes(attributes: &[Attribute]) -> Self {
        let mut facts = Self::default();
        for attribute in attributes {
            facts.add_meta(&attribute.meta, &[]);
        }
        facts.is_test |= cfg::is_test_only(&facts.conditions);
        facts
    }

    pub fn from_conditions(conditions: Vec<CfgExpr>) -> Self {
        Self { is_test: cfg::is_test_only(&conditions), conditions, ..Self::default() }
    }

    /// `enclosing_predicates` are those of the `cfg_attr`s that contain `meta`.
    fn add_meta(&mut self, meta: &Meta, enclosing_predicates: &[CfgExpr]) {
        let segments = &meta.path().segments;
        let Some(last) = segments.last().filter(|last| last.ident != "doc") else { return };
        match (last.ident.to_string().as_str(), meta) {
            ("cfg", Meta::List(list)) => {
                // An unparsable predicate counts as false, so that its code is never reported as a survivor.
                let condition = list.parse_args_with(cfg::parse_predicates).map_or(CfgExpr::False, CfgExpr::All);
                self.conditions.push(match enclosing_predicates {
                    [] => condition,
                    _ => CfgExpr::Any(vec![
                        cfg::negate_predicate(CfgExpr::All(enclosing_predicates.to_vec())),
                        condition,
                    ]),
                });
            }
            ("cfg_attr", Meta::List(list)) => {
                if let Ok((predicate, inner)) = list.parse_args_with(parse_cfg_attr) {
                    let enclosing_predicates = [enclosing_predicates, &[predicate]].concat();
                    inner.iter().for_each(|meta| self.add_meta(meta, &enclosing_predicates));
                }
            }
            ("path", Meta::NameValue(pair)) => {
                if let Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) = &pair.value {
                    self.paths.push((CfgExpr::All(enclosing_predicates.to_vec()), path.value()));
                }
            }
            ("derive", Meta::List(list)) => {
                let paths = list.parse_args_with(Punctuated::<syn::Path, Token![,]>::parse_terminated);
                let names = paths.iter().flatten().filter_map(|path| path.segments.last());
                self.derives.extend(names.map(|name| name.ident.to_string()));
            }
            ("no_std", _) => self.is_no_std = true,
            ("exclude_re", Meta::List(list)) if segments[0].ident == "mutants" => {
                self.excluded_names.extend(list.parse_args::<syn::LitStr>().map(|pattern| pattern.value()));
            }
            ("skip", _) => self.is_skipped |= segments[0].ident == "mutants",
            (name, _) => self.is_test |= name.ends_with("test") || matches!(name, "bench" | "test_case"),
        }
    }
}

fn parse_cfg_attr(input: ParseStream<'_>) -> syn::Result<(CfgExpr, Punctuated<Meta, Token![,]>)> {
    let predicate = cfg::parse_predicate(input)?;
    input.parse::<Token![,]>()?;
    Ok((predicate, Punctuated::parse_terminated(input)?))
}

macro_rules! attributes {
    ($node:expr, $type:ident: $($kind:ident)*) => { match $node { $($type::$kind(item) => &item.attrs,)* _ => &[] } };
}

pub fn get_item_attributes(item: &Item) -> &[Attribute] {
    attributes!(item, Item: Const Enum Fn Impl Macro Mod Static Struct Trait Type Union Use)
}

pub fn get_impl_item_attributes(item: &ImplItem) -> &[Attribute] {
    attributes!(item, ImplItem: Const Fn Macro Type)
}

pub fn get_trait_item_attributes(item: &TraitItem) -> &[Attribute] {
    attributes!(item, TraitItem: Const Fn Macro Type)
}
