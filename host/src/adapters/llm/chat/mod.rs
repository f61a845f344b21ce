//! Chat Completions, as OpenRouter and local servers speak it. A raw turn is the assistant's message.

mod message;
mod reader;

pub(crate) use reader::Reader;

use super::wire::{self, never_blank};
use super::{BuiltIn, Conversation, Message, ModelChoice, tool};
use serde_json::{Value, json};

/// Without a limit, OpenRouter holds back credit for the model's longest answer.
const OPENROUTER_OUTPUT_TOKENS: u32 = 32_000;

pub(crate) fn request(choice: &ModelChoice, conversation: &Conversation) -> Value {
    let is_openrouter = choice.provider.built_in == Some(BuiltIn::OpenRouter);
    let is_claude = is_openrouter && choice.name.starts_with("anthropic/");
    // A plain string is the one form that every local chat template takes.
    let content = |parts: &[String], shared: usize| {
        if is_claude {
            Value::from(wire::cached_text_blocks(conversation, parts, shared))
        } else {
            wire::spoken_parts(parts).join("\n\n").into()
        }
    };
    let system = content(std::slice::from_ref(&conversation.system), 1);
    let mut messages = vec![json!({"role": "system", "content": system})];
    for (index, message) in conversation.messages.iter().enumerate() {
        match message {
            Message::User(parts) => {
                let shared = if index == 0 { wire::shared_prefix(conversation).len() } else { 0 };
                messages.push(json!({"role": "user", "content": content(parts, shared)}));
            }
            Message::Assistant(turn) => messages.push(turn.raw.clone()),
            Message::Results(results) => messages.extend(results.iter().map(|result| {
                json!({"role": "tool", "tool_call_id": result.id, "content": never_blank(&result.text)})
            })),
        }
    }
    let function =
        json!({"name": tool::NAME, "description": tool::DESCRIPTION, "parameters": tool::schema()});
    let mut body = json!({
        "model": choice.name,
        "stream": true,
        "stream_options": {"include_usage": true},
        "tools": [{"type": "function", "function": function}],
        "messages": messages,
    });
    if is_claude {
        body["cache_control"] = wire::cache_control(conversation);
    }
    if is_openrouter {
        body["max_tokens"] = OPENROUTER_OUTPUT_TOKENS.into();
    }
    match &choice.effort {
        Some(effort) if is_openrouter => body["reasoning"] = json!({"effort": effort}),
        Some(effort) => body["reasoning_effort"] = json!(effort),
        None => {}
    }
    body
}
