//! Converts byte offsets to UTF-16 offsets, for the formats that a browser reads.

pub struct Utf16Index {
    line_starts: Vec<usize>,
    /// For each non-ASCII character: its end, and the byte length minus the UTF-16 length of the text up to it.
    length_differences: Vec<(usize, usize)>,
}

impl Utf16Index {
    pub fn new(text: &str) -> Self {
        let line_ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|newline| newline + 1);
        let non_ascii = text.char_indices().filter(|(_, character)| !character.is_ascii());
        let length_differences = non_ascii.scan(0, |total, (start, character)| {
            *total += character.len_utf8() - character.len_utf16();
            Some((start + character.len_utf8(), *total))
        });
        Self {
            line_starts: [0].into_iter().chain(line_ends).collect(),
            length_differences: length_differences.collect(),
        }
    }

    pub fn get_offset(&self, byte: usize) -> usize {
        let preceding = &self.length_differences[..self.length_differences.partition_point(|&(end, _)| end <= byte)];
        byte - preceding.last().map_or(0, |&(_, difference)| difference)
    }

    /// Both are 1-based.
    pub fn get_line_and_column(&self, byte: usize) -> (usize, usize) {
        let line = self.line_starts.partition_point(|&start| start <= byte);
        (line, self.get_offset(byte) - self.get_offset(self.line_starts[line - 1]) + 1)
    }
}

#[test]
fn offsets_agree_with_encoding_the_text() {
    let text = "\u{feff}é\r\n🦀 a€\n\nz";
    let index = Utf16Index::new(text);
    for (byte, _) in text.char_indices() {
        assert_eq!(index.get_offset(byte), text[..byte].encode_utf16().count());
    }
    assert_eq!(index.get_line_and_column(text.find('a').unwrap()), (2, 4));
}
