//! The semantics of the integer instructions that compilers emit. Any other result is unknown.

use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};

use super::flags::{ALL_FLAGS, CARRY, Flags, OVERFLOW, Operation, Operator, SIGN, ZERO};
use super::machine::{Machine, RAX, RDX};
use super::value::{Line, Obstacle, Value};
use super::vectors::execute_vector_instruction;

/// The instruction pointer must already be past `instruction`.
pub fn execute_instruction(machine: &mut Machine, instruction: &Instruction) -> Result<(), Obstacle> {
    use Mnemonic::*;
    let bit_count = get_bit_count(instruction, 0);
    let result = match instruction.mnemonic() {
        Nop | Endbr64 => return Ok(()),
        Mov | Movzx => machine.read_operand(instruction, 1),
        Movsx | Movsxd => {
            let source = machine.read_operand(instruction, 1);
            machine.range.interpret_integer(source, get_bit_count(instruction, 1), true).into()
        }
        Lea => machine.compute_address(instruction),
        Pop if bit_count == 64 => machine.pop_value(),
        Push if instruction.stack_pointer_increment() == -8 => {
            let value = machine.read_operand(instruction, 0);
            return machine.push_value(value);
        }
        Call | Jmp if instruction.op0_kind() == OpKind::NearBranch64 || bit_count == 64 => {
            let target = machine.read_operand(instruction, 0);
            if instruction.mnemonic() == Call {
                machine.push_value(instruction.next_ip().into())?;
            }
            return machine.jump_to(target);
        }
        Ret if instruction.op_count() == 0 => {
            let target = machine.pop_value();
            return machine.jump_to(target);
        }
        Cmp | Test => {
            compute_binary_result(machine, instruction);
            return Ok(());
        }
        Add | Adc | Sub | Sbb | And | Or | Xor => compute_binary_result(machine, instruction),
        Inc | Dec | Neg | Not => compute_unary_result(machine, instruction),
        Shl | Shr | Sar | Rol | Ror | Shld | Shrd => compute_shift_result(machine, instruction),
        Bsf | Bsr | Tzcnt | Popcnt => count_bits(machine, instruction),
        Imul if instruction.op_count() > 1 => {
            let [left, right] = [2, 1].map(|back| machine.read_operand(instruction, instruction.op_count() - back));
            let operator = Operator::Multiply { is_signed: true };
            apply_operation(machine, Operation { operator, left, right, bit_count }, CARRY | OVERFLOW)
        }
        Mul | Div | Idiv if bit_count >= 32 => return execute_wide_arithmetic(machine, instruction),
        Xchg | Xadd | Cmpxchg => return execute_exchange(machine, instruction),
        Bt if instruction.op0_kind() == OpKind::Register => {
            let [word, index] = [0, 1].map(|index| machine.read_operand(instruction, index));
            let index = (index & u64::from(bit_count - 1).into()).get_constant();
            let bit = index.map_or(Value::UNKNOWN, |index| machine.range.extract_field(word, index as u32, 1));
            machine.flags = Flags::Register(Value { unknown: bit.unknown | !CARRY, ..bit });
            return Ok(());
        }
        Cdqe => {
            let value = machine.range.interpret_integer(machine.registers[RAX], 32, true).into();
            return machine.write_register(Register::RAX, value);
        }
        Cdq | Cqo => {
            let bit_count = if instruction.mnemonic() == Cdq { 32 } else { 64 };
            let sign = machine.range.extract_field(machine.registers[RAX], bit_count - 1, 1);
            machine.registers[RDX] = machine.range.truncate_value(Value::from(0) - sign, bit_count);
            return Ok(());
        }
        Bswap => {
            let word = machine.read_operand(instruction, 0).get_constant();
            word.map(|word| word.swap_bytes() >> (64 - bit_count)).into()
        }
        _ if instruction.condition_code() != iced_x86::ConditionCode::None => {
            return execute_conditional(machine, instruction);
        }
        _ => {
            return execute_vector_instruction(machine, instruction)
                .unwrap_or_else(|| forget_outputs(machine, instruction));
        }
    };
    machine.write_operand(instruction, 0, result)
}

fn get_bit_count(instruction: &Instruction, index: u32) -> u32 {
    let is_register = instruction.op_kind(index) == OpKind::Register;
    8 * if is_register { instruction.op_register(index).size() } else { instruction.memory_size().size() } as u32
}

fn has_identical_operands(instruction: &Instruction) -> bool {
    instruction.op0_register() != Register::None && instruction.op0_register() == instruction.op1_register()
}

fn apply_operation(machine: &mut Machine, operation: Operation, defined: u64) -> Value {
    machine.flags = Flags::Result { operation, defined };
    operation.compute_result()
}

