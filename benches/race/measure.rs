//! Measures the time and memory of commands.

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::NamedTempFile;

/// The exit codes of a completed run, with or without survivors and timeouts.
pub const COMPLETED_EXIT_CODES: &[i32] = &[0, 2, 3];

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    /// The peak of the process itself, without the compilers and tests that it starts. Zero except on Linux.
    pub megabytes: f64,
}

pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    ensure!(output.status.success(), "{command:?} failed\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

pub fn measure_seconds(command: &mut Command, codes: &[i32]) -> Result<f64> {
    Ok(run_measured(command, codes, false)?.seconds)
}

pub fn measure_cost(command: &mut Command, codes: &[i32]) -> Result<Cost> {
    run_measured(command, codes, true)
}

/// Short work is timed several times, since noise only ever adds to it.
pub fn measure_minimum(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    (0..5).try_fold(f64::INFINITY, |best, _| Ok(best.min(measure()?)))
}

fn run_measured(command: &mut Command, codes: &[i32], watch_memory: bool) -> Result<Cost> {
    let log = NamedTempFile::new()?;
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen()?);
    let start_time = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let (pid, is_watching) = (child.id(), AtomicBool::new(watch_memory));
    let (status, cost) = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            let mut peak = 0.0;
            while is_watching.load(Relaxed) {
                peak = read_peak_megabytes(pid).unwrap_or(peak);
                thread::sleep(Duration::from_millis(2));
            }
            peak
        });
        let (status, seconds) = (child.wait(), start_time.elapsed().as_secs_f64());
        is_watching.store(false, Relaxed);
        (status, Cost { seconds, megabytes: watcher.join().expect("the watcher does not panic") })
    });
    let status = status?;
    if status.code().is_some_and(|code| codes.contains(&code)) {
        return Ok(cost);
    }
    let stderr = String::from_utf8_lossy(&fs::read(log.path())?).into_owned();
    Err(anyhow!("{command:?}\n{stderr}").context(format!("a command ended with {status}")))
}

fn read_peak_megabytes(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}
