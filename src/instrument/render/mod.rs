//! Renders the instrumented text of every file.

mod switches;
mod variants;

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use typed_index_collections::TiVec;

use self::switches::SwitchRenderer;
use self::variants::Variants;
use super::compile_time::SymbolSet;
use super::edits::SourceMap;
use super::entry_marks::EntryMarks;
use super::entry_points::wrap_entry_points;
use super::schemata::Schemata;
use super::site::FileIndex;

/// What is needed to attribute the compiler's errors in rendered text.
#[derive(Clone, Default)]
pub struct Rendering {
    pub source_maps: TiVec<FileIndex, SourceMap>,
    pub deferred_symbols: SymbolSet,
}

/// The returned map has no entry for a file that is unchanged.
pub fn render_schemata(schemata: &Schemata<'_>, marks: &EntryMarks) -> (BTreeMap<Utf8PathBuf, String>, Rendering) {
    let variants = Variants::new(schemata);
    let (mut texts, mut source_maps) = (BTreeMap::new(), TiVec::new());
    for (index, file) in schemata.files.iter_enumerated() {
        let text = &file.source.text;
        let shared_edits = variants.create_shared_edits(index);
        let (mut edits, mut copied_ranges) = SwitchRenderer::new(schemata, file, shared_edits).render_switches();
        copied_ranges.extend(variants.render_variants(index, &mut edits));
        wrap_entry_points(file, &mut edits);
        marks.render_marks(index.into(), file.source, file.get_runtime_path(), &mut edits);

        // Copies have to fit on one line. Their originals are moved to the same line, so that a test that observes
        // such a line number fails in the baseline, where it cannot be mistaken for a kill.
        copied_ranges.sort_by_key(|bytes| (bytes.start, std::cmp::Reverse(bytes.end)));
        copied_ranges.dedup_by(|inner, outer| inner.start < outer.end);
        copied_ranges.iter().for_each(|bytes| edits.collapse_lines(text, bytes));

        let (output, source_map) = (!edits.is_empty()).then(|| edits.apply_to(text, &(0..text.len()))).unzip();
        texts.extend(output.map(|output| (file.source.path.clone(), output)));
        source_maps.push(source_map.unwrap_or_default());
    }
    (texts, Rendering { source_maps, deferred_symbols: variants.deferred_symbols })
}
