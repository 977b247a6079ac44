//! Loads a crate's module tree, and resolves every path that its non-test code mentions.

use std::collections::{BTreeSet, HashMap};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, Lit, Meta, UseTree};

pub type ModulePath = Vec<String>;

pub struct SourceFile {
    /// Relative to the repository root, with `/`.
    pub path: String,
    pub module: ModulePath,
    /// Paths into this crate start with `crate`. Imported names are expanded.
    pub references: BTreeSet<ModulePath>,
    pub macro_names: BTreeSet<String>,
}

/// `read_file` returns `None` for a file that does not exist.
pub fn load_crate(root_path: &str, read_file: &dyn Fn(&str) -> Option<String>) -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut pending = vec![(root_path.to_owned(), vec!["crate".to_owned()])];
    while let Some((path, module)) = pending.pop() {
        let text = read_file(&path).unwrap_or_else(|| panic!("cannot read {path}"));
        let mut collector = PathCollector { module: module.clone(), ..PathCollector::default() };
        collector.visit_file(&syn::parse_file(&text).unwrap_or_else(|error| panic!("{path}: {error}")));
        let (parent_directory, file_name) = path.rsplit_once('/').unwrap();
        let directory =
            if matches!(file_name, "mod.rs" | "lib.rs") { parent_directory } else { &path[..path.len() - 3] };
        for (child, path_attribute) in &collector.child_modules {
            let stem = format!("{directory}/{}", child[module.len()..].join("/"));
            let child_path = match path_attribute {
                Some(relative_path) => format!("{parent_directory}/{relative_path}"),
                None if read_file(&format!("{stem}.rs")).is_some() => format!("{stem}.rs"),
                None => format!("{stem}/mod.rs"),
            };
            pending.push((child_path, child.clone()));
        }
        let references = collector.paths.iter().map(|(scope, path)| collector.resolve_path(scope, path, 0)).collect();
        files.push(SourceFile { path, module, references, macro_names: collector.macro_names });
    }
    files.sort_by(|left, right| left.path.cmp(&right.path));
    files
}

#[derive(Default)]
struct PathCollector {
    /// The module that is being visited.
    module: ModulePath,
    /// Each `mod name;`, with its `#[path]`.
    child_modules: Vec<(ModulePath, Option<String>)>,
    /// Each path as written, with the module that contains it.
    paths: Vec<(ModulePath, ModulePath)>,
    /// The path behind each name that a `use` or a `mod` introduces, by module and name.
    aliases: HashMap<(ModulePath, String), ModulePath>,
    macro_names: BTreeSet<String>,
}

impl PathCollector {
    fn resolve_path(&self, scope: &[String], path: &[String], depth: usize) -> ModulePath {
        let alias =
            self.aliases.get(&(scope.to_vec(), path[0].clone())).filter(|alias| alias[0] != path[0] && depth < 8);
        match (path[0].as_str(), alias) {
            ("self" | "super", _) => {
                let path = path.strip_prefix(&["self".to_owned()]).unwrap_or(path);
                let super_count = path.iter().take_while(|segment| *segment == "super").count();
                [&scope[..scope.len() - super_count], &path[super_count..]].concat()
            }
            (_, Some(alias)) => self.resolve_path(scope, &[alias, &path[1..]].concat(), depth + 1),
            _ => path.to_vec(),
        }
    }

    fn add_use_tree(&mut self, mut prefix: ModulePath, tree: &UseTree) {
        let (name, alias) = match tree {
            UseTree::Path(path) => {
                return self.add_use_tree([prefix, vec![path.ident.to_string()]].concat(), &path.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|item| self.add_use_tree(prefix.clone(), item));
            }
            UseTree::Glob(_) => return self.paths.push((self.module.clone(), prefix)),
            UseTree::Name(name) => (name.ident.to_string(), None),
            UseTree::Rename(rename) => (rename.ident.to_string(), Some(rename.rename.to_string())),
        };
        prefix.extend((name != "self").then_some(name));
        let alias = alias.unwrap_or_else(|| prefix[prefix.len() - 1].clone());
        self.aliases.insert((self.module.clone(), alias), prefix.clone());
        self.paths.push((self.module.clone(), prefix));
    }

    /// A single identifier is a local name, or one that a `use` has already recorded.
    fn add_inline_path(&mut self, path: ModulePath) {
        if path.len() > 1 {
            self.paths.push((self.module.clone(), path));
        }
    }

    fn add_macro_tokens(&mut self, tokens: TokenStream) {
        let (mut path, mut colon_count) = (Vec::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(punct) if punct.as_char() == ':') {
                colon_count += 1;
                continue;
            }
            if std::mem::take(&mut colon_count) != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.add_inline_path(std::mem::take(&mut path));
            }
            match token {
                TokenTree::Ident(identifier) => path.push(identifier.to_string()),
                TokenTree::Group(group) => self.add_macro_tokens(group.stream()),
                _ => {}
            }
        }
        self.add_inline_path(path);
    }
}

impl Visit<'_> for PathCollector {
    fn visit_item(&mut self, item: &Item) {
        let attributes = match item {
            Item::Fn(item) => &item.attrs[..],
            Item::Impl(item) => &item.attrs,
            Item::Mod(item) => &item.attrs,
            Item::Use(item) => &item.attrs,
            _ => &[],
        };
        if !attributes.iter().any(is_test_attribute) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let name = item.ident.to_string();
        self.aliases.insert((self.module.clone(), name.clone()), vec!["self".to_owned(), name.clone()]);
        self.module.push(name);
        if item.content.is_none() {
            self.child_modules.push((self.module.clone(), item.attrs.iter().find_map(get_path_attribute)));
        }
        visit::visit_item_mod(self, item);
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_inline_path(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.macro_names.extend(call.path.segments.last().map(|segment| segment.ident.to_string()));
        self.add_macro_tokens(call.tokens.clone());
        visit::visit_macro(self, call);
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// True for `#[test]`, `#[cfg(test)]` and `#[cfg(all(test, ..))]`.
fn is_test_attribute(attribute: &Attribute) -> bool {
    match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        meta => meta.path().is_ident("test"),
    }
}

fn get_path_attribute(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok().filter(|pair| pair.path.is_ident("path"))?;
    let Expr::Lit(syn::ExprLit { lit: Lit::Str(path), .. }) = &pair.value else { return None };
    Some(path.value())
}
