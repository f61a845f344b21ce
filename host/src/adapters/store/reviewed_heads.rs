//! Heads that were reviewed elsewhere: a text file that a CI cache can carry.

use crate::adapters::git::parse_id;
use crate::util::error::refusal;
use crate::util::{files, text};
use anyhow::Result;
use jiff::Timestamp;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

const HEADING: &str = "# draftbox reviewed heads, format ";
const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

pub(crate) struct ReviewedHeads {
    path: PathBuf,
    by_pull: HashMap<String, Vec<(String, Timestamp)>>,
    added: String,
}

impl ReviewedHeads {
    /// Each line is `server/owner/repo#N HEAD`. It may lack the server, and may end in a time. A missing file is empty.
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let mut heads = Self {
            path: path.into(),
            by_pull: HashMap::new(),
            added: String::new(),
        };
        for (line, number) in heads.text()?.lines().zip(1..) {
            let wrong = || {
                refusal(
                    format!("line {number} of {} cannot be read", path.display()),
                    "write `server/owner/repo#N HEAD`, then a time if you have one",
                )
            };
            if let Some(format) = line.strip_prefix(HEADING) {
                files::check_format(format.trim().parse().map_err(|_| wrong())?, FORMAT)?;
            }
            let (pull, head, at) = match line.split_whitespace().collect::<Vec<_>>()[..] {
                [] => continue,
                [first, ..] if first.starts_with('#') => continue,
                [pull, head] => (pull, head, Timestamp::UNIX_EPOCH),
                [pull, head, at] => (pull, head, at.parse().map_err(|_| wrong())?),
                _ => return Err(wrong()),
            };
            if !pull.contains('#') {
                return Err(wrong());
            }
            let head = parse_id(head).map_err(|_| wrong())?;
            heads
                .by_pull
                .entry(pull.to_lowercase())
                .or_default()
                .push((head.to_string(), at));
        }
        Ok(heads)
    }

    fn text(&self) -> Result<String> {
        if self.path.exists() {
            text::read_typed(&self.path, MAX_BYTES)
        } else {
            Ok(format!("{HEADING}{FORMAT}\n"))
        }
    }

    pub(crate) fn of(&self, pull: &str) -> &[(String, Timestamp)] {
        self.by_pull
            .get(&pull.to_lowercase())
            .map_or(&[], Vec::as_slice)
    }

    pub(crate) fn add(&mut self, pull: &str, head: &str) {
        self.added += &format!("{pull} {head}\n");
    }

    /// If another sweep's lines are lost here, the next sweep reads their markers again.
    pub(crate) fn save(self) -> Result<()> {
        if self.added.is_empty() && self.path.exists() {
            return Ok(());
        }
        files::write(
            &self.path,
            format!("{}\n{}", self.text()?.trim_end(), self.added),
        )
    }
}
