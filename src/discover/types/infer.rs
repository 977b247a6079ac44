//! The types of local variables and simple expressions.

use std::collections::HashMap;
use std::sync::Arc;

use syn::visit::Visit;
use syn::{Expr, Ident, Lit, Member, Pat, UnOp};

use super::catalog::{Catalog, Origin, Resolved};
use super::declarations::DeclarationKind;
use super::scope::TypeScope;
use super::signatures::Signature;
use super::ty::{Ty, is_number};
use crate::syntax::{expressions, macros};

/// Limits recursion, which would otherwise make inference quadratic in the length of a method chain.
const MAX_DEPTH: usize = 8;

#[derive(Clone, Default)]
pub struct Local {
    pub ty: Ty,
    /// Declared without a value.
    pub is_deferred: bool,
}

#[derive(Default)]
pub struct Locals {
    by_name: HashMap<Ident, Vec<Local>>,
    order: Vec<Ident>,
}

impl Locals {
    pub fn get_local(&self, expr: &Expr) -> Option<&Local> {
        let Expr::Path(path) = expr else { return None };
        self.by_name.get(path.path.get_ident()?)?.last()
    }

    pub fn get_scope_start(&self) -> usize {
        self.order.len()
    }

    /// Removes the bindings made since [`Self::get_scope_start`] returned `scope_start`.
    pub fn end_scope(&mut self, scope_start: usize) {
        for name in self.order.drain(scope_start..) {
            self.by_name.get_mut(&name).and_then(Vec::pop);
        }
    }

    pub fn define_local(&mut self, name: Ident, local: Local) {
        self.by_name.entry(name.clone()).or_default().push(local);
        self.order.push(name);
    }

    pub fn bind_pattern(&mut self, pattern: &Pat, local: Local, scope: &TypeScope) {
        match pattern {
            Pat::Type(typed) => {
                self.bind_pattern(&typed.pat, Local { ty: scope.convert_type(&typed.ty), ..local }, scope)
            }
            Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                self.define_local(name.ident.clone(), local)
            }
            _ => Binder(self, Local { ty: Ty::Unknown, ..local }).visit_pat(pattern),
        }
    }
}

struct Binder<'a>(&'a mut Locals, Local);

impl Visit<'_> for Binder<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.0.define_local(pattern.ident.clone(), self.1.clone());
        syn::visit::visit_pat_ident(self, pattern);
    }
}

impl<'a> Catalog<'a> {
    pub fn infer_type(&self, expr: &Expr, locals: &Locals, scope: &TypeScope) -> Ty {
        Inference { catalog: self, locals, scope }.infer_expr(expr, 0)
    }

    /// The type on which fields and methods are looked up.
    pub fn dereference_type(&self, ty: &Ty) -> Resolved<'a> {
        let resolved = self.resolve_type(ty.strip_references());
        match (resolved.get_library_name(), resolved.get_arguments()) {
            ("Box" | "Rc" | "Arc" | "Pin" | "Cow", [inner]) => self.resolve_type(inner.strip_references()),
            _ => resolved,
        }
    }

    /// `None` unless the package declares the function, method or constructor that `call` calls.
    pub fn find_callee_signature(&self, call: &Expr, locals: &Locals, scope: &TypeScope) -> Option<&'a Signature> {
        match call {
            Expr::MethodCall(call) => {
                let receiver = self.dereference_type(&self.infer_type(&call.receiver, locals, scope));
                let owner = match (&receiver.origin, &receiver.ty) {
                    (Origin::Declared(_), _) => Some(receiver.name.as_str()),
                    (_, Ty::Unknown | Ty::Bounded(..)) => None,
                    _ => return None,
                };
                self.get_signature(owner, &call.method.to_string())
            }
            Expr::Call(syn::ExprCall { func, .. }) if locals.get_local(func).is_none() => {
                let signature = self.find_path_signature(expressions::get_callee_path(call)?, scope);
                signature.filter(|signature| !signature.has_receiver)
            }
            _ => None,
        }
    }

    /// `None` unless `path` names a function, struct or variant of the package.
    pub fn find_path_signature(&self, path: &syn::Path, scope: &TypeScope) -> Option<&'a Signature> {
        let mut owner = scope.convert_path(path);
        let is_type = |name: &String| name.starts_with(char::is_uppercase);
        let name = match &owner.path[..] {
            [.., parent, _] if is_type(parent) => owner.path.pop()?,
            [.., last] if is_type(last) => String::new(),
            path => {
                return self.get_signature(Some(""), owner.get_name()).filter(|_| self.is_own_path(path, scope.file));
            }
        };
        let owner = self.resolve_type(&scope.resolve_path(owner));
        self.get_signature(Some(&owner.name), &name).filter(|_| matches!(owner.origin, Origin::Declared(_)))
    }

    /// Whether `ty` is known to implement the trait `present` and not the trait `missing`.
    pub fn implements_only(&self, ty: &Ty, present: &str, missing: &str) -> bool {
        let resolved = self.resolve_type(ty.strip_references());
        let has = |name: &str| match (&resolved.origin, &resolved.ty) {
            (Origin::Declared(declaration), _) => self.implements_trait(declaration, name),
            (_, Ty::Bounded(_, bounds)) => bounds.iter().any(|bound| bound.get_name() == name),
            _ => false,
        };
        has(present) && !has(missing)
    }
}

struct Inference<'a> {
    catalog: &'a Catalog<'a>,
    locals: &'a Locals,
    scope: &'a TypeScope,
}