fn compute_binary_result(machine: &mut Machine, instruction: &Instruction) -> Value {
    use Mnemonic::*;
    let (mnemonic, bit_count) = (instruction.mnemonic(), get_bit_count(instruction, 0));
    let is_identical = has_identical_operands(instruction);
    let [left, right] = match mnemonic {
        Xor | Sub | Sbb if is_identical => [0.into(); 2],
        _ => [0, 1].map(|index| machine.read_operand(instruction, index)),
    };
    let carry =
        if matches!(mnemonic, Adc | Sbb) { machine.flags.get_flag(CARRY, &mut machine.range) } else { Some(false) };
    let left = if carry.is_some() { left } else { Value::UNKNOWN };
    let apply_operator =
        |machine, operator| apply_operation(machine, Operation { operator, left, right, bit_count }, ALL_FLAGS);
    let result = match mnemonic {
        Add | Adc => return apply_operator(machine, Operator::Add { carry: carry == Some(true) }),
        Sub | Sbb | Cmp => return apply_operator(machine, Operator::Subtract { borrow: carry == Some(true) }),
        _ if is_identical => left,
        And | Test => left & right,
        Or => left | right,
        _ => left ^ right,
    };
    machine.flags = Flags::describe_value(result, bit_count, ALL_FLAGS);
    result
}

fn compute_unary_result(machine: &mut Machine, instruction: &Instruction) -> Value {
    let (operand, subtract) = (machine.read_operand(instruction, 0), Operator::Subtract { borrow: false });
    let (operator, left, right, defined) = match instruction.mnemonic() {
        Mnemonic::Inc => (Operator::Add { carry: false }, operand, 1.into(), !CARRY),
        Mnemonic::Dec => (subtract, operand, 1.into(), !CARRY),
        Mnemonic::Neg => (subtract, 0.into(), operand, ALL_FLAGS),
        _ => return !operand,
    };
    apply_operation(machine, Operation { operator, left, right, bit_count: get_bit_count(instruction, 0) }, defined)
}

fn compute_shift_result(machine: &mut Machine, instruction: &Instruction) -> Value {
    let bit_count = get_bit_count(instruction, 0);
    let count_index = instruction.op_count() - 1;
    // The bits that are shifted in come from operand 1 of a double shift, and from operand 0 of a rotation.
    let [value, fill, count] = [0, count_index - 1, count_index].map(|index| machine.read_operand(instruction, index));
    let count = match (count & u64::from(bit_count.max(32) - 1).into()).get_constant() {
        Some(0) => return value,
        count => count.map(|count| count as u32).filter(|&count| count < bit_count),
    };
    machine.flags = Flags::UNKNOWN;
    let Some(count) = count else { return Value::UNKNOWN };
    let mut join_fields =
        |high: Value, low, count: u32| high << count | machine.range.extract_field(low, bit_count - count, 64);
    let result = match instruction.mnemonic() {
        Mnemonic::Rol | Mnemonic::Shld => return join_fields(value, fill, count),
        Mnemonic::Ror | Mnemonic::Shrd => return join_fields(fill, value, bit_count - count),
        Mnemonic::Shl => value << count,
        Mnemonic::Shr => machine.range.extract_field(value, count, 64),
        _ => {
            let line = machine.range.interpret_integer(value, bit_count, true);
            let line = line.filter(|line| line.step.trailing_zeros() >= count);
            line.map(|line| Line { base: line.base >> count, step: line.step >> count }).into()
        }
    };
    machine.flags = Flags::describe_value(result, bit_count, ZERO | SIGN);
    result
}

fn count_bits(machine: &mut Machine, instruction: &Instruction) -> Value {
    let (mnemonic, bit_count) = (instruction.mnemonic(), get_bit_count(instruction, 0));
    let [target, source] = [0, 1].map(|index| machine.read_operand(instruction, index));
    machine.flags = Flags::describe_value(source, bit_count, if mnemonic == Mnemonic::Tzcnt { 0 } else { ZERO });
    let count = match (mnemonic, source.get_constant()) {
        (_, None) => return Value::UNKNOWN,
        (Mnemonic::Bsf | Mnemonic::Bsr, Some(0)) => return target,
        (Mnemonic::Bsr, Some(word)) => word.ilog2(),
        (Mnemonic::Popcnt, Some(word)) => word.count_ones(),
        (_, Some(word)) => word.trailing_zeros().min(bit_count),
    };
    u64::from(count).into()
}

/// Multiplication and division, whose operands include RDX and RAX.
fn execute_wide_arithmetic(machine: &mut Machine, instruction: &Instruction) -> Result<(), Obstacle> {
    let (bit_count, right) = (get_bit_count(instruction, 0), machine.read_operand(instruction, 0));
    let [left, high] = [RAX, RDX].map(|index| machine.range.truncate_value(machine.registers[index], bit_count));
    let widen = |value: Value| value.get_constant().map(u128::from);
    let results: [Value; 2] = if instruction.mnemonic() == Mnemonic::Mul {
        let operation = Operation { operator: Operator::Multiply { is_signed: false }, left, right, bit_count };
        let high = widen(left).zip(widen(right)).map(|(left, right)| ((left * right) >> bit_count) as u64);
        [apply_operation(machine, operation, CARRY | OVERFLOW), high.into()]
    } else {
        machine.flags = Flags::UNKNOWN;
        let dividend = widen(high).zip(widen(left)).map(|(high, low)| high << bit_count | low);
        let is_signed = instruction.mnemonic() == Mnemonic::Idiv;
        let results = dividend
            .zip(right.get_constant())
            .and_then(|(left, right)| divide_integers(left, right, bit_count, is_signed));
        results.map_or([Value::UNKNOWN; 2], |results| results.map(Value::from))
    };
    [machine.registers[RAX], machine.registers[RDX]] = results.map(|it| machine.range.truncate_value(it, bit_count));
    Ok(())
}

