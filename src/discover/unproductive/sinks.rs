//! Finds the code whose only effect is on a sink: a log message, an assertion or a capacity.
//!
//! Such code is *inert*. A statement is inert if it is a sink, if it is a branch or a loop with a pure head and inert
//! contents, or if it gives a pure value to a variable that only inert code uses.

use std::collections::HashMap;
use std::ops::Range;

use syn::visit::{self, Visit};
use syn::{Block, Expr, Macro, Pat, Stmt};

use crate::discover::patch;
use crate::discover::types::Catalog;
use crate::model::mutant::UnproductiveRule;
use crate::syntax::effects::{has_visible_effect, is_pure};
use crate::syntax::tokens::{self, Kind};
use crate::syntax::{Offsets, Parsed, expressions, macros};

/// Their capacity does not limit what they hold.
#[rustfmt::skip]
const GROWABLE_TYPES: &[&str] = &[
    "BinaryHeap", "BufReader", "BufWriter", "HashMap", "HashSet", "IndexMap", "IndexSet", "OsString", "PathBuf",
    "SmallVec", "String", "Vec", "VecDeque",
];

pub type InertRange = (Range<usize>, UnproductiveRule);

/// `is_used_elsewhere` returns whether another file of the package contains a name.
pub fn find_inert_ranges(
    text: &str,
    parsed: &Parsed,
    catalog: &Catalog<'_>,
    is_used_elsewhere: impl Fn(&str) -> bool,
) -> Vec<InertRange> {
    let file = FileFacts {
        text,
        offsets: &parsed.offsets,
        catalog,
        reads_capacity: text.contains(".capacity()") || text.contains("spare_capacity"),
        inert_functions: HashMap::new(),
    };
    let mut visitor = FileVisitor { file, ranges: Vec::new(), constants: Vec::new() };
    visitor.visit_file(&parsed.file);
    // The first pass has found the functions whose calls are sinks.
    if !visitor.file.inert_functions.is_empty() {
        (visitor.ranges, visitor.constants) = Default::default();
        visitor.visit_file(&parsed.file);
    }
    let FileVisitor { mut ranges, constants, .. } = visitor;
    if !ranges.is_empty() && !constants.is_empty() {
        let occurrences = index_names(text, 0..text.len());
        let inert_constants = constants.into_iter().filter_map(|(name, bytes)| {
            let uses = occurrences.get(name.as_str())?.iter().filter(|offset| !bytes.contains(offset));
            let rules: Vec<_> = uses.map(|&offset| find_rule(&ranges, offset)).collect::<Option<_>>()?;
            Some((bytes, *rules.first()?)).filter(|_| !is_used_elsewhere(&name))
        });
        ranges.extend(Vec::from_iter(inert_constants));
    }
    ranges
}

fn find_rule(ranges: &[InertRange], offset: usize) -> Option<UnproductiveRule> {
    ranges.iter().find(|(bytes, _)| bytes.contains(&offset)).map(|(_, rule)| *rule)
}

/// The offsets of the tokens in `bytes` that contain each name, as an identifier or in a format string.
fn index_names(text: &str, bytes: Range<usize>) -> HashMap<&str, Vec<usize>> {
    let mut occurrences: HashMap<&str, Vec<usize>> = HashMap::new();
    for token in tokens::tokenize_from(&text[..bytes.end], bytes.start) {
        if token.kind == Kind::Word || token.kind == Kind::Literal && token.text.contains('{') {
            let names = token.text.split(|character: char| !character.is_alphanumeric() && character != '_');
            names.for_each(|name| occurrences.entry(name).or_default().push(token.start));
        }
    }
    occurrences
}

struct FileFacts<'a> {
    text: &'a str,
    offsets: &'a Offsets,
    catalog: &'a Catalog<'a>,
    reads_capacity: bool,
    inert_functions: HashMap<String, UnproductiveRule>,
}

struct FileVisitor<'a> {
    file: FileFacts<'a>,
    ranges: Vec<InertRange>,
    /// The name and range of each constant that other crates cannot use.
    constants: Vec<(String, Range<usize>)>,
}

impl FileVisitor<'_> {
    fn analyze_function(&mut self, signature: &syn::Signature, body: &Block, is_public: bool) {
        let bytes = self.file.offsets.get_block_range(body);
        let mut analysis = BodyAnalysis {
            file: &self.file,
            // Unsafe code can write to reserved memory.
            is_capacity_observable: self.file.reads_capacity || self.file.text[bytes.clone()].contains("unsafe"),
            allows_assert: false,
            variables: HashMap::new(),
            declared_names: Vec::new(),
            ranges: Vec::new(),
        };
        analysis.find_ranges(body, &bytes);
        if signature.output == syn::ReturnType::Default {
            let (name, rule) = (signature.ident.to_string(), analysis.classify_block(body).flatten());
            // An `assert!` in a public function is a documented panic, which a test can expect.
            analysis.allows_assert = !is_public;
            self.ranges.extend(analysis.classify_block(body).flatten().map(|rule| (bytes, rule)));
            self.ranges.append(&mut analysis.ranges);
            let is_unique = self.file.catalog.count_functions(&name) == 1;
            self.file.inert_functions.extend(rule.filter(|_| is_unique).map(|rule| (name, rule)));
        } else {
            self.ranges.append(&mut analysis.ranges);
        }
    }

    fn add_constant(&mut self, visibility: &syn::Visibility, name: &syn::Ident, value: &Expr) {
        if !matches!(visibility, syn::Visibility::Public(_)) {
            let offsets = self.file.offsets;
            self.constants.push((name.to_string(), offsets.get_start(name.span())..offsets.get_expr_range(value).end));
        }
    }
}

