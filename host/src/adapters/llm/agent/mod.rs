//! The operator's own Claude Code as the model. It signs in by itself, and gets one tool from the host.

mod claude_code;
mod mcp;
mod process;

pub(crate) use claude_code::ClaudeCode;
pub(crate) use mcp::{BRIDGE_COMMAND, bridge};

use super::failure::{OVERFLOW_SIGNS, SPEND_CAP_SIGNS};
use super::unread::{Understood, Unread};
use super::{Conversation, Ending, Message, Model, ModelError, Turn, Watcher, anthropic, tool};
use crate::config::variables::CLAUDE_CODE_TOKEN;
use crate::domain::run::usage::Usage;
use crate::util::error::refusal;
use crate::util::text;
use anyhow::anyhow;
use process::AgentProcess;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Mutex;

/// The agent may ask its model again by itself, unseen by the budgets.
const MAX_REQUESTS_A_TURN: usize = 3;

struct OnePass {
    agent: ClaudeCode,
    process: Mutex<Option<AgentProcess>>,
    /// By the id of a call in the last turn: its `source`, by which the agent's request is known.
    sources: Mutex<HashMap<String, String>>,
}

impl ClaudeCode {
    fn one_pass(&self) -> OnePass {
        OnePass {
            agent: self.clone(),
            process: Mutex::default(),
            sources: Mutex::default(),
        }
    }

    /// For a `result` that is an error.
    fn failure(&self, result: &Value) -> ModelError {
        let said = text::shorten(
            &self.quote(
                result["result"]
                    .as_str()
                    .unwrap_or(&result["errors"].to_string()),
            ),
            500,
        );
        let label = self.label();
        let status = result["api_error_status"].as_u64();
        let folder = self
            .settings_folder
            .as_ref()
            .map(|folder| format!("CLAUDE_CONFIG_DIR={} ", folder.display()))
            .unwrap_or_default();
        let has_any = |signs: &[&str]| signs.iter().any(|sign| said.to_lowercase().contains(sign));
        if result["api_error"] == "no_credential" || matches!(status, Some(401 | 403)) {
            let advice = match self.token {
                Some(_) => {
                    format!("put a new token from `claude setup-token` into {CLAUDE_CODE_TOKEN}")
                }
                None => format!("run `{folder}claude`, and sign in"),
            };
            ModelError::Exhausted(refusal(format!("{label} is signed out: {said}"), advice))
        } else if matches!(status, Some(402 | 429 | 529)) || has_any(&SPEND_CAP_SIGNS) {
            ModelError::Exhausted(refusal(
                format!("{label} is spent or busy: {said}"),
                "wait, or pick another --model",
            ))
        } else if status == Some(413) || has_any(&OVERFLOW_SIGNS) {
            ModelError::TooLong(anyhow!("{label}: {said}"))
        } else {
            ModelError::Failed(anyhow!("{label}: {said}"))
        }
    }
}

impl Model for ClaudeCode {
    fn label(&self) -> String {
        format!("{}/{}", self.provider, self.name)
    }

    fn for_one_pass(&self) -> Option<Box<dyn Model>> {
        Some(Box::new(self.one_pass()))
    }

    fn respond(
        &self,
        conversation: &Conversation,
        watcher: &dyn Watcher,
    ) -> Result<Turn, ModelError> {
        self.one_pass().respond(conversation, watcher)
    }
}

impl Model for OnePass {
    fn label(&self) -> String {
        self.agent.label()
    }

    fn can_go_on(&self, conversation: &Conversation) -> bool {
        conversation.messages.len() == 1 || self.process.lock().unwrap().is_some()
    }

    fn account_address(&self) -> Option<String> {
        self.process
            .lock()
            .unwrap()
            .as_ref()?
            .account_address
            .clone()
    }

