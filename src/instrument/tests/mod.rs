//! Each case is checked against its own patches; the assertions here add how each mutant is placed.

mod generated;
mod harness;

use self::harness::{MutantResult, TestCrate};
use super::Placement;
use crate::cache::instrumentation::{load_cache, save_cache};
use crate::model::verdict::ObservedValues;
use crate::schema::instrumentation::InstrumentationCache;

/// Checks the cases, and that exactly these mutants need a rebuild. Returns the number of round_count.
#[track_caller]
fn check_cases(edition: u16, cases: &[&str], expected_rebuilt: &[&str]) -> usize {
    let test_crate = TestCrate::new(edition, cases);
    let (results, round_count) = test_crate.compare_with_patches();
    for (case, code) in cases.iter().enumerate() {
        assert!(results.iter().any(|result| result.case == case), "no mutants in {code}");
    }
    let left = results.iter().filter(|result| result.placement == Placement::NeedsRebuild);
    assert_eq!(left.map(|result| &result.mutant.description).collect::<Vec<_>>(), expected_rebuilt);
    round_count
}

const TEMPORARIES: &[&str] = &[
    "pub fn run() { record_value(DropRecorder(5).0 + 2); record_value(new_recorder(1) < new_recorder(2)); record_value(-DropRecorder(3).0); }",
    "fn f() -> i32 { let _local = DropRecorder(1); DropRecorder(2).get_value().min(DropRecorder(3).get_value()) } pub fn run() { record_value(f()); }",
    "fn f(x: &mut i32) { let _local = DropRecorder(1); *x += DropRecorder(2).get_value() } pub fn run() { f(&mut 1); }",
    "pub fn run() { if DropRecorder(1).0 > 0 && DropRecorder(2).0 > 0 || DropRecorder(3).0 > 0 { record_value('t'); } }",
    "pub fn run() { let kept = &(new_recorder(1) + new_recorder(2)); record_value(kept); }",
    "pub fn run() { let (mut n, mut l) = ([1], [DropRecorder(1)]); n[record_value(0)] += record_value(2); l[record_value(0)] += record_value(2); record_value(n); }",
    "pub fn run() { record_value(vec![DropRecorder(1), DropRecorder(2)].first().is_some()); record_value(vec![DropRecorder(4)].iter().all(|l| l.0 > 3)); }",
    "#[derive(Debug, Default)] struct S { a: i32, b: DropRecorder }
     pub fn run() { record_value(S { a: DropRecorder(1).get_value(), b: new_recorder(2), ..S::default() }); }",
];

#[test]
fn switches_preserve_drop_order() {
    assert_eq!(check_cases(2021, TEMPORARIES, &[]), 1);
}

#[test]
fn switches_preserve_drop_order_in_edition_2024() {
    assert_eq!(check_cases(2024, TEMPORARIES, &[]), 1);
}

#[test]
fn deleted_operands_calls_and_errors_and_swapped_values_are_switched() {
    let cases = [
        "pub fn run() { for (a, b) in [(true, false), (false, true)] { record_value(record_value(a) && DropRecorder(1).0 > 0 || record_value(b)); } }",
        "pub fn run() { let a = record_value(true); record_value((a && DropRecorder(1).0 > 0, record_value('e'))); }",
        "fn g<T>() -> Option<T> { record_value(1); None } fn f() -> Option<()> { g()?; Some(()) } pub fn run() { f(); }",
        "fn f(s: &str) -> &str { s.trim() } pub fn run() { let s = String::from(\" A\"); record_value(f(&s)); record_value(s.trim().to_lowercase().len()); }",
        "pub fn run() { let l = DropRecorder(1); for n in [1u8, 2].iter().rev().filter(move |n| l.get_value() < i32::from(**n)) { record_value(n); } record_value('e'); }",
        "pub fn run() { let s = &String::from(\"a \"); let t = s.trim(); record_value(std::any::type_name_of_val(&t)); }",
        "#[derive(Debug)] enum E { A, B } fn f() -> &'static E { &E::A } pub fn run() { record_value((f(), E::B)); }",
        "#[derive(Debug)] struct S { a: DropRecorder, b: DropRecorder } fn f(a: DropRecorder, b: DropRecorder) { record_value(S { a, b }); }
         pub fn run() { f(new_recorder(1), new_recorder(2)); }",
        "fn g(r: &DropRecorder) -> Result<DropRecorder, DropRecorder> { [Ok, Err][r.0 as usize % 2](DropRecorder(7)) }
         fn f() -> Result<(), DropRecorder> { g(&DropRecorder(2))?; g(&DropRecorder(1))?; record_value('f'); Ok(()) }
         fn h() -> Option<()> { [1].get(1)?; Some(()) } pub fn run() { record_value((f(), h())); }",
    ];
    check_cases(2021, &cases, &[]);
}

