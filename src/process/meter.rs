//! Accumulates a job's samples, and compares them with its limits.

use std::time::{Duration, Instant};

use super::job::Job;
use super::sample::Sample;
use crate::model::resources::{ExceededLimit, ResourceUsage};

/// Most tests exit before the first sample is due.
const MIN_SAMPLE_INTERVAL: Duration = Duration::from_millis(3);
const MAX_SAMPLE_INTERVAL: Duration = Duration::from_millis(25);
/// A signal or another process could still wake threads that appear to be deadlocked.
const DEADLOCK_TIMEOUT: Duration = Duration::from_millis(100);
/// After a failed proof of an infinite loop, the next one is due at this multiple of the CPU time.
const PROOF_BACKOFF_FACTOR: u32 = 3;
/// No proof is sought once a job has written this fraction of its output limit.
const FLOOD_DIVISOR: u64 = 256;

pub struct Meter<'a> {
    job: &'a Job,
    start_time: Instant,
    usage: ResourceUsage,
    deadlock_duration: Duration,
    /// Since the job last used any CPU time, or was last checked for a stall.
    stall_duration: Duration,
    next_proof_cpu: Duration,
}

impl<'a> Meter<'a> {
    pub fn new(job: &'a Job) -> Self {
        Self {
            job,
            start_time: Instant::now(),
            usage: ResourceUsage::default(),
            deadlock_duration: Duration::ZERO,
            stall_duration: Duration::ZERO,
            next_proof_cpu: job.limits.loops.as_ref().map_or(Duration::MAX, |loops| loops.prove_after),
        }
    }

    pub fn get_usage(&self) -> ResourceUsage {
        ResourceUsage { wall: self.start_time.elapsed(), ..self.usage }
    }

    /// Grows with the job's age and its expected time, and shrinks near a CPU limit.
    pub fn get_sample_interval(&self) -> Duration {
        let remaining = self.job.limits.cpu.saturating_sub(self.usage.cpu);
        let until_proof = self.job.limits.loops.as_ref().map(|loops| loops.prove_after.saturating_sub(self.usage.cpu));
        remaining
            .min(until_proof.unwrap_or_default().max(self.usage.wall / 16))
            .clamp(MIN_SAMPLE_INTERVAL, MAX_SAMPLE_INTERVAL)
    }

    pub fn add_sample(&mut self, process_id: u32, sample: &Sample, output_size: u64) -> Option<ExceededLimit> {
        let (limits, usage) = (&self.job.limits, &mut self.usage);
        let wall = self.start_time.elapsed();
        // A longer gap means that the machine was suspended or overloaded.
        let interval = (wall - usage.wall).min(4 * MAX_SAMPLE_INTERVAL);
        let is_deadlocked = sample.is_deadlocked && sample.cpu == usage.cpu;
        self.deadlock_duration = if is_deadlocked { self.deadlock_duration + interval } else { Duration::ZERO };
        let is_still = !sample.is_busy && sample.cpu == usage.cpu;
        self.stall_duration = if is_still { self.stall_duration + interval } else { Duration::ZERO };
        if !sample.is_busy {
            usage.idle += interval.saturating_sub(sample.cpu.saturating_sub(usage.cpu));
        }
        (usage.wall, usage.cpu) = (wall, sample.cpu);
        usage.memory = usage.memory.max(sample.memory);
        usage.processes = usage.processes.max(sample.process_count);
        let idle = usage.idle;
        // The output limit ends such a job soon, and names the cause better.
        let is_flooding = output_size > limits.output / FLOOD_DIVISOR;
        let is_proof_due = sample.is_busy && sample.cpu >= self.next_proof_cpu && !is_flooding;
        let is_infinite = is_proof_due && self.prove_overrun(process_id, sample);
        let is_stall_due = limits.stall.is_some_and(|stall| self.stall_duration >= stall);
        // A stalled job may pass a short idle limit, since the evidence then spares it a run with the full one.
        let is_stalled =
            (is_stall_due || limits.stall.is_some() && idle > limits.idle) && self.prove_stall(process_id, sample);
        if is_stall_due {
            self.stall_duration = Duration::ZERO;
        }
        [
            (sample.memory > limits.memory, ExceededLimit::Memory),
            (sample.process_count > limits.processes, ExceededLimit::Processes),
            (output_size > limits.output, ExceededLimit::Output),
            (is_infinite, ExceededLimit::InfiniteLoop),
            (sample.cpu > limits.cpu || (wall > limits.wall && sample.is_busy), ExceededLimit::Cpu),
            (self.deadlock_duration > DEADLOCK_TIMEOUT || is_stalled && is_stall_due, ExceededLimit::Deadlock),
            (idle > limits.idle && !is_stalled || wall > limits.wall, ExceededLimit::Idle),
        ]
        .into_iter()
        .find_map(|(is_exceeded, limit)| is_exceeded.then_some(limit))
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn prove_stall(&self, process_id: u32, sample: &Sample) -> bool {
        #[cfg(target_os = "linux")]
        return super::waiting_threads::is_job_stalled(
            nix::unistd::Pid::from_raw(process_id.cast_signed()),
            sample.process_count,
            self.job.limits.idle,
        );
        #[cfg(not(target_os = "linux"))]
        false
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    fn prove_overrun(&mut self, process_id: u32, sample: &Sample) -> bool {
        self.next_proof_cpu = sample.cpu * PROOF_BACKOFF_FACTOR;
        #[cfg(target_os = "linux")]
        if let Some(loops) = &self.job.limits.loops {
            let (pause_time, counter_file) = (Instant::now(), self.job.command.counter_file.as_deref());
            let is_proved = super::infinite_loop::prove_overrun(process_id, sample, loops, counter_file);
            // The job was stopped meanwhile, which must not count against its wall-clock limit.
            self.start_time += pause_time.elapsed();
            return is_proved;
        }
        false
    }
}
