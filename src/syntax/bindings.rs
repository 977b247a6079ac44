//! The names of local variables and parameters.

use std::ops::Range;

use syn::visit::{self, Visit};

use super::offsets::Offsets;

/// Each name with its byte offset, in source order.
#[derive(Default)]
pub struct Bindings(Vec<(usize, String)>);

impl Bindings {
    pub fn from_file(file: &syn::File, offsets: &Offsets) -> Self {
        let mut visitor = BindingVisitor { offsets, found: Vec::new() };
        visitor.visit_file(file);
        visitor.found.sort();
        Self(visitor.found)
    }

    /// The names that are bound within `bytes`.
    pub fn list_names(&self, bytes: &Range<usize>) -> impl Iterator<Item = &str> + use<'_> {
        let get_index = |offset: usize| self.0.partition_point(|(start, _)| *start < offset);
        self.0[get_index(bytes.start)..get_index(bytes.end)].iter().map(|(_, name)| name.as_str())
    }
}

struct BindingVisitor<'a> {
    offsets: &'a Offsets,
    found: Vec<(usize, String)>,
}

impl Visit<'_> for BindingVisitor<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        // `None` and constants parse as bindings too.
        let name = pattern.ident.to_string();
        if !name.starts_with(char::is_uppercase) {
            self.found.push((self.offsets.get_start(pattern.ident.span()), name));
        }
        visit::visit_pat_ident(self, pattern);
    }
}
