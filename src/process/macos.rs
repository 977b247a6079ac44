//! A supervisor's descendants on macOS and other Unix systems: the rest of its session.

use std::time::Duration;

use nix::unistd::Pid;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};

use super::sample::Sample;

pub struct Descendants {
    /// Listing every process is slow, so a job that was too short to be sampled has only its process group killed.
    system: Option<System>,
    cpu: Duration,
}

impl Descendants {
    pub fn new(_root_id: Pid) -> Self {
        Self { system: None, cpu: Duration::ZERO }
    }

    pub fn take_sample(&mut self) -> Sample {
        let mut sample = Sample::default();
        self.system = self.system.take().or_else(|| System::new().ok());
        for process in self.system.iter_mut().flat_map(list_session_processes) {
            sample.process_count += 1;
            sample.memory += process.memory();
            sample.cpu += Duration::from_millis(process.accumulated_cpu_time());
        }
        sample.is_busy = std::mem::replace(&mut self.cpu, sample.cpu) + Duration::from_millis(1) < sample.cpu;
        sample
    }

    pub fn kill_processes(mut self) {
        for process in self.system.iter_mut().flat_map(list_session_processes) {
            process.kill();
        }
    }
}

fn list_session_processes(system: &mut System) -> impl Iterator<Item = &Process> {
    let supervisor = sysinfo::Pid::from_u32(std::process::id());
    let refresh_kind = ProcessRefreshKind::nothing().with_cpu().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
    system
        .processes()
        .values()
        .filter(move |process| process.pid() != supervisor && process.session_id() == Some(supervisor))
}
