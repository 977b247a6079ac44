//! One package's types, and what a path in one of its files most likely names.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;

use super::declarations::{Declaration, DeclarationKind, Declarations, is_standard_crate};
use super::signatures::Signature;
use super::ty::{Ty, TypePath, is_number};
use crate::discover::macros::MacroFacts;
use crate::syntax::macro_rules::CRATE_METAVARIABLE;

const MAX_ALIAS_DEPTH: usize = 8;

pub struct Catalog<'a> {
    /// By file index.
    files: &'a [(Utf8PathBuf, Declarations)],
    types: HashMap<&'a str, Vec<&'a Declaration>>,
    /// The segments that a path into this package can start with.
    roots: HashSet<&'a str>,
    /// Each file's path, without `.rs`, `/mod` or `/lib`.
    modules: HashMap<usize, &'a str>,
    /// The file index and name of a type, and the name of a trait that it implements.
    impls: HashSet<(usize, &'a str, &'a str)>,
    functions: HashMap<(&'a str, &'a str), &'a Ty>,
    /// For each name, whether every function that has it never returns.
    diverging: HashMap<&'a str, bool>,
    /// By name, each with its owner.
    signatures: HashMap<&'a str, Vec<(&'a str, &'a Signature)>>,
    macros: HashMap<&'a str, MacroFacts>,
}

/// A type with its aliases followed.
pub struct Resolved<'a> {
    pub ty: Ty,
    /// Its name where it is declared; empty if it has none.
    pub name: String,
    pub origin: Origin<'a>,
}

pub enum Origin<'a> {
    Declared(&'a Declaration),
    /// With its module, such as `io`.
    Standard(String),
    /// From a dependency or a macro; or it has no name.
    Other,
}

impl Resolved<'_> {
    pub fn get_arguments(&self) -> &[Ty] {
        if let Ty::Named(named) = &self.ty { &named.arguments } else { &[] }
    }

    pub fn is_standard_type(&self, module: &str, name: &str) -> bool {
        self.name == name && matches!(&self.origin, Origin::Standard(found) if found == module)
    }

    /// `None` unless it is an enum of the package.
    pub fn get_unit_variants(&self) -> Option<&[String]> {
        let Origin::Declared(Declaration { kind: DeclarationKind::Enum(variants), .. }) = self.origin else {
            return None;
        };
        Some(variants)
    }

    /// The name, or an empty string if the package declares the type.
    pub fn get_library_name(&self) -> &str {
        if matches!(self.origin, Origin::Declared(_)) { "" } else { &self.name }
    }
}

impl<'a> Catalog<'a> {
    /// Indexes the declarations of those `files` that `file_indices` names.
    pub fn new(crate_names: &'a [String], file_indices: &[usize], files: &'a [(Utf8PathBuf, Declarations)]) -> Self {
        let mut catalog = Self {
            files,
            types: HashMap::new(),
            roots: crate_names
                .iter()
                .map(String::as_str)
                .chain(["crate", "self", "super", CRATE_METAVARIABLE])
                .collect(),
            modules: HashMap::new(),
            impls: HashSet::new(),
            functions: HashMap::new(),
            diverging: HashMap::new(),
            signatures: HashMap::new(),
            macros: HashMap::new(),
        };
        for &file in file_indices {
            let path = files[file].0.as_str().trim_end_matches(".rs").trim_end_matches("/mod");
            if catalog.modules.insert(file, path.trim_end_matches("/lib")).is_none() {
                catalog.add_declarations(&files[file].1);
            }
        }
        for (implemented, ty) in file_indices.iter().flat_map(|&file| &files[file].1.impls) {
            if let Origin::Declared(declaration) = catalog.resolve_type(ty).origin {
                catalog.impls.insert((declaration.file, &declaration.name, implemented));
            }
        }
        catalog
    }

