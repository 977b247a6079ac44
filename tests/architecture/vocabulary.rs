//! Finds names and terms that the project has replaced by programmers' standard vocabulary.

use std::sync::LazyLock;

use regex::Regex;

/// Ends of paths.
const OBSOLETE_PATHS: &str = "campaign engine families journal.rs roles.rs rounds.rs trial.rs src/**/check.rs kills.rs \
    budget.rs reach.rs order.rs warden.rs template.rs spin.rs lessons.rs looks.rs endless.rs cargo/examples.rs \
    cargo/idle.rs folder.rs surroundings.rs mentions.rs lab.rs ledger.rs bench.rs";

const OBSOLETE_TYPES: &str = "Lab Court Rounds Rebuilder Bench Rebuild Ledger Kills Kill Patience Budget Limits Company \
    Warden Template Launch End Excess Finished Reach Seen Program Mode Family Subject Lessons Shape Hold Extent Inquiry \
    Examples Fate Loud Started Campaign Journal";

const OBSOLETE_FUNCTIONS: &str = "tell stop_because_wrecked ensure_room play_role_if_any unmeasured distrust may_crowd \
    wait_out sort_out furnish culprit place_of_panic complaint give_up reached_out hand_over strangers_in open_up \
    say_process_id essentials nudge_integer outlook inert because says exits strays places unmet";

/// Patterns over lower-case words, with the terms to use.
const OBSOLETE_TERMS: [(&str, &str); 22] = [
    ("family|families", "mutation operator"),
    ("nudg(e|es|ed|ing)", "incremented or decremented"),
    ("switched source|with switches in the code", "mutant schemata, or instrumented"),
    ("(the|its|their|of) reach", "coverage"),
    ("faces?|faced", "test selection"),
    ("(un)?judg(e|es|ed|ing|ement)", "test"),
    ("checks? of (the )?kills", "kill confirmation"),
    ("unreliable", "flaky"),
    ("erratic", "nondeterministic"),
    ("patience", "timeout"),
    ("budgets?", "resource limit"),
    ("runaways?|(runs?|ran) away", "exceeds a limit"),
    ("wardens?", "supervisor"),
    ("templates?", "fork server"),
    ("doc examples?", "doctest"),
    ("untouched", "unmutated"),
    ("(sub)?folders?", "directory"),
    ("the copy", "sandbox"),
    ("outside state", "external state"),
    ("places?|positions?", "index, or source location"),
    ("wanted", "expected"),
    ("campaign|journal|ledger|lessons", "pipeline, timings, verdict store, or instrumentation cache"),
];

/// Released names, other programs' names, and standard terms that contain an obsolete word.
const ALLOWED_TEXT: &str = concat!(
    r#"unreliable_tests|["`](unreliable|judge|unjudged)["`]|phase judge|target[_-]family|font-family|--patience|[Tt]he copy of|"#,
    r"(?i:in[ _-]place|takes? place|place[ _]expression)|[.:]r?position\(|(set|with)_(cursor_)?position|",
    r"position: (sticky|fixed|relative|absolute|static)|(?i:(tail|statement|expression|item|type|scroll)[ _]?position)",
);

/// Whether `term` has a standard meaning in the file at `path`.
fn is_standard_term(term: &str, path: &str) -> bool {
    let is_under = |directories: &[&str]| directories.iter().any(|directory| path.starts_with(directory));
    match term.trim_end_matches('s') {
        // Text with placeholders.
        "template" => !is_under(&["src/process/", "src/runtime/", "src/executor/", "src/policy/", "docs/"]),
        // Rust's place expressions, and the syntactic position of an expression.
        "place" | "position" => is_under(&["src/instrument/", "src/syntax/"]),
        _ => false,
    }
}

fn compile_alternatives(prefix: &str, words: &str, suffix: &str) -> Regex {
    let alternatives = words.split_whitespace().collect::<Vec<_>>().join("|");
    Regex::new(&format!("{prefix}({alternatives}){suffix}")).unwrap()
}

