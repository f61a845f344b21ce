//! All output goes through here, and loses its control sequences. Data goes to stdout, the rest to stderr.

use host::text;
use serde::Serialize;
use std::io::Write;

/// A closed pipe is the reader's choice, and no reason to drop a run.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(text));
}

pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text::printable(text));
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    let _ = writeln!(std::io::stdout(), "{}", text::printable_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}
