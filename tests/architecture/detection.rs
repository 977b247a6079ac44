//! Each rule detects its violations, and accepts similar code that is allowed.

use crate::modules::{SourceFile, load_crate};
use crate::rules;

/// `files` are relative to `src`. `lib.rs` declares each top-level module among them.
fn load_files(files: &[(&str, &str)]) -> Vec<SourceFile> {
    let top_level = files.iter().map(|(path, _)| path.trim_end_matches("/mod.rs").trim_end_matches(".rs"));
    let root: String = top_level.filter(|name| !name.contains('/')).map(|name| format!("mod {name};")).collect();
    load_crate("src/lib.rs", &|path| {
        let mut files = files.iter().copied().chain([("lib.rs", root.as_str())]);
        files.find(|(name, _)| path == format!("src/{name}")).map(|(_, text)| text.to_owned())
    })
}

#[test]
fn cycle_is_detected_through_each_form_of_path() {
    for import in [
        "use super::b::B;",
        "use crate::model::{a, b::{self as other}};",
        "use super::b::*;",
        "fn f() -> Vec<super::b::B> {}",
        "fn f() { assert!(matches!(x, crate::model::b::B)); }",
        "mod inner { use super::super::b::B; }",
    ] {
        let files = [("model/mod.rs", "mod a; mod b;"), ("model/a.rs", import), ("model/b.rs", "use super::a::A;")];
        let expected = "cycle: src/model/a.rs -> src/model/b.rs, src/model/b.rs -> src/model/a.rs";
        assert_eq!(rules::find_import_cycles(&load_files(&files)), [expected], "{import}");
    }
}

#[test]
fn cycle_of_three_files_through_a_reexport_is_one_violation() {
    let files = load_files(&[
        ("model/mod.rs", "mod a; pub use a::A;"),
        ("model/a.rs", "use crate::gate::Gate;"),
        ("gate.rs", "use crate::model::A;"),
    ]);
    assert_eq!(rules::find_import_cycles(&files).len(), 1);
}

#[test]
fn test_code_and_visibility_are_not_imports() {
    let child = "pub(super) fn f() {} pub(in crate::model) struct A; #[cfg(test)] mod tests { use crate::model::X; }";
    let files = load_files(&[("model/mod.rs", "mod a; pub use self::a::A;"), ("model/a.rs", child)]);
    assert_eq!([rules::find_import_cycles(&files), rules::find_parent_imports(&files)].concat(), [""; 0]);
}

#[test]
fn parent_import_is_detected_and_sibling_import_is_allowed() {
    let files = load_files(&[
        ("model/mod.rs", "mod a; mod b; struct Shared;"),
        ("model/a.rs", "fn f(_: super::Shared) {}"),
        ("model/b.rs", "use super::a::f;"),
    ]);
    assert_eq!(rules::find_parent_imports(&files), ["src/model/a.rs imports its ancestor src/model/mod.rs"]);
}

#[test]
fn upward_and_sideways_imports_and_unknown_modules_are_detected() {
    let files = load_files(&[
        ("gate.rs", "use crate::{model::A, report::B}; fn f() { super::diagnose::run(); }"),
        ("other.rs", ""),
    ]);
    let expected = [
        "`other` has no layer",
        "src/gate.rs imports `diagnose`, which is not in a lower layer",
        "src/gate.rs imports `report`, which is not in a lower layer",
    ];
    assert_eq!(rules::find_layer_violations(&files), expected);
}

#[test]
fn impure_path_is_detected_only_in_a_pure_module() {
    for (source, violation_count) in [
        ("use std::{fs, env as variables};", 2),
        ("use std::time; fn f() { time::Instant::now(); }", 1),
        ("fn f() { format!(\"{}\", std::process::id()); }", 1),
        ("use std::time::Duration; const V: &str = env!(\"V\");", 0),
    ] {
        let files = load_files(&[("policy.rs", source), ("process.rs", source)]);
        assert_eq!(rules::find_impure_references(&files).len(), violation_count, "{source}");
    }
    let pool = "fn f() { std::thread::available_parallelism(); rayon::ThreadPoolBuilder::new(); }";
    let files = load_files(&[("syntax.rs", pool), ("model.rs", pool)]);
    assert_eq!(rules::find_impure_references(&files), ["src/model.rs uses std::thread"]);
}

#[test]
fn direct_output_is_detected() {
    for source in ["fn f() { eprintln!(\"x\"); }", "use std::io; fn f() { writeln!(io::stdout(), \"x\"); }"] {
        assert_eq!(rules::find_unescaped_output(&load_files(&[("commands.rs", source)])).len(), 1, "{source}");
    }
}

#[test]
fn function_names_exclude_fixed_names_and_tests() {
    let source = "fn main() {} fn run() {} #[test] fn works() {} trait T { fn get_size(); }
                  impl A { fn new() {} fn len() {} } impl Display for A { fn fmt() {} }";
    assert_eq!(rules::list_function_names(source), ["run", "get_size", "len"]);
}
