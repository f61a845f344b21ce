//! What a sweep would do with each pull request, and why. It asks no model and fetches no code.

use super::listing::{self, Listed};
use crate::adapters::forge::{Forge, PendingReviewConflict, Pull};
use crate::adapters::jail::Tools;
use crate::adapters::store::database::Database;
use crate::adapters::store::reviewed_heads::ReviewedHeads;
use crate::app::host_api::extensions::Extensions;
use crate::config::{RepoPolicy, Settings};
use crate::domain::change::pull_request::{PullRequest, pull_name};
use crate::domain::policy::gate::Policy;
use crate::domain::policy::locator;
use crate::domain::policy::reuse::PARTIAL_MARK;
use crate::domain::policy::sweep::{KnownPull, PullState, SweepAction, SweepFilter, is_listed};
use crate::domain::run::run_row::{RunRow, pull_key};
use crate::util::error::describe;
use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::Path;

#[derive(Clone, Serialize)]
pub(crate) struct SweepItem {
    pub pr: String,
    pub repository: String,
    pub number: u64,
    pub url: String,
    pub head: String,
    pub action: SweepAction,
    pub why: String,
    pub deliver: bool,
    #[serde(skip)]
    pub(super) key: String,
    /// What the store held when this was decided.
    #[serde(skip)]
    pub(super) activity: u32,
}

#[derive(Default)]
pub(crate) struct SweepPlan {
    pub items: Vec<SweepItem>,
    pub warnings: BTreeSet<String>,
    /// What could not be read. The rest goes on.
    pub errors: Vec<String>,
}

pub(crate) struct Planner<'a> {
    pub settings: &'a Settings,
    pub forge: &'a dyn Forge,
    pub extensions: &'a Extensions,
    /// Whether anyone would answer at a gate.
    pub has_approver: bool,
    /// The token's user, where it has one.
    pub login: Option<&'a str>,
    pub filter: SweepFilter,
    pub dry_run: bool,
}

/// Grows whenever a run of the pull request begins or finishes.
pub(super) fn activity(rows: &[RunRow]) -> u32 {
    rows.iter()
        .map(|row| row.starts + u32::from(row.generation.is_some()))
        .sum()
}

