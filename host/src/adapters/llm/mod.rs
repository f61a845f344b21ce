//! The model behind one trait, with one file for each wire protocol.

mod agent;
mod anthropic;
mod chat;
mod client;
mod failure;
mod memory;
mod parameters;
mod provider;
mod responses;

mod tool;
mod transport;
mod truncation;
mod unread;
mod wire;

pub use agent::{BRIDGE_COMMAND, ClaudeCode, bridge};
pub use client::connect;
pub use memory::ModelMemory;
pub use provider::{BuiltIn, Provider};
pub use tool::{TextCall, call_in_text};

use crate::domain::run::usage::Usage;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;

#[derive(Clone)]
pub struct ModelChoice {
    pub provider: Provider,
    /// As the provider spells it. OpenRouter's names hold a slash.
    pub name: String,
    pub effort: Option<String>,
    /// Shared by the passes of one review that ask this model.
    pub memory: Arc<ModelMemory>,
}

/// Append-only: providers refuse a history whose earlier turns changed.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    pub system: String,
    pub messages: Vec<Message>,
    /// Whether a build may come between two turns, and outlast a short-lived cache.
    pub has_long_pauses: bool,
}

impl Conversation {
    /// In bytes of text.
    pub fn size(&self) -> usize {
        self.system.len() + self.messages.iter().map(Message::size).sum::<usize>()
    }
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

impl Message {
    /// Without reasoning, which a server may drop.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::User(parts) => parts.iter().map(String::as_str).collect(),
            Self::Assistant(turn) => {
                let programs = turn.calls.iter().flat_map(|call| &call.source);
                programs.chain([&turn.text]).map(String::as_str).collect()
            }
            Self::Results(results) => results.iter().map(|result| result.text.as_str()).collect(),
        }
    }

    pub fn size(&self) -> usize {
        self.texts().iter().map(|text| text.len()).sum()
    }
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
    /// In words, each part whose shape is new to the host. It is echoed where the protocol has a place for it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unread: Vec<String>,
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
    /// The host cannot tell what the model did. This says which part it could not read.
    Unreadable(String),
}

#[derive(Debug)]
pub enum ModelError {
    /// Out of quota, credit or capacity, or stopped by a content filter: another model may serve.
    Exhausted(anyhow::Error),
    /// A shorter conversation may fit the model's context.
    TooLong(anyhow::Error),
    Failed(anyhow::Error),
    /// The watcher asked to stop.
    Stopped,
}

/// How a request reports to its caller, and learns that it should give up.
pub trait Watcher: Sync {
    /// The model produced something. Keep-alive pings do not count.
    fn progressed(&self);
    fn retrying(&self, cause: &str, wait: Duration);
    /// A refused request was changed, and is sent again.
    fn mended(&self, cause: &str, change: &str);
    /// Asked several times a second, while connecting, reading and waiting to retry.
    fn should_stop(&self) -> bool;
}

pub trait Model: Send + Sync {
    /// `PROVIDER/NAME`.
    fn label(&self) -> String;
    /// For a server that may be slow by nature, how long it may say nothing. Zero for the others.
    fn allowed_silence(&self) -> Duration {
        Duration::ZERO
    }
    /// For a model that keeps the conversation itself, one that serves a single pass.
    fn for_one_pass(&self) -> Option<Box<dyn Model>> {
        None
    }
    /// Such a model cannot take up a conversation that another process began.
    fn can_go_on(&self, _conversation: &Conversation) -> bool {
        true
    }
    /// The e-mail address that an agent tells its model unasked. It is known once the model has responded.
    fn account_address(&self) -> Option<String> {
        None
    }
    fn respond(
        &self,
        conversation: &Conversation,
        watcher: &dyn Watcher,
    ) -> Result<Turn, ModelError>;
}
