//! A type, as far as its syntax shows.

use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub enum Ty {
    #[default]
    Unknown,
    Never,
    Tuple(Arc<[Ty]>),
    Reference {
        is_mutable: bool,
        to: Arc<Ty>,
    },
    Pointer {
        is_mutable: bool,
        to: Arc<Ty>,
    },
    Slice(Arc<Ty>),
    Array {
        of: Arc<Ty>,
        length: Arc<str>,
    },
    Named(Arc<TypePath>),
    /// Known only by its traits.
    Bounded(Abstraction, Arc<[TypePath]>),
    /// Within a declaration, its parameter with this index.
    Parameter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abstraction {
    Generic,
    Impl,
    Dyn,
}

/// A type's or trait's path, as written.
#[derive(Clone, Debug)]
pub struct TypePath {
    pub path: Vec<String>,
    /// Types only: `Item = T` gives `T`.
    pub arguments: Vec<Ty>,
    /// The index of the file whose imports resolve the path.
    pub file: usize,
}

impl TypePath {
    pub fn get_name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }
}

impl Ty {
    pub fn new_unit() -> Self {
        Self::Tuple(Arc::default())
    }

    pub fn new_standard(name: &str) -> Self {
        Self::Named(Arc::new(TypePath { path: vec!["std".into(), name.into()], arguments: Vec::new(), file: 0 }))
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Tuple(parts) if parts.is_empty())
    }

    pub fn has_impl_trait(&self) -> bool {
        match self {
            Self::Bounded(kind, _) => *kind == Abstraction::Impl,
            Self::Named(named) => named.arguments.iter().any(Self::has_impl_trait),
            Self::Tuple(parts) => parts.iter().any(Self::has_impl_trait),
            _ => false,
        }
    }

    pub fn contains_name(&self, name: &str) -> bool {
        let Self::Named(named) = self.strip_references() else { return false };
        named.get_name() == name || named.arguments.iter().any(|argument| argument.contains_name(name))
    }

    /// False if a part of either type is unknown.
    pub fn is_same_type(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Reference { is_mutable, to }, Self::Reference { is_mutable: is_other_mutable, to: other }) => {
                is_mutable == is_other_mutable && to.is_same_type(other)
            }
            (Self::Slice(element), Self::Slice(other)) => element.is_same_type(other),
            (Self::Named(named), Self::Named(other)) => {
                named.get_name() == other.get_name()
                    && named.arguments.len() == other.arguments.len()
                    && named.arguments.iter().zip(&other.arguments).all(|(a, b)| a.is_same_type(b))
            }
            _ => false,
        }
    }

    pub fn strip_references(&self) -> &Self {
        if let Self::Reference { to, .. } = self { to.strip_references() } else { self }
    }

    pub fn substitute_parameters(&self, arguments: &[Ty]) -> Self {
        let inner = |ty: &Self| Arc::new(ty.substitute_parameters(arguments));
        let named = |named: &TypePath| TypePath {
            path: named.path.clone(),
            arguments: named.arguments.iter().map(|ty| ty.substitute_parameters(arguments)).collect(),
            file: named.file,
        };
        match self {
            Self::Parameter(index) => arguments.get(*index).cloned().unwrap_or_default(),
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(|ty| ty.substitute_parameters(arguments)).collect()),
            Self::Reference { is_mutable, to } => Self::Reference { is_mutable: *is_mutable, to: inner(to) },
            Self::Slice(of) => Self::Slice(inner(of)),
            Self::Array { of, length } => Self::Array { of: inner(of), length: length.clone() },
            Self::Named(ty) if !ty.arguments.is_empty() => Self::Named(Arc::new(named(ty))),
            Self::Bounded(kind, bounds) => Self::Bounded(*kind, bounds.iter().map(named).collect()),
            _ => self.clone(),
        }
    }
}

pub fn is_unsigned(name: &str) -> bool {
    matches!(name, "u8" | "u16" | "u32" | "u64" | "u128" | "usize")
        || matches!(name, "c_uchar" | "c_ushort" | "c_uint" | "c_ulong" | "c_ulonglong" | "size_t")
}

pub fn is_signed(name: &str) -> bool {
    matches!(
        name,
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" | "c_short" | "c_int" | "c_long" | "c_longlong" | "RawFd"
    )
}

pub fn is_integer(name: &str) -> bool {
    is_unsigned(name) || is_signed(name)
}

pub fn is_number(name: &str) -> bool {
    is_integer(name) || matches!(name, "f32" | "f64")
}
