//! `index.html` in a real browser, and `stryker.json` against its published schema.

use serde_json::json;

use crate::diagnosis::{LOOSELY_TESTED, find_survivor};
use crate::support::{Project, Run, create_manifest, find_mutant, get_mutants, get_repository_root};

const MARKUP_SOURCE: &str = "pub fn markup(é: usize) -> bool {\r
    // </script><script>alert(1)</script><!-- /*DATA*/ /*SCRIPT*/ $& \u{1b}[2J \u{202e}\r
    \"🦀<img src=x onerror=alert(1)>&amp;`\".len() >= é + r#\"\"</style><svg onload=alert(1)>\"#.len()\r
}\r
#[test] fn runs() { markup(1); }\r
";

const EXACTLY_TESTED: &str = "pub fn is_adult(age: u32) -> bool { age >= 18 }
#[test] fn checks_boundary() { assert!(is_adult(18) && !is_adult(17)); }
";

const DISPLAY_SOURCE: &str = "pub fn is_any(first: bool, second: bool, third: bool) -> bool {
    first // the usual case
        || second
        || third
}
pub fn count_quotes(character: char) -> u8 { u8::from(character == '`') }
pub fn sum(values: &[u8]) -> u8 { if values.is_empty() { return 0; } values.iter().sum() }
#[test] fn sums() { assert_eq!([sum(&[]), sum(&[2, 3])], [0, 5]); }
#[test] fn runs() { assert!(is_any(true, false, true)); count_quotes('a'); }
";

const OUTPUT: &str = "target/mutate/report";

fn run_node(project: &Project, script: &str, arguments: &[&str]) {
    Run::from_command(
        project
            .create_program_command("node")
            .arg(get_repository_root().join("tests/tools").join(script))
            .args(arguments),
    )
    .assert_exit_code(0);
}

/// Each pair is a scenario of `page.js` and its output directory.
fn run_scenarios(project: &Project, scenarios: &[(&str, &str)]) {
    let arguments: Vec<_> = scenarios.iter().map(|(name, directory)| format!("{name}={directory}")).collect();
    run_node(project, "page.js", &Vec::from_iter(arguments.iter().map(String::as_str)));
}

/// One member has no survivor. The other has a long path, code that is not built, and code that is hard to display.
fn create_workspace() -> Project {
    let long_path = "a_directory_with_a_long_name/another_directory_with_a_long_name/and_one_more_level/display.rs";
    let root = format!("#[path = \"{long_path}\"]\npub mod display;\n#[cfg(feature = \"extra\")]\npub mod extra;\n");
    Project::new(&[
        ("Cargo.toml", "[workspace]\nmembers = [\"exact\", \"loose\"]\nresolver = \"2\"\n"),
        ("exact/Cargo.toml", &(create_manifest("exact", "2021") + "[lib]\ndoctest = false\n")),
        ("exact/src/lib.rs", EXACTLY_TESTED),
        ("loose/Cargo.toml", &(create_manifest("loose", "2021") + "[lib]\ndoctest = false\n[features]\nextra = []\n")),
        ("loose/src/lib.rs", &(root + LOOSELY_TESTED)),
        ("loose/src/extra/mod.rs", "pub fn is_large(size: u32) -> bool { size > 9 }\n"),
        (&format!("loose/src/{long_path}"), DISPLAY_SOURCE),
    ])
}

fn create_markup_project() -> Project {
    // Windows allows no `<` in a name.
    let name = if cfg!(windows) { "a&amp;#%.rs" } else { "<u>&amp;#%.rs" };
    let root = format!("#![allow(text_direction_codepoint_in_comment)]\n#[path = \"{name}\"]\npub mod odd;\n");
    let project = Project::new(&[("src/lib.rs", &root), (&format!("src/{name}"), MARKUP_SOURCE)]);
    project.run_tool(&[]).assert_exit_code(2);
    let id = find_survivor(&project.read_report(), "markup", "boundary")["id"].as_str().unwrap().to_owned();
    project.run_tool(&["note", &id, "</script><iframe src=x></iframe> `<u>`"]).assert_exit_code(0);
    project
}

#[test]
#[ignore = "needs chromium, and npm ci in tests/tools"]
fn source_names_and_notes_stay_text_in_the_page() {
    run_scenarios(&create_markup_project(), &[("escaping", OUTPUT)]);
}

