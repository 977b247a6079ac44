//! Prepares output of tests and the compiler for reports and logs: removes secrets, and truncates.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use aho_corasick::AhoCorasick;
use camino::Utf8Path;
use regex::{Captures, NoExpand, Regex};

use crate::workspace::cargo_config;

/// For each mutant, of which there can be tens of thousands.
const MAX_SHORT_EXCERPT_BYTES: usize = 800;
/// For the one failure that ends a run.
const MAX_LONG_EXCERPT_BYTES: usize = 6000;
/// Shorter values are mostly words such as `true`, whose replacement would corrupt the text.
const MIN_VALUE_LENGTH: usize = 8;
/// The same limit for a value that is known to be a credential.
const MIN_CREDENTIAL_LENGTH: usize = 4;
/// Mutants print slices of a credential, so each of its substrings of this length is redacted too.
const FRAGMENT_LENGTH: usize = 8;

/// The ends of the words, in a variable's name, that mark its value as a credential.
const CREDENTIAL_WORDS: [&str; 10] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PASSPHRASE", "KEY", "CREDENTIAL", "CREDENTIALS", "AUTH"];
/// The scheme, the user and the password of a URL.
static URL_CREDENTIALS: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#"([a-z]*)://([^ \t\r\n/:@"']*)(?::([^ \t\r\n/"']+))?@"#));
/// As in a connection string or a query.
static ASSIGNED_CREDENTIAL: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#"(?i-u:password|pwd|token|secret|key)=([^ \t\r\n;&"']+)"#));
/// As in the configuration of a repository that CI has checked out.
static AUTHORIZATION_HEADER: LazyLock<Regex> =
    LazyLock::new(|| compile_pattern(r#"((?i-u:authorization["': =]+(?:basic|bearer) ))[A-Za-z0-9+/=._~-]{8,}"#));

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

#[derive(Clone)]
pub struct Redactor {
    /// Matches the base directory of any sandbox, with the user's directory that it stands for.
    sandbox_paths: Option<(Regex, String)>,
    secrets: AhoCorasick,
    /// For each pattern of `secrets`, the name of its variable.
    variable_names: Vec<String>,
}

impl Redactor {
    /// Redacts the values of the environment, of cargo's `[env]` tables, and of the dotenv files in the current
    /// directory and in or above `workspace_root`.
    pub fn new(workspace_root: &Utf8Path) -> Self {
        Self::from_directories(workspace_root.ancestors())
    }

    /// Like [`Self::new`], with the dotenv files of `directories`.
    pub fn from_directories<'a>(directories: impl Iterator<Item = &'a Utf8Path>) -> Self {
        let current_directory = env::current_dir().unwrap_or_default();
        let inherited =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let variables = inherited.chain(cargo_config::list_env_values(&current_directory));
        let dotenv_variables = directories.flat_map(|directory| read_dotenv_files(directory.as_ref()));
        Self::from_variables(variables.chain(dotenv_variables).chain(read_dotenv_files(&current_directory)))
    }

    fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut names_by_pattern = BTreeMap::new();
        for (name, value) in variables {
            for pattern in list_patterns(&name, &value) {
                names_by_pattern.entry(pattern).or_insert_with(|| name.clone());
            }
        }
        let mut builder = AhoCorasick::builder();
        let secrets = builder.ascii_case_insensitive(true).kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA));
        Self {
            sandbox_paths: None,
            secrets: secrets.build(names_by_pattern.keys()).expect("the environment is far below the size limit"),
            variable_names: names_by_pattern.into_values().collect(),
        }
    }

    /// Also replaces the paths of the sandboxes in `run_directory` with those in the user's `origin`.
    pub fn with_sandbox_paths(mut self, run_directory: &Utf8Path, origin: &Path) -> Self {
        let pattern = format!(r"{}[/\\][a-z][0-9]{{3}}", regex::escape(run_directory.as_str()));
        let origin = origin.to_string_lossy().trim_end_matches(std::path::is_separator).to_owned();
        self.sandbox_paths = Some((Regex::new(&pattern).expect("the path is escaped"), origin));
        self
    }

    pub fn redact_text(&self, text: &str) -> String {
        let text = match &self.sandbox_paths {
            Some((pattern, origin)) => self.replace_values(&pattern.replace_all(text, NoExpand(origin))),
            None => self.replace_values(text),
        };
        // A credential can also come from a file, as that of a git remote does.
        let mask_url = |captures: &Captures<'_>| match (&captures[1], &captures[2], captures.get(3)) {
            (scheme, user, Some(password)) if !password.as_str().starts_with('$') => format!("{scheme}://{user}:***@"),
            (scheme @ ("http" | "https"), user, None) if is_token(user) => format!("{scheme}://***@"),
            _ => captures[0].to_owned(),
        };
        AUTHORIZATION_HEADER.replace_all(&URL_CREDENTIALS.replace_all(&text, mask_url), "${1}***").into_owned()
    }

    /// Overlapping matches get one replacement, which names the variable of the longest among the first.
    fn replace_values(&self, text: &str) -> String {
        let mut matches: Vec<_> = self.secrets.find_overlapping_iter(text).collect();
        matches.sort_by_key(|found| (found.start(), std::cmp::Reverse(found.end())));
        let (mut redacted, mut end) = (String::new(), 0);
        for found in matches {
            if found.start() >= end {
                redacted.extend([&text[end..found.start()], "$", &self.variable_names[found.pattern()]]);
            }
            end = end.max(found.end());
        }
        redacted + &text[end..]
    }

    pub fn create_short_excerpt(&self, text: &str) -> String {
        truncate_middle(self.redact_text(text.trim()), MAX_SHORT_EXCERPT_BYTES)
    }

    pub fn create_long_excerpt(&self, text: &str) -> String {
        truncate_middle(self.redact_text(text.trim()), MAX_LONG_EXCERPT_BYTES)
    }
}

