//! Mutant ids, which depend on the mutation and its code but not on its source location.

use std::collections::{HashMap, HashSet};

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::text;
use crate::model::mutant::Mutant;

/// Only this many leading tokens of a fragment are hashed, so later edits to it do not change an id.
const MAX_HASHED_TOKENS: usize = 32;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn with_word(self, word: &str) -> Self {
        Self(xxh3_64_with_seed(word.as_bytes(), self.0))
    }

    pub fn with_code(self, code: &str) -> Self {
        text::filter_significant_tokens(code).take(MAX_HASHED_TOKENS).fold(self.with_word(""), Self::with_word)
    }

    pub fn with_key(self, other: Self) -> Self {
        self.with_number(other.0)
    }

    pub fn with_number(self, number: u64) -> Self {
        Self(xxh3_64_with_seed(&number.to_le_bytes(), self.0))
    }

    pub fn format_id(self) -> String {
        format!("{:010x}", self.0 >> 24)
    }
}

/// Distinguishes mutants with equal keys by their source order.
#[derive(Default)]
pub struct IdAllocator(HashMap<Key, u64>);

impl IdAllocator {
    pub fn allocate_id(&mut self, key: Key) -> String {
        let count = self.0.entry(key).or_default();
        *count += 1;
        key.with_number(*count).format_id()
    }
}

/// Among 50,000 ids of 40 bits, two collide about once in a thousand workspaces.
pub fn resolve_id_collisions(mutants: &mut [Mutant]) {
    let mut seen = HashSet::with_capacity(mutants.len());
    for mutant in mutants {
        while !seen.insert(mutant.id.clone()) {
            mutant.id = Key::default().with_word(&mutant.id).format_id();
        }
    }
}
