//! Why a file has no syntax tree.

#[derive(Debug, thiserror::Error)]
pub enum ParseError {
    /// The file exceeds a size or nesting limit.
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Invalid(String),
}
