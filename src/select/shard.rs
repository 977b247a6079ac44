//! `--shard K/N`: the subset of the mutants that one machine tests.

use crate::model::mutant::Mutant;
use crate::model::options::Shard;

/// Assigns mutants round-robin. Adjacent mutants have similar costs, so the shards do too.
pub fn take_shard(mutants: Vec<Mutant>, shard: Shard) -> Vec<Mutant> {
    mutants.into_iter().skip(shard.index - 1).step_by(shard.count).collect()
}
