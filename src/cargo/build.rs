//! Cargo's messages about a build.

use std::collections::{BTreeSet, HashMap};
use std::io::BufRead;

use anyhow::Result;
use camino::Utf8PathBuf;
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};
use cargo_metadata::{Artifact, BuildScript, Message, Package, PackageId, Target};

use super::commands::{Cargo, filter_flags};
use super::dep_info::list_compiled_files;
use super::test_target::TestTarget;
use crate::model::mutant::{CompiledUnit, Mutant, Source};
use crate::model::resources::{ProcessResult, ProcessStatus};
use crate::workspace::{SandboxPaths, Workspace, make_relative_path};

pub struct Build {
    pub result: ProcessResult,
    pub errors: Vec<Diagnostic>,
    /// The target of each of `errors`.
    failed_targets: Vec<Target>,
    pub artifacts: Vec<Artifact>,
    build_scripts: Vec<BuildScript>,
    /// Cargo's output that is not JSON, without its progress lines.
    plain_output: String,
}

/// One compilation of a member's target.
#[derive(Debug)]
pub struct CompiledTarget {
    pub package: String,
    /// Relative to the workspace, like `files`.
    pub root: Utf8PathBuf,
    /// It was compiled with `cfg(test)`.
    pub is_test: bool,
    /// From rustc's dep-info.
    pub files: Vec<Utf8PathBuf>,
}

impl CompiledTarget {
    /// A test build also has the test modules, so it is kept only for a target that has no other build.
    pub fn omit_test_builds(targets: &[Self]) -> impl Iterator<Item = &Self> {
        targets.iter().filter(|it| !it.is_test || targets.iter().all(|other| other.root != it.root || other.is_test))
    }
}

impl Build {
    pub fn parse_output(result: ProcessResult, output: impl BufRead) -> Result<Self> {
        let mut build = Self {
            result,
            errors: Vec::new(),
            failed_targets: Vec::new(),
            artifacts: Vec::new(),
            build_scripts: Vec::new(),
            plain_output: String::new(),
        };
        for line in output.split(b'\n') {
            let line = line?;
            match serde_json::from_slice(&line) {
                Ok(Message::CompilerArtifact(artifact)) => build.artifacts.push(artifact),
                Ok(Message::BuildScriptExecuted(script)) => build.build_scripts.push(script),
                Ok(Message::CompilerMessage(compiler))
                    if matches!(compiler.message.level, DiagnosticLevel::Error | DiagnosticLevel::Ice) =>
                {
                    build.errors.push(compiler.message);
                    build.failed_targets.push(compiler.target);
                }
                Ok(_) => {}
                Err(_) if line.trim_ascii_start().starts_with(b"Compiling ") => {}
                Err(_) => build.plain_output.extend([&*String::from_utf8_lossy(&line), "\n"]),
            }
        }
        Ok(build)
    }

    pub fn has_passed(&self) -> bool {
        self.result.status == ProcessStatus::Passed
    }

    /// Whether the code caused the failure. A compiler that could not start, or was killed from outside, gives no
    /// evidence about the patch.
    pub fn was_rejected(&self) -> bool {
        let has_cause = !self.errors.is_empty() || self.plain_output.contains("failed to run custom build command");
        (has_cause || self.plain_output.contains("(signal: ")) && !self.plain_output.contains("SIGKILL")
    }

    /// Whether the crates that contain `source` compiled, and the errors are in tests, or in code that a procedural
    /// macro generates with it.
    pub fn has_only_downstream_errors(&self, workspace: &Workspace, paths: &SandboxPaths, source: &Source) -> bool {
        let contains_source = |target: &Target| {
            source.inclusions.iter().any(|it| make_relative_path(&target.src_path, &paths.workspace_root) == it.root)
        };
        let mut macro_packages = workspace.members.iter().filter(|it| it.targets.iter().any(Target::is_proc_macro));
        let runs_in_macro = macro_packages.any(|package| {
            package.name == source.package || package.dependencies.iter().any(|it| it.name == source.package)
        });
        let is_downstream = |target: &Target| {
            !contains_source(target) && (runs_in_macro || target.is_test() || target.is_example() || target.is_bench())
        };
        // A macro that aborts or overflows the stack ends the compiler with no diagnostic.
        let has_macro_crashed = runs_in_macro
            && self.plain_output.contains("(signal: ")
            && self.artifacts.iter().any(|artifact| !artifact.profile.test && contains_source(&artifact.target));
        (has_macro_crashed || !self.failed_targets.is_empty()) && self.failed_targets.iter().all(is_downstream)
    }

    pub fn list_compiled_targets(&self, workspace: &Workspace, paths: &SandboxPaths) -> Result<Vec<CompiledTarget>> {
        let targets = self.list_member_artifacts(workspace, paths).filter(|(.., target)| !target.is_custom_build());
        let targets = targets.map(|(artifact, package, target)| {
            Ok(CompiledTarget {
                package: package.name.to_string(),
                root: make_relative_path(&target.src_path, &workspace.root),
                is_test: artifact.profile.test,
                files: list_compiled_files(artifact, &paths.workspace_root)?,
            })
        });
        targets.collect()
    }

    pub fn format_build_errors(&self) -> String {
        let rendered = self.errors.iter().filter_map(|error| error.rendered.as_deref());
        rendered.take(5).chain([&*self.plain_output]).collect()
    }

