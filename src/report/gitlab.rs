//! GitLab's Code Quality report, which a merge request shows beside the changed lines.

use std::io::{self, Write};

use serde::Serializer;
use serde_json::json;

use super::findings::{self, Finding};
use super::review;
use crate::model::verdict::Priority;
use crate::schema::report::Report;

pub fn write_report(report: &Report, writer: &mut impl Write) -> io::Result<()> {
    let create_issue = |finding: Finding<'_>| {
        let entry = finding.primary;
        json!({
            "description": review::format_message(&finding).join(" "),
            "check_name": format!("cargo-mutate/{}", review::format_category(entry)),
            "fingerprint": entry.id,
            "severity": if entry.get_priority() == Priority::High { "major" } else { "minor" },
            "location": {
                "path": review::get_review_location(report, entry).0,
                "lines": {"begin": review::get_review_location(report, entry).1},
            },
        })
    };
    Ok(serde_json::Serializer::new(writer).collect_seq(findings::list_findings(report).map(create_issue))?)
}
