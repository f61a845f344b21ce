//! The model behind one trait, with one file for each wire protocol.

mod anthropic;
mod chat;
mod client;
mod failure;
mod provider;
mod responses;

mod tool;
mod transport;
mod wire;

pub use client::{MAX_ATTEMPTS, connect};

use crate::domain::usage::Usage;
use crate::util::secret::Secret;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::time::Duration;
use url::Url;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    OpenRouter,
    Local,
}

#[derive(Clone, Debug)]
pub struct ModelChoice {
    pub provider: Provider,
    /// As the provider spells it. OpenRouter's names hold a slash.
    pub name: String,
    pub effort: Option<String>,
    pub base_url: Url,
    pub key: Option<Secret>,
}

/// Append-only: providers refuse a history whose earlier turns changed.
#[derive(Clone, Debug)]
pub struct Conversation {
    pub system: String,
    pub messages: Vec<Message>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// In the first message, every part but the last is a prefix that other passes share.
    User(Vec<String>),
    Assistant(Turn),
    /// One for each call of the turn before.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// The turn in the provider's own form, echoed exactly in later requests.
    pub raw: Value,
    pub text: String,
    /// Empty unless `ending` is `Finished`.
    pub calls: Vec<ToolCall>,
    pub ending: Ending,
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    /// The program, or what to tell the model about a call that holds none.
    pub source: Result<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    CutOff(String),
    Refused(String),
}

#[derive(Debug)]
pub enum ModelError {
    /// Out of quota, credit or capacity: another model may serve.
    Exhausted(anyhow::Error),
    Failed(anyhow::Error),
    /// The watcher asked to stop.
    Stopped,
}

/// How a request reports to its caller, and learns that it should give up.
pub trait Watcher: Sync {
    /// The model produced something. Keep-alive pings do not count.
    fn progressed(&self);
    fn retrying(&self, cause: &str, wait: Duration);
    /// Asked several times a second, while connecting, reading and waiting to retry.
    fn should_stop(&self) -> bool;
}

pub trait Model: Send + Sync {
    /// `PROVIDER/NAME`.
    fn label(&self) -> String;
    fn respond(&self, conversation: &Conversation, watcher: &dyn Watcher) -> Result<Turn, ModelError>;
}
