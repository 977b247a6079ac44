//! A random crate. Its modules share no item, so a patch can only change the results of its own module's tests.

use std::collections::HashMap;
use std::fmt::Write;

use fastrand::Rng;

use crate::grammar::{COMMON_TEMPLATES, EXPENSIVE_TEMPLATES, expand_template};
use crate::support::create_manifest;

/// `src/support.rs`, without its `check_value`. A child process runs the ignored test `child` of `module_path`.
pub const SUPPORT: &str = r#"
pub fn run_child(module_path: &str, clears_environment: bool) -> i64 {
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    if clears_environment { command.env_clear(); }
    command.args(["--ignored", "--exact", &format!("{}::child", module_path.split_once("::").unwrap().1)]);
    command.output().unwrap().status.code().map_or(-1, i64::from)
}
pub fn run_in_thread(run: fn() -> i64) -> i64 { std::thread::spawn(run).join().unwrap() }
"#;
pub const ASSERTING_CHECK: &str = "pub fn check_value(actual: i64, expected: i64) { assert_eq!(actual, expected); }";

/// How a test observes `CALL`. Weak observations leave survivors.
const OBSERVATIONS: &[&str] =
    &["CALL", "CALL", "CALL", "CALL", "CALL & 1", "CALL.signum()", "CALL & 0", "run_in_thread(|| CALL)"];
const CHILD_OBSERVATIONS: &[&str] = &["run_child(module_path!(), false)", "run_child(module_path!(), true)"];

#[derive(Debug)]
pub struct Configuration {
    pub edition: &'static str,
    pub features: Vec<&'static str>,
    pub test_args: Vec<&'static str>,
}

/// An `i64` expression that a test compares with its unmutated value.
struct Check {
    id: i64,
    expression: String,
}

pub struct Module {
    pub name: String,
    items: String,
    /// The call whose value is the exit code of the test `child`.
    child_call: Option<String>,
    unit_tests: Vec<Vec<Check>>,
    integration_tests: Vec<Vec<Check>>,
}

/// The expected value of each check, by id. A check that panics has none. `None` makes each check pass its id.
pub type ExpectedValues<'a> = Option<&'a HashMap<i64, i64>>;

pub struct RandomCrate {
    pub configuration: Configuration,
    pub modules: Vec<Module>,
}

impl RandomCrate {
    pub fn generate_crate(seed: u64, module_count: usize, has_expensive_module: bool) -> Self {
        let random = &mut Rng::with_seed(seed);
        let is_serial = seed.is_multiple_of(2);
        let configuration = Configuration {
            edition: random.choice(["2018", "2021", "2024"]).unwrap(),
            features: ["first", "second"].into_iter().filter(|_| random.bool()).collect(),
            test_args: Vec::from_iter(is_serial.then_some("--test-threads=1")),
        };
        let mut templates: Vec<_> = COMMON_TEMPLATES.iter().filter(|it| is_serial || !it.is_order_dependent).collect();
        random.shuffle(&mut templates);
        let expensive = random.choice(EXPENSIVE_TEMPLATES).filter(|_| has_expensive_module);
        let templates = expensive.into_iter().chain(templates.into_iter().cycle()).take(module_count);
        let modules =
            templates.enumerate().map(|(index, template)| Module::generate_module(index, template.text, random));
        Self { configuration, modules: modules.collect() }
    }

    pub fn list_tool_args(&self) -> Vec<String> {
        let features = self.configuration.features.iter().map(|feature| format!("--features={feature}"));
        features.chain(["--"].iter().chain(&self.configuration.test_args).map(|arg| arg.to_string())).collect()
    }

    /// The paths and texts of a crate that has only `modules`.
    pub fn render_files(&self, modules: &[&Module], expected: ExpectedValues<'_>) -> Vec<(String, String)> {
        let manifest = create_manifest("subject", self.configuration.edition)
            + "[lib]\ndoctest = false\n[features]\nfirst = []\nsecond = []\n";
        let mut library =
            "#![allow(warnings, arithmetic_overflow, unconditional_panic)]\n#[cfg(test)]\nmod support;\n".to_owned();
        let mut integration = "#![allow(warnings)]\n#[path = \"../src/support.rs\"]\nmod support;\n".to_owned();
        let mut files = Vec::new();
        for module in modules {
            let name = &module.name;
            writeln!(library, "pub mod {name};").unwrap();
            let tests = module.render_integration_tests(&format!("subject::{name}"), expected);
            integration.extend(tests.map(|tests| format!("mod {name} {{\n{tests}}}\n")));
            files.push((module.get_path(), module.render_source(expected)));
        }
        let fixed_files = [
            ("Cargo.toml", manifest),
            ("src/lib.rs", library),
            ("src/support.rs", format!("{ASSERTING_CHECK}{SUPPORT}")),
            ("tests/integration.rs", integration),
        ];
        fixed_files.into_iter().map(|(path, text)| (path.to_owned(), text)).chain(files).collect()
    }
}

