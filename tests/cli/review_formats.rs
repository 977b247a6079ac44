//! What a review shows: annotations, the summary, SARIF, JUnit and Code Quality.

use pulldown_cmark::{Event, Tag};
use serde_json::{Value, json};

use crate::accepted::load_stored_report;
use crate::gate::create_merge_command;
use crate::support::{Project, Run, get_repository_root};

const SPECIAL_TEXT: &str = "<img src=x> & \"]]> `a` [b](c) {0} 100%\n::error::no\n```\n# \u{1b}\u{ffff}";

/// One open survivor, with markup and control characters wherever a user's text can be.
fn create_special_text_report() -> Value {
    let mut report = load_stored_report();
    for field in ["function", "description", "explanation", "advice", "note", "original", "replacement"] {
        report["mutants"][1][field] = json!(SPECIAL_TEXT);
    }
    report["mutants"][1]["file"] = json!("../a, b:é#.rs");
    report["mutants"][2]["justification"] = json!(SPECIAL_TEXT);
    report["run"]["repository_prefix"] = json!("crates/backend");
    report["warnings"] = json!([SPECIAL_TEXT]);
    report
}

fn publish_report(report: Value) -> (Project, Vec<String>) {
    let project = Project::from_library("");
    project.write_file("job.md", "An earlier step.\n");
    let mut command = create_merge_command(&project, &[report], &[]);
    let run =
        Run::from_command(command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", project.get_path("job.md")))
            .assert_exit_code(2);
    let commands =
        run.get_text().lines().filter(|line| line.trim_start().starts_with("::")).map(str::to_owned).collect();
    (project, commands)
}

#[test]
fn an_annotation_is_one_escaped_line_with_a_path_from_the_repositorys_root() {
    let (project, commands) = publish_report(create_special_text_report());
    let [command] = &commands[..] else { panic!("{commands:?}") };
    let start = "::warning file=crates/a%2C b%3Aé#.rs,line=2,title=Surviving mutant%3A untested-boundary::";
    assert!(command.starts_with(start) && command.contains("100%25") && command.contains("%0ANote: "), "{command}");
    assert!(
        project.read_file("job.md").starts_with("An earlier step.\n## Mutation testing failed: 1 mutant survived\n")
    );
    Run::from_command(&mut create_merge_command(&project, &[load_stored_report()], &[]))
        .assert_exit_code(2)
        .assert_output_excludes("::warning");
}

#[test]
fn many_survivors_stay_within_githubs_limits_with_one_annotation_for_each_changed_line() {
    let mut report = load_stored_report();
    let survivor = |index: usize| {
        let mut entry = report["mutants"][1].clone();
        (entry["id"], entry["function"]) = (json!(format!("{index:010}")), json!(format!("f{:04}", index / 4)));
        entry["changed_line"] = json!(100 + index / 4);
        entry
    };
    report["mutants"] = (0..2000).map(survivor).collect();
    let (project, commands) = publish_report(report);
    assert_eq!(commands.len(), 10);
    assert!(commands.iter().zip(100..).all(|(command, line)| command.contains(&format!(",line={line},"))));
    assert!(commands[9].contains("see the job summary"));
    let summary = project.read_file(project.get_output_path("summary.md"));
    assert!(summary.len() < 65_536 && summary.contains("more functions"));
    let visible_text = summary.split("<details>").next().unwrap();
    assert!(visible_text.lines().count() <= 20 && visible_text.contains("cargo mutate accept"), "{visible_text}");
}

#[test]
fn source_text_is_never_markup_in_the_summary() {
    let mut report = create_special_text_report();
    report["mutants"][1]["advice"] = json!("Try `<b>` and \\`<i>` or ![a](b) *c*.");
    let (project, _) = publish_report(report);
    let (summary, mut shown, mut headings) = (project.read_file("job.md"), String::new(), 0);
    for event in pulldown_cmark::Parser::new_ext(&summary, pulldown_cmark::Options::all()) {
        match event {
            Event::Html(html)
                if ["<details><summary>Counts and patches</summary>", "</details>"].contains(&html.trim()) => {}
            Event::Html(_)
            | Event::InlineHtml(_)
            | Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Emphasis) => {
                panic!("{event:?} in {summary}")
            }
            Event::Start(Tag::Heading { .. }) => headings += 1,
            Event::Text(text) | Event::Code(text) => shown += &text,
            _ => {}
        }
    }
    assert_eq!(headings, 2, "{summary}");
    assert!(shown.contains("Note: <img src=x> & ") && shown.contains("Try <b> and \\<i> or ![a](b) *c*."), "{shown}");
}

