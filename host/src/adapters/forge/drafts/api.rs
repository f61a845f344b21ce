//! What a forge must offer, so that drafts can be delivered to it one by one.

use crate::adapters::forge::rest::Rest;
use crate::adapters::forge::trunk::Branches;
use crate::adapters::forge::{Issue, Pull};
use crate::adapters::git::GitRemote;
use crate::domain::change::anchor::ListedFile;
use crate::domain::change::pull_request::{Check, Comment, Commit, PullRequest};
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use anyhow::Result;
use serde::Serialize;
use url::Url;

/// A comment that only the token's owner sees.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct PrivateComment {
    pub id: u64,
    /// Empty for a general one.
    pub path: String,
    pub body: String,
    /// The forge found no line for it, and would lose it as it is published.
    pub is_misplaced: bool,
}

pub(crate) fn own_patches(pr: &PullRequest) -> Vec<ListedFile> {
    let files = pr.files.iter();
    files
        .map(|file| ListedFile {
            filename: file.path.clone(),
            previous_filename: file.previous_path.clone(),
            patch: Some(file.patch.clone()),
        })
        .collect()
}

/// What stands for the checks where a review may not know them.
pub(crate) fn unreadable_checks() -> Vec<Check> {
    vec![Check {
        name: "checks".into(),
        state: "unreadable".into(),
    }]
}

/// What differs between two such forges.
pub(crate) trait DraftApi: Branches + Send + Sync {
    const NAME: &'static str;
    /// What to do where there is no person's token.
    const TOKEN_HINT: &'static str;
    /// The variable that names the server.
    const SERVER_VARIABLE: &'static str;
    /// What a delivery reads once, to place its comments by.
    type Places;

    fn rest(&self) -> &Rest;
    fn web_url(&self) -> &Url;
    fn git_remote(&self, repository: &str) -> GitRemote;
    /// None for a token that is no person's.
    fn person(&self) -> Result<Option<String>>;
    fn pull(&self, repository: &str, number: u64) -> Result<Pull>;
    fn open_pulls(&self, repository: &str) -> Result<Vec<Pull>>;
    fn gitmodules(&self, repository: &str) -> Result<Vec<u8>>;
    fn issue(&self, repository: &str, number: u64) -> Result<Issue>;
    fn last_commits(
        &self,
        repository: &str,
        commit: &str,
        path: &str,
        most: usize,
    ) -> Result<Vec<Commit>>;
    /// The name of the repository from which the head is fetched, and the ref.
    fn head_ref(&self, pull: &Pull) -> Result<(String, String)>;
    /// `ours` has the host's own patches.
    fn listed_files(&self, pull: &Pull, ours: &PullRequest) -> Result<Vec<ListedFile>>;
    fn has_commit(&self, pull: &Pull, commit: &str) -> Result<bool>;
    /// Only what everyone sees.
    fn discussion(&self, pull: &Pull) -> Result<Vec<Comment>>;
    fn checks(&self, pull: &Pull) -> Result<Vec<Check>>;

    fn drafts(&self, pull: &Pull, login: &str) -> Result<Vec<PrivateComment>>;
    /// The person's state as a reviewer, if everyone would see it change to "review started" with their first draft.
    fn reviewer_state_at_stake(&self, pull: &Pull, login: &str) -> Result<Option<String>>;
    /// Runs before the first write. None where `head`, the reviewed one, is no longer the pull request's.
    fn prepare(&self, pull: &Pull, login: &str, head: &str) -> Result<Option<Self::Places>>;
    /// `places` is None where the pull request has moved on from the reviewed head.
    fn add(
        &self,
        pull: &Pull,
        review: &OutgoingReview,
        comment: &OutgoingComment,
        places: Option<&Self::Places>,
    ) -> Result<()>;
    fn add_general(&self, pull: &Pull, text: &str, marker: &Marker) -> Result<()>;
    /// Reads it once more, and leaves it if it has changed or is no longer private.
    fn delete_if_unchanged(&self, pull: &Pull, draft: &PrivateComment) -> Result<()>;
}