#[test]
#[ignore = "needs chromium, and npm ci in tests/tools"]
fn page_shows_whole_narrowed_and_stopped_runs() {
    let project = create_workspace();
    project.run_tool(&[]).assert_exit_code(2);
    let mut report = project.read_report();
    let id = get_mutants(&report).iter().find(|it| it["function"] == "is_adult").unwrap()["id"].as_str().unwrap();
    project.run_tool(&["--mutant", id, "--output", "target/narrowed"]).assert_exit_code(0);

    // `note` renders the page of an edited report.
    let note_arguments = ["note", id, "", "--output", "target/stopped"].map(str::to_owned);
    report["status"] = json!("interrupted");
    let mutants = report["mutants"].as_array_mut().unwrap().iter_mut();
    mutants.filter(|it| it["outcome"] == "killed").for_each(|mutant| mutant["outcome"] = json!("untested"));
    let survivor = report["mutants"].as_array_mut().unwrap().iter_mut().find(|it| it["outcome"] == "survived").unwrap();
    (survivor["origin"], survivor["tolerated"]) = (json!("inherited"), json!(true));
    project.write_file("target/stopped/report.json", report.to_string());
    project.run_tool(&note_arguments.each_ref().map(String::as_str)).assert_exit_code(0);

    project.run_tool(&["--shard", "1/8", "--output", "target/sharded"]);

    let names =
        ["keys", "packages", "priority", "filters", "search", "scrolling", "layout", "card", "counts", "unbuilt"];
    let partial_scenarios = [
        ("narrowed", "target/narrowed"),
        ("sharded", "target/sharded"),
        ("stopped", "target/stopped"),
        ("inherited", "target/stopped"),
    ];
    run_scenarios(&project, &[&names.map(|name| (name, OUTPUT))[..], &partial_scenarios].concat());
}

#[test]
#[ignore = "needs chromium, and npm ci in tests/tools"]
fn page_with_twenty_thousand_mutants_renders_lazily() {
    let source: String = (0..5000).map(|n| format!("pub fn f{n}(a: u32) -> bool {{\n    a > {n}\n}}\n")).collect();
    // Testing so many is slow. A failed build lists them all, and a note writes the page again.
    let project = Project::from_library(&format!("{source}compile_error!(\"\");"));
    project.run_tool(&[]).assert_exit_code(4);
    let report = project.read_file(project.get_output_path("report.json"));
    project.write_file(
        project.get_output_path("report.json"),
        report.replace(r#""outcome":"untested""#, r#""outcome":"survived""#),
    );
    project
        .run_tool(&["note", project.read_report()["mutants"][0]["id"].as_str().unwrap(), "first"])
        .assert_exit_code(0);
    run_scenarios(&project, &[("large", OUTPUT)]);
}

#[test]
#[ignore = "needs npm ci in tests/tools"]
fn page_script_passes_type_check() {
    let flags = "--allowJs --checkJs --noEmit --strict --target es2023".split(' ').map(str::to_owned);
    let files = get_repository_root().join("src/report/html").read_dir().unwrap().map(|file| file.unwrap().path());
    let scripts = files.map(|path| path.to_str().unwrap().to_owned()).filter(|path| path.ends_with(".js"));
    let arguments: Vec<_> = flags.chain(scripts).collect();
    run_node(
        &Project::new(&[]),
        "node_modules/typescript/bin/tsc",
        &Vec::from_iter(arguments.iter().map(String::as_str)),
    );
}

#[test]
#[ignore = "needs npm ci in tests/tools"]
fn stryker_json_matches_the_published_schema() {
    let plain = Project::from_library(LOOSELY_TESTED);
    plain.run_tool(&[]).assert_exit_code(2);
    let empty = Project::from_library("");
    empty.run_tool(&[]);
    for project in [plain, empty, create_markup_project()] {
        run_node(&project, "validate-stryker.js", &[project.get_output_path("stryker.json").to_str().unwrap()]);
    }
}

#[test]
fn stryker_json_counts_columns_in_utf16_and_defines_the_tests_that_it_names() {
    let project = Project::from_library(
        "pub fn f(n: u8) -> bool {\r\n/*🦀é*/ n >= 3 }\r\npub fn g() -> bool { f(1) }\r\n#[test] fn t() { assert!(f(5)); }",
    );
    project.run_tool(&[]).assert_exit_code(2);
    let (report, stryker) = (project.read_report(), project.read_json(project.get_output_path("stryker.json")));
    let listed = get_mutants(&stryker["files"]["src/lib.rs"]);
    let find_listed = |entry: &serde_json::Value| listed.iter().find(|one| one["id"] == entry["id"]).unwrap();
    assert_eq!(listed.len(), get_mutants(&report).len());

    let boundary = find_listed(find_mutant(&report, ">=", ">"));
    assert_eq!(boundary["location"], json!({"start": {"line": 2, "column": 11}, "end": {"line": 2, "column": 13}}));
    assert_eq!((&boundary["status"], &boundary["coveredBy"]), (&json!("Survived"), &json!(["t"])));
    assert_eq!(find_listed(find_mutant(&report, ">=", "<"))["killedBy"], json!(["t"]));
    assert_eq!(find_listed(find_survivor(&report, "g", "body"))["status"], "NoCoverage");
    assert_eq!(stryker["testFiles"][""]["tests"], json!([{"id": "t", "name": "t"}]));
}
