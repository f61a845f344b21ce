//! OpenAI's Responses API, with nothing stored there. A raw turn is the list of its output items.

use super::failure::Failure;
use super::wire::{self, NO_REPLY, Step, TurnReader, items_of, never_blank, text_of};
use super::{Conversation, Ending, Message, ModelChoice, ToolCall, Turn, tool};
use anyhow::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub fn request(choice: &ModelChoice, conversation: &Conversation) -> Value {
    let mut input = Vec::new();
    for (position, message) in conversation.messages.iter().enumerate() {
        match message {
            Message::User(parts) => {
                let shared = if position == 0 { wire::shared_prefix(conversation).len() } else { 0 };
                let mut content = Vec::new();
                for (index, text) in wire::spoken_parts(parts).into_iter().enumerate() {
                    content.push(json!({"type": "input_text", "text": text}));
                    // The automatic breakpoint is at the conversation's end, which no other pass shares.
                    if wire::ends_a_shared_prefix(parts, shared, index) {
                        content[index]["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
                    }
                }
                input.push(json!({"role": "user", "content": content}));
            }
            Message::Assistant(turn) => input.extend_from_slice(items_of(&turn.raw)),
            Message::Results(results) => input.extend(results.iter().map(|result| {
                let output = never_blank(&result.text);
                json!({"type": "function_call_output", "call_id": result.id, "output": output})
            })),
        }
    }
    let mut body = json!({
        "model": choice.name,
        "stream": true,
        "store": false,
        "include": ["reasoning.encrypted_content"],
        "prompt_cache_key": cache_key(conversation),
        "tools": [{
            "type": "function",
            "name": tool::NAME,
            "description": tool::DESCRIPTION,
            "parameters": tool::schema(),
            "strict": true,
        }],
        "instructions": conversation.system,
        "input": input,
    });
    if let Some(effort) = &choice.effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

/// Routes passes that share a diff to the same cache.
fn cache_key(conversation: &Conversation) -> String {
    let mut hash = Sha256::new();
    for part in std::iter::once(&conversation.system).chain(wire::shared_prefix(conversation).first()) {
        hash.update(part);
        hash.update([0]);
    }
    format!("draftbox-{}", hex::encode(&hash.finalize()[..16]))
}

#[derive(Default)]
pub struct Reader {
    items: Vec<Value>,
    last_event: Option<Value>,
}

impl TurnReader for Reader {
    fn read(&mut self, data: &str) -> Result<Step, Failure> {
        if data == "[DONE]" {
            return Ok(Step::Last);
        }
        let event = wire::parse_event(data)?;
        match text_of(&event["type"]) {
            // The copy in `.added` may hold only part of the encrypted reasoning.
            "response.output_item.done" => self.items.push(event["item"].clone()),
            "response.failed" => return Err(Failure::in_stream(&event["response"]["error"])),
            "response.completed" | "response.incomplete" => {
                self.last_event = Some(event);
                return Ok(Step::Last);
            }
            "response.in_progress" | "response.queued" => return Ok(Step::KeepAlive),
            kind if !kind.starts_with("response.") => return Ok(Step::KeepAlive),
            _ => {}
        }
        Ok(Step::Progress)
    }

    fn finish(self: Box<Self>) -> Result<Turn, Failure> {
        let event = self.last_event.ok_or_else(Failure::unfinished_stream)?;
        let response = &event["response"];
        let mut items =
            if self.items.is_empty() { items_of(&response["output"]).to_vec() } else { self.items };
        let ending =
            match (parts(&items, "refusal", "refusal"), response["incomplete_details"]["reason"].as_str()) {
                (refusal, _) if !refusal.is_empty() => Ending::Refused(refusal),
                _ if event["type"] == "response.completed" => Ending::Finished,
                (_, Some(reason @ "content_filter")) => Ending::Refused(reason.into()),
                (_, reason) => Ending::CutOff(reason.unwrap_or("incomplete").into()),
            };
        // An echoed call would need a result, so an unfinished turn is kept only up to its first.
        if ending != Ending::Finished {
            items.truncate(items.iter().position(is_call).unwrap_or(items.len()));
        }
        // The API refuses reasoning without the item that it led to.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        if items.is_empty() {
            items.push(json!({"role": "assistant", "content": NO_REPLY}));
        }
        let usage = &response["usage"];
        Ok(Turn {
            text: parts(&items, "output_text", "text"),
            calls: items.iter().filter(|item| is_call(item)).map(call).collect(),
            raw: items.into(),
            ending,
            usage: wire::split_usage(
                &usage["input_tokens"],
                &usage["input_tokens_details"],
                &usage["output_tokens"],
            ),
        })
    }
}

fn is_call(item: &Value) -> bool {
    item["type"] == "function_call"
}

fn call(item: &Value) -> ToolCall {
    let arguments = serde_json::from_str(text_of(&item["arguments"])).unwrap_or_default();
    tool::call(text_of(&item["call_id"]), text_of(&item["name"]), &arguments)
}

fn parts(items: &[Value], kind: &str, field: &str) -> String {
    let parts = items.iter().flat_map(|item| items_of(&item["content"])).filter(|part| part["type"] == kind);
    parts.map(|part| text_of(&part[field])).collect::<Vec<_>>().join("\n")
}
