//! Compares the emulator with the processor.

use std::arch::naked_asm;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions};

use super::instructions::execute_instruction;
use super::machine::{Machine, RAX, RDX};
use super::value::Value;
use crate::process::memory_regions::MemoryRegion;

/// Returns RAX and RDX.
type Snippet = unsafe extern "C" fn(u64, u64) -> u128;

/// Each snippet starts with its first argument in RAX and RDI, its second in RCX and RSI, and zero in RDX.
macro_rules! list_snippets {
    ($($text:expr),* $(,)?) => {
        [$({
            #[unsafe(naked)]
            unsafe extern "C" fn run_snippet(_: u64, _: u64) -> u128 {
                naked_asm!("mov rax, rdi; mov rcx, rsi; xor edx, edx", $text, "ret")
            }
            ($text, run_snippet as Snippet)
        }),*]
    };
}

/// Collects the conditions in RDX. Neither `lea` nor `setcc` changes a flag.
macro_rules! add_conditions {
    ($text:literal $(, $condition:literal)*) => {
        concat!($text, $("; mov esi, 0; set", $condition, " sil; lea rdx, [rsi + 2 * rdx]"),*)
    };
}

macro_rules! add_all_conditions {
    ($text:literal) => {
        add_conditions!($text, "o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "l", "ge", "le", "g")
    };
}

fn generate_argument(random: &mut fastrand::Rng, is_linear: bool) -> Value {
    let boundary = [0, 1 << 7, 1 << 8, 1 << 31, 1 << 32, 1 << 63, random.u64(..)][random.usize(..7)];
    let step = if is_linear { [0, 1, u64::MAX, 8, 1 << 32][random.usize(..5)] } else { 0 };
    Value { base: boundary.wrapping_add(random.u64(..7)).wrapping_sub(3), step, unknown: 0 }
}

/// With constant arguments the result must be known. With linear ones, what is known must hold throughout the range.
fn assert_snippets_agree(snippets: &[(&str, Snippet)]) {
    let addresses = 0..u64::MAX;
    let regions = vec![MemoryRegion { addresses, is_writable: false, is_shared: false, is_volatile: false }];
    // SAFETY: the structure holds only integers.
    let state = nix::libc::user_regs_struct { rsp: 1 << 40, ..unsafe { std::mem::zeroed() } };
    let mut machine = Machine::load_thread(Path::new("/proc/self"), &state, regions).unwrap();
    let (initial_registers, random) = (machine.registers, &mut fastrand::Rng::with_seed(3));
    for &(text, snippet) in snippets {
        let code = machine.memory.read_code(snippet as usize as u64, 512);
        let decoder = Decoder::new(64, &code, DecoderOptions::NONE).into_iter();
        let instructions: Vec<_> = decoder.take_while(|it| it.mnemonic() != iced_x86::Mnemonic::Ret).collect();
        for is_linear in (0..600).map(|round| round % 2 == 1) {
            let [first, second] = [(); 2].map(|()| generate_argument(random, is_linear));
            (machine.registers, machine.range.last) = (initial_registers, u64::MAX);
            (machine.registers[7], machine.registers[6]) = (first, second);
            machine.memory.discard_stores();
            instructions.iter().for_each(|instruction| execute_instruction(&mut machine, instruction).expect(text));
            for iteration in [0, random.u64(..=machine.range.last), machine.range.last] {
                // SAFETY: a snippet changes only caller-saved registers and the red zone.
                let expected =
                    unsafe { snippet(first.evaluate_at(iteration).base, second.evaluate_at(iteration).base) };
                for (index, expected) in [(RAX, expected as u64), (RDX, (expected >> 64) as u64)] {
                    let actual = machine.registers[index].evaluate_at(iteration);
                    let is_equal =
                        (actual.base ^ expected) & !actual.unknown == 0 && (is_linear || actual.unknown == 0);
                    assert!(is_equal, "{text}: {first:x?}, {second:x?} at {iteration}: {actual:x?}, not {expected:x}");
                }
            }
        }
    }
}

#[test]
fn arithmetic_and_flags_agree_with_the_processor() {
    assert_snippets_agree(&list_snippets![
        add_all_conditions!("add rax, rcx"),
        add_all_conditions!("add eax, -2"),
        add_all_conditions!("sub eax, ecx"),
        add_all_conditions!("sub ah, cl"),
        add_all_conditions!("cmp rax, rcx"),
        add_all_conditions!("cmp ax, -1"),
        add_all_conditions!("cmp rcx, rax; sbb rax, 1"),
        add_all_conditions!("cmp rcx, rax; sbb eax, eax"),
        add_all_conditions!("add rcx, rax; adc eax, esi"),
        add_all_conditions!("neg rax"),
        add_all_conditions!("and eax, ecx"),
        add_all_conditions!("test rax, rax"),
        add_all_conditions!("test al, 7"),
        add_all_conditions!("or rax, rcx"),
        add_all_conditions!("xor al, cl"),
        add_all_conditions!("xadd rax, rcx; xchg rax, rcx"),
        add_all_conditions!("cmpxchg esi, edi"),
        add_conditions!("inc eax", "o", "e", "s"),
        add_conditions!("dec rax", "o", "e", "s"),
        add_conditions!("imul rax, rcx", "o", "b"),
        add_conditions!("imul eax, ecx, -24", "o"),
        add_conditions!("mul rcx; mov rax, rdx; mov edx, 0", "o"),
        add_conditions!("mul ecx", "o"),
        add_conditions!("bt eax, ecx", "b"),
        add_conditions!("shr rax, 3", "e", "s"),
        add_conditions!("sar eax, 3", "e", "s"),
        add_conditions!("shl eax, 1", "e", "s"),
        add_conditions!("popcnt rax, rcx", "e"),
        add_conditions!("or rcx, 64; bsr rax, rcx", "e"),
        "or ecx, 64; bsf eax, ecx",
        "or rcx, 256; tzcnt rax, rcx",
        "or rcx, 1; div rcx",
        "or ecx, 1; div ecx",
        "and rcx, -4; or rcx, 2; cqo; idiv rcx",
        "and ecx, -4; or ecx, 2; cdq; idiv ecx",
        "shl rax, cl; shr esi, cl; mov rdx, rsi",
        "sar rax, cl; rol esi, cl; mov rdx, rsi",
        "ror rax, cl; rol si, 8; mov rdx, rsi",
        "shld rax, rsi, cl; shrd edi, esi, cl; mov rdx, rdi",
        "not eax; bswap ecx; mov rdx, rcx",
        "cmp rax, rcx; cmovb eax, ecx; cmovl rdx, rdi",
    ]);
}

#[test]
fn moves_agree_with_the_processor() {
    assert_snippets_agree(&list_snippets![
        "movsx rax, cl; movzx edx, di",
        "movsxd rdx, ecx; cdqe",
        "mov ah, cl; lea edx, [rdi + 8 * rsi - 5]",
        "push rax; push -3; pop rax; pop rdx",
        "mov [rsp - 16], rax; mov [rsp - 8], rcx; mov [rsp - 10], ecx; mov rax, [rsp - 13]; mov edx, [rsp - 4]",
        "mov [rsp - 8], rax; add dword ptr [rsp - 4], ecx; mov byte ptr [rsp - 8], 1; mov rax, [rsp - 8]",
        "movq xmm0, rax; movd xmm1, ecx; movups [rsp - 17], xmm0; mov rdx, [rsp - 12]; movq rax, xmm1",
        "movd xmm0, eax; punpcklbw xmm0, xmm0; pshuflw xmm0, xmm0, 0x1b; pshufd xmm0, xmm0, 0x61; movq rax, xmm0",
        "movq xmm0, rax; pcmpeqd xmm1, xmm1; pxor xmm0, xmm1; movq rax, xmm0",
        "movq xmm0, rax; movq xmm1, rcx; movaps xmm2, xmm0; pcmpeqb xmm0, xmm1; pmovmskb eax, xmm0; \
         pcmpgtb xmm2, xmm1; pxor xmm1, xmm1; por xmm1, xmm2; pand xmm1, xmm2; pmovmskb edx, xmm1",
    ]);
    if is_x86_feature_detected!("avx2") {
        assert_snippets_agree(&list_snippets![
            "vmovd xmm0, eax; vpbroadcastb ymm0, xmm0; vmovq xmm1, rcx; vmovdqu [rsp - 32], ymm0; \
             vpcmpeqb ymm2, ymm1, [rsp - 32]; vpmovmskb eax, ymm2; vpcmpgtb ymm2, ymm0, ymm1; vpmovmskb edx, ymm2",
            "vmovd xmm0, eax; vpbroadcastb ymm0, xmm0; movq xmm0, rcx; vpmovmskb eax, ymm0; vzeroupper; \
             vpmovmskb edx, ymm0",
        ]);
    }
}
