//! The constants that the tool and the runtime share. Both are compiled with this file.
//!
//! A channel is a file of 32-bit words: the header, a hit count and observed values for each switch, one bit
//! for each entry mark, the operand log, and then the table of watched statics.

/// The active switch, [`OFF`], [`RECORDING`] or [`HIGHER_ORDER`].
pub const ACTIVE_WORD: usize = 0;
/// The active switch's hit count. It saturates at `u32::MAX`.
pub const ACTIVE_HITS_WORD: usize = 1;
/// One of the `STATICS_*` states, or zero if no statics are watched.
pub const STATICS_STATE_WORD: usize = 2;
/// The index of the table's first word.
pub const STATICS_START_WORD: usize = 3;
/// The number of entries in the table.
pub const STATICS_COUNT_WORD: usize = 4;
/// The offset of the runtime's `WATCHED_PROCESS_ID` from its `ANCHOR`, which identifies the table's binary.
pub const STATICS_FINGERPRINT_WORD: usize = 5;
/// The index of the operand log's first word, or zero if there is no log.
pub const LOG_START_WORD: usize = 6;
/// The number of entries that were appended to the log, including those for which it had no capacity.
pub const LOG_COUNT_WORD: usize = 7;
/// Not zero if every switch counts its hits although one is active.
pub const TRACE_WORD: usize = 8;
/// A set of the expansion flags below.
pub const EXPANSION_FLAGS_WORD: usize = 9;
/// Two words, low half first: a hash of all that the entry points of procedural macros have returned.
pub const DIGEST_WORD: usize = 10;
/// Two words: the digest at which the compiler exits, or zero.
pub const EXPECTED_DIGEST_WORD: usize = 12;
/// The index of the first word of the entry marks.
pub const ENTRIES_START_WORD: usize = 14;
pub const HEADER_WORDS: usize = 15;

/// In place of a switch: run the original code.
pub const OFF: u32 = u32::MAX;
/// In place of a switch: run the original code, and record coverage.
pub const RECORDING: u32 = u32::MAX - 1;
/// In place of a switch: each switch whose hit count is not zero is active.
pub const HIGHER_ORDER: u32 = u32::MAX - 2;
/// Recorded hit counts saturate here, so that threads in a hot loop only read the channel.
pub const MAX_RECORDED_HITS: u32 = 1 << 18;

/// The table is valid, and no process has claimed it.
pub const STATICS_REQUESTED: u32 = 1;
/// The entries hold the hashes at the start of the root test process.
pub const STATICS_CLAIMED: u32 = 2;
/// Each entry's hash is zero if and only if the value at exit was the value at start.
pub const STATICS_COMPARED: u32 = 3;
/// An entry is a signed offset from `ANCHOR`, a size in bytes, and the two halves of a hash.
pub const STATIC_ENTRY_WORDS: usize = 4;
/// The first entries stand for these, and have no offset or size.
pub const PROCESS_ATTRIBUTES: [&str; 2] = ["environment variables", "current directory"];

/// The digest reached the expected one.
pub const EXPANSIONS_UNCHANGED: u32 = 1;
/// A switch was recorded outside every wrapped entry point, so the digest is incomplete.
pub const UNWRAPPED_HIT: u32 = 2;
/// The input of an entry point contained a switch.
pub const INSTRUMENTED_INPUT: u32 = 4;

// The bits of `ObservedValues`.
pub const SAME: u8 = 1;
pub const DIFFERENT: u8 = 2;
pub const UNKNOWN: u8 = 4;
pub const TRUE: u8 = 8;
pub const FALSE: u8 = 16;
pub const SHORT_CIRCUIT: u8 = 32;

/// A log entry is a site's first switch, its number of switches, and for each operand a kind and two halves of a value.
pub const LOG_ENTRY_WORDS: usize = 8;
pub const LOG_CAPACITY: usize = 4096;
/// Only this many evaluations of each site are logged in one run.
pub const MAX_LOGGED_HITS: u32 = 8;
// The kinds of an operand in the log. Zero stands for a value that is not recorded.
pub const UNSIGNED_OPERAND: u32 = 1;
pub const SIGNED_OPERAND: u32 = 2;
pub const FLOAT_OPERAND: u32 = 3;
pub const BOOLEAN_OPERAND: u32 = 4;
pub const LENGTH_OPERAND: u32 = 5;

// The `operators` argument of `binary`, from the low bytes up: two ASCII bytes for the original operator and for
// each replacement, and then a description of any operand that is an integer literal with its own switch.
pub const RECORDED_SWAPS: u32 = 2;
pub const LITERAL_IS_LEFT: u64 = 1 << 48;
pub const LITERAL_IS_DECREMENTED: u64 = 1 << 49;
/// The bits from here on hold the offset of the literal's switch from the site's first switch, or zero.
pub const LITERAL_DISTANCE_SHIFT: u32 = 50;

/// Holds the path of the channel.
pub const CHANNEL_VARIABLE: &str = "CARGO_MUTATE_CHANNEL\0";
/// A runtime that cannot open its channel creates a directory of this name beside the channels.
pub const CONNECTION_FAILURE_MARKER: &str = "connection-failed";
/// A supervisor sets a resource limit of its jobs to this plus its process id, which names the channel. A process
/// inherits the limit whatever happens to its environment, session, parent and file descriptors.
pub const SUPERVISOR_ID_BASE: u32 = 1 << 30;
/// That limit on Unix: `RLIMIT_LOCKS`, which Linux does not enforce, or else `RLIMIT_CPU`, in seconds.
#[cfg(unix)]
pub const SUPERVISOR_ID_RESOURCE: i32 = if cfg!(target_os = "linux") { 10 } else { 0 };

/// Makes a test binary a fork server, whose standard input is a socket. Only a binary that has a fork server
/// contains this string.
pub const FORK_SERVER_VARIABLE: &str = "CARGO_MUTATE_FORK_SERVER\0";
// A fork request is a 16-bit length, entries, and a zero byte. An entry is one of these tags and a C string.
// The server sends its process id when it is ready, and so does each fork.
pub const ARGUMENT_TAG: u8 = b'a';
pub const VARIABLE_TAG: u8 = b'v';
pub const DIRECTORY_TAG: u8 = b'd';
