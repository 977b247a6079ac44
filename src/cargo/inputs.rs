//! What decides a run's cargo commands.

use std::sync::Arc;

use crate::model::mutant::{Mutant, Source};
use crate::model::options::Options;
use crate::workspace::toolchain::Toolchain;
use crate::workspace::{CopyScope, Workspace};

#[derive(Clone, Copy)]
pub struct CargoInputs<'a> {
    pub workspace: &'a Workspace,
    pub toolchain: &'a Toolchain,
    pub options: &'a Options,
    /// The members whose tests run, as `cargo test -p` would name them.
    pub tested_packages: &'a [String],
    pub sources: &'a [Arc<Source>],
    pub mutants: &'a [Mutant],
    pub scope: CopyScope,
}