    fn add_declarations(&mut self, declarations: &'a Declarations) {
        self.roots.extend(declarations.modules.iter().map(String::as_str));
        for declaration in &declarations.types {
            self.types.entry(&declaration.name).or_default().push(declaration);
        }
        for (name, facts) in &declarations.macros {
            self.macros.entry(name).and_modify(|known| *known = known.intersect_with(*facts)).or_insert(*facts);
        }
        for ((owner, name), signature) in &declarations.signatures {
            self.signatures.entry(name).or_default().push((owner, signature));
        }
        for ((owner, name), returned) in &declarations.functions {
            self.functions.entry((owner, name)).and_modify(|known| *known = &Ty::Unknown).or_insert(returned);
            *self.diverging.entry(name).or_insert(true) &= matches!(returned, Ty::Never);
        }
    }

    pub fn implements_trait(&self, declaration: &Declaration, implemented: &str) -> bool {
        declaration.derives.iter().any(|derived| derived.ends_with(implemented))
            || self.impls.contains(&(declaration.file, &declaration.name, implemented))
    }

    /// `owner` is empty for a free function or constant.
    pub fn get_return_type(&self, owner: &str, function: &str) -> Option<Ty> {
        self.functions.get(&(owner, function)).map(|ty| (*ty).clone())
    }