impl Inference<'_> {
    fn infer_expr(&self, expr: &Expr, depth: usize) -> Ty {
        if depth > MAX_DEPTH {
            return Ty::Unknown;
        }
        let inner = |expr: &Expr| self.infer_expr(expr, depth + 1);
        let shared = |to: Ty| Ty::Reference { is_mutable: false, to: Arc::new(to) };
        match expr {
            Expr::Paren(expr) => inner(&expr.expr),
            Expr::Cast(cast) => self.scope.convert_type(&cast.ty),
            Expr::Reference(reference) => shared(inner(&reference.expr)),
            Expr::Lit(literal) => match &literal.lit {
                Lit::Str(_) => shared(Ty::new_standard("str")),
                Lit::Int(number) if !number.suffix().is_empty() => Ty::new_standard(number.suffix()),
                Lit::Int(_) => Ty::new_standard("i32"),
                _ => Ty::Unknown,
            },
            Expr::Path(path) => match (self.locals.get_local(expr), path.path.get_ident()) {
                (Some(local), _) => local.ty.clone(),
                (_, Some(name)) => self.catalog.get_return_type("", &name.to_string()).unwrap_or_default(),
                _ => Ty::Unknown,
            },
            Expr::Unary(unary) => match (unary.op, inner(&unary.expr)) {
                (UnOp::Deref(_), Ty::Reference { to, .. } | Ty::Pointer { to, .. }) => Ty::clone(&to),
                _ => Ty::Unknown,
            },
            Expr::Binary(syn::ExprBinary { left, op: syn::BinOp::Add(_), .. }) => {
                inner(left).strip_references().clone()
            }
            Expr::Field(field) => self.infer_field(&inner(&field.base), &field.member),
            Expr::Struct(literal) => self.scope.resolve_path(self.scope.convert_path(&literal.path)),
            Expr::Try(try_expr) => self.infer_unwrapped(&inner(&try_expr.expr)),
            Expr::Macro(call) => match macros::get_macro_name(&call.mac).as_str() {
                "format" => Ty::new_standard("String"),
                "vec" => Ty::new_standard("Vec"),
                _ => Ty::Unknown,
            },
            Expr::Call(call) => self.infer_call(&call.func),
            Expr::MethodCall(call) => self.infer_method_call(&call.method.to_string(), inner(&call.receiver)),
            _ => Ty::Unknown,
        }
    }

    fn infer_field(&self, of: &Ty, member: &Member) -> Ty {
        let base = self.catalog.dereference_type(of);
        let ty = match (&base.origin, &base.ty, member) {
            (Origin::Declared(declaration), ..) => match (&declaration.kind, member) {
                (DeclarationKind::Struct(fields), Member::Named(name)) => fields.get(&name.to_string()),
                (DeclarationKind::Struct(fields), Member::Unnamed(index)) => fields.get(&index.index.to_string()),
                _ => None,
            },
            (_, Ty::Tuple(parts), Member::Unnamed(index)) => parts.get(index.index as usize),
            _ => None,
        };
        ty.map(|ty| ty.substitute_parameters(base.get_arguments())).unwrap_or_default()
    }

    fn infer_unwrapped(&self, wrapper: &Ty) -> Ty {
        let wrapper = self.catalog.resolve_type(wrapper);
        match (wrapper.get_library_name(), wrapper.get_arguments()) {
            ("Option" | "Result", [content, ..]) => content.clone(),
            _ => Ty::Unknown,
        }
    }

    fn infer_call(&self, function: &Expr) -> Ty {
        let Expr::Path(function) = function else { return Ty::Unknown };
        let mut named = self.scope.convert_path(&function.path);
        let name = named.path.pop().unwrap_or_default();
        if !named.get_name().starts_with(char::is_uppercase) {
            return self.catalog.get_return_type("", &name).filter(|_| named.path.is_empty()).unwrap_or_default();
        }
        let owner = self.catalog.resolve_type(&self.scope.resolve_path(named));
        let is_constructor = matches!(&*name, "new" | "default" | "from" | "now" | "with_capacity" | "from_secs");
        match owner.origin {
            Origin::Declared(_) => self.catalog.get_return_type(&owner.name, &name).unwrap_or_default(),
            _ if is_constructor => owner.ty,
            _ => Ty::Unknown,
        }
    }

    fn infer_method_call(&self, name: &str, receiver: Ty) -> Ty {
        let owner = self.catalog.dereference_type(&receiver);
        if matches!(owner.origin, Origin::Declared(_))
            && let Some(returned) = self.catalog.get_return_type(&owner.name, name)
        {
            return returned;
        }
        match name {
            "len" | "count" => Ty::new_standard("usize"),
            "to_string" => Ty::new_standard("String"),
            "to_owned" if owner.name == "str" => Ty::new_standard("String"),
            "to_vec" => Ty::new_standard("Vec"),
            "as_bytes" | "as_slice" => Ty::Slice(Arc::default()),
            "iter" | "into_iter" | "iter_mut" | "chars" | "bytes" | "lines" | "split" => Ty::new_standard("Iterator"),
            "clone" | "to_owned" => receiver.strip_references().clone(),
            "unwrap" | "expect" => self.infer_unwrapped(&receiver),
            "min" | "max" | "pow" | "abs" if is_number(&owner.name) => owner.ty,
            _ => Ty::Unknown,
        }
    }
}
