//! Runs the emulator, and skips the iterations of a loop that provably take the same path.

use std::time::Duration;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, RflagsBits};
use rustc_hash::FxHashMap;

use super::flags::Flags;
use super::instructions::execute_instruction;
use super::machine::{Machine, RSP, Registers};
use super::memory::Location;
use super::value::{Obstacle, Value};

/// More than any core achieves: 8 instructions in each cycle at 6 GHz. A bound does not depend on load, and leaves
/// a margin for the instructions that instrumentation adds.
const MAX_INSTRUCTIONS_PER_SECOND: f64 = 48e9;
const MAX_INSTRUCTION_SIZE: usize = 15;
const MIN_TRACE_LENGTH: u64 = 1024;
/// A skip discards information, so it has to save this multiple of the trace length.
const MIN_SKIP_FACTOR: u64 = 8;
/// A skip that adds this fraction to the predicted instructions resets the step count.
const PROGRESS_DIVISOR: u64 = 32;
const MAX_INDUCTION_ATTEMPTS: usize = 10;
/// The emulated allocator never fails. A real one may refuse a program that reserves memory faster than this, before
/// the memory limit ends it.
const MAX_ALLOCATED_BYTES_PER_INSTRUCTION: u64 = 16;
const ALLOCATION_ALLOWANCE: u64 = 256 << 20;

/// Succeeds if the thread makes no system call, other than to allocate or to print, within `cpu_limit`. `step_limit` is the number
/// of instructions that may be emulated without progress.
pub fn predict_overrun(machine: Machine, cpu_limit: Duration, step_limit: u64) -> Result<(), Obstacle> {
    let required_count = (cpu_limit.as_secs_f64() * MAX_INSTRUCTIONS_PER_SECOND) as u64;
    let mut emulator = Emulator { machine, instructions: FxHashMap::default(), remaining_steps: step_limit };
    let (mut skipped_count, mut trace_length, mut period_multiple) = (0_u64, MIN_TRACE_LENGTH, 1);
    while skipped_count < required_count {
        let trace = (0..trace_length).map(|_| emulator.execute_step()).collect::<Result<Vec<_>, _>>()?;
        emulator.check_allocations(skipped_count)?;
        let Some(period) = find_period(&trace) else {
            trace_length *= 2;
            continue;
        };
        // Data can have a longer period than control flow, as where an index is masked.
        let period = period * period_multiple;
        let max_iterations = (required_count - skipped_count).div_ceil(period);
        let min_iterations = (MIN_SKIP_FACTOR * trace_length).div_ceil(period);
        let Some(iteration_count) = emulator.skip_iterations(period, min_iterations, max_iterations)? else {
            (trace_length, period_multiple) = (2 * trace_length, 2 * period_multiple);
            continue;
        };
        let gain = iteration_count.saturating_mul(period);
        if gain > skipped_count / PROGRESS_DIVISOR {
            emulator.remaining_steps = step_limit;
        }
        skipped_count = skipped_count.saturating_add(gain);
    }
    emulator.check_allocations(skipped_count)
}

/// The shortest period of the last half of `trace`, or of more of it, if that holds at least two periods.
fn find_period(trace: &[u64]) -> Option<u64> {
    // The prefix function of the reversed trace.
    let reversed: Vec<_> = trace.iter().rev().collect();
    let (mut borders, mut period) = (vec![0; trace.len()], None);
    for index in 1..trace.len() {
        let mut border = borders[index - 1];
        while border > 0 && reversed[index] != reversed[border] {
            border = borders[border - 1];
        }
        borders[index] = border + usize::from(reversed[index] == reversed[border]);
        let length = index + 1;
        if 2 * length >= trace.len() && 2 * borders[index] >= length {
            period = Some((length - borders[index]) as u64);
        }
    }
    period
}

/// The state that is assumed at the start of each iteration. Other words of memory keep their committed values.
struct Hypothesis {
    registers: Registers,
    words: FxHashMap<Location, Value>,
}

struct Emulator {
    machine: Machine,
    instructions: FxHashMap<u64, Instruction>,
    remaining_steps: u64,
}

impl Emulator {
    fn decode_instruction(&mut self) -> Instruction {
        let address = self.machine.instruction_pointer;
        *self.instructions.entry(address).or_insert_with(|| {
            let code = self.machine.memory.read_code(address, MAX_INSTRUCTION_SIZE);
            Decoder::with_ip(64, &code, address, DecoderOptions::NONE).decode()
        })
    }

    /// Returns the address of the instruction that it executed.
    fn execute_step(&mut self) -> Result<u64, Obstacle> {
        self.remaining_steps = self.remaining_steps.checked_sub(1).ok_or(Obstacle::StepLimitReached)?;
        let address = self.machine.instruction_pointer;
        if let Some(&function) = self.machine.library_functions.get(&address) {
            self.machine.execute_library_function(function)?;
        } else {
            let instruction = self.decode_instruction();
            self.machine.instruction_pointer = instruction.next_ip();
            execute_instruction(&mut self.machine, &instruction)?;
        }
        Ok(address)
    }

    fn execute_steps(&mut self, count: u64) -> Result<(), Obstacle> {
        (0..count).try_for_each(|_| self.execute_step().map(drop))
    }

