//! Anthropic's Messages API. A raw turn is the list of its content blocks.

use super::failure::Failure;
use super::unread::{self, Understood, Unread};
use super::wire::{self, NO_REPLY, Step, TurnReader, is_blank, items_of, never_blank, text_of};
use super::{Conversation, Ending, Message, ModelChoice, ToolResult, Turn, tool};
use crate::domain::run::usage::Usage;
use anyhow::Result;
use serde_json::{Map, Value, json};

pub(crate) const API_VERSION: &str = "2026-10-21";
const MAX_OUTPUT_TOKENS: u32 = 64_000;

pub(crate) fn request(choice: &ModelChoice, conversation: &Conversation) -> Value {
    let shared = wire::shared_prefix(conversation).len();
    let messages = conversation.messages.iter().enumerate().map(|(index, message)| match message {
        Message::User(parts) => {
            let shared = if index == 0 { shared } else { 0 };
            json!({"role": "user", "content": wire::cached_text_blocks(conversation, parts, shared)})
        }
        Message::Assistant(turn) => json!({"role": "assistant", "content": turn.raw}),
        Message::Results(results) => {
            json!({"role": "user", "content": Value::from_iter(results.iter().map(result_block))})
        }
    });
    let mut body = json!({
        "model": choice.name,
        "max_tokens": MAX_OUTPUT_TOKENS,
        "stream": true,
        "cache_control": wire::cache_control(conversation),
        "tools": [{"name": tool::NAME, "description": tool::DESCRIPTION, "input_schema": tool::schema()}],
        "system": wire::cached_text_blocks(conversation, std::slice::from_ref(&conversation.system), 1),
        "messages": Value::from_iter(messages),
    });
    if let Some(effort) = &choice.effort {
        body["output_config"] = json!({"effort": effort});
    }
    body
}

fn result_block(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": never_blank(&result.text),
        "is_error": result.is_error,
    })
}

struct Block {
    /// Its number in the stream. None for a block that came whole, with the message's start.
    index: Option<u64>,
    fields: Map<String, Value>,
    input_json: String,
    closed: bool,
}

impl Block {
    fn new(index: Option<u64>, start: &Value) -> Self {
        let fields = start.as_object().cloned().unwrap_or_default();
        Self {
            index,
            fields,
            input_json: String::new(),
            closed: index.is_none(),
        }
    }

    fn extend(&mut self, delta: &Value) {
        let field = match text_of(&delta["type"]) {
            "input_json_delta" => return self.input_json.push_str(text_of(&delta["partial_json"])),
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "citations_delta" => {
                return wire::merge_unknown(
                    &mut self.fields,
                    "citations",
                    &json!([delta["citation"]]),
                );
            }
            _ => {
                for (name, piece) in wire::fields_except(delta, &["type"]) {
                    wire::merge_unknown(&mut self.fields, name, piece);
                }
                return;
            }
        };
        wire::append(&mut self.fields, field, text_of(&delta[field]));
    }

    fn into_value(mut self) -> Value {
        if !self.input_json.is_empty() {
            // Only an object can be echoed. An empty one gets the model told about its mistake.
            let input = serde_json::from_str(&self.input_json).unwrap_or_default();
            self.fields.insert("input".into(), Value::Object(input));
        }
        Value::Object(self.fields)
    }
}

#[derive(Default)]
pub(crate) struct Reader {
    blocks: Vec<Block>,
    unread: Unread,
    usage: Usage,
    /// The object that holds `stop_reason`.
    stop: Value,
    stopped: bool,
}

impl Reader {
    /// Counts are running totals, and a later event may leave some out.
    fn count(&mut self, usage: &Value) {
        for (name, count) in [
            ("input_tokens", &mut self.usage.input),
            ("cache_read_input_tokens", &mut self.usage.cache_read),
            ("cache_creation_input_tokens", &mut self.usage.cache_write),
            ("output_tokens", &mut self.usage.output),
        ] {
            *count = usage[name].as_u64().unwrap_or(*count);
        }
        if let Some(count) = usage["cache_creation"]["ephemeral_1h_input_tokens"].as_u64() {
            self.usage.cache_write_hour = count;
        }
    }
}

