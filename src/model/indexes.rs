//! Typed indexes. Each is valid for one run; mutant ids and test names are stable between runs.

use derive_more::{From, Into};

macro_rules! define_indexes {
    ($($(#[$documentation:meta])* $name:ident,)*) => {$(
        $(#[$documentation])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, From, Into)]
        pub struct $name(pub usize);
    )*};
}

define_indexes! {
    /// Among the mutants that the run tests.
    MutantIndex,
    /// Among the source files of the mutated packages.
    SourceIndex,
    /// Among the processes that `cargo test` would start, in its order.
    BinaryIndex,
    /// Among the tests that can be run separately.
    TestIndex,
    /// Among the compilations of the instrumented build, in the order in which they started.
    UnitIndex,
    /// From 0. Tests see this plus 1 in `CARGO_MUTATE_WORKER`.
    WorkerIndex,
}
