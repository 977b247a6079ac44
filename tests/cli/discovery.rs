//! The module tree, `cfg`, skips, ids and limits.

use std::collections::BTreeSet;

use cargo_mutate::discover::{Discovery, discover_mutants};
use cargo_mutate::model::mutant::{CompiledUnit, MutationOperator};
use cargo_mutate::workspace::Workspace;

use crate::support::{Project, create_manifest, get_mutants};

const CODE: &str = "pub fn f(n: u8) -> bool { n > 1 }\n";

fn run_discovery(project: &Project) -> Discovery {
    let manifest = camino::Utf8PathBuf::try_from(project.get_path("Cargo.toml")).unwrap();
    let workspace = Workspace::load_metadata(Some(&manifest)).unwrap();
    discover_mutants(&workspace, &workspace.default_members, &Default::default()).unwrap()
}

fn list_field_values(project: &Project, field: &str) -> Vec<String> {
    let list = project.run_tool(&["list", "--json", "--operators", "boundary"]).assert_exit_code(0).parse_json();
    get_mutants(&list).iter().map(|mutant| mutant[field].to_string().trim_matches('"').to_owned()).collect()
}

fn create_project_with_modules(root: &str, paths: &[&str]) -> Project {
    let project = Project::from_library(root);
    paths.iter().for_each(|path| project.write_file(path, CODE));
    project
}

