//! The emulator's view of a stopped process's memory. The process itself is never written to.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustc_hash::FxHashMap;

use super::value::{IterationRange, Obstacle, Value, create_low_mask};
use crate::process::memory_regions::MemoryRegion;

const PAGE_SIZE: u64 = 4096;
const WORD_SIZE: u64 = 8;

/// The word at `address + k * stride` in iteration `k`. `address` is aligned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub address: u64,
    pub stride: u64,
}

struct Access {
    address: Value,
    size: u64,
    is_store: bool,
}

impl Access {
    /// Contains every byte that is accessed in `range`.
    fn get_extent(&self, range: &IterationRange) -> Option<Range<u64>> {
        let distance = self.address.step.cast_signed().checked_mul(range.last.try_into().ok()?)?;
        let (first, last) = (self.address.base, self.address.base.checked_add_signed(distance)?);
        Some(first.min(last)..first.max(last).checked_add(self.size)?)
    }
}

pub struct Memory {
    file: File,
    regions: Vec<MemoryRegion>,
    /// `None` for a page whose contents are unknown.
    pages: FxHashMap<u64, Option<Box<[u8]>>>,
    /// What skipped iterations have overwritten in `pages`.
    unknown_extents: Vec<Range<u64>>,
    /// By address. These take precedence over `pages` and `unknown_extents`.
    committed_words: FxHashMap<u64, Value>,
    /// The stores since the last commit.
    pub pending_words: FxHashMap<Location, Value>,
    /// By address and size: what each iteration is assumed to find at an address with a stride, such as the last
    /// element of a growing vector. The previous iteration has to store it.
    pub carried_values: FxHashMap<(Value, u64), Value>,
    accesses: Vec<Access>,
}

impl Memory {
    /// `file` is the process's `mem` file.
    pub fn new(file: File, regions: Vec<MemoryRegion>) -> Self {
        Self {
            file,
            regions,
            pages: FxHashMap::default(),
            unknown_extents: Vec::new(),
            committed_words: FxHashMap::default(),
            pending_words: FxHashMap::default(),
            carried_values: FxHashMap::default(),
            accesses: Vec::new(),
        }
    }

    /// Up to `max_size` bytes from `address` on, as far as they are read-only.
    pub fn read_code(&mut self, address: u64, max_size: usize) -> Vec<u8> {
        let region = self.regions.iter().find(|region| region.addresses.contains(&address) && !region.is_writable);
        let end = region.map_or(address, |region| region.addresses.end);
        let get_byte = |address| Some(self.get_page(address)?[(address % PAGE_SIZE) as usize]);
        (address..end).take(max_size).map_while(get_byte).collect()
    }

    /// Loads `size` bytes, at most a word, and extends them with zeros.
    pub fn load_value(&mut self, address: Value, size: u64, range: &mut IterationRange) -> Value {
        if address.unknown != 0 {
            return range.truncate_value(Value::UNKNOWN, 8 * size as u32);
        }
        if address.step != 0 {
            self.assume_carried_value(address, size, range);
        }
        self.load_without_assumption(address, size, range)
    }

    /// Unless this iteration has stored to these bytes, assumes that they are the same as in the first iteration.
    fn assume_carried_value(&mut self, address: Value, size: u64, range: &mut IterationRange) {
        let get_bytes = |address: Value, size| address.base..address.base.saturating_add(size);
        let mut stores = self.accesses.iter().filter(|access| access.is_store && access.address.step == address.step);
        if stores.any(|store| overlaps(&get_bytes(store.address, store.size), &get_bytes(address, size))) {
            return;
        }
        let first_value = read_fields(address, size, range, |location| self.get_committed_word(location.address));
        let value = *self.carried_values.entry((address, size)).or_insert(first_value);
        if value.unknown & create_low_mask(8 * size as u32) != create_low_mask(8 * size as u32) {
            self.store_value(address, size, value, range).expect("the address is known");
        }
    }

    /// `address` must be known.
    pub fn load_without_assumption(&mut self, address: Value, size: u64, range: &mut IterationRange) -> Value {
        self.accesses.push(Access { address, size, is_store: false });
        read_fields(address, size, range, |location| self.get_word(location))
    }

    pub fn store_value(
        &mut self,
        address: Value,
        size: u64,
        value: Value,
        range: &mut IterationRange,
    ) -> Result<(), Obstacle> {
        if address.unknown != 0 {
            return Err(Obstacle::UnknownValue);
        }
        self.accesses.push(Access { address, size, is_store: true });
        for (location, word_offset, value_offset, bit_count) in split_access(address, size) {
            let field = range.extract_field(value, value_offset, bit_count);
            let old_word = if bit_count == 64 { field } else { self.get_word(location) };
            self.pending_words.insert(location, range.insert_field(old_word, word_offset, bit_count, field));
        }
        Ok(())
    }

