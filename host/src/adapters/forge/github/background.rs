//! Issues and a file's history. A review does without them, so each is asked for once.

use super::GitHub;
use super::failure::Failure;
use crate::adapters::forge::Issue;
use crate::domain::change::pull_request::Commit;
use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl GitHub {
    fn ask_once<T: DeserializeOwned>(&self, url: Url) -> Result<T> {
        self.read_once(url)
            .and_then(|answer| answer.json(self))
            .map_err(Failure::into_error)
    }

    pub(super) fn read_issue(&self, repository: &str, number: u64) -> Result<Issue> {
        let issue: Value =
            self.ask_once(self.route(&format!("repos/{repository}/issues/{number}")))?;
        // GitHub redirects to where an issue was moved, which may be private.
        let is_here = text(&issue["repository_url"])
            .to_lowercase()
            .ends_with(&format!("/{}", repository.to_lowercase()));
        ensure!(is_here, "it was moved to another repository");
        Ok(Issue {
            title: text(&issue["title"]),
            body: text(&issue["body"]),
        })
    }

    pub(super) fn read_last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>> {
        let mut url = self.route(&format!("repos/{repository}/commits"));
        url.query_pairs_mut().extend_pairs([
            ("sha", commit),
            ("path", path),
            ("per_page", &most.to_string()),
        ]);
        let commit = |listed: &Value| Commit {
            sha: text(&listed["sha"]),
            author: text(&listed["commit"]["author"]["name"]),
            message: text(&listed["commit"]["message"]),
        };
        Ok(self
            .ask_once::<Vec<Value>>(url)?
            .iter()
            .take(most)
            .map(commit)
            .collect())
    }
}
