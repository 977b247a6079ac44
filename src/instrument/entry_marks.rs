//! Entry marks: a call at the start of a function, which records that a run has entered it. The verdict cache needs them.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;

use super::edits::{Edits, Fragment, Layer, Origin};
use crate::model::mutant::Source;

#[derive(Clone, Copy, Debug)]
pub struct EntryMark {
    /// Indexes the sources of the plan.
    pub source: usize,
    /// Of the opening brace of the function's body.
    pub brace_offset: usize,
}

#[derive(Clone, Default)]
pub struct EntryMarks {
    /// Sorted by source. A mark's number is its index.
    pub marks: Vec<EntryMark>,
    /// Their marks keep their numbers, but are not rendered.
    pub unmarked_sources: BTreeSet<Utf8PathBuf>,
}

impl EntryMarks {
    pub fn render_marks(&self, source_index: usize, source: &Source, runtime: &str, edits: &mut Edits) {
        let first_number = self.marks.partition_point(|mark| mark.source < source_index);
        let marks = (first_number..).zip(&self.marks[first_number..]).take_while(|(_, it)| it.source == source_index);
        for (number, mark) in marks.filter(|_| !self.unmarked_sources.contains(&source.path)) {
            // As a suffix of the brace, the call precedes all that is inserted at the start of the body.
            let call = Fragment::new(Origin::Unattributed, format!("{runtime}::enter_function({number});"));
            edits.wrap_range(
                &(mark.brace_offset..mark.brace_offset + 1),
                Layer::Declaration,
                Fragment::default(),
                call,
            );
        }
    }
}
