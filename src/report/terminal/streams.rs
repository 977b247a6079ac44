//! The only module that writes to stdout and stderr.
//!
//! Source code, test output and file names reach every message, so all text is escaped here: none of
//! it can act as a terminal control sequence or as a CI runner's command. Callers never escape.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use console::Style;
use regex::Regex;
use serde::Serialize;

use crate::model::text::{escape_line, is_control_character};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dim();
pub const CYAN: Style = Style::new().cyan();
pub const GREEN: Style = Style::new().green();
pub const RED: Style = Style::new().red();
pub const YELLOW: Style = Style::new().yellow();

static IS_STDOUT_RESERVED: AtomicBool = AtomicBool::new(false);

/// One line of output. Styles are kept apart from the text, so every escape character in the text is foreign.
#[derive(Clone, Debug, Default)]
pub struct Line(Vec<(Style, String)>);

impl<T: AsRef<str>> From<T> for Line {
    fn from(text: T) -> Self {
        Self::default().append_text(text.as_ref())
    }
}

impl Line {
    pub fn new_styled(style: Style, text: impl Display) -> Self {
        Self::default().append_styled(style, text)
    }

    pub fn append_text(self, text: impl Display) -> Self {
        self.append_styled(Style::new(), text)
    }

    pub fn append_styled(mut self, style: Style, text: impl Display) -> Self {
        self.0.push((style, text.to_string()));
        self
    }

    pub fn append_line(mut self, line: Self) -> Self {
        self.0.extend(line.0);
        self
    }

    fn render_escaped(self, select_stream: fn(Style) -> Style) -> String {
        let spans =
            self.0.into_iter().map(|(style, text)| select_stream(style).apply_to(escape_line(&text)).to_string());
        escape_workflow_commands(spans.collect())
    }
}

/// GitHub's runner executes a line that starts with `::` or contains `##[`; Azure and TeamCity use `##name[`.
/// This does not depend on `GITHUB_ACTIONS`, which a container in a job does not inherit.
fn escape_workflow_commands(line: String) -> String {
    static COMMAND_PREFIX: LazyLock<Regex> = LazyLock::new(|| Regex::new("##([a-zA-Z]*)\\[").unwrap());
    let line = if line.trim_start().starts_with("::") { line.replacen("::", ": :", 1) } else { line };
    if line.contains("##") { COMMAND_PREFIX.replace_all(&line, "##$1 [").into_owned() } else { line }
}

/// Writes a command's result. Unlike the `print_` functions, it returns write errors.
pub fn write_stdout(lines: impl IntoIterator<Item: Into<Line>>) -> io::Result<()> {
    let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    lines.into_iter().try_for_each(|line| writeln!(stdout, "{}", line.into().render_escaped(Style::for_stdout)))?;
    stdout.flush()
}

/// Ignores write errors, because a closed stream must not end a run or hide its exit code.
pub fn print_stdout(lines: impl IntoIterator<Item: Into<Line>>) {
    if IS_STDOUT_RESERVED.load(Relaxed) {
        return print_stderr(lines);
    }
    let _ = write_stdout(lines);
}

/// Ignores write errors, like [`print_stdout`].
pub fn print_stderr(lines: impl IntoIterator<Item: Into<Line>>) {
    let text: String = lines.into_iter().map(|line| line.into().render_escaped(Style::for_stderr) + "\n").collect();
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes `value` to stdout as indented JSON.
pub fn write_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_json(&serde_json::to_string_pretty(value)?))
}

/// Writes `value` to stdout as one line of JSON.
pub fn write_json_line(value: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout(), "{}", escape_json(&serde_json::to_string(value)?))
}

/// From now on, [`print_stdout`] and workflow commands go to stderr, so that stdout holds only JSON.
pub fn reserve_stdout_for_json() {
    IS_STDOUT_RESERVED.store(true, Relaxed);
}

/// Replaces unsafe characters by `\u` escapes, which keeps the value: in JSON they occur only inside strings.
fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if (character != '\n' && is_control_character(character)) || (character == '#' && escaped.ends_with('#')) {
            escaped += &format!("\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Prints the GitHub workflow command `name`, whose message has the given `lines`.
pub fn print_workflow_command(name: &'static str, properties: &[(&'static str, &str)], lines: &[String]) {
    let escape_data = |text: &str| escape_workflow_commands(escape_line(text).replace('%', "%25"));
    let format_property =
        |(key, value): &(_, &str)| format!("{key}={}", escape_data(value).replace(':', "%3A").replace(',', "%2C"));
    let properties: Vec<_> = properties.iter().map(format_property).collect();
    let lines: Vec<_> = lines.iter().map(|line| escape_data(line)).collect();
    let command = format!("::{name} {}::{}\n", properties.join(","), lines.join("%0A"));
    // The runner reads commands from both streams.
    let stream: &mut dyn Write = if IS_STDOUT_RESERVED.load(Relaxed) { &mut io::stderr() } else { &mut io::stdout() };
    let _ = stream.write_all(command.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render_plain(line: Line) -> String {
        line.render_escaped(|style| style.force_styling(false))
    }

    #[test]
    fn commands_are_escaped_even_across_spans() {
        assert_eq!(render_plain(Line::from("\u{a0} :").append_styled(RED, ":error::x")), "\u{a0} : :error::x");
        assert_eq!(render_plain(Line::from("a #").append_text("#[error] ##vso[x]")), "a ## [error] ##vso [x]");
        assert_eq!(render_plain(Line::from("a\r::error::x\n::y")), r"a\r::error::x\n::y");
        assert_eq!(render_plain(Line::from("#[test] a::b")), "#[test] a::b");
    }

    #[test]
    fn only_own_styles_reach_the_terminal() {
        let rendered = Line::new_styled(RED, "\u{1b}[8m").render_escaped(|style| style.force_styling(true));
        assert_eq!(rendered, "\u{1b}[31m\\u{1b}[8m\u{1b}[0m");
    }

    #[test]
    fn escaped_json_keeps_its_value() {
        let value = serde_json::json!({"##[key]": ["\\####[error]\n::x\u{1b}\u{7f}\u{9b}\u{202e}é"]});
        let json = escape_json(&serde_json::to_string_pretty(&value).unwrap());
        assert!(!json.contains("##") && !json.replace('\n', "").contains(is_control_character), "{json}");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap(), value);
    }
}
