//! Compiles cases twice, switched and with each patch applied, and compares their behavior.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::process::Command;

use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticLevel};

use super::super::{Placement, Plan};
use crate::discover::{Discovery, discover_mutants};
use crate::model::mutant::Mutant;
use crate::model::options::DiscoveryOptions;
use crate::model::verdict::ObservedValues;
use crate::protocol::{HEADER_WORDS, OFF, RECORDING};
use crate::workspace::Workspace;

const CASES: &str = "src/lib.rs";

/// A library whose every module is a case, with a `pub fn run()`. `support.rs` is in scope.
pub struct TestCrate {
    _directory: tempfile::TempDir,
    pub root: Utf8PathBuf,
    edition: u16,
    /// Where each case's module starts in the library.
    starts: Vec<usize>,
    pub discovery: Discovery,
}

/// The placement and the coverage of one mutant.
pub struct MutantResult<'a> {
    pub case: usize,
    pub mutant: &'a Mutant,
    pub placement: Placement,
    pub hits: u32,
    pub observed: ObservedValues,
}

impl TestCrate {
    pub fn new(edition: u16, cases: &[impl AsRef<str>]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8PathBuf::try_from(dunce::canonicalize(directory.path()).unwrap()).unwrap();
        let (mut text, mut starts) = (String::new(), Vec::new());
        for (index, case) in cases.iter().enumerate() {
            starts.push(text.len());
            writeln!(text, "pub mod case{index} {{ use crate::support::*;\n{}\n}}", case.as_ref()).unwrap();
        }
        starts.push(text.len());
        let manifest = format!("[package]\nname = 'subject'\nversion = '0.1.0'\nedition = '{edition}'\n[workspace]");
        fs::create_dir(root.join("src")).unwrap();
        fs::write(root.join("Cargo.toml"), manifest).unwrap();
        fs::write(root.join(CASES), text).unwrap();
        fs::write(root.join("support.rs"), include_str!("support.rs")).unwrap();
        let workspace = Workspace::load_metadata(Some(&root.join("Cargo.toml"))).unwrap();
        let discovery = discover_mutants(&workspace, &["subject".to_owned()], &DiscoveryOptions::default()).unwrap();
        assert_eq!(discovery.unparsed, []);
        Self { _directory: directory, root, edition, starts, discovery }
    }

