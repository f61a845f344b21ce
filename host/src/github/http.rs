//! One exchange with the API, and on top of it reads: retried, redirected and paged.

use super::etags::Validator;
use super::failure::{Failure, Patience, messages, stopped};
use super::{GitHub, Server, under};
use crate::error::refusal;
use crate::{net, text, wait};
use anyhow::{Context, anyhow};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use std::io::Read;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};
use ureq::http::{HeaderMap, Method, Request};
use url::Url;

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_REDIRECTS: usize = 5;
/// For one answer, and for all the pages of one list.
const MAX_BYTES: usize = 128 << 20;
const MAX_PAGES: usize = 300;
const PAGE_SIZE: usize = 100;

pub fn agent(server: &Server) -> ureq::Agent {
    net::agent_config(&[&server.api, &server.graphql], IDLE_TIMEOUT)
        .timeout_global(Some(EXCHANGE_TIMEOUT))
        .accept("application/vnd.github+json")
        .build()
        .new_agent()
}

pub struct Answer {
    status: u16,
    pub headers: HeaderMap,
    bytes: Vec<u8>,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self, github: &GitHub) -> Result<T, Failure> {
        serde_json::from_slice(&self.bytes).map_err(|error| {
            let problem =
                format!("the answer is not what GitHub sends: {}", github.quoted(&error.to_string()));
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

    /// Sends once. A thread does the blocking I/O, so that a stop need not wait for it.
    pub(super) fn exchange(&self, method: Method, url: &Url, body: Option<Value>) -> Result<Answer, Failure> {
        self.wait(Duration::ZERO)?;
        if let Some(left) =
            self.limited_until.lock().unwrap().and_then(|until| until.checked_duration_since(Instant::now()))
        {
            return Err(Failure::RateLimited(left));
        }
        let kept = body.is_none().then(|| self.kept(url)).flatten().filter(|_| method.is_safe());
        let mut request =
            Request::builder().method(method).uri(url.as_str()).header("x-github-api-version", "2022-11-28");
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.expose()));
        }
        if let Some((validator, _)) = &kept {
            request = request.header("if-none-match", &validator.etag);
        }
        let agent = self.agent.clone();
        let send = move || -> Result<Answer, ureq::Error> {
            let response = match body {
                Some(body) => {
                    agent.run(request.header("content-type", "application/json").body(body.to_string())?)
                }
                None => agent.run(request.body(())?),
            };
            let (head, body) = response?.into_parts();
            let mut bytes = Vec::new();
            body.into_reader().take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
            let mut answer = Answer { status: head.status.as_u16(), headers: head.headers, bytes };
            if let Some((validator, bytes)) = kept.filter(|_| answer.status == 304) {
                answer = Answer { status: 200, headers: HeaderMap::new(), bytes };
                answer.headers.extend(
                    validator.link.and_then(|link| Some((ureq::http::header::LINK, link.parse().ok()?))),
                );
            }
            Ok(answer)
        };
        let (sender, receiver) = channel();
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(send())))
            .context("cannot start a thread")?;
        match wait::receive(&receiver, &*self.should_stop)
            .map_err(stopped)?
            .context("the request broke off")?
        {
            Ok(answer) if answer.bytes.len() > MAX_BYTES => Err(too_long()),
            Ok(answer) => Ok(answer),
            Err(error) => {
                let (server, cause) = (url.origin().ascii_serialization(), self.quoted(&error.to_string()));
                Err(Failure::Unsure(format!("cannot reach {server}: {cause}")))
            }
        }
    }

    pub(super) fn accepted(&self, answer: Answer) -> Result<Answer, Failure> {
        if (200..300).contains(&answer.status) {
            return Ok(answer);
        }
        let message =
            serde_json::from_slice(&answer.bytes).map_or("no reason given".into(), |body| messages(&body));
        let failure = Failure::of(answer.status, &answer.headers, self.quoted(&message));
        if let Failure::RateLimited(wait) = failure {
            *self.limited_until.lock().unwrap() = Instant::now().checked_add(wait);
        }
        Err(failure)
    }

    fn read_once(&self, mut url: Url) -> Result<Answer, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.exchange(Method::GET, &url, None)?;
            let Some(location) = answer.header("location").filter(|_| (300..400).contains(&answer.status))
            else {
                if let Some(etag) = answer.header("etag").filter(|_| answer.status == 200) {
                    self.keep(
                        &url,
                        &Validator { etag: etag.into(), link: answer.header("link").map(Into::into) },
                        &answer.bytes,
                    );
                }
                return self.accepted(answer);
            };
            url = url.join(location).context("GitHub redirects to something that is not a URL")?;
            if url.origin() != self.server.api.origin() {
                let elsewhere = self.quoted(&url.origin().ascii_serialization());
                let problem = format!("GitHub redirects to another server, {elsewhere}");
                return Err(refusal(problem, "if you trust it, name it in GITHUB_SERVER_URL").into());
            }
        }
        Err(anyhow!("GitHub redirects more than {MAX_REDIRECTS} times").into())
    }

    fn read(&self, url: &Url) -> Result<Answer, Failure> {
        let mut patience = Patience::default();
        loop {
            match self.read_once(url.clone()) {
                Ok(answer) => return Ok(answer),
                Err(failure) => patience.outlast(failure, self)?,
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
        self.read(&page_of(self.route(path), size, number))?.json(self)
    }

    pub(super) fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Failure> {
        self.pages_of(self.route(path), MAX_BYTES)
    }

    /// `Link` says only whether there is more: the address in it is never used.
    pub(super) fn pages_of<T: DeserializeOwned>(
        &self,
        list: Url,
        max_bytes: usize,
    ) -> Result<Vec<T>, Failure> {
        let (mut pages, mut bytes) = (Vec::new(), 0);
        while pages.len() < MAX_PAGES && bytes <= max_bytes {
            let url = page_of(list.clone(), PAGE_SIZE, pages.len() + 1);
            let answer = self.read(&url)?;
            bytes += answer.bytes.len();
            pages.push(answer.json(self)?);
            if !answer.header("link").is_some_and(|links| links.contains("rel=\"next\"")) {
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
        Ok(pages.with_context(|| format!("cannot read {path}"))?.into_iter().flatten().collect())
    }
}

fn page_of(mut list: Url, size: usize, number: usize) -> Url {
    list.query_pairs_mut()
        .append_pair("per_page", &size.to_string())
        .append_pair("page", &number.to_string());
    list
}

fn too_long() -> Failure {
    let limit = format!("{} MB or {}", MAX_BYTES >> 20, text::count(MAX_PAGES, "page"));
    refusal(
        format!("GitHub's answer is over the limit of {limit}"),
        "review it as a local range, `base..head`",
    )
    .into()
}
