//! Selects the members to mutate, and the members whose tests run.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;
use globset::Glob;

use crate::model::options::PackageOptions;
use crate::workspace::Workspace;

/// Names of members, sorted.
#[derive(Debug, Default)]
pub struct Packages {
    pub mutated: Vec<String>,
    pub tested: Vec<String>,
}

impl Packages {
    pub fn list_unmutated_members(&self, workspace: &Workspace) -> Vec<String> {
        collect_names(&workspace.members).into_iter().filter(|name| !self.mutated.contains(name)).collect()
    }

    /// The flags that select exactly these packages, whatever the diff or the current directory.
    pub fn build_flags(&self, workspace: &Workspace) -> Vec<String> {
        let format_flags = |packages: &[String], workspace_flag: &str, package_flag: &str| match packages {
            _ if packages.len() < workspace.members.len() => {
                packages.iter().flat_map(|package| [package_flag.to_owned(), package.clone()]).collect()
            }
            [_] => Vec::new(),
            _ => vec![workspace_flag.to_owned()],
        };
        let mut flags = format_flags(&self.mutated, "--workspace", "--package");
        if self.tested != self.mutated {
            flags.extend(format_flags(&self.tested, "--test-workspace", "--test-package"));
        }
        flags
    }
}

/// Chooses as cargo would. Unless packages are named, every changed member is added.
pub fn select_packages(
    workspace: &Workspace,
    options: &PackageOptions,
    is_changed: impl Fn(&Package) -> bool,
) -> Result<Packages> {
    let named = find_matching_members(workspace, &options.named)?;
    let mut mutated = if options.workspace {
        collect_names(&workspace.members)
    } else if named.is_empty() {
        let mut members = collect_names(workspace.members.iter().filter(|member| is_changed(member)));
        members.extend(workspace.default_members.iter().cloned());
        members
    } else {
        named
    };
    for excluded in find_matching_members(workspace, &options.excluded)? {
        mutated.remove(&excluded);
    }
    ensure!(!mutated.is_empty(), "no package is left to mutate; name one with -p, or use --workspace");
    let mut tested = if options.test_workspace {
        collect_names(&workspace.members)
    } else if options.test_packages.is_empty() {
        mutated.clone()
    } else {
        find_matching_members(workspace, &options.test_packages)?
    };
    tested.extend(find_matching_members(workspace, &options.added_test_packages)?);
    for excluded in find_matching_members(workspace, &options.excluded_test_packages)? {
        tested.remove(&excluded);
    }
    ensure!(!tested.is_empty(), "`--exclude` among the arguments for cargo leaves no package to test");
    Ok(Packages { mutated: Vec::from_iter(mutated), tested: Vec::from_iter(tested) })
}

fn collect_names<'a>(packages: impl IntoIterator<Item = &'a Package>) -> BTreeSet<String> {
    packages.into_iter().map(|package| package.name.to_string()).collect()
}

fn find_matching_members(workspace: &Workspace, specs: &[String]) -> Result<BTreeSet<String>> {
    let mut all = BTreeSet::new();
    for spec in specs {
        let is_match = compile_package_spec(spec)?;
        let found = collect_names(workspace.members.iter().filter(|member| is_match(member)));
        ensure!(!found.is_empty(), "no member of the workspace matches `{spec}`; {}", format_member_names(workspace));
        all.extend(found);
    }
    Ok(all)
}

/// A spec is a name or glob, perhaps with the start of a version; or else what `cargo pkgid` prints.
fn compile_package_spec(spec: &str) -> Result<impl Fn(&Package) -> bool> {
    let (name, version) = spec.split_once(['@', ':']).map_or((spec, None), |(name, version)| (name, Some(version)));
    let glob = name.contains(['*', '?', '[']).then(|| Glob::new(name)).transpose();
    let glob = glob.with_context(|| format!("bad package `{spec}`"))?.map(|glob| glob.compile_matcher());
    Ok(move |package: &Package| {
        let has_name = glob.as_ref().map_or(package.name == name, |glob| glob.is_match(package.name.as_str()));
        let has_version = |prefix: &str| {
            let version = package.version.to_string();
            version.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '+']))
        };
        package.id.repr == spec || (has_name && version.is_none_or(has_version))
    })
}

fn format_member_names(workspace: &Workspace) -> String {
    const MAX_LISTED_MEMBERS: usize = 20;
    let shown = Vec::from_iter(collect_names(&workspace.members).into_iter().take(MAX_LISTED_MEMBERS)).join(", ");
    format!("its members are {shown}{}", if workspace.members.len() > MAX_LISTED_MEMBERS { ", ..." } else { "" })
}
