//! The context of a syntax node.

use crate::instrument::site::{ByteRange, DeclarationIndex, FunctionIndex, Probe};

/// Applies to a node and all its descendants.
#[derive(Clone, Default)]
pub struct Scope {
    pub is_run_time: bool,
    pub function: Option<FunctionIndex>,
    /// The enclosing `const fn`.
    pub const_function: Option<DeclarationIndex>,
    /// The constant or static whose initializer evaluates the node.
    pub const_value: Option<DeclarationIndex>,
    /// The self type of the enclosing `impl`.
    pub owner: Option<String>,
    /// The node is instantiated for each set of generic arguments.
    pub is_generic: bool,
    pub probe: Option<Probe>,
    /// The enclosing closures and `async` blocks, outermost first.
    pub closures: Vec<Closure>,
    /// The enclosing borrow of a constant expression, which the compiler may promote to `'static`.
    pub promoted_borrow: Option<ByteRange>,
    pub is_unsafe: bool,
}

#[derive(Clone)]
pub struct Closure {
    pub bytes: ByteRange,
    pub is_move: bool,
    /// The probe of the expression that creates the closure.
    pub probe: Option<Probe>,
}

/// Applies to one expression.
#[derive(Clone, Default)]
pub struct ExprContext {
    /// Nothing observable happens between the end of the expression and the drop of its temporaries.
    pub is_temporary_scope: bool,
    /// The enclosing cast or negation from which a literal takes its type or its sign.
    pub literal_parent: Option<ByteRange>,
    pub role: Role,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Other,
    Returned,
    /// The context determines the type, as for a statement or the result of a function.
    ExpectedType,
    Iterated,
    /// An index operand. Holds the borrow of the indexed place, if that borrow can be copied.
    Index(Option<ByteRange>),
    /// The operand of this borrow expression.
    Borrowed(ByteRange),
}

impl ExprContext {
    pub fn new_temporary_scope(role: Role) -> Self {
        Self { is_temporary_scope: true, literal_parent: None, role }
    }

    pub fn with_role(role: Role) -> Self {
        Self { role, ..Self::default() }
    }
}
