//! The scripts of the GitHub action.

use crate::support::get_repository_root;
#[cfg(unix)]
use crate::support::{Project, Run};

#[test]
fn action_scripts_contain_no_workflow_expression() {
    let action = std::fs::read_to_string(get_repository_root().join("action.yml")).unwrap();
    let scripts: Vec<_> = action.lines().filter_map(|line| line.trim().strip_prefix("run: ")).collect();
    assert_eq!(scripts.len(), 4);
    assert!(scripts.iter().all(|script| !script.contains("${{") && !script.starts_with(['|', '>'])));
}

#[cfg(unix)]
#[test]
fn action_passes_inputs_as_arguments_and_ignores_the_gates_of_a_shard() {
    let project = Project::from_library("");
    project.commit_all("start");
    project.run_git(&["branch", "$(touch${IFS}ran)"]);
    project.write_file("src/lib.rs", "pub fn f(n: u8) -> bool { n > 1 }\n");
    let run_step = |report: &str, inputs: [&str; 4]| {
        let mut command = project.create_program_command("bash");
        command.arg(get_repository_root().join("action/run.sh")).env("MUTATE_PROGRAM", crate::support::TOOL);
        command.env("MUTATE_REPORT", report).env("GITHUB_OUTPUT", project.get_sibling_path("outputs"));
        Run::from_command(
            command.envs(["MUTATE_SINCE", "MUTATE_SHARD", "MUTATE_MERGE", "MUTATE_ARGS"].into_iter().zip(inputs)),
        )
    };
    run_step("target/shards/a", ["$(touch${IFS}ran)", "1/1", "", "--re 'replace > with >='\n-- --skip $HOME*"])
        .assert_exit_code(0);
    assert_eq!(project.read_file(project.get_sibling_path("outputs")), "exit-code=2\nbuilt=true\n");
    assert!(!project.get_path("ran").exists());
    run_step("target/all", ["main", "", "target/shards", " "]).assert_exit_code(2);
    let report = project.read_json("target/all/report.json");
    assert_eq!(report["run"]["test_args"], serde_json::json!(["--skip", "$HOME*"]));
    assert_eq!(report["summary"]["survived"], 1);
}

/// Writes a release as `release.yml` does. Its binaries are scripts, and the one for glibc fails.
#[cfg(target_os = "linux")]
const CREATE_RELEASE: &str = r#"
mkdir -p "$1" && cd "$1"
for variant in gnu:1 musl:0; do
    printf '#!/bin/sh\necho %s\nexit %s\n' "${variant%:*}" "${variant#*:}" > cargo-mutate
    chmod +x cargo-mutate
    tar -czf "cargo-mutate-x86_64-unknown-linux-${variant%:*}.tar.gz" cargo-mutate
done
sha256sum -- *.tar.gz > SHA256SUMS
bash "$2/action/source-hash.sh" > SOURCE_HASH
"#;

#[cfg(target_os = "linux")]
#[test]
fn action_installs_a_release_only_with_the_same_source_and_a_matching_checksum() {
    let (project, action) = (Project::new(&[]), get_repository_root());
    let release = format!("server/owner/tool/releases/download/v{}", env!("CARGO_PKG_VERSION"));
    let mut command = project.create_program_command("bash");
    Run::from_command(command.args(["-ec", CREATE_RELEASE, "-", &release]).arg(action)).assert_exit_code(0);
    let source_hash = project.read_file(format!("{release}/SOURCE_HASH"));
    let run_download = |overrides: &[(&str, &str)]| {
        project.write_file("outputs", "");
        let mut command = project.create_program_command("bash");
        command.arg(action.join("action/download.sh")).env("GITHUB_ACTION_PATH", action);
        command.env("GITHUB_SERVER_URL", format!("file://{}", project.get_path("server").display()));
        command.env("GITHUB_OUTPUT", project.get_path("outputs")).env("MUTATE_TOOL", project.get_path("tool"));
        command.envs([("RUNNER_OS", "Linux"), ("RUNNER_ARCH", "X64"), ("MUTATE_REPOSITORY", "owner/tool")]);
        let run = Run::from_command(command.env("MUTATE_SOURCE_HASH", source_hash.trim()).envs(overrides.to_vec()));
        let is_installed = project.get_path("tool/bin/cargo-mutate").exists();
        assert_eq!(project.read_file("outputs"), if is_installed { "installed=true\n" } else { "" });
        (run, is_installed)
    };
    for (variable, cause) in [
        (("MUTATE_SOURCE_HASH", "0"), "this revision differs"),
        (("MUTATE_REPOSITORY", "owner/fork"), "cannot be downloaded"),
        (("MUTATE_REPOSITORY", ""), "a local directory"),
        (("RUNNER_ARCH", "ARM64"), "has no binary that runs here"),
        (("RUNNER_ARCH", "X86"), "no release has a binary"),
    ] {
        let (run, is_installed) = run_download(&[variable]);
        run.assert_exit_code(0).assert_output_contains(cause);
        assert!(!is_installed, "{variable:?}");
    }

    let checksums_path = format!("{release}/SHA256SUMS");
    let checksums = project.read_file(&checksums_path);
    project.write_file(&checksums_path, "0".repeat(64) + &checksums[64..]);
    let (run, is_installed) = run_download(&[]);
    run.assert_exit_code(1).assert_output_contains("checksum");
    assert!(!is_installed);

    project.write_file(&checksums_path, checksums);
    run_download(&[]).0.assert_exit_code(0);
    assert!(project.read_file("tool/bin/cargo-mutate").contains("echo musl"));
}
