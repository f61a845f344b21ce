//! Errors that tell the reader what to do next.

use anyhow::Result;
use std::fmt::Display;

const HINT: &str = "hint: ";

pub trait Hint<T> {
    fn hint(self, advice: impl Display) -> anyhow::Result<T>;
}

impl<T, E: Into<anyhow::Error>> Hint<T> for Result<T, E> {
    fn hint(self, advice: impl Display) -> anyhow::Result<T> {
        self.map_err(|error| error.into().context(format!("{HINT}{advice}")))
    }
}

/// An error made of a problem and its remedy.
pub fn refusal(problem: impl Display, advice: impl Display) -> anyhow::Error {
    anyhow::anyhow!("{problem}").context(format!("{HINT}{advice}"))
}

/// The chain of causes on one line, then each hint on its own.
pub fn describe(error: &anyhow::Error) -> String {
    let (hints, causes): (Vec<_>, Vec<_>) =
        error.chain().map(ToString::to_string).partition(|text| text.starts_with(HINT));
    std::iter::once(causes.join(": ")).chain(hints).collect::<Vec<_>>().join("\n")
}
