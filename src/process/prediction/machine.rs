//! The state of the emulated thread, and access to the operands of instructions.

use std::fs::{self, File};
use std::mem::offset_of;
use std::ops::Range;
use std::path::Path;

use iced_x86::{Instruction, OpKind, Register};
use nix::libc::{user_fpregs_struct, user_regs_struct};
use rustc_hash::FxHashMap;

use super::flags::Flags;
use super::imports::{LibraryFunction, find_library_functions};
use super::memory::Memory;
use super::value::{IterationRange, Obstacle, Value};
use crate::process::memory_regions::MemoryRegion;

// Indexes in `Registers`: the general-purpose registers, four words for each YMM register, and the allocator's state.
pub const RAX: usize = 0;
pub const RDX: usize = 2;
pub const RSP: usize = 4;
const RSI: usize = 6;
const RDI: usize = 7;
const FIRST_VECTOR_WORD: usize = 16;
const HEAP_END: usize = 80;

pub type Vector = [Value; 4];
pub type Registers = [Value; HEAP_END + 1];

/// The addresses that the emulated allocator hands out. It never reuses one.
const HEAP: Range<u64> = 1 << 44..1 << 46;
const HEAP_ALIGNMENT: u64 = 16;
/// The most bytes that one library call may process.
const MAX_BLOCK_SIZE: u64 = 4096;

pub struct Machine {
    pub instruction_pointer: u64,
    pub registers: Registers,
    pub flags: Flags,
    pub memory: Memory,
    pub range: IterationRange,
    pub library_functions: FxHashMap<u64, LibraryFunction>,
    thread_pointer: u64,
    /// False if a resource limit could make an allocation fail.
    can_allocate: bool,
    /// The descriptors among stdout and stderr that are regular files, to which a write wakes no thread.
    output_descriptors: Vec<u64>,
}

impl Machine {
    /// `directory` is that of the stopped thread in `/proc`.
    pub fn load_thread(directory: &Path, state: &user_regs_struct, regions: Vec<MemoryRegion>) -> Option<Self> {
        let file = File::open(directory.join("mem")).ok()?;
        let low_registers = [state.rax, state.rcx, state.rdx, state.rbx, state.rsp, state.rbp, state.rsi, state.rdi];
        let high_registers = [state.r8, state.r9, state.r10, state.r11, state.r12, state.r13, state.r14, state.r15];
        let mut registers = [Value::UNKNOWN; HEAP_END + 1];
        for (register, word) in registers.iter_mut().zip(low_registers.into_iter().chain(high_registers)) {
            *register = word.into();
        }
        registers[HEAP_END] = HEAP.start.into();
        let limits = fs::read_to_string(directory.join("limits")).ok()?;
        let mut memory_limits = limits.lines().filter(|line| line.contains("address space") || line.contains("data"));
        let is_file = |descriptor: &u64| directory.join(format!("fd/{descriptor}")).is_file();
        Some(Self {
            output_descriptors: [1, 2].into_iter().filter(is_file).collect(),
            instruction_pointer: state.rip,
            registers,
            flags: Flags::Register(state.eflags.into()),
            range: IterationRange { last: 0 },
            library_functions: find_library_functions(directory, &file).unwrap_or_default(),
            thread_pointer: state.fs_base,
            can_allocate: memory_limits.all(|line| !line.contains(|character: char| character.is_ascii_digit()))
                && regions
                    .iter()
                    .all(|region| region.addresses.end <= HEAP.start || region.addresses.start >= HEAP.end),
            memory: Memory::new(file, regions),
        })
    }

    /// Sets the low lanes of the vector registers from `saved_state`, which has the layout of FXSAVE.
    pub fn load_vectors(&mut self, saved_state: &[u8]) {
        let lanes = saved_state.as_chunks().0.iter().skip(offset_of!(user_fpregs_struct, xmm_space) / 16);
        for (vector, lane) in self.get_vectors().iter_mut().zip(lanes.copied().map(u128::from_le_bytes)) {
            [vector[0], vector[1]] = [lane as u64, (lane >> 64) as u64].map(Value::from);
        }
    }

