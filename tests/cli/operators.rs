//! Which mutants each mutation operator generates, and which it omits.

use serde_json::Value;

use crate::support::{Project, create_manifest, get_mutants};

fn apply_patch(source: &str, mutant: &Value) -> String {
    let byte = |index: usize| mutant["bytes"][index].as_u64().unwrap() as usize;
    let mut text = source.to_owned();
    text.replace_range(byte(0)..byte(1), mutant["replacement"].as_str().unwrap());
    text
}

/// `expected` has each mutant of `operator` as `original -> replacement`; for `body`, the replacement alone.
#[track_caller]
fn assert_mutations(operator: &str, source: &str, expected: &[&str]) {
    let list = Project::from_library(source).run_tool(&["list", "--json"]).assert_exit_code(0).parse_json();
    let edits = get_mutants(&list).iter().filter(|mutant| mutant["operator"] == operator).map(|mutant| {
        let text = apply_patch(source, mutant);
        syn::parse_file(&text).unwrap_or_else(|error| panic!("{error} in {text}"));
        assert_eq!(text.lines().count(), source.lines().count());
        let [old, new] = ["original", "replacement"].map(|field| mutant[field].as_str().unwrap().trim());
        if operator == "body" { new.to_owned() } else { format!("{old} -> {new}").trim_end().to_owned() }
    });
    assert_eq!(edits.collect::<Vec<_>>(), expected);
}

#[track_caller]
fn assert_body_values(declarations: &str, ty: &str, expected: &[&str]) {
    assert_mutations("body", &format!("{declarations}\nfn f() -> {ty} {{ g() }}"), expected);
}

#[test]
fn a_body_becomes_values_of_its_type() {
    assert_body_values("", "u8", &["0", "1"]);
    assert_body_values("", "i64", &["0", "1", "-1"]);
    assert_body_values("", "Option<&'static str>", &["None", "Some(\"\")", "Some(\"xyzzy\")"]);
    assert_body_values("", "Result<(), String>", &["Ok(())", "Err(String::new())"]);
    assert_body_values("", "(bool, u8)", &["(true, 0)", "(false, 0)", "(true, 1)"]);
    assert_body_values("", "Vec<u8>", &["vec![]", "vec![1]"]);
    assert_body_values("", "impl Iterator<Item = u8>", &["::std::iter::empty()", "::std::iter::once(1)"]);
    assert_body_values("use std::rc::Rc;", "Rc<u8>", &["Rc::new(0)", "Rc::new(1)"]);
    assert_body_values("#![no_std]", "Vec<u8>", &["Default::default()", "core::iter::once(1).collect()"]);
    assert_body_values("", "Option<impl Display>", &[]);
    assert_body_values("", "!", &[]);
}

#[test]
fn a_body_uses_the_crates_own_types() {
    let types = "enum Error { Bad(u8), Empty } type Result<T> = std::result::Result<T, Error>;
        #[derive(Default)] struct Plain(u8); struct Fussy(u8);";
    assert_body_values(types, "Result<Plain>", &["Ok(Default::default())", "Err(Error::Empty)"]);
    assert_body_values(types, "Fussy", &[]);
    assert_mutations("body", "fn f<T>() -> T { g() } fn h<T>() -> T where T: Default { g() }", &["Default::default()"]);
    assert_mutations("body", "const fn f() -> Vec<u8> { g() } fn t() -> bool { true }", &["false"]);
}

#[test]
fn an_alias_in_another_file_is_followed() {
    let project = Project::new(&[
        ("src/lib.rs", "mod error; use error::Result; fn f() -> Result<()> { g() }"),
        ("src/error.rs", "pub type Result<T> = std::result::Result<T, String>;"),
        (".cargo/mutate.toml", "error_values = ['make()']"),
    ]);
    let list = project.run_tool(&["list", "--json"]).assert_exit_code(0).parse_json();
    let values: Vec<_> = get_mutants(&list).iter().map(|mutant| &mutant["replacement"]).collect();
    assert_eq!(values, ["Ok(())", "Err(String::new())", "Err(make())"]);
}

