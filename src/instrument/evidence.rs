//! Encodes the operators of a binary switch, so that the runtime can record which mutants change its result.

use std::collections::HashMap;

use super::schemata::{Schemata, SourceFile};
use super::site::{ByteRange, SiteIndex, SwitchForm};
use crate::model::mutant::{Change, MutationOperator};
use crate::protocol::{LITERAL_DISTANCE_SHIFT, LITERAL_IS_DECREMENTED, LITERAL_IS_LEFT, RECORDED_SWAPS};
use crate::schema::instrumentation::MutantState;

pub struct OperatorEncoder<'a> {
    schemata: &'a Schemata<'a>,
    text: &'a str,
    /// The inline literal mutants, by the range of the literal.
    literal_mutants: HashMap<ByteRange, usize>,
}

impl<'a> OperatorEncoder<'a> {
    pub fn new(schemata: &'a Schemata<'a>, file: &SourceFile<'a>) -> Self {
        let sites = file.sites.iter().copied();
        let literal_mutants = sites
            .filter(|&site| matches!(schemata.sites[site].get_form(), Some(SwitchForm::Value { .. })))
            .flat_map(|site| schemata.list_mutants(site, &MutantState::Inline))
            .filter(|&mutant| schemata.mutants[mutant].operator == MutationOperator::Literal)
            .map(|mutant| (schemata.get_site(mutant).site.bytes.clone(), mutant));
        Self { schemata, text: &file.source.text, literal_mutants: literal_mutants.collect() }
    }

    /// The encoding is defined in `runtime/protocol.rs`.
    pub fn encode_operators(&self, site: SiteIndex, operator: &ByteRange, mutants: &[usize]) -> u64 {
        let (schemata, first_switch) = (self.schemata, self.schemata.sites[site].first_switch);
        let encode_text = |operator: &str| operator.bytes().rev().fold(0, |bits, byte| bits << 8 | u64::from(byte));
        let replacements = mutants.iter().map(|&mutant| {
            match (&schemata.mutants[mutant].change, schemata.get_switch(mutant) - first_switch) {
                (Change::Operator(text), offset) if offset < RECORDED_SWAPS => encode_text(text) << (16 * (offset + 1)),
                _ => 0,
            }
        });
        let ByteRange { start, end } = schemata.sites[site].site.bytes;
        let left = start..self.text[..operator.start].trim_end().len();
        let right = end - self.text[operator.end..end].trim_start().len()..end;
        let literal = self
            .encode_literal(right, first_switch)
            .or_else(|| Some(self.encode_literal(left, first_switch)? | LITERAL_IS_LEFT));
        replacements.chain(literal).fold(encode_text(&self.text[operator.clone()]), |encoded, bits| encoded | bits)
    }

    fn encode_literal(&self, operand: ByteRange, first_switch: u32) -> Option<u64> {
        let mutant = *self.literal_mutants.get(&operand)?;
        let Change::Value(replacement) = &self.schemata.mutants[mutant].change else { return None };
        let parse_integer = |code| syn::parse_str::<syn::LitInt>(code).ok()?.base10_parse::<i128>().ok();
        let direction = match parse_integer(replacement)?.checked_sub(parse_integer(&self.text[operand])?)? {
            1 => 0,
            -1 => LITERAL_IS_DECREMENTED,
            _ => return None,
        };
        let distance = u64::from(self.schemata.get_switch(mutant).checked_sub(first_switch)?);
        Some(distance.checked_mul(1 << LITERAL_DISTANCE_SHIFT)? | direction)
    }
}