impl TurnReader for Reader {
    fn read(&mut self, data: &str) -> Result<Step, Failure> {
        let event = wire::parse_event(data)?;
        let index = Some(event["index"].as_u64().unwrap_or(0));
        match (
            text_of(&event["type"]),
            self.blocks.iter_mut().rfind(|block| block.index == index),
        ) {
            ("message_start", _) => {
                let message = &event["message"];
                self.count(&message["usage"]);
                self.blocks.extend(
                    items_of(&message["content"])
                        .iter()
                        .map(|block| Block::new(None, block)),
                );
                self.stop = json!({"stop_reason": message["stop_reason"], "stop_details": message["stop_details"]});
            }
            ("content_block_start", _) => {
                self.blocks.push(Block::new(index, &event["content_block"]))
            }
            ("content_block_delta", Some(block)) => block.extend(&event["delta"]),
            ("content_block_delta", None) => self
                .unread
                .note_essential("a piece of a block that never began".into()),
            ("content_block_stop", Some(block)) => block.closed = true,
            ("content_block_stop", None) => {}
            ("message_delta", _) => {
                self.count(&event["usage"]);
                if !event["delta"]["stop_reason"].is_null() {
                    self.stop = event["delta"].clone();
                }
            }
            ("message_stop", _) => {
                self.stopped = true;
                return Ok(Step::Last);
            }
            _ => {
                if !wire::is_keep_alive(&event) {
                    self.unread.note(unread::typed("an event", &event), &event);
                }
                return Ok(Step::KeepAlive);
            }
        }
        Ok(Step::Progress)
    }

    fn events_of_document(&self, document: Value) -> Option<Vec<String>> {
        let is_a_message = document["type"] == "message";
        let events = [
            json!({"type": "message_start", "message": document}),
            json!({"type": "message_stop"}),
        ];
        is_a_message.then(|| events.iter().map(Value::to_string).collect())
    }

    fn finish(self: Box<Self>) -> Result<Turn, Failure> {
        let Self {
            blocks,
            mut unread,
            usage,
            stop,
            stopped,
        } = *self;
        let (Some(stated), true) = (ending(&stop), stopped) else {
            return Err(Failure::unfinished_stream());
        };
        let first_open = blocks
            .iter()
            .position(|block| !block.closed && block.fields.get("type") != Some(&json!("text")));
        let mut blocks: Vec<_> = blocks.into_iter().map(Block::into_value).collect();
        blocks
            .iter()
            .for_each(|block| note_if_unknown(block, &mut unread));
        let is_call = |block: &Value| block["type"] == "tool_use";
        let understood = Understood {
            text: &words_in(&blocks),
            has_calls: blocks.iter().any(is_call),
            announces_calls: stop["stop_reason"] == "tool_use",
        };
        let ending = unread.ending(stated, understood);
        // An echoed call would need a result, so an unfinished turn is kept only up to its first.
        if ending != Ending::Finished {
            let first_call = blocks
                .iter()
                .position(|block| is_call(block) || unread::holds_a_call(block));
            blocks.truncate(
                first_open
                    .into_iter()
                    .chain(first_call)
                    .min()
                    .unwrap_or(blocks.len()),
            );
        }
        blocks.retain(|block| block["type"] != "text" || !is_blank(text_of(&block["text"])));
        let text = words_in(&blocks);
        let calls: Vec<_> = (blocks.iter().filter(|block| is_call(block)))
            .map(|block| {
                tool::call(
                    text_of(&block["id"]),
                    text_of(&block["name"]),
                    &block["input"],
                )
            })
            .collect();
        // The API refuses a message that is empty or ends in thinking.
        if calls.is_empty() && blocks.last().is_none_or(|block| block["type"] != "text") {
            blocks.push(json!({"type": "text", "text": NO_REPLY}));
        }
        Ok(Turn {
            raw: blocks.into(),
            text,
            calls,
            ending,
            usage,
            unread: unread.into_parts(),
        })
    }
}

fn words_in(blocks: &[Value]) -> String {
    let texts = blocks.iter().filter(|block| block["type"] == "text");
    texts
        .map(|block| text_of(&block["text"]))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(crate) fn note_if_unknown(block: &Value, unread: &mut Unread) {
    if !["text", "thinking", "redacted_thinking", "tool_use"].contains(&text_of(&block["type"])) {
        unread.note(unread::typed("a block", block), block);
    }
}

/// By the `stop_reason` in this object. None where it has none yet.
pub(crate) fn ending(delta: &Value) -> Option<Ending> {
    Some(match delta["stop_reason"].as_str()? {
        "end_turn" | "tool_use" | "stop_sequence" => Ending::Finished,
        "refusal" => {
            let details =
                ["category", "explanation"].map(|name| delta["stop_details"][name].as_str());
            let details: Vec<_> = details.into_iter().flatten().collect();
            Ending::Refused(if details.is_empty() {
                "refusal".into()
            } else {
                details.join(": ")
            })
        }
        reason @ ("max_tokens"
        | "model_context_window_exceeded"
        | "schema_enforcement_failed"
        | "pause_turn") => Ending::CutOff(reason.into()),
        reason => Ending::Unreadable(unread::named("the stop reason", reason)),
    })
}
