//! Enforces the module rules of `ARCHITECTURE.md`, and the naming rules.

mod detection;
mod modules;
mod rules;
mod vocabulary;

use std::fs;
use std::path::Path;

use modules::SourceFile;

const MAX_SINGLE_WORD_PERCENT: usize = 15;

fn load_crate(root_path: &str) -> Vec<SourceFile> {
    modules::load_crate(root_path, &|path| fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).ok())
}

#[track_caller]
fn assert_no_violations(crate_roots: &[&str], find_violations: fn(&[SourceFile]) -> Vec<String>) {
    let violations: Vec<_> = crate_roots.iter().flat_map(|root| find_violations(&load_crate(root))).collect();
    assert!(violations.is_empty(), "{} violations:\n{}", violations.len(), violations.join("\n"));
}

#[test]
fn files_have_no_import_cycle() {
    assert_no_violations(&["src/lib.rs", "src/runtime/lib.rs"], rules::find_import_cycles);
}

#[test]
fn no_file_imports_from_an_ancestor_module() {
    assert_no_violations(&["src/lib.rs", "src/runtime/lib.rs"], rules::find_parent_imports);
}

#[test]
fn modules_import_only_from_lower_layers() {
    assert_no_violations(&["src/lib.rs"], rules::find_layer_violations);
}

#[test]
fn pure_modules_use_no_io_or_clock() {
    assert_no_violations(&["src/lib.rs"], rules::find_impure_references);
}

#[test]
fn all_output_goes_through_the_escaping_module() {
    assert_no_violations(&["src/lib.rs"], rules::find_unescaped_output);
}

#[test]
fn few_function_names_are_a_single_word() {
    let (mut function_count, mut single_words) = (0, Vec::new());
    for directory in ["src", "tests", "benches"] {
        let entries = walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory)).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "node_modules").map(Result::unwrap) {
            if entry.path().extension().is_some_and(|extension| extension == "rs") {
                let names = rules::list_function_names(&fs::read_to_string(entry.path()).unwrap());
                function_count += names.len();
                let names = names.into_iter().filter(|name| !name.trim_matches('_').contains('_'));
                single_words.extend(names.map(|name| format!("{}: {name}", entry.path().display())));
            }
        }
    }
    assert!(
        single_words.len() * 100 <= function_count * MAX_SINGLE_WORD_PERCENT,
        "{}\n{} of {function_count} function names are a single word",
        single_words.join("\n"),
        single_words.len()
    );
}

#[test]
fn no_file_uses_an_obsolete_name() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut violations = Vec::new();
    for name in ["src", "tests", "benches", "docs", "action", ".github", "action.yml", "README.md", "ARCHITECTURE.md"] {
        let entries = walkdir::WalkDir::new(root.join(name)).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != "node_modules").map(Result::unwrap) {
            let path = entry.path().strip_prefix(root).unwrap().to_str().unwrap().replace('\\', "/");
            if let Ok(text) = fs::read_to_string(entry.path())
                && path != "tests/architecture/vocabulary.rs"
            {
                violations.extend(vocabulary::find_obsolete_names(&path, &text));
            }
        }
    }
    assert!(violations.is_empty(), "{}\n{} obsolete names", violations.join("\n"), violations.len());
}
