//! Which member and which kind of target a file belongs to, and which members depend on each other.

use camino::Utf8Path;
use cargo_metadata::{DependencyKind, Package, Target};

use super::files::normalize_path;
use super::metadata::Workspace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    /// Of a library or a binary.
    Product,
    /// Of an integration test.
    Test,
    /// Of an example, a benchmark or a build script, or of no member.
    Other,
}

impl Workspace {
    /// The member with the nearest manifest above `path`, which is absolute.
    pub fn find_owner(&self, path: &Utf8Path) -> Option<&Package> {
        let path = normalize_path(path.as_std_path());
        let owners = self.members.iter().filter(|it| it.manifest_path.parent().is_some_and(|it| path.starts_with(it)));
        owners.max_by_key(|member| member.manifest_path.as_str().len())
    }

    /// The target whose root is `path`, or else the one with the nearest root directory above it.
    pub fn find_nearest_target(&self, path: &Utf8Path) -> Option<&Target> {
        let targets = self.find_owner(path)?.targets.iter();
        let contains_path = |target: &&Target| {
            target.src_path == path
                || !target.is_custom_build() && target.src_path.parent().is_some_and(|it| path.starts_with(it))
        };
        let get_rank = |target: &&Target| (target.src_path == path, target.src_path.iter().count(), !target.is_test());
        targets.filter(contains_path).max_by_key(get_rank)
    }

    pub fn is_integration_test_root(&self, path: &Utf8Path) -> bool {
        self.find_nearest_target(path).is_some_and(|target| target.is_test() && target.src_path == path)
    }

    /// Derived from the location of `path` alone, since it may be in no module tree.
    pub fn get_file_role(&self, path: &Utf8Path) -> FileRole {
        let package_directory = self.find_owner(path).and_then(|member| member.manifest_path.parent());
        let is_below = |name: &str| package_directory.is_some_and(|directory| path.starts_with(directory.join(name)));
        match self.find_nearest_target(path) {
            Some(target) if target.is_test() => FileRole::Test,
            Some(target) if target.is_example() || target.is_bench() || target.is_custom_build() => FileRole::Other,
            _ if is_below("tests") => FileRole::Test,
            _ if package_directory.is_none() || is_below("examples") || is_below("benches") => FileRole::Other,
            _ => FileRole::Product,
        }
    }

    /// Whether `package` is unpublished, and other members depend on it only for their tests.
    pub fn is_test_support(&self, package: &Package) -> bool {
        let others = self.members.iter().filter(|member| member.name != package.name);
        let mut uses = others.flat_map(|member| &member.dependencies).filter(|it| package.name == it.name).peekable();
        package.publish.as_ref().is_some_and(Vec::is_empty)
            && uses.peek().is_some()
            && uses.all(|dependency| dependency.kind == DependencyKind::Development)
    }

    /// `roots`, and the members on which they depend in any way, directly or not.
    pub fn list_member_dependencies<'a>(&'a self, mut roots: Vec<&'a Package>) -> Vec<&'a Package> {
        let mut found: Vec<&Package> = Vec::new();
        while let Some(package) = roots.pop() {
            if !found.iter().any(|other| other.name == package.name) {
                found.push(package);
                // By name, since `[patch]` can turn a registry dependency into a member.
                let is_dependency = |member: &&Package| package.dependencies.iter().any(|it| member.name == it.name);
                roots.extend(self.members.iter().filter(is_dependency));
            }
        }
        found
    }
}
