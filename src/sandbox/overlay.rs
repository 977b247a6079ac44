//! Turns the listing of the user's tree into that of another revision.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::listing::Item;
use crate::workspace::Overlay;

/// Changes only paths below `top` whose directories are copied.
pub fn apply_overlay(items: &mut BTreeMap<PathBuf, Item>, overlay: &Overlay, top: &Path) {
    let list_directories = |path| Path::ancestors(path).skip(1).take_while(|directory| directory.starts_with(top));
    for path in overlay.iter().filter(|(_, content)| content.is_none()).map(|(path, _)| path.as_std_path()) {
        if matches!(items.get(path), None | Some(Item::Directory(_))) {
            continue;
        }
        items.remove(path);
        // Cargo refuses an empty directory that a `members` glob matches.
        for directory in list_directories(path) {
            if items.range(directory.to_owned()..).nth(1).is_some_and(|(next, _)| next.starts_with(directory)) {
                break;
            }
            items.remove(directory);
        }
    }
    for (path, content) in overlay.iter().filter_map(|(path, content)| Some((path.as_std_path(), content.as_ref()?))) {
        let is_copied = |directory| matches!(items.get(directory), None | Some(Item::Directory(_)));
        if !path.starts_with(top) || !list_directories(path).all(is_copied) {
            continue;
        }
        let item = match (items.get(path), String::from_utf8(content.clone())) {
            (Some(Item::Source(_) | Item::Directory(_)), _) => continue,
            (Some(Item::Toml(_)), Ok(text)) => Item::Toml(text),
            (_, Ok(text)) if path.ends_with("Cargo.toml") => Item::Toml(text),
            _ => Item::Bytes(content.clone()),
        };
        items.insert(path.to_owned(), item);
        for directory in list_directories(path) {
            items.entry(directory.to_owned()).or_insert(Item::Directory(None));
        }
    }
}
