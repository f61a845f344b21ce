//! What the host and a model have said to each other, in one form for every protocol.

use crate::domain::run::usage::Usage;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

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
