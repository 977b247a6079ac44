//! What one file declares: other files, wrapper macros and types.

use cargo_metadata::Edition;
use cargo_metadata::cargo_platform::CfgExpr;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item};

use super::attributes::{self, AttributeFacts};
use super::macro_modules::find_module_declarations;
use super::skips::{Directives, Skip};
use super::types::Declarations;
use super::wrappers;
use crate::syntax::macros::{self, Contents};
use crate::syntax::{self, Offsets, ParseError, cfg};

#[derive(Clone)]
pub enum SourceError {
    Unparsed(String),
    TooLarge(String),
    BadDirective(String),
}

#[derive(Default)]
pub struct Outline {
    pub references: Vec<ModuleReference>,
    pub macros: Vec<(String, Option<AttributeFacts>)>,
    pub declarations: Declarations,
    pub is_no_std: bool,
}

/// A reference to another file, with the modules, attributes and macro calls that enclose it.
#[derive(Clone, Default)]
pub struct ModuleReference {
    /// The inline modules around it, then the reference itself.
    pub steps: Vec<PathStep>,
    pub conditions: Vec<CfgExpr>,
    pub wrappers: Vec<String>,
    pub skips: Vec<Skip>,
    pub is_test: bool,
    /// As in [`crate::model::mutant::Inclusion::is_speculative`].
    pub is_speculative: bool,
}

#[derive(Clone)]
pub enum PathStep {
    Module(String),
    /// A module with `#[path]`.
    Path(String),
    Include(String),
}

impl Outline {
    pub fn parse_source(text: &str, edition: Edition, file: usize) -> Result<Self, SourceError> {
        let parsed = syntax::parse_outline(text, edition).map_err(SourceError::from)?;
        let directives = Directives::parse_comments(text, &parsed).map_err(SourceError::BadDirective)?;
        let facts = AttributeFacts::from_attributes(&parsed.file.attrs);
        let outline = Self { is_no_std: facts.is_no_std, declarations: Declarations::new(file), ..Self::default() };
        let mut visitor = OutlineVisitor {
            text,
            offsets: &parsed.offsets,
            directives,
            outline,
            enclosing: ModuleReference::default(),
        };
        visitor.visit_with_facts(facts, |visitor| parsed.file.items.iter().for_each(|item| visitor.visit_item(item)));
        Ok(visitor.outline)
    }
}

impl From<ParseError> for SourceError {
    fn from(error: ParseError) -> Self {
        match error {
            ParseError::TooLarge(cause) => Self::TooLarge(cause),
            ParseError::Invalid(cause) => Self::Unparsed(cause),
        }
    }
}

impl ModuleReference {
    pub fn add_attributes(&mut self, facts: &AttributeFacts) {
        self.conditions.extend_from_slice(&facts.conditions);
        self.skips.extend(Skip::list_from_attributes(facts));
        self.is_test |= facts.is_test;
    }
}

struct OutlineVisitor<'a> {
    text: &'a str,
    offsets: &'a Offsets,
    directives: Directives,
    outline: Outline,
    enclosing: ModuleReference,
}

impl OutlineVisitor<'_> {
    fn visit_with_facts(&mut self, facts: AttributeFacts, visit: impl FnOnce(&mut Self)) {
        if facts.conditions.is_empty() && !facts.is_skipped && facts.excluded_names.is_empty() && !facts.is_test {
            return visit(self);
        }
        let outer = self.enclosing.clone();
        self.enclosing.add_attributes(&facts);
        visit(self);
        self.enclosing = outer;
    }

    fn visit_with_attributes(&mut self, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        self.visit_with_facts(AttributeFacts::from_attributes(attributes), visit);
    }

    fn add_reference(&mut self, name: &Ident) {
        let mut reference = self.enclosing.clone();
        reference.skips.extend(self.directives.list_skips_at(self.offsets.get_start(name.span())).cloned());
        self.outline.references.push(reference);
    }

    fn visit_modules_in_tokens(&mut self, call: &syn::Macro) {
        let was_speculative = std::mem::replace(&mut self.enclosing.is_speculative, true);
        find_module_declarations(call.tokens.clone()).into_iter().for_each(|it| self.visit_item(&Item::Mod(it)));
        self.enclosing.is_speculative = was_speculative;
    }

    /// Visits `module` once for each `#[path]` alternative, and once for its default path.
    fn visit_module(&mut self, module: &syn::ItemMod, facts: AttributeFacts) {
        let name = self.text[self.offsets.get_range(module.ident.span())].trim_start_matches("r#").to_owned();
        self.outline.declarations.modules.push(name.clone());
        let paths = facts.paths.into_iter().map(|(condition, path)| (condition, PathStep::Path(path)));
        let mut preceding_conditions = Vec::new();
        for (condition, step) in paths.chain([(CfgExpr::All(Vec::new()), PathStep::Module(name))]) {
            let is_last = condition == CfgExpr::All(Vec::new());
            let conditions = match is_last && preceding_conditions.is_empty() {
                true => Vec::new(),
                false => vec![cfg::negate_predicate(CfgExpr::Any(preceding_conditions.clone())), condition.clone()],
            };
            self.enclosing.steps.push(step);
            self.visit_with_facts(AttributeFacts::from_conditions(conditions), |visitor| match &module.content {
                Some((_, items)) => items.iter().for_each(|item| visitor.visit_item(item)),
                None => visitor.add_reference(&module.ident),
            });
            self.enclosing.steps.pop();
            if is_last {
                break;
            }
            preceding_conditions.push(condition);
        }
    }
}