    fn respond(
        &self,
        conversation: &Conversation,
        watcher: &dyn Watcher,
    ) -> Result<Turn, ModelError> {
        let mut slot = self.process.lock().unwrap();
        let process = match (&mut *slot, conversation.messages.len()) {
            (Some(process), 2..) => process,
            (slot, _) => slot.insert(AgentProcess::start(
                &self.agent,
                &conversation.system,
                watcher,
            )?),
        };
        let sources = std::mem::take(&mut *self.sources.lock().unwrap());
        match conversation.messages.last() {
            // The agent asks its model again only now, so the host's budgets hold.
            Some(Message::Results(results)) => process.server.answer(
                results
                    .iter()
                    .filter_map(|result| Some((sources.get(&result.id)?.clone(), result.clone()))),
            ),
            Some(message) => process.say(&message.texts().concat(), true)?,
            None => return Err(ModelError::Failed(anyhow!("there is nothing to answer"))),
        }
        let turn = self.next_turn(process, watcher)?;
        if turn.ending != Ending::Finished {
            // It would go on by itself.
            *slot = None;
        }
        Ok(turn)
    }
}

impl OnePass {
    /// A turn ends where the model has made its calls, or where the agent gives its result.
    fn next_turn(
        &self,
        process: &mut AgentProcess,
        watcher: &dyn Watcher,
    ) -> Result<Turn, ModelError> {
        let mut turn = Turn {
            raw: Value::Null,
            text: String::new(),
            calls: vec![],
            ending: Ending::Finished,
            usage: Usage::default(),
            unread: vec![],
        };
        let mut unread = Unread::default();
        let mut usage = Value::Null;
        let mut requests = 0;
        loop {
            let event = process.next_event(watcher)?;
            let inner = &event["event"];
            match (event["type"].as_str(), inner["type"].as_str()) {
                (Some("stream_event"), Some("message_start")) => {
                    // The calls of a stream that broke off must not run.
                    turn.calls.clear();
                    turn.text.clear();
                    turn.usage += usage_from(&std::mem::replace(
                        &mut usage,
                        inner["message"]["usage"].clone(),
                    ));
                    requests += 1;
                }
                (Some("stream_event"), Some("message_delta")) => {
                    usage["output_tokens"] = inner["usage"]["output_tokens"].clone();
                    turn.ending = match inner["delta"]["stop_reason"].as_str() {
                        Some("refusal") => {
                            Ending::Refused("its safety filter stopped the turn".into())
                        }
                        Some("max_tokens") => {
                            Ending::CutOff("it reached its limit of output".into())
                        }
                        Some("tool_use")
                            if turn.calls.is_empty() && requests >= MAX_REQUESTS_A_TURN =>
                        {
                            Ending::CutOff("it keeps calling a tool that is not there".into())
                        }
                        _ => match anthropic::ending(&inner["delta"]) {
                            None | Some(Ending::Finished) => continue,
                            Some(other) => other,
                        },
                    };
                    break;
                }
                (Some("stream_event"), Some("message_stop")) if !turn.calls.is_empty() => break,
                (Some("assistant"), _) => {
                    self.take_content(&event["message"], &mut turn, &mut unread)
                }
                (Some("result"), _) if event["is_error"] == true => {
                    return Err(self.agent.failure(&event));
                }
                (Some("result"), _) => break,
                _ => {}
            }
        }
        turn.usage += usage_from(&usage);
        let understood = Understood {
            text: &turn.text,
            has_calls: !turn.calls.is_empty(),
            announces_calls: false,
        };
        turn.ending = unread.ending(turn.ending, understood);
        turn.unread = unread.into_parts();
        if turn.ending != Ending::Finished {
            turn.calls.clear();
        }
        Ok(turn)
    }

    fn take_content(&self, message: &Value, turn: &mut Turn, unread: &mut Unread) {
        for block in message["content"].as_array().into_iter().flatten() {
            anthropic::note_if_unknown(block, unread);
            turn.text += block["text"].as_str().unwrap_or_default();
            // The agent itself answers a call of a tool that is not there.
            if block["type"] == "tool_use" && block["name"] == process::TOOL {
                let id = block["id"].as_str().unwrap_or_default();
                let source = block["input"]["source"].as_str().unwrap_or_default();
                self.sources
                    .lock()
                    .unwrap()
                    .insert(id.into(), source.into());
                turn.calls.push(tool::call(id, tool::NAME, &block["input"]));
            }
        }
    }
}

fn usage_from(usage: &Value) -> Usage {
    let count = |key: &str| usage[key].as_u64().unwrap_or_default();
    Usage {
        input: count("input_tokens"),
        cache_read: count("cache_read_input_tokens"),
        cache_write: count("cache_creation_input_tokens"),
        output: count("output_tokens"),
        ..Usage::default()
    }
}
