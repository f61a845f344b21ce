//! Joins a wire protocol to the transport, and retries.

use super::transport::Transport;
use super::wire::TurnReader;
use super::{
    Conversation, Model, ModelChoice, ModelError, Provider, Turn, Watcher, anthropic, chat, responses,
};
use crate::util::wait::{Stopped, sleep};
use anyhow::Result;
use bytes::Bytes;
use serde_json::Value;
use std::time::Duration;

pub const MAX_ATTEMPTS: u32 = 6;
const FIRST_WAIT: Duration = Duration::from_millis(250);
const MAX_WAIT: Duration = Duration::from_secs(60);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// A server on a CPU is silent for as long as it reads the prompt.
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(1800);

/// Sends nothing until the first `respond`.
pub fn connect(choice: ModelChoice) -> Box<dyn Model> {
    let mut headers = Vec::new();
    if let Some(key) = &choice.key {
        headers.push(("authorization", format!("Bearer {}", key.expose())));
    }
    if choice.provider == Provider::Anthropic {
        headers.extend(anthropic::headers(&choice));
    }
    let idle_timeout = if choice.provider == Provider::Local { LOCAL_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
    let transport = Transport::new(choice.provider.endpoint(&choice.base_url), headers, idle_timeout);
    Box::new(Client { choice, transport })
}

struct Client {
    choice: ModelChoice,
    transport: Transport,
}

impl Client {
    fn request(&self, conversation: &Conversation) -> Value {
        match self.choice.provider {
            Provider::Anthropic => anthropic::request(&self.choice, conversation),
            Provider::OpenAi => responses::request(&self.choice, conversation),
            Provider::OpenRouter | Provider::Local => chat::request(&self.choice, conversation),
        }
    }

    fn reader(&self, conversation: &Conversation) -> Box<dyn TurnReader> {
        match self.choice.provider {
            Provider::Anthropic => Box::<anthropic::Reader>::default(),
            Provider::OpenAi => Box::<responses::Reader>::default(),
            provider => Box::new(chat::Reader::new(provider, conversation)),
        }
    }
}

impl Model for Client {
    fn label(&self) -> String {
        format!("{}/{}", self.choice.provider.name(), self.choice.name)
    }

    fn respond(&self, conversation: &Conversation, watcher: &dyn Watcher) -> Result<Turn, ModelError> {
        let body = Bytes::from(self.request(conversation).to_string());
        let mut attempts = 0;
        loop {
            attempts += 1;
            tracing::debug!(model = self.label(), attempts, bytes = body.len(), "asking the model");
            let failure = match self.transport.stream(&body, self.reader(conversation), watcher) {
                Ok(turn) => return Ok(turn),
                Err(failure) if failure.retry && attempts < MAX_ATTEMPTS => failure,
                Err(failure) => return Err(failure.into_error(&self.choice, attempts)),
            };
            let wait = failure.retry_after.unwrap_or_else(|| back_off(attempts)).min(MAX_WAIT);
            watcher.retrying(&failure.summary(&self.choice), wait);
            sleep(wait, || watcher.should_stop()).map_err(|Stopped| ModelError::Stopped)?;
        }
    }
}

/// Jitter keeps passes that failed together from coming back together.
fn back_off(attempts: u32) -> Duration {
    (FIRST_WAIT * 4u32.pow(attempts - 1)).mul_f64(1.0 - fastrand::f64() / 4.0)
}
