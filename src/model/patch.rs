//! The lines of a file before and after a mutant's patch.

use std::ops::Range;

/// Limits the size of each patch in a file that is one long line.
const MAX_CONTEXT_CHARACTERS: usize = 200;

/// A patch with the rest of the lines that it touches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Patch<'a> {
    /// From the start of the first line.
    pub prefix: &'a str,
    pub original: &'a str,
    pub replacement: &'a str,
    /// To the end of the last line.
    pub suffix: &'a str,
}

impl<'a> Patch<'a> {
    /// `None` if `bytes` are not a part of `source`.
    pub fn new(source: &'a str, bytes: Range<usize>, replacement: &'a str) -> Option<Self> {
        let original = source.get(bytes.clone())?;
        let (head, tail) = (&source[..bytes.start], &source[bytes.end..]);
        let prefix = &head[head.len() - measure_line_context(head.chars().rev())..];
        let suffix = &tail[..measure_line_context(tail.chars())];
        let (prefix, suffix) = (prefix.trim_start_matches('\u{feff}'), suffix.trim_end_matches('\r'));
        Some(Self { prefix, original, replacement, suffix })
    }

    /// The first line is at the mutant's `line`.
    pub fn list_original_lines(&self) -> Vec<String> {
        [self.prefix, self.original, self.suffix].concat().lines().map(str::to_owned).collect()
    }

    /// Omits blank lines, which a replacement contains only to preserve line numbers.
    pub fn list_mutated_lines(&self) -> Vec<String> {
        let text = [self.prefix, self.replacement, self.suffix].concat();
        text.lines().filter(|line| !line.trim().is_empty()).map(|line| line.trim_end().to_owned()).collect()
    }

    /// Lines that start with `- ` and then with `+ `, without their shared indentation.
    /// A side that has more than `max_lines` lines is truncated.
    pub fn format_diff(&self, max_lines: usize) -> Vec<String> {
        let (before, after) = (self.list_original_lines(), self.list_mutated_lines());
        let measure_indentation = |line: &String| line.len() - line.trim_start_matches([' ', '\t']).len();
        let shared_indentation =
            before.iter().chain(&after).filter(|line| !line.trim().is_empty()).map(measure_indentation).min();
        let mut diff = Vec::new();
        for (sign, lines) in [('-', before), ('+', after)] {
            let shown_count = if lines.len() > max_lines { max_lines.saturating_sub(1) } else { lines.len() };
            let unindented =
                lines[..shown_count].iter().map(|line| line.get(shared_indentation.unwrap_or(0)..).unwrap_or(""));
            diff.extend(unindented.map(|line| format!("{sign} {line}")));
            if shown_count < lines.len() {
                diff.push(format!("{sign} … {} more lines", lines.len() - shown_count));
            }
        }
        diff
    }
}

fn measure_line_context(characters: impl Iterator<Item = char>) -> usize {
    characters.take(MAX_CONTEXT_CHARACTERS).take_while(|&character| character != '\n').map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_diff(source: &str, original: &str, replacement: &str, expected: &[&str]) {
        let start = source.find(original).unwrap();
        assert_eq!(Patch::new(source, start..start + original.len(), replacement).unwrap().format_diff(3), expected);
    }

    #[test]
    fn diff_has_whole_lines_with_crlf_and_byte_order_mark() {
        assert_diff("x\n    é >= b\ny", ">=", ">", &["- é >= b", "+ é > b"]);
        assert_diff("\u{feff}é >= b\r\ny", ">=", ">", &["- é >= b", "+ é > b"]);
    }

    #[test]
    fn diff_omits_padding_and_truncates_long_bodies() {
        assert_diff("{\n  f();\n}", "f();", "", &["- f();"]);
        assert_diff(
            "f {\na\nb\nc\n}",
            "{\na\nb\nc\n}",
            "{ 0\n\n\n\n}",
            &["- f {", "- a", "- … 3 more lines", "+ f { 0", "+ }"],
        );
    }

    #[test]
    fn bytes_that_are_not_in_the_source_give_no_patch() {
        assert_eq!(Patch::new("é", 1..2, ""), None);
        assert_eq!(Patch::new("a", 0..9, ""), None);
    }
}