impl Visit<'_> for OutlineVisitor<'_> {
    fn visit_item(&mut self, item: &Item) {
        let facts = AttributeFacts::from_attributes(attributes::get_item_attributes(item));
        if !self.enclosing.is_test && !facts.is_test {
            self.outline.declarations.add_item(item, &facts);
        }
        match item {
            Item::Mod(module) => self.visit_with_facts(facts.clone(), |visitor| visitor.visit_module(module, facts)),
            Item::Macro(syn::ItemMacro { ident: Some(name), mac, .. }) => {
                self.outline.macros.push((name.unraw().to_string(), wrappers::parse_definition(mac)));
                self.visit_with_facts(facts, |visitor| visitor.visit_modules_in_tokens(mac));
            }
            Item::Use(_) | Item::Struct(_) | Item::Enum(_) => {}
            _ => self.visit_with_facts(facts, |visitor| visit::visit_item(visitor, item)),
        }
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        self.visit_with_attributes(attributes::get_impl_item_attributes(item), |visitor| {
            visit::visit_impl_item(visitor, item)
        });
    }

    fn visit_trait_item(&mut self, item: &syn::TraitItem) {
        self.visit_with_attributes(attributes::get_trait_item_attributes(item), |visitor| {
            visit::visit_trait_item(visitor, item)
        });
    }

    fn visit_expr(&mut self, expr: &syn::Expr) {
        // A macro in expression position declares no items.
        if !matches!(expr, syn::Expr::Macro(_)) {
            self.visit_with_attributes(syntax::get_expr_attributes(expr), |visitor| visit::visit_expr(visitor, expr));
        }
    }

    fn visit_local(&mut self, local: &syn::Local) {
        self.visit_with_attributes(&local.attrs, |visitor| visit::visit_local(visitor, local));
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        self.visit_with_attributes(&arm.attrs, |visitor| visit::visit_arm(visitor, arm));
    }

    fn visit_field_value(&mut self, field: &syn::FieldValue) {
        self.visit_with_attributes(&field.attrs, |visitor| visitor.visit_expr(&field.expr));
    }

    fn visit_stmt_macro(&mut self, call: &syn::StmtMacro) {
        self.visit_with_attributes(&call.attrs, |visitor| visitor.visit_macro(&call.mac));
    }

    fn visit_signature(&mut self, _: &syn::Signature) {}

    fn visit_attribute(&mut self, _: &Attribute) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        let name = macros::get_macro_name(call);
        if name == "include"
            && let Ok(path) = call.parse_body::<syn::LitStr>()
        {
            self.enclosing.steps.push(PathStep::Include(path.value()));
            self.add_reference(&call.path.segments[0].ident);
            self.enclosing.steps.pop();
            return;
        }
        match macros::parse_contents(call) {
            Some(Contents::Branches(branches)) => {
                for branch in branches {
                    let visit = |visitor: &mut Self| branch.statements.iter().for_each(|item| visitor.visit_stmt(item));
                    self.visit_with_facts(AttributeFacts::from_conditions(branch.conditions.clone()), visit);
                }
            }
            Some(items @ Contents::Wrapped(_)) => {
                self.enclosing.wrappers.push(name);
                items.visit_with(self);
                self.enclosing.wrappers.pop();
            }
            _ => self.visit_modules_in_tokens(call),
        }
    }
}
