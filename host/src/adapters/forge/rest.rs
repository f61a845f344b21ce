//! A JSON API over HTTP: any read, and the two writes that drafts need.

use crate::adapters::network;
use crate::util::backoff::Backoff;
use crate::util::error::Hint;
use crate::util::secret::Secret;
use crate::util::text;
use crate::util::wait::{self, Interrupt};
use anyhow::{Context, Result, anyhow, ensure};
use http::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;
use std::time::Duration;
use url::Url;

const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// For one answer, and for all the pages of one list.
const MAX_BYTES: usize = 128 << 20;
const MAX_PAGES: usize = 1000;
const MAX_REDIRECTS: usize = 5;
const BACKOFF: Backoff = Backoff::doubling(Duration::from_millis(500));
const MAX_TRIES: u32 = 5;
const MAX_WAIT_SECONDS: u64 = 120;

pub(crate) struct Rest {
    name: &'static str,
    base: Url,
    client: reqwest::Client,
    token: Option<Secret>,
    /// What to do about a token that is refused.
    token_hint: &'static str,
    pub interrupt: Interrupt,
}

/// A request that did not succeed.
#[derive(Debug)]
pub(crate) struct HttpFailure {
    /// None where the answer was lost.
    pub status: Option<u16>,
    message: String,
    retry_after: Option<u64>,
}

impl std::error::Error for HttpFailure {}

impl std::fmt::Display for HttpFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.message)
    }
}

pub(crate) fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<HttpFailure>()?.status
}

