//! Signals and `--max-time`: the ways in which a run is stopped from outside.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};

use super::assemble;
use crate::model::exit::Exit;
use crate::model::stop::StopFlag;
use crate::process::{exit_process, preserve_ignored_sighup};
use crate::report::{self, terminal};
use crate::schema::report::{Report, Status};

pub const INTERRUPT_MESSAGE: &str = "interrupted by a signal";
pub const MAX_TIME_MESSAGE: &str = "stopped by --max-time";

/// After a signal, a run that has not ended within this time is stuck.
const INTERRUPT_TIMEOUT: Duration = Duration::from_secs(10);
/// From `--max-time`: when kill confirmation is abandoned, and when the process exits whatever it is doing.
const ABORT_DELAY: Duration = Duration::from_millis(2500);
const EXIT_DELAY: Duration = Duration::from_millis(4300);

#[derive(Clone, Default)]
pub struct Signals(Arc<SharedState>);

#[derive(Default)]
struct SharedState {
    stop: StopFlag,
    stage: Mutex<RunStage>,
}

/// Until the executor starts there is nothing to shut down, and the run may be blocked on reading its input.
#[derive(Default)]
enum RunStage {
    #[default]
    Starting,
    /// With the output directory.
    Planning(Utf8PathBuf),
    /// The run checks the stop flag, and writes its own reports.
    Running,
    /// The final report is written.
    Finished,
}

impl Signals {
    pub fn install_handler() -> Result<Self> {
        let signals = Self::default();
        let handler = signals.clone();
        preserve_ignored_sighup(|| ctrlc::set_handler(move || handler.handle_signal()))
            .context("cannot handle signals")?;
        Ok(signals)
    }

    pub fn get_stop_flag(&self) -> &StopFlag {
        &self.0.stop
    }

    pub fn set_output_directory(&self, output: &Utf8Path) {
        *self.0.stage.lock().unwrap() = RunStage::Planning(output.to_owned());
    }

    /// From now on, a signal only asks the run to stop.
    pub fn defer_exit(&self) {
        *self.0.stage.lock().unwrap() = RunStage::Running;
    }

    /// From now on, `--max-time` no longer applies.
    pub fn mark_finished(&self) {
        *self.0.stage.lock().unwrap() = RunStage::Finished;
    }

    pub fn set_max_time(&self, remaining_time: Duration) {
        let (signals, start_time) = (self.clone(), Instant::now());
        let sleep_past_limit =
            move |delay| thread::sleep(remaining_time.saturating_add(delay).saturating_sub(start_time.elapsed()));
        thread::spawn(move || {
            sleep_past_limit(Duration::ZERO);
            signals.get_stop_flag().request_finish();
            sleep_past_limit(ABORT_DELAY);
            signals.get_stop_flag().request_abort();
            sleep_past_limit(EXIT_DELAY);
            let stage = signals.0.stage.lock().unwrap();
            if !matches!(*stage, RunStage::Finished) {
                stage.write_empty_report(MAX_TIME_MESSAGE);
                terminal::print_warning(MAX_TIME_MESSAGE);
                exit_process(Exit::TooLittleTested as i32);
            }
        });
    }

    fn handle_signal(&self) {
        self.get_stop_flag().request_interrupt();
        let stage = self.0.stage.lock().unwrap();
        stage.write_empty_report(INTERRUPT_MESSAGE);
        if matches!(*stage, RunStage::Running | RunStage::Finished) {
            drop(stage);
            thread::sleep(INTERRUPT_TIMEOUT);
        }
        exit_process(Exit::Interrupted as i32);
    }
}

impl RunStage {
    /// Keeps an earlier run's report from passing for that of a run that has not written one yet.
    fn write_empty_report(&self, message: &str) {
        if let Self::Planning(output) = self {
            let report = Report {
                status: Status::Interrupted,
                message: Some(message.into()),
                ..assemble::create_empty_report()
            };
            let _ = report::write_reports(output, &report);
        }
    }
}
