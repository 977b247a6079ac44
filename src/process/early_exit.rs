//! Exits while other threads still wait for cargo, rustc or git, and leaves none of those processes running.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System, UpdateKind};

use super::job::SUPERVISOR_ARGUMENT;

/// SIGTERM comes first, since it lets git remove its lock files.
const TERMINATION_TIMEOUT: Duration = Duration::from_millis(150);

static EXIT_LOCK: Mutex<()> = Mutex::new(());

/// Ends all descendants, and then this process. Supervisors are left to clean up when their input closes.
pub fn exit_process(code: i32) -> ! {
    let _lock = EXIT_LOCK.lock();
    if let Ok(mut system) = System::new() {
        let mut descendants = BTreeSet::new();
        end_descendants(&mut system, &mut descendants, Signal::Term);
        if !descendants.is_empty() {
            end_descendants(&mut system, &mut descendants, Signal::Kill);
        }
    }
    std::process::exit(code)
}

/// Never returns once [`exit_process`] has been called, whose kills cause errors that must not be reported.
pub fn block_if_exiting() {
    drop(EXIT_LOCK.lock());
}

fn end_descendants(system: &mut System, descendants: &mut BTreeSet<Pid>, signal: Signal) {
    let send_signal = |system: &System, descendants: &BTreeSet<Pid>, signal| {
        descendants.iter().filter_map(|&id| system.process(id)).for_each(|process| _ = process.kill_with(signal));
    };
    // A stopped process cannot start a child that the list would miss.
    while update_descendants(system, descendants) {
        send_signal(system, descendants, Signal::Stop);
    }
    send_signal(system, descendants, signal);
    send_signal(system, descendants, Signal::Continue);
    let start_time = Instant::now();
    while !descendants.is_empty() && start_time.elapsed() < TERMINATION_TIMEOUT {
        std::thread::sleep(Duration::from_millis(2));
        update_descendants(system, descendants);
    }
}

/// Removes the processes that have exited, and adds the children of the rest. Returns whether it added any.
fn update_descendants(system: &mut System, descendants: &mut BTreeSet<Pid>) -> bool {
    let refresh_kind = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::OnlyIfNotSet);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, refresh_kind);
    let is_running = |process: &Process| process.status() != ProcessStatus::Zombie;
    descendants.retain(|&id| system.process(id).is_some_and(is_running));
    let (own_id, old_count) = (Pid::from_u32(std::process::id()), descendants.len());
    for process in system.processes().values().filter(|process| is_running(process)) {
        let parent = process.parent().filter(|id| *id == own_id || descendants.contains(id));
        // Windows keeps the id of a parent that has exited, and reuses it.
        let parent = parent.and_then(|id| system.process(id)).filter(|it| it.start_time() <= process.start_time());
        if parent.is_some() && process.cmd().get(1).is_none_or(|argument| argument != SUPERVISOR_ARGUMENT) {
            descendants.insert(process.pid());
        }
    }
    descendants.len() > old_count
}