#[test]
fn a_range_changes_only_where_either_kind_fits() {
    let source = "fn f() { for _ in 0..n { g(&v[a..=b], &v[a..]); } let r = 0..n; if let 1..=2 = n {} }";
    assert_mutations("boundary", source, &[".. -> ..=", "..= -> .."]);
}

#[test]
fn a_patch_keeps_the_parse() {
    assert_mutations("logic", "fn f() -> bool { a || b || c }", &["a || b || -> (a || b) &&", "|| -> &&"]);
    assert_mutations("boundary", "fn f() -> bool { n as usize <= m }", &["n as usize <= -> (n as usize) <"]);
    assert_mutations("unary", "fn f() -> bool { !unsafe { g() } && b }", &["!unsafe { g() } -> (unsafe { g() })"]);
    assert_mutations("unary", "fn f() -> i8 { g(); return-x; }", &["- ->"]);
    assert_mutations("arithmetic", "fn f() -> u8 { a**b }", &["* -> /"]);
}

#[test]
fn arithmetic_that_cannot_compile_or_differ_is_omitted() {
    let source = "use std::time::Instant;
        fn f(s: String, t: Instant) { s + x; y + \"!\"; Instant::now() - t; n * 1; n + 0; n %= 3; }";
    assert_mutations("arithmetic", source, &["%= -> /="]);
    assert_mutations("arithmetic", "struct M; impl Add for M {} fn f(a: M, b: M) { a + b; }", &[]);
    assert_mutations("bitwise", "fn f() { 1 << 0; a ^= b; }", &["^= -> &="]);
}

#[test]
fn a_let_chain_keeps_its_bindings() {
    let source = "fn f() { if let Some(x) = a && x > 1 { g(x) } while b { g(0) } if cfg!(unix) {} }";
    assert_mutations("condition", source, &["x > 1 -> true", "x > 1 -> false", "b -> false"]);
    assert_mutations("logic", source, &[]);
    assert_mutations("condition", "fn f() { if let A = a && b && c {} }", &["b -> true", "c -> true", "c -> false"]);
}

#[test]
fn a_number_is_incremented_or_decremented_within_its_type() {
    let expected = ["0xFF -> 0xFE", "128i8 -> 127i8", "7u8 -> 8u8", "0.5 -> 1.5", "10 -> 9", "true -> false"];
    assert_mutations("literal", "fn f() { n < -127; }", &["127 -> 128"]);
    assert_mutations("literal", "fn f() { g(0xFF, -128i8, 7u8, 0.5, n < 10, true, t.0, [x; 4]); }", &expected);
}

#[test]
fn scalar_constants_and_closures_in_statics_are_mutated_but_tables_are_not() {
    let source = "const A: u8 = 3; const T: [u8; 2] = [1, 2 * 2]; static L: Lazy<u8> = Lazy::new(|| 5);";
    assert_mutations("literal", source, &["3 -> 4", "5 -> 6"]);
    assert_mutations("arithmetic", source, &[]);
    assert_mutations("statement", "const SUM: u8 = { let mut n = 0; while n < 9 { n += 1; } n };", &[]);
}

#[test]
fn a_statement_is_deleted_with_its_attributes_unless_it_is_needed() {
    let source = "fn f() -> R {
        let late; late = g(); #[allow(unused)] h(late); v.reserve(9); assert!(k()); w()?; std::process::exit(1);
    }";
    assert_mutations("statement", source, &["#[allow(unused)] h(late); ->", "w()?; ->"]);
    assert_mutations("statement", "fn f() { match n { 0 => a(), _ => b = 1 } }", &["a() -> ()", "b = 1 -> ()"]);
}

#[test]
fn break_and_continue_swap_where_the_loop_keeps_its_type() {
    let source = "fn f() -> u8 { for _ in v { continue; break; } 'a: { break 'a; } loop { continue; break 1; } }";
    assert_mutations("loop", source, &["continue -> break", "break -> continue"]);
}

