//! Describes a test binary's failure from its output, in the same way for both engines.

use std::sync::Arc;

use super::excerpt::Redactor;
use crate::harness::libtest;
use crate::model::task::{FailureKind, FailureOutput, TestMode, TestTarget};
use crate::model::verdict::TestName;

pub struct FailedRun<'a> {
    pub target: TestTarget,
    pub mode: TestMode,
    pub output: &'a str,
    /// The harness's names for the tests that were to run, where they are known.
    pub tests: &'a [Arc<str>],
}

impl FailedRun<'_> {
    /// `format_name` converts the harness's name for a test to the one that users see.
    pub fn describe_failure(
        &self,
        redactor: &Redactor,
        format_name: impl FnOnce(Option<&str>) -> TestName,
    ) -> FailureOutput {
        let (failed_test, printed) = libtest::find_failed_test(self.output);
        let passed_filters: Vec<Arc<str>> = libtest::list_passed_tests(self.output).map(Arc::from).collect();
        let overflowed_thread = libtest::find_overflowed_thread(self.output);
        let overflowed_test = overflowed_thread.filter(|thread| self.tests.iter().any(|test| **test == **thread));
        let filter = overflowed_test.or(failed_test).or_else(|| libtest::find_unfinished_test(self.output, self.tests));
        let kind = match (overflowed_thread, overflowed_test) {
            (_, Some(_)) => FailureKind::TestStackOverflow,
            (Some(_), None) => FailureKind::OtherStackOverflow,
            (None, None) => FailureKind::Ordinary,
        };
        FailureOutput {
            target: self.target,
            filter: filter.map(Arc::from),
            name: format_name(filter),
            passed_filters,
            location: libtest::parse_panic_location(printed).to_owned(),
            excerpt: match self.mode {
                TestMode::Mutated(_) | TestMode::HigherOrder | TestMode::Traced(_) => {
                    redactor.create_short_excerpt(printed)
                }
                TestMode::Unmutated | TestMode::RecordCoverage => redactor.create_long_excerpt(printed),
            },
            kind,
        }
    }
}
