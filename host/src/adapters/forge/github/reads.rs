//! One exchange with the API, and on top of it reads: retried, redirected and paged.

use super::GitHub;
use super::etags::Validator;
use super::failure::{Failure, messages, stopped};
use super::retry::Retries;
use super::server::under;
use super::transport::{Answer, ApiRequest, MAX_ANSWER_BYTES};
use crate::adapters::network;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::{Context, Result, anyhow};
use http::header::{HeaderMap, LINK};
use serde::de::{DeserializeOwned, IgnoredAny};
use std::time::Instant;
use url::Url;

const MAX_REDIRECTS: usize = 5;
const MAX_PAGES: usize = 300;
const PAGE_SIZE: usize = 100;

impl Answer {
    pub(crate) fn json<T: DeserializeOwned>(&self, github: &GitHub) -> Result<T, Failure> {
        serde_json::from_slice(&self.bytes).map_err(|error| {
            let problem = format!(
                "the answer is not what GitHub sends: {}",
                github.quoted(&error.to_string())
            );
            refusal(problem, "check GITHUB_SERVER_URL and GITHUB_API_URL").into()
        })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl GitHub {
    pub(super) fn route(&self, path: &str) -> Url {
        under(&self.server.api, path)
    }

    /// Sends once, unless a rate limit is known to hold.
    pub(super) fn exchange(&self, request: &ApiRequest) -> Result<Answer, Failure> {
        let limited_until = *self.limited_until.lock().unwrap();
        if let Some(left) =
            limited_until.and_then(|until| until.checked_duration_since(Instant::now()))
        {
            return Err(Failure::RateLimited(left));
        }
        let url = self.transport.url_of(request);
        let sent = network::block_on(self.transport.send(request), || self.interrupt.is_set())
            .map_err(stopped)?;
        let answer = sent.map_err(|error| {
            let server = url.origin().ascii_serialization();
            let cause = self.quoted(&network::root_cause(&error));
            Failure::Unsure(format!("cannot reach {server}: {cause}"))
        })?;
        let is_write = matches!(request, ApiRequest::Write(_));
        tracing::debug!(
            url = self.quoted(url.as_str()),
            is_write,
            status = answer.status,
            "GitHub answered"
        );
        if answer.bytes.len() > MAX_ANSWER_BYTES {
            return Err(too_long());
        }
        Ok(answer)
    }

    /// Asks with the ETag of the answer that is kept, and takes that answer if nothing has changed.
    fn read_with_etag(&self, url: &Url) -> Result<Answer, Failure> {
        let kept = self.kept(url);
        let etag = kept.as_ref().map(|(validator, _)| validator.etag.as_str());
        let answer = self.exchange(&ApiRequest::Read { url, etag })?;
        if answer.status == 304
            && let Some((validator, bytes)) = kept
        {
            let mut headers = HeaderMap::new();
            if let Some(Ok(link)) = validator.link.map(|link| link.parse()) {
                headers.insert(LINK, link);
            }
            return Ok(Answer {
                status: 200,
                headers,
                bytes,
            });
        }
        if answer.status == 200
            && let Some(etag) = answer.header("etag")
        {
            let validator = Validator {
                etag: etag.into(),
                link: answer.header("link").map(Into::into),
            };
            self.keep(url, &validator, &answer.bytes);
        }
        Ok(answer)
    }

    pub(super) fn accepted(&self, answer: Answer) -> Result<Answer, Failure> {
        if (200..300).contains(&answer.status) {
            return Ok(answer);
        }
        let message = serde_json::from_slice(&answer.bytes)
            .map_or("no reason given".into(), |body| messages(&body));
        let failure = Failure::of(answer.status, &answer.headers, self.quoted(&message));
        if let Failure::RateLimited(wait) = failure {
            *self.limited_until.lock().unwrap() = Instant::now().checked_add(wait);
        }
        Err(failure)
    }

    pub(super) fn read_once(&self, mut url: Url) -> Result<Answer, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.read_with_etag(&url)?;
            let is_redirect = (300..400).contains(&answer.status);
            let (true, Some(location)) = (is_redirect, answer.header("location")) else {
                return self.accepted(answer);
            };
            url = url
                .join(location)
                .context("GitHub redirects to something that is not a URL")?;
            if url.origin() != self.server.api.origin() {
                let elsewhere = self.quoted(&url.origin().ascii_serialization());
                let problem = format!("GitHub redirects to another server, {elsewhere}");
                return Err(
                    refusal(problem, "if you trust it, name it in GITHUB_SERVER_URL").into(),
                );
            }
        }
        Err(anyhow!("GitHub redirects more than {MAX_REDIRECTS} times").into())
    }

    fn read(&self, url: &Url) -> Result<Answer, Failure> {
        let mut retries = Retries::default();
        loop {
            match self.read_once(url.clone()) {
                Ok(answer) => return Ok(answer),
                Err(failure) => retries.wait_or_fail(failure, self)?,
            }
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.read(&self.route(path))?.json(self)
    }

    /// Pages count from 1.
    pub(super) fn page<T: DeserializeOwned>(
        &self,
        path: &str,
        size: usize,
        number: usize,
    ) -> Result<T, Failure> {
        self.read(&page_of(self.route(path), size, number))?
            .json(self)
    }

    pub(super) fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Failure> {
        self.pages_of(self.route(path), MAX_ANSWER_BYTES)
    }

    /// `Link` says only whether there is more: the address in it is never used.
    pub(super) fn pages_of<T: DeserializeOwned>(
        &self,
        list: Url,
        max_bytes: usize,
    ) -> Result<Vec<T>, Failure> {
        let mut pages = Vec::new();
        let mut bytes = 0;
        while pages.len() < MAX_PAGES && bytes <= max_bytes {
            let url = page_of(list.clone(), PAGE_SIZE, pages.len() + 1);
            let answer = self.read(&url)?;
            bytes += answer.bytes.len();
            pages.push(answer.json(self)?);
            if !answer
                .header("link")
                .is_some_and(|links| links.contains("rel=\"next\""))
            {
                // A full last page keeps its ETag when another page comes to follow it.
                if serde_json::from_slice::<Vec<IgnoredAny>>(&answer.bytes)
                    .is_ok_and(|items| items.len() == PAGE_SIZE)
                {
                    self.forget(&url);
                }
                return Ok(pages);
            }
        }
        Err(too_long())
    }

    pub(super) fn list<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<Vec<T>> {
        let pages = self.pages::<Vec<T>>(path).map_err(Failure::into_error);
        Ok(pages
            .with_context(|| format!("cannot read {path}"))?
            .into_iter()
            .flatten()
            .collect())
    }
}

fn page_of(mut list: Url, size: usize, number: usize) -> Url {
    list.query_pairs_mut()
        .append_pair("per_page", &size.to_string())
        .append_pair("page", &number.to_string());
    list
}

fn too_long() -> Failure {
    let limit = format!(
        "{} MB or {}",
        MAX_ANSWER_BYTES >> 20,
        text::count(MAX_PAGES, "page")
    );
    refusal(
        format!("GitHub's answer is over the limit of {limit}"),
        "review it as a local range, `base..head`",
    )
    .into()
}
