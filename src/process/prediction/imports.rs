//! Finds the functions of the C library that the emulator models by their specification.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use nix::libc;
use object::{Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum LibraryFunction {
    Malloc,
    Calloc,
    Realloc,
    Free,
    #[strum(serialize = "memmove", serialize = "memcpy")]
    Memmove,
    Memset,
    #[strum(serialize = "memcmp", serialize = "bcmp")]
    Memcmp,
    Write,
}

/// Maps addresses in a process to the functions that its executable imports. `directory` is in `/proc`.
pub fn find_library_functions(directory: &Path, memory: &File) -> Option<FxHashMap<u64, LibraryFunction>> {
    // SAFETY: the kernel refuses writes to a running executable.
    let bytes = unsafe { memmap2::Mmap::map(&File::open(directory.join("exe")).ok()?) }.ok()?;
    let executable = object::read::elf::ElfFile64::<object::LittleEndian>::parse(&*bytes).ok()?;
    let auxiliary_vector = fs::read(directory.join("auxv")).ok()?;
    let words: Vec<_> = auxiliary_vector.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let [_, entry] = words.as_chunks().0.iter().find(|[key, _]| *key == libc::AT_ENTRY)?;
    let (load_bias, symbols) = (entry.wrapping_sub(executable.entry()), executable.dynamic_symbol_table()?);
    let functions = executable.dynamic_relocations()?.filter_map(|(offset, relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let function = symbols.symbol_by_index(index).ok()?.name().ok()?.parse().ok()?;
        let mut address = [0; 8];
        memory.read_exact_at(&mut address, load_bias.wrapping_add(offset)).ok()?;
        Some((u64::from_le_bytes(address), function))
    });
    Some(functions.collect())
}
