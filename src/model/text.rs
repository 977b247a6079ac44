//! Escaping, truncation and number formatting for messages.

use std::borrow::Cow;

/// Replaces each control character in `text` by its escape sequence, such as `\u{1b}`, and each tab by spaces.
pub fn escape_line(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control_character) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\t' => escaped.push_str("    "),
            _ if is_control_character(character) => escaped.extend(character.escape_default()),
            _ => escaped.push(character),
        }
    }
    escaped.into()
}

/// Includes the bidirectional formatting characters, which can make one program look like another.
pub fn is_control_character(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line with single spaces, ending in `…` if it has more than `max_characters`.
pub fn truncate_text(text: &str, max_characters: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| " ".chars().chain(word.chars())).skip(1);
    let mut truncated: String = characters.by_ref().take(max_characters).collect();
    if characters.next().is_some() {
        truncated.pop();
        truncated.push('…');
    }
    truncated
}

/// The length of the longest run of backticks in `text`.
pub fn count_consecutive_backticks(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

/// `code` as a CommonMark code span, whose delimiter is longer than any run of backticks in `code`.
pub fn format_code_span(code: &str) -> String {
    let backtick_count = count_consecutive_backticks(code);
    let (delimiter, padding) = ("`".repeat(backtick_count + 1), if backtick_count > 0 { " " } else { "" });
    format!("{delimiter}{padding}{code}{padding}{delimiter}")
}

/// Splits `text` at its code spans. Even indices hold prose, and odd indices hold code without delimiters.
pub fn split_code_spans(text: &str) -> Vec<&str> {
    let mut delimiters: Vec<(usize, usize)> = Vec::new();
    for (offset, _) in text.match_indices('`') {
        match delimiters.last_mut() {
            Some((_, end)) if *end == offset => *end += 1,
            _ => delimiters.push((offset, offset + 1)),
        }
    }
    let (mut parts, mut prose_start, mut remaining) = (Vec::new(), 0, &delimiters[..]);
    while let [(start, end), rest @ ..] = remaining {
        remaining = rest;
        let Some(index) = rest.iter().position(|closing| closing.1 - closing.0 == end - start) else { continue };
        let code = &text[*end..rest[index].0];
        let unpadded = code.strip_prefix(' ').and_then(|code| code.strip_suffix(' ')).filter(|code| code.contains('`'));
        parts.extend([&text[prose_start..*start], unpadded.unwrap_or(code)]);
        (prose_start, remaining) = (rest[index].1, &rest[index + 1..]);
    }
    parts.push(&text[prose_start..]);
    parts
}

/// Such as `1 test` or `3 tests`.
pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rounds down to one decimal, so that a value below 100 or below a threshold is never shown as equal to it.
pub fn round_down_percent(percent: f64) -> f64 {
    (percent * 10.0).floor() / 10.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_escaped() {
        assert_eq!(escape_line("é\u{1b}[2J\r\n\u{9b}\u{202e}\tx"), r"é\u{1b}[2J\r\n\u{9b}\u{202e}    x");
    }

    #[test]
    fn truncation_respects_character_boundaries() {
        assert_eq!(truncate_text("  a\r\n   é ", 3), "a é");
        assert_eq!(truncate_text("ééé é", 3), "éé…");
    }

    #[test]
    fn code_spans_round_trip_with_any_backticks() {
        for code in ["a", "c == '`'", "`", "``a` b"] {
            let text = format!("x {} y `z`.", format_code_span(code));
            assert_eq!(split_code_spans(&text), ["x ", code, " y ", "z", "."]);
        }
        assert_eq!(split_code_spans("an unclosed `` and `a`"), ["an unclosed `` and ", "a", ""]);
    }
}
