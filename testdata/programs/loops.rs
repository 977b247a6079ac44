//! Loops that cannot finish within seconds, and similar ones that do. The argument names the loop to run.

use std::collections::HashMap;
use std::hint::black_box;
use std::process::Command;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{mpsc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Enough iterations for several attempts at a proof.
const COUNT: u64 = if cfg!(debug_assertions) { 3_000_000 } else { 30_000_000 };
const DELAY: Duration = Duration::from_millis(100);

static IS_DONE: AtomicBool = AtomicBool::new(false);
static COUNTER: AtomicU64 = AtomicU64::new(0);

extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    fn ualarm(microseconds: u32, interval: u32) -> u32;
}

extern "C" fn set_done(_signal: i32) {
    IS_DONE.store(true, SeqCst);
}

fn count_until(is_done: impl Fn(u64) -> bool) {
    let mut count = 0;
    while !is_done(black_box(count)) {
        count += 1;
    }
}

fn count_paths(steps: u64) -> u64 {
    if steps < 2 { 1 } else { count_paths(black_box(steps - 1)) + count_paths(steps - 2) }
}

#[allow(unconditional_recursion)]
fn recurse_slowly(depth: u64) -> u64 {
    (0..100).for_each(|index| _ = black_box(index));
    black_box(recurse_slowly(black_box(depth + 1)))
}

fn create_child(name: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(name);
    command
}