impl Visit<'_> for FileVisitor<'_> {
    fn visit_item_fn(&mut self, item: &syn::ItemFn) {
        self.analyze_function(&item.sig, &item.block, item.vis != syn::Visibility::Inherited);
        visit::visit_item_fn(self, item);
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        for item in &block.items {
            match item {
                syn::ImplItem::Fn(function) => {
                    let is_public = block.trait_.is_some() || function.vis != syn::Visibility::Inherited;
                    self.analyze_function(&function.sig, &function.block, is_public);
                }
                syn::ImplItem::Const(constant) if block.trait_.is_none() => {
                    self.add_constant(&constant.vis, &constant.ident, &constant.expr);
                }
                _ => {}
            }
            self.visit_impl_item(item);
        }
    }

    fn visit_trait_item_fn(&mut self, item: &syn::TraitItemFn) {
        item.default.iter().for_each(|body| self.analyze_function(&item.sig, body, true));
    }

    fn visit_item_const(&mut self, item: &syn::ItemConst) {
        self.add_constant(&item.vis, &item.ident, &item.expr);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        let is_logging = |name: &syn::Ident| self.file.catalog.get_macro_facts(&name.to_string()).is_logging;
        if item.ident.as_ref().is_some_and(is_logging) {
            self.ranges
                .push((self.file.offsets.get_range(item.mac.delimiter.span().join()), UnproductiveRule::Logging));
        }
        macros::visit_macro_code(&item.mac, self);
    }
}

/// `None` if the code is not inert; `Some(None)` if it does nothing at all.
type Classification = Option<Option<UnproductiveRule>>;

fn combine_classifications(mut parts: impl Iterator<Item = Classification>) -> Classification {
    parts.try_fold(None, |rule, part| Some(rule.or(part?)))
}

struct BodyAnalysis<'a> {
    file: &'a FileFacts<'a>,
    is_capacity_observable: bool,
    allows_assert: bool,
    /// The variables that only inert code is assumed to use. All variables with one name count as one.
    variables: HashMap<String, UnproductiveRule>,
    declared_names: Vec<String>,
    ranges: Vec<InertRange>,
}

