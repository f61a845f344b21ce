//! What a wire protocol supplies, and the pieces that the protocols share.

use super::failure::Failure;
use super::{Conversation, Message, Turn};
use crate::domain::run::usage::Usage;
use anyhow::Result;
use serde_json::{Map, Value, json};

/// Echoed for a turn that left no words, because providers refuse an empty message.
pub(crate) const NO_REPLY: &str = "(no reply)";

pub(crate) enum Step {
    KeepAlive,
    Progress,
    Last,
}

/// Builds one turn from a stream's events.
pub(crate) trait TurnReader {
    fn read(&mut self, data: &str) -> Result<Step, Failure>;
    /// Takes the answer of a server that does not stream. None where that is no turn of this protocol.
    fn events_of_document(&self, document: Value) -> Option<Vec<String>>;
    /// Called after the last event, or at the end of a stream that had none.
    fn finish(self: Box<Self>) -> Result<Turn, Failure>;
}

/// Parses an event's data. Every protocol may put an error in place of any event.
pub(crate) fn parse_event(data: &str) -> Result<Value, Failure> {
    let event: Value = serde_json::from_str(data).map_err(|_| {
        Failure::transient(format!("the stream held an event that is not JSON: {data}"))
    })?;
    if event["type"] == "error" || event["object"] == "error" || !event["error"].is_null() {
        return Err(Failure::in_stream(&event));
    }
    Ok(event)
}

/// Whether an event only keeps the connection open.
pub(crate) fn is_keep_alive(event: &Value) -> bool {
    ["ping", "keepalive", "keep_alive", "heartbeat"].contains(&text_of(&event["type"]))
        || event.as_object().is_some_and(Map::is_empty)
}

pub(crate) fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(crate) fn items_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A list's items, or the value alone. Servers differ on which they send.
pub(crate) fn one_or_many(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

/// The words of one part of a message's `content`. None for a part that is no text.
pub(crate) fn text_in_part(part: &Value) -> Option<&str> {
    let is_text = ["", "text", "output_text"].contains(&text_of(&part["type"]));
    part.as_str().or(part["text"].as_str().filter(|_| is_text))
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Providers refuse blank text, and a program may well print nothing.
pub(crate) fn never_blank(text: &str) -> &str {
    if is_blank(text) { "(empty)" } else { text }
}

pub(crate) fn append(object: &mut Map<String, Value>, key: &str, piece: &str) {
    match object.get_mut(key) {
        Some(Value::String(text)) => text.push_str(piece),
        _ => drop(object.insert(key.into(), piece.into())),
    }
}

/// Adds a stream's piece of a field that the host does not know, so that the field is echoed whole.
pub(crate) fn merge_unknown(object: &mut Map<String, Value>, key: &str, piece: &Value) {
    match (object.get_mut(key), piece) {
        (_, Value::Null) => {}
        // A label comes again in every piece, and text comes in parts.
        (Some(known), _) if known == piece => {}
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (Some(Value::Array(items)), Value::Array(more)) => items.extend_from_slice(more),
        (Some(Value::Object(fields)), Value::Object(more)) => {
            for (key, piece) in more {
                merge_unknown(fields, key, piece);
            }
        }
        _ => drop(object.insert(key.into(), piece.clone())),
    }
}

/// An object's fields, but for those named.
pub(crate) fn fields_except<'a>(
    object: &'a Value,
    known: &'a [&str],
) -> impl Iterator<Item = (&'a String, &'a Value)> {
    object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !known.contains(&name.as_str()))
}

/// The parts of the first message that other passes send too.
pub(crate) fn shared_prefix(conversation: &Conversation) -> &[String] {
    match conversation.messages.first() {
        Some(Message::User(parts)) => parts.split_last().map_or(&[], |(_, shared)| shared),
        _ => &[],
    }
}

pub(crate) fn spoken_parts(parts: &[String]) -> Vec<&str> {
    let spoken: Vec<_> = parts
        .iter()
        .map(String::as_str)
        .filter(|part| !is_blank(part))
        .collect();
    if spoken.is_empty() {
        vec![never_blank("")]
    } else {
        spoken
    }
}

/// Claude keeps a prefix for five minutes, or at a higher price for an hour.
pub(crate) fn cache_control(conversation: &Conversation) -> Value {
    if conversation.has_long_pauses {
        json!({"type": "ephemeral", "ttl": "1h"})
    } else {
        json!({"type": "ephemeral"})
    }
}

/// Whether a cache breakpoint follows part `index`: the first and the last of the `shared` leading parts have one.
pub(crate) fn ends_a_shared_prefix(parts: &[String], shared: usize, index: usize) -> bool {
    let shared = parts
        .iter()
        .take(shared)
        .filter(|part| !is_blank(part))
        .count();
    index < shared && (index == 0 || index + 1 == shared)
}

/// Text blocks for Claude. It allows four breakpoints: the system prompt and the end of the conversation take two.
pub(crate) fn cached_text_blocks(
    conversation: &Conversation,
    parts: &[String],
    shared: usize,
) -> Vec<Value> {
    let block = |(index, text): (usize, &str)| {
        if ends_a_shared_prefix(parts, shared, index) {
            json!({"type": "text", "text": text, "cache_control": cache_control(conversation)})
        } else {
            json!({"type": "text", "text": text})
        }
    };
    spoken_parts(parts)
        .into_iter()
        .enumerate()
        .map(block)
        .collect()
}

/// OpenAI's protocols count cached tokens inside the input.
pub(crate) fn split_usage(input: &Value, input_details: &Value, output: &Value) -> Usage {
    let count = |value: &Value| value.as_u64().unwrap_or(0);
    let cache_read = count(&input_details["cached_tokens"]);
    let cache_write = count(&input_details["cache_write_tokens"]);
    let input = count(input)
        .saturating_sub(cache_read)
        .saturating_sub(cache_write);
    Usage {
        input,
        cache_read,
        cache_write,
        output: count(output),
        cache_write_hour: 0,
    }
}
