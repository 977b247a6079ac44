//! Values that flags and settings share, checked as they are read.

use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Percent(pub f64);

impl TryFrom<f64> for Percent {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (0.0..=100.0).contains(&number).then_some(Self(number)).ok_or("expected a percentage from 0 to 100")
    }
}

impl FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_end_matches('%').parse().unwrap_or(f64::NAN).try_into()
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    /// The upper bound keeps deadlines clear of overflow.
    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (number > 0.0 && number <= 1e9)
            .then(|| Self(Duration::from_secs_f64(number)))
            .ok_or("expected a number of seconds above 0 and at most 1e9, such as 30 or 0.5")
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

/// A factor for a timeout.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Multiplier(pub f64);

impl TryFrom<f64> for Multiplier {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        (number > 0.0 && number <= 1e6).then_some(Self(number)).ok_or("expected a factor above 0 and at most 1e6")
    }
}

impl FromStr for Multiplier {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(f64::NAN).try_into()
    }
}

/// In bytes.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "ByteSize")]
pub struct Size(pub u64);

impl TryFrom<ByteSize> for Size {
    type Error = &'static str;

    /// A smaller value is almost certainly missing its unit, and every test would exceed it.
    fn try_from(size: ByteSize) -> Result<Self, Self::Error> {
        (size >= ByteSize::mb(1))
            .then_some(Self(size.as_u64()))
            .ok_or("expected a size of at least 1MB, with its unit, such as 512MiB or 2GB")
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<ByteSize>().unwrap_or_default().try_into()
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct CommandLine(pub Vec<String>);

impl TryFrom<Vec<String>> for CommandLine {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        let has_program = words.first().is_some_and(|program| !program.is_empty());
        has_program.then_some(Self(words)).ok_or(r#"expected a program and its arguments, such as ["make", "test"]"#)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum TestRunner {
    Cargo,
    Nextest,
}
