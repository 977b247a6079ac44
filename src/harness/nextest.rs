//! Nextest's settings and output.

use toml::{Table, Value};

/// What `.config/nextest.toml` asks for, in any of its profiles.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct NextestSettings {
    pub has_test_groups: bool,
    has_scripts: bool,
    fails_leaky_tests: bool,
}

impl NextestSettings {
    /// Nextest itself reports invalid settings.
    pub fn parse_toml(text: &str) -> Self {
        let table: Table = text.trim_start_matches('\u{feff}').parse().unwrap_or_default();
        let profiles = table.get("profile").and_then(Value::as_table).into_iter().flat_map(Table::values);
        let mut sections = profiles.flat_map(|profile| {
            profile.get("overrides").and_then(Value::as_array).into_iter().flatten().chain([profile])
        });
        let get_leak_result = |section: &Value| Some(section.get("leak-timeout")?.get("result")?.as_str()? == "fail");
        Self {
            has_test_groups: table.contains_key("test-groups"),
            has_scripts: table.contains_key("scripts") || table.contains_key("script"),
            fails_leaky_tests: sections.any(|section| get_leak_result(section) == Some(true)),
        }
    }

    /// Why the tests give other results when their binaries are started directly, if they do.
    pub fn get_rebuild_cause(&self) -> Option<&'static str> {
        let script_cause = self.has_scripts.then_some("only nextest can run its setup and wrapper scripts");
        script_cause.or(self.fails_leaky_tests.then_some("only nextest can fail a test that leaks a process"))
    }
}

pub fn find_failed_test(output: &str) -> Option<&str> {
    let is_failure =
        |line: &&str| ["FAIL", "LEAK-FAIL [", "SIG", "TIMEOUT ["].iter().any(|it| line.trim_start().starts_with(it));
    output.lines().find(is_failure)?.rsplit(' ').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scripts_and_leak_failures_need_nextest_itself() {
        for (text, needs_rebuild) in [
            ("# scripts, run-wrapper\n[profile.ci]\nleak-timeout = '1s'", false),
            ("[profile.ci]\nleak-timeout = { period = '1s', result = 'pass' }", false),
            ("[[profile.ci.overrides]]\nleak-timeout = { period = '1s', result = 'fail' }", true),
            ("\u{feff}[scripts.setup.reset]\r\ncommand = 'true'\r\n", true),
        ] {
            assert_eq!(NextestSettings::parse_toml(text).get_rebuild_cause().is_some(), needs_rebuild, "{text}");
        }
    }
}
