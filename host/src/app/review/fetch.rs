//! Step 1: gathers all that a review reads.

use super::request::ReviewRequest;
use super::rules;
use crate::adapters::git::{Git, clone};
use crate::app::source::{Fetched, Remote, Source};
use crate::config::Settings;
use crate::domain::events::Observer;
use crate::domain::pull_request::PullRequest;
use crate::util::error::refusal;
use anyhow::Result;

pub struct ReviewInput {
    pub fetched: Fetched,
    /// The house rules, as a part of a prompt.
    pub rules: String,
    /// The person who holds the forge's token. Without one there are no comments of ours to know.
    pub login: Option<String>,
}

pub fn fetch(
    request: &ReviewRequest,
    git: &Git,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<ReviewInput> {
    let mut login = None;
    if let Some(Remote { forge, pull }) = request.source.remote() {
        let PullRequest { repository, number, state, .. } = &pull.pr;
        if state != "open" && !request.include_closed {
            return Err(refusal(
                format!("{repository}#{number} is {state}"),
                "pass --include-closed to review it",
            ));
        }
        match forge.current_user() {
            Ok(user) => login = Some(user),
            Err(error) if request.delivery.is_due() => return Err(error),
            Err(_) => {}
        }
    }
    observer.phase("reading the pull request");
    let fetched = request.source.fetch_for_programs(git, settings, observer)?;
    if let Source::Range { folder, .. } = &request.source
        && fetched.subject.pr.files.is_empty()
        && clone::has_uncommitted_work(&git.tools, folder)
    {
        observer.warn(
            "the range changes nothing, but the work tree has uncommitted work; commit it to review it",
        );
    }
    let rules = rules::read(settings, &fetched, observer)?;
    Ok(ReviewInput { fetched, rules, login })
}
