//! Random Rust code. In a template, `@` and a letter is a symbol that [`expand_template`] replaces.

use fastrand::Rng;

/// `@I`: an `i64`, where `a` and `b` are in scope.
const INTEGERS: &[&str] = &[
    "@I + @I",
    "@I - @I",
    "@I * @N",
    "(@I / @N)",
    "(@I % @N)",
    "(@I & @I)",
    "(@I | @I)",
    "(@I ^ a)",
    "(a << @N)",
    "(b >> 1)",
    "-(@I)",
    "a.min(@I)",
    "b.saturating_sub(@I)",
    "(a - b).abs()",
    "(if @B { @I } else { @I })",
    "(match a { 1 => @I, 2..=5 if @B => b, _ => @N })",
    "b.checked_add(@I).unwrap_or(@N)",
    "[a, b, @N][(a & 1) as usize]",
    "(|value: i64| value - @I)(b)",
    "i64::from(@B)",
    "((b as u8) as i64)",
    "((a as f64 * 1.5) as i64)",
    "*&(@I)",
];

/// `@B`: a `bool`, where `a` and `b` are in scope.
const BOOLEANS: &[&str] = &[
    "(a < @I)",
    "b <= @I",
    "@I > b",
    "a >= @I",
    "@I == a",
    "b != @I",
    "@B && @B",
    "@B || @B",
    "!(@B)",
    "a.checked_rem(b).is_some()",
    "matches!(a, 0..=4 if @B)",
    "cfg!(feature = \"first\") && @B",
];

/// `@S`: a statement in a function that returns `i64`, where `mut a` and `b` are in scope.
const STATEMENTS: &[&str] = &[
    "a = @I;",
    "a += @I;",
    "a -= @I;",
    "a ^= @I;",
    "let b = @I;",
    "if @B { @S }",
    "if @B { return @I; }",
    "if let Some(value) = a.checked_div(b) { a += value; }",
    "for index in 0..@N { if a > index { continue; } a += index; }",
    "#[cfg(feature = \"second\")] { @S }",
    // No single mutant disables both counters.
    "let mut index: i64 = 0; let mut steps: i64 = 0; loop { steps += 1; assert!(steps < 50); index += 1; if index > @N { break; } a += b; }",
];

/// `@C`: a constant `i64`.
const CONSTANTS: &[&str] = &["@N + @N", "@N * @N", "@N - @N", "1 << @N", "@N"];

/// The items of one module, which define `pub fn run(a: i64, b: i64) -> i64`.
pub struct ModuleTemplate {
    pub text: &'static str,
    /// Its results depend on the order of the tests, so it needs `--test-threads=1`.
    pub is_order_dependent: bool,
}

const fn create_template(text: &'static str) -> ModuleTemplate {
    ModuleTemplate { text, is_order_dependent: false }
}

const fn create_stateful_template(text: &'static str) -> ModuleTemplate {
    ModuleTemplate { text, is_order_dependent: true }
}

