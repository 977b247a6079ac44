//! Cargo's configuration files. `cargo_config2` does not follow their `include` key, so this does.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_config2::{Config, ResolveOptions, Walk};

/// Cargo refuses a cycle; this only keeps one from overflowing the stack first.
const MAX_FILE_COUNT: usize = 100;

pub struct ConfigFile {
    pub path: PathBuf,
    table: toml::Table,
}

impl ConfigFile {
    /// What its relative paths start from.
    pub fn get_base_directory(&self) -> &Path {
        self.path.ancestors().nth(2).unwrap_or(&self.path)
    }
}

/// The files that apply in `directory`, highest precedence first.
pub fn list_config_files(directory: &Path) -> Result<Vec<ConfigFile>> {
    let mut pending: Vec<_> = Walk::new(directory).collect();
    pending.reverse();
    let mut files = Vec::new();
    while let Some(path) = pending.pop() {
        ensure!(files.len() < MAX_FILE_COUNT, "cargo's configuration files include each other in a cycle");
        let read = || anyhow::Ok(fs::read_to_string(&path)?.parse::<toml::Table>()?);
        let table = read().with_context(|| format!("cannot read cargo's configuration file {}", path.display()))?;
        let included = table.get("include").and_then(toml::Value::as_array).into_iter().flatten();
        let included = included.filter_map(|entry| entry.get("path").unwrap_or(entry).as_str());
        pending.extend(included.map(|name| path.with_file_name(name)).filter(|path| path.exists()));
        files.push(ConfigFile { path, table });
    }
    Ok(files)
}

/// The values in the `[env]` tables that apply in `directory`, apart from relative paths.
pub fn list_env_values(directory: &Path) -> Vec<(String, String)> {
    let files = list_config_files(directory).unwrap_or_default();
    let variables = files.iter().filter_map(|file| file.table.get("env")?.as_table()).flatten();
    let variables = variables.filter(|(_, variable)| variable.get("relative") != Some(&true.into()));
    variables
        .filter_map(|(name, it)| Some((name.clone(), it.get("value").unwrap_or(it).as_str()?.to_owned())))
        .collect()
}

/// All the files and variables together.
pub struct ResolvedConfig {
    pub config: Config,
    /// The directories in which copies of the files were read, with the bases of the originals.
    copies: Vec<(PathBuf, PathBuf)>,
}

impl ResolvedConfig {
    pub fn load_config(directory: &Path, options: ResolveOptions) -> Result<Self> {
        let files = list_config_files(directory)?;
        if !files.iter().any(|file| file.table.contains_key("include")) {
            return Ok(Self { config: Config::load_with_options(directory, options)?, copies: Vec::new() });
        }
        // Nested directories give the same order of precedence.
        let scratch = tempfile::tempdir()?;
        let (mut copy_directory, mut copies) = (scratch.path().to_owned(), Vec::new());
        for file in files.iter().rev() {
            copy_directory.push("_");
            fs::create_dir_all(copy_directory.join(".cargo"))?;
            fs::copy(&file.path, copy_directory.join(".cargo/config.toml"))?;
            copies.push((copy_directory.clone(), file.get_base_directory().to_owned()));
        }
        Ok(Self { config: Config::load_with_options(copy_directory, options.cargo_home(None))?, copies })
    }

    /// Maps the path of a configured program from a copy's directory to the original's.
    pub fn resolve_program(&self, path: &Path) -> PathBuf {
        let moved = self.copies.iter().rev().find_map(|(copy, base)| Some(base.join(path.strip_prefix(copy).ok()?)));
        moved.unwrap_or_else(|| path.to_owned())
    }
}
