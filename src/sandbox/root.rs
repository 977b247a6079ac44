//! The directory that holds all sandboxes of one run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use tracing::debug;

use super::inputs::hash_input_files;
use super::listing::{Item, Listing};
use super::location::{create_private_directory, list_private_directories};
use super::placeholder::can_detect_access;
use super::run_directory::RunDirectory;
use super::saved_builds::{pack_builds, transfer_directory};
use super::scan::{ScanInputs, scan_workspace};
use super::tree::{Edits, Sandbox};
use super::usage::Usage;
use crate::model::digest::compute_digest;
use crate::model::mutant::Source;
use crate::model::stop::StopFlag;
use crate::process::Cancelled;
use crate::workspace::files::resolve_links;
use crate::workspace::toolchain::Toolchain;
use crate::workspace::{CopyScope, SandboxPaths, Workspace};

/// In the work directory: the saved state directory of each sandbox.
const BUILDS_DIRECTORY: &str = "builds";
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long a run that is asked to stop waits for the cleanup. The cleanup process removes what is left.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(1);

/// On drop it saves the builds in the work directory and removes everything else, so drop the sandboxes first.
pub struct SandboxRoot<'a> {
    workspace: &'a Workspace,
    stop: &'a StopFlag,
    directory: Utf8PathBuf,
    /// `None` only while it is dropped.
    run_directory: Option<RunDirectory>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The paths and the initial listing of each complete sandbox, by its base directory.
    sandboxes: BTreeMap<Utf8PathBuf, (SandboxPaths, Arc<Listing>)>,
    /// As the last scan knew it.
    usage: Usage,
    /// The entries whose placeholders were accessed in this run.
    accessed_paths: BTreeSet<PathBuf>,
    ignored_paths: BTreeSet<PathBuf>,
}

impl State {
    fn collect_accessed_paths(&mut self, is_selected: impl Fn(&Utf8Path) -> bool) {
        let sandboxes = self.sandboxes.iter().filter(|(base, _)| is_selected(base) && base.exists());
        for (paths, listing) in sandboxes.map(|(_, sandbox)| sandbox) {
            let accessed = listing.items.iter().filter(|(path, item)| {
                matches!(item, Item::Placeholder(placeholder) if placeholder.was_accessed(&paths.map_path(path)))
            });
            self.accessed_paths
                .extend(accessed.map(|(path, _)| path.clone()).filter(|it| !self.ignored_paths.contains(it)));
        }
    }
}

impl<'a> SandboxRoot<'a> {
    /// Waits for any other run in the project to end, and calls `on_wait` once if there is one.
    pub fn acquire_lock(workspace: &'a Workspace, stop: &'a StopFlag, on_wait: impl FnOnce()) -> Result<Self> {
        let work_directory = workspace.get_work_directory();
        fs::create_dir_all(&work_directory).with_context(|| format!("cannot write in {work_directory}"))?;
        let private_directory = create_private_directory(workspace)?;
        let directory = private_directory.join(&compute_digest((&workspace.root, &work_directory))[..8]);
        let mut on_wait = Some(on_wait);
        let run_directory = loop {
            if let Some(claimed) = RunDirectory::try_claim(directory.as_ref(), &work_directory)? {
                break Some(claimed);
            }
            ensure!(!stop.is_requested(), Cancelled);
            on_wait.take().into_iter().for_each(|notify| notify());
            thread::sleep(POLL_INTERVAL);
        };
        debug!("the sandboxes are in {directory}");
        let state = State { usage: Usage::read_file(&work_directory), ..State::default() };
        Ok(Self { workspace, stop, directory, run_directory, state: Mutex::new(state) })
    }

    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Outside the project, writable by jobs, the same in every run, and removed at the end.
    pub fn get_directory(&self) -> &Utf8Path {
        &self.directory
    }

    /// Lists what the sandboxes will contain. `excluded_paths` are this tool's outputs.
    pub fn scan_workspace(
        &self,
        toolchain: &Toolchain,
        sources: &[Arc<Source>],
        excluded_paths: &[Utf8PathBuf],
        scope: CopyScope,
    ) -> Result<Arc<Listing>> {
        let work_directory = self.workspace.get_work_directory();
        let mut state = self.lock_state();
        state.collect_accessed_paths(|_| true);
        let accessed_paths = std::mem::take(&mut state.accessed_paths);
        if !accessed_paths.is_empty() {
            state.usage.required_paths.extend(accessed_paths);
            state.usage.write_file(&work_directory)?;
        }
        let own_directories = [work_directory.parent(), self.directory.parent()].into_iter().flatten();
        let excluded_paths = own_directories.chain(excluded_paths.iter().map(Utf8PathBuf::as_path));
        let mut listing = scan_workspace(&ScanInputs {
            workspace: self.workspace,
            current_directory: &toolchain.directory,
            sources,
            excluded_paths: excluded_paths.map(|path| resolve_links(path.as_ref())).collect(),
            required_paths: &state.usage.required_paths,
            scope,
            can_detect_access: can_detect_access(self.directory.as_ref()),
        })?;
        if scope == CopyScope::Reduced {
            state.usage.omit_unused_directories(&mut listing);
        }
        // A directory must exist to be exempt from write protection.
        for directory in &listing.project.shared {
            if listing.project.included.iter().any(|included| directory.starts_with(included)) {
                fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
            }
        }
        Ok(Arc::new(listing))
    }