/// The quotient and the remainder. `dividend` has twice `bit_count` bits. A division that traps fails the test.
fn divide_integers(dividend: u128, divisor: u64, bit_count: u32, is_signed: bool) -> Option<[u64; 2]> {
    if !is_signed {
        return Some([dividend.checked_div(divisor.into())?, dividend % u128::from(divisor)].map(|it| it as u64));
    }
    let extend_sign = |word: u128, bit_count: u32| (word << (128 - bit_count)).cast_signed() >> (128 - bit_count);
    let (dividend, divisor) = (extend_sign(dividend, 2 * bit_count), extend_sign(divisor.into(), bit_count));
    Some([dividend.checked_div(divisor)?, dividend % divisor].map(|it| it as u64))
}

/// No other thread runs, so the atomic forms need nothing more.
fn execute_exchange(machine: &mut Machine, instruction: &Instruction) -> Result<(), Obstacle> {
    let bit_count = get_bit_count(instruction, 0);
    let [target, source] = [0, 1].map(|index| machine.read_operand(instruction, index));
    if instruction.mnemonic() == Mnemonic::Cmpxchg {
        let (operator, left) = (Operator::Subtract { borrow: false }, machine.registers[RAX]);
        apply_operation(machine, Operation { operator, left, right: target, bit_count }, ALL_FLAGS);
        if machine.flags.get_flag(ZERO, &mut machine.range).ok_or(Obstacle::UnknownValue)? {
            return machine.write_operand(instruction, 0, source);
        }
        let accumulator = [Register::AL, Register::AX, Register::EAX, Register::RAX][bit_count.ilog2() as usize - 3];
        return machine.write_register(accumulator, target);
    }
    let sum = Operation { operator: Operator::Add { carry: false }, left: target, right: source, bit_count };
    let is_sum = instruction.mnemonic() == Mnemonic::Xadd;
    let result = if is_sum { apply_operation(machine, sum, ALL_FLAGS) } else { source };
    // The address of operand 0 may depend on operand 1.
    machine.write_operand(instruction, 0, result)?;
    if has_identical_operands(instruction) { Ok(()) } else { machine.write_operand(instruction, 1, target) }
}

fn execute_conditional(machine: &mut Machine, instruction: &Instruction) -> Result<(), Obstacle> {
    let is_true = machine.flags.evaluate_condition(instruction.condition_code(), &mut machine.range);
    if instruction.is_jcc_short_or_near() {
        let is_taken = is_true.ok_or(Obstacle::UnknownValue)?;
        return machine.jump_to(if is_taken { instruction.near_branch64() } else { instruction.next_ip() }.into());
    }
    let result = match (instruction.flow_control(), instruction.op_count()) {
        // SETcc and CMOVcc.
        (FlowControl::Next, 1) => Value::from(is_true.map(u64::from)) & 1.into(),
        (FlowControl::Next, 2) => is_true.map_or(Value::UNKNOWN, |it| machine.read_operand(instruction, it.into())),
        _ => return Err(Obstacle::UnsupportedEffect),
    };
    machine.write_operand(instruction, 0, result)
}

/// Makes everything that `instruction` may write unknown.
fn forget_outputs(machine: &mut Machine, instruction: &Instruction) -> Result<(), Obstacle> {
    use Mnemonic::{Btc, Btr, Bts, Wrfsbase};
    let is_write = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
    let has_unlisted_outputs = instruction.is_save_restore_instruction() || instruction.mnemonic() == Wrfsbase;
    if instruction.flow_control() != FlowControl::Next || has_unlisted_outputs {
        return Err(Obstacle::UnsupportedEffect);
    }
    let mut factory = InstructionInfoFactory::new();
    let info = factory.info(instruction);
    if info.used_memory().iter().any(|memory| is_write(memory.access())) {
        let size = instruction.memory_size().size() as u64;
        // A bit offset can select a byte outside the operand.
        let is_within_operand = !matches!(instruction.mnemonic(), Btc | Btr | Bts) && info.used_memory().len() == 1;
        if instruction.op0_kind() != OpKind::Memory || size == 0 || !is_within_operand {
            return Err(Obstacle::UnknownValue);
        }
        let address = machine.compute_address(instruction);
        machine.fill_block(address, size.into(), Value::UNKNOWN)?;
    }
    for register in info.used_registers().iter().filter(|used| is_write(used.access())).map(|used| used.register()) {
        if let Some(words) = machine.get_vectors().get_mut(register.number()).filter(|_| register.is_vector_register())
        {
            *words = [Value::UNKNOWN; 4];
        } else if register.is_gpr() {
            machine.write_register(register.full_register(), Value::UNKNOWN)?;
        }
    }
    if instruction.rflags_modified() != 0 {
        machine.flags = Flags::UNKNOWN;
    }
    Ok(())
}