#[test]
fn macro_arguments_are_switched_without_changing_inspected_tokens() {
    let cases = [
        "macro_rules! named { ($e:expr) => { (stringify!($e), $e) } } pub fn run() { record_value(named!(1 + 2 > 2)); }",
        "macro_rules! kind { ($l:literal) => { 'l' }; ($e:expr) => { 'e' } } pub fn run() { record_value(kind!(1)); }",
        "macro_rules! pairs { ({ $($k:literal: $v:expr),* }) => { [$(($k, $v)),*] } }
         pub fn run() { let n = record_value(3); record_value(pairs!({ 'a': n >= 3, 'b': n < 2 })); }",
        "macro_rules! twice { ($e:expr) => { ($e, $e) } } pub fn run() { record_value(twice!(DropRecorder(4).0 - 1)); }",
    ];
    assert_eq!(check_cases(2021, &cases, &[]), 1);
}

#[test]
fn transcriber_mutants_keep_the_types_and_drop_order_of_their_callers() {
    let cases = [
        "macro_rules! merge { ($a:ident, $b:expr) => { $a |= $b; record_value('m'); } }
         pub fn run() { let mut mask = 0; merge!(mask, record_value(0u8)); record_value(!mask); }",
        "macro_rules! pick { ($e:expr) => { $e.wrapping_add(1) } }
         pub fn run() { record_value((pick!(DropRecorder(1).get_value()), record_value('e'))); }",
    ];
    check_cases(2021, &cases, &["delete statement $a |= $b in case0::merge!"]);
}

#[test]
fn transcribers_are_switched_in_every_expansion() {
    let cases = [
        "macro_rules! check { ($($name:ident: $t:ty = $limit:expr),*) => { $(fn $name(n: $t) -> bool { n <= $limit })* } }
         check!(small: u8 = 2, large: i64 = 9); pub fn run() { record_value((small(2), large(10))); }",
        "macro_rules! sum { ($($x:expr),*) => {{ let mut total = 0i32; $(total += $x * 2;)* total $(- $x)* }} }
         pub fn run() { record_value(sum!(DropRecorder(1).0, 2)); }",
        "macro_rules! set { ($v:ident) => { $v = 1; record_value('s'); } } pub fn run() { let v; set!(v); for n in (0..v + 1).rev() { record_value(n); } }",
        "macro_rules! next { ($n:expr) => { $n - $n } } const N: u8 = next!(1); pub fn run() { record_value(N); }",
    ];
    // The first patch leaves the caller's variable uninitialized, and the second is evaluated at compile time.
    check_cases(2021, &cases, &["delete statement $v = 1 in case2::set!", "replace - with + in case3::next!"]);
}

#[test]
fn literals_keep_their_types_and_promotion() {
    let cases = [
        "pub fn run() { record_value(5_000_000_000 as u64); record_value(-5_000_000_000 as i64); record_value(!1 as u64); record_value(97 as char); }",
        "pub fn run() { record_value(-128i8); record_value((-2i32).pow(2)); let n: u64 = 1 << 40; record_value(n); record_value(2.5f32.max(1.0)); }",
        "fn five() -> &'static i32 { &5 } fn row() -> &'static [u8] { &[1, 2 + 1] }
         pub fn run() { record_value(five()); record_value(row()); }",
        "fn at() -> *const i32 { &7 } fn row() -> *const i32 { [8, 9].as_ptr() }
         pub fn run() { let (a, b) = (at(), row()); record_value(DropRecorder(0)); record_value(unsafe { (*a, *b) }); }",
        "fn all() -> std::slice::Iter<'static, u8> { [1, 2].iter() } pub fn run() { record_value(all()); }",
    ];
    assert_eq!(check_cases(2021, &cases, &[]), 1);
}

