//! What a sweep would do with each pull request, and why. It asks no model and fetches no code.

use super::heads::Heads;
use crate::error::{describe, refusal};
use crate::github::{GitHub, InTheWay, Pull};
use crate::pr::locator::{self, Locator};
use crate::pr::{self, PullRequest};
use crate::review::Status;
use crate::settings::Policy;
use crate::setup::Setup;
use crate::snapshot::submodules;
use crate::store::database::{Database, Delivery, Row, pull_key};
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::Path;

/// A pull request that fits any of these is taken.
pub struct Wanted {
    pub named: Vec<String>,
    pub labels: Vec<String>,
    pub authors: Vec<String>,
    pub follow_ups: bool,
    pub repos: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Review,
    Wait,
    Skip,
}

#[derive(Clone, Serialize)]
pub struct Item {
    pub pr: String,
    pub repository: String,
    pub number: u64,
    pub url: String,
    pub head: String,
    pub action: Action,
    pub why: String,
    pub deliver: bool,
    #[serde(skip)]
    pub(super) key: String,
    /// What the store held when this was decided.
    #[serde(skip)]
    pub(super) activity: u32,
}

#[derive(Default)]
pub struct Plan {
    pub items: Vec<Item>,
    pub warnings: BTreeSet<String>,
    /// What could not be read. The rest goes on.
    pub errors: Vec<String>,
}

pub struct Planner<'a> {
    pub setup: &'a Setup,
    pub github: &'a GitHub,
    /// The token's user, where it has one.
    pub login: Option<&'a str>,
    pub wanted: Wanted,
    pub dry_run: bool,
}

fn first_shared<'a>(wanted: &[String], had: &'a [String]) -> Option<&'a String> {
    had.iter().find(|name| wanted.iter().any(|other| other.trim().to_lowercase() == name.to_lowercase()))
}

/// Grows whenever a run of the pull request begins or finishes.
pub(super) fn activity(rows: &[Row]) -> u32 {
    rows.iter().map(|row| row.starts + u32::from(row.generation.is_some())).sum()
}

