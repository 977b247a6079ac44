//! Which parameters of the package's functions, and which fields of its structs and variants, have the same type.

use std::collections::HashMap;

use syn::{Fields, FnArg, Pat, Type};

#[derive(PartialEq, Eq)]
pub struct Signature {
    /// Without `self`. Empty for a parameter or field that has no name.
    pub names: Vec<String>,
    /// Indices into `names`. No index is in two pairs.
    pub same_type_pairs: Vec<[usize; 2]>,
    pub has_receiver: bool,
}

impl Signature {
    pub fn from_function(function: &syn::Signature) -> Self {
        let parameters = function.inputs.iter().filter_map(|input| match input {
            FnArg::Typed(typed) => {
                Some((if let Pat::Ident(name) = &*typed.pat { Some(&name.ident) } else { None }, &*typed.ty))
            }
            FnArg::Receiver(_) => None,
        });
        Self::new(parameters, function.receiver().is_some())
    }

    pub fn from_fields(fields: &Fields) -> Self {
        Self::new(fields.iter().map(|field| (field.ident.as_ref(), &field.ty)), false)
    }

    fn new<'a>(parameters: impl Iterator<Item = (Option<&'a syn::Ident>, &'a Type)>, has_receiver: bool) -> Self {
        let (mut names, mut same_type_pairs, mut unpaired) = (Vec::new(), Vec::new(), HashMap::new());
        for (index, (name, ty)) in parameters.enumerate() {
            let name = name.map(ToString::to_string).unwrap_or_default();
            if !name.starts_with('_') {
                match unpaired.remove(ty) {
                    Some(previous) => same_type_pairs.push([previous, index]),
                    None => _ = unpaired.insert(ty, index),
                }
            }
            names.push(name);
        }
        Self { names, same_type_pairs, has_receiver }
    }
}
