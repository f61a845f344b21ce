//! Anthropic's Messages API. A raw turn is the list of its content blocks.

use super::failure::Failure;
use super::wire::{self, NO_REPLY, Step, TurnReader, is_blank, never_blank, text_of};
use super::{Conversation, Ending, Message, ModelChoice, ToolResult, Turn, tool};
use crate::domain::usage::Usage;
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::collections::BTreeMap;

pub const API_VERSION: &str = "2026-10-21";
const MAX_OUTPUT_TOKENS: u32 = 64_000;

pub fn request(choice: &ModelChoice, conversation: &Conversation) -> Value {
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
    fields: Map<String, Value>,
    input_json: String,
    closed: bool,
}

impl Block {
    fn is(&self, kind: &str) -> bool {
        self.fields.get("type").is_some_and(|own| own == kind)
    }

    fn extend(&mut self, delta: &Value) {
        let field = match text_of(&delta["type"]) {
            "input_json_delta" => return self.input_json.push_str(text_of(&delta["partial_json"])),
            "text_delta" => "text",
            "thinking_delta" => "thinking",
            "signature_delta" => "signature",
            "citations_delta" => {
                return wire::merge_unknown(&mut self.fields, "citations", &json!([delta["citation"]]));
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
pub struct Reader {
    blocks: BTreeMap<u64, Block>,
    usage: Usage,
    ending: Option<Ending>,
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
        let index = event["index"].as_u64().unwrap_or(0);
        match (text_of(&event["type"]), self.blocks.get_mut(&index)) {
            ("message_start", _) => self.count(&event["message"]["usage"]),
            ("content_block_start", _) => {
                let fields = event["content_block"].as_object().cloned().unwrap_or_default();
                self.blocks.insert(index, Block { fields, input_json: String::new(), closed: false });
            }
            ("content_block_delta", Some(block)) => block.extend(&event["delta"]),
            ("content_block_stop", Some(block)) => block.closed = true,
            ("message_delta", _) => {
                self.count(&event["usage"]);
                self.ending = ending(&event["delta"]).or(self.ending.take());
            }
            ("message_stop", _) => {
                self.stopped = true;
                return Ok(Step::Last);
            }
            _ => return Ok(Step::KeepAlive),
        }
        Ok(Step::Progress)
    }

    fn finish(self: Box<Self>) -> Result<Turn, Failure> {
        let (Some(ending), true) = (self.ending, self.stopped) else {
            return Err(Failure::unfinished_stream());
        };
        // An echoed call would need a result, so an unfinished turn is kept only up to its first.
        let can_echo = |block: &Block| {
            ending == Ending::Finished || block.is("text") || (block.closed && !block.is("tool_use"))
        };
        let mut blocks: Vec<_> = (self.blocks.into_values().take_while(can_echo).map(Block::into_value))
            .filter(|block| block["type"] != "text" || !is_blank(text_of(&block["text"])))
            .collect();
        let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        let text = of_type("text").map(|block| text_of(&block["text"])).collect::<Vec<_>>().join("\n");
        let calls: Vec<_> = of_type("tool_use")
            .map(|block| tool::call(text_of(&block["id"]), text_of(&block["name"]), &block["input"]))
            .collect();
        // The API refuses a message that is empty or ends in thinking.
        if calls.is_empty() && blocks.last().is_none_or(|block| block["type"] != "text") {
            blocks.push(json!({"type": "text", "text": NO_REPLY}));
        }
        Ok(Turn { raw: blocks.into(), text, calls, ending, usage: self.usage })
    }
}

fn ending(delta: &Value) -> Option<Ending> {
    Some(match delta["stop_reason"].as_str()? {
        "end_turn" | "tool_use" | "stop_sequence" => Ending::Finished,
        "refusal" => {
            let details = ["category", "explanation"].map(|name| delta["stop_details"][name].as_str());
            let details: Vec<_> = details.into_iter().flatten().collect();
            Ending::Refused(if details.is_empty() { "refusal".into() } else { details.join(": ") })
        }
        reason => Ending::CutOff(reason.into()),
    })
}
