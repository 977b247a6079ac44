//! Which lines of a file have a changed token.

use std::ops::{Range, RangeInclusive};

use cargo_metadata::Edition;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::layout::{Token, list_normalized_tokens};

/// The maximum number of adjacent gaps that are checked together for being one formatting change.
const MAX_REFORMATTED_GAP_COUNT: usize = 32;

#[derive(Debug)]
pub struct Edits {
    /// The offset of each `\n` in the new text.
    line_ends: Vec<usize>,
    /// In order: `2 * n` for a change on line `n`, and `2 * n + 1` for whole lines deleted below it.
    marks: Vec<usize>,
}

/// The ranges of old and new tokens between two unchanged regions.
type Gap = (Range<usize>, Range<usize>);

impl Edits {
    pub fn from_texts(old: &str, new: &str, edition: Edition) -> Self {
        let line_ends = memchr::memchr_iter(b'\n', new.as_bytes()).collect();
        let mut marks = list_change_marks(&list_normalized_tokens(old, edition), &list_normalized_tokens(new, edition));
        marks.sort_unstable();
        Self { line_ends, marks }
    }

    pub fn get_line_range(&self, bytes: &Range<usize>) -> RangeInclusive<usize> {
        let line = |offset| self.line_ends.partition_point(|&end| end < offset) + 1;
        line(bytes.start)..=line(bytes.end.saturating_sub(1))
    }

    /// The first of these lines that changed, or that has lost the lines between it and the next of them.
    pub fn find_first_changed_line(&self, lines: RangeInclusive<usize>) -> Option<usize> {
        let mark = *self.marks.get(self.marks.partition_point(|&mark| mark < 2 * lines.start()))?;
        (mark <= 2 * lines.end()).then_some(mark / 2)
    }
}

fn list_change_marks(old: &[Token<'_>], new: &[Token<'_>]) -> Vec<usize> {
    let (old_words, new_words) = (list_token_texts(old), list_token_texts(new));
    let mut gaps = find_line_gaps(old, new);
    // A line of closing brackets matches too many other lines to separate two gaps.
    gaps.dedup_by(|next, gap| {
        let is_weak = old_words[gap.0.end..next.0.start].iter().all(|word| matches!(*word, "}" | ")" | ";" | ","));
        if is_weak {
            (gap.0.end, gap.1.end) = (next.0.end, next.1.end);
        }
        is_weak
    });
    let mut marks = Vec::new();
    for (old_gap, new_gap) in remove_reformatted_gaps(&gaps, &old_words, &new_words) {
        let operations =
            capture_diff_slices(Algorithm::Myers, &old_words[old_gap.clone()], &new_words[new_gap.clone()]);
        for (tag, deleted, inserted) in operations.iter().map(|operation| operation.as_tag_tuple()) {
            let deleted = old_gap.start + deleted.start..old_gap.start + deleted.end;
            let inserted = new_gap.start + inserted.start..new_gap.start + inserted.end;
            match tag {
                DiffTag::Equal => {}
                DiffTag::Delete => marks.extend(list_deletion_marks(old, deleted, new, inserted.start)),
                DiffTag::Insert | DiffTag::Replace => {
                    let lines = new[inserted].iter().flat_map(|token| token.first_line..=token.last_line);
                    marks.extend(lines.map(|line| 2 * line));
                }
            }
        }
    }
    marks
}

/// A deletion changes the lines that it took a part of. Otherwise it lies between two lines.
fn list_deletion_marks(old: &[Token<'_>], deleted: Range<usize>, new: &[Token<'_>], index: usize) -> Vec<usize> {
    let above = new[..index].last().map(|token| 2 * token.last_line);
    let below = new.get(index).map(|token| 2 * token.first_line);
    let is_mid_line = |index: usize| (1..old.len()).contains(&index) && share_a_line(&old[index - 1], &old[index]);
    let (starts_mid_line, ends_mid_line) = (is_mid_line(deleted.start), is_mid_line(deleted.end));
    if starts_mid_line || ends_mid_line || above == below {
        let joined = above == below;
        above.filter(|_| starts_mid_line || joined).into_iter().chain(below.filter(|_| ends_mid_line)).collect()
    } else {
        above.map(|mark| mark + 1).into_iter().collect()
    }
}

fn share_a_line(first: &Token<'_>, second: &Token<'_>) -> bool {
    first.last_line == second.first_line
}

fn list_token_texts<'a>(tokens: &'a [Token<'_>]) -> Vec<&'a str> {
    tokens.iter().map(|token| token.text.as_ref()).collect()
}

/// Matches whole lines first. A token diff could match a new line's `let` or `;` with that of an adjacent line.
fn find_line_gaps(old: &[Token<'_>], new: &[Token<'_>]) -> Vec<Gap> {
    fn split_lines<'a>(tokens: &'a [Token<'_>]) -> (Vec<Vec<&'a str>>, Vec<usize>) {
        let lines: Vec<_> = tokens.chunk_by(share_a_line).map(list_token_texts).collect();
        let mut starts = vec![0];
        for line in &lines {
            starts.push(starts[starts.len() - 1] + line.len());
        }
        (lines, starts)
    }
    let ((old_lines, old_starts), (new_lines, new_starts)) = (split_lines(old), split_lines(new));
    let (mut old_index, mut new_index) = (0, 0);
    let mut gaps = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old_lines, &new_lines) {
        let (tag, old, new) = operation.as_tag_tuple();
        if tag != DiffTag::Equal {
            gaps.push((
                old_starts[old_index]..old_starts[old_index + old.len()],
                new_starts[new_index]..new_starts[new_index + new.len()],
            ));
        }
        (old_index, new_index) = (old_index + old.len(), new_index + new.len());
    }
    gaps
}

/// In reformatted code a line can be matched with the wrong duplicate, which splits one gap that has the same
/// tokens on both sides into several that do not.
fn remove_reformatted_gaps(gaps: &[Gap], old: &[&str], new: &[&str]) -> Vec<Gap> {
    let mut kept = Vec::new();
    let mut rest = if old == new { &[] } else { gaps };
    while let [first, ..] = rest {
        let cancels = |last: &Gap| old[first.0.start..last.0.end] == new[first.1.start..last.1.end];
        let last = rest.iter().take(MAX_REFORMATTED_GAP_COUNT).position(cancels);
        kept.extend(last.is_none().then(|| first.clone()));
        rest = &rest[last.unwrap_or(0) + 1..];
    }
    kept
}