#[test]
fn an_early_return_gets_another_value() {
    let source = "fn f() -> Option<u8> { if a { return None; } let c = || { return 1; }; return g(); }";
    assert_mutations("return", source, &["None -> Some(0)"]);
}

#[test]
fn an_arm_or_field_is_deleted_only_where_a_fallback_exists() {
    let source = "fn f() { match n { 1 => a, 2 if g => b, 3 => z, _ => z }; match o { Some(_) => a, None => b }; }";
    assert_mutations("arm", source, &["1 => a, ->"]);
    assert_mutations("field", "fn f() { S { a: x, b, ..base }; S { a: x }; }", &["a: x, ->", "b, ->"]);
}

#[test]
fn a_method_becomes_its_opposite_where_it_has_one() {
    let source = "fn f(v: Vec<u8>) { v.last(); v.iter().last(); a.min(b); n.checked_sub(1); }";
    assert_mutations("method", source, &["last -> first", "min -> max", "checked_sub -> checked_add"]);
}

#[test]
fn each_operand_of_a_lazy_operator_is_deleted_once() {
    assert_mutations("operand", "fn f() { g(a && b && c); }", &["a && ->", "&& b ->", "&& c ->"]);
    assert_mutations("operand", "fn f() { g(a || b && c); }", &["a || ->", "|| b && c ->", "b && ->", "&& c ->"]);
    assert_mutations(
        "operand",
        "fn f() -> bool { a || unsafe { g() } == b }",
        &["a -> false", "|| unsafe { g() } == b ->"],
    );
    assert_mutations("operand", "fn f() { if let A = a && b && c {} g(cfg!(unix) && a); a || return; }", &[]);
}

#[test]
fn a_call_is_deleted_from_a_chain_where_the_receiver_fits() {
    let source = "fn f(s: &str, owned: String) -> R {
        g(s.trim(), owned.trim(), s.to_uppercase(), s.to_lowercase().len(), n.abs(), n.min(9), o.take(), v.reverse());
        for _ in v.iter().rev().take(3) {}
        S { items: v.iter().rev(), count: v.iter().filter(|it| it.ok).count() }
    }";
    let expected = [".trim()", ".to_lowercase()", ".abs()", ".min(9)", ".rev()", ".filter(|it| it.ok)"];
    assert_mutations("chain", source, &expected.map(|call| format!("{call} ->")).each_ref().map(String::as_str));
    assert_mutations("chain", "impl S { fn abs(&self) -> Other { g() } } fn f() { s.abs(); }", &[]);
}

#[test]
fn a_unit_variant_becomes_the_next_one() {
    let types = "use std::{cmp::Ordering, sync::atomic}; enum E { A, Data(u8), B, #[cfg(x)] C } enum One { A }";
    let source =
        "impl E { fn f() { g(Self::A, E::B, E::Data, One::A, x == E::A, Ordering::Less, atomic::Ordering::SeqCst); } }";
    assert_mutations("variant", &format!("{types} {source}"), &["A -> B", "B -> A", "Less -> Greater"]);
    // The `body` operator has the same patch.
    assert_mutations("variant", &format!("{types} fn f() -> E {{ E::A }}"), &[]);
}

#[test]
fn arguments_and_fields_of_one_type_are_swapped() {
    let types = "fn g(x: u8, s: &str, y: u8) {} struct S { x: u8, y: u8, z: i8 } enum E { V(u8, u8) }";
    let assert_swaps = |body: &str, expected: &[&str]| {
        assert_mutations("argument", &format!("{types} fn f(p: &str, q: &str, n: u8) {{ {body} }}"), expected);
    };
    assert_swaps("g(a, s, b); E::V(c, d);", &["a, s, b -> b, s, a", "c, d -> d, c"]);
    assert_swaps("S { y, z, x: a };", &["y, z, x: a -> y: a, z, x: y"]);
    assert_swaps("fs::rename(p, q); other(p, n); cmp::min(p, q); g(a, s, a); g(a, s, 1);", &["p, q -> q, p"]);
}