pub const COMMON_TEMPLATES: &[ModuleTemplate] = &[
    create_template("pub fn run(mut a: i64, b: i64) -> i64 {\n@S\n@S\n@I\n}"),
    create_template(
        "fn is_selected(a: i64, b: i64) -> bool { @B }
pub fn run(mut a: i64, b: i64) -> i64 {\n@S\nif is_selected(a, b) { @I } else { a }\n}",
    ),
    create_template(
        "macro_rules! combine { ($left:expr, $right:expr) => { if $left > $right { $left - @N } else { $right * @N } }; }
macro_rules! define { ($name:ident) => { fn $name(a: i64, b: i64) -> i64 { @I } }; }
define!(compute);
pub fn run(a: i64, b: i64) -> i64 { combine!(@I, b) + combine!(compute(a, b), a) }",
    ),
    create_template(
        "#[cfg(feature = \"first\")]\nfn compute(a: i64, b: i64) -> i64 { @I }
#[cfg(not(feature = \"first\"))]\nfn compute(a: i64, b: i64) -> i64 { b - a }
pub fn run(mut a: i64, b: i64) -> i64 {\n@S\ncompute(a, b)\n}",
    ),
    create_template(
        "mod state { pub static OFFSET: std::sync::LazyLock<i64> = std::sync::LazyLock::new(|| super::compute(@N, @N)); }
fn compute(a: i64, b: i64) -> i64 { @I }
pub fn run(a: i64, b: i64) -> i64 { if @B { *state::OFFSET } else { a - *state::OFFSET } }",
    ),
    create_template(
        "thread_local! { static TOTAL: std::cell::Cell<i64> = std::cell::Cell::new(@N); }
pub fn run(a: i64, b: i64) -> i64 {\nTOTAL.set(TOTAL.get() + @I);\nTOTAL.get()\n}",
    ),
    create_template(
        "enum Error { Low, High }
fn check_range(a: i64, b: i64) -> Result<(), Error> {\nif @B { return Err(Error::Low); }\nif a > @N { Err(Error::High) } else { Ok(()) }\n}
fn compute(a: i64, b: i64) -> Result<i64, Error> {\ncheck_range(a, b)?;\nOk(@I)\n}
pub fn run(a: i64, b: i64) -> i64 { match compute(a, b) { Ok(value) => value, Err(Error::Low) => -1, _ => b } }",
    ),
    create_template(
        "#[derive(Clone, Copy, PartialEq, PartialOrd)]\nstruct Point { x: i64, y: i64 }
impl std::ops::Add for Point { type Output = Self; fn add(self, other: Self) -> Self { Self { x: self.x + other.y, ..other } } }
pub fn run(a: i64, b: i64) -> i64 {\nlet point = Point { x: a, y: b };\nlet sum = point + Point { y: @I, ..point };\nif sum > point { sum.x } else { sum.y }\n}",
    ),
    create_template(
        "struct Guard<'a>(&'a std::cell::Cell<i64>, i64);
impl Drop for Guard<'_> { fn drop(&mut self) { self.0.set(self.0.get() * 3 + self.1); } }
pub fn run(a: i64, b: i64) -> i64 {\nlet log = std::cell::Cell::new(0);
if Guard(&log, a).1 > Guard(&log, b).1 && @B { drop(Guard(&log, @N)); }\nlog.get()\n}",
    ),
    create_template(
        "trait Measure { fn get_size(&self) -> i64; fn is_large(&self) -> bool { self.get_size() > @N } }
struct Pair(i64, i64);
impl Measure for Pair { fn get_size(&self) -> i64 { let Self(a, b) = *self; @I } }
fn score(value: &impl Measure) -> i64 { if value.is_large() { value.get_size() } else { 0 } }
pub fn run(a: i64, b: i64) -> i64 { score(&Pair(a, b)) }",
    ),
    create_template(
        "fn format_label(a: i64, b: i64) -> String { format!(\" {}:{} \", @I, @B) }
pub fn run(a: i64, b: i64) -> i64 {\nlet label = format_label(a, b);\nif label.trim().starts_with('-') { -1 } else { label.len() as i64 }\n}",
    ),
    create_template(
        "#[track_caller]\nfn get_line(a: i64, b: i64) -> i64 {\ni64::from(std::panic::Location::caller().line()) + @I\n}
pub fn run(a: i64, b: i64) -> i64 {\nif @B { return get_line(b, a); }\nget_line(a, b)\n}",
    ),
    create_stateful_template(
        "mod state { pub static TOTAL: std::sync::atomic::AtomicI64 = std::sync::atomic::AtomicI64::new(0); }
fn add_to_total(value: i64) -> i64 { state::TOTAL.fetch_add(value, std::sync::atomic::Ordering::SeqCst) }
pub fn run(a: i64, b: i64) -> i64 {\nif @B { add_to_total(@I); }\nadd_to_total(1)\n}",
    ),
    create_stateful_template(
        "static FIRST: std::sync::OnceLock<i64> = std::sync::OnceLock::new();
fn compute(a: i64, b: i64) -> i64 { @I }
pub fn run(a: i64, b: i64) -> i64 { if @B { *FIRST.get_or_init(|| compute(a, b)) } else { b } }",
    ),
    create_stateful_template(
        "static mut PREVIOUS: i64 = 0;
fn store_value(value: i64) { unsafe { PREVIOUS = value; } }
pub fn run(a: i64, b: i64) -> i64 {\nlet previous = unsafe { PREVIOUS };\nif @B { store_value(@I); }\nprevious - a\n}",
    ),
];

/// Some of their mutants cost a build or a whole timeout, so a crate has only one of them.
pub const EXPENSIVE_TEMPLATES: &[ModuleTemplate] = &[
    create_template("const LIMIT: i64 = @C;\npub fn run(a: i64, b: i64) -> i64 { if a > LIMIT { b } else { LIMIT } }"),
    create_template(
        "const fn scale(a: i64) -> i64 { a * @N }\nstatic TABLE: [i64; 2] = [scale(1), scale(3)];
pub fn run(a: i64, b: i64) -> i64 { TABLE[(a & 1) as usize] + scale(b) }",
    ),
    create_template("pub fn run(mut a: i64, b: i64) -> i64 {\nwhile a < b { a += @N; }\na\n}"),
    create_template("pub fn run(a: i64, b: i64) -> i64 { if a <= 0 { b } else { run(a - 2, b) + 1 } }"),
    create_template(
        "pub fn run(a: i64, b: i64) -> i64 {\nlet mut values = Vec::new();\nvalues.push(@I);\nvalues.len() as i64 + b\n}",
    ),
];

/// Replaces each symbol by a random form, nested up to `depth`. `@N` is a small positive literal.
pub fn expand_template(template: &str, depth: u32, random: &mut Rng) -> String {
    let mut parts = template.split('@');
    let mut text = parts.next().unwrap().to_owned();
    for part in parts {
        let (symbol, rest) = part.split_at(1);
        let forms = match (symbol, depth) {
            ("N", _) => &["1", "2", "3", "4", "7"],
            ("C", _) => CONSTANTS,
            ("I", 0) => &["a", "b", "a", "b", "@N"][..],
            ("B", 0) => &["a > b", "a > @N", "b == @N"],
            ("S", 0) => &["a += b;"],
            ("I", _) => INTEGERS,
            ("B", _) => BOOLEANS,
            ("S", _) => STATEMENTS,
            _ => panic!("unknown symbol `@{symbol}` in {template}"),
        };
        let form = random.choice(forms).unwrap();
        text += &expand_template(form, depth.saturating_sub(random.u32(1..=2)), random);
        text += rest;
    }
    text
}
