//! Parses a unified diff, and reverts it on the current files in memory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::{env, fs};

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use diffy::patch_set::{FileOperation, FilePatch, ParseOptions, PatchSet};
use diffy::{Hunk, Line};

use super::files::{BaseTree, OldTexts, canonicalize_path, decode_text, is_rust};
use crate::model::exit::Exit;
use crate::workspace::Overlay;

/// The repository's root, the workspace's root and the current directory.
const LOCAL_BASE_COUNT: usize = 3;

/// `origin` names the diff in messages.
pub fn load_base_tree(diff: &[u8], origin: &str, workspace_root: &Utf8Path) -> Result<BaseTree> {
    let text = normalize_diff(diff);
    if text.trim().is_empty() {
        return Ok(BaseTree::default());
    }
    let patches = parse_patches(&text).map_err(|cause| {
        Exit::NotADiff
            .create_error(format!("{origin} is not a unified diff: {cause}\nMake one with `git diff`, or use --since."))
    })?;
    let resolver = PathResolver::new(workspace_root);
    let has_usual_prefixes = text.lines().filter_map(|line| line.strip_prefix("diff --git ")).all(|names| {
        names.trim_start_matches('"').starts_with("a/") && (names.contains(" b/") || names.contains(" \"b/"))
    });
    let changes: Vec<_> = patches.iter().map(|patch| FileChange::new(patch, has_usual_prefixes)).collect();
    // A series of mails has the newest patch last, and `git log -p` has it first.
    resolver
        .revert_changes(changes.iter().rev())
        .or_else(|error| resolver.revert_changes(changes.iter()).map_err(|_| error))
}

fn normalize_diff(diff: &[u8]) -> String {
    let mut text = decode_text(diff);
    if text.lines().any(|line| line.starts_with('\u{1b}')) {
        text = console::strip_ansi_codes(&text).replace("\r\n", "\n");
    }
    // The parser needs a final line ending, which `$(git diff)` drops. The first keeps it from looking for a mail's
    // `---` line, which is optional.
    format!("\n{text}\n")
}

/// The parser skips text that it does not recognize, such as a commit message, so the hunk count is verified.
fn parse_patches(text: &str) -> Result<Vec<FilePatch<'_, str>>, String> {
    if text.lines().any(|line| line.starts_with("@@@ -")) {
        return Err("it is the combined diff of a merge".into());
    }
    let hunk_count = text.split(['\r', '\n']).filter(|line| line.starts_with("@@") && line.contains('-')).count();
    let has_git_header = text.lines().any(|line| line.starts_with("diff --git "));
    if hunk_count == 0 && !has_git_header {
        let is_annotation = |line: &str| {
            line.is_empty()
                || ["Only in ", "Binary files ", "Submodule ", "  > ", "  < "]
                    .iter()
                    .any(|start| line.starts_with(start))
        };
        return if text.lines().all(is_annotation) { Ok(Vec::new()) } else { Err("it has no `@@` line".into()) };
    }
    let mut cause = None;
    for format in [ParseOptions::gitdiff(), ParseOptions::unidiff()] {
        let patches: Vec<_> = PatchSet::parse(text, format)
            .filter_map(|patch| patch.map_err(|error| cause = Some(error.to_string())).ok())
            .collect();
        let lacks_hunks = |patch: &FilePatch<'_, str>| {
            let has_rust_header = patch.patch().as_text().and_then(|text| text.modified()).is_some_and(is_rust);
            has_rust_header && get_hunks(patch).is_empty()
        };
        if !patches.iter().any(lacks_hunks)
            && patches.iter().map(|patch| get_hunks(patch).len()).sum::<usize>() == hunk_count
        {
            return Ok(patches);
        }
    }
    Err(cause.unwrap_or_else(|| "a hunk is missing or damaged, or has no file name above it".into()))
}

fn get_hunks<'a>(patch: &'a FilePatch<'a, str>) -> &'a [Hunk<'a, str>] {
    patch.patch().as_text().map_or(&[], |patch| patch.hunks())
}

/// What one patch did to one file.
struct FileChange<'a> {
    /// Absent where the whole file counts as new.
    before: Option<&'a str>,
    /// Absent where the file was deleted.
    after: Option<&'a str>,
    hunks: &'a [Hunk<'a, str>],
    is_binary: bool,
}

