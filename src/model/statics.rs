//! What a test process left in its static variables, through which tests of one binary affect each other.

use fixedbitset::FixedBitSet;

/// Bit indexes are valid for one test binary. The environment and the current directory count as workspace statics.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum StaticChanges {
    /// The binary has no symbol table, or the process ended without running its exit handlers.
    #[default]
    Unknown,
    /// The test binary contains no instrumented code, though its child processes may.
    NotInstrumented,
    /// The statics whose bytes at exit differ from those at start, apart from those of `std` and the harness.
    Observed { workspace: FixedBitSet, dependencies: FixedBitSet },
}

impl StaticChanges {
    pub fn has_changes(&self) -> bool {
        !self.list_changes().is_clear()
    }

    pub fn has_workspace_changes(&self) -> bool {
        matches!(self, Self::Observed { workspace, .. } if !workspace.is_clear())
    }

    /// Workspace statics at even indexes, and those of dependencies at odd ones.
    pub fn list_changes(&self) -> FixedBitSet {
        let Self::Observed { workspace, dependencies } = self else { return FixedBitSet::new() };
        workspace.ones().map(|index| 2 * index).chain(dependencies.ones().map(|index| 2 * index + 1)).collect()
    }

    /// Whether a mutated run with these changes can affect the other tests of a binary that makes `baseline` changes.
    /// A dependency's static that the unmutated tests change too is a cache or a counter.
    pub fn may_affect_other_tests(&self, baseline: &Self) -> bool {
        *self == Self::Unknown
            || self.has_workspace_changes()
            || !self.list_changes().is_subset(&baseline.list_changes())
    }
}