/// `path` is relative to the repository's root, with `/`.
pub fn find_obsolete_names(path: &str, text: &str) -> Vec<String> {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| compile_alternatives("(^|/)", &OBSOLETE_PATHS.replace("**", ".*"), "(/|$)"));
    static NAMES: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            compile_alternatives(r"(?-u:\b)(struct|enum|trait|type|class) ", OBSOLETE_TYPES, r"\s*[<({;=]"),
            compile_alternatives(r"(?-u:\b)(fn|function) ", OBSOLETE_FUNCTIONS, "[<(]"),
            compile_alternatives(r"(?-u:\b|_)", "MOST LEAST", r"(?-u:\b|_)"),
        ]
    });
    static TERMS: LazyLock<Regex> =
        LazyLock::new(|| compile_term(&OBSOLETE_TERMS.map(|(pattern, _)| pattern).join("|")));
    static ALLOWED: LazyLock<Regex> = LazyLock::new(|| Regex::new(ALLOWED_TEXT).unwrap());

    let mut violations = Vec::from_iter(PATH.is_match(path).then(|| format!("{path}: the path")));
    for (line, line_number) in text.lines().zip(1..) {
        let names = NAMES.iter().filter_map(|pattern| pattern.find(line));
        violations.extend(names.map(|name| format!("{path}:{line_number}: `{}`", name.as_str())));
        let words = split_identifiers(&ALLOWED.replace_all(line, ";"));
        for term in TERMS.find_iter(&words).map(|term| term.as_str()) {
            if !is_standard_term(term, path) {
                violations.push(format!("{path}:{line_number}: `{term}`; use {}", find_replacement(term)));
            }
        }
    }
    violations
}

fn compile_term(pattern: &str) -> Regex {
    Regex::new(&format!(r"(?-u:\b)({pattern})(?-u:\b)")).unwrap()
}

fn find_replacement(term: &str) -> &'static str {
    static PATTERNS: LazyLock<[(Regex, &str); OBSOLETE_TERMS.len()]> =
        LazyLock::new(|| OBSOLETE_TERMS.map(|(pattern, replacement)| (compile_term(pattern), replacement)));
    PATTERNS.iter().find(|(pattern, _)| pattern.is_match(term)).unwrap().1
}

/// `line` in lower case, with spaces between the words of its identifiers.
fn split_identifiers(line: &str) -> String {
    let (mut words, mut previous) = (String::new(), ' ');
    for character in line.chars() {
        words.extend((character.is_ascii_uppercase() && previous.is_ascii_lowercase()).then_some(' '));
        words.push(if character == '_' { ' ' } else { character.to_ascii_lowercase() });
        previous = character;
    }
    words
}

#[test]
fn obsolete_names_are_detected_in_each_form() {
    for (path, text) in [
        ("src/campaign/mod.rs", ""),
        ("src/executor/schemata/check.rs", ""),
        ("src/a.rs", "pub struct Court<'a> {"),
        ("src/a.rs", "fn says(self) {}"),
        ("src/a.rs", "const MOST_LINES: usize = 1;"),
        ("src/a.rs", "let output_folder = 1;"),
        ("src/a.js", "const familyBox = 1;"),
        ("src/a.rs", "Exit::TooLittleJudged"),
        ("docs/a.md", "A doc example."),
        ("src/process/a.rs", "// Starts the template."),
    ] {
        assert_eq!(find_obsolete_names(path, text).len(), 1, "{path}: {text}");
    }
    let allowed = "report.unreliable_tests; timings[\"judge\"]; items.iter().position(f); replace in place; \
                   Engine::Rebuild; struct BuildMode; const TEMPLATE: &str; at most; interface";
    assert_eq!(find_obsolete_names("tests/cases/check.rs", allowed), [""; 0]);
}
