//! The `.env` in the working folder. Other programs often share it, so a line is parsed only when it is needed.

use super::terminal;
use crate::adapters::git::clone;
use crate::adapters::jail::Tools;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::Result;
use std::collections::HashMap;
use std::path::Path;

const FILE: &str = ".env";
const MAX_BYTES: u64 = 1 << 20;
/// Takes the place of `$` while a line is parsed, so that the parser expands nothing.
const DOLLAR: &str = "\u{e000}";

#[derive(Default)]
pub(crate) struct Dotenv {
    /// By variable: the last line that sets it.
    lines: HashMap<String, Line>,
}

struct Line {
    number: usize,
    text: String,
}

/// Empty where there is none, or where others may have written it.
pub(crate) fn read(tools: &Tools) -> Result<Dotenv> {
    // A Python environment is often a folder of this name.
    if !Path::new(FILE).is_file() {
        return Ok(Dotenv::default());
    }
    let doubt = match clone::is_tracked(tools, &std::env::current_dir()?, FILE) {
        Ok(false) => return Ok(Dotenv::of(&text::read_typed(Path::new(FILE), MAX_BYTES)?)),
        Ok(true) => "git tracks it and so others can write it".to_owned(),
        Err(error) => format!("git cannot tell whether it is tracked: {error:#}"),
    };
    terminal::note(&format!("warning: .env is ignored, since {doubt}"));
    Ok(Dotenv::default())
}

impl Dotenv {
    fn of(content: &str) -> Self {
        let is_separator =
            |character: char| character == '=' || character == ':' || character.is_whitespace();
        let mut lines = HashMap::new();
        for (text, number) in content.lines().map(str::trim).zip(1..) {
            let assignment = text.trim_start_matches("export").trim_start();
            let name = assignment.split(is_separator).next().unwrap_or_default();
            lines.insert(
                name.to_owned(),
                Line {
                    number,
                    text: text.into(),
                },
            );
        }
        Self { lines }
    }

    /// Whether it gives the variable a value, even one that cannot be read.
    pub(crate) fn has(&self, name: &str) -> bool {
        !matches!(self.get(name), Ok(None))
    }

    /// An empty value counts as none.
    pub(crate) fn get(&self, name: &str) -> Result<Option<String>> {
        let Some(Line { number, text }) = self.lines.get(name) else {
            return Ok(None);
        };
        match dotenvy::from_read_iter(text.replace('$', DOLLAR).as_bytes()).next() {
            // `$NAME` would copy one service's key into another's variable.
            Some(Ok((_, value))) if !value.contains(DOLLAR) => {
                Ok(Some(value.trim().to_owned()).filter(|value| !value.is_empty()))
            }
            // The parser's own error would show the line, and so the key.
            _ => Err(refusal(
                format!("line {number} of .env cannot be read"),
                format!("write it as {name}=value, with no `$`, or set {name} as a real variable"),
            )),
        }
    }
}
