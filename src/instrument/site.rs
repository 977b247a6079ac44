//! Mutation sites and functions, as plain data.

use std::ops::Range;

use derive_more::{From, Into};

pub type ByteRange = Range<usize>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct FileIndex(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct SiteIndex(usize);

/// Indexes the functions of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct FunctionIndex(usize);

/// Indexes the `const fn`s, constants and statics of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct DeclarationIndex(usize);

pub type FunctionId = (FileIndex, FunctionIndex);

pub fn contains_range(outer: &ByteRange, inner: &ByteRange) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The mutants that make one kind of change to one syntax node.
#[derive(Clone, Debug)]
pub struct Site {
    pub bytes: ByteRange,
    pub mutants: Vec<usize>,
    /// The inline forms, best first. A function copy is the fallback after the last.
    pub forms: Vec<SwitchForm>,
    /// True in the body of a `const fn` too.
    pub is_run_time: bool,
    /// The enclosing `const fn`, constant or static, which must be deferred to run time to read a switch.
    pub declaration: Option<DeclarationIndex>,
    /// The innermost enclosing function.
    pub function: Option<FunctionIndex>,
    pub probe: Probe,
    /// The switch adds a control-flow edge, which can cause a borrow error anywhere in the function.
    pub adds_control_flow: bool,
    /// The patch may make a `const fn` invalid, which the function no longer shows once it is deferred.
    pub needs_const_check: bool,
    /// The name of the macro whose transcriber contains the site.
    pub macro_name: Option<String>,
    /// The patch removes a use of that macro's arguments.
    pub removes_metavariable: bool,
    /// No switch is equivalent to the patch.
    pub needs_rebuild: bool,
}

/// Where the hits of a function copy are counted: before the first point at which it can differ from the original.
#[derive(Clone, Debug)]
pub enum Probe {
    FunctionEntry,
    BeforeStatement(ByteRange),
    /// The expression must be a temporary scope, so that added braces change no drop order.
    AroundExpression(ByteRange),
}

#[derive(Clone, Debug)]
pub enum SwitchForm {
    /// An early return.
    Body,
    /// Evaluates both operands once, then applies the selected operator.
    Binary {
        operator: ByteRange,
        left: OperandBinding,
        right: OperandBinding,
        /// The type of the right operand is not inferred from the original operator.
        is_right_resolved: bool,
    },
    Logic {
        operator: ByteRange,
    },
    Unary {
        operator: ByteRange,
    },
    Condition,
    /// Selects a value. The original expression must leave no temporary.
    Value {
        /// The context alone determines the type.
        has_expected_type: bool,
    },
    /// Selects between the enclosing expression at `bytes` and patched copies of it.
    ExpressionCopy {
        bytes: ByteRange,
        is_unit: bool,
    },
    /// Evaluates the receiver once, then calls the selected method.
    Method {
        receiver_end: usize,
        binding: OperandBinding,
    },
    /// A range that is only used as an iterator or as the receiver of `contains`.
    IteratedRange {
        operator: ByteRange,
    },
    /// A range that indexes a slice or a string.
    IndexRange {
        operator: ByteRange,
    },
    Statement {
        /// The offset after its attributes, so that a `cfg` attribute covers the switch.
        start: usize,
    },
    /// Evaluates the call, then applies the `?` unless the switch is on.
    Try {
        operator: ByteRange,
    },
    Arm {
        /// The guard expression, or the empty range before the arrow.
        guard: ByteRange,
        kind: GuardKind,
    },
    /// The site has no switch of its own: a deferred constant selects among its variants.
    ConstVariant,
}

/// How an operand is bound while the switch is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandBinding {
    Move,
    SharedBorrow,
    MutableBorrow,
    Copy,
    Iterator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardKind {
    Absent,
    Boolean,
    LetChain,
}

#[derive(Clone, Debug)]
pub struct Function {
    /// From the signature to the closing brace.
    pub bytes: ByteRange,
    /// Between the braces, after any inner attributes.
    pub body: ByteRange,
    pub return_kind: ReturnKind,
    /// The body declares items, which must not be in scope for the code inserted before it.
    pub has_items: bool,
    /// The body can be duplicated on a single line.
    pub is_copyable: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReturnKind {
    Concrete,
    /// `impl Iterator` with no `return` expression, so that every result can be wrapped in one type.
    OpaqueIterator,
    /// Any other type that contains `impl`.
    Opaque,
}