impl BodyAnalysis<'_> {
    /// Starts from all variables, and removes those with another use until none is left to remove.
    fn find_ranges(&mut self, body: &Block, bytes: &Range<usize>) {
        self.visit_block(body);
        let Some(&(_, first_rule)) = self.ranges.first() else { return };
        let occurrences = index_names(self.file.text, bytes.clone());
        let list_uses = |name: &str| occurrences.get(name).into_iter().flatten().copied();
        for name in std::mem::take(&mut self.declared_names) {
            let rule = list_uses(&name).find_map(|offset| find_rule(&self.ranges, offset));
            self.variables.insert(name, rule.unwrap_or(first_rule));
        }
        let mut previous_count = 0;
        while previous_count != self.variables.len() {
            previous_count = self.variables.len();
            self.ranges.clear();
            self.visit_block(body);
            self.variables.retain(|name, _| list_uses(name).all(|offset| find_rule(&self.ranges, offset).is_some()));
        }
    }

    fn classify_block(&self, block: &Block) -> Classification {
        combine_classifications(block.stmts.iter().map(|statement| self.classify_statement(statement)))
    }

    fn classify_statement(&self, statement: &Stmt) -> Classification {
        match statement {
            Stmt::Expr(expr, _) => self.classify_expr(expr),
            Stmt::Macro(call) => self.classify_macro(&call.mac).map(Some),
            Stmt::Local(local) => {
                let rule = self.variables.get(&get_declared_name(local)?)?;
                local.init.iter().all(|init| is_pure(&init.expr)).then_some(Some(*rule))
            }
            Stmt::Item(_) => None,
        }
    }

    /// An inert expression has the type `()`.
    fn classify_expr(&self, expr: &Expr) -> Classification {
        let (head, rule) = match expr {
            Expr::Tuple(tuple) if tuple.elems.is_empty() => return Some(None),
            Expr::Block(inner) => return self.classify_block(&inner.block),
            Expr::Macro(call) => return self.classify_macro(&call.mac).map(Some),
            Expr::Call(_) | Expr::MethodCall(_) => return self.classify_call(expr).map(Some),
            Expr::Assign(assignment) => (&assignment.right, Some(self.get_variable_rule(&assignment.left)?)),
            Expr::Binary(binary) if patch::is_assignment(&binary.op) => {
                (&binary.right, Some(self.get_variable_rule(&binary.left)?))
            }
            Expr::ForLoop(for_loop) => {
                // Iterating over anything else can run the code of an iterator.
                let is_collection = matches!(*for_loop.expr, Expr::Reference(_) | Expr::Range(_) | Expr::MethodCall(_));
                (&for_loop.expr, self.classify_block(&for_loop.body).filter(|_| is_collection)?)
            }
            Expr::If(if_expr) => {
                let rule = self.classify_block(&if_expr.then_branch)?;
                let else_rule = if_expr.else_branch.as_ref().map_or(Some(None), |(_, it)| self.classify_expr(it))?;
                (&if_expr.cond, rule.or(else_rule))
            }
            Expr::Match(match_expr) => {
                let classify_arm = |arm: &syn::Arm| {
                    self.classify_expr(&arm.body).filter(|_| arm.guard.iter().all(|(_, guard)| is_pure(guard)))
                };
                (&match_expr.expr, combine_classifications(match_expr.arms.iter().map(classify_arm))?)
            }
            _ => return None,
        };
        is_pure(head).then_some(rule)
    }

    fn get_variable_rule(&self, target: &Expr) -> Option<UnproductiveRule> {
        let Expr::Path(path) = target else { return None };
        self.variables.get(&path.path.get_ident()?.to_string()).copied()
    }

    fn classify_macro(&self, call: &Macro) -> Option<UnproductiveRule> {
        let rule = match &*macros::get_macro_name(call) {
            "debug_assert" | "debug_assert_eq" | "debug_assert_ne" => UnproductiveRule::Assertion,
            "assert" | "assert_eq" | "assert_ne" if self.allows_assert => {
                return macros::parse_embedded_expressions(call)
                    .iter()
                    .all(is_pure)
                    .then_some(UnproductiveRule::Assertion);
            }
            name if self.file.catalog.get_macro_facts(name).is_logging => UnproductiveRule::Logging,
            _ => return None,
        };
        (!has_visible_effect(call)).then_some(rule)
    }

    fn classify_call(&self, call: &Expr) -> Option<UnproductiveRule> {
        let name = expressions::get_callee_name(call)?.to_string();
        let is_own_call = match call {
            Expr::MethodCall(call) => matches!(&*call.receiver, Expr::Path(it) if it.path.is_ident("self")),
            _ => expressions::get_callee_path(call)
                .is_some_and(|it| it.segments.len() == 1 || it.segments[0].ident == "Self"),
        };
        let rule = match self.file.inert_functions.get(&name) {
            Some(rule) if is_own_call => *rule,
            // `try_reserve` has a result, and the package's own `reserve` can have any effect.
            _ if name.starts_with("try_") || self.file.catalog.has_function(&name) => return None,
            _ if matches!(call, Expr::MethodCall(_)) && expressions::is_capacity_hint(call) => {
                Some(UnproductiveRule::Capacity).filter(|_| !self.is_capacity_observable)?
            }
            _ => return None,
        };
        match call {
            Expr::MethodCall(call) => is_pure(&call.receiver) && call.args.iter().all(is_pure),
            Expr::Call(call) => call.args.iter().all(is_pure),
            _ => false,
        }
        .then_some(rule)
    }

    /// The `n` of `Vec::with_capacity(n)`.
    fn get_initial_capacity<'a>(&self, expr: &'a Expr) -> Option<&'a Expr> {
        let Expr::Call(call) = expr else { return None };
        let owner = expressions::get_callee_path(expr)?.segments.iter().nth_back(1)?;
        let is_hint = expressions::is_capacity_hint(expr) && GROWABLE_TYPES.iter().any(|name| owner.ident == name);
        call.args.first().filter(|capacity| is_hint && !self.is_capacity_observable && is_pure(capacity))
    }
}

fn get_declared_name(local: &syn::Local) -> Option<String> {
    let pattern = if let Pat::Type(typed) = &local.pat { &*typed.pat } else { &local.pat };
    let Pat::Ident(binding) = pattern else { return None };
    Some(binding.ident.to_string())
}

impl Visit<'_> for BodyAnalysis<'_> {
    fn visit_stmt(&mut self, statement: &Stmt) {
        if let Stmt::Local(local) = statement {
            self.declared_names.extend(get_declared_name(local));
        }
        match self.classify_statement(statement).flatten() {
            Some(rule) => self.ranges.push((self.file.offsets.get_statement_range(statement), rule)),
            None => visit::visit_stmt(self, statement),
        }
    }

    fn visit_arm(&mut self, arm: &syn::Arm) {
        match self.classify_expr(&arm.body).flatten() {
            Some(rule) => self.ranges.push((self.file.offsets.get_expr_range(&arm.body), rule)),
            None => visit::visit_arm(self, arm),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        if let Some(capacity) = self.get_initial_capacity(expr) {
            self.ranges.push((self.file.offsets.get_expr_range(capacity), UnproductiveRule::Capacity));
        }
        visit::visit_expr(self, expr);
    }

    fn visit_item(&mut self, _: &syn::Item) {}
}