impl Planner<'_> {
    pub(crate) fn plan(
        &self,
        database: &Database,
        reviewed_heads: &Path,
        tools: &Tools,
    ) -> Result<SweepPlan> {
        let mut heads = ReviewedHeads::load(reviewed_heads)?;
        let mut plan = SweepPlan::default();
        for listed in listing::list(self.forge, &self.filter, tools, &mut plan.errors)? {
            let pr = &listed.pull.pr;
            let key = pull_key(&self.forge.address(), &pr.repository, pr.number);
            let policy = match self.settings.policy(&listed.identity) {
                Ok(policy) => policy,
                Err(error) => {
                    let problem = describe(&error);
                    if !plan.errors.contains(&problem) {
                        plan.errors.push(problem);
                    }
                    continue;
                }
            };
            match self.decide(&listed, &policy, &database.runs_of(&key)?, key, &mut heads) {
                Ok(Some(item)) => {
                    if item.action == SweepAction::Review {
                        plan.warnings.extend(self.denials(pr, &policy));
                    }
                    plan.items.push(item);
                }
                Ok(None) => {}
                Err(error) => {
                    plan.errors
                        .push(format!("{}: {}", listed.pull.url, describe(&error)))
                }
            }
        }
        heads.save()?;
        Ok(plan)
    }

    /// None where the filter does not take the pull request.
    fn decide(
        &self,
        listed: &Listed,
        policy: &RepoPolicy,
        runs: &[RunRow],
        key: String,
        heads: &mut ReviewedHeads,
    ) -> Result<Option<SweepItem>> {
        let Listed { pull, is_named, .. } = listed;
        let (pr, sweep) = (&pull.pr, &self.settings.sweep);
        let name = pull_name(&pr.repository, pr.number, &pr.title);
        let whole: Vec<_> = runs.iter().filter(|run| !run.is_partial).cloned().collect();
        let finished = whole
            .iter()
            .filter(|run| run.is_finished())
            .map(|run| (run.head.clone(), run.started_at));
        let reviewed: Vec<_> = finished
            .chain(self.listed_heads(pull, &name, heads)?)
            .collect();
        let reason = if *is_named {
            Some("named".into())
        } else {
            self.filter.reason_to_take(pr, !reviewed.is_empty())
        };
        let Some(reason) = reason else {
            return Ok(None);
        };

        let has_deliver_label = pr
            .labels
            .iter()
            .any(|label| is_listed(&sweep.deliver_labels, label));
        let deliver = !self.dry_run && (has_deliver_label || policy.deliver);
        let is_recent = |at| {
            !is_named
                && Timestamp::now().duration_since(at).as_secs_f64() < sweep.wait_hours * 3600.0
        };
        let known = KnownPull {
            pr,
            runs: &whole,
            reviewed: &reviewed,
        }
        .state(deliver, is_recent);
        let state = self.ask_forge(pull, known, deliver)?;
        if state == PullState::ReviewedOnForge {
            heads.add(&format!("{}/{name}", self.server()), &pr.head_sha);
        }
        Ok(Some(SweepItem {
            pr: name,
            repository: pr.repository.clone(),
            number: pr.number,
            url: pull.url.clone(),
            head: pr.head_sha.clone(),
            action: state.action(),
            why: format!("{reason}; {}", state.in_words(self.forge.name())),
            deliver,
            key,
            activity: activity(runs),
        }))
    }

    fn server(&self) -> String {
        locator::authority(self.forge.web_url())
    }

    /// The pull request's heads in the list of reviewed ones, each with the time of its review.
    fn listed_heads(
        &self,
        pull: &Pull,
        name: &str,
        heads: &ReviewedHeads,
    ) -> Result<Vec<(String, Timestamp)>> {
        let server = self.server();
        let mut listed = heads.of(&format!("{server}/{name}")).to_vec();
        // A line with no server may be of another forge. The commit, or a marker here, shows that it is not.
        for (head, at) in heads.of(name) {
            let is_of_this_server = self.settings.is_default_server(&server)
                || *head == pull.pr.head_sha
                || self.has_marker_at(pull, head)?;
            if is_of_this_server {
                listed.push((head.clone(), *at));
            }
        }
        Ok(listed)
    }

    /// Whether the forge holds a review of the whole of that head, by the token's user.
    fn has_marker_at(&self, pull: &Pull, head: &str) -> Result<bool> {
        let Some(login) = self.login else {
            return Ok(false);
        };
        let runs = self.forge.runs_marked_at(pull, login, head)?;
        Ok(runs.iter().any(|run| !run.ends_with(PARTIAL_MARK)))
    }

    /// Before a review is spent: another machine may have made it, or it could not be delivered.
    fn ask_forge(&self, pull: &Pull, known: PullState, deliver: bool) -> Result<PullState> {
        let Some(login) = self.login else {
            return Ok(known);
        };
        let is_new_here = matches!(known, PullState::NeverReviewed | PullState::HeadMoved);
        if is_new_here && self.has_marker_at(pull, &pull.pr.head_sha)? {
            return Ok(PullState::ReviewedOnForge);
        }
        if !deliver || known.action() != SweepAction::Review {
            return Ok(known);
        }
        match self.forge.check_can_deliver(pull, login, false) {
            Ok(()) => Ok(known),
            Err(error) if error.is::<PendingReviewConflict>() => {
                Ok(PullState::BlockedByPendingReview)
            }
            Err(error) => Err(error),
        }
    }

    /// A warning for each gate that is sure to deny.
    fn denials(&self, pr: &PullRequest, repo: &RepoPolicy) -> Vec<String> {
        let denies = |policy, arbiter: &[String]| {
            policy == Policy::Deny
                || (policy == Policy::Ask && !self.has_approver && arbiter.is_empty())
        };
        let mut warnings = Vec::new();
        for (id, function) in &self.extensions.functions {
            if denies(function.gate, &function.settings.arbiter) {
                warnings.push(format!(
                    "{id} will be denied: see `gate` under {}",
                    function.table
                ));
            }
        }
        if let Some(profile) = &repo.profile {
            let (policy, key) = profile.gate_for(pr.from_fork);
            if denies(policy, &profile.arbiter) {
                warnings.push(format!(
                    "run-sitl will be denied for {}#{}: see `{key}` under [sitl.{}]",
                    pr.repository, pr.number, profile.name
                ));
            }
        }
        warnings
    }
}