fn main() {
    let name = std::env::args().nth(1).unwrap();
    let (count, never) = (black_box(COUNT), || black_box(false));
    match name.as_str() {
        "spins" => while !never() {},
        "spins_on_float" => while black_box(0.5_f64) * 2.0 < 3.0 {},
        "cycles" => {
            let mut index = 0;
            while black_box([1; 3])[index] != 0 {
                index = (index + 1) % black_box(3);
            }
        }
        "counts" => count_until(|_| never()),
        "counts_to_distant_end" => count_until(|index| index == count << 20),
        "counts_away_from_end" => count_until(|index| index + 10 == black_box(5)),
        "counts_atomically" => count_until(|_| COUNTER.fetch_add(1, SeqCst) == u64::MAX),
        "hashes" => {
            let mut hash = 1_u64;
            while !never() {
                hash = black_box(hash.wrapping_mul(31).rotate_left(5) ^ 7);
            }
        }
        "probes_full_table" => {
            let (table, mut index) = (black_box([1; 8]), 0);
            while table[index] != 0 {
                index = (index * 5 + 1) & 7;
            }
        }
        "counts_in_outer_loop" => count_until(|_| (0..black_box(7)).map(black_box).sum::<u32>() == 0),
        "collects_integers" => _ = black_box(std::iter::from_fn(|| black_box(Some(1_u32))).collect::<Vec<_>>()),
        "collects_strings" => _ = black_box(std::iter::from_fn(|| Some("text".to_owned())).collect::<Vec<_>>()),
        "counts_in_map" => {
            let mut counts = HashMap::new();
            while !never() {
                *counts.entry(black_box("key")).or_insert(0_u64) += 1;
            }
        }
        "repeats_last_element" => {
            let mut bytes = vec![1_u8];
            while black_box(&bytes).last() == Some(&1) {
                bytes.push(black_box(1));
            }
        }
        "prints" => count_until(|_| (println!("line"), never()).1),
        "appends_text" => {
            let mut text = String::new();
            while !never() {
                text.push_str(black_box("abc"));
            }
        }
        "counts_beside_waiting_thread" => {
            let (sender, receiver) = mpsc::channel::<()>();
            thread::spawn(move || (count_until(|_| never()), sender));
            let _ = receiver.recv_timeout(Duration::from_secs(60));
        }
        "counts_in_child" => _ = create_child("counts").output(),
        "deadlocks" => {
            let mutex = Mutex::new(());
            let _guards = (mutex.lock(), mutex.lock());
        }

        "reaches_end" => count_until(|index| index == count),
        "reaches_high_bit" => count_until(|index| index >> count.ilog2() != 0),
        "reaches_remainder" => count_until(|index| (index + 1) % count == 0),
        "reaches_square" => count_until(|index| index * index > count * count),
        "reaches_float" => count_until(|index| index as f64 > count as f64),
        "reaches_mask" => count_until(|index| (index + 1) & (count.next_power_of_two() - 1) == 0),
        "wraps_around" => count_until(|index| ((u32::MAX as u64 - count + index) as u32) < 5),
        "changes_sign" => count_until(|index| ((i32::MAX as u64 - count + index) as i32) < 0),
        "carries_into_high_word" => count_until(|index| (u128::from(u64::MAX - count) + u128::from(index)) >> 64 == 1),
        "overflows_and_is_caught" => {
            let overflow = || count_until(|index| (u64::MAX - count).checked_add(index).unwrap() == 0);
            std::panic::catch_unwind(overflow).unwrap_err();
        }
        "accumulates_sum" => count_until(|index| COUNTER.fetch_add(index, SeqCst) > count * count / 8),
        "finds_hash" => {
            let step = |hash: u64| hash.wrapping_mul(6364136223846793005).wrapping_add(1);
            let (mut hash, target) = (0, (0..count).fold(0, |hash, _| step(hash)));
            while black_box(hash) != target {
                hash = step(hash);
            }
        }
        "scans_memory" => {
            let mut bytes = vec![0_u8; 2 * count as usize];
            bytes[count as usize] = 1;
            // SAFETY: the scan stops at the byte that is set.
            count_until(|index| unsafe { *bytes.as_ptr().add(index as usize) } != 0);
        }
        "overwrites_condition" => {
            let mut bytes = vec![0_u8; count as usize + 1];
            let start = black_box(bytes.as_mut_ptr());
            // SAFETY: the loop stops once it has set the last byte.
            count_until(|index| unsafe {
                start.add(index as usize).write_volatile(1);
                start.add(count as usize).read_volatile() != 0
            });
        }
        "fills_vector" => {
            let mut bytes = Vec::new();
            while black_box(bytes.len()) < count as usize {
                bytes.push(1_u8);
            }
        }
        "increments_last_element" => {
            let mut numbers = vec![0];
            while let Some(last) = black_box(&numbers).last().filter(|&&last| last < count / 4) {
                numbers.push(last + 1);
            }
        }
        "reaches_capacity" => {
            let mut bytes = Vec::new();
            while bytes.capacity() < count as usize {
                bytes.push(black_box(1_u8));
            }
        }
        "fills_map" => _ = black_box((0..count / 50).map(|key| (key, key)).collect::<HashMap<_, _>>()),
        "exhausts_address_space" => {
            let mut blocks = Vec::new();
            loop {
                let mut block = Vec::<u8>::new();
                if block.try_reserve(1 << 33).is_err() {
                    break;
                }
                blocks.push(black_box(block));
            }
        }
        "nests_loops" => count_until(|index| (0..black_box(count / 100)).map(black_box).count() == 0 || index == 100),
        "recurses" => _ = black_box(count_paths(if cfg!(debug_assertions) { 33 } else { 36 })),
        "prints_finitely" => count_until(|index| (println!("line"), index == 30_000).1),
        "polls_clock" => {
            let start_time = Instant::now();
            while start_time.elapsed() < DELAY {}
        }
        "is_ended_by_thread" => {
            thread::spawn(|| (thread::sleep(DELAY), set_done(0)));
            while !IS_DONE.load(SeqCst) {}
        }
        "is_ended_by_signal" => {
            // SAFETY: the handler only sets an atomic. 14 is SIGALRM.
            unsafe { (signal(14, set_done), ualarm(DELAY.as_micros() as u32, 0)) };
            while !IS_DONE.load(SeqCst) {}
        }
        "is_abandoned_after_timeout" => {
            let (sender, receiver) = mpsc::channel::<()>();
            thread::spawn(move || (count_until(|_| never()), sender));
            let _ = receiver.recv_timeout(DELAY);
        }
        "is_killed_by_parent" => {
            let mut child = create_child("counts").spawn().unwrap();
            thread::sleep(DELAY);
            child.kill().unwrap();
        }
        "ends_in_child" => assert!(create_child("reaches_float").status().unwrap().success()),
        "overflows_stack" => _ = recurse_slowly(0),
        _ => panic!("no loop is named {name}"),
    }
}
