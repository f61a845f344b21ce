//! Anthropic's side of the Messages API.

use super::history::{Echo, Entry, History};
use super::rules::{self, Checked, list, only_fields, require, text};
use super::turn::{End, Plan, REFUSAL, THOUGHT, named_event, pieces};
use super::{CACHE_READ, CACHE_WRITE, INPUT, OUTPUT, Wire};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

pub struct Messages;

impl Wire for Messages {
    fn read(&self, request: &Request, body: &Value) -> Checked<History> {
        let version = request.header("anthropic-version");
        require(
            matches!(version, Some("2023-06-01" | "2026-10-21")),
            "unknown anthropic-version",
        )?;
        only_fields(
            body,
            &[
                "model",
                "max_tokens",
                "stream",
                "system",
                "messages",
                "tools",
                "cache_control",
                "output_config",
            ],
        )?;
        require(
            matches!(body["max_tokens"].as_u64(), Some(1..=128_000)),
            "max_tokens is out of range",
        )?;
        let tool = rules::the_tool(body)?;
        only_fields(tool, &["name", "description", "input_schema"])?;
        rules::check_tool(&tool["name"], &tool["input_schema"])?;
        let mut entries = Vec::new();
        for message in list(&body["messages"], "messages")? {
            only_fields(message, &["role", "content"])?;
            match message["role"].as_str() {
                Some("user") => entries.extend(user_entries(&message["content"])?),
                Some("assistant") => {
                    entries.push(assistant_entry(list(&message["content"], "content")?)?)
                }
                _ => return Err("unknown role".into()),
            }
        }
        Ok(History {
            effort: rules::effort(&body["output_config"]["effort"])?,
            system: rules::content(&body["system"], "text")?,
            tool: tool.clone(),
            entries,
        })
    }

    fn stream(&self, plan: &Plan) -> (Vec<String>, Echo) {
        let usage = json!({
            "input_tokens": INPUT, "output_tokens": 1,
            "cache_read_input_tokens": CACHE_READ, "cache_creation_input_tokens": CACHE_WRITE,
        });
        let message = json!({
            "id": format!("msg_{}", plan.serial), "type": "message", "role": "assistant", "model": plan.model,
            "content": [], "stop_reason": null, "stop_sequence": null, "usage": usage,
        });
        let mut events = vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "ping"}),
        ];
        let mut whole = Vec::new();
        for (index, (start, deltas, block)) in blocks(plan).into_iter().enumerate() {
            events.push(
                json!({"type": "content_block_start", "index": index, "content_block": start}),
            );
            let event =
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
            events.extend(deltas.into_iter().map(event));
            events.push(json!({"type": "content_block_stop", "index": index}));
            whole.push(block);
        }
        let delta = match plan.end {
            End::Finished if plan.calls.is_empty() => json!({"stop_reason": "end_turn"}),
            End::Finished => json!({"stop_reason": "tool_use"}),
            End::CutOff => {
                events.pop();
                json!({"stop_reason": "max_tokens"})
            }
            End::Refused => json!({
                "stop_reason": "refusal",
                "stop_details": {"type": "refusal", "category": "cyber", "explanation": REFUSAL},
            }),
        };
        events.push(
            json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT}}),
        );
        events.push(json!({"type": "message_stop"}));
        let echo = if plan.comes_back_whole() {
            Echo::Exact(whole)
        } else {
            Echo::Leading(whole)
        };
        (events.iter().map(named_event).collect(), echo)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }

    fn overload_event(&self) -> String {
        named_event(&self.error(529, "Overloaded"))
    }

    fn spend_cap(&self) -> Response {
        let mut body = self.error(429, "You have reached your monthly API usage threshold.");
        body["error"]["details"] = json!({"error_code": "enforced_spend_limit_reached"});
        Response::json(429, &body)
    }
}

fn user_entries(content: &Value) -> Checked<Vec<Entry>> {
    if content.is_string() {
        return Ok(vec![Entry::User(text(content, "content")?)]);
    }
    let blocks = list(content, "content")?;
    let (results, words) = blocks.split_at(
        blocks
            .iter()
            .take_while(|block| block["type"] == "tool_result")
            .count(),
    );
    let mut entries = Vec::new();
    for result in results {
        only_fields(
            result,
            &[
                "type",
                "tool_use_id",
                "content",
                "is_error",
                "cache_control",
            ],
        )?;
        let id = text(&result["tool_use_id"], "tool_use_id")?;
        entries.push(Entry::Result {
            id,
            text: rules::content(&result["content"], "text")?,
        });
    }
    if !words.is_empty() {
        entries.push(Entry::User(rules::content(&words.into(), "text")?));
    }
    Ok(entries)
}

fn assistant_entry(blocks: &[Value]) -> Checked<Entry> {
    let mut call_ids = Vec::new();
    for block in blocks {
        if block["type"] == "text" {
            text(&block["text"], "a text block")?;
        } else if block["type"] == "tool_use" {
            require(
                block["input"].is_object(),
                "a call's input must be an object",
            )?;
            call_ids.push(text(&block["id"], "a call's id")?);
        }
    }
    let ends_well = blocks
        .last()
        .is_some_and(|block| block["type"] == "text" || block["type"] == "tool_use");
    require(ends_well, "an assistant message cannot end in thinking")?;
    Ok(Entry::Assistant {
        parts: blocks.to_vec(),
        call_ids,
    })
}

/// Each block as it starts, its deltas, and as it ends.
fn blocks(plan: &Plan) -> Vec<(Value, Vec<Value>, Value)> {
    if plan.end == End::Refused {
        return vec![];
    }
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
        pieces(text)
            .iter()
            .map(|piece| json!({"type": kind, field: piece}))
            .collect()
    };
    let thinking = |thought: &str, signature: String| {
        let mut deltas = deltas("thinking_delta", "thinking", thought);
        deltas.push(json!({"type": "signature_delta", "signature": signature}));
        let block = |thought, signature| json!({"type": "thinking", "thinking": thought, "signature": signature});
        (block("", ""), deltas, block(thought, &signature))
    };
    let redacted = json!({"type": "redacted_thinking", "data": format!("sealed-{}", plan.serial)});
    let mut blocks = vec![
        thinking(THOUGHT, format!("signed-{}", plan.serial)),
        (redacted.clone(), vec![], redacted),
        thinking("", format!("signed-empty-{}", plan.serial)),
    ];
    if !plan.text.is_empty() {
        let block = |text: &str| json!({"type": "text", "text": text});
        blocks.push((
            block(""),
            deltas("text_delta", "text", &plan.text),
            block(&plan.text),
        ));
    }
    for call in &plan.calls {
        let block = |input: Value| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": input, "caller": {"type": "direct"}});
        let input = Value::Object(serde_json::from_str(&call.arguments).unwrap_or_default());
        blocks.push((
            block(json!({})),
            deltas("input_json_delta", "partial_json", &call.arguments),
            block(input),
        ));
    }
    blocks
}
