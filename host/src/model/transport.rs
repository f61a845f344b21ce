//! One streamed request. A thread does the blocking I/O, so the caller can give up at any stage.

use super::failure::{Cause, Failure};
use super::sse::Splitter;
use super::wire::{Step, TurnReader};
use super::{Turn, Watcher};
use crate::net;
use crate::secret::is_loopback;
use crate::wait::{self, Stopped};
use std::io::{ErrorKind, Read};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;
use ureq::http::{HeaderMap, Response};
use ureq::{Agent, Body};
use url::Url;

/// Twice the longest real turn: 128K tokens, each in an event of about 250 bytes.
const MAX_TURN_MIB: usize = 64;
const MAX_ERROR_BYTES: u64 = 64 << 10;

/// The next bytes of the stream. The channel closes at its end.
type Piece = Result<Vec<u8>, Failure>;

#[derive(Clone)]
pub struct Transport {
    agent: Agent,
    endpoint: Url,
    headers: Vec<(&'static str, String)>,
    idle_timeout: Duration,
}

impl Transport {
    pub fn new(endpoint: Url, headers: Vec<(&'static str, String)>, idle_timeout: Duration) -> Self {
        let config = net::agent_config(&[&endpoint], idle_timeout)
            .accept("text/event-stream")
            .accept_encoding("identity");
        Self { agent: config.build().new_agent(), endpoint, headers, idle_timeout }
    }

    pub fn stream(
        &self,
        body: &Arc<str>,
        mut reader: Box<dyn TurnReader>,
        watcher: &dyn Watcher,
    ) -> Result<Turn, Failure> {
        if watcher.should_stop() {
            return Err(Failure::stopped());
        }
        let pieces = self.start(body.clone())?;
        let mut splitter = Splitter::default();
        while let Some(bytes) = next_piece(&pieces, watcher)? {
            for data in splitter.push(&bytes) {
                match reader.read(&data)? {
                    Step::KeepAlive => {}
                    Step::Progress => watcher.progressed(),
                    Step::Last => return reader.finish(),
                }
            }
        }
        if let Some(data) = splitter.end_event() {
            reader.read(&data)?;
        }
        reader.finish()
    }

    /// Once the receiver is dropped, the thread ends at its next read or the idle timeout.
    fn start(&self, body: Arc<str>) -> Result<Receiver<Piece>, Failure> {
        let (sender, receiver) = sync_channel(16);
        let transport = self.clone();
        std::thread::Builder::new()
            .name("model-stream".into())
            .spawn(move || {
                if let Err(failure) = transport.relay(&body, &sender) {
                    let _ = sender.send(Err(failure));
                }
            })
            .map_err(|error| Failure::transient(format!("cannot start a thread: {error}")))?;
        Ok(receiver)
    }

    fn relay(&self, body: &str, sender: &SyncSender<Piece>) -> Result<(), Failure> {
        let mut request = self.agent.post(self.endpoint.as_str()).content_type("application/json");
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let response = request.send(body).map_err(|error| self.network_failure(error))?;
        let is_document = matches!(response.body().mime_type(), Some("application/json" | "text/html"));
        if !response.status().is_success() || is_document {
            return Err(rejection(response));
        }
        let mut stream = response.into_body().into_reader();
        let mut buffer = vec![0; 64 << 10];
        let mut received = 0;
        loop {
            let count = match stream.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result.map_err(|error| self.network_failure(error.into()))?,
            };
            received += count;
            if received > MAX_TURN_MIB << 20 {
                let text = format!("one turn's stream passed the limit of {MAX_TURN_MIB} MiB");
                return Err(Failure::fatal(Cause::Other, text));
            }
            if count == 0 || sender.send(Ok(buffer[..count].to_vec())).is_err() {
                return Ok(());
            }
        }
    }

    fn network_failure(&self, error: ureq::Error) -> Failure {
        use ureq::{Error, Timeout};
        let server = self.endpoint.origin().ascii_serialization();
        let unreachable = |retry| {
            let mut failure = Failure::fatal(Cause::Unreachable, format!("cannot reach {server}: {error}"));
            failure.retry = retry;
            failure
        };
        match &error {
            // A network comes back by itself, but a server on this computer has to be started.
            Error::Io(io) if io.kind() == ErrorKind::ConnectionRefused => {
                unreachable(!is_loopback(&self.endpoint))
            }
            // How rustls reports a certificate that it does not trust.
            Error::Io(io) if io.kind() == ErrorKind::InvalidData => unreachable(false),
            Error::Tls(_) | Error::Rustls(_) | Error::BadUri(_) | Error::Http(_) => unreachable(false),
            Error::HostNotFound | Error::ConnectionFailed | Error::ConnectProxyFailed(_) => unreachable(true),
            Error::Timeout(Timeout::Resolve | Timeout::Connect) => unreachable(true),
            Error::Timeout(_) => {
                Failure::transient(format!("{server} was silent for {} s", self.idle_timeout.as_secs()))
            }
            _ => Failure::transient(format!("the connection to {server} failed: {error}")),
        }
    }
}

fn next_piece(pieces: &Receiver<Piece>, watcher: &dyn Watcher) -> Result<Option<Vec<u8>>, Failure> {
    // A server that never falls silent must not hold off a stop.
    if watcher.should_stop() {
        return Err(Failure::stopped());
    }
    wait::receive(pieces, || watcher.should_stop()).map_err(|Stopped| Failure::stopped())?.transpose()
}

/// The failure behind any answer that is not an event stream.
fn rejection(response: Response<Body>) -> Failure {
    let (head, body) = response.into_parts();
    let mut bytes = Vec::new();
    // The status says enough if the body breaks off.
    let _ = body.into_reader().take(MAX_ERROR_BYTES).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let mut failure = match serde_json::from_str::<serde_json::Value>(&text) {
        _ if !head.status.is_success() => Failure::from_status(head.status.as_u16(), &text),
        Ok(body) if !body["error"].is_null() => Failure::in_stream(&body),
        _ => Failure::fatal(Cause::WrongAddress, format!("the answer is not an event stream: {text}")),
    };
    match header(&head.headers, "x-should-retry") {
        Some("true") if failure.cause != Cause::SpendCap => failure.retry = true,
        Some("false") => failure.retry = false,
        _ => {}
    }
    failure.retry_after = retry_after(&head.headers);
    failure
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds = |name| Duration::try_from_secs_f64(header(headers, name)?.parse().ok()?).ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::parse(header(headers, "retry-after")?).ok()?;
        date.timestamp().duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    seconds("retry-after-ms").map(|wait| wait / 1000).or_else(|| seconds("retry-after")).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpListener;

    #[test]
    fn a_silent_server_times_out_and_is_worth_another_try() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        let transport = Transport::new(endpoint, vec![], Duration::from_millis(20));
        let piece = transport.start("{}".into()).unwrap().recv_timeout(Duration::from_secs(10)).unwrap();
        let failure = piece.unwrap_err();
        assert!(failure.retry && format!("{failure:?}").contains("was silent"), "{failure:?}");
    }
}
