//! The oldest toolchain that a project may use.

use anyhow::{Result, bail};
use cargo_metadata::semver::Version;

/// The first release whose `cargo metadata` lists the default members.
const MIN_VERSION: (u64, u64) = (1, 71);

/// `output` is that of `cargo --version` or `rustc --version`. One in an unknown format is accepted.
pub fn check_toolchain_version(output: &str) -> Result<()> {
    let mut words = output.split_whitespace();
    if let (Some(program), Some(Ok(version))) = (words.next(), words.next().map(Version::parse))
        && (version.major, version.minor) < MIN_VERSION
    {
        let (major, minor) = MIN_VERSION;
        bail!(
            "this project uses {program} {version}, and `cargo mutate` needs Rust {major}.{minor} or later. \
             Select a newer toolchain for the run, as in `cargo +stable mutate`."
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refuses_only_older_versions() {
        let error = check_toolchain_version("cargo 1.70.0 (ec8a8a0ca 2023-04-25)").unwrap_err().to_string();
        assert!(error.contains("cargo 1.70.0") && error.contains("Rust 1.71"), "{error}");
        for output in ["rustc 1.71.0 (8ede3aae2 2023-07-12)\nbinary: rustc", "rustc 1.100.0-nightly", "custom", ""] {
            check_toolchain_version(output).unwrap();
        }
    }
}
