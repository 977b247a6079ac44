//! `.cargo/mutants.toml`. Its lists add to this tool's settings, and its other keys apply where those are unset.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::cargo_args::{ArgumentSource, apply_cargo_args};
use crate::config::values::{Multiplier, Seconds, TestRunner};
use crate::config::{CARGO_MUTANTS_FILE, Settings, read_optional_file};
use crate::model::options::{MinimumLimits, Options};

/// The keys of the flags that [`super::flags`] ignores.
const IGNORED_KEYS: [&str; 5] = ["cap_lints", "copy_target", "copy_vcs", "gitignore", "sharding"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    additional_cargo_args: Vec<String>,
    additional_cargo_test_args: Vec<String>,
    all_features: bool,
    build_timeout: Option<Seconds>,
    build_timeout_multiplier: Option<Multiplier>,
    error_values: Vec<String>,
    examine_globs: Vec<String>,
    examine_re: Vec<String>,
    exclude_globs: Vec<String>,
    exclude_re: Vec<String>,
    features: Vec<String>,
    minimum_test_timeout: Option<Seconds>,
    no_default_features: bool,
    output: Option<Utf8PathBuf>,
    profile: Option<String>,
    skip_calls: Vec<String>,
    skip_calls_defaults: Option<bool>,
    test_package: Vec<String>,
    test_tool: Option<TestRunner>,
    test_workspace: bool,
    timeout_multiplier: Option<Multiplier>,
    #[serde(flatten)]
    others: BTreeMap<String, toml::Value>,
}

impl Keys {
    fn list_unknown_keys(&self) -> Vec<String> {
        self.others.keys().filter(|key| !IGNORED_KEYS.contains(&key.as_str())).map(|key| format!("`{key}`")).collect()
    }
}

/// Loads the settings of both tools. `named` replaces this tool's file; if it has only keys that cargo-mutants
/// knows, it replaces that tool's file too.
pub fn load_settings(workspace_root: &Utf8Path, named: Option<&Utf8Path>) -> Result<Settings> {
    let named_text = named.map(read_optional_file).transpose()?.flatten();
    let named_keys = named_text.and_then(|text| toml::from_str::<Keys>(&text).ok());
    let (mut settings, keys) = match named_keys.filter(|keys| keys.list_unknown_keys().is_empty()) {
        // A file that is valid for both tools keeps this tool's rules, under which a flag replaces a list.
        Some(keys) => {
            Settings::load_file(workspace_root, named).map_or((Settings::default(), keys), |it| (it, Keys::default()))
        }
        None => {
            let text = read_optional_file(&workspace_root.join(CARGO_MUTANTS_FILE))?.unwrap_or_default();
            let keys = toml::from_str(&text).with_context(|| format!("bad settings in {CARGO_MUTANTS_FILE}"))?;
            (Settings::load_file(workspace_root, named)?, keys)
        }
    };
    merge_keys(&mut settings, keys);
    Ok(settings)
}

fn merge_keys(settings: &mut Settings, keys: Keys) {
    let unknown_keys = keys.list_unknown_keys().join(", ");
    if !unknown_keys.is_empty() {
        settings.warnings.push(format!("these keys of {CARGO_MUTANTS_FILE} are unknown, and ignored: {unknown_keys}"));
    }
    settings.exclude_globs.extend(keys.exclude_globs);
    settings.exclude_re.extend(keys.exclude_re);
    settings.skip_calls.extend(keys.skip_calls);
    for (list, fallback) in [
        (&mut settings.examine_globs, keys.examine_globs),
        (&mut settings.examine_re, keys.examine_re),
        (&mut settings.error_values, keys.error_values),
    ] {
        if list.is_empty() {
            *list = fallback;
        }
    }
    if settings.test_package.is_empty() && !settings.test_workspace {
        (settings.test_package, settings.test_workspace) = (keys.test_package, keys.test_workspace);
    }
    settings.include_unproductive |= keys.skip_calls_defaults == Some(false);
    settings.no_default_features |= keys.no_default_features;
    settings.profile = settings.profile.take().or(keys.profile);
    settings.output = settings.output.take().or(keys.output);
    settings.test_tool = settings.test_tool.or(keys.test_tool);
    // In cargo-mutants, these add to the feature flags.
    let features = keys.features.iter().map(|features| format!("--features={features}"));
    settings.cargo_args = features
        .chain(keys.all_features.then(|| "--all-features".to_owned()))
        .chain(keys.additional_cargo_args)
        .collect();
    settings.cargo_test_args = keys.additional_cargo_test_args;
    settings.minimum_limits = MinimumLimits {
        test_factor: keys.timeout_multiplier.map(|it| it.0),
        test_time: keys.minimum_test_timeout.map(|it| it.0),
        build_factor: keys.build_timeout_multiplier.map(|it| it.0),
        build_time: keys.build_timeout.map(|it| it.0),
    };
}

/// Adds the cargo arguments of `settings`. A rerun reads them from the file again, so its flags omit them.
pub fn apply_cargo_settings(settings: &Settings, options: &mut Options) -> Result<()> {
    let (rerun_flags, harness_args) = (options.rerun_flags.clone(), std::mem::take(&mut options.tests.args));
    apply_cargo_args(&settings.cargo_args, ArgumentSource::CargoArg, options)?;
    apply_cargo_args(&settings.cargo_test_args, ArgumentSource::CargoTestArg, options)?;
    // A rerun's harness arguments already end with those of the file, and the harness refuses a repeated flag.
    let own_args = harness_args.strip_suffix(&options.tests.args[..]).unwrap_or(&harness_args);
    options.tests.args.splice(..0, own_args.iter().cloned());
    options.rerun_flags = rerun_flags;
    Ok(())
}