impl<'a> FileChange<'a> {
    fn new(patch: &'a FilePatch<'a, str>, has_usual_prefixes: bool) -> Self {
        let bare = |name: &'a Cow<'a, str>, prefix| {
            Some(name.strip_prefix(prefix).filter(|_| has_usual_prefixes).unwrap_or(name.as_ref()).trim_end())
        };
        let (before, after) = match patch.operation() {
            FileOperation::Delete(name) => (bare(name, "a/"), None),
            FileOperation::Create(name) => (None, bare(name, "b/")),
            FileOperation::Modify { modified, .. } => (bare(modified, "b/"), bare(modified, "b/")),
            FileOperation::Rename { from, to } => (Some(from.trim_end()), Some(to.trim_end())),
            FileOperation::Copy { to, .. } => (None, Some(to.trim_end())),
        };
        // A binary patch does not say which lines changed, so the whole file counts as new.
        Self {
            before: before.filter(|_| !patch.patch().is_binary()),
            after,
            hunks: get_hunks(patch),
            is_binary: patch.patch().is_binary(),
        }
    }

    /// The text before this change, or the number of the first line of `text` that does not match the hunks.
    fn revert_text(&self, text: &str) -> Result<String, usize> {
        // Editors and mail drop spaces from the ends of a diff's lines.
        fn trim_line(line: &str) -> &str {
            line.trim_start_matches('\u{feff}').trim_end()
        }
        let lines: Vec<&str> = text.lines().collect();
        let mut old = Vec::new();
        let (mut line_index, mut has_final_newline) = (0, true);
        for hunk in self.hunks {
            // An empty range names the line before it.
            let start = hunk.new_range().start().saturating_sub(usize::from(!hunk.new_range().is_empty()));
            old.extend(lines.get(line_index..start).ok_or(lines.len() + 1)?);
            line_index = start;
            for line in hunk.lines() {
                if let Line::Delete(text) | Line::Context(text) = line {
                    has_final_newline = text.ends_with('\n');
                }
                match *line {
                    Line::Delete(deleted) => old.push(deleted.trim_end_matches(['\r', '\n'])),
                    Line::Context(expected) | Line::Insert(expected) => {
                        let found = *lines
                            .get(line_index)
                            .filter(|found| trim_line(found) == trim_line(expected))
                            .ok_or(line_index + 1)?;
                        old.extend(matches!(line, Line::Context(_)).then_some(found));
                        line_index += 1;
                    }
                }
            }
        }
        if line_index < lines.len() {
            has_final_newline = text.ends_with('\n');
        }
        old.extend(&lines[line_index..]);
        Ok(old.join("\n") + if has_final_newline && !old.is_empty() { "\n" } else { "" })
    }
}

/// The directories that the paths in a diff may be relative to.
struct PathResolver {
    /// The repository's root, or else the workspace's.
    repository_root: Utf8PathBuf,
    /// Likeliest first.
    bases: Vec<Utf8PathBuf>,
}

impl PathResolver {
    fn new(workspace_root: &Utf8Path) -> Self {
        let repository_root = crate::workspace::find_repository_root(workspace_root).unwrap_or(workspace_root);
        let mut bases = vec![repository_root.to_owned(), workspace_root.to_owned()];
        bases.extend(env::current_dir().ok().and_then(|path| path.try_into().ok()));
        bases.extend(workspace_root.ancestors().skip(1).map(Utf8Path::to_owned));
        Self { repository_root: repository_root.to_owned(), bases }
    }

