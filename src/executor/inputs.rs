//! The read-only values from which workers are made.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use camino::Utf8PathBuf;

use super::build_watch::BuildWatch;
use super::excerpt::Redactor;
use crate::cargo::{Cargo, CompiledTarget};
use crate::model::event::Observer;
use crate::model::mutant::{Mutant, Source};
use crate::model::options::Options;
use crate::model::resources::ResourceLimits;
use crate::model::reuse::ReuseInputs;
use crate::model::stop::StopFlag;
use crate::model::test_change::ChangedTestFilter;
use crate::process::WriteProtection;
use crate::sandbox::{Listing, SandboxRoot};
use crate::workspace::Workspace;
use crate::workspace::toolchain::Toolchain;

pub struct Request<'a> {
    pub workspace: &'a Workspace,
    pub toolchain: &'a Toolchain,
    pub options: &'a Options,
    /// The members whose tests run, as `cargo test -p` would name them.
    pub tested_packages: &'a [String],
    /// Every file of the mutated packages' module trees, with or without mutants.
    pub sources: &'a [Arc<Source>],
    /// If it is empty, the tests are only built.
    pub mutants: &'a [Mutant],
    /// By mutant id, the test that killed it in the last run.
    pub earlier_killers: &'a HashMap<String, String>,
    /// Present if the run records verdicts for `--iterate`.
    pub reuse: Option<&'a ReuseInputs>,
    /// For a run on the base of a diff.
    pub changed_tests: Option<ChangedTestFilter>,
    /// The reports. Their directory may hold the user's files as well.
    pub not_copied: &'a [Utf8PathBuf],
    pub observer: Observer<'a>,
    pub stop: &'a StopFlag,
}

/// Valid for one scan of the user's tree.
pub struct WorkerInputs<'a> {
    pub cargo: Cargo<'a>,
    pub root: &'a SandboxRoot<'a>,
    pub listing: Arc<Listing>,
    /// As in [`Request::reuse`].
    pub reuse: Option<&'a ReuseInputs>,
    pub protection: WriteProtection,
    pub redactor: Redactor,
    /// For commands that run no mutant.
    pub unmeasured_limits: ResourceLimits,
    /// Set by the first unmutated or instrumented build that passes.
    pub first_build: OnceLock<FirstBuild>,
    /// Set by an instrumented build that is optimised.
    pub build_watch: Mutex<Option<BuildWatch>>,
}

impl WorkerInputs<'_> {
    pub fn lock_build_watch(&self) -> MutexGuard<'_, Option<BuildWatch>> {
        self.build_watch.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether a test has used the sandbox of the instrumented build, which all workers share.
    pub fn has_relocation_failed(&self) -> bool {
        self.lock_build_watch().as_mut().is_some_and(BuildWatch::detect_use)
    }
}

pub struct FirstBuild {
    /// Later workers copy their dependencies from here.
    pub target_directory: Utf8PathBuf,
    pub local_outputs: std::collections::BTreeSet<Utf8PathBuf>,
    pub compiled_targets: Vec<CompiledTarget>,
}
