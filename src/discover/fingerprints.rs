//! Fingerprints, which tie an acceptance to the code that it was given for.
//!
//! An id cannot do that: it numbers equal expressions in source order, so inserting one renumbers the others. A
//! fingerprint has up to four parts, joined by `-`. Each part identifies exactly one mutant and tolerates different
//! edits, and two fingerprints match if they share a part.
//!
//! | Part | Hashes | Tolerates |
//! |---|---|---|
//! | Statement | The whole statement, its nearest condition or pattern, and its rank among equal statements | Inserting a similar statement |
//! | Prefix | The statement up to the mutated code; absent unless unique in the function | Editing the rest of the statement |
//! | Function | The function without its name; absent unless unique in the package | Renaming or moving the function |
//! | Structure | The same, with its variables numbered; absent unless unique in the package | Renaming variables too |

use std::collections::HashMap;
use std::ops::Range;

use super::ids::Key;
use super::text;
use crate::model::mutant::Mutant;
use crate::syntax::bindings::Bindings;

/// What the walk knows about the surroundings of one mutant.
pub struct Surroundings {
    /// The mutation and its code, regardless of the function.
    pub mutation: Key,
    /// The file, name and `cfg` conditions of the function.
    pub function: Key,
    /// The nearest enclosing condition, pattern or name.
    pub anchor: Key,
    /// The innermost statement, `if`, arm, field or closure body.
    pub statement: Range<usize>,
}

/// The hashed inputs of one fingerprint, before they are compared with those of other mutants.
pub struct FingerprintKeys {
    id: Key,
    prefix: Key,
    statement: Key,
    function: Key,
    structure: Key,
}

/// A function without its name, in which each variable is replaced by the index of its first binding.
struct FunctionStructure<'a> {
    variable_indexes: HashMap<&'a str, u64>,
    /// Of the significant tokens.
    token_offsets: Vec<usize>,
    key: Key,
}

impl<'a> FunctionStructure<'a> {
    fn new(mutant: &Mutant, skipped_token_count: usize, bindings: &'a Bindings) -> Self {
        let (text, bytes) = (&mutant.source.text, &mutant.function.bytes);
        let mut variable_indexes = HashMap::new();
        for (name, index) in bindings.list_names(bytes).zip(0..) {
            variable_indexes.entry(name).or_insert(index);
        }
        let tokens: Vec<_> = text::filter_significant_tokens(&text[bytes.clone()]).skip(skipped_token_count).collect();
        let token_offsets = tokens.iter().map(|token| token.as_ptr().addr() - text.as_ptr().addr()).collect();
        let structure = Self { variable_indexes, token_offsets, key: Key::default() };
        Self { key: structure.hash_tokens(&tokens).with_word(&mutant.source.package), ..structure }
    }

    fn hash_tokens(&self, tokens: &[&str]) -> Key {
        tokens.iter().enumerate().fold(Key::default(), |key, (index, token)| {
            let is_member = matches!(tokens[..index], [.., previous, "."] if previous != ".");
            match self.variable_indexes.get(token).filter(|_| !is_member) {
                Some(&variable_index) => key.with_number(variable_index),
                None => key.with_word(token),
            }
        })
    }

    fn hash_mutant(&self, mutant: &Mutant) -> Key {
        let get_index = |offset| self.token_offsets.partition_point(|&start| start < offset) as u64;
        let replacement = self.hash_tokens(&Vec::from_iter(text::filter_significant_tokens(&mutant.replacement)));
        let key = self.key.with_word(&mutant.operator.to_string()).with_key(replacement);
        key.with_number(get_index(mutant.bytes.start)).with_number(get_index(mutant.bytes.end))
    }
}

/// `mutants` are those of one file, in source order.
pub fn compute_keys(mutants: &[(Mutant, Surroundings)], bindings: &Bindings) -> Vec<FingerprintKeys> {
    let mut code_keys = HashMap::new();
    let mut mutation_counts = HashMap::new();
    let mut structures = HashMap::new();
    let compute = |(mutant, surroundings): &(Mutant, Surroundings)| {
        let (source, function) = (&mutant.source, &mutant.function);
        let mut hash_code = |bytes: &Range<usize>, skipped_token_count: usize| {
            *code_keys.entry(bytes.clone()).or_insert_with(|| {
                let tokens = text::filter_significant_tokens(&source.text[bytes.clone()]);
                tokens.skip(skipped_token_count).fold(Key::default(), Key::with_word)
            })
        };
        let name = function.name.rsplit("::").next();
        let name_index =
            text::filter_significant_tokens(&source.text[function.bytes.clone()]).position(|it| Some(it) == name);
        let id = surroundings.function.with_key(surroundings.mutation);
        let prefix = id.with_code(source.text.get(surroundings.statement.start..mutant.site.start).unwrap_or_default());
        let rank =
            increment_count(&mut mutation_counts, surroundings.mutation.with_number(function.bytes.start as u64));
        let skipped_token_count = name_index.map_or(0, |index| index + 1);
        let structure = structures
            .entry(function.bytes.clone())
            .or_insert_with(|| FunctionStructure::new(mutant, skipped_token_count, bindings));
        FingerprintKeys {
            structure: structure.hash_mutant(mutant),
            id,
            prefix,
            statement: prefix.with_key(surroundings.anchor).with_key(hash_code(&surroundings.statement, 0)),
            function: hash_code(&function.bytes, skipped_token_count)
                .with_word(&source.package)
                .with_key(surroundings.mutation)
                .with_number(rank),
        }
    };
    mutants.iter().map(compute).collect()
}

/// Sets `fingerprint` and `has_duplicates`. `keys` has one element for each of `mutants`.
pub fn assign_fingerprints(mutants: &mut [Mutant], keys: &[FingerprintKeys]) {
    let (mut counts, mut ranks) = (HashMap::new(), HashMap::new());
    for key in keys.iter().flat_map(|keys| [keys.id, keys.prefix, keys.statement, keys.function, keys.structure]) {
        increment_count(&mut counts, key);
    }
    for (mutant, keys) in mutants.iter_mut().zip(keys) {
        // When an identical statement is added or removed, it is unknown which is which, so the count is hashed too.
        let rank = increment_count(&mut ranks, keys.statement);
        let statement = keys.statement.with_number(rank).with_number(counts[&keys.statement]);
        let unique_keys = [keys.prefix, keys.function, keys.structure].into_iter().filter(|key| counts[key] == 1);
        mutant.fingerprint =
            [statement].into_iter().chain(unique_keys).map(Key::format_id).collect::<Vec<_>>().join("-");
        mutant.has_duplicates = counts[&keys.id] > 1;
    }
}

fn increment_count(counts: &mut HashMap<Key, u64>, key: Key) -> u64 {
    *counts.entry(key).and_modify(|count| *count += 1).or_insert(1)
}
