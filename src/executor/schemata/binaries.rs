//! The processes that `cargo test` or nextest would start.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use camino::Utf8Path;

use super::capture::Captured;
use super::statics::StaticTable;
use crate::cargo::{Cargo, TestTarget};
use crate::harness::libtest;
use crate::model::options::TestTool;
use crate::model::task::TestBinary;
use crate::model::verdict::TestName;
use crate::process::CommandSpec;

pub struct BinaryCommand<'a> {
    /// As cargo would start it in the sandbox of the build.
    pub command: CommandSpec,
    pub info: TestBinary,
    /// A doctest that passes if its process fails.
    pub should_panic: bool,
    /// The harness's names for its tests, once they are listed.
    pub tests: OnceLock<Vec<Arc<str>>>,
    pub static_table: OnceLock<StaticTable>,
    target: Option<TestTarget<'a>>,
}

/// In the order in which cargo runs them.
pub fn list_binaries<'a>(
    cargo: &Cargo<'_>,
    captured: Vec<Captured>,
    targets: &[TestTarget<'a>],
) -> Vec<BinaryCommand<'a>> {
    let options = &cargo.inputs.options.tests;
    let targets: HashMap<_, _> = targets.iter().map(|target| (target.executable.as_path(), target)).collect();
    let relevant_packages: BTreeSet<_> = cargo.relevant_packages.iter().map(|package| package.name.as_str()).collect();
    let is_nextest = options.tool == TestTool::Nextest;
    let mut binaries = Vec::new();
    for Captured { command, doctest } in captured {
        let get_variable = |name| command.env.get(name).and_then(Option::as_deref);
        let target = targets.get(Utf8Path::new(&command.program)).copied();
        let package = target.map(|it| it.package.name.as_str()).or(get_variable("CARGO_PKG_NAME"));
        if package.is_some_and(|package| !relevant_packages.contains(package)) {
            continue;
        }
        let is_named_in = |names: &[String]| target.is_some_and(|it| names.contains(&it.target.name));
        // Nextest starts each test as `--exact NAME`.
        let test = command.args.iter().find(|arg| is_nextest && !arg.starts_with("--")).map(String::as_str);
        let info = TestBinary {
            name: match (&doctest, target) {
                (Some(doctest), _) => doctest.name.as_str().into(),
                (None, Some(target)) => target.format_test_name(test),
                (None, None) => Utf8Path::new(&command.program).file_name().unwrap_or_default().into(),
            },
            is_divisible: !is_nextest
                && !is_named_in(&options.run_whole)
                && target.is_some_and(|target| target.has_standard_harness(cargo.inputs.workspace)),
            is_doctest: doctest.is_some(),
            is_sequential: !is_nextest && doctest.is_none(),
            runs_alone: is_named_in(&options.run_alone)
                || get_variable("NEXTEST_TEST_GROUP").is_some_and(|it| it != "@global"),
        };
        let tests = test.map_or_else(OnceLock::new, |test| vec![test.into()].into());
        let (should_panic, target) = (doctest.is_some_and(|it| it.should_panic), target.cloned());
        binaries.push(BinaryCommand { command, info, should_panic, tests, static_table: OnceLock::new(), target });
    }
    binaries.sort_by_key(|binary| (binary.info.is_doctest, binary.target.as_ref().map(TestTarget::get_run_order)));
    binaries
}

impl BinaryCommand<'_> {
    /// With no `filters`, it runs every test.
    pub fn create_command(&self, filters: &[Arc<str>]) -> CommandSpec {
        let mut command = self.command.clone();
        if !filters.is_empty() {
            command.args = libtest::build_filter_args(&command.args, filters.iter().map(|filter| &**filter));
        }
        command
    }

    pub fn has_target(&self, other: &TestTarget<'_>) -> bool {
        self.target.as_ref().is_some_and(|own| std::ptr::eq(own.target, other.target))
    }

    pub fn get_package_name(&self) -> Option<&str> {
        self.target
            .as_ref()
            .map(|it| it.package.name.as_str())
            .or_else(|| self.command.env.get("CARGO_PKG_NAME")?.as_deref())
    }

    /// Relative to the workspace. `None` for a doctest.
    pub fn get_root_path(&self) -> Option<&Utf8Path> {
        self.target.as_ref().map(|target| target.path.as_path())
    }

    pub fn get_crate_name(&self) -> String {
        self.target.as_ref().map(|it| it.target.name.replace('-', "_")).unwrap_or_default()
    }

    /// The name that users see for what the harness calls `test`.
    pub fn format_test_name(&self, test: Option<&str>) -> TestName {
        match (&self.target, test) {
            (Some(target), Some(_)) if self.info.is_divisible => target.format_test_name(test),
            _ => self.info.name.clone(),
        }
    }
}
