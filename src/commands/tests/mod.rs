//! `cargo mutate tests`: what each test kills, and which tests add nothing.

mod analysis;

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use camino::Utf8PathBuf;

use self::analysis::{Analysis, analyze_report};
use crate::cli::RunArgs;
use crate::commands::run::run_mutation_tests;
use crate::model::exit::Exit;
use crate::model::options::MessageFormat;
use crate::model::text::format_count;
use crate::pipeline::Conclusion;
use crate::report::scope;
use crate::report::terminal::streams::{self, BOLD, DIM, Line};
use crate::report::test_locations::locate_tests;
use crate::schema::report::{Entry, Report};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    run: RunArgs,
}

pub fn analyze_tests(mut args: Args) -> Result<Exit> {
    ensure!(!args.run.selection.iterate, "`tests` must test every mutant again; leave out --iterate");
    // The last report stays as it is, unless the user names a directory for this one.
    let temporary_directory = tempfile::tempdir().context("cannot create a temporary directory")?;
    args.run.location.output.get_or_insert(Utf8PathBuf::try_from(temporary_directory.path().to_owned())?);
    let Conclusion { report, error, .. } =
        run_mutation_tests(&mut args.run, |options, _| options.tests.all_killers = true)?;
    error.map_or(Ok(()), Err)?;
    ensure!(
        !report.tests.is_empty(),
        "no test was run on its own, so there is nothing to compare: \
         `tests` needs some tests, some mutants, and the switch engine"
    );

    let mut analysis = analyze_report(&report);
    let mut locations =
        locate_tests(&args.run.location.load_workspace()?, analysis.tests.iter().map(|test| test.name).collect())?;
    analysis.tests.iter_mut().for_each(|test| test.location = locations.remove(test.name).unwrap_or_default());
    if args.run.verbosity.message_format == MessageFormat::Json {
        streams::write_json_line(&serde_json::json!({"reason": "tests-analyzed", "analysis": analysis}))?;
    } else if args.json {
        streams::write_json(&analysis)?;
    } else {
        streams::write_stdout(format_table(&analysis, &report, args.run.verbosity.verbose > 0))?;
        streams::write_stdout(format_conclusions(&analysis))?;
        streams::write_stdout([scope::describe_scope(&report)])?;
    }
    Ok(if report.summary.untested > 0 { Exit::TooLittleTested } else { Exit::Success })
}

fn format_table(analysis: &Analysis<'_>, report: &Report, is_verbose: bool) -> Vec<Line> {
    let entries: HashMap<&str, &Entry> = report.mutants.iter().map(|entry| (entry.id.as_str(), entry)).collect();
    let mut lines = vec![Line::new_styled(BOLD, "Kills  Alone  Test")];
    for test in &analysis.tests {
        let row = Line::from(format!("{:>5}  {:>5}  {}", test.kills.len(), test.kills_alone.len(), test.name));
        let row = row.append_styled(DIM, test.location.format_suffix());
        lines.push(row.append_styled(DIM, test.kept.map_or_else(String::new, |reason| format!(" ({reason})"))));
        for entry in test.kills.iter().filter(|_| is_verbose).map(|id| entries[id]) {
            let text = format!("{:16}{} {}:{}: {}", "", entry.id, entry.file, entry.line, entry.description);
            lines.push(Line::new_styled(DIM, text));
        }
    }
    lines
}

fn format_conclusions(analysis: &Analysis<'_>) -> Vec<Line> {
    if let Some(cause) = &analysis.withheld {
        return vec![Line::default(), format!("No test is called removable: {cause}.").into()];
    }
    let kills = format_count(analysis.killed, "kill");
    if analysis.removable.is_empty() {
        return vec![
            Line::default(),
            format!("No test is known to be removable without losing one of the {kills}.").into(),
        ];
    }
    let sections = [
        ("Seen to kill nothing".to_owned(), &analysis.kill_nothing),
        (format!("Removable together, keeping all {kills}"), &analysis.removable),
    ];
    let mut lines = vec![Line::default()];
    for (heading, tests) in sections.iter().filter(|(_, tests)| !tests.is_empty()) {
        lines.push(Line::new_styled(BOLD, heading).append_text(format!(" ({}):", format_count(tests.len(), "test"))));
        lines.extend(tests.iter().map(|test| format!("  {test}").into()));
        lines.push(Line::default());
    }
    lines
        .push("These add nothing for these mutants only. They may guard other code, or serve as documentation.".into());
    if analysis.first_killer_only > 0 {
        let mutants = format_count(analysis.first_killer_only, "rebuilt mutant");
        lines.push(format!("Only the first killer is known for {mutants}.").into());
    }
    lines
}
