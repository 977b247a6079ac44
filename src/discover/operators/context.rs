//! The input and output types of a mutation operator.

use std::ops::Range;

use syn::{Expr, Token};

use crate::discover::patch::Patch;
use crate::discover::types::{Locals, Ty, TypeScope, Values};
use crate::model::mutant::Change;
use crate::syntax::Offsets;

/// The literals of a longer array or macro call in a function are treated as data, and not mutated.
pub const MAX_MUTATED_LIST_LENGTH: usize = 8;

/// A syntax node that an operator may mutate. Where two nodes give the same patch, the outer one is kept.
pub enum Node<'a> {
    Body(&'a syn::Signature, &'a syn::Block),
    Expr(&'a Expr, ExprContext<'a>),
    /// It is also visited as a [`Node::Expr`].
    Condition(&'a Expr, ConditionKind),
    Statement {
        statement: &'a syn::Stmt,
        is_unit: bool,
    },
    Arm {
        arm: &'a syn::Arm,
        /// A later arm that matches anything.
        fallback: Option<&'a syn::Arm>,
        /// The type of the match is inferred from this arm alone.
        gives_type: bool,
    },
    Field {
        literal: &'a syn::ExprStruct,
        field: &'a syn::FieldValue,
        comma: Option<&'a Token![,]>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ConditionKind {
    If,
    While,
    Guard,
}

/// The syntactic context of an expression.
#[derive(Clone, Copy, Default)]
pub struct ExprContext<'a> {
    pub parent: Option<&'a Expr>,
    /// The parent, looking through parentheses.
    pub consumer: Option<&'a Expr>,
    /// Its value must be `()`.
    pub is_unit: bool,
    /// It is the value of a `let` that names no type.
    pub is_inferred: bool,
}

impl<'a> ExprContext<'a> {
    /// The context of the operands of `parent`, whose own context is `outer`.
    pub fn for_operands(parent: &'a Expr, outer: Self) -> Self {
        let consumer = if matches!(parent, Expr::Paren(_)) { outer.consumer } else { Some(parent) };
        Self { parent: Some(parent), consumer, ..Self::default() }
    }
}

/// What is known at a node.
pub struct Context<'a> {
    pub text: &'a str,
    pub offsets: &'a Offsets,
    pub values: Values<'a>,
    pub scope: TypeScope,
    pub locals: Locals,
    pub frame: Frame,
}

/// The innermost function, closure or initialiser.
#[derive(Default)]
pub struct Frame {
    pub returns: Ty,
    pub is_const: bool,
    /// It is evaluated at compile time, so an infinite loop in it hangs the build.
    pub is_initializer: bool,
    /// It initializes an unsigned constant, where underflow is a build error.
    pub is_unsigned_const: bool,
    /// Where a function's last statement starts.
    pub last_statement: Option<usize>,
    pub data: DataKind,
    pub loops: Vec<Loop>,
}

/// Whether the code is a data table, whose literals would give redundant mutants.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum DataKind {
    #[default]
    Code,
    /// A long array in a function: no literal is mutated.
    List,
    /// A constant that is not a scalar: no literal is mutated.
    Compound,
    /// An array in such a constant: no operator either.
    Table,
}

/// A loop or labelled block.
pub struct Loop {
    pub label: Option<syn::Lifetime>,
    pub may_continue: bool,
    /// A `break` with no value leaves its type as it is.
    pub may_end: bool,
}

pub struct Proposal {
    pub site: Range<usize>,
    pub change: Change,
    pub patch: Patch,
    /// The description, without the function's name.
    pub summary: String,
    pub concerns_error: bool,
    /// As in `Mutant::constant_condition`.
    pub constant_condition: Option<bool>,
}

impl<'a> Context<'a> {
    pub fn infer_type(&self, expr: &Expr) -> Ty {
        self.values.catalog.infer_type(expr, &self.locals, &self.scope)
    }

    /// The name of the expression's type, behind any references, unless the package declares it.
    pub fn infer_library_type_name(&self, expr: &Expr) -> String {
        self.values.catalog.dereference_type(&self.infer_type(expr)).get_library_name().to_owned()
    }

    /// For small nodes only, because `Spanned::span` takes time linear in the size of `node`.
    pub fn get_node_text(&self, node: &impl syn::spanned::Spanned) -> &'a str {
        &self.text[self.offsets.get_range(node.span())]
    }

    pub fn get_expr_text(&self, expr: &Expr) -> &'a str {
        &self.text[self.offsets.get_expr_range(expr)]
    }

    /// Proposes to replace `bytes` with `new`.
    pub fn propose_edit(
        &self,
        site: Range<usize>,
        change: Change,
        bytes: Range<usize>,
        new: &str,
        summary: String,
    ) -> Proposal {
        let patch = Patch::new(self.text, bytes, new);
        Proposal { site, change, patch, summary, concerns_error: false, constant_condition: None }
    }

    pub fn propose_replacement(&self, expr: &Expr, value: &str, summary: String) -> Proposal {
        let site = self.offsets.get_expr_range(expr);
        self.propose_edit(site.clone(), Change::Value(value.to_owned()), site, value, summary)
    }

    pub fn propose_deletion(&self, site: Range<usize>, change: Change, summary: String) -> Proposal {
        self.propose_edit(site.clone(), change, site, "", summary)
    }
}