/// The user of a URL without a password is usually a token.
fn is_token(user: &str) -> bool {
    user.len() >= MIN_VALUE_LENGTH && !user.starts_with('$')
}

/// Every text that would reveal the value of the variable `name`, or a credential in it.
fn list_patterns(name: &str, value: &str) -> Vec<String> {
    let is_credential_word = |word: &str| CREDENTIAL_WORDS.iter().any(|end| word.ends_with(end));
    // `SSH_AUTH_SOCK` and `KEY_FILE` only name a file.
    let is_path = || Path::new(value).is_absolute() && Path::new(value).exists();
    let is_credential = name.to_uppercase().split('_').any(is_credential_word) && !is_path();
    let mut parts: Vec<_> = value.lines().chain([value]).map(|part| (part.trim(), is_credential)).collect();
    if value.contains('@') {
        let in_urls = URL_CREDENTIALS.captures_iter(value);
        let in_urls = in_urls.filter_map(|it| it.get(3).or(it.get(2).filter(|user| is_token(user.as_str()))));
        parts.extend(in_urls.map(|found| (found.as_str(), true)));
    }
    if value.contains('=') {
        parts.extend(ASSIGNED_CREDENTIAL.captures_iter(value).filter_map(|it| Some((it.get(1)?.as_str(), true))));
    }
    let mut patterns = Vec::new();
    for (part, is_credential) in parts {
        let min_length = if is_credential { MIN_CREDENTIAL_LENGTH } else { MIN_VALUE_LENGTH };
        let decoded = percent_encoding::percent_decode_str(part).decode_utf8_lossy();
        for form in [part, &decoded].into_iter().filter(|form| form.len() >= min_length) {
            // Assertions print strings with escapes, and bytes as numbers.
            patterns.extend([form.to_owned(), strip_delimiters(format!("{form:?}"))]);
            if is_credential {
                patterns.push(strip_delimiters(format!("{:?}", form.as_bytes())));
                let characters: Vec<_> = form.chars().collect();
                patterns.extend(characters.windows(FRAGMENT_LENGTH).map(String::from_iter));
            }
        }
    }
    patterns
}

fn strip_delimiters(text: String) -> String {
    text[1..text.len() - 1].to_owned()
}

/// Such as `.env`, `.env.production`, `.envrc` and `secrets.env`.
fn read_dotenv_files(directory: &Path) -> impl Iterator<Item = (String, String)> + use<> {
    let is_dotenv = |name: &str| name.starts_with(".env") || name.ends_with(".env");
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let paths = entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_dotenv)).map(|it| it.path());
    let texts = paths.filter(|path| path.is_file()).filter_map(|path| fs::read_to_string(path).ok());
    texts.flat_map(|text| {
        dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes()).flatten().collect::<Vec<_>>()
    })
}

fn truncate_middle(text: String, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text;
    }
    let head_end = text.floor_char_boundary(max_bytes / 2);
    let tail_start = text.ceil_char_boundary(text.len() - max_bytes / 2);
    format!("{}\n[...]\n{}", &text[..head_end], &text[tail_start..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redacts_values_and_the_credentials_inside_them() {
        let variables = [
            ("DATABASE_URL", "postgres://shop:p%40ss@db.example.invalid/shop"),
            ("REMOTE", "https://dummy-token-1@git.example.invalid"),
            ("CONNECTION", "Server=db;Password=hunter2;"),
            ("PIN_SECRET", "4711"),
            ("PEM", "first-dummy-line\nsecond\"dummy-line"),
            ("COLOR", "true"),
            ("DEPLOY_KEY", "dummy-key-é-7c41d09e"),
            ("GIT_AUTHOR_NAME", "case"),
        ];
        let redactor = Redactor::from_variables(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        for (text, expected) in [
            ("postgres://shop:p%40ss@db.example.invalid/shop", "$DATABASE_URL"),
            ("shop:p%40ss, decoded p@ss", "shop:$DATABASE_URL, decoded $DATABASE_URL"),
            ("dummy-token-1 hunter2 4711", "$REMOTE $CONNECTION $PIN_SECRET"),
            (r#"second\"dummy-line"#, "$PEM"),
            ("https://ci:unknown@host/ ssh://git@host/", "https://ci:***@host/ ssh://git@host/"),
            ("https://dummy-unknown@host/", "https://***@host/"),
            ("extraheader = AUTHORIZATION: basic ZHVtbXk6ZHVtbXk=", "extraheader = AUTHORIZATION: basic ***"),
            ("ummy-key-é-7c41d09e, DUMMY-KEY and y-é-7c41d.", "$DEPLOY_KEY, $DEPLOY_KEY and $DEPLOY_KEY."),
            ("left: [52, 55, 49, 49]", "left: [$PIN_SECRET]"),
            ("true in this case", "true in this case"),
        ] {
            assert_eq!(redactor.redact_text(text), expected);
        }
    }

    #[test]
    fn redacts_before_truncating() {
        let redactor = Redactor::from_variables([("KEY".to_owned(), "dummy-value".repeat(20))]);
        let excerpt =
            redactor.create_short_excerpt(&["é".repeat(150), "dummy-value".repeat(20), "é".repeat(900)].concat());
        assert!(excerpt.contains("$KEY") && excerpt.contains("[...]") && !excerpt.contains("dummy"), "{excerpt}");
    }
}
