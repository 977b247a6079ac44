//! The screen: the survivors on the left; the source and the diagnosis on the right.

use std::collections::HashMap;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph};

use super::session::{Prompt, PromptKind, Row, Session};
use crate::commands::show::{LABEL_WIDTH, list_fields};
use crate::model::text::{escape_line, truncate_text};
use crate::model::verdict::Outcome;
use crate::schema::report::Entry;

const KEY_HELP: &str = "j/k move  h/l function  d/u scroll  e edit  r rerun  n note  a accept  q quit";

pub fn draw_screen(frame: &mut Frame<'_>, session: &mut Session) {
    let [body, footer] = Layout::vertical([Constraint::Fill(1), Constraint::Length(2)]).areas(frame.area());
    let [left, right] = Layout::horizontal([Constraint::Percentage(30), Constraint::Fill(1)]).areas(body);
    let [source, details] = Layout::vertical([Constraint::Fill(1), Constraint::Length(12)]).areas(right);
    draw_list(frame, left, session);
    draw_source(frame, source, session);
    draw_details(frame, details, session);
    draw_footer(frame, footer, session);
}

fn draw_pane(frame: &mut Frame<'_>, area: Rect, title: &str) -> Rect {
    let block =
        Block::new().borders(Borders::TOP).padding(Padding::right(1)).title(format!(" {} ", escape_line(title)).bold());
    frame.render_widget(&block, area);
    block.inner(area)
}

/// Makes only the lines near the selection, however many survivors there are.
fn draw_list(frame: &mut Frame<'_>, area: Rect, session: &Session) {
    let area = draw_pane(frame, area, &format!("Survivor {} of {}", session.selected + 1, session.rows.len()));
    let height = usize::from(area.height);
    let (mut lines, mut selected_line) = (Vec::new(), 0);
    for (index, row) in session.rows.iter().enumerate().skip(session.selected.saturating_sub(height)).take(2 * height) {
        lines.extend(row.heading.as_deref().map(|heading| Line::from(escape_line(heading)).bold()));
        let line = format_list_line(row, &session.report.mutants[row.entry_index]);
        if index == session.selected {
            selected_line = lines.len();
        }
        lines.push(if index == session.selected { line.reversed() } else { line });
    }
    let top = selected_line.saturating_sub(height / 2).min(lines.len().saturating_sub(height));
    frame.render_widget(Paragraph::new(lines.split_off(top)), area);
}

fn format_list_line(row: &Row, entry: &Entry) -> Line<'static> {
    let mark = match &row.rerun {
        Some(rerun) if matches!(rerun.outcome, Outcome::Killed | Outcome::Timeout) => "✓".green(),
        _ if entry.accepted => "a".magenta(),
        _ if entry.note.is_some() => "n".yellow(),
        _ => " ".into(),
    };
    let description = entry.get_mutation_text();
    Line::from(vec![
        mark,
        format!("{:>4} {}", entry.line, if row.is_related { "└ " } else { "" }).dim(),
        escape_line(&truncate_text(description, 200)).into_owned().into(),
    ])
}

/// The file as it was tested, with the mutant's lines inserted above the ones that they replace.
fn draw_source(frame: &mut Frame<'_>, area: Rect, session: &mut Session) {
    let (entry, report) = (session.get_selected_entry(), &session.report);
    let area = draw_pane(frame, area, &format!("{}:{}:{}", entry.file, entry.line, entry.column));
    let source = report.sources.get(&entry.file).map_or("", |text| text.trim_start_matches('\u{feff}'));
    let patch = report.get_patch(entry);
    let replaced = entry.line..entry.line + patch.list_original_lines().len();
    let height = usize::from(area.height);

    let default_top = entry.line.saturating_sub(1 + height / 3);
    let top = default_top.saturating_add_signed(session.scroll).min(source.lines().count().saturating_sub(1));
    let mut lines = Vec::new();
    for (text, number) in source.lines().zip(1..).skip(top).take(height) {
        if number == entry.line {
            lines.extend(
                patch
                    .list_mutated_lines()
                    .iter()
                    .map(|line| Line::from(format!("      + {}", escape_line(line))).green()),
            );
        }
        lines.push(if replaced.contains(&number) {
            Line::from(format!("{number:>5} - {}", escape_line(text))).red()
        } else {
            Line::from(vec![format!("{number:>5}   ").dim(), escape_line(text).into()])
        });
    }
    frame.render_widget(Paragraph::new(lines), area);
    session.scroll = top.cast_signed() - default_top.cast_signed();
}

fn draw_details(frame: &mut Frame<'_>, area: Rect, session: &Session) {
    let entry = session.get_selected_entry();
    let area = draw_pane(frame, area, &entry.id);
    // A survivor keeps its first diagnosis, which was based on all mutants of the function.
    let rerun = session.rows[session.selected].rerun.as_ref();
    let latest = rerun.filter(|rerun| rerun.outcome != Outcome::Survived).unwrap_or(entry);
    let width = usize::from(area.width).saturating_sub(LABEL_WIDTH);
    let mut lines = Vec::new();
    for (mut label, text) in list_fields(&session.report, latest, &HashMap::new()) {
        for part in textwrap::wrap(&escape_line(&text), width) {
            let label = format!("{:LABEL_WIDTH$}", std::mem::take(&mut label));
            lines.push(Line::from(vec![label.cyan(), part.into_owned().into()]));
        }
    }
    frame.render_widget(Paragraph::new(lines), area);
}

fn draw_footer(frame: &mut Frame<'_>, area: Rect, session: &Session) {
    let [upper, lower] = Layout::vertical([Constraint::Length(1); 2]).areas(area);
    frame.render_widget(Span::from(escape_line(session.message.as_deref().unwrap_or(""))).yellow(), upper);
    let Some(Prompt { kind, text }) = &session.prompt else {
        return frame.render_widget(KEY_HELP.dim(), lower);
    };
    let label = if *kind == PromptKind::Note { "Note: " } else { "Accept, because: " };
    let line = Line::from(vec![label.bold(), escape_line(text).into()]);
    let width = u16::try_from(line.width()).unwrap_or(u16::MAX / 2);
    let hidden = (width + 1).saturating_sub(lower.width);
    frame.render_widget(Paragraph::new(line).scroll((0, hidden)), lower);
    frame.set_cursor_position((lower.x + width - hidden.min(width), lower.y));
}
