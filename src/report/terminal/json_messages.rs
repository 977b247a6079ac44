//! The events of `--message-format json`. As in cargo, `reason` names the kind of event.

use camino::Utf8Path;
use serde::Serialize;

use super::streams::write_json_line;
use crate::model::exit::Exit;
use crate::model::verdict::Outcome;
use crate::report::{findings, scope};
use crate::schema::report::{Entry, Report, Status, Summary};

#[derive(Serialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
pub enum JsonMessage<'a> {
    PhaseStarted {
        phase: String,
    },
    MutantsSelected {
        mutant_count: usize,
        carried_count: usize,
    },
    /// A provisional verdict: kill confirmation can change it.
    MutantTested {
        id: &'a str,
        file: &'a Utf8Path,
        line: usize,
        column: usize,
        description: &'a str,
        outcome: Outcome,
    },
    Finding {
        mutant: &'a Entry,
        related: Vec<&'a str>,
    },
    RunFinished {
        status: Status,
        message: Option<&'a str>,
        success: bool,
        failures: Vec<&'a str>,
        warnings: &'a [String],
        summary: &'a Summary,
        scope: String,
        report: &'a Utf8Path,
    },
}

impl JsonMessage<'_> {
    /// Ignores write errors, because a closed stream must not end a run or hide its exit code.
    pub fn print_line(&self) {
        let _ = write_json_line(self);
    }
}

pub fn print_final_messages(report: &Report, failures: &[(Exit, String)], output_directory: &Utf8Path) {
    for finding in findings::list_findings(report) {
        let related = finding.related.iter().map(|entry| entry.id.as_str()).collect();
        JsonMessage::Finding { mutant: finding.primary, related }.print_line();
    }
    JsonMessage::RunFinished {
        status: report.status,
        message: report.message.as_deref(),
        success: report.status == Status::Complete && failures.is_empty(),
        failures: failures.iter().map(|(_, message)| message.as_str()).collect(),
        warnings: &report.warnings,
        summary: &report.summary,
        scope: scope::describe_scope(report),
        report: &output_directory.join("report.json"),
    }
    .print_line();
}