impl Planner<'_> {
    pub fn plan(&self, reviewed_heads: &Path) -> Result<Plan> {
        let (database, mut heads, mut plan) =
            (Database::open(&self.setup.state)?, Heads::load(reviewed_heads)?, Plan::default());
        let mut pulls = Vec::new();
        for typed in &self.wanted.named {
            let (repository, number) = self.named(typed)?;
            let read =
                self.github.pull(&repository, number).inspect_err(|error| plan.errors.push(describe(error)));
            pulls.extend(read.map(|pull| (pull, true)));
        }
        for repository in self.repositories(&mut plan.errors)? {
            let listed =
                self.github.open_pulls(&repository).inspect_err(|error| plan.errors.push(describe(error)));
            pulls.extend(listed.into_iter().flatten().map(|pull| (pull, false)));
        }
        let mut seen = BTreeSet::new();
        for (pull, is_named) in pulls.iter().filter(|(pull, _)| seen.insert(pull.url.clone())) {
            let key = pull_key(&self.github.server.address(), &pull.pr.repository, pull.pr.number);
            match self.decide(pull, *is_named, database.runs_of(&key)?, key, &mut heads) {
                Ok(Some(item)) => {
                    plan.warnings
                        .extend(self.denials(&pull.pr).into_iter().filter(|_| item.action == Action::Review));
                    plan.items.push(item);
                }
                Ok(None) => {}
                Err(error) => plan.errors.push(format!("{}: {}", pull.url, describe(&error))),
            }
        }
        heads.save()?;
        Ok(plan)
    }

    fn named(&self, typed: &str) -> Result<(String, u64)> {
        let server = locator::authority(&self.github.server.web);
        match locator::parse(typed)? {
            Locator::Remote { host, repository, number }
                if host.as_ref().is_none_or(|host| *host == server) =>
            {
                Ok((repository, number))
            }
            _ => Err(refusal(
                format!("{typed} is no pull request on {server}"),
                "give its URL, or owner/repo#N",
            )),
        }
    }

    /// Those listed, and those of their submodules that have the same owner.
    fn repositories(&self, errors: &mut Vec<String>) -> Result<Vec<String>> {
        let Wanted { labels, authors, follow_ups, repos, named } = &self.wanted;
        if labels.is_empty() && authors.is_empty() && !follow_ups {
            let advice = "give --label, --author, --follow-ups or a pull request, or list them under [sweep]";
            return if named.is_empty() {
                Err(refusal("the sweep selects nothing", advice))
            } else {
                Ok(vec![])
            };
        }
        if let Some(wrong) = repos
            .iter()
            .find(|name| !locator::is_repository(name))
            .or(repos.is_empty().then_some(&String::new()))
        {
            return Err(refusal(
                format!("{wrong:?} is no repository to sweep"),
                "give --repo owner/name, or `repos` under [sweep]",
            ));
        }
        let mut all = repos.clone();
        for repository in repos {
            let inner = self.submodules_of(repository).inspect_err(|error| errors.push(describe(error)));
            all.extend(inner.into_iter().flatten());
        }
        let mut seen = BTreeSet::new();
        all.retain(|name| seen.insert(name.to_lowercase()));
        Ok(all)
    }

    fn submodules_of(&self, repository: &str) -> Result<BTreeSet<String>> {
        let (parent, gitmodules) =
            (self.github.server.git_url(repository).parse()?, self.github.gitmodules(repository)?);
        let owner = |name: &str| name.split('/').next().map(str::to_lowercase);
        let declared = submodules::declared(&self.setup.tools, &gitmodules)?.into_iter();
        let found = declared.filter_map(|module| {
            locator::remote_repository(submodules::address(&module.url, &parent).ok()?.as_str())
        });
        let own = found
            .filter(|(host, name)| *host == locator::authority(&parent) && owner(name) == owner(repository));
        Ok(own.map(|(_, name)| name).collect())
    }

    fn decide(
        &self,
        pull: &Pull,
        is_named: bool,
        rows: Vec<Row>,
        key: String,
        heads: &mut Heads,
    ) -> Result<Option<Item>> {
        let (pr, settings) = (&pull.pr, &self.setup.settings);
        let name = pr::name(&pr.repository, pr.number, &pr.title);
        let finished =
            rows.iter().filter(|row| row.generation.is_some()).map(|row| (row.head.clone(), row.started_at));
        let reviewed: Vec<_> = finished.chain(heads.of(&name).iter().cloned()).collect();
        let chosen = is_named
            .then(|| "named".to_owned())
            .or(first_shared(&self.wanted.labels, &pr.labels).map(|label| format!("labelled {label}")))
            .or(first_shared(&self.wanted.authors, std::slice::from_ref(&pr.author))
                .map(|author| format!("by {author}")))
            .or((self.wanted.follow_ups && !reviewed.is_empty()).then(|| "reviewed before".into()));
        let Some(chosen) = chosen else { return Ok(None) };

        let is_opted_in = settings.repo(&pr.repository).deliver
            || first_shared(&settings.sweep.deliver_labels, &pr.labels).is_some();
        let deliver = is_opted_in && !self.dry_run;
        let here = || rows.iter().rev().filter(|row| row.head == pr.head_sha);
        let is_recent = |at: Timestamp| {
            !is_named
                && Timestamp::now().duration_since(at).as_secs_f64() < settings.sweep.wait_hours * 3600.0
        };
        let has_failed = |row: &Row| row.is_worn_out() || row.status == Status::Denied;
        let (action, state) = if pr.state != "open" {
            (Action::Skip, "it is closed")
        } else if here()
            .next()
            .is_some_and(|row| row.generation.is_none() && has_failed(row) && is_recent(row.started_at))
        {
            (Action::Wait, "its last run failed; name it to try now")
        } else if deliver
            && here().any(|row| row.generation.is_some())
            && here().all(|row| row.delivery == Delivery::NotWanted)
        {
            (Action::Review, "its review was only reported so far, and is reused if it fits")
        } else if reviewed.iter().any(|(head, _)| *head == pr.head_sha) {
            (Action::Skip, "this head is reviewed")
        } else if reviewed.iter().any(|(_, at)| is_recent(*at)) {
            (Action::Wait, "its head moved, but its last review is recent")
        } else if here().next().is_some() {
            (Action::Review, "its last run did not finish")
        } else if self
            .login
            .map(|login| self.github.runs_marked_at(pull, login, &pr.head_sha))
            .transpose()?
            .is_some_and(|runs| !runs.is_empty())
        {
            heads.add(&name, &pr.head_sha);
            (Action::Skip, "GitHub holds a review of this head")
        } else {
            (Action::Review, if reviewed.is_empty() { "never reviewed" } else { "its head moved" })
        };
        let blocker = self
            .login
            .filter(|_| deliver && action == Action::Review)
            .and_then(|login| self.github.check_way(pull, login, false).err());
        let (action, state) = match blocker {
            Some(error) if error.is::<InTheWay>() => (Action::Wait, "your own pending review is in the way"),
            Some(error) => return Err(error),
            None => (action, state),
        };
        let (repository, url, head) = (pr.repository.clone(), pull.url.clone(), pr.head_sha.clone());
        Ok(Some(Item {
            pr: name,
            repository,
            number: pr.number,
            url,
            head,
            action,
            why: format!("{chosen}; {state}"),
            deliver,
            key,
            activity: activity(&rows),
        }))
    }

    fn denials(&self, pr: &PullRequest) -> Vec<String> {
        let denies =
            |policy| policy == Policy::Deny || (policy == Policy::Ask && self.setup.approver.is_none());
        let profile = self
            .setup
            .settings
            .profile(&pr.repository)
            .filter(|profile| denies(profile.gate_for(pr.from_fork).0));
        let sitl = profile.map(|profile| {
            format!(
                "run-sitl will be denied for {}#{}: see `{}` under [sitl.{}]",
                pr.repository,
                pr.number,
                profile.gate_for(pr.from_fork).1,
                profile.name
            )
        });
        let extensions = self.setup.extensions.iter().filter(|(_, backing)| denies(backing.gate));
        extensions
            .map(|(id, backing)| format!("{id} will be denied: see `gate` under {}", backing.table))
            .chain(sitl)
            .collect()
    }
}
