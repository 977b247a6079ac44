//! The tool's side of a build round: while cargo runs, it removes the switches that a crate's errors point at, so
//! that the wrapper can compile that crate again. One round thus covers every layer of a workspace.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::diagnostic::Diagnostic;
use tracing::info;

use super::recompile::{ACCEPTED, Compilation, OUTDATED, REPORTED, REVISION_FILE};
use crate::instrument::Plan;
use crate::model::mutant::Source;
use crate::sandbox::{Edits, Sandbox};
use crate::workspace::files::{normalize_path, remove_path};

/// The instrumented sources in a sandbox. A `Utf8PathBuf` is a [`Source::path`].
pub struct SandboxSources<'a> {
    root: Utf8PathBuf,
    /// By the paths of their copies.
    sources: HashMap<PathBuf, &'a Source>,
    /// The sources that cargo has not compiled since they were written. No other source can change within a round.
    uncompiled: BTreeSet<Utf8PathBuf>,
}

impl<'a> SandboxSources<'a> {
    pub fn new(sandbox: &Sandbox, sources: &'a [Arc<Source>]) -> Self {
        let root = sandbox.get_paths().workspace_root.clone();
        let sources = sources.iter().map(|it| (normalize_path(root.join(&it.path).as_ref()), &**it)).collect();
        Self { root, sources, uncompiled: BTreeSet::new() }
    }

    /// Adds the sources that were written since `time`, when no build was running, to the uncompiled ones.
    pub fn add_modified_sources(&mut self, time: SystemTime) {
        let is_modified = |copy: &PathBuf| fs::metadata(copy).and_then(|it| it.modified()).is_ok_and(|it| it >= time);
        let modified = self.sources.iter().filter(|(copy, _)| is_modified(copy));
        self.uncompiled.extend(modified.map(|(_, source)| source.path.clone()));
    }

    /// For after a build that was not observed.
    pub fn mark_all_compiled(&mut self) {
        self.uncompiled.clear();
    }

    pub fn list_copies(&self) -> Vec<PathBuf> {
        self.sources.keys().cloned().collect()
    }

    /// Converts a file name in a compiler message.
    pub fn resolve_path(&self, file: &str) -> Option<Utf8PathBuf> {
        Some(self.sources.get(&dunce::canonicalize(self.root.join(file)).ok()?)?.path.clone())
    }

    fn list_crate_sources(&self, compilation: &Compilation) -> BTreeSet<Utf8PathBuf> {
        let mut is_root_by_path = HashMap::new();
        let mut is_root = |path: &'a Utf8Path| {
            let is_input =
                || dunce::canonicalize(self.root.join(path)).is_ok_and(|it| compilation.input_files.contains(&it));
            *is_root_by_path.entry(path).or_insert_with(is_input)
        };
        let sources = self.sources.values().filter(|source| source.inclusions.iter().any(|it| is_root(&it.root)));
        sources.map(|source| source.path.clone()).collect()
    }
}

pub struct Round<'r, 'a, 'p> {
    directory: Utf8PathBuf,
    sources: &'r mut SandboxSources<'a>,
    plan: &'r mut Plan<'p>,
    /// The current rendering of `plan`.
    texts: Edits,
    /// The sources that each revision changed.
    revisions: Vec<BTreeSet<Utf8PathBuf>>,
    /// Cargo has been given errors. They refer to `texts`, which therefore must stay.
    has_failed: bool,
}

impl<'r, 'a, 'p> Round<'r, 'a, 'p> {
    /// Writes the rendering of `plan` in `sandbox`.
    pub fn new(sandbox: &mut Sandbox, sources: &'r mut SandboxSources<'a>, plan: &'r mut Plan<'p>) -> Result<Self> {
        let (directory, texts, start_time) =
            (sandbox.get_scratch_directory().join("exchange"), plan.render_sources(), SystemTime::now());
        sandbox.set_edits(texts.clone())?;
        sources.add_modified_sources(start_time);
        remove_path(directory.as_ref())?;
        fs::create_dir(&directory)?;
        fs::write(directory.join(REVISION_FILE), "")?;
        Ok(Self { directory, sources, plan, texts, revisions: Vec::new(), has_failed: false })
    }

    pub fn get_directory(&self) -> &Utf8Path {
        &self.directory
    }

    pub fn has_changed_sources(&self) -> bool {
        !self.revisions.is_empty()
    }

    /// Replies to the compilations that the wrappers have reported.
    pub fn send_replies(&mut self, sandbox: &mut Sandbox) -> Result<()> {
        for entry in fs::read_dir(&self.directory)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == REPORTED) {
                let is_accepted = self.check_compilation(sandbox, &serde_json::from_slice(&fs::read(&path)?)?)?;
                fs::rename(&path, path.with_extension(if is_accepted { ACCEPTED } else { OUTDATED }))?;
            }
        }
        Ok(())
    }

    /// Returns whether `compilation` is final, and cargo gets its result.
    fn check_compilation(&mut self, sandbox: &mut Sandbox, compilation: &Compilation) -> Result<bool> {
        let crate_sources = self.sources.list_crate_sources(compilation);
        let spans = compilation.errors.iter().flat_map(|error| &error.spans);
        let mut read_sources = BTreeSet::from_iter(spans.filter_map(|span| self.sources.resolve_path(&span.file_name)));
        read_sources.extend(crate_sources.iter().cloned());
        if self.revisions[compilation.revision as usize..].iter().any(|changed| !changed.is_disjoint(&read_sources)) {
            return Ok(false);
        }
        if compilation.errors.is_empty() {
            self.sources.uncompiled.retain(|path| !crate_sources.contains(path));
            return Ok(true);
        }
        self.has_failed = self.has_failed || !self.revise_sources(sandbox, &compilation.errors)?;
        Ok(self.has_failed)
    }

    /// Returns false, and changes nothing, unless `errors` can be removed by changing only uncompiled sources.
    fn revise_sources(&mut self, sandbox: &mut Sandbox, errors: &[Diagnostic]) -> Result<bool> {
        let mut plan = self.plan.clone();
        plan.apply_diagnostics(errors, &|file| self.sources.resolve_path(file));
        let texts = plan.render_sources();
        let sources = self.sources.sources.values();
        let changed = Vec::from_iter(sources.filter(|source| texts.get(&source.path) != self.texts.get(&source.path)));
        if changed.is_empty() || changed.iter().any(|source| !self.sources.uncompiled.contains(&source.path)) {
            return Ok(false);
        }
        for source in &changed {
            sandbox.overwrite_source(&source.path, texts.get(&source.path).unwrap_or(&source.text))?;
        }
        info!("compiling {} again, after removing switches with {} errors", changed[0].package, errors.len());
        self.revisions.push(changed.iter().map(|source| source.path.clone()).collect());
        fs::File::options()
            .write(true)
            .open(self.directory.join(REVISION_FILE))?
            .set_len(self.revisions.len() as u64)?;
        (*self.plan, self.texts) = (plan, texts);
        Ok(true)
    }
}
