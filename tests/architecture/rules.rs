//! The rules of `ARCHITECTURE.md`. Each function returns every violation of one rule.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};

use crate::modules::SourceFile;

/// A top-level module imports only from the layers before its own.
const LAYERS: [&[&str]; 7] = [
    &["protocol"],
    &["model"],
    &["config", "harness", "policy", "process", "schema", "syntax", "workspace"],
    &["cache", "cargo", "diagnose", "discover", "gate", "instrument", "sandbox"],
    &["accepted", "executor", "report", "select"],
    &["cli", "pipeline"],
    &["commands", "multicall"],
];

const PURE_MODULES: [&str; 7] = ["diagnose", "gate", "harness", "instrument", "model", "policy", "syntax"];
const IMPURE_PATHS: [&str; 7] =
    ["std::env", "std::fs", "std::net", "std::process", "std::thread", "std::time::Instant", "std::time::SystemTime"];

/// Only the first writes to the user. The others run in child processes, whose streams the tool reads.
const STREAM_WRITERS: [&str; 6] = [
    "src/report/terminal/streams.rs",
    "src/multicall",
    "src/process/",
    "src/executor/schemata/runner",
    "src/executor/schemata/recompile",
    "src/executor/schemata/source_readers",
];

/// For each file's path, the other files whose items it mentions.
fn build_import_graph(files: &[SourceFile]) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut graph = BTreeMap::new();
    for file in files {
        let find_definition = |reference: &Vec<String>| {
            files.iter().filter(|other| reference.starts_with(&other.module)).max_by_key(|other| other.module.len())
        };
        let imported = file.references.iter().filter_map(find_definition).map(|other| other.path.as_str());
        graph.insert(file.path.as_str(), imported.filter(|path| *path != file.path).collect());
    }
    graph
}

/// One violation for each strongly connected component, with the imports inside it.
pub fn find_import_cycles(files: &[SourceFile]) -> Vec<String> {
    let graph = build_import_graph(files);
    let mut reachable = BTreeMap::new();
    for (&path, imported) in &graph {
        let (mut visited, mut pending) = (BTreeSet::new(), Vec::from_iter(imported));
        while let Some(&next) = pending.pop() {
            if visited.insert(next) {
                pending.extend(&graph[next]);
            }
        }
        reachable.insert(path, visited);
    }
    let mut components: BTreeMap<Vec<&str>, Vec<String>> = BTreeMap::new();
    for (&path, imported) in &graph {
        let component: Vec<_> =
            reachable[path].iter().copied().filter(|other| reachable[other].contains(path)).collect();
        for other in imported.iter().filter(|other| component.contains(other)) {
            components.entry(component.clone()).or_default().push(format!("{path} -> {other}"));
        }
    }
    components.into_values().map(|imports| format!("cycle: {}", imports.join(", "))).collect()
}

pub fn find_layer_violations(files: &[SourceFile]) -> Vec<String> {
    let get_layer = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name));
    let mut violations = BTreeSet::new();
    for file in files {
        let Some(name) = file.module.get(1) else { continue };
        let Some(layer) = get_layer(name) else {
            violations.insert(format!("`{name}` has no layer"));
            continue;
        };
        let imported = file.references.iter().filter(|path| path[0] == "crate").filter_map(|path| path.get(1));
        for other in imported.filter(|other| *other != name && get_layer(other).is_some_and(|other| other >= layer)) {
            violations.insert(format!("{} imports `{other}`, which is not in a lower layer", file.path));
        }
    }
    Vec::from_iter(violations)
}

pub fn find_parent_imports(files: &[SourceFile]) -> Vec<String> {
    let graph = build_import_graph(files);
    let mut violations = Vec::new();
    for file in files {
        let ancestors = files.iter().filter(|other| file.module.starts_with(&other.module));
        let imported = ancestors.filter(|ancestor| graph[file.path.as_str()].contains(ancestor.path.as_str()));
        violations.extend(imported.map(|ancestor| format!("{} imports its ancestor {}", file.path, ancestor.path)));
    }
    violations
}

pub fn find_impure_references(files: &[SourceFile]) -> Vec<String> {
    let mut violations = Vec::new();
    for file in files.iter().filter(|file| file.module.get(1).is_some_and(|name| PURE_MODULES.contains(&name.as_str())))
    {
        let is_thread_pool = file.module[1] == "syntax" && has_reference(file, "rayon::ThreadPoolBuilder");
        let paths = IMPURE_PATHS
            .iter()
            .filter(|path| has_reference(file, path) && !(is_thread_pool && **path == "std::thread"));
        violations.extend(paths.map(|path| format!("{} uses {path}", file.path)));
    }
    violations
}

pub fn find_unescaped_output(files: &[SourceFile]) -> Vec<String> {
    let writes_to_stream = |file: &&SourceFile| {
        ["std::io::stdout", "std::io::stderr"].iter().any(|path| has_reference(file, path))
            || ["print", "println", "eprint", "eprintln", "dbg"].iter().any(|name| file.macro_names.contains(*name))
    };
    let writers = files.iter().filter(writes_to_stream);
    let writers = writers.filter(|file| !STREAM_WRITERS.iter().any(|prefix| file.path.starts_with(prefix)));
    writers.map(|file| format!("{} writes to stdout or stderr without {}", file.path, STREAM_WRITERS[0])).collect()
}

fn has_reference(file: &SourceFile, prefix: &str) -> bool {
    let prefix: Vec<_> = prefix.split("::").map(str::to_owned).collect();
    file.references.iter().any(|reference| reference.starts_with(&prefix))
}

/// The functions in `source`, except tests and those whose name Rust or a trait fixes.
pub fn list_function_names(source: &str) -> Vec<String> {
    struct NameCollector(Vec<String>);
    impl Visit<'_> for NameCollector {
        fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
            if item.trait_.is_none() {
                visit::visit_item_impl(self, item);
            }
        }
        fn visit_item_fn(&mut self, item: &syn::ItemFn) {
            if !item.attrs.iter().any(|attribute| attribute.path().is_ident("test")) {
                visit::visit_item_fn(self, item);
            }
        }
        fn visit_item_foreign_mod(&mut self, _: &syn::ItemForeignMod) {}
        fn visit_signature(&mut self, signature: &syn::Signature) {
            self.0.extend(Some(signature.ident.to_string()).filter(|name| name != "new" && name != "main"));
        }
    }
    let mut collector = NameCollector(Vec::new());
    collector.visit_file(&syn::parse_file(source).unwrap());
    collector.0
}
