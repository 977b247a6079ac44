//! Sorts arguments for `cargo test` or `cargo nextest run` into build options, runner flags and harness arguments.

use anyhow::{Context, Result};

use crate::model::options::{Options, TestTool};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ArgumentSource {
    /// `--cargo-arg` or `additional_cargo_args`.
    CargoArg,
    /// `--cargo-test-arg` or `additional_cargo_test_args`.
    CargoTestArg,
    /// What follows `--` on the command line. Here an unknown flag belongs to the harness.
    Trailing,
}

const CARGO_VALUE_FLAGS: &str = "--features -F --profile --target --test --bin --example --bench --package -p \
    --exclude --config --jobs -j --color --message-format --target-dir --manifest-path -Z";
const NEXTEST_VALUE_FLAGS: &str = "--cargo-profile --build-jobs -P -E --filterset --filter-expr --run-ignored \
    --partition --platform-filter --test-threads --retries --flaky-result --max-fail --no-tests --config-file \
    --user-config-file --tool-config-file --failure-output --success-output --status-level --final-status-level \
    --show-progress --skip";
/// These only change the output or the scheduling, which this tool controls.
const IGNORED_FLAGS: &str = "--jobs -j --color --message-format --target-dir --manifest-path --verbose -v -vv --quiet \
    -q --timings --future-incompat-report --no-fail-fast --fail-fast --build-jobs --max-fail --no-tests \
    --failure-output --success-output --status-level --final-status-level --show-progress --hide-progress-bar \
    --cargo-quiet --cargo-verbose";
/// The harness flags that nextest accepts after its own `--`.
const EMULATED_HARNESS_FLAGS: &str = "--skip --exact --ignored --include-ignored --nocapture --no-capture";

/// Adds `args` to `options`. Whatever follows a `--` among them goes to the harness.
pub fn apply_cargo_args(args: &[String], source: ArgumentSource, options: &mut Options) -> Result<()> {
    let is_nextest = options.tests.tool == TestTool::Nextest;
    // The harness has `-Z` too.
    let is_unstable_flag_cargos = source != ArgumentSource::Trailing || args.iter().any(|arg| arg == "--");
    let mut args = args.iter();
    while let Some(arg) = args.next().filter(|arg| *arg != "--") {
        let (flag, mut value) = split_flag(arg);
        let mut words = vec![arg.clone()];
        let takes_value =
            contains_flag(CARGO_VALUE_FLAGS, flag) || is_nextest && contains_flag(NEXTEST_VALUE_FLAGS, flag);
        if takes_value && value.is_none() {
            let next = args.next().with_context(|| format!("the cargo argument `{flag}` needs a value"))?;
            words.push(next.clone());
            value = Some(next);
        }
        let is_flag = flag.starts_with('-');
        if contains_flag(IGNORED_FLAGS, flag) {
            continue;
        } else if apply_known_flag(flag, value.unwrap_or_default(), options) {
        } else if matches!(flag, "--config" | "--ignore-rust-version") || flag == "-Z" && is_unstable_flag_cargos {
            options.build.cargo_args.extend_from_slice(&words);
        } else if is_flag && is_nextest && !contains_flag(EMULATED_HARNESS_FLAGS, flag) {
            options.tests.nextest_args.extend_from_slice(&words);
        } else if is_flag && source == ArgumentSource::CargoArg {
            options.build.cargo_args.extend_from_slice(&words);
        } else {
            options.tests.args.extend(words);
            continue;
        }
        let rerun_flag = if source == ArgumentSource::CargoArg { "--cargo-arg" } else { "--cargo-test-arg" };
        options.rerun_flags.extend(words.iter().map(|word| format!("{rerun_flag}={word}")));
    }
    options.tests.args.extend(args.filter(|arg| *arg != "--").cloned());
    Ok(())
}

/// Returns false if no option corresponds to `flag`.
fn apply_known_flag(flag: &str, value: &str, options: &mut Options) -> bool {
    let Options { build, tests, packages, .. } = options;
    match flag {
        "--features" | "-F" => build.add_features(value),
        "--all-features" => build.all_features = true,
        "--no-default-features" => build.no_default_features = true,
        "--profile" if tests.tool == TestTool::Nextest => return false,
        "--profile" | "--cargo-profile" => build.profile = Some(value.to_owned()),
        "--release" | "-r" => build.profile = Some("release".to_owned()),
        "--target" => build.target = Some(value.to_owned()),
        "--locked" => build.locked = true,
        "--offline" => build.offline = true,
        "--frozen" => (build.locked, build.offline) = (true, true),
        "--lib" => build.lib = true,
        "--bins" => build.bins = true,
        "--tests" => build.tests = true,
        "--test" => build.named_tests.push(value.to_owned()),
        "--all-targets" | "--examples" | "--benches" => build.other_target_flags.push(flag.to_owned()),
        "--bin" | "--example" | "--bench" => build.other_target_flags.push(format!("{flag}={value}")),
        "--doc" => tests.is_doctests_only = true,
        "--no-run" => tests.is_check_only = true,
        "--workspace" | "--all" => packages.test_workspace = true,
        "--package" | "-p" => packages.added_test_packages.push(value.to_owned()),
        "--exclude" => packages.excluded_test_packages.push(value.to_owned()),
        _ => return false,
    }
    true
}

/// Splits `--flag=value`, `-Fvalue` and `-F=value`.
fn split_flag(arg: &str) -> (&str, Option<&str>) {
    match arg.split_at_checked(2) {
        Some(("--", _)) => arg.split_once('=').map_or((arg, None), |(flag, value)| (flag, Some(value))),
        Some((flag @ ("-F" | "-p" | "-j" | "-Z" | "-E" | "-P"), value)) if !value.is_empty() => {
            (flag, Some(value.strip_prefix('=').unwrap_or(value)))
        }
        _ => (arg, None),
    }
}

fn contains_flag(flags: &str, flag: &str) -> bool {
    flags.split_whitespace().any(|other| other == flag)
}
