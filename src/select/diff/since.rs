//! Asks git what has changed since a merge base.
//!
//! Only plumbing commands are used: they ignore the user's diff settings, and unlike `git diff` never write the index.

use std::fs;
use std::io::{BufRead, Seek, Write};
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use camino::{Utf8Path, Utf8PathBuf};

use super::files::{BaseTree, canonicalize_path, decode_text, is_rust};
use crate::syntax::MAX_FILE_BYTES;
use crate::workspace::Workspace;

const SUBMODULE_MODE: &str = "160000";
const REGULAR_FILE_MODE_PREFIX: &str = "100";
const ABSENT_MODE: &str = "000000";
/// A larger file keeps its present content on the base.
const MAX_BLOB_BYTES: u64 = 64 << 20;

pub fn load_base_tree(reference: &str, workspace: &Workspace) -> Result<BaseTree> {
    let repository_root = read_git_line(&workspace.root, &["rev-parse", "--show-toplevel"])
        .context("--since needs git and a git repository; elsewhere, use --in-diff")?;
    let repository_root = Utf8PathBuf::from(repository_root);
    let mut tree = BaseTree::default();
    collect_changed_files(&repository_root, &find_merge_base(&repository_root, reference)?, workspace, &mut tree)?;
    Ok(tree)
}

fn find_merge_base(repository_root: &Utf8Path, reference: &str) -> Result<String> {
    let create_error = |cause: String, fix: &str| {
        if read_git_line(repository_root, &["rev-parse", "--is-shallow-repository"])
            .is_ok_and(|output| output == "true")
        {
            return anyhow!(
                "{cause}, and this clone is shallow\nFetch the history with `git fetch --unshallow origin \
                 '+refs/heads/*:refs/remotes/origin/*'`. In CI, set `fetch-depth: 0` for actions/checkout, or \
                 `GIT_DEPTH: 0` on GitLab."
            );
        }
        anyhow!("{cause}\n{fix}")
    };
    let commit = read_git_line(
        repository_root,
        &["rev-parse", "--verify", "--end-of-options", &format!("{reference}^{{commit}}")],
    );
    let commit = commit.map_err(|_| {
        let fix = "Give --since one branch, tag or commit. A remote's branch is named like origin/main, once fetched.";
        create_error(format!("git knows no commit named `{reference}`"), fix)
    })?;
    read_git_line(repository_root, &["merge-base", &commit, "HEAD"]).map_err(|_| {
        let fix = "Give --since the branch that this one started from.";
        create_error(format!("`{reference}` and HEAD have no common ancestor"), fix)
    })
}

