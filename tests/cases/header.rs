//! The `key: value` lines before a case's first file. `testdata/cases/README.md` defines the keys.

use std::collections::HashMap;

/// A platform or a program, other than stable Rust and git, that a case depends on.
#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Requirement {
    Linux,
    Unix,
    Nightly,
    Nextest,
    Python,
}

impl Requirement {
    pub fn matches_platform(self) -> bool {
        match self {
            Self::Linux => cfg!(target_os = "linux"),
            Self::Unix => cfg!(unix),
            Self::Nightly | Self::Nextest | Self::Python => true,
        }
    }

    pub fn needs_installation(self) -> bool {
        matches!(self, Self::Nightly | Self::Nextest | Self::Python)
    }
}

/// Text in a case file that implies a requirement. The scripts use GNU options.
const IMPLIED_REQUIREMENTS: [(&str, Requirement); 9] = [
    ("-- setup.sh --", Requirement::Linux),
    ("-- check.sh --", Requirement::Linux),
    ("os::unix", Requirement::Unix),
    ("Command::new(\"sh\")", Requirement::Unix),
    ("RUSTUP_TOOLCHAIN=nightly", Requirement::Nightly),
    ("--test-tool nextest", Requirement::Nextest),
    ("--test-tool=nextest", Requirement::Nextest),
    ("test_tool = \"nextest\"", Requirement::Nextest),
    ("python3", Requirement::Python),
];

pub struct Header(HashMap<String, String>);

impl Header {
    pub fn parse_case(case_text: &str) -> Self {
        let lines = case_text.lines().take_while(|line| !(line.starts_with("-- ") && line.ends_with(" --")));
        let fields = lines.filter_map(|line| line.split_once(": "));
        Self(fields.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn get_number(&self, key: &str) -> Option<u64> {
        self.get_value(key).map(|value| value.parse().unwrap_or_else(|_| panic!("`{key}: {value}` is not a number")))
    }

    /// The value of `key`, split as a shell would split it.
    pub fn split_words(&self, key: &str) -> Vec<String> {
        shlex::split(self.get_value(key).unwrap_or("")).unwrap_or_else(|| panic!("`{key}` has an unclosed quote"))
    }

    pub fn get_expected_status(&self) -> &str {
        self.get_value("status").unwrap_or("complete")
    }

    pub fn list_requirements(&self, case_text: &str) -> Vec<Requirement> {
        let names = self.get_value("requires").unwrap_or("").split([' ', ',']).filter(|name| !name.is_empty());
        let stated = names.map(|name| name.parse().unwrap_or_else(|_| panic!("unknown requirement `{name}`")));
        let implied = IMPLIED_REQUIREMENTS.iter().filter(|(marker, _)| case_text.contains(marker));
        stated.chain(implied.map(|(_, requirement)| *requirement)).collect()
    }

    /// False if the case opts out, has no complete report, or audits every mutant in its main test.
    pub fn needs_sampled_audit(&self) -> bool {
        self.get_expected_status() == "complete"
            && ["audit", "no-audit", "no-truth"].iter().all(|key| self.get_value(key).is_none())
    }
}
