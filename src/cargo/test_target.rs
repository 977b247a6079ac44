//! A member's target with its test binary.

use camino::Utf8PathBuf;
use cargo_metadata::{Package, Target};

use crate::model::verdict::TestName;
use crate::workspace::Workspace;

/// A target that was built to be tested.
#[derive(Clone)]
pub struct TestTarget<'a> {
    pub package: &'a Package,
    pub target: &'a Target,
    pub executable: Utf8PathBuf,
    /// Its root file, relative to the workspace.
    pub path: Utf8PathBuf,
    /// The tests of a single package's library get no prefix.
    pub(super) is_unprefixed: bool,
}

impl TestTarget<'_> {
    pub fn format_test_name(&self, test: Option<&str>) -> TestName {
        match test {
            Some(test) if self.is_unprefixed => test.into(),
            Some(test) => format!("{}: {test}", self.path).into(),
            None => self.path.as_str().into(),
        }
    }

    /// Cargo runs the packages by name, and in each the library first, then binaries, tests and the rest.
    pub fn get_run_order(&self) -> (String, u8, String) {
        let kinds = [self.target.is_bin(), self.target.is_test(), self.target.is_bench(), self.target.is_example()];
        let rank = (1..).zip(kinds).find(|(_, is_kind)| *is_kind).map_or(0, |(rank, _)| rank);
        (self.package.name.to_string(), rank, self.target.name.clone())
    }

    /// `cargo metadata` omits the `harness` key, so this reads the manifest.
    pub fn has_standard_harness(&self, workspace: &Workspace) -> bool {
        let text = workspace.read_text(&self.package.manifest_path).unwrap_or_default();
        let Ok(manifest) = text.trim_start_matches('\u{feff}').parse::<toml::Table>() else { return false };
        let has_name =
            |table: &&toml::Value| table.get("name").and_then(toml::Value::as_str) == Some(&self.target.name);
        let table = match self.target.kind.first().map(ToString::to_string).as_deref() {
            Some(kind @ ("bin" | "test" | "bench" | "example")) => {
                manifest.get(kind).and_then(toml::Value::as_array).and_then(|tables| tables.iter().find(has_name))
            }
            _ => manifest.get("lib"),
        };
        table.and_then(|table| table.get("harness")) != Some(&false.into())
    }
}
