//! Finds the paths in manifests, cargo's configuration and other text, and maps them into a sandbox.

use std::path::{Path, PathBuf, is_separator};

use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::listing::ProjectDirectories;
use crate::workspace::SandboxPaths;
use crate::workspace::files::{normalize_path, resolve_links};

/// Keys whose values are paths. `value` is one only beside `relative = true`.
const PATH_KEYS: [&str; 6] = ["path", "paths", "workspace", "build", "lockfile-path", "value"];
/// Keys of vendored registries. Cargo only reads them, and a different path in each sandbox would make each one
/// compile all dependencies again.
pub const REGISTRY_KEYS: [&str; 2] = ["directory", "local-registry"];
/// Characters that end a path inside a longer text, such as a list or a command line.
const PATH_DELIMITERS: [char; 10] = [':', ';', ',', '=', ' ', '\t', '\n', '"', '\'', '?'];

/// Calls `visit` with the key of each string in `table`, and replaces the string if it returns a value.
pub fn visit_strings(table: &mut dyn TableLike, visit: &mut impl FnMut(&str, &str) -> Option<String>) {
    let is_relative = table.get("relative").and_then(Item::as_bool) == Some(true);
    for (key, item) in table.iter_mut() {
        let key = if key.get() == "value" && !is_relative { "" } else { key.get() };
        match item {
            // These tables belong to other tools, or hold names that only resemble path keys.
            _ if matches!(key, "metadata" | "features" | "alias") => {}
            Item::Table(table) => visit_strings(table, visit),
            Item::ArrayOfTables(tables) => tables.iter_mut().for_each(|table| visit_strings(table, visit)),
            Item::Value(value) => visit_value(key, value, visit),
            Item::None => {}
        }
    }
}

fn visit_value(key: &str, value: &mut Value, visit: &mut impl FnMut(&str, &str) -> Option<String>) {
    match value {
        Value::InlineTable(table) => visit_strings(table, visit),
        Value::Array(values) => values.iter_mut().for_each(|value| visit_value(key, value, visit)),
        _ => {
            if let Some(replacement) = value.as_str().and_then(|text| visit(key, text)) {
                *value = replacement.into();
            }
        }
    }
}

pub fn is_path_key(key: &str) -> bool {
    PATH_KEYS.contains(&key)
}

/// The paths that `document` refers to, each with its key. Relative ones start from `base_directory`.
pub fn list_path_references(document: &mut DocumentMut, base_directory: &Path) -> Vec<(String, PathBuf)> {
    let mut references = Vec::new();
    visit_strings(document.as_table_mut(), &mut |key, text| {
        if is_path_key(key) {
            references.push((key.to_owned(), normalize_path(&base_directory.join(text))));
        }
        None
    });
    references
}

/// Maps references to the project into one sandbox.
pub struct PathMapper<'a> {
    pub project: &'a ProjectDirectories,
    pub paths: &'a SandboxPaths,
}

impl PathMapper<'_> {
    /// Maps the absolute paths in a manifest or a configuration file. Relative ones already lead into the sandbox.
    pub fn map_toml(&self, text: &str) -> String {
        let Ok(mut document) = text.parse::<DocumentMut>() else { return text.to_owned() };
        let mut is_changed = false;
        visit_strings(document.as_table_mut(), &mut |key, value| {
            let is_kept = REGISTRY_KEYS.contains(&key) || key.ends_with("flags") || key == "git";
            Some(self.map_text(value)).filter(|mapped| !is_kept && mapped != value).inspect(|_| is_changed = true)
        });
        if is_changed { document.to_string() } else { text.to_owned() }
    }

    /// Maps each absolute path in `text` that leads into the project, also through symbolic links.
    pub fn map_text(&self, text: &str) -> String {
        let (mut mapped, mut index) = (String::new(), 0);
        while let Some(character) = text[index..].chars().next() {
            let (before, rest) = text.split_at(index);
            let can_start_path = before.is_empty() || before.ends_with(PATH_DELIMITERS) || before.ends_with("://");
            if let Some((length, path)) = can_start_path.then(|| self.map_leading_path(rest)).flatten() {
                mapped += &path.to_string_lossy();
                index += length;
            } else {
                mapped.push(character);
                index += character.len_utf8();
            }
        }
        mapped
    }

    /// The length of the path at the start of `text`, and its copy. A path can contain delimiters, so the shortest
    /// candidate that leads into the project is taken.
    fn map_leading_path(&self, text: &str) -> Option<(usize, PathBuf)> {
        // `//` starts the host of a URL.
        if !Path::new(text).is_absolute() || text.starts_with("//") {
            return None;
        }
        let line = text.lines().next()?;
        line.match_indices(PATH_DELIMITERS).map(|(end, _)| end).chain([line.len()]).find_map(|end| {
            let candidate = line[..end].trim_end_matches(is_separator);
            let path = resolve_links(candidate.as_ref());
            self.project.contains_path(&path).then(|| (candidate.len(), self.paths.map_path(&path)))
        })
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn map_with(map: impl Fn(&PathMapper<'_>) -> String) -> String {
        let project = ProjectDirectories {
            included: vec!["/my app".into(), "/shop".into()],
            shared: vec!["/shop/.cargo".into()],
        };
        let paths = SandboxPaths::new("/copy".into(), "/".into(), "/shop".as_ref());
        map(&PathMapper { project: &project, paths: &paths })
    }

    #[test]
    fn maps_only_whole_paths_into_the_project() {
        for (text, expected) in [
            ("/shop", "/copy/shop"),
            ("/shop/data/", "/copy/shop/data/"),
            ("/my app/data", "/copy/my app/data"),
            ("/no/bin:/shop/bin:/shop/.cargo/bin", "/no/bin:/copy/shop/bin:/shop/.cargo/bin"),
            ("sqlite:///shop/db?mode=rw", "sqlite:///copy/shop/db?mode=rw"),
            ("--data=/shop/data --verbose", "--data=/copy/shop/data --verbose"),
            ("/shopping /no/shop http://shop/shop", "/shopping /no/shop http://shop/shop"),
        ] {
            assert_eq!(map_with(|mapper| mapper.map_text(text)), expected);
        }
    }

    #[test]
    fn maps_toml_strings_except_flags_and_registries() {
        let unchanged = "[build]\nrustflags = ['-L', '/shop/lib']\n[source.vendored]\ndirectory = '/shop/vendor'\n";
        let mapped = map_with(|mapper| mapper.map_toml(&format!("{unchanged}[env]\nDATA = '/shop/data'\n")));
        assert_eq!(mapped, format!("{unchanged}[env]\nDATA = \"/copy/shop/data\"\n"));
    }
}
