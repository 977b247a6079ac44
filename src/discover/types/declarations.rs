//! The types, imports, impls and functions that one file declares.

use std::collections::HashMap;

use syn::{Fields, ImplItem, Item, UseTree};

use super::scope::TypeScope;
use super::signatures::Signature;
use super::ty::Ty;
use crate::discover::attributes::AttributeFacts;
use crate::discover::macros::MacroFacts;

/// A pseudo-trait for types that have a `pub fn new() -> Self`.
pub const PLAIN_NEW: &str = "new()";

#[derive(Default)]
pub struct Declarations {
    file: usize,
    pub(super) types: Vec<Declaration>,
    /// From each imported name to its path.
    pub(super) imports: HashMap<String, Vec<String>>,
    /// It has a `use ..::*`, other than from the standard library or an enum.
    pub(super) has_glob: bool,
    /// Each trait's name, with the type that it is implemented for.
    pub(super) impls: Vec<(String, Ty)>,
    /// Each function's type (empty for none) and name, with what it returns. Constants count too.
    pub(super) functions: Vec<((String, String), Ty)>,
    /// Keyed like `functions`. A variant counts as a function, and a struct as its own function with an empty name.
    pub(super) signatures: Vec<((String, String), Signature)>,
    pub(super) macros: Vec<(String, MacroFacts)>,
    pub modules: Vec<String>,
}

pub struct Declaration {
    pub name: String,
    pub file: usize,
    /// Each type parameter's default.
    pub parameters: Vec<Option<Ty>>,
    pub derives: Vec<String>,
    pub kind: DeclarationKind,
}

pub enum DeclarationKind {
    Alias(Ty),
    Struct(HashMap<String, Ty>),
    UnitStruct,
    /// With the variants that have no fields and are always built.
    Enum(Vec<String>),
    /// A union, or a trait, whose bare name is a type in old editions.
    Opaque,
}

impl Declarations {
    pub fn new(file: usize) -> Self {
        Self { file, ..Self::default() }
    }