    /// A location with a stride is known only from a store in the same iteration.
    fn get_word(&mut self, location: Location) -> Value {
        match self.pending_words.get(&location) {
            Some(&value) => value,
            None if location.stride == 0 => self.get_committed_word(location.address),
            None => Value::UNKNOWN,
        }
    }

    pub fn get_committed_word(&mut self, address: u64) -> Value {
        if let Some(&value) = self.committed_words.get(&address) {
            return value;
        }
        let is_known = !self.unknown_extents.iter().any(|extent| overlaps_word(extent, address));
        let page = if is_known { self.get_page(address) } else { None };
        let bytes = page.and_then(|page| page[(address % PAGE_SIZE) as usize..].first_chunk());
        let value = bytes.copied().map(u64::from_le_bytes).into();
        self.committed_words.insert(address, value);
        value
    }

    fn get_page(&mut self, address: u64) -> Option<&[u8]> {
        let start = address - address % PAGE_SIZE;
        let read_page = || {
            self.regions.iter().find(|region| region.addresses.contains(&start) && !region.is_volatile)?;
            let mut bytes = vec![0; PAGE_SIZE as usize];
            self.file.read_exact_at(&mut bytes, start).ok().map(|()| bytes.into())
        };
        self.pages.entry(start).or_insert_with(read_page).as_deref()
    }

    /// No pending word may have a stride or a step.
    pub fn commit_stores(&mut self) {
        self.committed_words.extend(self.pending_words.drain().map(|(location, value)| (location.address, value)));
        self.accesses.clear();
    }

    pub fn discard_stores(&mut self) {
        self.pending_words.clear();
        self.accesses.clear();
    }

    /// The extents of the pending stores that have a stride. `None` if one of them could alias an access with
    /// another stride, which `get_word` takes to be a different location.
    pub fn list_strided_extents(&self, range: &IterationRange) -> Option<Vec<Range<u64>>> {
        let mut extents: Vec<(u64, Range<u64>)> = Vec::new();
        for store in self.accesses.iter().filter(|access| access.is_store && access.address.step != 0) {
            let (stride, extent) = (store.address.step, store.get_extent(range)?);
            match extents.iter_mut().find(|(other_stride, other)| *other_stride == stride && overlaps(other, &extent)) {
                Some((_, other)) => *other = other.start.min(extent.start)..other.end.max(extent.end),
                None => extents.push((stride, extent)),
            }
        }
        for access in &self.accesses {
            let own = access.get_extent(range)?;
            if extents.iter().any(|(stride, extent)| *stride != access.address.step && overlaps(extent, &own)) {
                return None;
            }
        }
        Some(extents.into_iter().map(|(_, extent)| extent).collect())
    }

    /// Makes the committed and the pending words in `extent` unknown.
    pub fn forget_extent(&mut self, extent: Range<u64>) {
        self.committed_words.retain(|&address, _| !overlaps_word(&extent, address));
        self.pending_words.retain(|location, _| !overlaps_word(&extent, location.address));
        self.unknown_extents.push(extent);
    }
}

fn read_fields(
    address: Value,
    size: u64,
    range: &mut IterationRange,
    mut get_word: impl FnMut(Location) -> Value,
) -> Value {
    split_access(address, size).fold(0.into(), |value, (location, word_offset, value_offset, bit_count)| {
        let field = range.extract_field(get_word(location), word_offset, bit_count);
        if value_offset == 0 { field } else { range.insert_field(value, value_offset, bit_count, field) }
    })
}

fn overlaps(left: &Range<u64>, right: &Range<u64>) -> bool {
    left.start < right.end && right.start < left.end
}

fn overlaps_word(extent: &Range<u64>, address: u64) -> bool {
    overlaps(extent, &(address..address.saturating_add(WORD_SIZE)))
}

/// For each word that an access touches: its location, the bit offsets in it and in the value, and the bit count.
fn split_access(address: Value, size: u64) -> impl Iterator<Item = (Location, u32, u32, u32)> {
    let first = Location { address: address.base - address.base % WORD_SIZE, stride: address.step };
    let second = Location { address: first.address.wrapping_add(WORD_SIZE), ..first };
    let (offset, bit_count) = (8 * (address.base % WORD_SIZE) as u32, 8 * size as u32);
    let first_count = bit_count.min(64 - offset);
    let parts = [(first, offset, 0, first_count), (second, 0, first_count, bit_count - first_count)];
    parts.into_iter().filter(|&(.., bit_count)| bit_count > 0)
}
