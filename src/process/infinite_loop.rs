//! Seeks evidence that a job on Linux cannot finish within its CPU limit, so that the limit need not be waited for.

use camino::Utf8Path;
use nix::unistd::Pid;

use super::memory_regions::list_memory_regions;
use super::repeated_state::has_repeated_state;
use super::sample::Sample;
use super::traced_thread::TracedThread;
use super::waiting_threads::{ThreadId, find_only_active_thread};
use crate::model::resources::LoopWatch;

/// False wherever there is no proof, as where tracing is forbidden. `sample` is the job's latest.
pub fn prove_overrun(root_id: u32, sample: &Sample, watch: &LoopWatch, counter_file: Option<&Utf8Path>) -> bool {
    let cpu_limit = watch.full_cpu_limit;
    let root_id = Pid::from_raw(root_id.cast_signed());
    let find_thread = || find_only_active_thread(root_id, sample.process_count, cpu_limit);
    let prove = || {
        // Stopping a thread that is blocked could make its system call fail with EINTR.
        let is_running =
            |id: &ThreadId| std::fs::read(id.get_directory().join("syscall")).is_ok_and(|it| it == b"running\n");
        let thread = TracedThread::attach_thread(find_thread().filter(is_running)?, root_id)?;
        // Before it was stopped, the thread may have woken another.
        find_thread().filter(|&id| id == thread.id)?;
        let regions = list_memory_regions(&thread.id.get_directory(), counter_file)?;
        #[cfg(target_arch = "x86_64")]
        if let Some(is_overrun) =
            emulate_thread(&thread, &regions, sample.cpu.saturating_sub(watch.prove_after), cpu_limit)
        {
            return Some(is_overrun);
        }
        Some(has_repeated_state(&thread, &regions, counter_file) && find_thread() == Some(thread.id))
    };
    prove() == Some(true)
}

/// `None` if the state may still repeat, as where the loop depends on floating-point arithmetic.
#[cfg(target_arch = "x86_64")]
fn emulate_thread(
    thread: &TracedThread,
    regions: &[super::memory_regions::MemoryRegion],
    excess_cpu: std::time::Duration,
    cpu_limit: std::time::Duration,
) -> Option<bool> {
    use super::prediction::{Machine, Obstacle, predict_overrun};

    // In instructions. The limit grows with `excess_cpu`, so that a test that is barely slower loses little time.
    const MIN_STEP_COUNT: u128 = 40_000;
    const MAX_STEP_COUNT: u128 = 600_000;
    const STEPS_PER_MICROSECOND: u128 = 3;
    const USER_CODE_SEGMENT_64: u64 = 0x33;

    let registers = nix::sys::ptrace::getregs(thread.id.thread).ok().filter(|it| it.cs == USER_CODE_SEGMENT_64)?;
    // The kernel would restart an interrupted system call. One that has completed needs nothing more.
    if registers.orig_rax.cast_signed() >= 0 && registers.rax.cast_signed() < 0 {
        return Some(false);
    }
    let mut machine = Machine::load_thread(&thread.id.get_directory(), &registers, regions.to_vec())?;
    machine.load_vectors(&thread.read_registers(nix::libc::NT_PRFPREG)?);
    let step_limit = (STEPS_PER_MICROSECOND * excess_cpu.as_micros()).clamp(MIN_STEP_COUNT, MAX_STEP_COUNT);
    match predict_overrun(machine, cpu_limit, step_limit as u64) {
        Ok(()) => Some(true),
        Err(Obstacle::UnsupportedEffect) => Some(false),
        Err(Obstacle::UnknownValue | Obstacle::StepLimitReached) => None,
    }
}