impl Module {
    fn generate_module(index: usize, template: &str, random: &mut Rng) -> Self {
        let create_call = |random: &mut Rng| format!("run({}, {})", random.i64(-2..8), random.i64(-2..8));
        let child_call = (random.u8(..8) == 0).then(|| create_call(random));
        let mut check_ids = index as i64 * 100..;
        let mut create_check = |expression| Check { id: check_ids.next().unwrap(), expression };
        let (mut unit_tests, mut integration_tests) = (Vec::new(), Vec::new());
        for _ in 0..random.u8(2..=3) {
            let checks = (0..random.u8(1..=3))
                .map(|_| create_check(random.choice(OBSERVATIONS).unwrap().replace("CALL", &create_call(random))))
                .collect();
            if random.u8(..6) == 0 { &mut integration_tests } else { &mut unit_tests }.push(checks);
        }
        if child_call.is_some() {
            unit_tests.push(vec![create_check(random.choice(CHILD_OBSERVATIONS).unwrap().to_string())]);
        }
        let items = expand_template(template, 2, random);
        Self { name: format!("module_{index:03}"), items, child_call, unit_tests, integration_tests }
    }

    /// Changes one digit of the items, or adds, removes or shortens a test.
    pub fn apply_random_edit(&mut self, random: &mut Rng) {
        let is_digit = |index: &usize| {
            matches!(self.items.as_bytes()[*index - 1..=*index + 1], [b' ', b'1'..=b'9', b' ' | b')' | b';' | b','])
        };
        let digit_index = random.choice(Vec::from_iter((1..self.items.len() - 1).filter(is_digit)));
        let max_id = self.unit_tests.iter().chain(&self.integration_tests).flatten().map(|check| check.id).max();
        let tests = if random.bool() { &mut self.unit_tests } else { &mut self.integration_tests };
        match (random.u8(..6), digit_index, max_id) {
            (0..3, Some(index), _) => self.items.replace_range(index..=index, &random.u8(1..10).to_string()),
            (3, ..) if tests.len() > 1 => drop(tests.pop()),
            (4, ..) if !tests.is_empty() => tests[0].truncate(1),
            (_, _, id) => {
                let expression = format!("run({}, {})", random.i64(-2..8), random.i64(-2..8));
                tests.extend(id.map(|id| vec![Check { id: id + 1, expression }]));
            }
        }
    }

    pub fn get_path(&self) -> String {
        format!("src/{}.rs", self.name)
    }

    pub fn render_source(&self, expected: ExpectedValues<'_>) -> String {
        let mut tests = render_tests("super", &self.unit_tests, expected);
        if let Some(call) = &self.child_call {
            writeln!(tests, "#[test]\n#[ignore]\nfn child() {{ std::process::exit(({call} & 63) as i32); }}").unwrap();
        }
        format!("{}\n#[cfg(test)]\nmod tests {{\n{tests}}}\n", self.items)
    }

    /// `module_path` names this module in the crate that has the tests.
    pub fn render_integration_tests(&self, module_path: &str, expected: ExpectedValues<'_>) -> Option<String> {
        (!self.integration_tests.is_empty()).then(|| render_tests(module_path, &self.integration_tests, expected))
    }
}

fn render_tests(module_path: &str, tests: &[Vec<Check>], expected: ExpectedValues<'_>) -> String {
    let mut text = format!("use {module_path}::run;\nuse crate::support::*;\n");
    for (index, checks) in tests.iter().enumerate() {
        let get_value = |check: &Check| expected.map_or(Some(check.id), |values| values.get(&check.id).copied());
        let attribute = if checks.iter().all(|check| get_value(check).is_some()) { "" } else { "#[should_panic]\n" };
        let format_check =
            |check: &Check| format!("check_value({}, {}); ", check.expression, get_value(check).unwrap_or(0));
        let body: String = checks.iter().map(format_check).collect();
        writeln!(text, "#[test]\n{attribute}fn test_{index}() {{ {body}}}").unwrap();
    }
    text
}
