//! How `review` and `check` name a change, and the forms in which they print a result.

use super::Session;
use crate::adapters::git::{Checkout, WorkKind};
use crate::app::source::Source;
use anyhow::Result;

#[derive(clap::Args)]
pub(crate) struct Change {
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head [default: this branch, with its uncommitted work]
    pr: Option<String>,
    /// Take what is staged, against the last commit
    #[arg(long, conflicts_with_all = ["pr", "commit"])]
    staged: bool,
    /// Take one commit, against its first parent
    #[arg(long, value_name = "REV", conflicts_with = "pr")]
    commit: Option<String>,
    /// Compare this branch's work with a branch or commit [default: the default branch]
    #[arg(long, value_name = "REV", conflicts_with_all = ["pr", "commit", "staged"])]
    base: Option<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Markdown,
}

impl Change {
    pub(crate) fn source(&self, session: &Session) -> Result<Source> {
        if let Some(pr) = &self.pr {
            return session.source(pr);
        }
        let folder = std::env::current_dir()?;
        if let Some(name) = &self.commit {
            return Ok(Source::Commit {
                folder,
                name: name.trim().into(),
            });
        }
        let mut checkout = Checkout::around(&session.tools, &folder)?;
        checkout.index = std::env::var_os("GIT_INDEX_FILE").map(|index| folder.join(index));
        checkout.base = self.base.as_deref().map(|name| name.trim().into());
        Ok(Source::Work {
            checkout: checkout.into(),
            kind: if self.staged {
                WorkKind::Staged
            } else {
                WorkKind::Branch
            },
        })
    }
}
