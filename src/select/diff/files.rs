//! Paths and texts of changed files, for both sources of a diff.

use std::collections::HashMap;
use std::fs;

use camino::{Utf8Path, Utf8PathBuf};

use crate::workspace::{Overlay, make_relative_path};

/// The text that each changed text file had, by its present path with links resolved. A new file's is empty.
pub type OldTexts = HashMap<Utf8PathBuf, String>;

#[derive(Default)]
pub struct BaseTree {
    pub old_texts: OldTexts,
    pub overlay: Overlay,
}

/// The text at one path on both sides of a diff; empty where there is no file.
#[derive(Clone)]
pub struct FilePair {
    /// Relative to the workspace root.
    pub path: Utf8PathBuf,
    pub base: String,
    pub head: String,
}

/// Both texts of each path in `overlay` that `is_selected`, which also learns whether the base has the file. A rename
/// is a deletion and an addition.
pub fn load_file_pairs(
    overlay: &Overlay,
    root: &Utf8Path,
    is_selected: impl Fn(&Utf8Path, bool) -> bool,
) -> Vec<FilePair> {
    let selected = overlay.iter().filter(|(path, content)| is_selected(path, content.is_some()));
    let load_pair = |(path, content): (&Utf8PathBuf, &Option<Vec<u8>>)| FilePair {
        path: make_relative_path(path, root),
        base: decode_text(content.as_deref().unwrap_or_default()),
        head: decode_text(&fs::read(path).unwrap_or_default()),
    };
    selected.map(load_pair).collect()
}

pub fn is_rust(name: &str) -> bool {
    name.ends_with(".rs")
}

pub fn canonicalize_path(path: &Utf8Path) -> Option<Utf8PathBuf> {
    dunce::canonicalize(path).ok()?.try_into().ok()
}

/// Without a byte-order mark, and with `\n` for each line ending.
pub fn decode_text(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n")
}
