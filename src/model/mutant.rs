//! A mutant: a text patch, and the syntax change that it represents.

use std::ops::Range;
use std::sync::Arc;

use camino::Utf8PathBuf;
use cargo_metadata::Edition;
use cargo_metadata::cargo_platform::{Cfg, CfgExpr};
use serde::{Deserialize, Serialize};

/// A kind of mutation, as named by `--operators`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    clap::ValueEnum,
    strum::Display,
    strum::EnumCount,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MutationOperator {
    Body,
    Boundary,
    Comparison,
    Arithmetic,
    Bitwise,
    Logic,
    Unary,
    Condition,
    Literal,
    Statement,
    Loop,
    Return,
    Arm,
    Field,
    Method,
    Operand,
    Chain,
    Variant,
    Argument,
    Error,
}

/// A rule which shows that no test should detect a mutant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnproductiveRule {
    Logging,
    Assertion,
    Capacity,
    SizeHint,
    IntegerTie,
}

impl UnproductiveRule {
    pub fn get_explanation(self) -> &'static str {
        match self {
            Self::Logging => "logging: it changes only log messages",
            Self::Assertion => "assertion: it changes only what assertions check",
            Self::Capacity => "capacity: it changes only how much memory a collection reserves",
            Self::SizeHint => "size-hint: it changes only the size hint of an iterator that has no exact size",
            Self::IntegerTie => "integer-tie: both branches give the same result for equal integers",
        }
    }
}

/// What the syntax tree shows about the purpose of mutated code. It only ranks and explains survivors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteRole {
    /// A comparison of two operands that an earlier condition has found to be unequal.
    UnequalOperands,
    /// The condition of a branch that is declared unreachable, or that aborts the process.
    InvariantCheck,
    /// The condition of a `return`, `break` or `continue` that is no error.
    EarlyExit,
    PanicMessage,
    /// An argument or the condition of a call that reserves or releases memory.
    Capacity,
    /// The length of an array or a vector that is filled on creation.
    BufferLength,
    /// The initial number of a variable that is assigned later, or the number that fills a buffer.
    Placeholder,
    /// The value of a constant of a numeric type.
    NumericConstant,
    /// `drop(variable);`
    EarlyDrop,
    /// The body of `Hash::hash`.
    Hashing,
    /// An expression whose every change alters the value that its function returns.
    Result,
}

/// One file of a module tree.
#[derive(Debug)]
pub struct Source {
    /// With links resolved, relative to the workspace root, with `/`. May start with `..`.
    pub path: Utf8PathBuf,
    pub package: String,
    pub edition: Edition,
    /// Exactly as on disk, byte-order mark and all. Every byte range indexes this.
    pub text: String,
    pub inclusions: Vec<Inclusion>,
}

/// One way in which a file becomes part of a crate.
#[derive(Debug)]
pub struct Inclusion {
    /// The target's root file as cargo names it, relative to the workspace root.
    pub root: Utf8PathBuf,
    /// Must all hold.
    pub conditions: Vec<CfgExpr>,
    /// The declaration is inside a macro that may drop it, so only rustc's dep-info shows whether it is compiled.
    pub is_speculative: bool,
}

/// One run of the compiler in a build.
#[derive(Debug)]
pub struct CompiledUnit {
    /// As in [`Inclusion::root`].
    pub root: Utf8PathBuf,
    pub cfgs: Vec<Cfg>,
}

/// The function, constant or static that holds a mutant.
#[derive(Debug)]
pub struct Function {
    /// Such as `Cart::total`.
    pub name: String,
    /// The whole item, from its signature to its end.
    pub bytes: Range<usize>,
    pub line: usize,
    pub returns_value: bool,
}

/// What a mutant does to the syntax node at [`Mutant::site`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// The site is a function's block, braces included; this expression is all that remains in it.
    Body(String),
    /// The site is a binary, compound-assignment or range expression, which gets this operator.
    Operator(&'static str),
    /// The site is a method call, which gets this name.
    Method(&'static str),
    /// The site is an expression, which becomes this one. For `operand`, the patch deletes it to the same effect.
    Value(String),
    /// The site is a unary expression, which loses its operator.
    DeleteUnary,
    /// The site is a statement, with its semicolon.
    DeleteStatement,
    /// The site is a match arm, with its comma.
    DeleteArm,
    /// The site is a field of a struct literal, with its comma.
    DeleteField,
    /// The site is a method call, which becomes its receiver.
    DeleteCall,
    /// The site is a call or a struct literal, in which the values at these two ranges are swapped.
    Swap(Box<[Range<usize>; 2]>),
    /// The site is the `call()?` of a statement, which discards the result instead.
    IgnoreError,
}

#[derive(Clone, Debug)]
pub struct Mutant {
    /// Stable across reformatting and edits elsewhere in the file.
    pub id: String,
    /// Identifies the code more strictly than `id`, for acceptances and notes.
    pub fingerprint: String,
    /// Whether `id` depends on the source order of equal expressions in the function.
    pub has_duplicates: bool,
    pub source: Arc<Source>,
    pub function: Arc<Function>,
    pub operator: MutationOperator,
    /// The expression, statement or block that is mutated.
    pub site: Range<usize>,
    pub change: Change,
    /// Replacing this range with `replacement` gives the mutated program, with no line moved.
    pub bytes: Range<usize>,
    pub replacement: String,
    /// Of the start of `bytes`, from 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// Such as `replace >= with > in Cart::total`.
    pub description: String,
    /// The `cfg` conditions around it within its file.
    pub conditions: Arc<[CfgExpr]>,
    /// It is an `Err` or a `?`, or the condition that directly guards one.
    pub concerns_error: bool,
    /// Why the user asked to skip it.
    pub suppressed: Option<String>,
    /// Absent under `--include-unproductive`, and if it is suppressed.
    pub unproductive: Option<UnproductiveRule>,
    pub role: Option<SiteRole>,
    /// It is in the arguments of a macro that may inspect their tokens, so no switch may be inserted there.
    pub is_in_opaque_macro: bool,
    /// The constant that replaces a condition whose syntax shows no side effect.
    pub constant_condition: Option<bool>,
}

impl Mutant {
    /// Whether it is reported without being built or tested.
    pub fn is_skipped(&self) -> bool {
        self.suppressed.is_some() || self.unproductive.is_some()
    }

    pub fn get_original_text(&self) -> &str {
        &self.source.text[self.bytes.clone()]
    }

    /// The whole file with this mutant's patch applied.
    pub fn apply_patch(&self) -> String {
        let mut text = self.source.text.clone();
        text.replace_range(self.bytes.clone(), &self.replacement);
        text
    }

    /// What `--re` and `--exclude-re` match.
    pub fn format_name(&self) -> String {
        format!("{}:{}:{}: {}", self.source.path, self.line, self.column, self.description)
    }

    /// Whether any of `units` compiles this code.
    pub fn is_built(&self, units: &[CompiledUnit]) -> bool {
        self.source.inclusions.iter().any(|inclusion| {
            units.iter().filter(|unit| unit.root == inclusion.root).any(|unit| {
                let mut conditions = inclusion.conditions.iter().chain(self.conditions.iter());
                conditions.all(|condition| condition.matches(&unit.cfgs))
            })
        })
    }
}
