//! The environment of every process that runs in a sandbox.

use std::collections::BTreeMap;
use std::env;

use super::path_references::PathMapper;
use crate::workspace::CopyScope;

/// A test must fail on a changed result.
const FIXED_VARIABLES: [(&str, &str); 3] =
    [("GIT_OPTIONAL_LOCKS", "0"), ("INSTA_UPDATE", "no"), ("INSTA_FORCE_PASS", "0")];
/// These make random input repeatable. Quickcheck has no such variable, bolero's limits a test to one input, and
/// shuttle's overrides the seeds in the code.
const SEED_VARIABLES: [&str; 2] = ["PROPTEST_RNG_SEED", "MADSIM_TEST_SEED"];
/// These make snapshot libraries accept any result.
const SNAPSHOT_UPDATE_VARIABLES: [&str; 10] = [
    "BLESS",
    "INSTA_FORCE_UPDATE",
    "INSTA_FORCE_UPDATE_SNAPSHOTS",
    "MACROTEST",
    "REGENERATE_GOLDENFILES",
    "SNAPSHOTS",
    "TRYBUILD",
    "TRYCMD",
    "UPDATE_EXPECT",
    "UPDATE_GOLDENFILES",
];
/// These select a repository, and git sets some of them for a hook. See `git rev-parse --local-env-vars`.
const GIT_REPOSITORY_VARIABLES: [&str; 12] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Changes to this process's environment; `None` removes a variable.
pub type Variables = BTreeMap<String, Option<String>>;

pub fn compute_variables(mapper: &PathMapper<'_>, scope: CopyScope) -> Variables {
    let inherited =
        env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let mapped = inherited.filter(|(name, _)| !is_compiler_flags(name)).filter_map(|(name, value)| {
        let mapped = mapper.map_text(&value);
        (mapped != value).then_some((name, Some(mapped)))
    });
    let mut variables: Variables = mapped.collect();
    // A relative value, or a default under a mapped `HOME`, would name an empty directory in the sandbox.
    let is_home_mapped = variables.contains_key("HOME");
    for (name, directory) in [("CARGO_HOME", home::cargo_home()), ("RUSTUP_HOME", home::rustup_home())] {
        if let Some(directory) = directory.ok().filter(|_| is_home_mapped || env::var_os(name).is_some()) {
            variables.insert(name.to_owned(), Some(directory.to_string_lossy().into_owned()));
        }
    }
    let mut defaults = SEED_VARIABLES.map(|name| (name, "1")).to_vec();
    // Otherwise insta runs cargo in every process.
    defaults.push(("INSTA_WORKSPACE_ROOT", mapper.paths.workspace_root.as_str()));
    let mut overrides = FIXED_VARIABLES.to_vec();
    // Git must not discover a repository that contains the sandbox, such as one for the home directory.
    overrides.push(("GIT_CEILING_DIRECTORIES", mapper.paths.base.parent().unwrap_or(&mapper.paths.base).as_str()));
    let backtrace = env::var("RUST_BACKTRACE").ok();
    if scope == CopyScope::Reduced {
        // These only speed up a test that has already failed. `Backtrace::capture` keeps the user's setting.
        defaults.push(("PROPTEST_MAX_SHRINK_ITERS", "0"));
        defaults.extend(backtrace.as_deref().map(|value| ("RUST_LIB_BACKTRACE", value)));
        overrides.extend(backtrace.as_ref().map(|_| ("RUST_BACKTRACE", "0")));
    }
    let defaults = defaults.into_iter().filter(|(name, _)| env::var_os(name).is_none());
    variables.extend(defaults.chain(overrides).map(|(name, value)| (name.to_owned(), Some(value.to_owned()))));
    let removed = SNAPSHOT_UPDATE_VARIABLES.into_iter().chain(GIT_REPOSITORY_VARIABLES);
    variables.extend(removed.map(|name| (name.to_owned(), None)));
    variables
}

/// Flags that differ between sandboxes would make each one compile all dependencies again.
fn is_compiler_flags(name: &str) -> bool {
    let words = ["RUSTFLAGS", "RUSTDOCFLAGS", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS"];
    name.split('_').any(|word| words.contains(&word))
}
