//! Properties of expressions and types that follow from their syntax alone.

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Type, UnOp};

use crate::syntax::expressions::strip_parentheses;
use crate::syntax::macro_rules::METAVARIABLE_PREFIX;

pub const PRIMITIVE_TYPES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char";

/// Standard methods whose results have no destructor.
const DROPLESS_METHODS: &str = "len iter iter_mut chars bytes char_indices trim first last get min max abs pow count keys values enumerate rev copied";
const DROPLESS_PREFIXES: &[&str] = &["as_", "is_", "checked_", "wrapping_", "saturating_", "trim_", "unsigned_"];

/// Whether `name` is one of the whitespace-separated `names`.
pub fn is_listed(names: &str, name: &str) -> bool {
    names.split_ascii_whitespace().any(|listed| listed == name)
}

pub fn get_last_segment(path: &syn::Path) -> String {
    path.segments.last().map(|segment| segment.ident.to_string()).unwrap_or_default()
}

/// Returns the segment before the last, such as `Vec` in `std::vec::Vec::new`.
pub fn get_qualifier(path: &syn::Path) -> Option<String> {
    path.segments.iter().rev().nth(1).map(|segment| segment.ident.to_string())
}

pub fn is_capitalized(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Whether `name` follows the naming convention of constants and statics.
pub fn is_constant_name(name: &str) -> bool {
    is_capitalized(name) && !name.contains(char::is_lowercase)
}

pub fn is_type_name(name: &str) -> bool {
    is_capitalized(name) || is_listed(PRIMITIVE_TYPES, name)
}

fn is_capitalized_path(expr: &Expr) -> bool {
    matches!(expr, Expr::Path(path) if is_capitalized(&get_last_segment(&path.path)))
}

pub fn is_constructor_call(call: &syn::ExprCall) -> bool {
    is_capitalized_path(&call.func)
}

pub fn is_lazy_operator(operator: &BinOp) -> bool {
    matches!(operator, BinOp::And(_) | BinOp::Or(_))
}

pub fn is_comparison_operator(operator: &BinOp) -> bool {
    matches!(operator, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Lt(_) | BinOp::Le(_) | BinOp::Gt(_) | BinOp::Ge(_))
}

pub fn is_compound_assignment(operator: &BinOp) -> bool {
    use BinOp::*;
    matches!(operator, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_))
        || matches!(operator, BitXorAssign(_) | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_))
}

/// Whether `expr` is a literal, possibly under `-`, `!` and parentheses.
pub fn is_literal(expr: &Expr) -> bool {
    match strip_parentheses(expr) {
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && is_literal(&unary.expr),
        expr => matches!(expr, Expr::Lit(_)),
    }
}

pub fn is_place_expression(expr: &Expr) -> bool {
    match strip_parentheses(expr) {
        Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => true,
        expr => matches!(expr, Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. })),
    }
}

/// Whether a borrow of `expr` may be promoted to `'static`.
pub fn is_promotable(expr: &Expr) -> bool {
    match expr {
        Expr::Lit(_) => true,
        Expr::Path(_) => is_capitalized_path(expr),
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Unary(syn::ExprUnary { expr, .. })
        | Expr::Cast(syn::ExprCast { expr, .. })
        | Expr::Reference(syn::ExprReference { expr, .. })
        | Expr::Repeat(syn::ExprRepeat { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. }) => is_promotable(expr),
        Expr::Index(index) => is_promotable(&index.expr) && is_promotable(&index.index),
        Expr::Binary(binary) => is_promotable(&binary.right) && is_promotable(&binary.left),
        Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. }) => {
            elems.iter().all(is_promotable)
        }
        Expr::Range(range) => range.start.iter().chain(&range.end).all(|end| is_promotable(end)),
        Expr::Call(call) => is_constructor_call(call) && call.args.iter().all(is_promotable),
        Expr::Struct(literal) => {
            literal.fields.iter().map(|field| &field.expr).chain(literal.rest.as_deref()).all(is_promotable)
        }
        _ => false,
    }
}

/// Whether evaluating `expr` may leave a temporary with a destructor alive until the end of the statement.
pub fn creates_temporaries(expr: &Expr) -> bool {
    let mut finder = TemporaryFinder { is_found: false };
    finder.visit_expr(expr);
    finder.is_found
}

struct TemporaryFinder {
    is_found: bool,
}

impl TemporaryFinder {
    /// A value expression in a place context is stored in a temporary.
    fn check_place_context(&mut self, expr: &Expr) {
        self.is_found |= match strip_parentheses(expr) {
            Expr::MethodCall(call) => {
                let name = call.method.to_string();
                !is_listed(DROPLESS_METHODS, &name) && !DROPLESS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            }
            Expr::Lit(_) | Expr::Cast(_) | Expr::Range(_) | Expr::Reference(_) => false,
            Expr::Binary(binary) => !is_literal(&binary.right) && !is_literal(&binary.left),
            expr => !is_place_expression(expr),
        };
    }
}