/// None for a 404.
pub(crate) fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if status_of(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// A JSON string or number as text. Empty for anything else.
pub(crate) fn text_of(value: &Value) -> String {
    value.as_u64().map_or_else(
        || value.as_str().unwrap_or_default().into(),
        |number| number.to_string(),
    )
}

/// Each segment is escaped whole, its slashes too.
pub(crate) fn under<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

pub(crate) fn with_query(mut url: Url, pairs: &[(&str, &str)]) -> Url {
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

pub(crate) struct Login {
    pub token: Secret,
    /// The whole value of the header.
    pub authorization: String,
}

impl Rest {
    pub(crate) fn new(
        name: &'static str,
        base: Url,
        login: Option<Login>,
        token_hint: &'static str,
        interrupt: Interrupt,
    ) -> Result<Self> {
        let mut headers = HeaderMap::new();
        if let Some(login) = &login {
            let mut value = HeaderValue::try_from(&login.authorization)
                .context("the token cannot go into a header")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let client = network::client_builder(&[&base], IDLE_TIMEOUT)
            .default_headers(headers)
            .build()?;
        Ok(Self {
            name,
            base,
            client,
            token: login.map(|login| login.token),
            token_hint,
            interrupt,
        })
    }

    pub(crate) fn token(&self) -> Option<&Secret> {
        self.token.as_ref()
    }

    pub(crate) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        under(&self.base, segments)
    }

    pub(crate) fn bytes(&self, url: &Url) -> Result<Vec<u8>> {
        Ok(self.read(url)?.1)
    }

    pub(crate) fn get(&self, url: &Url) -> Result<Value> {
        self.parse(&self.bytes(url)?)
    }

    /// All pages. They are arrays with `x-next-page`, or objects with `values` and `next`.
    pub(crate) fn list(&self, first: Url) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        let mut size = 0;
        let mut url = first.clone();
        for _ in 0..MAX_PAGES {
            let (headers, bytes) = self.read(&url)?;
            size += bytes.len();
            ensure!(
                size <= MAX_BYTES,
                "a list of {} is over the limit of {} MB",
                self.name,
                MAX_BYTES >> 20
            );
            let mut page = self.parse(&bytes)?;
            let number = headers
                .get("x-next-page")
                .and_then(|number| number.to_str().ok())
                .filter(|number| !number.is_empty());
            let next = match number {
                Some(number) => Some(with_query(first.clone(), &[("page", number)])),
                None => page["next"].as_str().map(Url::parse).transpose()?,
            };
            let items = if page.is_array() {
                Some(&mut page)
            } else {
                page.get_mut("values")
            };
            all.append(
                items
                    .and_then(Value::as_array_mut)
                    .with_context(|| format!("{} sent no list", self.name))?,
            );
            let Some(next) = next else { return Ok(all) };
            url = next;
        }
        Err(anyhow!(
            "a list of {} is over the limit of {MAX_PAGES} pages",
            self.name
        ))
    }

    /// Sent once. Only a forge's `drafts.rs` may call it.
    #[expect(
        clippy::disallowed_methods,
        reason = "this is the one request that makes a draft"
    )]
    pub(crate) fn post_draft(&self, url: Url, body: &Value) -> Result<Value> {
        let request = self
            .client
            .post(url)
            .header(CONTENT_TYPE, "application/json")
            .body(body.to_string());
        self.parse(&self.send(request, false)?.1)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "this is the one request that deletes a draft"
    )]
    pub(crate) fn delete_draft(&self, url: Url) -> Result<()> {
        if_found(self.send(self.client.delete(url), false)).map(drop)
    }

    /// Waits before try number `tries + 1`, or gives the error back if that would not help.
    pub(crate) fn wait_or_fail(&self, error: anyhow::Error, tries: u32) -> Result<()> {
        let passing = error
            .downcast_ref::<HttpFailure>()
            .filter(|failure| matches!(failure.status, None | Some(429 | 500..)));
        let wait = match passing.map(|failure| failure.retry_after) {
            _ if tries >= MAX_TRIES => return Err(error),
            Some(Some(seconds @ ..=MAX_WAIT_SECONDS)) => Duration::from_secs(seconds),
            Some(None) => BACKOFF.wait(tries.saturating_sub(1)),
            _ => return Err(error),
        };
        self.wait(wait)
    }

    pub(crate) fn wait(&self, length: Duration) -> Result<()> {
        wait::sleep(length, || self.interrupt.is_set()).map_err(|_| anyhow!("it was stopped"))
    }

    fn read(&self, url: &Url) -> Result<(HeaderMap, Vec<u8>)> {
        let mut url = url.clone();
        let mut tries = 0;
        let mut redirects = 0;
        loop {
            ensure!(
                url.origin() == self.base.origin(),
                "{} points to another server, which gets no token",
                self.name
            );
            match self.send(self.client.get(url.clone()), true) {
                Ok((headers, bytes)) => {
                    let Some(location) = headers.get("location") else {
                        return Ok((headers, bytes));
                    };
                    redirects += 1;
                    ensure!(
                        redirects <= MAX_REDIRECTS,
                        "{} keeps redirecting",
                        self.name
                    );
                    url = url.join(location.to_str()?)?;
                }
                Err(error) => {
                    tries += 1;
                    self.wait_or_fail(error, tries)?;
                }
            }
        }
    }

    fn send(
        &self,
        request: reqwest::RequestBuilder,
        may_redirect: bool,
    ) -> Result<(HeaderMap, Vec<u8>)> {
        let exchange = async {
            let mut response = request.send().await?;
            let mut bytes = Vec::new();
            while bytes.len() <= MAX_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                bytes.extend(chunk);
            }
            tracing::debug!(forge = self.name, path = response.url().path(), status = %response.status(), "request");
            Ok::<_, reqwest::Error>((response.status(), response.headers().clone(), bytes))
        };
        let answer = network::block_on(exchange, || self.interrupt.is_set())
            .map_err(|_| anyhow!("it was stopped"))?;
        let (status, headers, bytes) = answer.map_err(|error| HttpFailure {
            status: None,
            message: format!(
                "{} does not answer: {}",
                self.name,
                network::root_cause(&error)
            ),
            retry_after: None,
        })?;
        ensure!(
            bytes.len() <= MAX_BYTES,
            "an answer of {} is over the limit of {} MB",
            self.name,
            MAX_BYTES >> 20
        );
        if status.is_success() || (may_redirect && status.is_redirection()) {
            return Ok((headers, bytes));
        }
        let said = text::one_line(&String::from_utf8_lossy(&bytes));
        let said = self
            .token
            .as_ref()
            .map_or(said.clone(), |token| token.redact(&said));
        let message = format!(
            "{} answered {}: {}",
            self.name,
            status.as_u16(),
            text::shorten(&said, 300)
        );
        let retry_after = headers
            .get("retry-after")
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let failure = HttpFailure {
            status: Some(status.as_u16()),
            message,
            retry_after,
        };
        if matches!(status.as_u16(), 401 | 403 | 404) {
            return Err(failure).hint(format!("check the address, and {}", self.token_hint));
        }
        Err(failure.into())
    }

    fn parse(&self, bytes: &[u8]) -> Result<Value> {
        serde_json::from_slice(bytes).with_context(|| format!("{} sent no JSON", self.name))
    }
}