#[test]
fn every_way_of_declaring_a_module_is_followed() {
    let root = r#"mod a; mod r#type; mod inline { mod b; #[path = "p.rs"] mod c; } #[path = "d"] mod moved { mod e; }
        include!("parts/items.rs"); mod missing; #[path = "type.rs"] mod twice; #[cfg(any())] #[path = "lib.rs"] mod again;
        fn outer() { #[path = "local.rs"] mod local; }"#;
    let expected = [
        "src/a/inner/deep.rs",
        "src/a/nested/mod.rs",
        "src/beside.rs",
        "src/d/e.rs",
        "src/inline/b.rs",
        "src/inline/p.rs",
        "src/local.rs",
        "src/parts/part.rs",
        "src/type.rs",
    ];
    let project = create_project_with_modules(root, &expected);
    project
        .write_file("src/a.rs", r#"mod nested; #[path = "beside.rs"] mod x; mod inner { #[path = "deep.rs"] mod y; }"#);
    project.write_file("src/parts/items.rs", "mod part;");
    for other in ["src/stray.rs", "tests/t.rs", "examples/e.rs", "benches/b.rs", "build.rs"] {
        project.write_file(other, CODE);
    }
    assert_eq!(list_field_values(&project, "file"), expected);
}

#[cfg(unix)]
#[test]
fn a_workspace_reached_through_a_link_has_the_same_paths() {
    let mut project = Project::from_library(CODE);
    let link = project.get_sibling_path("link");
    std::os::unix::fs::symlink(&project.root, &link).unwrap();
    project.root = link;
    let source = &run_discovery(&project).sources[0];
    assert_eq!([&source.path, &source.inclusions[0].root], ["src/lib.rs"; 2]);
}

#[test]
fn a_test_module_is_a_source_without_mutants() {
    let project = create_project_with_modules("#[cfg(test)] mod outer; mod inner;", &["src/outer.rs"]);
    project.write_file("src/inner.rs", format!("#![cfg(test)]\n{CODE}"));
    let found = run_discovery(&project);
    assert_eq!((found.sources.len(), found.mutants.len()), (3, 0));
}

#[test]
fn a_mutant_is_built_exactly_when_every_cfg_around_it_holds() {
    let root = r#"
        macro_rules! only_on { ($($item:item)*) => { $(#[cfg(on)] #[doc(hidden)] $item)* } }
        macro_rules! opaque { ($($item:item)*) => {} }
        only_on! { mod wrapped; fn a() -> bool { on > 1 } }
        opaque! { mod dropped; fn b() -> bool { never > 1 } }
        #[cfg_attr(on, path = "chosen.rs")] mod plain;
        mod inner;
        cfg_if::cfg_if! { if #[cfg(on)] { fn c() -> bool { on > 2 } } else { fn c() -> bool { off > 2 } } }
        #[cfg_attr(on, cfg(false))] fn d() -> bool { off > 3 }
        fn e() {
            #[cfg(on)] g(on > 4);
            g([#[cfg(not(on))] (off > 4)], S { #[cfg(on)] field: on > 5 });
            match n { #[cfg(not(on))] 1 => off > 5, _ => false };
        }"#;
    let project = Project::from_library(root);
    for (file, code) in [("wrapped", "on > 6"), ("chosen", "on > 7"), ("plain", "off > 7"), ("dropped", "never > 2")] {
        project.write_file(format!("src/{file}.rs"), format!("fn f() -> bool {{ {code} }}"));
    }
    project.write_file("src/inner.rs", "#![cfg(not(on))] fn f() -> bool { off > 8 }");
    let found = run_discovery(&project);
    let boundaries = found.mutants.iter().filter(|mutant| mutant.operator == MutationOperator::Boundary);
    let (speculative, boundaries): (Vec<_>, Vec<_>) = boundaries.partition(|it| it.source.inclusions[0].is_speculative);
    assert_eq!(Vec::from_iter(speculative.iter().map(|mutant| &mutant.source.path)), ["src/dropped.rs"]);
    assert_eq!(boundaries.len(), 12);
    for mutant in boundaries {
        let code = &mutant.source.text[mutant.site.clone()];
        for cfg in ["on", "off"] {
            let unit = CompiledUnit { root: "src/lib.rs".into(), cfgs: vec![cfg.parse().unwrap()] };
            assert_eq!(mutant.is_built(&[unit]), code.starts_with(cfg), "{code} with {cfg}");
        }
    }
}

#[test]
fn edition_2015_code_is_parsed() {
    let source = "mod async; trait T { fn m(&self, u8, &str, Vec<(u8, u8)>) -> bool { 1 > 2 } }
        fn dyn(await: Box<Fn(u8) -> Vec<u8> + Send>, f: &mut FnMut(), d: &dyn T) -> R { let try = try!(g(n > 1)); try }";
    let project = create_project_with_modules(source, &["src/async.rs"]);
    project.write_file("Cargo.toml", create_manifest("subject", "2015"));
    assert_eq!(list_field_values(&project, "function"), ["f", "T::m", "dyn"]);
}

#[test]
fn a_file_that_does_not_parse_is_named_and_other_files_are_listed() {
    let project = create_project_with_modules("mod bad; mod body; mod good;", &["src/good.rs"]);
    project.write_file("src/bad.rs", "// one\n/* two\n */ fn (");
    project.write_file("src/body.rs", "fn f() { let = }");
    project
        .run_tool(&["list"])
        .assert_exit_code(0)
        .assert_output_contains("src/bad.rs")
        .assert_output_contains("line 3")
        .assert_output_contains("src/body.rs")
        .assert_output_contains("src/good.rs:1");
}

#[test]
fn offsets_index_the_file_as_it_is_on_disk() {
    let source = "\u{feff}#!/usr/bin/env é\r\n/// 日本\r\nfn f() -> bool {\r\n    g('é', r#\"\"ü\"#);\r\n    \"語\".len() > 1\r\n}\r\n";
    let found = run_discovery(&Project::from_library(source));
    let boundary = found.mutants.iter().find(|mutant| mutant.operator == MutationOperator::Boundary).unwrap();
    assert_eq!((boundary.get_original_text(), boundary.line, boundary.column), (">", 5, 15));
    assert!(found.mutants[0].apply_patch().ends_with("{\r\n    true\r\n\r\n}\r\n"));
}

#[test]
fn ids_survive_reformatting_and_other_edits() {
    let ids = |source: &str| -> BTreeSet<String> {
        let found = run_discovery(&Project::from_library(source)).mutants;
        let ids: BTreeSet<_> = found.iter().map(|mutant| mutant.id.clone()).collect();
        assert_eq!(ids.len(), found.len());
        ids
    };
    let before = ids("fn f(a:u8)->u8{g(a+1,a+1);h(|x|x*2);match a{0=>k(0),_=>if a>3{return 0}}a}");
    let formatted = "fn f(a: u8) -> u8 {\r\n g(\r\n a + 1, // why\r\n a + 1,\r\n );\r\n h(|x| { x * 2 });\r\n match a {
        0 => { k(0) }\r\n _ => { if a > 3 { return 0; } }\r\n }\r\n a\r\n}\r\n";
    assert_eq!(ids(formatted), before);
    let edited = format!("fn new() -> u8 {{ 1 + 1 }}\n{}", formatted.replace("g(\r\n", "first(a + 2, 0, 1); g("));
    assert!(ids(&edited).is_superset(&before));
}

/// Users store ids among their accepted survivors.
#[test]
fn ids_are_the_same_in_every_release() {
    assert_eq!(
        list_field_values(&Project::from_library(&format!("#[cfg(any(unix, feature = \"x\"))] {CODE}")), "id"),
        ["f9dccc014d"]
    );
}

#[test]
fn a_skip_comment_covers_the_next_line_statement_or_item() {
    let source = r#"
        // mutate: skip -- generated
        mod table;
        /// Docs.
        // mutate: skip [boundary, logic] -- either will do
        #[inline]
        fn a() -> bool {
            skipped > 1
        }
        fn b() {
            // mutate: skip literal -- another operator
            g(kept > 1);
            // mutate: skip
            g(
                skipped > 2,
            );
            g(skipped > 3); // mutate: skip -- this line
            g("
            // mutate: skip
            ", kept > 2);
            // mutate: the value changes in place
            g(kept > 3);
        }
        #[cfg_attr(test, mutants::skip)]
        impl S { fn c() -> bool { skipped > 4 } }"#;
    let project = Project::new(&[("src/lib.rs", source), ("src/table.rs", "fn f() -> bool { skipped > 5 }")]);
    let found = run_discovery(&project);
    let boundaries: Vec<_> =
        found.mutants.iter().filter(|mutant| mutant.operator == MutationOperator::Boundary).collect();
    assert_eq!(boundaries.len(), 8);
    assert_eq!(boundaries[0].suppressed.as_deref(), Some("either will do"));
    for mutant in boundaries {
        let code = &mutant.source.text[mutant.site.clone()];
        assert_eq!(mutant.suppressed.is_some(), code.starts_with("skipped"), "{code}");
    }
}

#[test]
fn a_misspelt_skip_comment_is_an_error_that_gives_its_location() {
    for comment in
        ["mutate: skp -- x", "mutate skip", "mutat: skip", "Mutate: skip", "mutate: skip boundry", "mutate: off"]
    {
        Project::from_library(&format!("\n// {comment}\n{CODE}"))
            .run_tool(&["list"])
            .assert_exit_code(1)
            .assert_output_contains("src/lib.rs:2");
    }
}

#[test]
fn a_skipped_call_takes_its_arguments_but_not_its_receiver() {
    let project = Project::from_library("fn f() { audit(a > 1);\n(b > 2).audit(c > 3);\nother(d > 4); }");
    project.write_file(".cargo/mutate.toml", "skip_calls = ['audit']");
    assert_eq!(list_field_values(&project, "line"), ["2", "3"]);
    project.run_tool(&["list"]).assert_output_excludes("delete statement audit");
}

/// Code that nests `depth` deep without brackets, in each way that the grammar has.
fn generate_deep_expressions(depth: usize) -> Vec<String> {
    let repeated = |piece: &str, links: usize| piece.repeat(depth / links);
    let expressions = [
        format!("a{}", repeated(" + a", 1)),
        format!("a{}", repeated(".f()", 2)),
        format!("a{}", repeated("?", 1)),
        format!("{}a", repeated("&", 1)),
        format!("{}a", repeated("return ", 1)),
        format!("{}a", repeated("a = ", 1)),
        format!("{}a", repeated("|a, b| ", 2)),
        format!("{}{{}}", repeated("if a {} else ", 2)),
        format!("a as {}u8", repeated("&", 1)),
        format!("a as {}u8{}", repeated("A<B, ", 2), repeated(">", 2)),
    ];
    expressions.map(|code| format!("fn f() {{ {code} }}")).into()
}

#[test]
fn code_past_the_limits_is_refused_by_name() {
    let nested = format!("fn f() {{ {}1{} }}", "(".repeat(100_000), ")".repeat(100_000));
    let project = Project::from_library("mod big;");
    for source in generate_deep_expressions(100_000).into_iter().chain([nested, " ".repeat(9 << 20)]) {
        project.write_file("src/big.rs", source);
        project
            .run_tool(&["list"])
            .assert_exit_code(1)
            .assert_output_contains("src/big.rs")
            .assert_output_contains("limit");
    }
    project.run_tool(&["list", "--exclude", "src/big.rs"]).assert_exit_code(0);
}

#[test]
fn code_just_within_the_limits_is_listed() {
    let nested = format!("fn f() {{ {}1{} }}", "({".repeat(127), "})".repeat(127));
    let table = format!("fn f() {{ g([{}]) }}", "(-1, A::B | C, 1 << 2), ".repeat(6000));
    for source in generate_deep_expressions(4990).into_iter().chain([nested, table]) {
        Project::from_library(&source)
            .run_tool(&["list", "--operators", "body"])
            .assert_exit_code(0)
            .assert_output_contains("replace f with ()");
    }
}
