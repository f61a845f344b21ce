//! Where a pull request comes from.

use crate::error::Hint;
use crate::events::Observer;
use crate::github::{GitHub, Pull};
use crate::offline::export::Code;
use crate::pr::anchor::ListedFile;
use crate::setup::Setup;
use crate::snapshot::git::Repository;
use crate::snapshot::submodules::{self, Trusted};
use crate::snapshot::{Subject, recording};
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
    /// The tip of the target branch. A recording has none.
    pub target: Option<Trusted>,
}

impl Loaded {
    /// Makes an earlier head readable, if it can still be had.
    pub fn add_previous(&mut self, head: Option<&str>, setup: &Setup) {
        let tree = |(Trusted { repository, remote, .. }, head): (&Trusted, &str)| -> Result<_> {
            let head = crate::snapshot::parse_id(head)?;
            if let Some((url, github)) = remote {
                let source = crate::snapshot::git::Source { url: url.as_str(), token: github.token.as_ref() };
                repository.fetch_commit(&source, head, &|| setup.is_interrupted())?;
            }
            repository.objects()?.tree_of(head)
        };
        self.subject.snapshot.previous = self.target.as_ref().zip(head).and_then(|found| tree(found).ok());
    }
}

impl Source {
    pub fn on_github(github: GitHub, repository: &str, number: u64) -> Result<Self> {
        Ok(Self::GitHub(Box::new(Remote { pull: github.pull(repository, number)?, github })))
    }

    /// Its `owner/name`, as far as that is known before it is loaded.
    pub fn repository(&self, tools: &crate::jail::Tools) -> String {
        match self {
            Self::GitHub(remote) => remote.pull.pr.repository.clone(),
            Self::Range { folder, .. } => Repository::discover(tools, folder)
                .ok()
                .and_then(|clone| clone.origin())
                .map(|(_, name)| name)
                .unwrap_or_default(),
            Self::Recording(folder) => recording::repository_in(folder).unwrap_or_default(),
        }
    }

    pub fn remote(&self) -> Option<&Remote> {
        match self {
            Self::GitHub(remote) => Some(remote),
            _ => None,
        }
    }

    /// With its submodules, where the operator turned them on.
    pub fn load_for_programs(&self, setup: &Setup, observer: &dyn Observer) -> Result<Loaded> {
        let mut loaded = self.load(setup)?;
        let pr = &mut loaded.subject.pr;
        pr.sitl_targets =
            setup.settings.profile(&pr.repository).map(crate::sitl::targets).unwrap_or_default();
        if let Some(target) =
            loaded.target.as_ref().filter(|_| setup.settings.repo(&loaded.subject.pr.repository).submodules)
        {
            loaded.subject.snapshot =
                submodules::graft(&loaded.subject.snapshot, target, setup, &|text| observer.warn(text))?;
        }
        Ok(loaded)
    }

    pub fn load(&self, setup: &Setup) -> Result<Loaded> {
        Ok(match self {
            Self::GitHub(remote) => {
                let url = remote.github.server.git_url(&remote.pull.pr.repository).parse()?;
                let fetched = remote.github.fetch(&remote.pull, &setup.tools, &setup.cache)?;
                Loaded {
                    subject: fetched.subject,
                    listed: fetched.listed,
                    code: Code::Git(fetched.repository.git_dir().into()),
                    target: Some(Trusted {
                        repository: fetched.repository,
                        commit: fetched.target_tip,
                        remote: Some((url, remote.github.clone())),
                    }),
                }
            }
            Self::Range { folder, base, head } => {
                let repository = Repository::discover(&setup.tools, folder)
                    .hint("a range is read from the git repository around the working folder")?;
                let (subject, tip) = (repository.range(base, head)?, repository.resolve(base)?);
                Loaded {
                    subject,
                    listed: vec![],
                    code: Code::Git(folder.clone()),
                    target: Some(Trusted { repository, commit: tip, remote: None }),
                }
            }
            Self::Recording(folder) => Loaded {
                subject: recording::load(folder)?,
                listed: vec![],
                code: Code::Recording(std::path::absolute(folder)?),
                target: None,
            },
        })
    }
}
