//! The checks that instrumented code makes at each switch.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::channel::Channel;
use crate::expansion::flag_unwrapped_hit;
use crate::protocol::*;

static ACTIVE_SWITCH: AtomicU32 = AtomicU32::new(OFF);
/// Zero sends every call down the slow path: before the first call, while recording or tracing, and for a
/// higher-order mutant. Otherwise all ones.
static FAST_PATH_MASK: AtomicU32 = AtomicU32::new(0);

/// Counts a hit of the site whose switches are `first..first + count`. Returns the offset of the active one,
/// or else [`OFF`] or [`RECORDING`].
#[inline(never)]
pub extern "C" fn site(first: u32, count: u32) -> u32 {
    if is_known_inactive(first, count) {
        return OFF;
    }
    enter_site(first, count)
}

/// Counts a hit of a site that has one switch. Returns whether it is active.
#[inline(never)]
pub extern "C" fn on(switch: u32) -> bool {
    is_active_or_recording(switch) && enter_site(switch, 1) == 0
}

/// Records that the function with this entry mark was called, with or without an active switch.
#[inline(never)]
pub extern "C" fn enter_function(mark: u32) {
    if let Some(channel) = Channel::get_instance() {
        channel.record_entry(mark);
    }
}

/// Whether `switch` is active. Counts no hit.
#[inline(never)]
pub extern "C" fn active(switch: u32) -> bool {
    Channel::get_instance().is_some_and(|channel| channel.get_active_switch() == switch)
}

/// Adds `bits` to the observed values of `switch`, while recording or while it is active.
#[inline(never)]
pub extern "C" fn see(switch: u32, bits: u8) {
    if is_active_or_recording(switch) {
        if let Some(channel) = Channel::get_instance() {
            channel.add_observed_values(switch, bits);
        }
    }
}

/// Records the value of a condition, and returns it.
#[inline(never)]
pub extern "C" fn truth(first: u32, count: u32, value: bool) -> bool {
    if FAST_PATH_MASK.load(Relaxed) == 0 {
        (first..first + count).for_each(|switch| see(switch, if value { TRUE } else { FALSE }));
    }
    value
}

/// Whether `&&` (or else `||`) evaluates its right operand.
#[inline(never)]
pub extern "C" fn goes_on(switch: u32, is_and: bool, left: bool) -> bool {
    let offset = if is_known_inactive(switch, 1) { OFF } else { enter_site(switch, 1) };
    if offset == RECORDING && left != is_and {
        see(switch, SHORT_CIRCUIT);
    }
    (left == is_and) != (offset == 0)
}

/// The exclusive end of a range that is used as an index.
#[inline(never)]
pub extern "C" fn index_end(switch: u32, is_inclusive: bool, end: usize) -> usize {
    end.saturating_add(usize::from(is_inclusive != on(switch)))
}

#[inline(always)]
pub(crate) fn is_known_inactive(first: u32, count: u32) -> bool {
    ACTIVE_SWITCH.load(Relaxed).wrapping_sub(first) & FAST_PATH_MASK.load(Relaxed) >= count
}

#[inline(always)]
fn is_active_or_recording(switch: u32) -> bool {
    (ACTIVE_SWITCH.load(Relaxed) ^ switch) & FAST_PATH_MASK.load(Relaxed) == 0
}

/// The slow path of [`site`].
#[inline(never)]
pub(crate) extern "C" fn enter_site(first: u32, count: u32) -> u32 {
    let channel = Channel::get_instance();
    let active_switch = channel.map_or(OFF, Channel::get_active_switch);
    if let (Some(channel), RECORDING) = (channel, active_switch) {
        (first..first + count).for_each(|switch| channel.record_hit(switch));
        flag_unwrapped_hit(channel);
        return RECORDING;
    }
    if let (Some(channel), HIGHER_ORDER) = (channel, active_switch) {
        return (0..count).find(|offset| channel.has_hits(first + offset)).unwrap_or(OFF);
    }
    if FAST_PATH_MASK.load(Relaxed) == 0 {
        if let Some(channel) = channel.filter(|channel| channel.is_tracing()) {
            (first..first + count).for_each(|switch| channel.record_hit(switch));
        } else {
            ACTIVE_SWITCH.store(active_switch, Relaxed);
            FAST_PATH_MASK.store(u32::MAX, Relaxed);
        }
    }
    match (channel, active_switch.wrapping_sub(first)) {
        (Some(channel), offset) if offset < count => {
            channel.count_active_hit();
            offset
        }
        _ => OFF,
    }
}
