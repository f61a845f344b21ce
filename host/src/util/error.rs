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
    let (mut hints, causes): (Vec<_>, Vec<_>) = error
        .chain()
        .map(ToString::to_string)
        .partition(|text| text.starts_with(HINT));
    let causes = causes.join(": ");
    // Any step can meet a full disk, and then that step's own hint would mislead.
    if tells_of_a_full_disk(&causes) {
        hints = vec![format!(
            "{HINT}make room on that disk; if it holds Draftbox's folders, `host gc` drops caches and old runs"
        )];
    }
    std::iter::once(causes)
        .chain(hints)
        .collect::<Vec<_>>()
        .join("\n")
}

/// Child processes report it only in words.
pub fn tells_of_a_full_disk(message: &str) -> bool {
    ["No space left on device", "Disk quota exceeded"]
        .iter()
        .any(|sign| message.contains(sign))
}