#[test]
fn deletion_removes_captures_and_type_constraints() {
    let cases = [
        "pub fn run() { let l = DropRecorder(1); let f = move || { record_value(&l); record_value('f'); }; f(); drop(f); record_value('e'); }",
        "pub fn run() { let l = DropRecorder(1); let f = move || { if l.get_value() > 0 { record_value('f'); } }; drop(f); record_value('e'); }",
        "pub fn run() { let p = (DropRecorder(1), DropRecorder(2)); let f = move || { record_value(&p.0); record_value(&p.1); }; drop(f); record_value('e'); }",
        "pub fn run() { let l = DropRecorder(1); let f = || { drop(l); }; f(); record_value('e'); }",
        "pub fn run() { let mut v = Vec::new(); v.push(1u8); record_value(v.len()); }",
        "pub fn run() { let mut sum = 0.0; for x in [1f64, 3.0] { sum += x; } record_value(sum.sqrt()); }",
        "pub fn run() { let mut best = None; if best.is_none() { best = Some(DropRecorder(1)); } record_value(best.unwrap().0); }",
        "pub fn run() { let s = match record_value(1) { 1 => String::new(), _ => return }; record_value(s.len()); }",
    ];
    check_cases(2021, &cases, &[]);
}

#[test]
fn borrow_errors_make_only_invalid_patches_unviable() {
    let cases = [
        "struct C(u8); impl C { fn bump(&mut self) -> u8 { self.0 += 1; self.0 } fn f(&mut self) -> bool { self.0 < self.bump() } }
         pub fn run() { record_value(C(1).f()); }",
        "#[repr(packed)] struct P(u8, u32); pub fn run() { let p = P(1, 2); record_value(p.1 > 1); record_value(1 < p.1); }",
        "pub fn run() { let mut l = DropRecorder(1); for i in 0..2 { drop(l); l = DropRecorder(i + 2); record_value(i * 3); } }",
        "pub fn run() { let l = DropRecorder(1); for i in 0..3 { if record_value(i) > 0 { drop(l); break; } } }",
        "pub fn run() { let c = std::cell::RefCell::new(1); let g = c.borrow(); drop(g); record_value(c.into_inner() + 1); }",
        "unsafe fn bump(p: *mut u8) -> u8 { *p += 1; *p }
         pub fn run() { let mut n = 1; let p = &raw mut n; record_value(unsafe { *p < bump(p) }); }",
    ];
    assert!(check_cases(2021, &cases, &[]) <= 4);
}

#[test]
fn type_errors_make_only_invalid_patches_unviable() {
    let cases = [
        "// é\r\n\r\n\r\n\r\n\r\n\r\n\r\n\r\n use std::ops::Mul; fn twice<T: Mul<Output = T> + Copy>(t: T) -> T { t * t } pub fn run() { record_value(twice(3) + 1); }",
        "pub fn run() { let t = std::time::Instant::now(); record_value((t - t).as_secs() + 1); }",
        "fn len(s: &DropRecorder) -> i32 { s.0 } struct W; impl std::ops::Add for W { type Output = Box<DropRecorder>;
         fn add(self, _: W) -> Box<DropRecorder> { Box::new(DropRecorder(1)) } } pub fn run() { record_value(len(&(W + W))); }",
        "pub fn run() { record_value([1, 2].iter().map(|n| n * 2).last()); let r: std::ops::Range<u8> = 1..3; record_value(r); }",
    ];
    assert!(check_cases(2021, &cases, &[]) <= 4);
}

