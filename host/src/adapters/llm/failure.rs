//! Why one attempt failed: whether to try again, and what to tell the operator.

use super::{ModelChoice, ModelError};
use crate::util::error::refusal;
use serde_json::Value;
use std::time::Duration;

const MAX_ERROR_CHARS: usize = 500;

const SPEND_CAP_SIGNS: [&str; 5] = [
    "spend_limit_reached",
    "insufficient_quota",
    "billing_error",
    "credit balance is too low",
    "reached your specified api usage limits",
];
const OVERFLOW_SIGNS: [&str; 6] = [
    "context_length",
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "request_too_large",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Stopped,
    SpendCap,
    Capacity,
    BadKey,
    UnknownModel,
    ContextOverflow,
    DataRetention,
    ToolsDisabled,
    Unreachable,
    WrongAddress,
    Other,
}

#[derive(Debug)]
pub struct Failure {
    pub cause: Cause,
    pub retry: bool,
    pub retry_after: Option<Duration>,
    /// May quote the key: it leaves only through `summary`.
    text: String,
}

/// So that it can pass through a stream of bytes. It shows only its kind, since its text may quote the key.
impl std::error::Error for Failure {}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:?}", self.cause)
    }
}

impl Failure {
    pub fn fatal(cause: Cause, text: impl Into<String>) -> Self {
        Self { cause, retry: false, retry_after: None, text: text.into() }
    }

    pub fn transient(text: impl Into<String>) -> Self {
        Self { retry: true, ..Self::fatal(Cause::Other, text) }
    }

    pub fn stopped() -> Self {
        Self::fatal(Cause::Stopped, "stopped")
    }

    pub fn unfinished_stream() -> Self {
        Self::transient("the stream ended before its final event")
    }

    pub fn from_status(status: u16, body: &str) -> Self {
        let parsed: Value = serde_json::from_str(body).unwrap_or_default();
        let message = message_of(&parsed).unwrap_or_else(|| body.into());
        Self::classify(status, body, format!("HTTP {status}: {message}"))
    }

    /// An error sent after status 200, which is judged by the status that it would have had.
    pub fn in_stream(event: &Value) -> Self {
        let error = error_of(event);
        let names = format!("{} {}", error["type"], error["code"]);
        let named = |signs: &[&str]| signs.iter().any(|sign| names.contains(sign));
        let status = match error["code"].as_u64() {
            Some(code @ 400..600) => code as u16,
            _ if named(&["overloaded", "slow_down"]) => 529,
            _ if named(&["rate_limit"]) => 429,
            _ if named(&["authentication"]) => 401,
            _ if named(&["not_found"]) => 404,
            _ if named(&["invalid", "policy", "permission", "mismatch"]) => 400,
            _ => 500,
        };
        let body = error.to_string();
        let message = message_of(event).unwrap_or_else(|| body.clone());
        Self::classify(status, &body, format!("error in the stream: {message}"))
    }

    fn classify(status: u16, body: &str, text: String) -> Self {
        let body = body.to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        match status {
            300..=399 => {
                Self::fatal(Cause::WrongAddress, format!("HTTP {status}: redirects are not followed"))
            }
            401 => Self::fatal(Cause::BadKey, text),
            _ if status == 402 || says(&SPEND_CAP_SIGNS) => Self::fatal(Cause::SpendCap, text),
            429 | 503 | 529 => Self { cause: Cause::Capacity, ..Self::transient(text) },
            _ if status == 413 || says(&OVERFLOW_SIGNS) => Self::fatal(Cause::ContextOverflow, text),
            _ if says(&["--jinja", "tool-call-parser", "not support tool"]) => {
                Self::fatal(Cause::ToolsDisabled, text)
            }
            408 | 409 | 500.. => Self::transient(text),
            _ if status == 404 || says(&["model_not_found", "not a valid model"]) => {
                Self::fatal(Cause::UnknownModel, text)
            }
            _ if says(&["retention"]) => Self::fatal(Cause::DataRetention, text),
            _ => Self::fatal(Cause::Other, text),
        }
    }

    /// One short line. The key goes before the cut, which could otherwise leave half of it.
    pub fn summary(&self, choice: &ModelChoice) -> String {
        let text = choice.key.as_ref().map_or_else(|| self.text.clone(), |key| key.redact(&self.text));
        let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let line = words.take(MAX_ERROR_CHARS).collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_ERROR_CHARS) {
            Some((end, _)) => format!("{}...", &line[..end]),
            None => line,
        }
    }

    pub fn into_error(self, choice: &ModelChoice, attempts: u32) -> ModelError {
        let tried = if attempts > 1 { format!(" (tried {attempts} times)") } else { String::new() };
        let problem = format!("{}/{}: {}{tried}", choice.provider.name(), choice.name, self.summary(choice));
        let error = match self.advice(choice) {
            Some(advice) => refusal(problem, advice),
            None => anyhow::Error::msg(problem),
        };
        match self.cause {
            Cause::Stopped => ModelError::Stopped,
            Cause::SpendCap | Cause::Capacity => ModelError::Exhausted(error),
            _ => ModelError::Failed(error),
        }
    }

    fn advice(&self, choice: &ModelChoice) -> Option<String> {
        let address = choice.provider.url_variable();
        Some(match (self.cause, choice.provider.key_variable()) {
            (Cause::Stopped | Cause::Other, _) => return None,
            (Cause::SpendCap, _) => "add credit or raise the spend limit, or pick another --model".into(),
            (Cause::Capacity, _) => "try again later, or pick another --model".into(),
            (Cause::BadKey, Some(key)) => format!("check that {key} holds a current key"),
            (Cause::BadKey, None) => "no key is sent to a local server: start it without one".into(),
            (Cause::UnknownModel, _) => format!("check the name given in --model or MODEL, and {address}"),
            (Cause::ContextOverflow, Some(_)) => "pick a --model with a larger context".into(),
            (Cause::ContextOverflow, None) => {
                "give the server a larger context (llama-server --ctx-size, or OLLAMA_CONTEXT_LENGTH)".into()
            }
            (Cause::DataRetention, _) => "pick a --model that the account's data retention allows".into(),
            (Cause::ToolsDisabled, _) => {
                "use a model that calls tools; llama-server needs --jinja, and vLLM a tool parser".into()
            }
            (Cause::Unreachable, Some(_)) => format!("check the network, and {address} if it is set"),
            (Cause::Unreachable, None) => format!("start the server, or set {address} to where it listens"),
            (Cause::WrongAddress, _) => format!("set {address} to the API's own address"),
        })
    }
}

fn error_of(body: &Value) -> &Value {
    if body["error"].is_null() { body } else { &body["error"] }
}

fn message_of(body: &Value) -> Option<String> {
    let error = error_of(body);
    let message = error.as_str().or(error["message"].as_str())?;
    // OpenRouter's own message says only that the provider behind it failed.
    Some(match error["metadata"]["raw"].as_str() {
        Some(detail) => format!("{message}: {detail}"),
        None => message.into(),
    })
}
