//! Lists the writable statics of a test binary from its symbol table. `runtime/statics.rs` watches them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use camino::Utf8Path;
use fixedbitset::FixedBitSet;
use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol, SymbolKind};

use super::memory_map::map_binary;
use crate::model::statics::StaticChanges;
use crate::protocol::PROCESS_ATTRIBUTES;

const RUNTIME_CRATE: &str = "__mutate";
const ANCHOR_SYMBOL: &str = "__mutate::statics::ANCHOR";
const FINGERPRINT_SYMBOL: &str = "__mutate::statics::WATCHED_PROCESS_ID";
/// The harness changes the statics of these crates in every run.
const IGNORED_CRATES: [&str; 8] =
    ["std", "core", "alloc", "test", "std_detect", "panic_unwind", "compiler_builtins", RUNTIME_CRATE];
/// The sections that are writable after relocation and not thread-local, in ELF and Mach-O.
const WRITABLE_SECTIONS: [&str; 9] =
    [".data", ".bss", ".sdata", ".sbss", ".ldata", ".lbss", "__data", "__bss", "__common"];

pub enum StaticTable {
    /// The binary has no symbol table, or some of its statics are in a dynamic library.
    Unknown,
    /// The binary does not link the runtime, so it contains no instrumented code.
    NotInstrumented,
    /// `statics` starts with [`PROCESS_ATTRIBUTES`].
    Listed { fingerprint: u32, statics: Vec<WatchedStatic> },
}

pub struct WatchedStatic {
    pub name: String,
    /// From the runtime's anchor.
    pub offset: i32,
    pub size: u32,
    pub is_in_workspace: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    Workspace,
    Dependency,
    Ignored,
}

#[derive(Clone)]
struct Symbol {
    name: String,
    address: u64,
    size: u64,
    owner: Owner,
}

impl StaticTable {
    /// Call this once for each binary: relocated copies have the same table. `workspace_crates` holds the names of
    /// all the members' targets, tests included, with `_` for `-`.
    pub fn read_binary(binary: &Utf8Path, workspace_crates: &HashSet<String>) -> Result<Self> {
        let bytes = map_binary(binary).with_context(|| format!("cannot read {binary}"))?;
        let table = object::File::parse(&*bytes).ok().and_then(|file| Self::parse_file(&file, workspace_crates));
        Ok(table.unwrap_or(Self::Unknown))
    }

    fn parse_file(file: &object::File<'_>, workspace_crates: &HashSet<String>) -> Option<Self> {
        let symbols = list_symbols(file, workspace_crates)?;
        let find_address = |name| symbols.iter().find(|symbol| symbol.name == name).map(|symbol| symbol.address);
        let Some(anchor) = find_address(ANCHOR_SYMBOL) else {
            // Any Rust program has statics of `std`, unless local symbols were stripped.
            return symbols.iter().any(|symbol| symbol.name.starts_with("std::")).then_some(Self::NotInstrumented);
        };
        let fingerprint = find_address(FINGERPRINT_SYMBOL)?.wrapping_sub(anchor) as u32;
        let attributes = PROCESS_ATTRIBUTES.map(|name| Symbol {
            name: name.into(),
            address: anchor,
            size: 0,
            owner: Owner::Workspace,
        });
        let watched = attributes.into_iter().chain(symbols).filter(|symbol| symbol.owner != Owner::Ignored);
        let statics = watched.map(|Symbol { name, address, size, owner }| {
            let (offset, size) = (address.checked_signed_diff(anchor)?.try_into().ok()?, size.try_into().ok()?);
            Some(WatchedStatic { name, offset, size, is_in_workspace: owner == Owner::Workspace })
        });
        Some(Self::Listed { fingerprint, statics: statics.collect::<Option<_>>()? })
    }

    /// Removes the statics that are declared inside one of the test functions `tests`, since no other test can name them.
    pub fn remove_test_locals(&self, changes: &mut StaticChanges, crate_name: &str, tests: &[Arc<str>]) {
        let (Self::Listed { statics, .. }, StaticChanges::Observed { workspace, .. }) = (self, changes) else { return };
        for index in workspace.clone().ones() {
            workspace.set(index, !tests.iter().any(|test| is_declared_in_test(&statics[index].name, crate_name, test)));
        }
    }

    /// The names of the statics in `changes`, for the debug log.
    pub fn list_changed_names(&self, changes: &StaticChanges) -> Vec<&str> {
        let (Self::Listed { statics, .. }, StaticChanges::Observed { workspace, dependencies }) = (self, changes)
        else {
            return Vec::new();
        };
        FixedBitSet::union(workspace, dependencies).map(|index| statics[index].name.as_str()).collect()
    }
}

