//! OpenAI's side of the Responses API.

use super::history::{Echo, Entry, History};
use super::rules::{self, Checked, list, only_fields, require, text};
use super::turn::{End, Plan, REFUSAL, named_event, pieces};
use super::{CACHE_READ, CACHE_WRITE, OUTPUT, TOKENS_PER_TURN, Wire};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

pub struct Responses;

impl Wire for Responses {
    fn read(&self, _: &Request, body: &Value) -> Checked<History> {
        only_fields(
            body,
            &[
                "model",
                "stream",
                "store",
                "include",
                "instructions",
                "input",
                "tools",
                "reasoning",
                "prompt_cache_key",
            ],
        )?;
        require(
            body["store"] == false,
            "store must be false, or the data is kept",
        )?;
        require(
            body["include"] == json!(["reasoning.encrypted_content"]),
            "reasoning must be included",
        )?;
        require(
            body["prompt_cache_key"]
                .as_str()
                .is_none_or(|key| key.len() <= 64),
            "the cache key is too long",
        )?;
        let tool = rules::the_tool(body)?;
        only_fields(
            tool,
            &["type", "name", "description", "parameters", "strict"],
        )?;
        require(tool["type"] == "function", "the tool must be a function")?;
        rules::check_tool(&tool["name"], &tool["parameters"])?;
        let is_closed = tool["parameters"]["additionalProperties"] == false;
        require(
            tool["strict"] == false || is_closed,
            "a strict schema must forbid other properties",
        )?;

        let is_output =
            |item: &Value| item["role"] != "user" && item["type"] != "function_call_output";
        let groups =
            list(&body["input"], "input")?.chunk_by(|one, next| is_output(one) && is_output(next));
        let entries = groups.map(|items| {
            if is_output(&items[0]) {
                assistant_entry(items)
            } else {
                input_entry(&items[0])
            }
        });
        Ok(History {
            effort: rules::effort(&body["reasoning"]["effort"])?,
            system: text(&body["instructions"], "instructions")?,
            tool: tool.clone(),
            entries: entries.collect::<Checked<_>>()?,
        })
    }

