//! Approximate type inference from syntax. It only decides which mutants are generated, so a wrong
//! result costs an unviable mutant and never changes a verdict.

mod catalog;
mod declarations;
mod infer;
mod scope;
mod signatures;
mod ty;
mod values;

pub use self::catalog::Catalog;
pub use self::declarations::Declarations;
pub use self::infer::{Local, Locals};
pub use self::scope::TypeScope;
pub use self::ty::{Ty, is_integer, is_number, is_unsigned};
pub use self::values::{Value, Values};