    /// Copies `listing` with `edits` applied, and restores the builds that the sandbox of the same `kind` (a lower-case
    /// letter) and `number` had last. Can be called from any thread, but only one such sandbox may exist at a time.
    pub fn create_sandbox(&self, kind: char, number: usize, listing: &Arc<Listing>, edits: Edits) -> Result<Sandbox> {
        ensure!(number < 1000, "at most 999 workers can run at once; lower --jobs");
        let name = format!("{kind}{number:03}");
        let paths = SandboxPaths::new(self.directory.join(&name), listing.origin.clone(), &listing.workspace_root);
        let state_directory = paths.base.with_extension("state").into_std_path_buf();
        let saved_directory = self.workspace.get_work_directory().join(BUILDS_DIRECTORY).join(name);
        let is_cancelled = || self.stop.is_aborted();
        let mut state = self.lock_state();
        state.collect_accessed_paths(|base| base == paths.base);
        state.sandboxes.remove(&paths.base);
        drop(state);
        if !pack_builds(&state_directory)? && saved_directory.exists() {
            transfer_directory(saved_directory.as_ref(), &state_directory, &is_cancelled)?;
        }
        let sandbox = Sandbox::create_copy(paths.clone(), listing, edits, &is_cancelled)?;
        self.lock_state().sandboxes.insert(paths.base.clone(), (paths, Arc::clone(listing)));
        Ok(sandbox)
    }

    /// The entries that were not copied although a build or a test has tried to access them. If there are any, it has
    /// not seen the user's files, and its result is void. The next [`Self::scan_workspace`] includes them, in later
    /// runs too.
    pub fn list_missing_paths(&self) -> BTreeSet<PathBuf> {
        let mut state = self.lock_state();
        state.collect_accessed_paths(|_| true);
        &state.accessed_paths - &state.usage.required_paths
    }

    /// Call it after a run of the tests on `listing`. Later runs omit the directories of which it has read nothing.
    pub fn record_usage(&self, listing: &Listing) -> Result<()> {
        let mut state = self.lock_state();
        let State { sandboxes, usage, .. } = &mut *state;
        let sandboxes: Vec<_> = sandboxes.values().map(|(paths, _)| paths).collect();
        usage.classify_directories(self.workspace, listing, &sandboxes);
        usage.write_file(&self.workspace.get_work_directory())
    }

    /// After the baseline has passed, only a mutant can have made a new access. Outside the project that is no reason
    /// to copy anything, and the mutant may have walked through all of the user's directories.
    pub fn forget_accesses_outside_project(&self) {
        let mut state = self.lock_state();
        state.collect_accessed_paths(|_| true);
        let State { sandboxes, accessed_paths, ignored_paths, .. } = &mut *state;
        let is_outside = |path: &PathBuf| !sandboxes.values().any(|(_, listing)| listing.project.contains_path(path));
        ignored_paths.extend(accessed_paths.extract_if(.., is_outside));
    }
}

impl Drop for SandboxRoot<'_> {
    fn drop(&mut self) {
        let run_directory = self.run_directory.take();
        let builds_directory = self.workspace.get_work_directory().join(BUILDS_DIRECTORY);
        let sandboxes = std::mem::take(&mut self.lock_state().sandboxes);
        let (sender, receiver) = mpsc::channel::<()>();
        // The process can exit while this thread runs, as each step leaves a consistent state.
        thread::spawn(move || {
            for base in sandboxes.keys() {
                if let Err(error) = save_builds(base, &builds_directory) {
                    debug!("cannot save the builds of {base}: {error:#}");
                }
            }
            drop((run_directory, sender));
        });
        let mut deadline = None;
        while receiver.recv_timeout(POLL_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
            if self.stop.is_requested() && *deadline.get_or_insert(Instant::now() + CLEANUP_TIMEOUT) < Instant::now() {
                break;
            }
        }
    }
}

/// As in [`hash_input_files`], for what a sandbox would contain now. It needs no lock.
pub fn hash_project_files(
    workspace: &Workspace,
    toolchain: &Toolchain,
    sources: &[Arc<Source>],
    excluded_paths: &[Utf8PathBuf],
) -> Result<BTreeMap<PathBuf, u64>> {
    let work_directory = workspace.get_work_directory();
    let excluded_paths = work_directory.parent().into_iter().chain(excluded_paths.iter().map(Utf8PathBuf::as_path));
    let required_paths = &Usage::read_file(&work_directory).required_paths;
    let listing = scan_workspace(&ScanInputs {
        workspace,
        current_directory: &toolchain.directory,
        sources,
        excluded_paths: excluded_paths
            .map(|path| resolve_links(path.as_ref()))
            .chain(list_private_directories())
            .collect(),
        required_paths,
        scope: CopyScope::Reduced,
        can_detect_access: create_private_directory(workspace).is_ok_and(|path| can_detect_access(path.as_ref())),
    })?;
    Ok(hash_input_files(&listing, required_paths))
}

fn save_builds(base: &Utf8Path, builds_directory: &Utf8Path) -> Result<()> {
    let state_directory = base.with_extension("state").into_std_path_buf();
    if pack_builds(&state_directory)? {
        fs::create_dir_all(builds_directory)?;
        let destination = builds_directory.join(base.file_name().unwrap_or_default());
        transfer_directory(&state_directory, destination.as_ref(), &|| false)?;
    }
    Ok(())
}
