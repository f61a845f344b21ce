//! Where a pull request comes from.

use crate::github::{GitHub, Pull};
use crate::offline::export::Code;
use crate::pr::anchor::ListedFile;
use crate::setup::Setup;
use crate::snapshot::git::Repository;
use crate::snapshot::{ObjectId, Subject, recording};
use anyhow::Result;
use std::path::PathBuf;

pub enum Source {
    GitHub(Box<Remote>),
    Range { folder: PathBuf, base: String, head: String },
    Recording(PathBuf),
}

pub struct Remote {
    pub github: GitHub,
    pub pull: Pull,
}

pub struct Loaded {
    pub subject: Subject,
    /// GitHub's own patches.
    pub listed: Vec<ListedFile>,
    pub code: Code,
    /// The repository, and the tip of the target branch in it. A recording has neither.
    pub history: Option<(Repository, ObjectId)>,
}

impl Source {
    pub fn on_github(github: GitHub, repository: &str, number: u64) -> Result<Self> {
        Ok(Self::GitHub(Box::new(Remote { pull: github.pull(repository, number)?, github })))
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::GitHub(remote) => Some(remote),
            _ => None,
        }
    }

    pub fn load(&self, setup: &Setup) -> Result<Loaded> {
        Ok(match self {
            Self::GitHub(remote) => {
                let fetched = remote.github.fetch(&remote.pull, &setup.tools, &setup.cache)?;
                Loaded {
                    subject: fetched.subject,
                    listed: fetched.listed,
                    code: Code::Git(fetched.repository.folder().into()),
                    history: Some((fetched.repository, fetched.target_tip)),
                }
            }
            Self::Range { folder, base, head } => {
                let repository = Repository::around(&setup.tools, folder);
                let (subject, tip) = (repository.range(base, head)?, repository.resolve(base)?);
                Loaded {
                    subject,
                    listed: vec![],
                    code: Code::Git(folder.clone()),
                    history: Some((repository, tip)),
                }
            }
            Self::Recording(folder) => Loaded {
                subject: recording::load(folder)?,
                listed: vec![],
                code: Code::Recording(std::path::absolute(folder)?),
                history: None,
            },
        })
    }
}
