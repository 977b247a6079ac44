//! A worker's side of the memory that it shares with its tests. `runtime/channel.rs` is the other side.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use fixedbitset::FixedBitSet;

use super::memory_map::SharedWords;
use super::statics::StaticTable;
use crate::model::operands::{OperandPair, OperandValue};
use crate::model::statics::StaticChanges;
use crate::model::verdict::ObservedValues;
use crate::process::CommandSpec;
use crate::protocol::*;

#[derive(Clone, Copy)]
pub enum SwitchMode<'a> {
    Off,
    Recording,
    On(u32),
    HigherOrder(&'a [u32]),
    /// As `On`, but every switch counts its hits.
    Traced(u32),
}

#[derive(Clone, Copy)]
pub struct Hit {
    pub switch: u32,
    pub hit_count: u32,
    pub observed: ObservedValues,
}

/// For each run, call [`Self::connect_command`], optionally [`Self::watch_statics`], run the job, and read the results.
pub struct Channel {
    path: Utf8PathBuf,
    file: File,
    words: SharedWords,
    /// The index of the first word after the switches.
    entries_start: usize,
    /// The index of the first word after the entry marks.
    log_start: usize,
    /// The index of the first word after the operand log.
    statics_start: usize,
}

pub fn get_channel_directory(work_directory: &Utf8Path) -> Utf8PathBuf {
    work_directory.join("channels")
}

impl Channel {
    /// Creates the channel of a supervisor's jobs. The runtime must have been compiled with `channel_directory`.
    pub fn new(channel_directory: &Utf8Path, supervisor_id: u32, switch_count: u32, mark_count: usize) -> Result<Self> {
        let path = channel_directory.join(format!("{supervisor_id:08x}"));
        let entries_start = HEADER_WORDS + 2 * switch_count as usize;
        let log_start = entries_start + mark_count.div_ceil(32);
        let statics_start = log_start + LOG_ENTRY_WORDS * LOG_CAPACITY;
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        let file = file.with_context(|| format!("cannot create {path}"))?;
        let words = extend_and_map(&file, statics_start).with_context(|| format!("cannot write {path}"))?;
        Ok(Self { path, file, words, entries_start, log_start, statics_start })
    }

    /// Leaves the other switches as they are, if `mode` is `Off` or `On`.
    pub fn connect_command(&self, command: &mut CommandSpec, mode: SwitchMode<'_>) {
        command.set_env(CHANNEL_VARIABLE.trim_end_matches('\0'), self.path.as_str());
        command.counter_file = Some(self.path.clone());
        let (active_switch, stale_words) = match mode {
            SwitchMode::Off => (OFF, &[][..]),
            SwitchMode::Recording => (RECORDING, self.get_switches().as_flattened()),
            SwitchMode::HigherOrder(_) => (HIGHER_ORDER, self.get_switches().as_flattened()),
            SwitchMode::Traced(switch) => (switch, self.get_switches().as_flattened()),
            SwitchMode::On(switch) => (switch, &self.get_switches()[switch as usize][..]),
        };
        stale_words.iter().chain(&self.words[..HEADER_WORDS]).for_each(|word| word.store(0, Relaxed));
        self.words[self.entries_start..self.log_start].iter().for_each(|word| word.store(0, Relaxed));
        self.words[ENTRIES_START_WORD].store(self.entries_start as u32, Relaxed);
        self.words[ACTIVE_WORD].store(active_switch, Relaxed);
        if let SwitchMode::HigherOrder(switches) = mode {
            switches.iter().for_each(|&switch| self.get_switches()[switch as usize][0].store(1, Relaxed));
        }
        self.words[LOG_START_WORD].store(self.log_start as u32, Relaxed);
        self.words[TRACE_WORD].store(matches!(mode, SwitchMode::Traced(_)).into(), Relaxed);
    }

    /// Has the command that was just connected compare its statics. `table` is that of its binary.
    pub fn watch_statics(&mut self, table: &StaticTable) -> Result<()> {
        let StaticTable::Listed { fingerprint, statics } = table else { return Ok(()) };
        let missing_count = (self.statics_start + STATIC_ENTRY_WORDS * statics.len()).saturating_sub(self.words.len());
        if missing_count > 0 {
            self.words =
                extend_and_map(&self.file, missing_count).with_context(|| format!("cannot write {}", self.path))?;
        }
        let entries = statics.iter().flat_map(|watched| [watched.offset.cast_unsigned(), watched.size, 0, 0]);
        self.words[self.statics_start..].iter().zip(entries).for_each(|(word, value)| word.store(value, Relaxed));
        self.words[STATICS_START_WORD].store(self.statics_start.try_into()?, Relaxed);
        self.words[STATICS_COUNT_WORD].store(statics.len().try_into()?, Relaxed);
        self.words[STATICS_FINGERPRINT_WORD].store(*fingerprint, Relaxed);
        self.words[STATICS_STATE_WORD].store(STATICS_REQUESTED, Relaxed);
        Ok(())
    }