    /// The total size of the emulated allocations, freed or not.
    pub fn count_allocated_bytes(&self) -> Option<u64> {
        self.registers[HEAP_END].get_constant().filter(|end| HEAP.contains(end)).map(|end| end - HEAP.start)
    }

    pub fn read_register(&mut self, register: Register) -> Value {
        if !register.is_gpr() {
            return Value::UNKNOWN;
        }
        let word = self.registers[register.full_register().number()];
        self.range.extract_field(word, get_bit_offset(register), 8 * register.size() as u32)
    }

    pub fn write_register(&mut self, register: Register, value: Value) -> Result<(), Obstacle> {
        if !register.is_gpr() {
            return Err(Obstacle::UnsupportedEffect);
        }
        let (word, bit_count) = (&mut self.registers[register.full_register().number()], 8 * register.size() as u32);
        *word = match bit_count {
            32 | 64 => self.range.truncate_value(value, bit_count),
            _ => self.range.insert_field(*word, get_bit_offset(register), bit_count, value),
        };
        Ok(())
    }

    /// YMM0 to YMM15.
    pub fn get_vectors(&mut self) -> &mut [Vector] {
        self.registers[FIRST_VECTOR_WORD..HEAP_END].as_chunks_mut().0
    }

    pub fn compute_address(&mut self, instruction: &Instruction) -> Value {
        let displacement = Value::from(instruction.memory_displacement64());
        let get_term = |register: Register| match register {
            // The decoder includes RIP in the displacement.
            Register::None | Register::RIP => 0.into(),
            _ if register.is_gpr64() => self.registers[register.number()],
            _ => Value::UNKNOWN,
        };
        let segment_base = match instruction.segment_prefix() {
            Register::FS => self.thread_pointer.into(),
            Register::GS => Value::UNKNOWN,
            _ => 0.into(),
        };
        let index = get_term(instruction.memory_index()) << instruction.memory_index_scale().ilog2();
        segment_base + get_term(instruction.memory_base()) + index + displacement
    }

    /// An immediate is extended to 64 bits as the instruction specifies; any other operand is extended with zeros.
    pub fn read_operand(&mut self, instruction: &Instruction, index: u32) -> Value {
        match instruction.op_kind(index) {
            OpKind::Register => self.read_register(instruction.op_register(index)),
            OpKind::Memory => {
                let address = self.compute_address(instruction);
                self.load_value(address, instruction.memory_size().size().min(8) as u64)
            }
            OpKind::NearBranch64 => instruction.near_branch64().into(),
            _ => instruction.try_immediate(index).ok().into(),
        }
    }

    pub fn write_operand(&mut self, instruction: &Instruction, index: u32, value: Value) -> Result<(), Obstacle> {
        if instruction.op_kind(index) == OpKind::Register {
            return self.write_register(instruction.op_register(index), value);
        }
        let address = self.compute_address(instruction);
        self.store_value(address, instruction.memory_size().size().min(8) as u64, value)
    }

    pub fn load_value(&mut self, address: Value, size: u64) -> Value {
        self.memory.load_value(address, size, &mut self.range)
    }

    pub fn store_value(&mut self, address: Value, size: u64, value: Value) -> Result<(), Obstacle> {
        self.memory.store_value(address, size, value, &mut self.range)
    }

    pub fn push_value(&mut self, value: Value) -> Result<(), Obstacle> {
        self.registers[RSP] = self.registers[RSP] - 8.into();
        self.store_value(self.registers[RSP], 8, value)
    }

    pub fn pop_value(&mut self) -> Value {
        let value = self.load_value(self.registers[RSP], 8);
        self.registers[RSP] = self.registers[RSP] + 8.into();
        value
    }

