//! The output directory. It may hold the user's own files, which are never changed.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result, bail, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;

use super::mutants_out::{self, CAUGHT, MISSED, TIMEOUT, UNVIABLE, write_names};
use crate::schema::report::{FORMAT, Report};

const REPORT: &str = "report.json";
/// The last report that had verdicts, kept while `report.json` has none.
const PREVIOUS_REPORT: &str = ".cargo-mutate.earlier.json";
const PREVIOUS_REPORT_TEMPORARY: &str = ".cargo-mutate.new.earlier.json";
const VERDICT_CACHE: &str = ".cargo-mutate.verdicts.json";
const VERDICT_CACHE_TEMPORARY: &str = ".cargo-mutate.new.verdicts.json";
const MUTANTS_OUT: &str = "mutants.out";
const LOCK: &str = ".cargo-mutate.lock";
const DEBUG_LOG: &str = "cargo-mutate-debug.log";
/// The files beside the formats. Their names are this tool's own.
const AUXILIARY_FILES: [&str; 6] =
    [PREVIOUS_REPORT, PREVIOUS_REPORT_TEMPORARY, VERDICT_CACHE, VERDICT_CACHE_TEMPORARY, LOCK, DEBUG_LOG];

/// Ends each file that can hold a comment. The JSON formats name the tool in a field.
const COMMENT: &str = "\n<!-- Written by cargo-mutate -->\n";

struct Format {
    name: &'static str,
    /// Large formats are streamed, to limit memory use.
    write: fn(&Report, &mut BufWriter<File>) -> io::Result<()>,
}

/// `report.json` is last, so that every other format exists when it appears.
const FORMATS: &[Format] = &[
    Format { name: "index.html", write: super::html::write_report },
    Format { name: "stryker.json", write: super::stryker::write_report },
    Format {
        name: "summary.md",
        write: |report, writer| writer.write_all(super::markdown::render_summary(report).as_bytes()),
    },
    Format {
        name: "report.sarif",
        write: |report, writer| writer.write_all(super::sarif::render_log(report).as_bytes()),
    },
    Format { name: "junit.xml", write: super::junit::write_report },
    Format { name: "gl-code-quality.json", write: super::gitlab::write_report },
    Format { name: "mutants.out/caught.txt", write: |report, writer| write_names(report, CAUGHT, writer) },
    Format { name: "mutants.out/missed.txt", write: |report, writer| write_names(report, MISSED, writer) },
    Format { name: "mutants.out/timeout.txt", write: |report, writer| write_names(report, TIMEOUT, writer) },
    Format { name: "mutants.out/unviable.txt", write: |report, writer| write_names(report, UNVIABLE, writer) },
    Format { name: "mutants.out/outcomes.json", write: mutants_out::write_outcomes },
    Format {
        name: REPORT,
        write: |report, writer| serde_json::to_writer(&mut *writer, report).map(|()| writeln!(writer))?,
    },
];

impl Format {
    fn is_json(&self) -> bool {
        self.name.ends_with(".json") || self.name.ends_with(".sarif")
    }

    /// Whether the directory has a file of this name that this tool did not write.
    fn has_foreign_file(&self, directory: &Utf8Path) -> Result<bool> {
        let path = directory.join(self.name);
        let Some(content) = ignore_not_found(fs::read(&path)).with_context(|| format!("cannot read {path}"))? else {
            return Ok(false);
        };
        if self.name.starts_with(MUTANTS_OUT) {
            // The lists have no marker. The output of cargo-mutants is replaced, as its own next run would do.
            return Ok(!content.is_empty() && !path.with_file_name("outcomes.json").exists());
        }
        let marker = if self.is_json() { "\"cargo-mutate" } else { COMMENT.trim() };
        let is_blank = matches!(content.trim_ascii(), b"" | b"[]");
        Ok(!is_blank && memchr::memmem::find(&content, marker.as_bytes()).is_none())
    }

    fn get_temporary_path(&self, directory: &Utf8Path) -> Utf8PathBuf {
        directory.join(format!(".cargo-mutate.new.{}", self.name.replace('/', ".")))
    }

    fn write_temporary_file(&self, directory: &Utf8Path, report: &Report) -> Result<()> {
        let trailer = if self.is_json() || self.name.starts_with(MUTANTS_OUT) { "" } else { COMMENT };
        let write = || {
            let mut file = BufWriter::with_capacity(1 << 16, File::create(self.get_temporary_path(directory))?);
            (self.write)(report, &mut file)?;
            file.write_all(trailer.as_bytes()).and_then(|()| file.flush())
        };
        write().with_context(|| format!("cannot write {}", directory.join(self.name)))
    }
}

/// Every file that this tool may write in a directory.
pub fn list_output_files(directory: &Utf8Path) -> Vec<Utf8PathBuf> {
    let formats = FORMATS.iter().flat_map(|format| [directory.join(format.name), format.get_temporary_path(directory)]);
    formats.chain(AUXILIARY_FILES.map(|name| directory.join(name))).chain([directory.join(MUTANTS_OUT)]).collect()
}

/// Replaces the last run's log, without following a link.
pub fn create_debug_log(directory: &Utf8Path) -> io::Result<File> {
    fs::create_dir_all(directory)?;
    ignore_not_found(fs::remove_file(directory.join(DEBUG_LOG)))?;
    File::create_new(directory.join(DEBUG_LOG))
}

pub fn load_report(directory: &Utf8Path) -> Result<Report> {
    let path = directory.join(REPORT);
    read_report(&path)?
        .with_context(|| format!("there is no report at {path}; run `cargo mutate` first, or pass --output"))
}

