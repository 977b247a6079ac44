//! Digests that identify runs and cache entries.

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

/// Hashes the JSON form of `key`, which is the same on every platform and compiler version.
///
/// # Panics
/// If `key` has no JSON form, such as a `Path` that is not UTF-8.
pub fn compute_digest(key: impl Serialize) -> String {
    format!("{:016x}", compute_hash(key))
}

/// [`compute_digest`] as a number.
pub fn compute_hash(key: impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(&key).expect("a digest key is serializable"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digest_is_pinned() {
        #[derive(Serialize)]
        struct Key {
            features: [&'static str; 2],
            timeout: Option<u64>,
        }
        assert_eq!(compute_digest(Key { features: ["std", "é"], timeout: None }), "c5fa33bff455bed3");
    }

    #[test]
    fn digest_depends_on_field_boundaries() {
        assert_ne!(compute_digest(("ab", "c")), compute_digest(("a", "bc")));
    }
}
