//! The commands that run a recorded compiler again, in the sandbox of the instrumented build.

use camino::{Utf8Path, Utf8PathBuf};

use super::compiler_record::{Caller, CompilerRecord};
use crate::process::CommandSpec;

/// They choose what the compiler writes and prints, and each has a value.
const OUTPUT_FLAGS: [&str; 6] = ["-o", "--out-dir", "--emit", "--error-format", "--json", "--color"];
const JOBSERVER_VARIABLE: &str = "CARGO_MAKEFLAGS";
const JSON_FLAG: &str = "--error-format=json";
const MERGE_FLAG: &str = "--merge-doctests";

impl CompilerRecord {
    pub fn is_library(&self) -> bool {
        let crate_types = Vec::from_iter(self.list_flag_values("--crate-type"));
        !crate_types.is_empty() && crate_types.iter().all(|it| matches!(*it, "lib" | "rlib"))
    }

    /// The path of a library's outputs in `directory`, without their extensions but with the dot.
    fn format_library_prefix(&self, directory: Option<&Utf8Path>) -> String {
        format!("{}/lib{}.", directory.map_or("", Utf8Path::as_str), self.get_output_stem())
    }

    pub fn get_executable_path(&self, directory: &Utf8Path) -> Utf8PathBuf {
        directory.join(self.get_output_stem())
    }

    pub fn depends_on(&self, library: &Self) -> bool {
        let prefix = library.format_library_prefix(library.get_output_directory());
        self.list_flag_values("--extern").any(|value| value.contains(&prefix))
    }

    /// Stops after macro expansion, and writes no file. Rustc prints its dep-info, and rustdoc the list of doctests.
    pub fn create_expansion_command(&self) -> CommandSpec {
        let mut command = self.create_base_command();
        command.add_args([
            JSON_FLAG,
            if self.caller == Caller::CargoForRustdoc { "--test-args=--list" } else { "--emit=dep-info=-" },
        ]);
        // With no jobserver, the compiler would write to a pipe of its own, which counts as a side effect.
        command.set_env(JOBSERVER_VARIABLE, "--jobserver-auth=fifo:/dev/null");
        command
    }

    /// Makes rustdoc compile each doctest, and run none.
    pub fn create_doctest_check_command(&self) -> CommandSpec {
        let mut command = self.create_base_command();
        command.add_args(["--no-run", "--color=never"]);
        command
    }

    pub fn is_rustdoc_of(&self, doctest: &Self) -> bool {
        let [own, other] = [self, doctest].map(|record| record.command.env.get("CARGO_MANIFEST_DIR"));
        self.caller == Caller::CargoForRustdoc && own == other
    }

    /// Writes the outputs in `directory`. Each of `replaced` is a unit with the directory that has its new outputs.
    pub fn create_compile_command(
        &self,
        directory: &Utf8Path,
        replaced: &[(&Self, Utf8PathBuf)],
        is_check_only: bool,
    ) -> CommandSpec {
        let mut command = self.create_base_command();
        let kinds = if is_check_only { vec!["metadata"] } else { self.list_flag_values("--emit").collect() };
        command.add_args([JSON_FLAG]).add_args(kinds.into_iter().map(|kinds| format!("--emit={kinds}")));
        match self.list_flag_values("-o").next() {
            Some(_) => command.add_args(["-o", self.get_executable_path(directory).as_str()]),
            None => command.add_args(["--out-dir", directory.as_str()]),
        };
        for (library, new_directory) in replaced.iter().filter(|(unit, _)| unit.is_library()) {
            let [old, new] =
                [library.get_output_directory(), Some(new_directory)].map(|it| library.format_library_prefix(it));
            command.args.iter_mut().for_each(|arg| *arg = arg.replace(&old, &new));
            // Of the candidates for an indirect dependency, rustc takes the one with the expected hash.
            command.add_args([format!("-Ldependency={new_directory}")]);
        }
        command
    }

    fn create_base_command(&self) -> CommandSpec {
        let mut command = CommandSpec { args: Vec::new(), ..self.command.clone() };
        let mut args = self.command.args.iter().peekable();
        while let Some(arg) = args.next() {
            let (flag, has_value) = arg.split_once('=').map_or((arg.as_str(), false), |(flag, _)| (flag, true));
            if OUTPUT_FLAGS.contains(&flag) || flag == MERGE_FLAG {
                args.next_if(|_| !has_value);
            } else if args.next_if(|option| arg == "-C" && option.starts_with("incremental=")).is_none() {
                command.args.push(arg.clone());
            }
        }
        // Rustdoc compiles merged doctests even to list them.
        if self.caller == Caller::CargoForRustdoc && self.list_flag_values("--edition").any(|it| it >= "2024") {
            command.add_args([format!("{MERGE_FLAG}=no")]);
        }
        command.remove_env(JOBSERVER_VARIABLE);
        command
    }
}