/// The last report with verdicts in it. A run that failed before testing any mutant does not count.
pub fn load_last_tested_report(directory: &Utf8Path) -> Result<Option<Report>> {
    read_report(&get_last_tested_path(directory))
}

/// By mutant id, the test that killed it last time. These are only hints, so a report that cannot be read gives none.
pub fn load_last_killers(directory: &Utf8Path) -> HashMap<String, String> {
    #[derive(Deserialize)]
    struct KillEntry {
        id: String,
        killed_by: Option<String>,
    }
    #[derive(Deserialize)]
    struct KillList {
        mutants: Vec<KillEntry>,
    }
    let kills = fs::read(get_last_tested_path(directory))
        .ok()
        .and_then(|bytes| serde_json::from_slice::<KillList>(&bytes).ok());
    kills.into_iter().flat_map(|it| it.mutants).filter_map(|kill| Some((kill.id, kill.killed_by?))).collect()
}

fn get_last_tested_path(directory: &Utf8Path) -> Utf8PathBuf {
    directory.join(if [PREVIOUS_REPORT, REPORT].iter().all(|name| directory.join(name).exists()) {
        PREVIOUS_REPORT
    } else {
        REPORT
    })
}

fn read_report(path: &Utf8Path) -> Result<Option<Report>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let Some(text) = ignore_not_found(fs::read_to_string(path)).with_context(|| format!("cannot read {path}"))? else {
        return Ok(None);
    };
    let text = text.trim_start_matches('\u{feff}');
    let format_parse_error = || format!("{path} is not a report of cargo-mutate");
    let Version { format } = serde_json::from_str(text).with_context(format_parse_error)?;
    ensure!(format <= FORMAT, "{path} has format {format}, and this release reads {FORMAT}; upgrade cargo-mutate");
    serde_json::from_str(text).with_context(format_parse_error)
}

/// Fails if a report here would replace a file that this tool did not write.
pub fn check_output_directory(directory: &Utf8Path) -> Result<()> {
    for format in FORMATS {
        if format.has_foreign_file(directory)? {
            let path = directory.join(format.name);
            bail!("{path} was not written by cargo-mutate; move it, or give --output another directory");
        }
    }
    Ok(())
}

/// Writes every format. None is replaced until all are on disk, and a lock serialises concurrent runs.
pub fn write_reports(directory: &Utf8Path, report: &Report) -> Result<()> {
    fs::create_dir_all(directory.join(MUTANTS_OUT))
        .with_context(|| format!("cannot create the report's directory {directory}"))?;
    check_output_directory(directory)?;
    let _lock = acquire_lock(&directory.join(LOCK)).with_context(|| format!("cannot write to {directory}"))?;
    let result = FORMATS.iter().try_for_each(|format| format.write_temporary_file(directory, report));
    let result = result.and_then(|()| replace_files(directory, report));
    if result.is_err() {
        FORMATS.iter().for_each(|format| drop(fs::remove_file(format.get_temporary_path(directory))));
    }
    result
}

fn replace_files(directory: &Utf8Path, report: &Report) -> Result<()> {
    let previous_path = directory.join(PREVIOUS_REPORT);
    if report.summary.count_tested() > 0 || !directory.join(REPORT).exists() {
        ignore_not_found(fs::remove_file(&previous_path)).with_context(|| format!("cannot remove {previous_path}"))?;
    } else if !previous_path.exists() {
        let temporary_path = directory.join(PREVIOUS_REPORT_TEMPORARY);
        let result =
            fs::copy(directory.join(REPORT), &temporary_path).and_then(|_| fs::rename(&temporary_path, &previous_path));
        result.with_context(|| format!("cannot write {previous_path}"))?;
    }
    FORMATS.iter().try_for_each(|format| {
        let path = directory.join(format.name);
        fs::rename(format.get_temporary_path(directory), &path).with_context(|| format!("cannot replace {path}"))
    })
}

/// Empty if there is none.
pub fn read_verdict_cache(directory: &Utf8Path) -> Vec<u8> {
    fs::read(directory.join(VERDICT_CACHE)).unwrap_or_default()
}

pub fn write_verdict_cache(directory: &Utf8Path, content: &[u8]) -> Result<()> {
    let (path, temporary_path) = (directory.join(VERDICT_CACHE), directory.join(VERDICT_CACHE_TEMPORARY));
    let write_file = || {
        let _lock = acquire_lock(&directory.join(LOCK))?;
        ignore_not_found(fs::remove_file(&temporary_path))?;
        File::create_new(&temporary_path)?.write_all(content)?;
        fs::rename(&temporary_path, &path)
    };
    write_file().with_context(|| format!("cannot write {path}"))
}

/// Removes this tool's files, and the directory if that empties it. Returns whether there were any.
pub fn remove_reports(directory: &Utf8Path) -> Result<bool> {
    let mut paths = AUXILIARY_FILES.map(|name| directory.join(name)).to_vec();
    for format in FORMATS {
        paths.push(format.get_temporary_path(directory));
        if !format.has_foreign_file(directory).unwrap_or(true) {
            paths.push(directory.join(format.name));
        }
    }
    let mut has_removed = false;
    for path in paths {
        has_removed |=
            ignore_not_found(fs::remove_file(&path)).with_context(|| format!("cannot remove {path}"))?.is_some();
    }
    if has_removed {
        let _ = fs::remove_dir(directory.join(MUTANTS_OUT));
        let _ = fs::remove_dir(directory);
    }
    Ok(has_removed)
}

fn acquire_lock(path: &Utf8Path) -> io::Result<File> {
    let file = File::options().create(true).truncate(false).write(true).open(path)?;
    file.lock()?;
    Ok(file)
}

fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
