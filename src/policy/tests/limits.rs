use std::time::Duration;

use super::fake_project::{BLOCK, FakeProject, FakeTest, from_millis};
use crate::model::options::MinimumLimits;
use crate::model::resources::{ExceededLimit, ResourceLimits, ResourceUsage};
use crate::model::verdict::Reason;
use crate::policy::limits::{LimitPolicy, TimeoutMode, get_timeout_reason, have_limits_grown};

const GIB: u64 = 1024 * 1024 * 1024;
const MIB: u64 = 1024 * 1024;

fn create_policy() -> LimitPolicy {
    LimitPolicy {
        is_diff: false,
        timeout: None,
        memory_limit: None,
        minimums: MinimumLimits::default(),
        machine_memory: 64 * GIB,
        job_count: 4,
    }
}

fn create_usage(cpu_millis: u64, idle_millis: u64) -> ResourceUsage {
    ResourceUsage { cpu: from_millis(cpu_millis), idle: from_millis(idle_millis), ..ResourceUsage::default() }
}

fn get_millis(limits: &ResourceLimits) -> (u128, u128) {
    (limits.cpu.as_millis(), limits.idle.as_millis())
}

#[test]
fn fast_tests_get_the_minimum_limits() {
    let limits = create_policy().get_test_limits(create_usage(5, 0));
    assert_eq!(get_millis(&limits), (3_000, 10_000));
    assert_eq!((limits.wall.as_secs(), limits.memory, limits.output, limits.processes), (1300, 2 * GIB, 64 * MIB, 500));
    assert_eq!(LimitPolicy { is_diff: true, ..create_policy() }.get_test_limits(create_usage(5, 0)).cpu.as_secs(), 10);
}

#[test]
fn slow_tests_get_ten_times_their_usage_and_cpu_time_to_poll() {
    let usage = ResourceUsage { memory: GIB / 2, output: 10 * MIB, processes: 70, ..create_usage(2_000, 3_000) };
    let limits = create_policy().get_test_limits(usage);
    assert_eq!(get_millis(&limits), (26_000, 30_000));
    assert_eq!((limits.memory, limits.output, limits.processes), (5 * GIB, 100 * MIB, 700));
}

#[test]
fn memory_limit_is_a_share_of_the_machine_unless_the_baseline_needs_more() {
    let get_limit = |memory| create_policy().get_test_limits(ResourceUsage { memory, ..create_usage(0, 0) }).memory;
    assert_eq!((get_limit(2 * GIB), get_limit(5 * GIB)), (8 * GIB, 10 * GIB));
    let policy = LimitPolicy { memory_limit: Some(MIB), ..create_policy() };
    assert_eq!(policy.get_test_limits(create_usage(0, 0)).memory, MIB);
}

#[test]
fn timeout_option_replaces_the_time_limits_of_all_tests_but_not_of_builds() {
    let timeout = Duration::from_secs(7);
    let policy = LimitPolicy { timeout: Some(timeout), ..create_policy() };
    let usage = create_usage(9_000, 9_000);
    for limits in [policy.get_test_limits(usage), policy.get_baseline_limits(), policy.get_limits_for_estimate(usage)] {
        assert_eq!((limits.cpu, limits.idle, limits.wall), (Duration::MAX, timeout, timeout));
    }
    assert_eq!(policy.get_build_limits(usage).wall.as_secs(), 7200);
    assert_eq!(
        policy.get_run_limits(usage, usage.cpu, TimeoutMode::Full, false).loops.unwrap().full_cpu_limit,
        timeout
    );
}

#[test]
fn user_minimums_raise_limits_and_never_lower_them() {
    let get_limits = |factor: f64, seconds| {
        let (factor, time) = (Some(factor), Some(Duration::from_secs(seconds)));
        let minimums = MinimumLimits { test_factor: factor, test_time: time, build_factor: factor, build_time: time };
        let (policy, usage) = (LimitPolicy { minimums, ..create_policy() }, create_usage(2_000, 0));
        (get_millis(&policy.get_test_limits(usage)), policy.get_build_limits(usage).cpu.as_secs())
    };
    assert_eq!(get_limits(2.5, 1), ((20_000, 10_000), 20));
    assert_eq!(get_limits(15.0, 1), ((30_000, 10_000), 30));
    assert_eq!(get_limits(2.5, 240), ((240_000, 240_000), 240));
}

#[test]
fn unmeasured_commands_get_two_hours() {
    let limits = create_policy().get_baseline_limits();
    assert_eq!((limits.cpu, limits.idle.as_secs(), limits.wall.as_secs()), (Duration::MAX, 7200, 7200));
    assert_eq!((limits.memory, limits.output, limits.processes), (128 * GIB, 4 * GIB, 10_000));
    assert_eq!(get_millis(&create_policy().get_limits_for_estimate(create_usage(0, 0))), (300_000, 10_000));
}

