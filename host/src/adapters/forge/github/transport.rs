//! The only code that sends anything to GitHub's API: any read, or one of the four kinds of [`ApiWrite`].
//!
//! Octocrab is private to this file, and only its raw routes are used. Its typed review call always submits.
//! clippy.toml bans its other methods.

use super::failure::stopped;
use super::server::{Server, under};
use crate::adapters::forge::Pull;
use crate::adapters::network;
use crate::util::error::Hint;
use crate::util::secret::Secret;
use anyhow::Context;
use anyhow::Result;
use bytes::Bytes;
use http::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, IF_NONE_MATCH, USER_AGENT};
use http_body_util::BodyExt;
use http_body_util::combinators::BoxBody;
use octocrab::Octocrab;
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Duration;
use url::Url;

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(600);
/// For one answer, and for all the pages of one list.
pub(crate) const MAX_ANSWER_BYTES: usize = 128 << 20;
const ADD_THREAD: &str = "mutation($input: AddPullRequestReviewThreadInput!) \
    { addPullRequestReviewThread(input: $input) { thread { id } } }";
const DELETE_COMMENT: &str = "mutation($input: DeletePullRequestReviewCommentInput!) \
    { deletePullRequestReviewComment(input: $input) \
    { pullRequestReviewComment { body } pullRequestReview { state body } } }";

pub(crate) enum ApiRequest<'a> {
    Read { url: &'a Url, etag: Option<&'a str> },
    Write(ApiWrite<'a>),
}

/// All that the host can change on GitHub. None of them publishes anything.
pub(crate) enum ApiWrite<'a> {
    CreatePendingReview {
        pull: &'a Pull,
        review: PendingReviewBody<'a>,
    },
    AddThread {
        input: Value,
    },
    /// Only GraphQL reaches a pending comment.
    DeleteComment {
        node_id: &'a str,
    },
    /// GitHub deletes a review only while it is pending.
    DeletePendingReview {
        pull: &'a Pull,
        id: u64,
    },
}

/// It has no `event`, the key that would submit the review.
#[derive(Serialize)]
pub(crate) struct PendingReviewBody<'a> {
    pub commit_id: &'a str,
    pub body: &'a str,
    pub comments: Vec<Value>,
}

pub(crate) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    /// Reading stops soon after [`MAX_ANSWER_BYTES`].
    pub bytes: Vec<u8>,
}

pub(crate) struct Transport {
    octocrab: Octocrab,
    server: Server,
}

impl Transport {
    pub(crate) fn new(server: &Server, token: Option<&Secret>) -> Result<Self> {
        let client = network::client_builder(&[&server.api, &server.graphql], IDLE_TIMEOUT)
            .timeout(EXCHANGE_TIMEOUT);
        let client = client
            .build()
            .context("cannot set up HTTPS")
            .hint("install the package ca-certificates")?;
        // Octocrab sends the token only to these two servers, so the second stands for GraphQL's.
        let mut builder = Octocrab::builder()
            .base_uri(server.api.origin().ascii_serialization())?
            .upload_uri(server.graphql.origin().ascii_serialization())?
            .add_header(USER_AGENT, network::USER_AGENT.into())
            .add_header(ACCEPT, "application/vnd.github+json".into())
            .add_header(
                HeaderName::from_static("x-github-api-version"),
                "2022-11-28".into(),
            );
        if let Some(token) = token {
            builder = builder.personal_token(token.expose());
        }
        // Building starts a task, so it needs the runtime.
        let built = network::block_on(async { builder.build_with_reqwest(client) }, || false);
        Ok(Self {
            octocrab: built.map_err(stopped)??,
            server: server.clone(),
        })
    }

    pub(crate) fn url_of(&self, request: &ApiRequest) -> Url {
        match request {
            ApiRequest::Read { url, .. } => (*url).clone(),
            ApiRequest::Write(ApiWrite::CreatePendingReview { pull, .. }) => {
                under(&self.server.api, &pull.route("reviews"))
            }
            ApiRequest::Write(ApiWrite::AddThread { .. } | ApiWrite::DeleteComment { .. }) => {
                self.server.graphql.clone()
            }
            ApiRequest::Write(ApiWrite::DeletePendingReview { pull, id }) => {
                under(&self.server.api, &pull.route(&format!("reviews/{id}")))
            }
        }
    }

    /// Sends once, and follows no redirect.
    pub(crate) async fn send(&self, request: &ApiRequest<'_>) -> octocrab::Result<Answer> {
        let (head, mut body) = self.start(request).await?.into_parts();
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_ANSWER_BYTES
            && let Some(frame) = body.frame().await
        {
            bytes.extend_from_slice(&frame?.into_data().unwrap_or_default());
        }
        Ok(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            bytes,
        })
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "the type of the request says which writes there are"
    )]
    async fn start(
        &self,
        request: &ApiRequest<'_>,
    ) -> octocrab::Result<http::Response<BoxBody<Bytes, octocrab::Error>>> {
        let url = String::from(self.url_of(request));
        match request {
            ApiRequest::Read { etag, .. } => {
                let mut headers = HeaderMap::new();
                if let Some(Ok(etag)) = etag.map(HeaderValue::from_str) {
                    headers.insert(IF_NONE_MATCH, etag);
                }
                self.octocrab._get_with_headers(url, Some(headers)).await
            }
            ApiRequest::Write(ApiWrite::CreatePendingReview { review, .. }) => {
                self.octocrab._post(url, Some(review)).await
            }
            ApiRequest::Write(ApiWrite::AddThread { input }) => {
                let mutation = json!({"query": ADD_THREAD, "variables": {"input": input}});
                self.octocrab._post(url, Some(&mutation)).await
            }
            ApiRequest::Write(ApiWrite::DeleteComment { node_id }) => {
                let mutation =
                    json!({"query": DELETE_COMMENT, "variables": {"input": {"id": node_id}}});
                self.octocrab._post(url, Some(&mutation)).await
            }
            ApiRequest::Write(ApiWrite::DeletePendingReview { .. }) => {
                self.octocrab._delete(url, None::<&()>).await
            }
        }
    }
}
