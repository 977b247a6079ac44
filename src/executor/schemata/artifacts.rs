//! What the schemata build leaves for the workers that run its tests.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;
use typed_index_collections::TiVec;

use super::binaries::BinaryCommand;
use super::dependencies::CodeUnitMap;
use super::relocate::Relocation;
use super::statics::StaticTable;
use super::units::ExpandedUnit;
use crate::model::indexes::{BinaryIndex, MutantIndex, UnitIndex};
use crate::sandbox::Listing;
use crate::workspace::Workspace;

pub struct SchemataArtifacts<'a> {
    pub binaries: TiVec<BinaryIndex, BinaryCommand<'a>>,
    pub units: TiVec<UnitIndex, ExpandedUnit>,
    pub relocation: Relocation,
    /// The user's tree, with what the build generated in it.
    pub listing: Arc<Listing>,
    pub switch_count: u32,
    pub mark_count: usize,
    pub code_units: CodeUnitMap,
    /// Only of mutants that are tested through their switch.
    pub switches: HashMap<MutantIndex, u32>,
    /// The inverse of `switches`.
    pub mutants: HashMap<u32, MutantIndex>,
}

impl SchemataArtifacts<'_> {
    /// Statics matter only between the tests of one process, so an indivisible binary's are not listed.
    pub fn get_static_table(&self, binary: BinaryIndex, workspace: &Workspace) -> Result<&StaticTable> {
        let binary = &self.binaries[binary];
        if let Some(table) = binary.static_table.get() {
            return Ok(table);
        }
        let targets = workspace.members.iter().flat_map(|member| &member.targets);
        let table = if binary.info.is_divisible {
            let crate_names: HashSet<_> = targets.map(|target| target.name.replace('-', "_")).collect();
            StaticTable::read_binary(Utf8Path::new(&binary.command.program), &crate_names)?
        } else {
            StaticTable::Unknown
        };
        Ok(binary.static_table.get_or_init(|| table))
    }
}