/// Adds the files under `repository_root` that differ from `base`, whether committed, staged, edited or untracked.
fn collect_changed_files(
    repository_root: &Utf8Path,
    base: &str,
    workspace: &Workspace,
    tree: &mut BaseTree,
) -> Result<()> {
    let flags = ["--raw", "-z", "--no-abbrev", "--find-renames", "-l0", "--ignore-submodules=none"];
    let listing = run_git(repository_root, &[&["diff-index"], &flags[..], &[base, "--"]].concat(), "")?;
    let listing = String::from_utf8_lossy(&listing);
    let mut fields = listing.split_terminator('\0');
    let root = canonicalize_path(repository_root).with_context(|| format!("cannot resolve {repository_root}"))?;
    let mut files = Vec::new();
    while let Some(header) = fields.next() {
        let [old_mode, mode, object, _, status] = header.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
        else {
            return Err(anyhow!("git diff-index printed a line of an unknown form: {header}"));
        };
        let old_name = fields.next().context("git diff-index named no file")?;
        let name =
            if status.starts_with('R') { fields.next().context("git diff-index named no file")? } else { old_name };
        let path = root.join(name);
        if mode == SUBMODULE_MODE && workspace.members.iter().any(|member| member.manifest_path.starts_with(&path)) {
            let empty_tree = read_git_line(&path, &["hash-object", "-t", "tree", "--stdin"])?;
            collect_changed_files(&path, if status == "A" { &empty_tree } else { object }, workspace, tree)
                .with_context(|| format!("cannot compare the submodule {name} with its commit {object}"))?;
        } else if [old_mode, mode].iter().any(|mode| mode.starts_with(REGULAR_FILE_MODE_PREFIX))
            && old_mode != SUBMODULE_MODE
            && !path.is_symlink()
            && !path.metadata().is_ok_and(|metadata| metadata.len() > MAX_BLOB_BYTES)
        {
            files.push(((old_mode != ABSENT_MODE).then(|| root.join(old_name)), path, object));
        }
    }

    let untracked = run_git(repository_root, &["ls-files", "-z", "--others", "--exclude-standard"], "")?;
    let target_directory = canonicalize_path(&workspace.target_directory);
    for name in String::from_utf8_lossy(&untracked).split_terminator('\0') {
        let path = root.join(name);
        if !target_directory.as_ref().is_some_and(|target| path.starts_with(target)) && !path.is_symlink() {
            // Without its lock file, the base would have other dependencies.
            tree.overlay.extend((path.file_name() != Some("Cargo.lock")).then(|| (path.clone(), None)));
            tree.old_texts.insert(path, String::new());
        }
    }

    let blobs = read_blobs(repository_root, files.iter().map(|(.., object)| *object))?;
    for ((old_path, path, _), old) in files.into_iter().zip(blobs) {
        let new = fs::read(&path).ok();
        // The listing also has files that were only touched.
        let is_same = new
            .as_ref()
            .is_some_and(|new| *new == old || decode_text(new) == decode_text(&old) && str::from_utf8(new).is_ok());
        if !is_same && new.is_some() && may_be_source(&path) {
            tree.old_texts.insert(path.clone(), decode_text(&old));
        } else {
            tree.old_texts.remove(&path);
        }
        if is_same && old_path.as_ref() == Some(&path) {
            tree.overlay.remove(&path);
        } else {
            tree.overlay.entry(path).or_default();
            tree.overlay.extend(old_path.map(|old_path| (old_path, Some(old))));
        }
    }
    Ok(())
}

/// `#[path]` and `include!` accept any file name, so only the content can rule a file out.
fn may_be_source(path: &Utf8Path) -> bool {
    let is_text = || path.metadata().is_ok_and(|it| it.len() <= MAX_FILE_BYTES) && fs::read_to_string(path).is_ok();
    is_rust(path.as_str()) || is_text()
}

/// The content of each object. An added file has the null object, which gives none.
fn read_blobs<'a>(repository_root: &Utf8Path, objects: impl Iterator<Item = &'a str>) -> Result<Vec<Vec<u8>>> {
    let request: String = objects.flat_map(|object| [object, "\n"]).collect();
    let output = run_git(repository_root, &["cat-file", "--batch=%(objectsize)"], &request)?;
    let mut rest = output.as_slice();
    let read = |object: &str| {
        let mut header = String::new();
        rest.read_line(&mut header)?;
        if object.bytes().all(|digit| digit == b'0') {
            return Ok(Vec::new());
        }
        let size: usize = header.trim().parse().with_context(|| format!("git cannot read the object {object}"))?;
        let content = rest.split_off(..size + 1).context("git cat-file ended early")?;
        Ok(content[..size].to_vec())
    };
    request.lines().map(read).collect()
}

fn read_git_line(directory: &Utf8Path, args: &[&str]) -> Result<String> {
    Ok(String::from_utf8(run_git(directory, args, "")?)?.trim_end_matches(['\r', '\n']).to_owned())
}

fn run_git(directory: &Utf8Path, args: &[&str], input: &str) -> Result<Vec<u8>> {
    // A file, since a pipe could fill up while git waits for its output to be read.
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mut command = Command::new("git");
    // Git sets these for its hooks, and they hold only in the directory where the hook starts.
    for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(name);
    }
    let output = command.args(args).current_dir(directory).stdin(stdin).output().context("cannot start git")?;
    ensure!(output.status.success(), "git {} failed: {}", args[0], String::from_utf8_lossy(&output.stderr).trim());
    Ok(output.stdout)
}
