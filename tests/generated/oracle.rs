//! Finds what `cargo test` would say about many patches, with one call of rustc and no instrumentation.
//!
//! Each patched copy of a module is a module of one test binary, with its own statics. Its unit tests run in one
//! process and its integration tests in another, as they would under cargo.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;
use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use regex::Regex;
use tempfile::TempDir;
use wait_timeout::ChildExt;

use crate::random_crate::{ASSERTING_CHECK, Configuration, ExpectedValues, Module, SUPPORT};

const RECORDING_CHECK: &str = r#"pub fn check_value(actual: i64, id: i64) { println!("<{}={}>", id, actual); }"#;
/// Only for platforms without a CPU limit.
const WALL_TIMEOUT: Duration = Duration::from_secs(if cfg!(unix) { 600 } else { 10 });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TestOutcome {
    Passed,
    /// Includes a timeout.
    Failed,
    BuildFailed,
}

/// A module, with the text that its file has.
pub struct ModuleCopy<'a> {
    pub module: &'a Module,
    pub source: String,
    /// Such a copy is compiled alone at once, which saves a failed build of all others.
    pub is_likely_uncompilable: bool,
}

pub struct Oracle<'a> {
    directory: TempDir,
    configuration: &'a Configuration,
}

impl<'a> Oracle<'a> {
    pub fn new(configuration: &'a Configuration) -> Self {
        Self { directory: TempDir::new().unwrap(), configuration }
    }

    /// Runs the unmutated `modules`. Returns those that compile, and the value of each check that does not panic.
    pub fn record_values<'m>(&self, modules: &'m [Module]) -> (Vec<&'m Module>, HashMap<i64, i64>) {
        let create_copy = |module: &'m Module| ModuleCopy {
            module,
            source: module.render_source(None),
            is_likely_uncompilable: false,
        };
        let compiled = self.compile_copies(&modules.iter().map(create_copy).collect::<Vec<_>>(), None);
        let (pattern, mut values) = (Regex::new(r"<(\d+)=(-?\d+)>").unwrap(), HashMap::new());
        for filter in ["unit_", "integration_"] {
            let stdout = self.create_test_command(filter).arg("--nocapture").output().unwrap().stdout;
            let stdout = String::from_utf8(stdout).unwrap();
            values.extend(
                pattern.captures_iter(&stdout).map(|it| (it[1].parse::<i64>().unwrap(), it[2].parse::<i64>().unwrap())),
            );
        }
        (compiled.into_iter().map(|index| &modules[index]).collect(), values)
    }

    pub fn test_copies(&self, copies: &[ModuleCopy<'_>], expected: ExpectedValues<'_>) -> Vec<TestOutcome> {
        let compiled = self.compile_copies(copies, expected);
        let test_copy = |(index, copy): (usize, &ModuleCopy<'_>)| {
            let has_integration_tests = copy.module.render_integration_tests("", expected).is_some();
            if !compiled.contains(&index) {
                TestOutcome::BuildFailed
            } else if self.run_tests(&format!("unit_{index}::"))
                && (!has_integration_tests || self.run_tests(&format!("integration_{index}::")))
            {
                TestOutcome::Passed
            } else {
                TestOutcome::Failed
            }
        };
        copies.iter().enumerate().map(test_copy).collect()
    }

    /// Builds the test binary from the `copies` that compile, and returns their indexes. Each of the others has failed
    /// to compile alone.
    fn compile_copies(&self, copies: &[ModuleCopy<'_>], expected: ExpectedValues<'_>) -> BTreeSet<usize> {
        let check = if expected.is_some() { ASSERTING_CHECK } else { RECORDING_CHECK };
        fs::write(self.directory.path().join("support.rs"), format!("{check}{SUPPORT}")).unwrap();
        for (index, copy) in copies.iter().enumerate() {
            fs::write(self.directory.path().join(format!("unit_{index}.rs")), &copy.source).unwrap();
        }
        let compile_indexes = |indexes: &BTreeSet<usize>| {
            let mut root = "mod support;\n".to_owned();
            for &index in indexes {
                writeln!(root, "pub mod unit_{index};").unwrap();
                let tests = copies[index].module.render_integration_tests(&format!("crate::unit_{index}"), expected);
                root.extend(tests.map(|tests| format!("mod integration_{index} {{\n{tests}}}\n")));
            }
            self.run_rustc(&root)
        };
        let fails_alone = |index: &usize| compile_indexes(&[*index].into()).is_err();
        let mut indexes: BTreeSet<_> =
            (0..copies.len()).filter(|index| !(copies[*index].is_likely_uncompilable && fails_alone(index))).collect();
        let location = Regex::new(r"(?m)^unit_(\d+)\.rs:\d+:\d+: error").unwrap();
        while let Err(errors) = compile_indexes(&indexes) {
            let suspects: BTreeSet<usize> = location.captures_iter(&errors).map(|it| it[1].parse().unwrap()).collect();
            let uncompilable: Vec<_> = suspects.into_iter().filter(fails_alone).collect();
            assert!(!uncompilable.is_empty(), "no copy fails to compile alone, but together they do:\n{errors}");
            indexes.retain(|index| !uncompilable.contains(index));
        }
        indexes
    }

    /// `root` is the text of the crate's root file. The error is rustc's diagnostics.
    fn run_rustc(&self, root: &str) -> Result<(), String> {
        fs::write(self.directory.path().join("oracle.rs"), root).unwrap();
        let output = Command::new("rustc")
            .args(["oracle.rs", "--test", "--cap-lints=allow", "--error-format=short", "-Cstrip=debuginfo"])
            .args(["--edition", self.configuration.edition])
            .args(self.configuration.features.iter().map(|feature| format!("--cfg=feature=\"{feature}\"")))
            .current_dir(&self.directory)
            .output()
            .unwrap();
        if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
    }

    fn create_test_command(&self, filter: &str) -> Command {
        let mut command = Command::new(self.directory.path().join("oracle"));
        command.arg(filter).args(&self.configuration.test_args).env("RUST_BACKTRACE", "0");
        command.env_remove("RUST_TEST_THREADS").current_dir(&self.directory);
        // A module's tests take microseconds, so one second of CPU time is an infinite loop.
        #[cfg(unix)]
        #[allow(unsafe_code)]
        // SAFETY: `setrlimit` is a bare system call, which is safe between fork and exec.
        unsafe {
            use nix::sys::resource::{Resource, setrlimit};
            let set_limits =
                || Ok(setrlimit(Resource::RLIMIT_CPU, 1, 1).and(setrlimit(Resource::RLIMIT_CORE, 0, 0))?);
            std::os::unix::process::CommandExt::pre_exec(&mut command, set_limits);
        }
        command
    }

    /// Whether the tests whose names contain `filter` pass.
    fn run_tests(&self, filter: &str) -> bool {
        let mut child = self.create_test_command(filter).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let status = child.wait_timeout(WALL_TIMEOUT).unwrap();
        if status.is_none() {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
        status.is_some_and(|status| status.success())
    }
}
