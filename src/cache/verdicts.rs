//! The format of the verdict cache. It holds no path, and each digest and each list of digests only once.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::model::reuse::{DigestList, VerdictRecord, VerdictRecords};

/// Increment it when a digest covers other code than before, or a record has another meaning.
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct CacheFile {
    format: u32,
    digests: Vec<u64>,
    /// Of indexes into `digests`.
    lists: Vec<Vec<usize>>,
    records: BTreeMap<String, VerdictRecord<usize>>,
}

/// Returns no records if `content` is invalid, or of another format.
pub fn decode_records(content: &[u8]) -> VerdictRecords {
    let decode_file = || -> Option<VerdictRecords> {
        let file = serde_json::from_slice::<CacheFile>(content).ok().filter(|it| it.format == FORMAT)?;
        let resolve_list = |list: &Vec<usize>| -> Option<DigestList> {
            list.iter().map(|&index| file.digests.get(index).copied()).collect()
        };
        let lists: Vec<DigestList> = file.lists.iter().map(resolve_list).collect::<Option<_>>()?;
        let resolve_record = |(id, record): (String, VerdictRecord<usize>)| {
            Some((id, Arc::new(record.convert_lists(|&index| lists.get(index).cloned())?)))
        };
        file.records.into_iter().map(resolve_record).collect()
    };
    decode_file().unwrap_or_default()
}

pub fn encode_records(records: &VerdictRecords) -> Vec<u8> {
    let (mut digests, mut digest_indexes) = (Vec::new(), HashMap::new());
    let (mut lists, mut list_indexes) = (Vec::new(), HashMap::new());
    // Nearly all records share one long list, which is then hashed only once.
    let mut indexes_by_address = HashMap::new();
    let mut intern_list = |list: &DigestList| {
        Some(*indexes_by_address.entry(Arc::as_ptr(list)).or_insert_with(|| {
            let indexes = list.iter().map(|&digest| intern_value(&mut digests, &mut digest_indexes, digest));
            intern_value(&mut lists, &mut list_indexes, Vec::from_iter(indexes))
        }))
    };
    let records =
        records.iter().filter_map(|(id, it)| Some((id.clone(), it.convert_lists(&mut intern_list)?))).collect();
    serde_json::to_vec(&CacheFile { format: FORMAT, digests, lists, records }).expect("every key is a string")
}

fn intern_value<T: Clone + Eq + Hash>(values: &mut Vec<T>, indexes: &mut HashMap<T, usize>, value: T) -> usize {
    *indexes.entry(value).or_insert_with_key(|value| {
        values.push(value.clone());
        values.len() - 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::reuse::RunRecord;
    use crate::model::verdict::{Engine, Outcome};

    #[test]
    fn records_round_trip_and_an_invalid_file_has_none() {
        let record = Arc::new(VerdictRecord {
            patch: u64::MAX,
            outcome: Outcome::Killed,
            engine: Engine::Switch,
            reason: None,
            killed_by: Some("prüft".into()),
            output: None,
            runs: vec![RunRecord { tests: [9, 7].into(), units: [].into(), observed: 3 }],
            baseline: [7, 9].into(),
            has_side_effects: true,
        });
        let records = VerdictRecords::from([("a".into(), record.clone()), ("b".into(), record)]);
        let text = String::from_utf8(encode_records(&records)).unwrap();
        assert_eq!(decode_records(text.as_bytes()), records);
        for invalid in ["", &text[..20], &text.replace("\"format\":1", "\"format\":0"), &text.replace("[9,7]", "[9]")] {
            assert!(decode_records(invalid.as_bytes()).is_empty(), "{invalid}");
        }
    }
}