#[test]
fn build_limits_follow_the_longest_build() {
    let get_limits = |cpu, memory| create_policy().get_build_limits(ResourceUsage { memory, ..create_usage(cpu, 0) });
    assert_eq!((get_limits(100, GIB).cpu.as_secs(), get_limits(100, GIB).memory), (10, 16 * GIB));
    assert_eq!((get_limits(4_000, 9 * GIB).cpu.as_secs(), get_limits(4_000, 9 * GIB).memory), (40, 18 * GIB));
}

#[test]
fn short_limits_depend_on_the_mode_and_on_external_state() {
    let get_limits =
        |idle, mode| create_policy().get_run_limits(create_usage(20, idle), from_millis(10), mode, idle > 0);
    assert_eq!(get_millis(&get_limits(0, TimeoutMode::Rerun)), (35, 100));
    assert_eq!(get_millis(&get_limits(0, TimeoutMode::Short)), (35, 100));
    assert_eq!(get_millis(&get_limits(0, TimeoutMode::FullCpu)), (3_000, 100));
    assert_eq!(get_millis(&get_limits(0, TimeoutMode::Full)), (3_000, 10_000));
    assert_eq!(get_millis(&get_limits(50, TimeoutMode::Short)), (180, 3_150));
    assert!(!TimeoutMode::Short.shortens_limit(ExceededLimit::Memory));

    assert_eq!(get_limits(50, TimeoutMode::Short).stall, Some(from_millis(750)));
    assert_eq!(get_limits(50, TimeoutMode::Rerun).stall, Some(from_millis(100)));
    assert_eq!(create_policy().get_test_limits(create_usage(20, 0)).stall, None);

    let get_proof_time = |mode| get_limits(0, mode).loops.map(|loops| loops.prove_after);
    assert_eq!(get_proof_time(TimeoutMode::Short), Some(Duration::from_micros(12_500)));
    assert_eq!(get_proof_time(TimeoutMode::Rerun), None);
    assert_eq!(get_limits(0, TimeoutMode::Short).loops.unwrap().full_cpu_limit, from_millis(3_000));
}

#[test]
fn limits_grow_only_beyond_a_quarter() {
    let earlier = ResourceLimits { cpu: from_millis(4_000), processes: 400, ..create_policy().get_baseline_limits() };
    assert!(!have_limits_grown(&earlier, &ResourceLimits { cpu: from_millis(5_000), ..earlier.clone() }));
    assert!(have_limits_grown(&earlier, &ResourceLimits { cpu: from_millis(5_001), ..earlier.clone() }));
    assert!(have_limits_grown(&earlier, &ResourceLimits { processes: 501, ..earlier.clone() }));
}

#[test]
fn each_limit_has_its_reason() {
    use ExceededLimit::*;
    let reasons = [Cpu, InfiniteLoop, Idle, Deadlock, Memory, Processes, Output].map(get_timeout_reason);
    let (cpu, blocked, memory) = (Reason::Cpu, Reason::Blocked, Reason::Memory);
    assert_eq!(reasons, [cpu, cpu, blocked, blocked, memory, memory, Reason::Output]);
}

#[test]
fn test_that_passes_after_being_killed_partway_loses_its_larger_margin() {
    let test = FakeTest::new("a", &[0, 1, 2, 3]).with_external_state().with_effect(&[1, 3], BLOCK);
    let run = FakeProject::new(4, vec![test]).run_policy();
    assert_eq!(run.list_tasks()[1..4], ["m1 lib: idle 3s", "m2 lib: pass", "m3 lib: idle 100ms"]);
}

#[test]
fn batch_keeps_the_larger_margin_for_one_test_with_external_state_that_has_only_failed() {
    let external = FakeTest::new("a", &[0, 1, 2]).with_external_state().with_kills(&[0]);
    let run = FakeProject::new(3, vec![external, FakeTest::new("b", &[2])]).run_policy();
    assert_eq!(run.list_tasks_with_prefix("m2"), ["m2 a,b: pass"]);
    assert_eq!(get_millis(&run.list_mutated_tasks().last().unwrap().limits), (156, 3_000));
}

#[test]
fn detour_is_short_where_extra_workers_wait_for_blocked_tests() {
    let count_short_runs = |job_count| {
        let tests = (0..30).map(|index| FakeTest::new(&format!("t{index}"), &[0]).with_effect(&[0], BLOCK));
        let run = FakeProject::new(1, tests.collect()).with_jobs(job_count).run_policy();
        run.list_tasks().iter().take_while(|task| task.ends_with("idle 100ms")).count()
    };
    assert_eq!([1, 2].map(count_short_runs), [27, 6]);
}
