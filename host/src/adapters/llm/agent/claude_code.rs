//! One installation of Claude Code, and how it signs in.

use crate::adapters::jail::Tools;
use crate::util::secret::Secret;
use crate::util::text;
use std::path::PathBuf;

#[derive(Clone)]
pub(crate) struct ClaudeCode {
    /// The entry under `[providers]`, or `claude-code`.
    pub provider: String,
    pub name: String,
    pub effort: Option<String>,
    /// Holds its sign-in. The host only passes the name on.
    pub settings_folder: Option<PathBuf>,
    /// Signs it in, in place of what that folder holds.
    pub token: Option<Secret>,
    pub url: Option<String>,
    pub tools: Tools,
}

impl ClaudeCode {
    /// Its own words as one line, without the token.
    pub(super) fn quote(&self, said: &str) -> String {
        text::one_line(
            &self
                .token
                .as_ref()
                .map_or(said.into(), |token| token.redact(said)),
        )
    }
}