    fn check_allocations(&self, skipped_count: u64) -> Result<(), Obstacle> {
        let max_size = skipped_count.saturating_mul(MAX_ALLOCATED_BYTES_PER_INSTRUCTION).max(ALLOCATION_ALLOWANCE);
        self.machine
            .count_allocated_bytes()
            .filter(|&size| size <= max_size)
            .map(drop)
            .ok_or(Obstacle::UnsupportedEffect)
    }

    /// Skips as many iterations of `period` instructions as take the same path, and returns their number.
    fn skip_iterations(&mut self, period: u64, min_count: u64, max_count: u64) -> Result<Option<u64>, Obstacle> {
        let mut hypothesis = self.guess_hypothesis(period)?;
        let Machine { instruction_pointer, registers, flags, .. } = self.machine;
        let is_proved = self.prove_hypothesis(&mut hypothesis, period, max_count.max(min_count));
        let machine = &mut self.machine;
        let count = machine.range.last + 1;
        let extents = (is_proved && count >= min_count).then(|| machine.memory.list_strided_extents(&machine.range));
        let carried_values = std::mem::take(&mut machine.memory.carried_values);
        machine.memory.discard_stores();
        (machine.instruction_pointer, machine.registers, machine.flags) = (instruction_pointer, registers, flags);
        let Some(extents) = extents.flatten() else { return Ok(None) };
        (machine.registers, machine.flags) =
            (hypothesis.registers.map(|value| value.evaluate_at(count)), Flags::UNKNOWN);
        let words = hypothesis.words.into_iter().map(|(location, value)| (location, value.evaluate_at(count)));
        machine.memory.pending_words.extend(words);
        extents.into_iter().for_each(|extent| machine.memory.forget_extent(extent));
        for ((address, size), value) in carried_values.into_iter().filter(|(_, value)| value.unknown == 0) {
            machine.store_value(address.evaluate_at(count), size, value)?;
        }
        Ok(Some(count))
    }

    /// Executes one iteration, and assumes that each further one changes every word by the same amount.
    fn guess_hypothesis(&mut self, period: u64) -> Result<Hypothesis, Obstacle> {
        // An iteration starts where the flags are dead, so that they need no hypothesis.
        for _ in 0..period {
            let instruction = self.decode_instruction();
            let sets_flags = instruction.rflags_read() == 0 && instruction.rflags_modified() & RflagsBits::ZF != 0;
            if sets_flags || instruction.mnemonic() == Mnemonic::Call {
                break;
            }
            self.execute_step()?;
        }
        self.machine.memory.commit_stores();
        let old_registers = self.machine.registers;
        self.execute_steps(period)?;
        let extrapolate = |old: Value, new: Value| {
            let known_bits = !(old.unknown | new.unknown);
            Value { step: (new.base & known_bits).wrapping_sub(old.base & known_bits), ..new }
        };
        let memory = &mut self.machine.memory;
        let mut words = memory.pending_words.clone();
        for (location, value) in &mut words {
            *value = extrapolate(memory.get_committed_word(location.address), *value);
        }
        memory.commit_stores();
        let registers = std::array::from_fn(|index| extrapolate(old_registers[index], self.machine.registers[index]));
        Ok(Hypothesis { registers, words })
    }

    /// Weakens `hypothesis` until an iteration that starts in it ends in it. The machine's range and pending stores
    /// are then those of that iteration.
    fn prove_hypothesis(&mut self, hypothesis: &mut Hypothesis, period: u64, max_count: u64) -> bool {
        let start = self.machine.instruction_pointer;
        for _ in 0..MAX_INDUCTION_ATTEMPTS {
            let machine = &mut self.machine;
            machine.memory.discard_stores();
            machine.memory.pending_words.clone_from(&hypothesis.words);
            (machine.registers, machine.flags, machine.range.last) =
                (hypothesis.registers, Flags::UNKNOWN, max_count - 1);
            // Unbounded recursion overflows the stack, which is a failure and no timeout.
            let is_recursive = hypothesis.registers[RSP].step != 0;
            if is_recursive || self.execute_steps(period).is_err() || self.machine.instruction_pointer != start {
                return false;
            }
            let mut is_proved = true;
            let mut weaken = |assumed: &mut Value, end: Value| {
                if let Some(weaker) = assumed.weaken_assumption(end) {
                    (*assumed, is_proved) = (weaker, false);
                }
            };
            hypothesis.registers.iter_mut().zip(self.machine.registers).for_each(|(assumed, end)| weaken(assumed, end));
            let Machine { memory, range, .. } = &mut self.machine;
            let mut carried_values = std::mem::take(&mut memory.carried_values);
            for (&(address, size), assumed) in &mut carried_values {
                weaken(assumed, memory.load_without_assumption(address + address.step.into(), size, range));
            }
            memory.carried_values = carried_values;
            for (location, end) in std::mem::take(&mut memory.pending_words) {
                if location.stride == 0 {
                    let assumed = hypothesis.words.entry(location);
                    weaken(assumed.or_insert_with(|| memory.get_committed_word(location.address)), end);
                }
            }
            if is_proved {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn period_is_that_of_the_outer_loop() {
        let iteration = [1, 2, 3, 2, 3, 2, 3, 4];
        assert_eq!(find_period(&[&[7, 8, 9][..], &iteration.repeat(3), &iteration[..7]].concat()), Some(8));
        assert_eq!(find_period(&[5, 6, 7, 8, 9, 10, 1, 2, 1, 2]), None);
    }
}