    pub fn add_item(&mut self, item: &Item, facts: &AttributeFacts) {
        let (name, generics) = match item {
            Item::Use(item) => return self.add_import(&item.tree, &mut Vec::new()),
            Item::Impl(item) => return self.add_impl(item),
            Item::Fn(item) => return self.add_function("", &item.sig, TypeScope::new(self.file)),
            Item::Const(syn::ItemConst { ident, ty, .. }) => {
                return self
                    .functions
                    .push(((String::new(), ident.to_string()), TypeScope::new(self.file).convert_type(ty)));
            }
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                return self.macros.push((name.to_string(), MacroFacts::from_definition(mac)));
            }
            Item::Type(item) => (&item.ident, &item.generics),
            Item::Struct(item) => (&item.ident, &item.generics),
            Item::Enum(item) => (&item.ident, &item.generics),
            Item::Union(item) => (&item.ident, &item.generics),
            Item::Trait(item) => (&item.ident, &item.generics),
            _ => return,
        };
        self.add_member_signatures(&name.to_string(), item);
        let mut scope = TypeScope::new(self.file);
        let mut parameters = Vec::new();
        for (index, parameter) in generics.type_params().enumerate() {
            parameters.push(parameter.default.as_ref().map(|ty| scope.convert_type(ty)));
            scope.define_type(parameter.ident.to_string(), Ty::Parameter(index));
        }
        let (name, derives) = (name.to_string(), facts.derives.clone());
        self.types.push(Declaration {
            name,
            file: self.file,
            parameters,
            derives,
            kind: get_declaration_kind(item, &scope),
        });
    }

    fn add_member_signatures(&mut self, owner: &str, item: &Item) {
        let mut add = |name: String, signature| self.signatures.push(((owner.to_owned(), name), signature));
        match item {
            Item::Struct(item) => add(String::new(), Signature::from_fields(&item.fields)),
            Item::Enum(item) => {
                for variant in item.variants.iter().filter(|variant| variant.fields.len() > 1) {
                    add(variant.ident.to_string(), Signature::from_fields(&variant.fields));
                }
            }
            Item::Trait(item) => {
                for member in &item.items {
                    if let syn::TraitItem::Fn(function) = member {
                        add(function.sig.ident.to_string(), Signature::from_function(&function.sig));
                    }
                }
            }
            _ => {}
        }
    }

    fn add_import(&mut self, tree: &UseTree, prefix: &mut Vec<String>) {
        let (real, local) = match tree {
            UseTree::Name(name) => (&name.ident, &name.ident),
            UseTree::Rename(rename) => (&rename.ident, &rename.rename),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_import(tree, prefix)),
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_import(&path.tree, prefix);
                prefix.pop();
                return;
            }
            UseTree::Glob(_) => {
                let is_standard = prefix.first().is_some_and(|root| is_standard_crate(root));
                self.has_glob |=
                    !is_standard && !prefix.last().is_some_and(|last| last.starts_with(char::is_uppercase));
                return;
            }
        };
        let mut path = prefix.clone();
        path.extend((real != "self").then(|| real.to_string()));
        let local = if local == "self" { path.last().cloned().unwrap_or_default() } else { local.to_string() };
        self.imports.entry(local).or_insert(path);
    }

    fn add_impl(&mut self, item: &syn::ItemImpl) {
        let mut scope = TypeScope::new(self.file);
        scope.add_generics(&item.generics);
        let self_type = scope.convert_type(&item.self_ty);
        let Ty::Named(named) = self_type.strip_references() else { return };
        let implemented = item.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
        self.impls.extend(implemented.map(|name| (name.ident.to_string(), self_type.strip_references().clone())));
        scope.define_type("Self", self_type.clone());
        for member in &item.items {
            if let ImplItem::Fn(function) = member {
                self.add_function(named.get_name(), &function.sig, scope.clone());
                let signature = &function.sig;
                if signature.ident == "new"
                    && signature.inputs.is_empty()
                    && signature.unsafety.is_none()
                    && function.vis != syn::Visibility::Inherited
                    && matches!(self.functions.last(), Some((_, Ty::Named(returned))) if returned.get_name() == named.get_name())
                {
                    self.impls.push((PLAIN_NEW.to_owned(), self_type.clone()));
                }
            }
        }
    }

    fn add_function(&mut self, owner: &str, signature: &syn::Signature, mut scope: TypeScope) {
        scope.add_generics(&signature.generics);
        let returned =
            if signature.asyncness.is_some() { Ty::Unknown } else { scope.convert_return_type(&signature.output) };
        let key = (owner.to_owned(), signature.ident.to_string());
        self.signatures.push((key.clone(), Signature::from_function(signature)));
        self.functions.push((key, returned));
    }
}

pub fn is_standard_crate(name: &str) -> bool {
    matches!(name, "std" | "core" | "alloc")
}

fn get_declaration_kind(item: &Item, scope: &TypeScope) -> DeclarationKind {
    match item {
        Item::Type(alias) => DeclarationKind::Alias(scope.convert_type(&alias.ty)),
        Item::Struct(syn::ItemStruct { fields: Fields::Unit, .. }) => DeclarationKind::UnitStruct,
        Item::Struct(item) => {
            let fields = item.fields.iter().enumerate().map(|(index, field)| {
                (
                    field.ident.as_ref().map_or_else(|| index.to_string(), ToString::to_string),
                    scope.convert_type(&field.ty),
                )
            });
            DeclarationKind::Struct(fields.collect())
        }
        Item::Enum(item) => {
            let is_plain = |variant: &&syn::Variant| {
                matches!(variant.fields, Fields::Unit)
                    && AttributeFacts::from_attributes(&variant.attrs).conditions.is_empty()
            };
            DeclarationKind::Enum(
                item.variants.iter().filter(is_plain).map(|variant| variant.ident.to_string()).collect(),
            )
        }
        _ => DeclarationKind::Opaque,
    }
}
