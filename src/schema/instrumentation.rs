//! The results of compiler diagnostics on mutant schemata, stored so that a later run of the same tree builds once.

use std::collections::{BTreeMap, BTreeSet};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct InstrumentationCache {
    /// Keyed by a hash of the mutant's patch.
    pub mutants: BTreeMap<u64, CachedMutant>,
    /// The `const fn`s, constants and statics that must keep their original declarations.
    pub pinned_symbols: BTreeSet<String>,
    /// The sources that must have no entry marks.
    pub unmarked_sources: BTreeSet<Utf8PathBuf>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CachedMutant {
    /// How many switch forms of the mutant's site failed to compile.
    pub failed_form_count: usize,
    pub state: MutantState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MutantState {
    /// Switched at its site.
    Inline,
    /// Switched by a patched copy of its function.
    FunctionCopy,
    /// Holds the compiler's message.
    Unviable(String),
    /// The compiler would evaluate a constant of the patch without end.
    Nonterminating,
    NeedsRebuild,
}
