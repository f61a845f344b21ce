//! What GitLab holds around a merge request: its project's issues, pipelines and branches.
//!
//! The token's owner may be a member who sees more than the author does. A review must not pass that on.

use super::GitLab;
use crate::adapters::forge::drafts::unreadable_checks;
use crate::adapters::forge::rest::{if_found, text_of, with_query};
use crate::adapters::forge::trunk::Branches;
use crate::adapters::forge::{Issue, Pull};
use crate::domain::change::pull_request::Check;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Whether everyone who can read the project's merge requests can also read the feature that `access_level` governs.
fn is_open_to_all_readers(project: &Value, access_level: &str) -> bool {
    let are_all_members =
        project["visibility"] == "private" || project["merge_requests_access_level"] == "private";
    are_all_members || project[access_level] == "enabled"
}

fn check_from(status: &Value) -> Check {
    let is_allowed_to_fail = status["status"] == "failed" && status["allow_failure"] == true;
    let state = if is_allowed_to_fail {
        Check::ALLOWED_FAILURE.into()
    } else {
        text_of(&status["status"])
    };
    Check {
        name: text_of(&status["name"]),
        state,
    }
}

impl GitLab {
    fn project(&self, repository: &str) -> Result<Value> {
        self.rest.get(&self.in_project(repository, &[]))
    }

    pub(super) fn read_issue(&self, repository: &str, number: u64) -> Result<Issue> {
        // What is shown without a token is public.
        if self.rest.token().is_some() {
            let is_open = is_open_to_all_readers(&self.project(repository)?, "issues_access_level");
            ensure!(is_open, "the project's issues are only for its members");
        }
        let issue = self
            .rest
            .get(&self.in_project(repository, &["issues", &number.to_string()]))?;
        ensure!(issue["confidential"] == false, "it is confidential");
        Ok(Issue {
            title: text_of(&issue["title"]),
            body: text_of(&issue["description"]),
        })
    }

    pub(super) fn read_checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let pipeline = self.rest.get(&self.route(pull, &[]))?["head_pipeline"].take();
        if pipeline.is_null() {
            return Ok(vec![]);
        }
        // A fork's pipeline belongs to the fork.
        let home = text_of(&pipeline["project_id"]);
        let commit = text_of(&pipeline["sha"]);
        if commit != pull.pr.head_sha && !self.is_merge_of_the_head(&home, &commit, pull)? {
            return Ok(vec![]);
        }
        if self.hides_pipelines(&pull.pr.repository)? {
            return Ok(unreadable_checks());
        }
        // Its jobs are among the commit's statuses.
        let statuses =
            self.list(self.in_project(&home, &["repository", "commits", &commit, "statuses"]))?;
        Ok(statuses.iter().map(check_from).collect())
    }

    /// A pipeline for merged results runs on a commit that merges the head into the target branch.
    fn is_merge_of_the_head(&self, project: &str, commit: &str, pull: &Pull) -> Result<bool> {
        let commit = if_found(
            self.rest
                .get(&self.in_project(project, &["repository", "commits", commit])),
        )?;
        Ok(commit.is_some_and(|commit| commit["parent_ids"][1] == *pull.pr.head_sha))
    }

    fn hides_pipelines(&self, repository: &str) -> Result<bool> {
        let Some(project) = if_found(self.project(repository))? else {
            return Ok(false);
        };
        // Without a token the answer has no access levels, and nothing that is hidden can be read.
        Ok(self.rest.token().is_some() && !is_open_to_all_readers(&project, "builds_access_level"))
    }
}

impl Branches for GitLab {
    fn default_branch(&self, repository: &str) -> Result<String> {
        let project = self.project(repository)?;
        Ok(project["default_branch"]
            .as_str()
            .context("GitLab names no default branch")?
            .into())
    }

    fn is_under_review(&self, repository: &str, branch: &str) -> Result<bool> {
        let query = [("state", "opened"), ("source_branch", branch)];
        let listed = self.list(with_query(
            self.in_project(repository, &["merge_requests"]),
            &query,
        ))?;
        Ok(listed.iter().any(|request| {
            request["source_branch"] == branch
                && request["source_project_id"] == request["target_project_id"]
        }))
    }
}
