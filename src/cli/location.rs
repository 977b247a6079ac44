//! Where the workspace, its settings and its report are.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::cargo_mutants;
use crate::config::Settings;
use crate::workspace::Workspace;

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Locations")]
pub struct Location {
    /// Path to Cargo.toml
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<Utf8PathBuf>,
    /// The output directory [default: mutate/report in cargo's target directory]
    #[arg(short, long, value_name = "DIR", env = "CARGO_MUTANTS_OUTPUT", hide_env = true)]
    pub output: Option<Utf8PathBuf>,
    /// The settings file [default: .cargo/mutate.toml in the workspace]
    #[arg(long, value_name = "FILE")]
    pub config: Option<Utf8PathBuf>,
    /// Read no settings file
    #[arg(long, conflicts_with = "config")]
    pub no_config: bool,
}

#[derive(Debug)]
pub struct Project {
    pub workspace: Workspace,
    pub settings: Settings,
    /// The output directory, as an absolute path. It may not exist yet.
    pub output: Utf8PathBuf,
}

impl Location {
    pub fn resolve_project(&self) -> Result<Project> {
        let workspace = self.load_workspace()?;
        let settings = self.load_settings(&workspace.root)?;
        let output = self.resolve_output_directory(&workspace, Some(&settings))?;
        Ok(Project { workspace, settings, output })
    }

    pub fn load_workspace(&self) -> Result<Workspace> {
        Workspace::load_metadata(self.manifest_path.as_deref())
    }

    pub fn load_settings(&self, workspace_root: &Utf8Path) -> Result<Settings> {
        if self.no_config {
            return Ok(Settings::default());
        }
        cargo_mutants::settings::load_settings(workspace_root, self.config.as_deref())
    }

    /// A run whose settings cannot be read has a report too, so they are optional here.
    pub fn resolve_output_directory(&self, workspace: &Workspace, settings: Option<&Settings>) -> Result<Utf8PathBuf> {
        let load_output_key = || Settings::load_output_key(&workspace.root, self.config.as_deref());
        Ok(match (&self.output, settings.map_or_else(load_output_key, |settings| settings.output.clone())) {
            (Some(flag), _) => camino::absolute_utf8(flag)?,
            (None, Some(setting)) => workspace.root.join(setting),
            (None, None) => workspace.get_default_output_directory(),
        })
    }
}