    /// The signature that all matching declarations agree on. With no `owner`, the methods of every type match.
    pub(super) fn get_signature(&self, owner: Option<&str>, name: &str) -> Option<&'a Signature> {
        let is_match =
            |(declared, signature): &&(&str, &Signature)| owner.map_or(signature.has_receiver, |it| it == *declared);
        let mut signatures = self.signatures.get(name)?.iter().filter(is_match).map(|(_, signature)| *signature);
        signatures.next().filter(|first| signatures.all(|other| other == *first))
    }

    /// Whether `path`, as written in `file`, can name an item of this package.
    pub(super) fn is_own_path(&self, path: &[String], file: usize) -> bool {
        match self.get_declarations(file).imports.get(&path[0]).and_then(|imported| imported.first()) {
            Some(root) => self.roots.contains(root.as_str()),
            None => path.len() == 1 || self.roots.contains(path[0].as_str()),
        }
    }

    pub fn get_macro_facts(&self, name: &str) -> MacroFacts {
        self.macros.get(name).copied().unwrap_or_else(|| MacroFacts::from_name(name))
    }

    pub fn count_functions(&self, name: &str) -> usize {
        self.signatures.get(name).map_or(0, Vec::len)
    }

    /// False only if the package declares `ty`, and neither it nor a struct that contains it is an `ExactSizeIterator`.
    pub fn may_have_exact_size(&self, ty: &Ty) -> bool {
        let Origin::Declared(iterator) = self.resolve_type(ty).origin else { return true };
        let mut exact_types = self.types.values().flatten().filter(|it| self.implements_trait(it, "ExactSizeIterator"));
        exact_types.any(|exact| match &exact.kind {
            _ if exact.name == iterator.name => true,
            DeclarationKind::Struct(fields) => fields.values().any(|field| field.contains_name(&iterator.name)),
            _ => true,
        })
    }

    pub fn has_function(&self, name: &str) -> bool {
        self.diverging.contains_key(name)
    }

    pub fn never_returns(&self, name: &str) -> bool {
        self.diverging.get(name) == Some(&true)
    }

    pub fn resolve_type(&self, ty: &Ty) -> Resolved<'a> {
        let mut ty = ty.clone();
        for _ in 0..MAX_ALIAS_DEPTH {
            let Ty::Named(named) = &ty else { return Resolved { ty, name: String::new(), origin: Origin::Other } };
            let (name, origin) = self.resolve_name(named);
            let Origin::Declared(Declaration { kind: DeclarationKind::Alias(target), parameters, .. }) = origin else {
                return Resolved { ty, name, origin };
            };
            let defaults = parameters.iter().skip(named.arguments.len()).map(|ty| ty.clone().unwrap_or_default());
            ty = target.substitute_parameters(&named.arguments.iter().cloned().chain(defaults).collect::<Vec<_>>());
        }
        Resolved { ty: Ty::Unknown, name: String::new(), origin: Origin::Other }
    }

    /// The path by which `file` can name the type, if it is in scope there.
    pub fn format_type_path(&self, resolved: &Resolved<'_>, file: usize) -> Option<String> {
        let Ty::Named(named) = &resolved.ty else { return None };
        if named.file == file {
            return Some(named.path.join("::"));
        }
        let bare = Ty::Named(Arc::new(TypePath { path: vec![resolved.name.clone()], file, ..TypePath::clone(named) }));
        let is_in_scope = match (&resolved.origin, self.resolve_type(&bare).origin) {
            (Origin::Declared(expected), Origin::Declared(found)) => {
                let is_named_here = found.file == file || self.get_declarations(file).imports.contains_key(&found.name);
                std::ptr::eq(*expected, found) && is_named_here
            }
            (Origin::Standard(_), Origin::Standard(_)) => true,
            _ => false,
        };
        is_in_scope.then(|| resolved.name.clone())
    }

    fn get_declarations(&self, file: usize) -> &'a Declarations {
        &self.files[file].1
    }

    fn resolve_name(&self, named: &TypePath) -> (String, Origin<'a>) {
        let current = self.get_declarations(named.file);
        let imported = current.imports.get(&named.path[0]).filter(|path| !path.is_empty());
        let path: Vec<&str> = match imported {
            Some(prefix) if named.path[0] != "std" => {
                prefix.iter().chain(&named.path[1..]).map(String::as_str).collect()
            }
            _ => named.path.iter().map(String::as_str).collect(),
        };
        let (name, modules) = (path[path.len() - 1], &path[..path.len() - 1]);
        let is_prelude = is_number(name) || matches!(name, "bool" | "char" | "str");
        let is_prelude = is_prelude || matches!(name, "Box" | "Option" | "Result" | "String" | "Vec");
        let origin = match modules {
            [root, ..] if is_standard_crate(root) => Origin::Standard(modules[modules.len() - 1].to_owned()),
            [root, ..] if !self.roots.contains(root) => Origin::Other,
            _ => match self.choose_declaration(
                name,
                modules,
                named,
                modules.is_empty() && is_prelude && !current.has_glob,
            ) {
                Some(declaration) => Origin::Declared(declaration),
                None if is_prelude => Origin::Standard(String::new()),
                None => Origin::Other,
            },
        };
        (name.to_owned(), origin)
    }

    /// Of the types with this name, the one in the module that the path names, or else the nearest.
    fn choose_declaration(
        &self,
        name: &str,
        modules: &[&str],
        named: &TypePath,
        only_current_file: bool,
    ) -> Option<&'a Declaration> {
        let current = self.modules.get(&named.file).copied().unwrap_or_default();
        let is_candidate = |declaration: &&Declaration| {
            let required = declaration.parameters.iter().filter(|default| default.is_none()).count();
            let takes_arguments = (required..=declaration.parameters.len()).contains(&named.arguments.len());
            (!only_current_file || declaration.file == named.file)
                && (takes_arguments || !matches!(declaration.kind, DeclarationKind::Alias(_)))
        };
        let rank = |declaration: &&Declaration| {
            let module = self.modules[&declaration.file];
            let is_named = modules.last().is_some_and(|last| module.rsplit('/').next() == Some(last));
            let is_under = modules.last().is_some_and(|last| module.split('/').any(|part| part == *last));
            let shared = module.split('/').zip(current.split('/')).take_while(|(a, b)| a == b).count();
            let proximity = if modules == ["crate"] { 0 } else { shared };
            (
                is_named,
                is_under,
                (declaration.file == named.file) == modules.is_empty(),
                proximity,
                usize::MAX - module.len(),
            )
        };
        self.types.get(name)?.iter().copied().filter(is_candidate).max_by_key(rank)
    }
}
