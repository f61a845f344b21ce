//! Reads from the forge the pull requests that a sweep looks at.

use crate::adapters::forge::{Forge, Pull};
use crate::adapters::git::submodules;
use crate::adapters::jail::Tools;
use crate::domain::policy::identity::Identity;
use crate::domain::policy::locator::{self, Locator};
use crate::domain::policy::sweep::SweepFilter;
use crate::util::error::{describe, refusal};
use anyhow::Result;
use std::collections::{BTreeSet, HashSet};

pub(crate) struct Listed {
    pub pull: Pull,
    pub identity: Identity,
    /// Whether the operator named it.
    pub is_named: bool,
}

/// Each pull request once, the named ones first. What cannot be read goes into `errors`, and the rest goes on.
pub(crate) fn list(
    forge: &dyn Forge,
    filter: &SweepFilter,
    tools: &Tools,
    errors: &mut Vec<String>,
) -> Result<Vec<Listed>> {
    let server = locator::authority(forge.web_url());
    let found = |pull: Pull, asked_for: &str, is_named| {
        let identity = Identity::on_forge(&server, &pull.pr.repository, asked_for);
        Listed {
            pull,
            identity,
            is_named,
        }
    };
    let mut listed = Vec::new();
    for typed in &filter.named {
        let (repository, number) = parse_named(forge, typed)?;
        match forge.pull(&repository, number) {
            Ok(pull) => listed.push(found(pull, &repository, true)),
            Err(error) => errors.push(describe(&error)),
        }
    }
    for repository in repositories(forge, filter, tools, errors)? {
        match forge.open_pulls(&repository) {
            Ok(pulls) => listed.extend(
                pulls
                    .into_iter()
                    .map(|pull| found(pull, &repository, false)),
            ),
            Err(error) => errors.push(describe(&error)),
        }
    }
    let mut seen = HashSet::new();
    listed.retain(|one| seen.insert(one.pull.url.clone()));
    Ok(listed)
}

fn parse_named(forge: &dyn Forge, typed: &str) -> Result<(String, u64)> {
    let server = locator::authority(forge.web_url());
    if let Locator::Remote {
        host,
        repository,
        number,
    } = locator::parse(typed)?
        && host.is_none_or(|host| host == server)
    {
        return Ok((repository, number));
    }
    Err(refusal(
        format!("{typed} is no pull request on {server}"),
        "give its URL, or owner/repo#N",
    ))
}

/// Those in the filter, and those of their submodules that have the same owner.
fn repositories(
    forge: &dyn Forge,
    filter: &SweepFilter,
    tools: &Tools,
    errors: &mut Vec<String>,
) -> Result<Vec<String>> {
    let SweepFilter {
        labels,
        authors,
        follow_ups,
        repos,
        named,
    } = filter;
    if labels.is_empty() && authors.is_empty() && !follow_ups {
        if named.is_empty() {
            let advice = "give --label, --author, --follow-ups or a pull request, or list them under [sweep]";
            return Err(refusal("the sweep selects nothing", advice));
        }
        return Ok(vec![]);
    }
    let no_repository = |name: &str| {
        refusal(
            format!("{name:?} is no repository to sweep"),
            "give --repo owner/name, or `repos` under [sweep]",
        )
    };
    if repos.is_empty() {
        return Err(no_repository(""));
    }
    if let Some(wrong) = repos.iter().find(|name| !locator::is_repository(name)) {
        return Err(no_repository(wrong));
    }
    let mut all = repos.clone();
    for repository in repos {
        match own_submodules(forge, repository, tools) {
            Ok(names) => all.extend(names),
            Err(error) => errors.push(describe(&error)),
        }
    }
    let mut seen = HashSet::new();
    all.retain(|name| seen.insert(name.to_lowercase()));
    Ok(all)
}

fn own_submodules(forge: &dyn Forge, repository: &str, tools: &Tools) -> Result<BTreeSet<String>> {
    let parent = forge.git_remote(repository).url;
    let owner = |name: &str| name.split('/').next().map(str::to_lowercase);
    let mut own = BTreeSet::new();
    for module in submodules::declared(tools, &forge.gitmodules(repository)?)? {
        let Ok(url) = submodules::address(&module.url, &parent) else {
            continue;
        };
        let Some((host, name)) = locator::remote_repository(url.as_str()) else {
            continue;
        };
        if host == locator::authority(&parent) && owner(&name) == owner(repository) {
            own.insert(name);
        }
    }
    Ok(own)
}
