//! One streamed request to a model's server.

use super::failure::{Cause, Failure};
use super::wire::{Step, TurnReader};
use super::{Turn, Watcher};
use crate::adapters::network;
use crate::util::secret::is_loopback;
use crate::util::wait::Stopped;
use anyhow::Result;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response};
use serde_json::Value;
use sse_stream::SseByteStream;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::OnceLock;
use std::time::Duration;
use url::Url;

/// Twice the longest real turn: 128K tokens, each in an event of about 250 bytes.
const MAX_TURN_MIB: usize = 64;
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(crate) struct Transport {
    endpoint: Url,

    idle_timeout: Duration,
    /// Made for the first request.
    client: OnceLock<reqwest::Result<Client>>,
}

impl Transport {
    pub(crate) fn new(endpoint: Url, idle_timeout: Duration) -> Self {
        Self {
            endpoint,
            idle_timeout,
            client: OnceLock::new(),
        }
    }

    /// Sends `body`, and hands each event of the answer to `reader`.
    pub(crate) fn stream(
        &self,
        headers: &[(&str, &str)],
        body: Bytes,
        reader: Box<dyn TurnReader>,
        watcher: &dyn Watcher,
    ) -> Result<Turn, Failure> {
        let exchange = async {
            let response = self.send(headers, body).await?;
            let content_type = header(response.headers(), "content-type").unwrap_or_default();
            if content_type.starts_with("application/json") || content_type.starts_with("text/html")
            {
                self.read_document(response, reader).await
            } else {
                self.read_turn(response, reader, watcher).await
            }
        };
        network::block_on(exchange, || watcher.should_stop())
            .unwrap_or_else(|Stopped| Err(Failure::stopped()))
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "this is the one request that goes to a model"
    )]
    async fn send(&self, headers: &[(&str, &str)], body: Bytes) -> Result<Response, Failure> {
        let client = self
            .client
            .get_or_init(|| network::client_builder(&[&self.endpoint], self.idle_timeout).build());
        let request = client
            .as_ref()
            .map_err(|error| self.network_failure(error))?
            .post(self.endpoint.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("accept", "text/event-stream")
            // A compressor would hold events back.
            .header("accept-encoding", "identity");
        // A later header takes the place of an earlier one, so the operator's own win.
        let mut own = HeaderMap::new();
        for (name, value) in headers {
            let (Ok(name), Ok(value)) =
                (HeaderName::try_from(*name), HeaderValue::try_from(*value))
            else {
                return Err(Failure::fatal(
                    Cause::Other,
                    format!("the header {name} cannot be sent"),
                ));
            };
            own.insert(name, value);
        }
        let response = request
            .headers(own)
            .body(body)
            .send()
            .await
            .map_err(|error| self.network_failure(&error))?;
        tracing::debug!(
            server = self.server(),
            status = response.status().as_u16(),
            "the model's server answered"
        );
        if !response.status().is_success() {
            return Err(rejection(response).await);
        }
        Ok(response)
    }

    /// The answer of a server or gateway that does not stream.
    async fn read_document(
        &self,
        response: Response,
        mut reader: Box<dyn TurnReader>,
    ) -> Result<Turn, Failure> {
        let headers = response.headers().clone();
        let mut chunks = pin!(self.chunks(response));
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.next().await {
            bytes.extend(chunk?);
        }
        let document: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !document["error"].is_null() {
            return Err(as_headers_advise(Failure::in_stream(&document), &headers));
        }
        let Some(events) = reader.events_of_document(document) else {
            let start = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_ERROR_BYTES)]);
            return Err(Failure::fatal(
                Cause::WrongAddress,
                format!("the answer is not an event stream: {start}"),
            ));
        };
        events
            .iter()
            .try_for_each(|event| reader.read(event).map(drop))?;
        reader.finish()
    }

    async fn read_turn(
        &self,
        response: Response,
        mut reader: Box<dyn TurnReader>,
        watcher: &dyn Watcher,
    ) -> Result<Turn, Failure> {
        let mut events = pin!(event_data(self.chunks(response)));
        while let Some(data) = events.next().await {
            match reader.read(&data?)? {
                Step::KeepAlive => {}
                Step::Progress => watcher.progressed(),
                Step::Last => break,
            }
        }
        reader.finish()
    }

    /// The answer's bytes, up to the limit of a turn.
    fn chunks(&self, response: Response) -> impl Stream<Item = Result<Bytes, Failure>> {
        let mut received = 0;
        response.bytes_stream().map(move |chunk| {
            let chunk = chunk.map_err(|error| self.network_failure(&error))?;
            received += chunk.len();
            if received > MAX_TURN_MIB << 20 {
                let text = format!("one turn's stream passed the limit of {MAX_TURN_MIB} MiB");
                return Err(Failure::fatal(Cause::Other, text));
            }
            // Older llama.cpp servers report an error in a field of their own, which is no part of the standard.
            if let Some(error) = chunk.strip_prefix(b"error:") {
                return Err(Failure::in_stream(
                    &serde_json::from_slice(error).unwrap_or_default(),
                ));
            }
            Ok(chunk)
        })
    }

    /// Without the path and the query, which a gateway's key may be in.
    fn server(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }

    fn network_failure(&self, error: &reqwest::Error) -> Failure {
        let (server, cause) = (self.server(), network::root_cause(error));
        if error.is_connect() || error.is_builder() {
            let mut failure = Failure::fatal(
                Cause::Unreachable,
                format!("cannot reach {server}: {cause}"),
            );
            failure.retry = match io_error_kind(error) {
                // A network comes back by itself, but a server on this computer has to be started.
                Some(ErrorKind::ConnectionRefused) => !is_loopback(&self.endpoint),
                // How rustls reports a certificate that it does not trust.
                Some(ErrorKind::InvalidData) => false,
                _ => error.is_connect(),
            };
            failure
        } else if error.is_timeout() {
            Failure::transient(format!(
                "{server} was silent for {} s",
                self.idle_timeout.as_secs()
            ))
        } else {
            Failure::transient(format!("the connection to {server} failed: {cause}"))
        }
    }
}