    /// `table` is the one that was passed to [`Self::watch_statics`]. Bit indexes are indexes in it.
    pub fn read_static_changes(&self, table: &StaticTable) -> StaticChanges {
        match table {
            StaticTable::Listed { statics, .. } if self.words[STATICS_STATE_WORD].load(Relaxed) == STATICS_COMPARED => {
                let [mut workspace, mut dependencies] = [(); 2].map(|()| FixedBitSet::with_capacity(statics.len()));
                let entries = self.words[self.statics_start..].as_chunks::<STATIC_ENTRY_WORDS>().0;
                for (index, (watched, [_, _, low, high])) in statics.iter().zip(entries).enumerate() {
                    let changes = if watched.is_in_workspace { &mut workspace } else { &mut dependencies };
                    changes.set(index, low.load(Relaxed) | high.load(Relaxed) != 0);
                }
                StaticChanges::Observed { workspace, dependencies }
            }
            StaticTable::NotInstrumented => StaticChanges::NotInstrumented,
            _ => StaticChanges::Unknown,
        }
    }

    /// Fails if any process, of any worker, ran instrumented code without a channel, and so without its mutant.
    /// Costs one `stat`.
    pub fn check_connections(&self) -> Result<()> {
        ensure!(
            !self.path.with_file_name(CONNECTION_FAILURE_MARKER).exists(),
            "the tests ran instrumented code in a process that could not find the active mutant, such as one \
             started by a service manager; use `--engine rebuild`"
        );
        Ok(())
    }

    /// Makes the compiler that was just connected exit once its macros have returned what has this digest.
    pub fn set_expected_digest(&self, digest: Option<u64>) {
        let digest = digest.unwrap_or(0);
        self.words[EXPECTED_DIGEST_WORD].store(digest as u32, Relaxed);
        self.words[EXPECTED_DIGEST_WORD + 1].store((digest >> 32) as u32, Relaxed);
    }

    /// `None` if no wrapped entry point ran.
    pub fn get_expansion_digest(&self) -> Option<u64> {
        let [low, high] = [DIGEST_WORD, DIGEST_WORD + 1].map(|index| u64::from(self.words[index].load(Relaxed)));
        Some(low | high << 32).filter(|&digest| digest != 0)
    }

    pub fn get_expansion_flags(&self) -> u32 {
        self.words[EXPANSION_FLAGS_WORD].load(Relaxed)
    }

    pub fn get_path(&self) -> &Utf8Path {
        &self.path
    }

    pub fn get_active_hit_count(&self) -> u32 {
        self.words[ACTIVE_HITS_WORD].load(Relaxed)
    }

    pub fn get_observed_values(&self, switch: u32) -> ObservedValues {
        ObservedValues::from_bits_truncate(self.get_switches()[switch as usize][1].load(Relaxed) as u8)
    }

    pub fn read_hits(&self) -> Vec<Hit> {
        let counts = (0..).zip(self.get_switches()).map(|(switch, [count, _])| (switch, count.load(Relaxed)));
        counts
            .filter(|&(_, hit_count)| hit_count > 0)
            .map(|(switch, hit_count)| Hit { switch, hit_count, observed: self.get_observed_values(switch) })
            .collect()
    }

    /// For each logged evaluation of a binary operator: the switches of its site, and its operands.
    pub fn read_operands(&self) -> impl Iterator<Item = (Range<u32>, OperandPair)> {
        let entries = self.words[self.log_start..self.statics_start].as_chunks::<LOG_ENTRY_WORDS>().0;
        entries.iter().take(self.words[LOG_COUNT_WORD].load(Relaxed) as usize).map(|entry| {
            let words = entry.each_ref().map(|word| word.load(Relaxed));
            let decode_operand = |index: usize| {
                OperandValue::decode_bits(words[index], u64::from(words[index + 1]) | u64::from(words[index + 2]) << 32)
            };
            (words[0]..words[0].saturating_add(words[1]), [2, 5].map(decode_operand))
        })
    }

    /// The entry marks that were hit.
    pub fn read_entries(&self) -> FixedBitSet {
        let words = self.words[self.entries_start..self.log_start].iter().map(|word| word.load(Relaxed));
        let hit_words = words.enumerate().filter(|&(_, word)| word != 0);
        hit_words
            .flat_map(|(index, word)| (0..32).filter(move |bit| word >> bit & 1 == 1).map(move |bit| 32 * index + bit))
            .collect()
    }

    fn get_switches(&self) -> &[[AtomicU32; 2]] {
        self.words[HEADER_WORDS..self.entries_start].as_chunks().0
    }
}

/// Writes the zeros, since on a full disk an access to a hole in a mapped file raises SIGBUS.
fn extend_and_map(mut file: &File, word_count: usize) -> std::io::Result<SharedWords> {
    file.write_all(&vec![0; size_of::<u32>() * word_count])?;
    SharedWords::map_file(file)
}