    pub fn has_optimized_local_code(&self) -> bool {
        self.artifacts.iter().any(|it| is_local_package(&it.package_id) && it.profile.opt_level != "0")
    }

    pub fn has_procedural_macro(&self) -> bool {
        self.artifacts.iter().any(|it| it.target.is_proc_macro())
    }

    pub fn has_local_procedural_macro(&self) -> bool {
        self.artifacts.iter().any(|it| it.target.is_proc_macro() && is_local_package(&it.package_id))
    }

    /// The `OUT_DIR`s of the packages in the sandbox.
    pub fn list_script_directories(&self) -> BTreeSet<Utf8PathBuf> {
        let scripts = self.build_scripts.iter().filter(|script| is_local_package(&script.package_id));
        scripts.map(|script| script.out_dir.clone()).collect()
    }

    /// The directories in which a test can find this build's outputs through its own path or `OUT_DIR`.
    pub fn list_output_directories(&self) -> BTreeSet<Utf8PathBuf> {
        let directories = self.artifacts.iter().filter_map(|it| Some(it.executable.as_ref()?.parent()?.to_owned()));
        directories.chain(self.list_script_directories()).collect()
    }

    /// The files and directories that were built for the packages in the sandbox.
    pub fn list_local_outputs(&self) -> BTreeSet<Utf8PathBuf> {
        let artifacts = self.artifacts.iter().filter(|artifact| is_local_package(&artifact.package_id));
        artifacts.flat_map(|artifact| artifact.filenames.clone()).chain(self.list_script_directories()).collect()
    }

    pub fn list_test_targets<'a>(&self, workspace: &'a Workspace, paths: &SandboxPaths) -> Vec<TestTarget<'a>> {
        let is_single_package = workspace.members.len() == 1;
        let tests = self.list_member_artifacts(workspace, paths).filter(|(artifact, ..)| artifact.profile.test);
        let targets = tests.filter_map(|(artifact, package, target)| {
            let is_unprefixed =
                is_single_package && !(target.is_bin() || target.is_test() || target.is_example() || target.is_bench());
            let (executable, path) =
                (artifact.executable.clone()?, make_relative_path(&target.src_path, &workspace.root));
            Some(TestTarget { package, target, executable, path, is_unprefixed })
        });
        targets.collect()
    }

    /// For each of the run's mutants, whether this build compiles its code.
    pub fn find_built_mutants(&self, cargo: &Cargo<'_>, paths: &SandboxPaths) -> Result<Vec<bool>> {
        let workspace = cargo.inputs.workspace;
        let platform = cargo.get_platform_cfgs()?;
        let mut units: HashMap<Utf8PathBuf, Vec<CompiledUnit>> = HashMap::new();
        for (artifact, _, target) in self.list_member_artifacts(workspace, paths) {
            let profile = &artifact.profile;
            let names = filter_flags([
                (profile.test, "test"),
                (profile.debug_assertions, "debug_assertions"),
                (target.is_proc_macro(), "proc_macro"),
            ]);
            let features = artifact.features.iter().map(|feature| format!("feature=\"{feature}\""));
            let script = self.build_scripts.iter().rfind(|script| script.package_id == artifact.package_id);
            let from_script = script.into_iter().flat_map(|script| script.cfgs.clone());
            let unit_cfgs =
                names.map(str::to_owned).chain(features).chain(from_script).filter_map(|cfg| cfg.parse().ok());
            let root = make_relative_path(&target.src_path, &workspace.root);
            units
                .entry(root.clone())
                .or_default()
                .push(CompiledUnit { root, cfgs: unit_cfgs.chain(platform.iter().cloned()).collect() });
        }
        let is_speculative = |mutant: &Mutant| mutant.source.inclusions.iter().any(|it| it.is_speculative);
        let needs_dep_info = cargo.inputs.mutants.iter().any(is_speculative);
        let targets = if needs_dep_info { self.list_compiled_targets(workspace, paths)? } else { Vec::new() };
        let compiled: BTreeSet<_> = CompiledTarget::omit_test_builds(&targets).flat_map(|it| &it.files).collect();
        let built = cargo.inputs.mutants.iter().map(|mutant| {
            mutant.source.inclusions.iter().filter_map(|it| units.get(&it.root)).any(|units| mutant.is_built(units))
                && (!is_speculative(mutant) || compiled.contains(&mutant.source.path))
        });
        Ok(built.collect())
    }

    /// The members' artefacts, each with the user's own package and target.
    fn list_member_artifacts<'a>(
        &self,
        workspace: &'a Workspace,
        paths: &SandboxPaths,
    ) -> impl Iterator<Item = (&Artifact, &'a Package, &'a Target)> {
        let members = workspace.members.iter();
        let members: HashMap<_, _> =
            members.map(|member| (paths.map_path(member.manifest_path.as_std_path()), member)).collect();
        self.artifacts.iter().filter_map(move |artifact| {
            let package = *members.get(artifact.manifest_path.as_std_path())?;
            let target =
                package.targets.iter().find(|it| it.name == artifact.target.name && it.kind == artifact.target.kind)?;
            Some((artifact, package, target))
        })
    }
}

/// Both the old and the new format of an id contain the source's URL.
fn is_local_package(id: &PackageId) -> bool {
    id.repr.contains("path+file://")
}
