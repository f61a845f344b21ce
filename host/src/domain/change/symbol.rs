//! Where a name is defined and used.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum MatchKind {
    Definition,
    Declaration,
    Text,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Definition {
    pub path: String,
    pub line: u32,
    pub last_line: u32,
    pub qualified_name: String,
    pub kind: MatchKind,
    pub source: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mention {
    pub path: String,
    pub line: u32,
    pub text: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub struct Symbol {
    pub definitions: Vec<Definition>,
    pub total_definitions: usize,
    pub uses: Vec<Mention>,
    pub total_uses: usize,
}

/// Uses are lines that hold the bare name, so another definition's count too.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TouchedDefinition {
    pub name: String,
    pub path: String,
    /// At the base if it is removed.
    pub line: u32,
    pub removed: bool,
    pub uses_elsewhere: usize,
    pub uses_in_tests: usize,
}

impl std::fmt::Display for TouchedDefinition {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            name,
            path,
            line,
            uses_elsewhere,
            uses_in_tests,
            ..
        } = self;
        let removed = if self.removed { ", removed" } else { "" };
        write!(
            out,
            "{name} ({path}:{line}{removed}): {uses_elsewhere} in other files, {uses_in_tests} in tests"
        )
    }
}

/// The lines that use a definition which the diff touches, and that the diff leaves as they are.
pub struct Callers {
    pub name: String,
    pub removed: bool,
    pub first: Vec<Mention>,
    pub total: usize,
}
