//! Random expressions, with side effects and temporaries.

use super::harness::TestCrate;
use crate::instrument::Placement;

/// `I` stands for an integer, `B` for a boolean, `L` for a `DropRecorder`, `S` for a statement, `N` for a digit.
const INTEGERS: &[&str] = &[
    "I + I",
    "I - I",
    "I * I",
    "(I / I)",
    "(I % I)",
    "(I & I)",
    "(I | I)",
    "(I ^ I)",
    "(I << N)",
    "(I >> N)",
    "-(I)",
    "!(I)",
    "record_value(I)",
    "L.0",
    "L.get_value()",
    "i32::min(I, 9).max(I)",
    "L.0.wrapping_add(I)",
    "(if B { I } else { I })",
    "({ S I })",
    "(N as u8 as i32)",
    "(match I { 1 => I, 2 if B => I, _ => I })",
    "(N..record_value(4)).sum::<i32>()",
    "({ let held = L; held.get_value() + I })",
    "(|| -> i32 { I })()",
    "*&(I)",
];
const BOOLEANS: &[&str] = &[
    "(I) < (I)",
    "I <= I",
    "I > I",
    "I == I",
    "I != I",
    "L >= L",
    "B && B",
    "B || B",
    "!(B)",
    "record_value(B)",
    "[L].iter().any(|it| it.0 > I)",
    "L.0.checked_sub(I).is_some()",
];
const RECORDERS: &[&str] = &["new_recorder(I)", "(L + L)", "(L - L)"];
const STATEMENTS: &[&str] = &[
    "record_value(I);",
    "x = I;",
    "x += I;",
    "row[record_value(0)] -= I;",
    "recorders[record_value(0)] += I;",
    "if B { S }",
    "for i in 0..=record_value(2) { record_value(i); if B { continue; } S }",
    "if B { return I; }",
];

fn expand_symbol(symbol: char, depth: u32, random: &mut fastrand::Rng) -> String {
    let forms = match (symbol, depth) {
        ('N', _) => return random.u8(0..4).to_string(),
        ('I', 0) => &["x", "record_value(Ni32)", "new_recorder(N).0"],
        ('B', 0) => &["x > N", "record_value(true)", "record_value(false)"],
        ('L', 0) => &["new_recorder(N)"][..],
        ('S', 0) => &["record_value(x);"],
        ('I', _) => INTEGERS,
        ('B', _) => BOOLEANS,
        ('L', _) => RECORDERS,
        ('S', _) => STATEMENTS,
        _ => return symbol.to_string(),
    };
    let form = random.choice(forms).unwrap();
    form.chars().map(|symbol| expand_symbol(symbol, depth.saturating_sub(1), random)).collect()
}

fn check_seed(edition: u16, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let cases: Vec<String> = (0..12)
        .map(|_| {
            let (statement, tail) = (expand_symbol('S', 3, &mut random), expand_symbol('I', 3, &mut random));
            format!(
                "fn f(mut x: i32, row: &mut [i32], recorders: &mut [DropRecorder]) -> i32 {{ let _local = DropRecorder(x); {statement} {tail} }}
                #[cfg_attr(any(), mutants::skip)]
                pub fn run() {{
                    for x in [1, 0, 2] {{ let mut row = [x]; record_value(f(x, &mut row, &mut [DropRecorder(x)])); record_value(row); }}
                }}"
            )
        })
        .collect();
    let test_crate = TestCrate::new(edition, &cases);
    let (results, _) = test_crate.compare_with_patches();
    let switched = results.iter().filter(|result| matches!(result.placement, Placement::Switched(_))).count();
    assert!(switched >= 200 && switched * 100 >= results.len() * 97, "{switched} of {} are switched", results.len());
}

/// `SWITCH_SEEDS=50` tries more.
#[test]
fn generated_switches_are_equivalent_to_patches() {
    for seed in 0..std::env::var("SWITCH_SEEDS").map_or(2, |seeds| seeds.parse().unwrap()) {
        check_seed(if seed % 2 == 0 { 2021 } else { 2024 }, seed);
    }
}
