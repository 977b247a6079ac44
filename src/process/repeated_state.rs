//! Detects a thread that returns to the same registers and memory with no system call in between, and so never
//! does anything else. This needs no knowledge of the instruction set.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use camino::Utf8Path;
use nix::libc::{NT_PRFPREG, NT_PRSTATUS};
use xxhash_rust::xxh3::Xxh3Default;

use super::job::COUNTER_OFFSET;
use super::memory_regions::{MemoryRegion, parse_hexadecimal};
use super::traced_thread::TracedThread;

/// The thread is stopped at arbitrary instructions. In a short loop, two of them soon coincide.
const MAX_STOP_COUNT: usize = 150;
const STOP_INTERVAL: Duration = Duration::from_micros(10);
/// After this time, memory is hashed only at registers that have occurred before.
const EAGER_HASHING_DURATION: Duration = Duration::from_millis(2);
/// Equal registers with different memory indicate a counter.
const MAX_MISMATCH_COUNT: usize = 3;
const MAX_MEMORY_SIZE: u64 = 16 << 20;
/// The bytes below the stack pointer that are hashed. Reading the clock needs no system call, and may leave its
/// result nowhere else.
const DEAD_STACK_SIZE: u64 = 16 << 10;

/// The hit counter in `counter_file` is saturated meanwhile, so that it does not change.
pub fn has_repeated_state(thread: &TracedThread, regions: &[MemoryRegion], counter_file: Option<&Utf8Path>) -> bool {
    let regions: Vec<_> = regions.iter().filter(|region| region.is_writable && !region.is_shared).collect();
    if regions.iter().map(|region| region.addresses.end - region.addresses.start).sum::<u64>() > MAX_MEMORY_SIZE {
        return false;
    }
    let Some(counter_file) = counter_file else { return compare_states(thread, &regions, &|| Some(())) == Some(true) };
    let compare_with_saturated_counter = || {
        let counter = File::options().read(true).write(true).open(counter_file).ok()?;
        let mut count = [0; 4];
        counter.read_exact_at(&mut count, COUNTER_OFFSET).ok()?;
        let is_repeated =
            compare_states(thread, &regions, &|| counter.write_all_at(&[u8::MAX; 4], COUNTER_OFFSET).ok());
        counter.write_all_at(&count, COUNTER_OFFSET).ok()?;
        is_repeated
    };
    compare_with_saturated_counter() == Some(true)
}

fn compare_states(thread: &TracedThread, regions: &[&MemoryRegion], prepare: &dyn Fn() -> Option<()>) -> Option<bool> {
    let directory = thread.id.get_directory();
    let (memory, start_time) = (File::open(directory.join("mem")).ok()?, Instant::now());
    let mut memory_hashes: HashMap<Vec<u8>, Option<u128>> = HashMap::new();
    let (mut previous_registers, mut mismatch_count) = (Vec::new(), 0);
    for _ in 0..MAX_STOP_COUNT {
        prepare()?;
        thread.resume_for(STOP_INTERVAL)?;
        let registers = [thread.read_registers(NT_PRSTATUS)?, thread.read_registers(NT_PRFPREG)?].concat();
        // The thread may not have been scheduled.
        if registers == previous_registers {
            continue;
        }
        previous_registers.clone_from(&registers);
        let is_new = !memory_hashes.contains_key(&registers);
        let earlier_hash = memory_hashes.entry(registers).or_default();
        if is_new && start_time.elapsed() > EAGER_HASHING_DURATION {
            continue;
        }
        let hash = hash_memory(&memory, regions, read_stack_pointer(&directory)?)?;
        match earlier_hash.replace(hash) {
            Some(earlier) if earlier == hash => return Some(true),
            Some(_) if mismatch_count == MAX_MISMATCH_COUNT => break,
            Some(_) => mismatch_count += 1,
            None => {}
        }
    }
    Some(false)
}

fn read_stack_pointer(directory: &Path) -> Option<u64> {
    parse_hexadecimal(fs::read_to_string(directory.join("syscall")).ok()?.split_whitespace().rev().nth(1)?)
}

fn hash_memory(memory: &File, regions: &[&MemoryRegion], stack_pointer: u64) -> Option<u128> {
    let (mut hash, mut bytes) = (Xxh3Default::new(), Vec::new());
    for MemoryRegion { addresses, .. } in regions {
        let min_address = if addresses.contains(&stack_pointer) { stack_pointer - DEAD_STACK_SIZE } else { 0 };
        let start = addresses.start.max(min_address);
        bytes.resize(usize::try_from(addresses.end - start).ok()?, 0);
        memory.read_exact_at(&mut bytes, start).ok()?;
        hash.update(&bytes);
    }
    Some(hash.digest128())
}
