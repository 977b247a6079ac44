//! The results, in Markdown.

use anyhow::Result;

use crate::measure;

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

/// A ratio, and the measurements that it comes from.
pub struct Measurement {
    pub ratio: f64,
    pub detail: String,
}

pub struct Table(());

impl Table {
    pub fn print_header() -> Result<Self> {
        let rustc = measure::capture_stdout(std::process::Command::new("rustc").arg("-V"))?;
        println!("{}, {} cores, `-j 2`\n", rustc.trim(), std::thread::available_parallelism()?);
        println!("| Work | Measured | Ratio | Target | |\n|---|---|---|---|---|");
        Ok(Self(()))
    }

    /// A measurement that fails costs only its own line. Returns the ratio.
    pub fn measure_row(
        &self,
        work: &str,
        target: Target,
        measure: impl FnOnce() -> Result<Measurement>,
    ) -> Option<f64> {
        let result = measure();
        let ratio = result.as_ref().ok().map(|figure| figure.ratio);
        let (goal, is_met) = match target {
            Target::AtLeast(min) => (format!("at least {min}×"), ratio.is_some_and(|ratio| ratio >= min)),
            Target::AtMost(max) => (format!("at most {max}×"), ratio.is_some_and(|ratio| ratio <= max)),
        };
        match result {
            Ok(Measurement { ratio, detail }) => {
                println!("| {work} | {detail} | {ratio:.2}× | {goal} | {} |", if is_met { "pass" } else { "**miss**" });
            }
            Err(error) => {
                println!(
                    "| {work} | {} | | {goal} | **not measured** |",
                    error.to_string().lines().next().unwrap_or("")
                );
                eprintln!("{error:#}");
            }
        }
        ratio
    }
}
