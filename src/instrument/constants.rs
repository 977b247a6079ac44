//! The compile-time declarations of one file and its references to such declarations, as plain data.

use derive_more::{From, Into};
use typed_index_collections::TiVec;

use super::site::{ByteRange, DeclarationIndex};

/// Indexes the distinct symbols that all files declare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
pub struct SymbolIndex(usize);

#[derive(Clone, Default)]
pub struct FileConstants {
    pub declarations: TiVec<DeclarationIndex, Declaration>,
    pub references: Vec<Reference>,
    pub loops: Vec<Loop>,
    /// The names at the leaves of `use` trees.
    pub imports: Vec<ByteRange>,
}

/// Modules are not resolved: all declarations with equal symbols are treated as one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// The self type of the enclosing `impl`.
    pub owner: Option<String>,
    pub name: String,
}

/// A `const fn`, constant or static.
#[derive(Clone)]
pub struct Declaration {
    pub symbol: Symbol,
    pub kind: DeclarationKind,
    /// From the visibility to the end, without attributes.
    pub bytes: ByteRange,
    pub name: ByteRange,
    /// The source text of its `cfg` attributes.
    pub cfg_attributes: String,
    /// A renamed single-line copy is equivalent to it.
    pub is_copyable: bool,
}

#[derive(Clone)]
pub enum DeclarationKind {
    Function {
        const_keyword: ByteRange,
        has_receiver: bool,
    },
    /// With `is_place`, it is a static or an array, whose uses should not copy it.
    Value {
        type_bytes: ByteRange,
        is_place: bool,
    },
}

#[derive(Clone)]
pub struct Reference {
    pub symbol: Symbol,
    pub kind: ReferenceKind,
    pub context: EvaluationContext,
    /// The whole path.
    pub bytes: ByteRange,
    pub name: ByteRange,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReferenceKind {
    /// A path to a constant or static. With `is_place`, it is borrowed or indexed.
    Value { is_place: bool },
    /// A call whose path, or `self` receiver, determines the symbol.
    Call(CalleeOrigin),
    /// A method call on a receiver of unknown type.
    MethodCall(CalleeOrigin),
    /// A name in tokens that are not parsed. It may be any constant or static of that name.
    UnparsedValue,
    /// A name in a `compile_fail` doctest. It may be any declaration of that name.
    CompileFailDoctest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CalleeOrigin {
    StandardLibrary,
    /// In the analyzed files, if they declare the symbol.
    Local,
    External,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EvaluationContext {
    RunTime,
    /// The body or initializer of this declaration.
    Declaration(DeclarationIndex),
    /// Compile-time code that cannot be deferred, such as a type or a pattern.
    Fixed,
}

/// A loop that the compiler may evaluate.
#[derive(Clone)]
pub struct Loop {
    pub bytes: ByteRange,
    /// With its braces.
    pub body: ByteRange,
    /// It is in the body of a `const fn`.
    pub is_run_time: bool,
    /// The variables that determine each iteration, if they are known and can be compared.
    pub state_variables: Option<Vec<String>>,
}