    pub fn jump_to(&mut self, target: Value) -> Result<(), Obstacle> {
        self.instruction_pointer = target.get_constant().ok_or(Obstacle::UnknownValue)?;
        Ok(())
    }

    /// Executes `function`, which has just been called, and returns from it.
    pub fn execute_library_function(&mut self, function: LibraryFunction) -> Result<(), Obstacle> {
        let [first, second, third] = [RDI, RSI, RDX].map(|index| self.registers[index]);
        self.registers[RAX] = match function {
            LibraryFunction::Malloc => self.allocate_block(first)?,
            LibraryFunction::Calloc => {
                let block = self.allocate_block(first * second)?;
                self.fill_block(block, first * second, 0.into())?
            }
            LibraryFunction::Realloc => {
                // Beyond the old size, this copies bytes that the program may not read. Beyond those, all is unknown.
                let block = self.allocate_block(second)?;
                self.copy_block(block, first, second.base.min(MAX_BLOCK_SIZE / 16).into())?
            }
            LibraryFunction::Free => Value::UNKNOWN,
            LibraryFunction::Memmove => self.copy_block(first, second, third)?,
            LibraryFunction::Memset => self.fill_block(first, third, second)?,
            LibraryFunction::Memcmp => self.compare_blocks(first, second, third).into(),
            LibraryFunction::Write => {
                let descriptor = self.range.truncate_value(first, 32).get_constant();
                descriptor.filter(|it| self.output_descriptors.contains(it)).ok_or(Obstacle::UnsupportedEffect)?;
                third
            }
        };
        let return_address = self.pop_value();
        self.jump_to(return_address)
    }

    fn allocate_block(&mut self, size: Value) -> Result<Value, Obstacle> {
        let size = size.get_constant().filter(|&size| self.can_allocate && size < HEAP.start);
        let size = size.ok_or(Obstacle::UnsupportedEffect)?.max(1).next_multiple_of(HEAP_ALIGNMENT);
        let block = self.registers[HEAP_END];
        self.registers[HEAP_END] = block + size.into();
        Ok(block)
    }

    fn copy_block(&mut self, target: Value, source: Value, size: Value) -> Result<Value, Obstacle> {
        let chunks = split_block(size)?;
        let values: Vec<_> = chunks.clone().map(|(offset, size)| self.load_value(source + offset, size)).collect();
        for ((offset, size), value) in chunks.zip(values) {
            self.store_value(target + offset, size, value)?;
        }
        Ok(target)
    }

    /// Sets each byte to the low byte of `pattern`.
    pub fn fill_block(&mut self, target: Value, size: Value, pattern: Value) -> Result<Value, Obstacle> {
        let word = (pattern & 0xff.into()) * (u64::MAX / 0xff).into();
        split_block(size)?.try_for_each(|(offset, size)| self.store_value(target + offset, size, word))?;
        Ok(target)
    }

    fn compare_blocks(&mut self, left: Value, right: Value, size: Value) -> Option<u64> {
        for (offset, size) in split_block(size).ok()? {
            let [left, right] = [left, right].map(|block| self.load_value(block + offset, size).get_constant());
            let order = left?.swap_bytes().cmp(&right?.swap_bytes());
            if order.is_ne() {
                return Some((order as i64).cast_unsigned());
            }
        }
        Some(0)
    }
}

fn get_bit_offset(register: Register) -> u32 {
    if matches!(register, Register::AH | Register::CH | Register::DH | Register::BH) { 8 } else { 0 }
}

/// The offset and the size of each word of a block.
fn split_block(size: Value) -> Result<impl Iterator<Item = (Value, u64)> + Clone, Obstacle> {
    let size = size.get_constant().filter(|&size| size <= MAX_BLOCK_SIZE).ok_or(Obstacle::UnknownValue)?;
    Ok((0..size).step_by(8).map(move |offset| (offset.into(), (size - offset).min(8))))
}
