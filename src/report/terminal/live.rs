//! Output during a run: a progress bar in a terminal, and plain lines elsewhere.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::json_messages::JsonMessage;
use super::messages::{format_diff, print_warning};
use super::progress::Progress;
use super::streams::{DIM, GREEN, Line, YELLOW, print_stderr, print_stdout, reserve_stdout_for_json};
use crate::model::event::{Event, Phase};
use crate::model::mutant::Mutant;
use crate::model::options::{MessageFormat, Verbosity};
use crate::model::patch::Patch;
use crate::model::text::format_count;
use crate::model::verdict::{Outcome, Verdict};

/// Further survivors are shown only in the summary.
const MAX_LIVE_SURVIVORS: usize = 24;
/// Short enough that a CI system does not end a job for producing no output.
const PROGRESS_LINE_INTERVAL: Duration = Duration::from_secs(30);

pub struct Live {
    verbosity: Verbosity,
    bar: ProgressBar,
    state: Mutex<State>,
}

struct State {
    progress: Progress,
    announced_phases: BTreeSet<Phase>,
    /// By mutant index. A kill is announced before its confirmation, and again after it.
    shown_outcomes: HashMap<usize, Outcome>,
    last_progress_time: Instant,
}

impl Live {
    pub fn new(verbosity: Verbosity) -> Self {
        if verbosity.message_format == MessageFormat::Json {
            reserve_stdout_for_json();
        }
        let state = State {
            progress: Progress::new(0),
            announced_phases: BTreeSet::new(),
            shown_outcomes: HashMap::new(),
            last_progress_time: Instant::now(),
        };
        let template = "{prefix:>12.cyan.bold} [{bar:24}] {pos}/{len} {elapsed:.dim} {wide_msg}";
        let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ");
        let bar = ProgressBar::hidden().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { verbosity, bar, state: Mutex::new(state) }
    }

    /// Call this before the first verdict.
    pub fn set_mutant_count(&self, mutant_count: usize, carried_count: usize) {
        self.state.lock().unwrap().progress = Progress::new(mutant_count);
        self.print_json_message(&JsonMessage::MutantsSelected { mutant_count, carried_count });
        if self.verbosity.quiet {
            return;
        }
        let carried = if carried_count > 0 {
            format!("; {carried_count} more carried over from the last run")
        } else {
            "".into()
        };
        print_status("Found", &format!("{} to test{carried}", format_count(mutant_count, "mutant")));
        self.bar.set_length(mutant_count as u64);
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(200));
        }
    }

    pub fn show_event(&self, event: &Event<'_>) {
        match event {
            Event::Phase(phase) => self.start_phase(*phase),
            Event::RebuildsPlanned(count) => self.state.lock().unwrap().progress.set_rebuild_count(*count),
            Event::Warning(warning) => self.bar.suspend(|| print_warning(warning)),
            Event::Tip(tip) if !self.verbosity.quiet => self.bar.suspend(|| print_status("Tip", tip)),
            Event::Tip(_) | Event::Tested { .. } | Event::Checkpoint(_) => {}
        }
    }

    /// Prints records of the debug log without disturbing the progress bar.
    pub fn create_log_printer(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let bar = self.bar.downgrade();
        move |text| {
            let print_lines = || print_stderr(text.lines().map(|line| Line::new_styled(DIM, line)));
            bar.upgrade().map_or_else(print_lines, |bar| bar.suspend(print_lines));
        }
    }

    fn print_json_message(&self, message: &JsonMessage<'_>) {
        if self.verbosity.message_format == MessageFormat::Json {
            self.bar.suspend(|| message.print_line());
        }
    }

    fn start_phase(&self, phase: Phase) {
        self.print_json_message(&JsonMessage::PhaseStarted { phase: phase.to_string() });
        let (verb, object) = match phase {
            Phase::Discover => return,
            Phase::Base => ("Testing", "the base of the diff"),
            Phase::Copy => ("Copying", "the workspace"),
            Phase::Build => ("Building", "the tests"),
            Phase::Baseline => ("Testing", "the unmutated code"),
            Phase::TestMutants => ("Mutating", "the instrumented code"),
            Phase::ConfirmKills => ("Confirming", "the kills"),
            Phase::Rebuild => ("Rebuilding", "mutants one at a time"),
        };
        let mut state = self.state.lock().unwrap();
        state.progress.start_phase(phase);
        self.bar.set_prefix(verb);
        self.bar.set_message(object);
        if self.bar.is_hidden() && !self.verbosity.quiet && state.announced_phases.insert(phase) {
            print_status(verb, object);
        }
    }

    /// `is_finding` is true for a survivor that is not accepted.
    pub fn show_verdict(&self, index: usize, mutant: &Mutant, verdict: &Verdict, is_finding: bool) {
        let mut state = self.state.lock().unwrap();
        if state.shown_outcomes.insert(index, verdict.outcome) == Some(verdict.outcome) {
            return;
        }
        self.print_json_message(&JsonMessage::MutantTested {
            id: &mutant.id,
            file: &mutant.source.path,
            line: mutant.line,
            column: mutant.column,
            description: &mutant.description,
            outcome: verdict.outcome,
        });
        if self.verbosity.quiet {
            return;
        }
        let progress = &mut state.progress;
        progress.record_verdict(index, verdict);
        progress.survivor_count += usize::from(is_finding);
        let is_verbose = self.verbosity.verbose > 0;
        if is_finding && (is_verbose || progress.survivor_count <= MAX_LIVE_SURVIVORS) {
            let patch = Patch::new(&mutant.source.text, mutant.bytes.clone(), &mutant.replacement);
            let title =
                Line::new_styled(YELLOW.bold(), format!("{:>12} ", "survived")).append_text(mutant.format_name());
            let diff = patch.map(|patch| format_diff(&patch, 3, 13)).unwrap_or_default();
            self.bar.suspend(|| print_stdout([title].into_iter().chain(diff)));
        } else if is_finding && progress.survivor_count == MAX_LIVE_SURVIVORS + 1 {
            self.bar.suspend(|| print_stdout([format!("{:>12} further survivors are summed up at the end", "...")]));
        } else if is_verbose {
            let killer = verdict.killed_by.as_ref().map(|test| format!(" ({test})")).unwrap_or_default();
            let line =
                Line::new_styled(DIM, format!("{:>12} ", verdict.outcome)).append_text(mutant.format_name() + &killer);
            self.bar.suspend(|| print_stdout([line]));
        }

        if !self.bar.is_hidden() {
            self.bar.set_position(progress.tested_count as u64);
            self.bar.set_message(progress.format_progress_summary());
        } else if state.last_progress_time.elapsed() >= PROGRESS_LINE_INTERVAL {
            state.last_progress_time = Instant::now();
            let progress = &state.progress;
            let line = format!(
                "{} of {}; {}",
                progress.tested_count,
                progress.get_total_count(),
                progress.format_progress_summary()
            );
            print_status("Tested", line.trim_end_matches([';', ' ']));
        }
    }
}

/// Prints a status line in cargo's style.
fn print_status(verb: &str, object: &str) {
    print_stderr([Line::new_styled(GREEN.bold(), format!("{verb:>12} ")).append_text(object)]);
}
