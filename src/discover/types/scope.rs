//! Converts `syn` types to [`Ty`].

use std::sync::Arc;

use quote::ToTokens;
use syn::{GenericArgument, PathArguments, Type, TypeParamBound};

use super::ty::{Abstraction, Ty, TypePath};
use crate::syntax::macro_rules::{CRATE_METAVARIABLE, METAVARIABLE_PREFIX};

/// The type names in scope at one source location: generic parameters, `Self` and `Self::Item`.
#[derive(Clone, Default)]
pub struct TypeScope {
    pub file: usize,
    names: Vec<(String, Ty)>,
}

impl TypeScope {
    pub fn new(file: usize) -> Self {
        Self { file, names: Vec::new() }
    }

    pub fn define_type(&mut self, name: impl Into<String>, ty: Ty) {
        self.names.push((name.into(), ty));
    }

    pub fn get_type(&self, name: &str) -> Option<&Ty> {
        self.names.iter().rfind(|(known, _)| known == name).map(|(_, ty)| ty)
    }

    pub fn add_generics(&mut self, generics: &syn::Generics) {
        for parameter in generics.type_params() {
            self.define_type(parameter.ident.to_string(), Ty::Bounded(Abstraction::Generic, Arc::default()));
            self.add_bounds(&parameter.ident, &parameter.bounds);
        }
        for predicate in generics.where_clause.iter().flat_map(|clause| &clause.predicates) {
            if let syn::WherePredicate::Type(predicate) = predicate
                && let Type::Path(bounded) = &predicate.bounded_ty
                && let Some(name) = bounded.path.get_ident()
            {
                self.add_bounds(name, &predicate.bounds);
            }
        }
    }

    fn add_bounds<'a>(&mut self, name: &syn::Ident, bounds: impl IntoIterator<Item = &'a TypeParamBound>) {
        let name = name.to_string();
        if let Some(Ty::Bounded(kind, known)) = self.get_type(&name) {
            let all = known.iter().cloned().chain(self.convert_bounds(bounds)).collect();
            self.define_type(name, Ty::Bounded(*kind, all));
        }
    }

    pub fn convert_return_type(&self, output: &syn::ReturnType) -> Ty {
        if let syn::ReturnType::Type(_, ty) = output { self.convert_type(ty) } else { Ty::new_unit() }
    }

    pub fn convert_type(&self, ty: &Type) -> Ty {
        let inner = |ty: &Type| Arc::new(self.convert_type(ty));
        match ty {
            Type::Never(_) => Ty::Never,
            Type::Paren(ty) => self.convert_type(&ty.elem),
            Type::Tuple(ty) => Ty::Tuple(ty.elems.iter().map(|ty| self.convert_type(ty)).collect()),
            Type::Reference(ty) => Ty::Reference { is_mutable: ty.mutability.is_some(), to: inner(&ty.elem) },
            Type::Ptr(ty) => Ty::Pointer { is_mutable: ty.mutability.is_some(), to: inner(&ty.elem) },
            Type::Slice(ty) => Ty::Slice(inner(&ty.elem)),
            Type::Array(ty) => Ty::Array { of: inner(&ty.elem), length: ty.len.to_token_stream().to_string().into() },
            Type::ImplTrait(ty) => Ty::Bounded(Abstraction::Impl, self.convert_bounds(&ty.bounds).into()),
            Type::TraitObject(ty) => Ty::Bounded(Abstraction::Dyn, self.convert_bounds(&ty.bounds).into()),
            Type::Path(ty) if ty.qself.is_none() => self.resolve_path(self.convert_path(&ty.path)),
            _ => Ty::Unknown,
        }
    }

    pub fn resolve_path(&self, named: TypePath) -> Ty {
        match named.path.first().and_then(|first| self.get_type(first)) {
            _ if named.path.iter().any(|it| it.starts_with(METAVARIABLE_PREFIX) && it != CRATE_METAVARIABLE) => {
                Ty::Unknown
            }
            Some(ty) if named.path.len() == 1 => ty.clone(),
            Some(_) => self.get_type(&named.path.join("::")).cloned().unwrap_or_default(),
            None => Ty::Named(Arc::new(named)),
        }
    }

    pub fn convert_path(&self, path: &syn::Path) -> TypePath {
        let mut arguments = Vec::new();
        if let Some(PathArguments::AngleBracketed(list)) = path.segments.last().map(|last| &last.arguments) {
            arguments.extend(list.args.iter().filter_map(|argument| match argument {
                GenericArgument::Type(ty) | GenericArgument::AssocType(syn::AssocType { ty, .. }) => {
                    Some(self.convert_type(ty))
                }
                _ => None,
            }));
        }
        TypePath {
            path: path.segments.iter().map(|segment| segment.ident.to_string()).collect(),
            arguments,
            file: self.file,
        }
    }

    fn convert_bounds<'a>(&self, bounds: impl IntoIterator<Item = &'a TypeParamBound>) -> Vec<TypePath> {
        let path = |bound: &'a _| if let TypeParamBound::Trait(bound) = bound { Some(&bound.path) } else { None };
        bounds.into_iter().filter_map(path).map(|path| self.convert_path(path)).collect()
    }
}