#[test]
fn the_sarif_fits_its_published_schema() {
    let mut metadata = cargo_metadata::MetadataCommand::new();
    metadata.current_dir(get_repository_root()).other_options(["--filter-platform".into(), "host-tuple".into()]);
    let packages = metadata.exec().unwrap().packages;
    let package = packages.iter().find(|package| package.name == "serde-sarif").unwrap();
    let schema = std::fs::read_to_string(package.manifest_path.with_file_name("src").join("schema.json")).unwrap();
    // The published pattern for a language tag has a stray bracket, which a strict validator wants escaped.
    let schema = schema.replace("{2}]?$", r"{2}\\]?$");
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();

    let (project, _) = publish_report(create_special_text_report());
    let mut sarif = project.read_json(project.get_output_path("report.sarif"));
    validator.validate(&sarif).unwrap();
    let [result] = &sarif["runs"][0]["results"].as_array().unwrap()[..] else { panic!("{sarif}") };
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "crates/a%2C%20b%3A%C3%A9%23.rs");
    assert!(result["message"]["text"].as_str().unwrap().contains("\\[b\\](c) {{0}}"));
    sarif["runs"][0]["results"][0]["level"] = json!("grave");
    assert!(!validator.is_valid(&sarif));

    let mut failed = load_stored_report();
    (failed["status"], failed["mutants"]) = (json!("error"), json!([]));
    Run::from_command(&mut create_merge_command(&project, &[failed], &[])).assert_exit_code(1);
    let sarif = project.read_json(project.get_output_path("report.sarif"));
    validator.validate(&sarif).unwrap();
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn junit_and_code_quality_fail_on_the_open_survivor_alone() {
    let (project, _) = publish_report(create_special_text_report());
    let xml = project.read_file(project.get_output_path("junit.xml"));
    let document = roxmltree::Document::parse(&xml).unwrap();
    let named = |name| document.descendants().filter(|node| node.has_tag_name(name)).collect::<Vec<_>>();
    assert_eq!(["testcase", "failure", "skipped"].map(|name| named(name).len()), [3, 1, 1]);
    assert!(named("failure")[0].text().unwrap().contains("Note: <img src=x> & \"]]>"));

    let issues = project.read_json(project.get_output_path("gl-code-quality.json"));
    let [issue] = &issues.as_array().unwrap()[..] else { panic!("{issues}") };
    assert_eq!(issue["fingerprint"], "2222222222");
    assert_eq!(issue["location"], json!({"path": "crates/a, b:é#.rs", "lines": {"begin": 2}}));
}

#[test]
fn summary_starts_with_the_decision_of_the_gates_and_follows_an_acceptance() {
    let project = Project::from_library("");
    let assert_headline = |expected: &str| {
        let summary = project.read_file(project.get_output_path("summary.md"));
        assert!(summary.starts_with(&format!("## Mutation testing {expected}")), "{summary}");
    };
    for (flags, exit_code, expected) in [
        (&["--min-score", "50"][..], 0, "passed: the score is at least 50%"),
        (&["--min-score", "100"], 2, "failed: the score is "),
        (&[], 2, "failed: 1 mutant survived\n\nAdd the tests below."),
    ] {
        Run::from_command(&mut create_merge_command(&project, &[load_stored_report()], flags))
            .assert_exit_code(exit_code);
        assert_headline(expected);
    }
    project.run_tool(&["accept", "--all"]).assert_exit_code(0);
    assert_headline("passed: every survivor is accepted");
}