#[test]
fn switches_compile_in_every_syntactic_position() {
    let cases = [
        "#[derive(PartialEq)] struct P { x: u8 } pub fn run() { let p = P { x: 1 }; if p == (P { x: 1 }) { record_value(1); } }",
        "fn f(a: i32) -> i32 { if a > 0 { record_value(a); } -a * 2 } pub fn run() { record_value(f(1)); }",
        "pub fn run() { if let Some(n) = record_value(Some(2)) && n > 1 && let Some(m) = Some(n + 1) { record_value(m); } }",
        "pub fn run() { for n in 0..4 { match n { 0 | 1 if n > 0 => record_value('a'), 2 => record_value('b'), _ => record_value('c') }; } }",
        "pub fn run() { let mut n = 0; match record_value(1) { 1 => n += 2, _ => n -= 1 } record_value(n); }",
        "pub fn run() { #![allow(unused)] use std::cmp::*; #[cfg(any())] record_value(1 + 1); #[cfg(all())] record_value(max(2, 3)); }",
        "pub fn run() { record_value(format!(\"{} {a}\", 1 + 2, a = 3 * 4)); record_value(vec![1; 2]); record_value(matches!(record_value(3), n if n > 2)); }",
        "pub fn run() { let mut v = vec![1, 2, 3, 4]; record_value(&v[1..2]); record_value(v[0..=1].len()); v.drain(0..1); record_value(v); }",
        "pub fn run() { for n in (250..255u8).rev().step_by(2) { record_value(n); } record_value((0.0..1.0).contains(&1.0)); }",
        "pub fn run() { const N: usize = 2; let row = [0u8; 3]; record_value(row.len() + N); }",
        "fn f() -> u8 {\n //! Inner.\r\n record_value(1) } pub fn run() { record_value(f()); let _ = new_recorder(2); record_value('e'); }",
        "#[track_caller] fn f(n: u8) -> u8 { n + 1 } pub fn run() { record_value(f(1)); }",
        "pub fn run() { let l = DropRecorder(1); let f = move || { record_value(&l); // why\r\n record_value((\"a\r\n b\", r#\"\\\r\n\"\"#, b\"x\\\n y\")); }; f(); }",
    ];
    check_cases(2024, &cases, &[]);
}

#[test]
fn runtime_path_resolves_in_edition_2015_and_without_prelude() {
    check_cases(2015, &["pub fn run() { let async = 1 + record_value(2); record_value(async > 2); }"], &[]);
    check_cases(
        2018,
        &["#[no_implicit_prelude] mod m { pub fn f(n: u8) -> u8 { n + 1 } } pub fn run() { record_value(m::f(1)); }"],
        &[],
    );
}