    pub fn create_plan(&self) -> Plan<'_> {
        Plan::new(&self.discovery.mutants, &self.discovery.sources)
    }

    fn get_text(&self) -> &str {
        &self.discovery.sources[0].text
    }

    fn find_case(&self, mutant: &Mutant) -> usize {
        self.starts.partition_point(|start| *start <= mutant.bytes.start) - 1
    }

    /// Compiles `code` with a `main` that runs the module named by its argument. Returns the errors.
    fn compile_program(&self, name: &str, code: &str, modules: &[String]) -> Vec<Diagnostic> {
        let arms: String = modules.iter().map(|module| format!("{module:?} => {module}::run,")).collect();
        let main = format!(
            "#[path = \"../support.rs\"] mod support;
            fn main() {{ support::run_case(match &*std::env::args().nth(1).unwrap() {{ {arms} _ => panic!() }}) }}"
        );
        fs::write(self.root.join(format!("src/{name}.rs")), format!("{code}\n{main}")).unwrap();
        let output = Command::new("rustc")
            .args([&format!("src/{name}.rs"), &format!("--edition={}", self.edition), "--error-format=json"])
            .args([
                "--cap-lints=allow",
                "-Cstrip=debuginfo",
                "--extern",
                &format!("__mutate={}", get_runtime_library()),
            ])
            .current_dir(&self.root)
            .output()
            .unwrap();
        let lines = String::from_utf8(output.stderr).unwrap();
        let all = lines.lines().map(|line| serde_json::from_str::<Diagnostic>(line).unwrap());
        let errors: Vec<_> = all.filter(|it| it.level == DiagnosticLevel::Error && !it.spans.is_empty()).collect();
        assert_eq!(output.status.success(), errors.is_empty(), "{lines}");
        errors
    }

    /// Repeats the build until `plan` compiles. Returns the number of round_count.
    pub fn compile_schemata(&self, plan: &mut Plan<'_>) -> usize {
        let modules: Vec<String> = (0..self.starts.len() - 1).map(|case| format!("case{case}")).collect();
        for round in 1.. {
            let texts = plan.render_sources();
            let text = texts.get(Utf8Path::new(CASES)).map_or(self.get_text(), String::as_str);
            assert_eq!(text.lines().count(), self.get_text().lines().count());
            let errors = self.compile_program("switched", text, &modules);
            if errors.is_empty() {
                return round;
            }
            let locate = |file: &str| (file == "src/switched.rs").then(|| Utf8PathBuf::from(CASES));
            assert!(plan.apply_diagnostics(&errors, &locate), "no cause was found for {}", errors[0]);
        }
        unreachable!()
    }

    /// Builds the originals and each patch that compiles. Returns the mutants whose patches do not.
    fn compile_patches(&self) -> BTreeSet<usize> {
        let mut unviable = BTreeSet::new();
        loop {
            let (mut code, mut starts) = (self.get_text().to_owned(), Vec::new());
            let mut modules: Vec<String> = (0..self.starts.len() - 1).map(|case| format!("case{case}")).collect();
            for (index, mutant) in self.discovery.mutants.iter().enumerate() {
                starts.push(code.len());
                if !unviable.contains(&index) {
                    let case = self.find_case(mutant);
                    let before = &self.get_text()[self.starts[case]..mutant.bytes.start];
                    let after = &self.get_text()[mutant.bytes.end..self.starts[case + 1]];
                    write!(code, "mod patch{index} {{ {before}{}{after} }}", mutant.replacement).unwrap();
                    modules.push(format!("patch{index}::case{case}"));
                }
            }
            let errors = self.compile_program("patched", &code, &modules);
            for error in &errors {
                let mut span = error.spans.iter().find(|span| span.is_primary).unwrap();
                while let Some(expansion) = &span.expansion {
                    span = &expansion.span;
                }
                let after = starts.partition_point(|start| *start <= span.byte_start as usize);
                unviable.insert(after.checked_sub(1).unwrap_or_else(|| panic!("a case does not compile: {error}")));
            }
            if errors.is_empty() {
                return unviable;
            }
        }
    }

    /// Returns the module's output, and the channel's words afterwards.
    fn run_program(&self, program: &str, module: &str, active: u32, switches: u32) -> (String, Vec<u32>) {
        let channel = self.root.join("channel");
        fs::write(
            &channel,
            [&active.to_ne_bytes()[..], &vec![0; 4 * (HEADER_WORDS - 1) + 8 * switches as usize]].concat(),
        )
        .unwrap();
        let mut command = Command::new(self.root.join(program));
        let output = command.arg(module).env("CARGO_MUTATE_CHANNEL", &channel).output().unwrap();
        let words = fs::read(channel).unwrap().as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        (format!("{}, {}", output.status, String::from_utf8(output.stdout).unwrap()), words)
    }

    /// Asserts that every switch is equivalent to its patch, and that its coverage includes every differing run.
    pub fn compare_with_patches(&self) -> (Vec<MutantResult<'_>>, usize) {
        let mut plan = self.create_plan();
        let (round_count, unviable) = (self.compile_schemata(&mut plan), self.compile_patches());
        let switched =
            |case: usize, active| self.run_program("switched", &format!("case{case}"), active, plan.get_switch_count());
        let patched = |module: String| self.run_program("patched", &module, OFF, 0).0;
        let mut failures = Vec::new();
        let mut originals = Vec::new();
        for (case, bytes) in self.starts.windows(2).enumerate() {
            let (original, (recorded, words)) = (patched(format!("case{case}")), switched(case, RECORDING));
            let off = switched(case, OFF).0;
            assert!(original.contains("finished"), "case {case} did not run: {original}");
            if off != original || recorded != original {
                failures
                    .push(format!("{}\n  original {original}  switched {off}", &self.get_text()[bytes[0]..bytes[1]]));
            }
            originals.push((original, words));
        }
        let mut results = Vec::new();
        for (index, mutant) in self.discovery.mutants.iter().enumerate() {
            let (case, placement) = (self.find_case(mutant), plan.get_placement(index));
            let mut result = MutantResult { case, mutant, placement, hits: 0, observed: ObservedValues::empty() };
            let mut add_failure = |message: String| {
                failures.push(format!(
                    "{} in {}: {message}",
                    mutant.format_name(),
                    self.get_text().lines().nth(mutant.line - 1).unwrap()
                ));
            };
            match &result.placement {
                Placement::Unviable(message) if !unviable.contains(&index) => {
                    add_failure(format!("the patch compiles, despite {message}"))
                }
                Placement::Switched(_) if unviable.contains(&index) => add_failure("the patch does not compile".into()),
                &Placement::Switched(switch) => {
                    let (original, words) = &originals[case];
                    let word_index = HEADER_WORDS + 2 * switch as usize;
                    (result.hits, result.observed) =
                        (words[word_index], ObservedValues::from_bits_retain(words[word_index + 1] as u8));
                    let (expected, actual) = (patched(format!("patch{index}::case{case}")), switched(case, switch).0);
                    if expected != actual {
                        add_failure(format!("\n  patched  {expected}  switched {actual}"));
                    } else if (result.hits == 0 || result.observed.never_differed()) && expected != *original {
                        add_failure(format!("the output differs, with {} hits and {:?}", result.hits, result.observed));
                    }
                }
                _ => {}
            }
            results.push(result);
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
        (results, round_count)
    }
}

/// Built once, beside the test binary.
fn get_runtime_library() -> &'static str {
    static LIBRARY: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let directory = std::env::current_exe().unwrap().with_extension("runtime");
        let temporary_directory = tempfile::tempdir_in(directory.parent().unwrap()).unwrap();
        let status = Command::new("rustc")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/runtime/lib.rs"))
            .args(["--edition=2021", "--crate-type=rlib", "--crate-name=__mutate", "-O", "--out-dir"])
            .arg(temporary_directory.path())
            .status();
        assert!(status.unwrap().success());
        fs::create_dir_all(&directory).unwrap();
        fs::rename(temporary_directory.path().join("lib__mutate.rlib"), directory.join("lib__mutate.rlib")).unwrap();
        directory.join("lib__mutate.rlib").to_str().unwrap().to_owned()
    });
    &LIBRARY
}
