//! Collects each phase's duration, and the warnings, for the report.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::model::event::Event;
use crate::schema::report::Report;

pub struct Timings {
    start_time: Instant,
    state: Mutex<TimingState>,
}

struct TimingState {
    phase: String,
    phase_start_time: Instant,
    seconds_by_phase: BTreeMap<String, f64>,
    warnings: Vec<String>,
}

impl Timings {
    pub fn start_clock() -> Self {
        let (start_time, (seconds_by_phase, warnings)) = (Instant::now(), Default::default());
        let state = TimingState { phase: "start".into(), phase_start_time: start_time, seconds_by_phase, warnings };
        Self { start_time, state: Mutex::new(state) }
    }

    pub fn get_elapsed_time(&self) -> Duration {
        self.start_time.elapsed()
    }

    pub fn record_event(&self, event: &Event<'_>) {
        match event {
            Event::Phase(phase) => {
                debug!("phase: {phase}");
                self.state.lock().unwrap().enter_phase(phase.to_string());
            }
            Event::Warning(warning) => {
                debug!("warning: {warning}");
                self.state.lock().unwrap().warnings.push(warning.clone());
            }
            _ => {}
        }
    }

    pub fn copy_into(self, report: &mut Report) {
        let mut state = self.state.into_inner().unwrap();
        state.enter_phase(String::new());
        report.timings = state.seconds_by_phase;
        report.warnings.splice(..0, state.warnings);
    }
}

impl TimingState {
    fn enter_phase(&mut self, phase: String) {
        let duration = std::mem::replace(&mut self.phase_start_time, Instant::now()).elapsed();
        *self.seconds_by_phase.entry(std::mem::replace(&mut self.phase, phase)).or_default() += duration.as_secs_f64();
    }
}