    fn stream(&self, plan: &Plan) -> (Vec<String>, Echo) {
        let mut response = json!({
            "id": format!("resp_{}", plan.serial), "object": "response", "created_at": 1, "model": plan.model,
            "status": "in_progress", "error": null, "output": [],
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        });
        let mut events = vec![
            json!({"type": "response.created", "response": response}),
            json!({"type": "response.in_progress", "response": response}),
        ];
        let mut whole = Vec::new();
        for (index, (start, inner, item)) in items(plan).into_iter().enumerate() {
            events.push(
                json!({"type": "response.output_item.added", "output_index": index, "item": start}),
            );
            for mut event in inner {
                event["output_index"] = index.into();
                event["item_id"] = item["id"].clone();
                events.push(event);
            }
            events.push(
                json!({"type": "response.output_item.done", "output_index": index, "item": item}),
            );
            whole.push(item);
        }
        let status = if plan.end == End::CutOff {
            "incomplete"
        } else {
            "completed"
        };
        if plan.end == End::CutOff {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        response["status"] = status.into();
        response["output"] = whole.clone().into();
        response["usage"] = json!({
            "input_tokens": TOKENS_PER_TURN - OUTPUT, "output_tokens": OUTPUT, "total_tokens": TOKENS_PER_TURN,
            "input_tokens_details": {"cached_tokens": CACHE_READ, "cache_write_tokens": CACHE_WRITE},
            "output_tokens_details": {"reasoning_tokens": OUTPUT / 2},
        });
        events.push(json!({"type": format!("response.{status}"), "response": response}));
        for (number, event) in events.iter_mut().enumerate() {
            event["sequence_number"] = number.into();
        }
        let echo = if plan.comes_back_whole() {
            Echo::Exact(whole)
        } else {
            Echo::Leading(whole)
        };
        (events.iter().map(named_event).collect(), echo)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        let code = match status {
            401 => Some("invalid_api_key"),
            404 => Some("model_not_found"),
            429 => Some("rate_limit_exceeded"),
            _ => None,
        };
        let kind = if status >= 500 {
            "server_error"
        } else {
            "invalid_request_error"
        };
        json!({"error": {"message": message, "type": kind, "param": null, "code": code}})
    }

    fn overload_event(&self) -> String {
        let response = json!({
            "id": "resp_failed", "object": "response", "created_at": 1, "model": "any", "status": "failed",
            "error": {"code": "rate_limit_exceeded", "message": "Overloaded"},
            "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        });
        named_event(
            &json!({"type": "response.failed", "sequence_number": 999, "response": response}),
        )
    }

    fn spend_cap(&self) -> Response {
        let code = "insufficient_quota";
        let error = json!({"message": "You exceeded your current quota.", "type": code, "param": null, "code": code});
        Response::json(429, &json!({"error": error}))
    }
}

fn input_entry(item: &Value) -> Checked<Entry> {
    if item["role"] == "user" {
        only_fields(item, &["type", "role", "content"])?;
        return Ok(Entry::User(rules::content(&item["content"], "input_text")?));
    }
    only_fields(item, &["type", "call_id", "output"])?;
    Ok(Entry::Result {
        id: text(&item["call_id"], "call_id")?,
        text: text(&item["output"], "output")?,
    })
}

fn assistant_entry(items: &[Value]) -> Checked<Entry> {
    let ends_well = items.last().is_some_and(|item| item["type"] != "reasoning");
    require(
        ends_well,
        "reasoning was given without the item that follows it",
    )?;
    require(
        items.iter().all(|item| item["content"] != ""),
        "content must not be empty",
    )?;
    let calls = items.iter().filter(|item| item["type"] == "function_call");
    let call_ids = calls
        .map(|call| text(&call["call_id"], "call_id"))
        .collect::<Checked<_>>()?;
    Ok(Entry::Assistant {
        parts: items.to_vec(),
        call_ids,
    })
}

/// Each item as it is added, the events inside it, and as it is done.
fn items(plan: &Plan) -> Vec<(Value, Vec<Value>, Value)> {
    let serial = plan.serial;
    let reasoning = |sealed: &str| {
        json!({
            "type": "reasoning", "id": format!("rs_{serial}"), "summary": [], "encrypted_content": sealed,
        })
    };
    let mut items = vec![(
        reasoning("seal"),
        vec![],
        reasoning(&format!("sealed-{serial}")),
    )];
    if plan.end == End::Refused {
        items.push(message(
            plan,
            "refusal",
            REFUSAL,
            |text| json!({"type": "refusal", "refusal": text}),
        ));
    } else if !plan.text.is_empty() {
        let part = |text: &str| json!({"type": "output_text", "text": text, "annotations": []});
        items.push(message(plan, "output_text", &plan.text, part));
    }
    for (number, call) in plan.calls.iter().enumerate() {
        let item = |arguments: &str, status: &str| {
            json!({
                "type": "function_call", "id": format!("fc_{serial}_{number}"), "call_id": call.id,
                "name": call.name, "arguments": arguments, "status": status,
            })
        };
        let delta =
            |piece| json!({"type": "response.function_call_arguments.delta", "delta": piece});
        let is_cut = plan.end == End::CutOff && number + 1 == plan.calls.len();
        let done = item(
            &call.arguments,
            if is_cut { "incomplete" } else { "completed" },
        );
        items.push((
            item("", "in_progress"),
            pieces(&call.arguments).into_iter().map(delta).collect(),
            done,
        ));
    }
    items
}

fn message(
    plan: &Plan,
    kind: &str,
    text: &str,
    part: impl Fn(&str) -> Value,
) -> (Value, Vec<Value>, Value) {
    let item = |content: Value, status: &str| {
        json!({
            "type": "message", "id": format!("msg_{}", plan.serial), "role": "assistant", "status": status,
            "phase": if plan.calls.is_empty() { "final_answer" } else { "commentary" }, "content": content,
        })
    };
    let mut events =
        vec![json!({"type": "response.content_part.added", "content_index": 0, "part": part("")})];
    events.extend(pieces(text).iter().map(|piece| {
        json!({"type": format!("response.{kind}.delta"), "content_index": 0, "delta": piece, "logprobs": []})
    }));
    events.push(
        json!({"type": "response.content_part.done", "content_index": 0, "part": part(text)}),
    );
    (
        item(json!([]), "in_progress"),
        events,
        item(json!([part(text)]), "completed"),
    )
}
