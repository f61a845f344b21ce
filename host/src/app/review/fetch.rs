//! Step 1: gathers all that a review reads.

use super::request::ReviewRequest;
use super::rules;
use crate::adapters::git::{Attributes, Checkout, Files, Git, Snapshot, WorkNotes};
use crate::app::source::{Fetched, Remote, Source};
use crate::config::Settings;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::run::events::Observer;
use crate::util::error::refusal;
use anyhow::Result;

const NAMES_A_LINE: usize = 4;
const NAMED_LINES: usize = 25;

pub(crate) struct ReviewInput {
    pub fetched: Fetched,
    /// The house rules, as a part of a prompt.
    pub rules: String,
    /// The operator's own, for the pass `tailor`.
    pub notes_on_author: Option<String>,
    /// The person who holds the forge's token. Without one there are no comments of ours to know.
    pub login: Option<String>,
}

pub(crate) fn fetch(
    request: &ReviewRequest,
    git: &Git,
    settings: &Settings,
    observer: &dyn Observer,
) -> Result<ReviewInput> {
    let mut login = None;
    if let Some(Remote { forge, pull, .. }) = request.source.remote() {
        let PullRequest {
            repository,
            number,
            state,
            ..
        } = &pull.pr;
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
    let mut fetched = request
        .source
        .fetch_for_programs(git, &request.policy, observer)?;
    if let Source::Range { folder, .. } = &request.source
        && fetched.subject.pr.files.is_empty()
        && Checkout::around(&git.tools, folder)
            .and_then(|checkout| checkout.has_uncommitted_work())
            .unwrap_or(false)
    {
        observer.warn(
            "the range changes nothing, but the work tree has uncommitted work; `host review` alone reviews that",
        );
    }
    if let Some(notes) = &fetched.work {
        name_untracked(notes, observer);
    }
    let target = &trusted_tip(&fetched)?;
    let pr = &mut fetched.subject.pr;
    let mut attributes = Attributes::new(Files::new(&target.base, &*target.blobs));
    for file in &mut pr.files {
        // A rename must not take a file out of the review.
        file.facts.is_excluded = ![&file.path]
            .into_iter()
            .chain(&file.previous_path)
            .any(|path| request.narrowing.filter.takes(path));
        file.facts.is_marked_generated = [&file.path]
            .into_iter()
            .chain(&file.previous_path)
            .all(|path| attributes.is_generated(path));
    }
    let rules = rules::read(&request.policy, target, observer)?;
    let notes_on_author = settings.notes_on(&pr.author, &request.policy)?;
    Ok(ReviewInput {
        fetched,
        rules,
        notes_on_author,
        login,
    })
}

/// Before any model is asked.
fn name_untracked(notes: &WorkNotes, observer: &dyn Observer) {
    for paths in notes.untracked.chunks(NAMES_A_LINE).take(NAMED_LINES) {
        observer.warn(&format!(
            "untracked, and so also for the model to read: {}",
            paths.join(", ")
        ));
    }
    if let Some(more) = notes
        .untracked
        .len()
        .checked_sub(NAMES_A_LINE * NAMED_LINES)
        .filter(|more| *more > 0)
    {
        observer.warn(&format!("and {more} more, which `git status` lists"));
    }
    for (path, cause) in notes.left_out.iter().take(NAMED_LINES) {
        observer.warn(&format!("{path} is held back: {}", cause.reason()));
    }
}

/// A snapshot whose base is the tip of the target branch, or in a stack of the trunk.
fn trusted_tip(fetched: &Fetched) -> Result<Snapshot> {
    let Some(target) = &fetched.target else {
        // A recording has no tip, so the commit from which it branched stands in.
        let snapshot = &fetched.subject.snapshot;
        return Ok(Snapshot::new(
            snapshot.blobs.clone(),
            snapshot.trusted().clone(),
            Default::default(),
        ));
    };
    let objects = target.repository.objects()?;
    let tree = objects.tree_of(target.commit)?;
    Ok(Snapshot::new(objects, tree, Default::default()))
}
