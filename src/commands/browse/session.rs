//! The state of `browse`, and its key bindings.

use std::collections::HashMap;

use anyhow::Result;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::programs;
use crate::cli::Project;
use crate::commands::last_run::{load_last_run, save_last_run};
use crate::model::verdict::Outcome;
use crate::report::{findings, scope};
use crate::schema::report::{Entry, Report};

const SCROLL_LINES: isize = 8;

pub struct Session {
    project: Project,
    pub report: Report,
    /// Worst function first; never empty. The order stays as it is while the user works.
    pub rows: Vec<Row>,
    pub selected: usize,
    /// How far the source is scrolled from the selected mutant, in lines.
    pub scroll: isize,
    pub prompt: Option<Prompt>,
    /// The result of the last action.
    pub message: Option<String>,
}

pub struct Row {
    /// An index into the report's mutants.
    pub entry_index: usize,
    /// True if it has the same cause as the row above.
    pub is_related: bool,
    /// Set on the first survivor of each function.
    pub heading: Option<String>,
    /// The verdict of a rerun. The report keeps the old one, which goes with the source that it holds.
    pub rerun: Option<Entry>,
}

pub struct Prompt {
    pub kind: PromptKind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PromptKind {
    Note,
    Acceptance,
}

pub enum Request {
    Quit,
    Edit,
    Rerun,
}

impl Session {
    /// `None` if there is no survivor left to look at.
    pub fn new(project: Project, report: Report) -> Option<Self> {
        let indices: HashMap<&str, usize> = report.mutants.iter().map(|entry| entry.id.as_str()).zip(0..).collect();
        let mut rows = Vec::new();
        for function in findings::group_by_function(&report) {
            let mut heading = Some(format!("{} ({})", function.function, function.survivor_count));
            for finding in &function.findings {
                rows.extend(finding.list_survivors().enumerate().map(|(index, entry)| Row {
                    entry_index: indices[entry.id.as_str()],
                    is_related: index > 0,
                    heading: heading.take(),
                    rerun: None,
                }));
            }
        }
        let message = Some(scope::describe_scope(&report));
        (!rows.is_empty()).then_some(Self { project, report, rows, selected: 0, scroll: 0, prompt: None, message })
    }

    pub fn get_selected_entry(&self) -> &Entry {
        &self.report.mutants[self.rows[self.selected].entry_index]
    }

    pub fn handle_key(&mut self, key: KeyEvent) -> Option<Request> {
        self.message = None;
        let control = key.modifiers == KeyModifiers::CONTROL;
        if let Some(prompt) = &mut self.prompt {
            match key.code {
                KeyCode::Enter => self.submit_prompt(),
                KeyCode::Esc => self.prompt = None,
                KeyCode::Char('c') if control => self.prompt = None,
                KeyCode::Char('u') if control => prompt.text.clear(),
                KeyCode::Char(character) if !control => prompt.text.push(character),
                KeyCode::Backspace => drop(prompt.text.pop()),
                _ => {}
            }
            return None;
        }
        let starts_function = |&row: &usize| self.rows[row].heading.is_some();
        match key.code {
            KeyCode::Char('c') if control => return Some(Request::Quit),
            KeyCode::Char('q') => return Some(Request::Quit),
            KeyCode::Char('e') | KeyCode::Enter => return Some(Request::Edit),
            KeyCode::Char('r') => return Some(Request::Rerun),
            KeyCode::Char('n') => self.open_prompt(PromptKind::Note, self.get_selected_entry().note.clone()),
            KeyCode::Char('a') => {
                self.open_prompt(PromptKind::Acceptance, self.get_selected_entry().justification.clone())
            }
            KeyCode::Char('j') | KeyCode::Down => self.select_row(self.selected + 1),
            KeyCode::Char('k') | KeyCode::Up => self.select_row(self.selected.saturating_sub(1)),
            KeyCode::Char('l') | KeyCode::Right => {
                self.select_row((self.selected + 1..self.rows.len()).find(starts_function)?)
            }
            KeyCode::Char('h') | KeyCode::Left => self.select_row((0..self.selected).rfind(starts_function)?),
            KeyCode::Char('g') | KeyCode::Home => self.select_row(0),
            KeyCode::Char('G') | KeyCode::End => self.select_row(usize::MAX),
            KeyCode::Char('d') | KeyCode::PageDown => self.scroll += SCROLL_LINES,
            KeyCode::Char('u') | KeyCode::PageUp => self.scroll -= SCROLL_LINES,
            _ => {}
        }
        None
    }

    fn select_row(&mut self, row: usize) {
        (self.selected, self.scroll) = (row.min(self.rows.len() - 1), 0);
    }

    fn open_prompt(&mut self, kind: PromptKind, initial_text: Option<String>) {
        self.prompt = Some(Prompt { kind, text: initial_text.unwrap_or_default() });
    }

    /// The prompt stays open if this fails, so that nothing typed is lost.
    fn submit_prompt(&mut self) {
        let Some(Prompt { kind, text }) = &self.prompt else { return };
        let (kind, text) = (*kind, text.trim().to_owned());
        if kind == PromptKind::Acceptance && text.is_empty() {
            self.message = Some("Say why no test needs to kill this survivor, or press Esc.".to_owned());
            return;
        }
        match self.save_input(kind, &text) {
            Ok(()) => self.prompt = None,
            Err(error) => self.message = Some(format!("{error:#}")),
        }
    }

    fn save_input(&mut self, kind: PromptKind, text: &str) -> Result<()> {
        // Another run may have replaced the report since this session loaded it.
        let (mut current_report, mut store) = load_last_run(&self.project)?;
        match kind {
            PromptKind::Note => store.set_note(self.get_selected_entry(), text),
            PromptKind::Acceptance => store.accept_entry(self.get_selected_entry(), text),
        }
        save_last_run(&self.project, &mut current_report, &mut store)?;
        store.apply_to_report(&mut self.report);
        Ok(())
    }

    pub fn open_editor(&mut self) {
        let entry = self.get_selected_entry();
        let opened = programs::open_editor(&self.project.workspace.root.join(&entry.file), entry.line, entry.column);
        self.message = opened.err().map(|error| format!("{error:#}"));
    }

    pub fn rerun_mutant(&mut self) {
        match programs::rerun_mutant(&self.project.workspace, &self.report.run, &self.get_selected_entry().id) {
            Ok(entry) => {
                self.message = Some(match (entry.outcome, &entry.killed_by) {
                    (Outcome::Survived, _) => {
                        format!("It still survives. {}", entry.explanation.as_deref().unwrap_or(""))
                    }
                    (Outcome::Killed, Some(test)) => {
                        format!("Now killed by {test}. --iterate brings the report up to date.")
                    }
                    (outcome, _) => format!("Now: {outcome}."),
                });
                self.rows[self.selected].rerun = Some(entry);
            }
            Err(error) => self.message = Some(format!("{error:#}")),
        }
    }
}