    /// `changes` must be ordered newest first.
    fn revert_changes<'a>(&self, changes: impl Iterator<Item = &'a FileChange<'a>>) -> Result<BaseTree> {
        let (mut old_texts, mut present_names, mut binary_paths) = (OldTexts::new(), HashMap::new(), Vec::new());
        // By the name that a file had at this point of the series: its key in `old_texts`, unless it did not exist.
        let mut followed: HashMap<&str, Option<Utf8PathBuf>> = HashMap::new();
        for change in changes {
            let mut path = None;
            if let Some(name) = change.after {
                let reverted = match followed.remove(name) {
                    Some(Some(path)) => Some(match change.revert_text(&old_texts[&path]) {
                        Ok(old) => Ok((path, old)),
                        Err(line) => Err(create_mismatch_error(name, Some(line))),
                    }),
                    Some(None) => None,
                    None => Some(self.revert_file(name, change)),
                };
                // A file with another extension is rarely a module, so a mismatch in it is not an error.
                let reverted = if is_rust(name) { reverted.transpose()? } else { reverted.and_then(Result::ok) };
                if let Some((found, old)) = reverted {
                    old_texts.insert(found.clone(), if change.before.is_some() { old } else { String::new() });
                    present_names.entry(found.clone()).or_insert(name);
                    binary_paths.extend(change.is_binary.then(|| found.clone()));
                    path = Some(found);
                }
            } else if let Some(name) = change.before
                && let Ok(old) = change.revert_text("")
            {
                let deleted = self.resolve_missing_path(name);
                old_texts.insert(deleted.clone(), old);
                path = Some(deleted);
            }
            match (change.before, change.after) {
                (Some(name), _) => followed.insert(name, path),
                (None, Some(name)) => followed.insert(name, None),
                (None, None) => None,
            };
        }
        // A binary patch does not hold the old content, so such a file stays as it is.
        let paths = old_texts.keys().filter(|path| !binary_paths.contains(path));
        let mut overlay: Overlay = paths.map(|path| (path.clone(), None)).collect();
        for (name, path) in followed.into_iter().filter_map(|(name, path)| Some((name, path?))) {
            let is_renamed = present_names.get(&path).is_some_and(|present| *present != name);
            let has_crlf = fs::read_to_string(&path).is_ok_and(|text| text.contains("\r\n"));
            let text = old_texts[&path].replace('\n', if has_crlf { "\r\n" } else { "\n" });
            overlay.insert(if is_renamed { self.resolve_missing_path(name) } else { path }, Some(text.into_bytes()));
        }
        old_texts.retain(|path, _| path.exists());
        Ok(BaseTree { old_texts, overlay })
    }

    /// Where a file was that no longer exists: below the first base that has its top directory, with or without a prefix.
    fn resolve_missing_path(&self, name: &str) -> Utf8PathBuf {
        let names = [Some(name), name.split_once('/').map(|(_, rest)| rest)].into_iter().flatten();
        let mut candidates =
            names.flat_map(|name| self.bases.iter().take(LOCAL_BASE_COUNT).map(move |base| (base, name)));
        let has_directory =
            |(base, name): &(&Utf8PathBuf, &str)| name.split_once('/').is_some_and(|(top, _)| base.join(top).is_dir());
        let (base, name) = candidates.find(has_directory).unwrap_or((&self.repository_root, name));
        base.join(name)
    }

    /// `name` can match several files, such as `src/lib.rs` in each ancestor directory, so the content decides.
    fn revert_file(&self, name: &str, change: &FileChange<'_>) -> Result<(Utf8PathBuf, String)> {
        let mut first_mismatch = None;
        for path in self.list_candidate_paths(name) {
            let text = decode_text(&fs::read(&path).with_context(|| format!("cannot read {path}"))?);
            match change.revert_text(&text) {
                Ok(old) => return Ok((path, old)),
                Err(line) => first_mismatch = first_mismatch.or(Some(line)),
            }
        }
        Err(create_mismatch_error(name, first_mismatch))
    }

    /// The files that `name` can mean once a prefix is dropped, those within the tree first.
    fn list_candidate_paths<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Utf8PathBuf> + 'a {
        let existing = move || {
            let after_slashes = name.match_indices('/').map(|(index, _)| index + 1);
            let within_first_part = name.char_indices().skip(1).take_while(|(_, character)| *character != '/');
            let starts = [0].into_iter().chain(after_slashes).chain(within_first_part.map(|(index, _)| index));
            starts
                .flat_map(move |start| self.bases.iter().map(move |base| base.join(&name[start..])))
                .filter(|path| path.is_file())
                .filter_map(|path| canonicalize_path(&path))
        };
        let is_inside = |path: &Utf8PathBuf| path.starts_with(&self.repository_root);
        existing().filter(is_inside).chain(existing().filter(move |path| !is_inside(path)))
    }
}

fn create_mismatch_error(name: &str, line: Option<usize>) -> anyhow::Error {
    let cause = match line {
        Some(line) => format!("line {line} of {name} is not what the diff leaves there"),
        None => format!("there is no {name}"),
    };
    Exit::DiffMismatch.create_error(format!(
        "the diff does not match this tree: {cause}\nMake the diff again, with the files as they are now for its new \
         side, or use --since."
    ))
}