#[test]
fn a_propagated_error_is_ignored_except_in_formatting() {
    let source = "fn f() -> R { g()?; h().await?; let x = k()?; Err(e)?; write!(w, \"\")?; result?; m()? }
        fn show() -> std::fmt::Result { g()?; Ok(()) } fn save(w: &mut impl Write) -> R { w.write_all(b)?; m() }";
    assert_mutations("error", source, &["g()? -> let _ = g()", "h().await? -> let _ = h().await"]);
}

#[test]
fn tests_assertions_hints_and_unsafe_functions_have_no_mutants() {
    let source = "#[cfg(all(test, unix))] fn a() -> u8 { n + 1 } #[tokio::test] async fn b() { g(); }
        unsafe fn c() -> u8 { 1 } impl std::fmt::Debug for S { fn fmt(&self) -> u8 { 1 } }
        fn d() -> ! { log::info!(\"{}\", n + 1); let v = Vec::with_capacity(n * 2); panic!(\"{}\", n + 1) }";
    assert_eq!(
        Project::from_library(source).run_tool(&["list", "--json"]).assert_exit_code(0).parse_json(),
        serde_json::json!([])
    );
}

#[test]
fn the_arguments_of_common_macros_are_code() {
    let source = "fn f() { vec![a + 1; n]; format!(\"{x}\", x = a * 2); matches!(a - 3, 1..=2 if b / 4 > c); }
        lazy_static! { static ref L: Vec<u8> = make(|| d % 5); }";
    assert_mutations("arithmetic", source, &["+ -> -", "* -> /", "- -> +", "/ -> *", "% -> /"]);
}

#[test]
fn values_in_any_macro_are_code_but_keys_patterns_and_types_are_not() {
    let source = "fn f() {
        json!({ \"a\": [{ \"b\": a + 1 }], \"c\": null });
        select! { Some(1 | 2) = g(b - 2), if c * 3 > d => { e / 4 } _ = h => f % 5, }
        typed!(x: Map<K, V>, y: Trait + Send); assert_close!(a + 6); tracing::warn!(n = a + 7);
    }";
    assert_mutations("arithmetic", source, &["+ -> -", "- -> +", "* -> /", "/ -> *", "% -> /"]);
    assert_mutations("bitwise", source, &[]);
    assert_mutations("boundary", source, &["> -> >="]);
}

#[test]
fn a_mutant_in_a_macro_does_not_renumber_an_equal_one() {
    let get_last_id = |source: &str| {
        let list =
            Project::from_library(source).run_tool(&["list", "--json", "--operators", "arithmetic"]).parse_json();
        get_mutants(&list).last().unwrap()["id"].clone()
    };
    assert_eq!(get_last_id("fn f() { json!(a + b); g(a + b); }"), get_last_id("fn f() { g(a + b); }"));
}

#[test]
fn a_transcriber_is_mutated_where_the_patch_keeps_its_repetitions() {
    let define = |body: &str| format!("macro_rules! m {{ ($v:vis $t:ty, $y:expr, $($x:expr),*) => {{ {body} }} }}");
    assert_mutations("arithmetic", &define("g(0 $(+ $x)*, $($x - $y),*)"), &["- -> +"]);
    assert_mutations(
        "statement",
        &define("g($($x),*); $(h($x);)* $(a($y); b($x);)*"),
        &["g($($x),*); ->", "a($y); ->"],
    );
    assert_mutations(
        "body",
        &define("$v fn a() -> $t { g() } $v fn b() -> bool { $y } const fn c() -> bool { $y }"),
        &["true", "false"],
    );
    assert_mutations("literal", &define("1 << 4"), &[]);
    Project::from_library(&define("fn a() -> bool { $y > 1 }"))
        .run_tool(&["list"])
        .assert_output_contains("replace > with >= in m!::a");
}

#[test]
fn descriptions_name_the_change_and_the_function() {
    let project = Project::from_library("impl<T> PartialEq<u8> for Cart<T> { fn eq(&self) -> bool { !(a >= b) } }");
    let run = project
        .run_tool(&["list"])
        .assert_output_contains("replace <impl PartialEq<u8> for Cart<T>>::eq -> bool with true");
    run.assert_output_contains("delete ! in <impl PartialEq<u8> for Cart<T>>::eq")
        .assert_output_contains("replace >= with > in <impl");
}

#[test]
fn no_two_mutants_give_the_same_program() {
    let source = "fn f() -> Option<bool> { Some(true) } fn g() { h(); } fn k() -> bool { if a { return true; } !!b }";
    let list = Project::from_library(source).run_tool(&["list", "--json"]).assert_exit_code(0).parse_json();
    let mut programs: Vec<_> = get_mutants(&list).iter().map(|mutant| apply_patch(source, mutant)).collect();
    programs.push(source.to_owned());
    assert_eq!(programs.iter().collect::<std::collections::HashSet<_>>().len(), programs.len());
}

#[test]
fn a_body_is_replaced_whole_and_a_constructor_does_not_call_itself() {
    let source = "fn f() -> bool { g(); h() }";
    let list = Project::from_library(source).run_tool(&["list", "--json", "--operators", "body"]).parse_json();
    assert_eq!(apply_patch(source, &get_mutants(&list)[0]), "fn f() -> bool { true }");
    let plain = "#[derive(Default)] struct S(u8);";
    assert_mutations("body", &format!("{plain} fn new() -> S {{ g() }} fn default() -> S {{ g() }}"), &[]);
    assert_mutations("body", &format!("{plain} fn new(n: u8) -> S {{ g() }}"), &["Default::default()"]);
    assert_mutations("body", "fn new() -> String { g() }", &["\"xyzzy\".into()"]);
}

#[test]
fn a_comparison_becomes_its_negation() {
    assert_mutations(
        "comparison",
        "fn f() { g(a == b, a != b, a < b, a >= b); }",
        &["== -> !=", "!= -> ==", "< -> >=", ">= -> <"],
    );
}

#[test]
fn a_range_changes_in_methods_that_take_either_kind() {
    assert_mutations(
        "boundary",
        "fn f() { (0..n).sum(); (0..n).clone(); (0..n).into(); v.drain(1..=n); v.other(0..n); g(0..n); }",
        &[".. -> ..=", "..= -> .."],
    );
    assert_mutations(
        "boundary",
        "struct S; impl S { fn get(&self) {} } fn f(v: Vec<u8>) { s.get(0..n); v.get(0..=n); }",
        &["..= -> .."],
    );
}

#[test]
fn an_operator_that_a_type_lacks_is_omitted() {
    let traits = [("Mul", "*"), ("Div", "/"), ("Rem", "%"), ("BitAnd", "&"), ("BitOr", "|"), ("BitXor", "^")];
    for (name, symbol) in traits.into_iter().chain([("Shl", "<<"), ("Shr", ">>"), ("MulAssign", "*=")]) {
        let source = format!("struct M; impl {name} for M {{}} fn f(a: M, b: M) {{ a {symbol} b; }}");
        assert_mutations("arithmetic,bitwise", &source, &[]);
    }
    assert_mutations(
        "arithmetic",
        "use std::time::Duration; fn f(d: Duration) { n * d; n * 1.0; n - 0; m - 0; n + 0; n - 1; }",
        &["- -> +"],
    );
    assert_mutations(
        "arithmetic",
        "const A: u8 = 1 + 2; const D: u8 = 1 + 3; const B: u8 = 2 + 2; const C: i8 = 1 + 2;",
        &["+ -> -", "+ -> -"],
    );
    assert_mutations("bitwise", "fn f() { 0 << n; n >>= 0; n | 0; n << 1; }", &["| -> &", "<< -> >>"]);
}

#[test]
fn a_condition_is_fixed_as_a_whole_unless_it_is_constant() {
    assert_mutations("condition", "fn f() { if a && b {} if !cfg!(unix) {} }", &["a && b -> true", "a && b -> false"]);
    let project = Project::from_library("fn f() { if a {} match n { _ if b => {} } }");
    project
        .run_tool(&["list"])
        .assert_output_contains("replace condition a with true")
        .assert_output_contains("replace match guard b with true");
}

#[test]
fn a_number_keeps_its_radix_and_avoids_the_boundary_mutant() {
    assert_mutations(
        "literal",
        "fn f() { g(0x0a, 0x0_a, 0o17, 0b001, 127, 254); }",
        &["0x0a -> 0x0b", "0x0_a -> 0x0b", "0o17 -> 0o20", "0b001 -> 0b010", "127 -> 126", "254 -> 255"],
    );
    assert_mutations(
        "literal",
        "fn f() { g(5 > n, n == 5, 2..5, n < 0, -5, -127); }",
        &["5 -> 4", "5 -> 6", "2 -> 3", "5 -> 4", "0 -> 1", "5 -> 4", "127 -> 126"],
    );
    assert_mutations(
        "literal",
        "fn f() { g(0.10, 1.5e1, 16777216.0, 16777216.0f64, 9e15f64); }",
        &["0.10 -> 1.10", "1.5e1 -> 16.0", "16777216.0f64 -> 16777217.0f64"],
    );
}

#[test]
fn a_sign_is_deleted_unless_that_changes_nothing_or_overflows() {
    assert_mutations("unary", "fn f(r: &bool) { g(-0, -128, !r); } const L: [i8; 2] = [-1, -2];", &[]);
    assert_mutations("unary", "fn f() { g(-1, !0, !*b, !m! {}); }", &["- ->", "! ->", "! ->", "!m! {} -> (m! {})"]);
}

#[test]
fn writing_awaiting_and_discarding_are_effects() {
    let source =
        "async fn f() { write!(w, \"\"); let _ = g(); h().await; k().unwrap(); n += 1; a == b; s.reserve(a, b); }";
    assert_mutations(
        "statement",
        source,
        &[
            "write!(w, \"\"); ->",
            "let _ = g(); ->",
            "h().await; ->",
            "k().unwrap(); ->",
            "n += 1; ->",
            "s.reserve(a, b); ->",
        ],
    );
    let source = "fn f() { let (a, b); (a, c) = g(); v.try_reserve(1).unwrap(); writeln!(w)?; }";
    assert_mutations("statement", source, &["writeln!(w)?; ->"]);
}

#[test]
fn a_labeled_exit_is_checked_against_its_target_loop() {
    assert_mutations(
        "loop",
        "fn f() -> u8 { 'a: loop { for _ in v { continue 'a; continue; } } }",
        &["continue -> break"],
    );
    assert_mutations(
        "loop",
        "fn f() { let _ = loop { if a { continue; } for _ in v {} break; }; }",
        &["continue -> break", "break -> continue"],
    );
    assert_mutations(
        "loop",
        "fn f() { let _ = 'a: loop { if a { continue; } while b { break 'a; } }; }",
        &["continue -> break", "break -> continue"],
    );
    assert_mutations(
        "loop",
        "fn f() { let _ = loop { if a { continue; } while b { break; } }; }",
        &["break -> continue"],
    );
    assert_mutations("loop", "const N: u8 = { while a { break; } 1 };", &[]);
}

#[test]
fn an_early_return_prefers_success_and_tries_both_booleans() {
    assert_mutations("return", "fn f() -> bool { if a { return b; } c }", &["b -> true", "b -> false"]);
    assert_mutations(
        "return",
        "fn f() -> Result<(), String> { if a { return g(); } if b { return Err(e); } c }",
        &["g() -> Ok(())", "Err(e) -> Ok(())"],
    );
    assert_mutations(
        "return",
        "fn f() -> Result<(), String> { if a { return Ok(()); } c }",
        &["Ok(()) -> Err(String::new())"],
    );
}

#[test]
fn an_arm_stays_if_nothing_else_gives_the_match_a_type() {
    let with = |fallback: &str| format!("fn f() {{ let x = match n {{ 1 => a, _ => {fallback} }}; }}");
    for never in ["return", "panic!()", "{ g(); exit(1) }", "{ g(); todo!(); }"] {
        assert_mutations("arm", &with(never), &[]);
    }
    for value in ["b", "{ g(); b }", "{}"] {
        assert_mutations("arm", &with(value), &["1 => a, ->"]);
    }
}

#[test]
fn a_binding_takes_over_like_a_wildcard() {
    assert_mutations(
        "arm",
        "fn f() { match n { 1 => a, other => b }; match n { 2 => a, x @ 3 => b, Other => c }; }",
        &["1 => a, ->"],
    );
}

#[test]
fn a_method_of_the_crates_own_needs_its_opposite() {
    let types = "struct S; impl S { fn min(&self) -> u8 { 0 } fn any(&self) -> u8 { 0 } fn all(&self) -> u8 { 0 } }";
    assert_mutations("method", &format!("{types} fn f(s: S) {{ s.min(); s.any(p); unknown.min(); }}"), &["any -> all"]);
    assert_mutations(
        "method",
        "fn f(i: Iter) { unknown.last(); g().last(); v.iter().last(); g().first(); i.last(); i.first(); }",
        &["last -> first", "first -> last", "first -> last"],
    );
}

fn random_expression(random: &mut fastrand::Rng, depth: u32) -> String {
    if depth == 0 {
        return random.choice(["a", "-b", "*c", "&d", "e as u8", "!f"]).unwrap().to_owned();
    }
    let operator =
        random.choice(["+", "-", "*", "%", "&", "|", "^", "<<", ">>", "&&", "||", "<=", ">=", "=="]).unwrap();
    let [left, right] = [(); 2].map(|()| {
        let depth = random.u32(..depth);
        random_expression(random, depth)
    });
    let gap = random.choice(["", " ", "\n"]).unwrap();
    let text = format!("{left}{gap}{operator}{gap}{right}");
    if random.u8(..4) == 0 { format!("({text})") } else { text }
}

/// The tree in prefix order, without its parentheses.
fn shape(expr: &syn::Expr) -> Vec<String> {
    use quote::ToTokens;
    match expr {
        syn::Expr::Paren(inner) => shape(&inner.expr),
        syn::Expr::Binary(e) => [vec![e.op.to_token_stream().to_string()], shape(&e.left), shape(&e.right)].concat(),
        leaf => vec![leaf.to_token_stream().to_string()],
    }
}

#[test]
fn an_operator_patch_changes_one_node_of_the_tree() {
    let mut random = fastrand::Rng::with_seed(7);
    let candidates = std::iter::repeat_with(|| random_expression(&mut random, 4));
    let valid = candidates.filter(|text| syn::parse_str::<syn::Expr>(text).is_ok()).take(300);
    let source: String =
        valid.enumerate().map(|(index, text)| format!("fn f{index}() -> ! {{ g({text}) }}\n")).collect();
    let project = Project::new(&[("Cargo.toml", &create_manifest("subject", "2024")), ("src/lib.rs", &source)]);
    let list = project
        .run_tool(&["list", "--json", "--operators", "arithmetic,bitwise,logic,boundary,comparison"])
        .parse_json();
    assert!(get_mutants(&list).len() > 600);
    for mutant in get_mutants(&list) {
        let name = format!("fn {}() -> ! {{ g", mutant["function"].as_str().unwrap());
        let argument = |text: &str| {
            let code = text.split_once(&name).unwrap().1.split_once(" }").unwrap().0;
            shape(&syn::parse_str(code).unwrap_or_else(|error| panic!("{error} in {code}")))
        };
        let (before, after) = (argument(&source), argument(&apply_patch(&source, mutant)));
        let changes: Vec<_> = before.iter().zip(&after).filter(|(old, new)| old != new).collect();
        assert_eq!((before.len(), changes.len()), (after.len(), 1), "{mutant}");
        let description = format!("replace {} with {} in", changes[0].0, changes[0].1);
        assert!(mutant["description"].as_str().unwrap().starts_with(&description), "{mutant}");
    }
}