impl Visit<'_> for TemporaryFinder {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            _ if self.is_found => return,
            Expr::Closure(_) | Expr::Async(_) => return,
            // A metavariable can stand for any expression.
            Expr::Path(path) => self.is_found = get_last_segment(&path.path).starts_with(METAVARIABLE_PREFIX),
            Expr::Macro(call) => self.is_found = !call.mac.tokens.is_empty(),
            Expr::MethodCall(syn::ExprMethodCall { receiver: place, .. })
            | Expr::Field(syn::ExprField { base: place, .. })
            | Expr::Index(syn::ExprIndex { expr: place, .. })
            | Expr::Reference(syn::ExprReference { expr: place, .. })
            | Expr::Match(syn::ExprMatch { expr: place, .. })
            | Expr::Let(syn::ExprLet { expr: place, .. })
            | Expr::Struct(syn::ExprStruct { rest: Some(place), .. })
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: place, .. }) => self.check_place_context(place),
            Expr::Binary(binary) if is_comparison_operator(&binary.op) => {
                self.check_place_context(&binary.left);
                self.check_place_context(&binary.right);
            }
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}

/// Whether `predicate` holds for `expr` or for any expression inside it.
pub fn contains_expression(expr: &Expr, predicate: fn(&Expr) -> bool) -> bool {
    struct Finder(fn(&Expr) -> bool, bool);
    impl Visit<'_> for Finder {
        fn visit_expr(&mut self, expr: &Expr) {
            self.1 = self.1 || self.0(expr);
            if !self.1 {
                visit::visit_expr(self, expr);
            }
        }
    }
    let mut finder = Finder(predicate, false);
    finder.visit_expr(expr);
    finder.1
}

/// Whether `predicate` holds for `ty` or for any type inside it.
pub fn contains_type(ty: &Type, predicate: &dyn Fn(&Type) -> bool) -> bool {
    struct Finder<'a>(&'a dyn Fn(&Type) -> bool, bool);
    impl Visit<'_> for Finder<'_> {
        fn visit_type(&mut self, ty: &Type) {
            self.1 |= self.0(ty);
            visit::visit_type(self, ty);
        }
    }
    let mut finder = Finder(predicate, false);
    finder.visit_type(ty);
    finder.1
}

pub fn has_return(body: &syn::Block) -> bool {
    struct Finder(bool);
    impl Visit<'_> for Finder {
        fn visit_item(&mut self, _: &syn::Item) {}

        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Return(_) => self.0 = true,
                Expr::Closure(_) | Expr::Async(_) => {}
                _ => visit::visit_expr(self, expr),
            }
        }
    }
    let mut finder = Finder(false);
    finder.visit_block(body);
    finder.0
}

/// Whether `ty` is a reference, a pointer or a primitive, none of which has a destructor.
pub fn is_dropless_type(ty: &Type) -> bool {
    match ty {
        Type::Path(path) => path.path.get_ident().is_some_and(|name| is_listed(PRIMITIVE_TYPES, &name.to_string())),
        _ => matches!(ty, Type::Reference(_) | Type::Ptr(_)),
    }
}

/// Whether `ty` is `impl Iterator` with only bounds that the runtime's `Either` forwards.
pub fn is_opaque_iterator(ty: &Type) -> bool {
    let Type::ImplTrait(opaque) = ty else { return false };
    let traits = opaque.bounds.iter().filter_map(|bound| match bound {
        syn::TypeParamBound::Trait(bound) => Some(get_last_segment(&bound.path)),
        _ => None,
    });
    let (iterators, others): (Vec<_>, Vec<_>) =
        traits.partition(|name| is_listed("Iterator DoubleEndedIterator ExactSizeIterator FusedIterator", name));
    !iterators.is_empty()
        && others.iter().all(|name| is_listed("Clone Debug Send Sync", name))
        && !contains_type(ty, &|inner| matches!(inner, Type::ImplTrait(_)) && !std::ptr::eq(inner, ty))
}

/// Returns the identifiers in macro `tokens`, including those that string literals capture as format arguments.
pub fn list_macro_identifiers(tokens: TokenStream) -> Vec<(String, proc_macro2::Span)> {
    let list_in_token = |token| match token {
        TokenTree::Group(group) => list_macro_identifiers(group.stream()),
        TokenTree::Ident(ident) => vec![(ident.to_string(), ident.span())],
        TokenTree::Literal(literal) => {
            list_format_captures(&literal.to_string()).map(|name| (name.to_owned(), literal.span())).collect()
        }
        TokenTree::Punct(_) => Vec::new(),
    };
    tokens.into_iter().flat_map(list_in_token).collect()
}

/// Returns the names in the placeholders of a format string, such as `value` and `width` in `{value:width$}`.
pub fn list_format_captures(format: &str) -> impl Iterator<Item = &str> {
    let placeholders = format.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0));
    placeholders.flat_map(|placeholder| placeholder.split([':', '.', '$', '<', '>', '^'])).filter(|it| !it.is_empty())
}