/// Covers the writable sections completely. Returns `None` if a dynamic library holds instrumented code.
fn list_symbols(file: &object::File<'_>, workspace_crates: &HashSet<String>) -> Option<Vec<Symbol>> {
    let is_writable =
        |section: &object::Section<'_, '_>| section.name().is_ok_and(|it| WRITABLE_SECTIONS.contains(&it));
    let sections: Vec<_> = file.sections().filter(is_writable).collect();
    let is_mach_o = file.format() == BinaryFormat::MachO;
    let (mut named, mut source_file) = (Vec::new(), "");
    for symbol in file.symbols() {
        if symbol.kind() == SymbolKind::File {
            source_file = symbol.name().unwrap_or_default();
        } else if symbol.is_undefined() {
            let name = demangle_symbol(symbol.name().ok()?).unwrap_or_default();
            if list_crate_names(&name).any(|name| name == RUNTIME_CRATE || workspace_crates.contains(name)) {
                return None;
            }
        } else if sections.iter().any(|section| symbol.section_index() == Some(section.index())) {
            let raw_name = symbol.name().ok()?;
            let raw_name = raw_name.strip_prefix('_').filter(|_| is_mach_o).unwrap_or(raw_name);
            let (owner, name) = match demangle_symbol(raw_name) {
                Some(path) => (classify_rust_path(&path, workspace_crates), path),
                None => (classify_c_name(raw_name, if symbol.is_local() { source_file } else { "" }), raw_name.into()),
            };
            // Mach-O records no sizes, so a symbol extends to the next one.
            let size = if is_mach_o { u64::MAX } else { symbol.size() };
            named.push(Symbol { name, address: symbol.address(), size, owner });
        }
    }
    named.retain(|symbol| symbol.size > 0);
    named.sort_by_key(|symbol| symbol.address);
    let ranges = sections.iter().map(|section| section.address()..section.address() + section.size());
    Some(ranges.flat_map(|range| cover_section(&named, range)).collect())
}

/// Adds a symbol for each range of `section` that `sorted_symbols` omit. Such bytes are padding, which never
/// changes, or anonymous data such as the array in `static mut X: &mut [u8] = &mut [0; 4]`.
fn cover_section(sorted_symbols: &[Symbol], section: Range<u64>) -> Vec<Symbol> {
    let create_gap = |address, end: u64| {
        let name = format!("anonymous data at {address:#x}");
        (address < end).then(|| Symbol { name, address, size: end - address, owner: Owner::Workspace })
    };
    let (mut symbols, mut end) = (Vec::new(), section.end);
    for symbol in sorted_symbols.iter().rev().filter(|symbol| section.contains(&symbol.address)) {
        let size = symbol.size.min(end - symbol.address);
        symbols.extend(create_gap(symbol.address + size, end));
        symbols.push(Symbol { size, ..symbol.clone() });
        end = symbol.address;
    }
    symbols.extend(create_gap(section.start, end));
    symbols
}

fn demangle_symbol(name: &str) -> Option<String> {
    rustc_demangle::try_demangle(name).ok().map(|path| format!("{path:#}"))
}

/// The first segment of each path in a demangled name: `a` and `core` in `<a::B as core::ops::Deref>::deref::LAZY`.
fn list_crate_names(name: &str) -> impl Iterator<Item = &str> {
    let paths = name.split(|character: char| !(character.is_alphanumeric() || "_:{}#".contains(character)));
    paths.filter_map(|path| Some(path.split_once("::")?.0)).filter(|name| !name.is_empty())
}

fn classify_rust_path(path: &str, workspace_crates: &HashSet<String>) -> Owner {
    // A member may have the name of an ignored crate, as `tests/test.rs` has.
    if list_crate_names(path).any(|name| workspace_crates.contains(name)) {
        Owner::Workspace
    } else if list_crate_names(path).all(|name| IGNORED_CRATES.contains(&name)) {
        Owner::Ignored
    } else {
        Owner::Dependency
    }
}

/// `test` is the path of a function from the root of `crate_name`. At a root, a test is often named after a module,
/// whose statics would have the same path.
fn is_declared_in_test(static_path: &str, crate_name: &str, test: &str) -> bool {
    let parent = static_path.rsplit_once("::").and_then(|(parent, _)| parent.split_once("::"));
    test.contains("::") && parent == Some((crate_name, test))
}

/// `source_file` is empty if the symbol table does not name it.
fn classify_c_name(name: &str, source_file: &str) -> Owner {
    // C reserves names that start with `_` for its implementation, and `@` marks a variable of a dynamic library.
    if name.starts_with('_') || name.contains('@') || source_file == "crtstuff.c" {
        Owner::Ignored
    } else if matches!(Utf8Path::new(source_file).extension(), Some("c" | "cc" | "cpp")) {
        Owner::Dependency
    } else {
        // It may be a `#[no_mangle]` static of any crate.
        Owner::Workspace
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_static_inside_a_nested_test_function_is_local() {
        assert!(is_declared_in_test("shop::tests::drops::COUNT", "shop", "tests::drops"));
        assert!(!is_declared_in_test("shop::tests::COUNT", "shop", "tests::drops"));
        assert!(!is_declared_in_test("shop::tests::drops::COUNT", "integration", "tests::drops"));
        assert!(!is_declared_in_test("shop::cart::COUNT", "shop", "cart"));
    }

    #[test]
    fn static_belongs_to_the_workspace_if_its_path_names_a_member() {
        let workspace_crates = HashSet::from(["shop".to_owned()]);
        for (path, expected) in [
            ("shop::cart::TOTAL", Owner::Workspace),
            ("<shop::TABLE as core::ops::deref::Deref>::deref::__stability::LAZY", Owner::Workspace),
            ("<alloc::vec::Vec<T> as shop::Priced>::price::{{closure}}::CACHE", Owner::Workspace),
            ("log::shop::STATE", Owner::Dependency),
            ("<log::Level as core::fmt::Debug>::fmt::{closure#0}::shop::STATE", Owner::Dependency),
            ("<std::io::Stdout as core::fmt::Debug>::fmt::STATE", Owner::Ignored),
            ("__mutate::channel::MAPPING", Owner::Ignored),
        ] {
            assert_eq!(classify_rust_path(path, &workspace_crates), expected, "{path}");
        }
    }
}
