//! A case file, unpacked into a temporary directory.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex::Regex;
use serde_json::Value;

use crate::header::Header;
use crate::processes::SpawnedCommand;
use crate::support::{Project, TOOL, create_manifest};

pub type FileSnapshot = BTreeMap<PathBuf, Vec<u8>>;

pub struct Case {
    pub header: Header,
    pub project: Project,
    check_script: Option<String>,
}

impl Case {
    /// Writes the files of `case_text`, and runs its `setup.sh`.
    pub fn unpack_files(case_text: &str) -> Self {
        let marker = Regex::new(r"(?m)^-- (.+) --\n").unwrap();
        let names = marker.captures_iter(case_text).map(|captures| captures.get(1).unwrap().as_str());
        let mut files: BTreeMap<_, _> = names.zip(marker.split(case_text).skip(1)).collect();
        let (setup_script, check_script) = (files.remove("setup.sh"), files.remove("check.sh").map(str::to_owned));
        let header = Header::parse_case(case_text);
        let manifest = create_manifest("subject", header.get_value("edition").unwrap_or("2021"));
        if !files.keys().any(|name| name.ends_with("Cargo.toml")) {
            files.insert("Cargo.toml", &manifest);
        }
        let case = Self { project: Project::new(&Vec::from_iter(files)), header, check_script };
        fs::create_dir(case.project.get_sibling_path("outside")).unwrap();
        if let Some(script) = setup_script {
            let mut command = case.create_command("bash");
            command.current_dir(&case.project.root).args(["-exc", script]);
            SpawnedCommand::new(&mut command).wait_for_exit().assert_exit_code(0);
        }
        case
    }

    pub fn run_check_script(&self) {
        if let Some(script) = &self.check_script {
            SpawnedCommand::new(self.create_command("bash").args(["-exc", script])).wait_for_exit().assert_exit_code(0);
        }
    }

    pub fn get_output_directory(&self) -> PathBuf {
        self.project.get_sibling_path("output")
    }

    pub fn get_log_path(&self) -> PathBuf {
        self.project.get_sibling_path("log")
    }

    /// `program` with the case's working directory and environment.
    pub fn create_command(&self, program: &str) -> Command {
        let mut command = self.project.create_program_command(program);
        let directory =
            self.header.get_value("dir").map_or(self.project.root.clone(), |dir| self.project.get_path(dir));
        command.current_dir(&directory).env("PWD", &directory);
        command.env("CASE_TMP", self.project.get_sibling_path("outside")).env("TOOL", TOOL);
        command.env("OUTPUT", self.get_output_directory()).env("LOG", self.get_log_path());
        for assignment in self.header.split_words("env") {
            let (name, value) = assignment.split_once('=').expect("`env` holds NAME=VALUE pairs");
            command.env(name, value.replace("$ROOT", self.project.root.to_str().unwrap()));
        }
        command
    }

    /// The content of every file in the project, except `.git` and cargo's target directories.
    pub fn take_snapshot(&self) -> FileSnapshot {
        let is_target_directory = |path: &Path| path.ends_with("target") && path.with_file_name("Cargo.toml").exists();
        walkdir::WalkDir::new(&self.project.root)
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git" && !is_target_directory(entry.path()))
            .map(|entry| entry.unwrap().path().to_owned())
            .filter(|path| path.is_file())
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect()
    }

    /// The path of `mutant`'s file, and its text with the patch applied.
    pub fn get_patched_source(&self, mutant: &Value) -> (PathBuf, String) {
        let workspace = self.header.get_value("workspace").or(self.header.get_value("dir")).unwrap_or("");
        let path = self.project.get_path(workspace).join(mutant["file"].as_str().unwrap());
        let mut text = self.project.read_file(&path);
        let [start, end] = serde_json::from_value::<[usize; 2]>(mutant["bytes"].clone()).unwrap();
        assert_eq!(mutant["original"], text[start..end], "`bytes` does not select `original`");
        text.replace_range(start..end, mutant["replacement"].as_str().unwrap());
        (path, text)
    }
}