#[test]
fn futures_stay_send() {
    let cases = ["async fn get(n: u8) -> u8 { record_value(n) }
        async fn f(c: std::cell::Cell<u8>) -> bool { let n = c.get(); n + get(1).await > get(n * 2).await }
        pub fn run() { record_value(block_on(f(std::cell::Cell::new(1)))); }"];
    assert_eq!(check_cases(2021, &cases, &[]), 1);
}

#[test]
fn opaque_iterators_are_switched() {
    let cases =
        ["fn evens(n: u8) -> impl DoubleEndedIterator<Item = u8> + Clone { (0..n).filter(move |i| i % 2 == 0) }
        pub fn run() { record_value(evens(4).rev().collect::<Vec<_>>()); }"];
    assert_eq!(check_cases(2021, &cases, &[]), 1);
}

#[test]
fn only_symbols_with_compile_time_uses_are_pinned() {
    let cases = [
        "const fn inner(n: u8) -> bool { n > 1 } const fn outer(n: u8) -> bool { inner(n) } pub fn run() { record_value(outer(1)); }",
        "const fn negate(b: bool) -> bool { !b } static S: [bool; 1] = [negate(true)]; pub fn run() { record_value(S); }",
        "const fn hidden() -> bool { cfg!(all()) } macro_rules! m { () => { const { hidden() } } } pub fn run() { record_value(m!()); }",
        "const LIMIT: u8 = 3 - 3; struct T; impl T { const STEP: i8 = -2; }
         pub fn run() { record_value(LIMIT.pow(2)); record_value(T::STEP); }",
        "const WIDTH: usize = 2; pub fn run() { record_value([(); WIDTH]); }",
        "const DAY: u32 = 24 * 60; const fn minutes(days: u32) -> u32 { days * DAY } pub fn run() { record_value(minutes(2)); }",
        "const ROW: &[u8; 2] = &{ let mut row = [0; 2]; row[1] = 7; row }; pub fn run() { record_value(ROW[record_value(1)]); }",
        "const fn keep<T>(t: T) -> Option<T> { Some(t) } pub fn run() { record_value(keep(1)); }",
    ];
    let expected_rebuilt = [
        "replace case2::hidden -> bool with true",
        "replace case2::hidden -> bool with false",
        "replace 2 with 3 in case4::WIDTH",
    ];
    check_cases(2021, &cases, &expected_rebuilt);
}

#[test]
fn nonterminating_constant_does_not_stall_instrumented_build() {
    let cases = [
        "pub fn run() { const M: u8 = { let mut i = 0u8; loop { i = i.wrapping_add(1); if i == 3 { break i; } } }; record_value(M); }",
        "const fn down(mut n: u8) -> u8 { while n != 0 { n = n.wrapping_sub(2) } n }
         const END: u8 = down(4); pub fn run() { record_value(END); }",
        "const fn fill() -> [usize; 4] { let (mut row, mut i) = ([0; 4], 0); while i < 4 { row[i] = i; i += 1; } row }
         static ROW: [usize; 4] = fill(); pub fn run() { record_value(ROW); }",
    ];
    let test_crate = TestCrate::new(2021, &cases);
    let mut plan = test_crate.create_plan();
    assert_eq!(test_crate.compile_schemata(&mut plan), 2);
    let list_patches = |placement: Placement| {
        let mutants = test_crate.discovery.mutants.iter().enumerate();
        let mutants = mutants.filter(|(index, _)| plan.get_placement(*index) == placement).map(|(_, mutant)| mutant);
        let mutants = mutants.filter(|mutant| !mutant.function.name.ends_with("down"));
        Vec::from_iter(mutants.map(|mutant| (mutant.get_original_text(), mutant.replacement.trim())))
    };
    // These states have a longer period than one iteration.
    assert_eq!(list_patches(Placement::NeedsRebuild), [("1", "2"), ("i == 3", "false"), ("4", "5")]);
    assert_eq!(list_patches(Placement::Nonterminating), [("i += 1;", "")]);
}

#[test]
fn tables_are_switched_unless_their_evaluation_fails() {
    let cases = [
        "const fn digit(n: u8) -> u8 { b'0' + n % 10 } const fn pair(n: u8) -> [u8; 2] { [digit(n / 10), digit(n)] }
         static LOW: [u8; 2] = pair(7); const HIGH: &[u8] = &pair(42); const __: u8 = 3; static MIXED: [u8; 2] = [__, LOW[1]];
         pub fn run() { record_value((&LOW[0], HIGH, MIXED, digit(0))); }",
    ];
    let test_crate = TestCrate::new(2021, &cases);
    let (results, _) = test_crate.compare_with_patches();
    let unswitched = results.iter().filter(|result| !matches!(result.placement, Placement::Switched(_)));
    let [MutantResult { mutant, placement: Placement::Unviable(message), .. }] = Vec::from_iter(unswitched)[..] else {
        panic!("expected that only the overflowing mutant is not switched");
    };
    assert_eq!((mutant.get_original_text(), mutant.replacement.trim()), ("/", "*"));
    assert!(message.contains("would overflow") && !message.contains("__mutate"), "{message}");
}

#[test]
fn cached_plan_compiles_in_one_round() {
    let cases = ["fn f<T: std::ops::Add<Output = T>>(a: T, b: T) -> T { a + b }
        const fn g() -> u8 { 1 } macro_rules! m { () => { const { g() } } }
        #[repr(packed)] struct P(u8, u32); pub fn run() { let p = P(f(1, 2), 3); record_value(p.1 > m!() as u32); }"];
    let test_crate = TestCrate::new(2021, &cases);
    let (mut first, mut second) = (test_crate.create_plan(), test_crate.create_plan());
    assert!(test_crate.compile_schemata(&mut first) > 1);
    let mut cache = InstrumentationCache::default();
    first.update_cache(&mut cache);
    save_cache(&test_crate.root.join("cache"), "key", &cache).unwrap();
    second.apply_cache(&load_cache(&test_crate.root.join("cache"), "key"));
    assert_eq!(test_crate.compile_schemata(&mut second), 1);
    assert_eq!(first.render_sources(), second.render_sources());
}

#[test]
fn doctest_errors_pin_deferred_symbols() {
    let cases = ["pub const fn f(n: u8) -> u8 { n } pub const N: u8 = 5; pub fn run() {}"];
    let test_crate = TestCrate::new(2021, &cases);
    let mut plan = test_crate.create_plan();
    assert_eq!(plan.render_sources().len(), 1);
    assert!(!plan.apply_doctest_errors("error[E0425]: cannot find value `f`"));
    assert!(plan.apply_doctest_errors("error[E0015]: cannot call non-const function `subject::f` in constants"));
    assert!(plan.apply_doctest_errors("expected `u8`, found `LateConst<u8, 1>`"));
    assert!(plan.render_sources().is_empty());
}

#[test]
fn switches_record_whether_mutated_value_differs() {
    let cases = ["pub fn run() {
        let (zero, one, two, max): (u8, u8, u8, u8) = record_value((0u8, 1u8, 2u8, u8::MAX));
        record_value((one < two, two >= two, two + zero, &two * &two, max | max, DropRecorder(1) > DropRecorder(2), \"a\" <= \"b\"));
        if zero == one && one != two { record_value(one - one); }
    }"];
    let test_crate = TestCrate::new(2021, &cases);
    let (results, _) = test_crate.compare_with_patches();
    let find = |old: &str, new: &str| -> &MutantResult<'_> {
        let has_patch = |result: &&MutantResult<'_>| {
            result.mutant.get_original_text() == old && result.mutant.replacement.trim() == new
        };
        results.iter().find(has_patch).unwrap_or_else(|| panic!("no mutant turns {old} into {new}"))
    };
    assert_eq!(find("<", "<=").observed, ObservedValues::SAME);
    assert_eq!(find(">=", ">").observed, ObservedValues::DIFFERENT);
    assert_eq!(find("+", "-").observed, ObservedValues::SAME);
    assert_eq!(find("*", "/").observed, ObservedValues::DIFFERENT);
    assert_eq!(find("|", "&").observed, ObservedValues::SAME);
    assert_eq!(find(">", ">=").observed, ObservedValues::UNKNOWN);
    assert_eq!(find("<=", "<").observed, ObservedValues::SAME);
    assert_eq!(find("&&", "||").observed, ObservedValues::SHORT_CIRCUIT);
    assert_eq!(find("zero == one && one != two", "true").observed, ObservedValues::FALSE);
    assert_eq!((find("==", "!=").hits, find("!=", "==").hits, find("-", "+").hits), (1, 0, 0));
}

#[test]
fn switches_record_effect_of_literal_operand() {
    let cases = ["pub fn run() {
        let (five, low, wide) = record_value((5u8, -6i64, u128::MAX));
        record_value((five > 20, 30 < five, five >= 6, five / 40, five + 50, five & 0x0d, low < -8, low == -17));
        record_value((wide > 60, 1.0 < f32::from(five), five == (70), five <= 255, low >> 9));
    }"];
    let test_crate = TestCrate::new(2021, &cases);
    let (results, _) = test_crate.compare_with_patches();
    let observed =
        |old: &str| results.iter().find(|result| result.mutant.get_original_text() == old).expect(old).observed;
    for same in ["20", "30", "40", "8", "255", "9"] {
        assert_eq!(observed(same), ObservedValues::SAME, "{same}");
    }
    for different in ["6", "50", "0x0d"] {
        assert!(!observed(different).never_differed(), "{different}");
    }
    assert_eq!(
        (observed("17"), observed("60"), observed("1.0")),
        (ObservedValues::SAME, ObservedValues::UNKNOWN, ObservedValues::empty())
    );
}
