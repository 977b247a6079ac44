//! What a diff run says about the change beside its findings. The terminal and `summary.md` share this text.

use std::collections::BTreeMap;

use crate::model::text::{format_code_span, format_count};
use crate::schema::report::{Entry, Origin, Report};

const MAX_LISTED_ITEMS: usize = 8;

/// A heading, with one line for each item. Both can contain code spans.
pub type Section = (String, Vec<String>);

pub fn list_sections(report: &Report) -> Vec<Section> {
    let exemptions = report.added_exemptions.iter();
    let exemptions =
        exemptions.map(|it| format!("{}: {}", format_code_span(&format!("{}:{}", it.file, it.line)), it.kind));
    let inherited = report.mutants.iter().filter(|entry| entry.tolerated);
    let sections = [
        (format!("The change adds {}", format_count(report.added_exemptions.len(), "exemption")), exemptions.collect()),
        (
            format!("No mutant was tested on {}", format_count(report.unmutated_changes.len(), "changed line")),
            format_unmutated_changes(report),
        ),
        (
            format!(
                "{} on the base too, in code that was only moved or renamed",
                format_count(report.summary.inherited, "survivor")
            ),
            inherited.map(|entry| format_code_span(&entry.format_name())).collect(),
        ),
    ];
    let truncate_items = |(heading, mut items): Section| {
        if items.len() > MAX_LISTED_ITEMS {
            let omitted_count = items.split_off(MAX_LISTED_ITEMS - 1).len();
            items.push(format!("and {omitted_count} more in `report.json`"));
        }
        (heading, items)
    };
    sections.into_iter().filter(|(_, items)| !items.is_empty()).map(truncate_items).collect()
}

/// Such as `` `src/lib.rs`: 3-5, 9 (no-mutant)``.
fn format_unmutated_changes(report: &Report) -> Vec<String> {
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for change in &report.unmutated_changes {
        groups.entry((&change.file, &change.reason)).or_default().push(change.line);
    }
    let format_range = |lines: &[usize]| match lines {
        [first, .., last] => format!("{first}-{last}"),
        _ => lines[0].to_string(),
    };
    let format_group = |((file, reason), lines): ((&camino::Utf8PathBuf, _), Vec<usize>)| {
        let mut ranges: Vec<_> = lines.chunk_by(|line, next| line + 1 == *next).map(format_range).collect();
        if ranges.len() > MAX_LISTED_ITEMS {
            ranges.splice(MAX_LISTED_ITEMS.., ["...".to_owned()]);
        }
        format!("{}: {} ({reason})", format_code_span(file.as_str()), ranges.join(", "))
    };
    groups.into_iter().map(format_group).collect()
}

/// For a `regressed` or `inherited` survivor, its verdict on the base.
pub fn describe_origin(entry: &Entry) -> Option<String> {
    let test = entry.killed_on_base_by.as_deref().map_or("a test".to_owned(), format_code_span);
    let location = entry.changed_test.as_ref().map(|it| format!("; see the change at {}:{}", it.file, it.line));
    match entry.origin? {
        Origin::Regressed => {
            Some(format!("Regressed: {test} detected it on the base{}.", location.unwrap_or_default()))
        }
        Origin::Inherited => Some("Inherited: it survives on the base too.".to_owned()),
        Origin::New => None,
    }
}
