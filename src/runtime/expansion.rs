//! Hashes what the entry points of a procedural macro return. This code runs inside the compiler.

use core::fmt::{self, Debug, Write};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::channel::Channel;
use crate::protocol::*;

extern "C" {
    fn _exit(code: i32) -> !;
}

/// The number of entry points that are running.
static DEPTH: AtomicU32 = AtomicU32::new(0);

/// One call of an entry point. It holds no channel if no mutant is active and nothing is recorded.
pub struct Expansion(Option<Channel>);

pub fn begin_expansion(inputs: &[&dyn Debug]) -> Expansion {
    DEPTH.fetch_add(1, Relaxed);
    let channel = Channel::get_instance().filter(|it| it.0.len() >= HEADER_WORDS && it.get_active_switch() != OFF);
    if let Some(channel) = channel {
        // This makes a call that panics change the digest.
        extend_digest(channel, &());
        if channel.get_active_switch() == RECORDING && write!(RuntimeNameFinder, "{inputs:?}").is_err() {
            set_flag(channel, INSTRUMENTED_INPUT);
        }
    }
    Expansion(channel)
}

impl Expansion {
    /// Ends the compiler once every call of the baseline has been repeated with the same output.
    pub fn finish_with<T: Debug>(self, output: T) -> T {
        self.record_output(&output);
        output
    }

    fn record_output(&self, output: &dyn Debug) {
        let Some(channel) = self.0 else { return };
        if extend_digest(channel, output) == load_digest(channel, EXPECTED_DIGEST_WORD) {
            set_flag(channel, EXPANSIONS_UNCHANGED);
            // SAFETY: the call has no precondition.
            unsafe { _exit(0) }
        }
    }
}

impl Drop for Expansion {
    fn drop(&mut self) {
        DEPTH.fetch_sub(1, Relaxed);
    }
}

/// Called for each recorded hit.
pub(crate) fn flag_unwrapped_hit(channel: Channel) {
    if DEPTH.load(Relaxed) == 0 {
        set_flag(channel, UNWRAPPED_HIT);
    }
}

fn set_flag(channel: Channel, flag: u32) {
    if let Some(word) = channel.0.get(EXPANSION_FLAGS_WORD).filter(|word| word.load(Relaxed) & flag == 0) {
        word.fetch_or(flag, Relaxed);
    }
}

fn load_digest(channel: Channel, index: usize) -> u64 {
    u64::from(channel.0[index].load(Relaxed)) | u64::from(channel.0[index + 1].load(Relaxed)) << 32
}

/// The `Debug` form of a token stream has every token with its spacing, its span and the span's hygiene.
fn extend_digest(channel: Channel, value: &dyn Debug) -> u64 {
    let mut hasher = Hasher(load_digest(channel, DIGEST_WORD));
    let _ = write!(hasher, "{value:?}");
    channel.0[DIGEST_WORD].store(hasher.0 as u32, Relaxed);
    channel.0[DIGEST_WORD + 1].store((hasher.0 >> 32) as u32, Relaxed);
    hasher.0
}

struct Hasher(u64);

impl Write for Hasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            let product = (self.0 ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            self.0 = product ^ (product >> 29);
        }
        Ok(())
    }
}

/// Fails at the name of this crate, which every switch contains.
struct RuntimeNameFinder;

impl Write for RuntimeNameFinder {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text.contains("__mutate") { Err(fmt::Error) } else { Ok(()) }
    }
}