/// The data of each server-sent event. Every protocol repeats an event's name in its data, but a gateway's error may not.
fn event_data(
    chunks: impl Stream<Item = Result<Bytes, Failure>>,
) -> impl Stream<Item = Result<String, Failure>> {
    // Some servers leave out the blank line after their last event.
    let chunks = chunks.chain(stream::iter([Ok(Bytes::from("\n"))]));
    SseByteStream::new(chunks).filter_map(async |event| match event {
        Ok(event) if event.event.as_deref() == Some("error") => {
            let data = event.data.unwrap_or_default();
            Some(Err(Failure::in_stream(
                &serde_json::from_str(&data).unwrap_or(Value::String(data)),
            )))
        }
        Ok(event) => event.data.filter(|data| !data.is_empty()).map(Ok),
        Err(sse_stream::Error::Body(error)) => error.downcast().ok().map(|failure| Err(*failure)),
        Err(error) => Some(Err(Failure::transient(format!(
            "the stream cannot be read: {error}"
        )))),
    })
}

/// Of the innermost I/O error behind `error`.
fn io_error_kind(error: &reqwest::Error) -> Option<ErrorKind> {
    let mut found =
        anyhow::Chain::new(error).find_map(|cause| cause.downcast_ref::<io::Error>())?;
    while let Some(inner) = found.get_ref().and_then(|inner| inner.downcast_ref()) {
        found = inner;
    }
    Some(found.kind())
}

/// The failure behind a status other than success.
async fn rejection(mut response: Response) -> Failure {
    let mut bytes = Vec::new();
    // The status says enough if the body breaks off.
    while bytes.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        bytes.extend(chunk);
    }
    let failure =
        Failure::from_status(response.status().as_u16(), &String::from_utf8_lossy(&bytes));
    as_headers_advise(failure, response.headers())
}

/// A server may say whether to try again, and when.
fn as_headers_advise(mut failure: Failure, headers: &HeaderMap) -> Failure {
    match header(headers, "x-should-retry") {
        Some("true") if failure.cause != Cause::SpendCap => failure.retry = true,
        Some("false") => failure.retry = false,
        _ => {}
    }
    failure.retry_after = retry_after(headers);
    failure
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Duration::try_from_secs_f64(header(headers, name)?.parse().ok()?).ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        date.timestamp()
            .duration_since(jiff::Timestamp::now())
            .try_into()
            .ok()
    };
    seconds("retry-after-ms")
        .map(|wait| wait / 1000)
        .or_else(|| seconds("retry-after"))
        .or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;

    #[test]
    fn a_silent_server_times_out_and_is_worth_another_try() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap())
            .parse()
            .unwrap();
        let transport = Transport::new(endpoint, Duration::from_millis(20));
        let failure = network::block_on(transport.send(&[], "{}".into()), || false)
            .unwrap()
            .unwrap_err();
        assert!(
            failure.retry && format!("{failure:?}").contains("was silent"),
            "{failure:?}"
        );
    }

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_split() {
        let bytes =
            "\u{feff}data: é\r\n\r\n: ping\n\nevent: x\ndata:a\ndata: b\r\rdata: cut".as_bytes();
        for size in 1..=bytes.len() {
            let chunks = stream::iter(bytes.chunks(size).map(|chunk| Ok(Bytes::from(chunk))));
            let events = event_data(chunks).map(Result::unwrap).collect::<Vec<_>>();
            assert_eq!(network::block_on(events, || false).unwrap(), ["é", "a\nb"]);
        }
    }
}
