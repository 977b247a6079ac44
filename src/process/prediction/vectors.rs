//! The SSE and AVX instructions that copy memory, search for bytes and probe hash tables.

use iced_x86::{EncodingKind, Instruction, Mnemonic, OpKind};

use super::machine::{Machine, Vector};
use super::value::{Obstacle, Value};

const LANE_SIZE: usize = 16;

type Bytes = [u8; 32];

/// `None` if the instruction is not modelled, or needs constant operands and has others. It then has no effect.
pub fn execute_vector_instruction(machine: &mut Machine, instruction: &Instruction) -> Option<Result<(), Obstacle>> {
    use Mnemonic::*;
    let has_mmx_operand = (0..instruction.op_count()).any(|index| instruction.op_register(index).is_mm());
    if has_mmx_operand || !matches!(instruction.encoding(), EncodingKind::Legacy | EncodingKind::VEX) {
        return None;
    }
    let last = instruction.op_count().saturating_sub(1);
    let is_self_operation = last > 0 && instruction.op_register(last - 1) == instruction.op_register(last);
    let result = match instruction.mnemonic() {
        Vzeroupper => {
            machine.get_vectors().iter_mut().for_each(|vector| vector[2..].fill(0.into()));
            return Some(Ok(()));
        }
        Movups | Movaps | Movdqu | Movdqa | Movupd | Movapd | Vmovups | Vmovaps | Vmovdqu | Vmovdqa => {
            read_vector(machine, instruction, 1)
        }
        mnemonic @ (Movq | Vmovq | Movd | Vmovd) => {
            let [word, ..] = read_vector(machine, instruction, 1);
            let bit_count = if matches!(mnemonic, Movd | Vmovd) { 32 } else { 64 };
            [machine.range.truncate_value(word, bit_count), 0.into(), 0.into(), 0.into()]
        }
        Xorps | Pxor | Vxorps | Vpxor if is_self_operation => [0.into(); 4],
        Pcmpeqd | Vpcmpeqd if is_self_operation => [u64::MAX.into(); 4],
        _ => {
            let bytes = compute_bytes(machine, instruction, last)?;
            std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]).into())
        }
    };
    Some(write_vector(machine, instruction, result))
}

/// `last` is the index of the last operand.
fn compute_bytes(machine: &mut Machine, instruction: &Instruction, last: u32) -> Option<Bytes> {
    use Mnemonic::*;
    let mut read_bytes = |index| {
        let mut bytes: Bytes = [0; 32];
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(read_vector(machine, instruction, index)) {
            *chunk = word.get_constant()?.to_le_bytes();
        }
        Some(bytes)
    };
    let mut combine_operands = |combine: fn(&Bytes, &Bytes, usize) -> u8| {
        let (left, right) = (read_bytes(last - 1)?, read_bytes(last)?);
        Some(std::array::from_fn(|index| combine(&left, &right, index)))
    };
    match instruction.mnemonic() {
        Pand | Vpand => combine_operands(|left, right, index| left[index] & right[index]),
        Pxor | Vpxor | Xorps | Vxorps => combine_operands(|left, right, index| left[index] ^ right[index]),
        Por | Vpor => combine_operands(|left, right, index| left[index] | right[index]),
        Pcmpeqb | Vpcmpeqb => combine_operands(|left, right, index| u8::from(left[index] == right[index]) * u8::MAX),
        Pcmpgtb | Vpcmpgtb => combine_operands(|left, right, index| {
            u8::from(left[index].cast_signed() > right[index].cast_signed()) * u8::MAX
        }),
        Punpcklbw => combine_operands(|left, right, index| [left, right][index % 2][index / 2]),
        Vpbroadcastb => Some([read_bytes(1)?[0]; 32]),
        mnemonic @ (Pshufd | Pshuflw) => {
            let (source, size) = (read_bytes(1)?, if mnemonic == Pshufd { 4 } else { 2 });
            let select_element = |element| usize::from(instruction.immediate8() >> (2 * element)) % 4;
            Some(std::array::from_fn(|index| match index / size {
                element @ ..4 => source[select_element(element) * size + index % size],
                _ => source[index],
            }))
        }
        Pmovmskb | Vpmovmskb => {
            let mask = read_bytes(1)?.iter().rev().fold(0, |mask, byte| mask << 1 | u64::from(byte >> 7));
            Some(std::array::from_fn(|index| mask.unbounded_shr(8 * index as u32) as u8))
        }
        _ => None,
    }
}

/// Extends the operand with zeros.
fn read_vector(machine: &mut Machine, instruction: &Instruction, index: u32) -> Vector {
    let (register, size) = (instruction.op_register(index), instruction.memory_size().size());
    std::array::from_fn(|word_index| match instruction.op_kind(index) {
        _ if register.is_vector_register() && 8 * word_index < register.size() => {
            machine.get_vectors()[register.number()][word_index]
        }
        _ if word_index == 0 => machine.read_operand(instruction, index),
        OpKind::Memory if 8 * word_index < size => {
            let address = machine.compute_address(instruction) + Value::from(8 * word_index as u64);
            machine.load_value(address, 8)
        }
        _ => 0.into(),
    })
}

fn write_vector(machine: &mut Machine, instruction: &Instruction, mut words: Vector) -> Result<(), Obstacle> {
    let register = instruction.op0_register();
    if register.is_vector_register() {
        let target = &mut machine.get_vectors()[register.number()];
        if register.size() == LANE_SIZE {
            // AVX clears the high lane, and SSE preserves it.
            let is_avx = instruction.encoding() == EncodingKind::VEX;
            [words[2], words[3]] = if is_avx { [0.into(); 2] } else { [target[2], target[3]] };
        }
        *target = words;
        return Ok(());
    }
    machine.write_operand(instruction, 0, words[0])?;
    let word_count = if instruction.op0_kind() == OpKind::Memory { instruction.memory_size().size() / 8 } else { 0 };
    for (index, word) in (0..).zip(words).take(word_count).skip(1) {
        let address = machine.compute_address(instruction) + Value::from(8 * index);
        machine.store_value(address, 8, word)?;
    }
    Ok(())
}
