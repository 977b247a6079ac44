//! The files that rustc read to compile an artifact, from its dep-info (`.d`) file.

use std::fs;

use anyhow::{Context, Result};
use camino::{Utf8Path, Utf8PathBuf};
use cargo_metadata::Artifact;
use walkdir::WalkDir;

use crate::workspace::make_relative_path;

/// Every file that rustc read for `artifact`: modules, and the arguments of `include!` and `include_str!`.
///
/// `workspace_root` is the root of the workspace that cargo built. The paths have their links resolved and are
/// relative to it, like [`crate::model::mutant::Source::path`].
pub fn list_compiled_files(artifact: &Artifact, workspace_root: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let crate_name = artifact.target.name.replace('-', "_");
    let read_adjacent = |output: &Utf8PathBuf| read_dep_info(output, &crate_name);
    let read_original = |output: &Utf8PathBuf| list_originals(output, &crate_name).find_map(|it| read_adjacent(&it));
    let outputs = &artifact.filenames;
    let paths = outputs.iter().find_map(read_adjacent).or_else(|| outputs.iter().find_map(read_original));
    let paths = paths.with_context(|| format!("cannot find rustc's dep-info file for {}", artifact.target.src_path))?;
    let root = canonicalize_path(workspace_root).with_context(|| format!("cannot resolve {workspace_root}"))?;
    let resolved = paths.iter().filter_map(|path| canonicalize_path(&workspace_root.join(path)));
    Ok(resolved.map(|path| make_relative_path(&path, &root)).collect())
}

fn canonicalize_path(path: &Utf8Path) -> Option<Utf8PathBuf> {
    dunce::canonicalize(path).ok()?.try_into().ok()
}

/// The stem of an output file without a library's `lib` prefix, if it belongs to `crate_name`.
fn get_output_stem<'a>(output: &'a Utf8Path, crate_name: &str) -> Option<&'a str> {
    let stem = output.file_stem()?;
    [Some(stem), stem.strip_prefix("lib")].into_iter().flatten().find(|stem| stem.split('-').next() == Some(crate_name))
}

/// Rustc writes `name-hash.d` beside `name-hash` or `libname-hash.rlib`.
fn read_dep_info(output: &Utf8Path, crate_name: &str) -> Option<Vec<String>> {
    let text = fs::read_to_string(output.with_file_name(format!("{}.d", get_output_stem(output, crate_name)?))).ok()?;
    Some(parse_dep_info(&text)).filter(|paths| !paths.is_empty())
}

/// For a binary, cargo reports only its own link to or copy of rustc's output, which lies somewhere below it.
fn list_originals(output: &Utf8Path, crate_name: &str) -> impl Iterator<Item = Utf8PathBuf> {
    // Following a link would count as a use of a placeholder.
    let get_identity =
        |path: &Utf8Path| path.symlink_metadata().ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    let identity = get_identity(output);
    let entries = output.parent().into_iter().flat_map(WalkDir::new);
    let paths = entries.filter_map(|entry| Utf8PathBuf::try_from(entry.ok()?.path().to_owned()).ok());
    paths.filter(move |path| get_output_stem(path, crate_name).is_some() && get_identity(path) == identity)
}

/// Rustc adds an empty rule for each input file. Cargo's own `.d` files, which include dependencies, have none.
pub fn parse_dep_info(text: &str) -> Vec<String> {
    let rules = text.lines().filter(|line| !line.starts_with("# ")).filter_map(|line| line.strip_suffix(':'));
    rules.map(|path| path.replace("\\ ", " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_input_files_and_ignores_variables() {
        let text =
            "C:\\t\\a-1.d: src/lib.rs src/é\\ b.rs\r\n\r\nsrc/lib.rs:\r\nsrc/é\\ b.rs:\r\n\r\n# env-dep:PATH=/bin:\r\n";
        assert_eq!(parse_dep_info(text), ["src/lib.rs", "src/é b.rs"]);
    }

    #[test]
    fn finds_dep_info_of_libraries_and_of_linked_binaries() {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        for (path, text) in [
            ("src/lib.rs", ""),
            ("src/main.rs", ""),
            ("out/any/liblib_tool-1.rlib", ""),
            ("out/any/lib_tool-1.d", "src/../src/lib.rs:\n"),
            ("out/any/lib_tool-2", "binary"),
            ("out/any/lib_tool-2.d", "src/main.rs:\n"),
            ("out/lib-tool.d", "out/lib-tool: src/lib.rs src/main.rs\n"),
        ] {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        fs::hard_link(root.join("out/any/lib_tool-2"), root.join("out/lib-tool")).unwrap();
        let list_files = |output: &str| {
            let message = serde_json::json!({
                "package_id": "", "features": [], "filenames": [root.join(output)], "fresh": true,
                "target": { "name": "lib-tool", "kind": ["bin"], "src_path": "" },
                "profile": { "opt_level": "0", "debug_assertions": true, "overflow_checks": true, "test": false },
            });
            list_compiled_files(&serde_json::from_value(message).unwrap(), root)
        };
        assert_eq!(list_files("out/any/liblib_tool-1.rlib").unwrap(), ["src/lib.rs"]);
        assert_eq!(list_files("out/lib-tool").unwrap(), ["src/main.rs"]);
        assert!(list_files("out/any/lib_tool-3").is_err());
    }
}
