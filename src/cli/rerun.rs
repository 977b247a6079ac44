//! The flags that retest one mutant with the same build and tests.

use clap::ValueEnum;

use super::flags::RunArgs;

impl RunArgs {
    pub(super) fn build_rerun_flags(&self) -> Vec<String> {
        let (build, tests) = (&self.build, &self.tests);
        let switches = [
            ("--test-workspace=false", tests.test_workspace == Some(false)),
            ("--include-unproductive", self.selection.include_unproductive),
            ("--all-features", build.all_features),
            ("--no-default-features", build.no_default_features),
            ("--release", build.release),
            ("--locked", build.locked || build.frozen),
            ("--offline", build.offline || build.frozen),
            ("--lib", build.lib),
            ("--bins", build.bins),
            ("--tests", build.tests),
            ("--all-targets", build.all_targets),
            ("--no-config", self.location.no_config),
            ("--no-doctests", tests.no_doctests),
        ];
        let values = [
            ("--config", format_values(&self.location.config)),
            ("--features", build.features.clone()),
            ("--profile", format_values(&build.profile)),
            ("--target", format_values(&build.target)),
            ("--test", build.test.clone()),
            ("--test-tool", format_values(tests.test_tool.and_then(get_value_name))),
            ("--engine", format_values(tests.engine.and_then(get_value_name))),
            ("--timeout", format_values(tests.timeout.map(|seconds| seconds.0.as_secs_f64()))),
            ("--memory-limit", format_values(tests.memory_limit.map(|size| size.0))),
        ];
        let switches = switches.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned());
        let values = values.into_iter().flat_map(|(flag, values)| values.into_iter().map(|value| [flag.into(), value]));
        switches.chain(values.flatten()).collect()
    }
}

fn format_values(values: impl IntoIterator<Item: ToString>) -> Vec<String> {
    values.into_iter().map(|value| value.to_string()).collect()
}

fn get_value_name(value: impl ValueEnum) -> Option<String> {
    Some(value.to_possible_value()?.get_name().to_owned())
}
