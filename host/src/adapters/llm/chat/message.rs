//! Puts the assistant's message together from its pieces, in each shape that a server gives them.

use crate::adapters::llm::failure::{Cause, Failure};
use crate::adapters::llm::unread::{self, Unread};
use crate::adapters::llm::wire::{self, NO_REPLY, is_blank, one_or_many, text_of};
use crate::adapters::llm::{ToolCall, tool};
use serde_json::{Map, Value, json};
use std::collections::HashSet;

const MAX_CALLS: usize = 1000;
/// Servers' names for reasoning as plain text.
const PLAIN_REASONING: [&str; 4] = [
    "reasoning",
    "reasoning_content",
    "reasoning_text",
    "thinking",
];
/// Lists of signed blocks of reasoning: OpenRouter's, and LiteLLM's.
const SIGNED_REASONING: [&str; 2] = ["reasoning_details", "thinking_blocks"];
/// Fields of Mistral, Together and Cerebras that describe one piece of the stream. No request takes them back.
const BOOKKEEPING: [&str; 6] = [
    "role",
    "index",
    "tool_call_id",
    "metadata",
    "token_id",
    "tokens",
];
/// The types of the parts of `content` that are only echoed.
const QUIET_PARTS: [&str; 4] = ["thinking", "redacted_thinking", "reasoning", "reference"];
/// The fields of a block that come in pieces.
const GROWING: [&str; 3] = ["text", "summary", "thinking"];

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Fields that the host does not know, such as Gemini's signature of its thoughts.
    unknown: Map<String, Value>,
}

impl Call {
    /// Some servers give every call index 0 and no id, and some repeat the name in every piece.
    fn ends_before(&self, piece: &Value) -> bool {
        let id = text_of(&piece["id"]);
        let has_other_id = !id.is_empty() && !self.id.is_empty() && id != self.id;
        let function = &piece["function"];
        let has_arguments =
            function["arguments"].is_object() || !is_blank(text_of(&function["arguments"]));
        let is_whole = || serde_json::from_str::<Map<_, _>>(&self.arguments).is_ok();
        let is_repeat = !id.is_empty() && !has_arguments;
        !text_of(&function["name"]).is_empty() && (has_other_id || (!is_repeat && is_whole()))
    }

    fn extend(&mut self, piece: &Value) {
        for (name, value) in wire::fields_except(piece, &["index", "id", "type", "function"]) {
            wire::merge_unknown(&mut self.unknown, name, value);
        }
        for (name, value) in wire::fields_except(&piece["function"], &["name", "arguments"]) {
            wire::merge_unknown(&mut self.unknown, "function", &json!({name: value}));
        }
        for (own, given) in [
            (&mut self.id, &piece["id"]),
            (&mut self.name, &piece["function"]["name"]),
        ] {
            if own.is_empty() {
                own.push_str(text_of(given));
            }
        }
        match &piece["function"]["arguments"] {
            Value::Null => {}
            Value::String(text) => self.arguments.push_str(text),
            object => self.arguments = object.to_string(),
        }
    }

    fn echo(&self) -> Value {
        // Servers parse the history's arguments, and fail on any that are not an object.
        let is_object = serde_json::from_str::<Map<_, _>>(&self.arguments).is_ok();
        let function =
            json!({"name": self.name, "arguments": if is_object { &self.arguments } else { "{}" }});
        let mut echo = self.unknown.clone();
        for (name, value) in [
            ("id", json!(self.id)),
            ("type", json!("function")),
            ("function", function),
        ] {
            wire::merge_unknown(&mut echo, name, &value);
        }
        Value::Object(echo)
    }
}

#[derive(Default)]
pub(crate) struct AssistantMessage {
    pub text: String,
    pub refusal: String,
    pub unread: Unread,
    /// `content` as a list, in case it holds more than text.
    parts: Vec<Value>,
    calls: Vec<Call>,
    /// The one call of the protocol's older form. Some servers repeat their first call there.
    function_call: Option<Call>,
    /// Reasoning and unknown fields, under the names that the server used.
    fields: Map<String, Value>,
}

impl AssistantMessage {
    /// Takes a `delta`, or a whole `message`.
    pub(crate) fn add(&mut self, piece: &Value) -> Result<(), Failure> {
        if !piece.is_object() {
            self.unread
                .note_essential("a message that is no object".into());
        }
        for (name, value) in
            wire::fields_except(piece, &BOOKKEEPING).filter(|(_, value)| !value.is_null())
        {
            match (name.as_str(), value) {
                ("content", _) => one_or_many(value)
                    .iter()
                    .for_each(|part| self.add_content(part)),
                ("refusal", Value::String(text)) => self.refusal += text,
                ("refusal", _) => self.refusal += &value.to_string(),
                ("tool_calls", _) => one_or_many(value)
                    .iter()
                    .try_for_each(|call| self.add_call_piece(call))?,
                ("function_call", _) => self
                    .function_call
                    .get_or_insert_default()
                    .extend(&json!({"function": value})),
                (_, Value::String(text)) if PLAIN_REASONING.contains(&name.as_str()) => {
                    if !text.is_empty() {
                        wire::append(&mut self.fields, name, text);
                    }
                }
                (_, Value::Array(pieces)) if SIGNED_REASONING.contains(&name.as_str()) => {
                    if !pieces.is_empty()
                        && let Value::Array(blocks) = self.fields.entry(name).or_insert(json!([]))
                    {
                        pieces.iter().for_each(|piece| join_block(blocks, piece));
                    }
                }
                _ => wire::merge_unknown(&mut self.fields, name, value),
            }
        }
        Ok(())
    }

    fn add_content(&mut self, part: &Value) {
        let kind = text_of(&part["type"]);
        if let Some(text) = wire::text_in_part(part) {
            self.text += text;
            if !text.is_empty() {
                join_block(&mut self.parts, &json!({"type": "text", "text": text}));
            }
        } else if let Some(refusal) = part["refusal"].as_str() {
            self.refusal += refusal;
        } else {
            if !QUIET_PARTS.contains(&kind) {
                self.unread.note(unread::typed("content", part), part);
            }
            if part.is_object() {
                join_block(&mut self.parts, part);
            }
        }
    }

    fn add_call_piece(&mut self, piece: &Value) -> Result<(), Failure> {
        let index = piece["index"].as_u64();
        let count = self.calls.len();
        match self
            .calls
            .iter_mut()
            .rfind(|call| index.is_none() || call.index == index)
        {
            Some(call) if !call.ends_before(piece) => call.extend(piece),
            _ if count == MAX_CALLS => {
                return Err(Failure::fatal(
                    Cause::Other,
                    format!("one turn made over {MAX_CALLS} calls"),
                ));
            }
            _ => {
                let mut call = Call {
                    index,
                    ..Call::default()
                };
                call.extend(piece);
                self.calls.push(call);
            }
        }
        Ok(())
    }

    /// Whether this holds all the text and calls of `earlier`, and so takes its place.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        let repeats_call = |(own, old): (&Call, &Call)| {
            own.id == old.id && own.arguments.starts_with(&old.arguments)
        };
        self.text.starts_with(&earlier.text)
            && self.calls.len() >= earlier.calls.len()
            && self.calls.iter().zip(&earlier.calls).all(repeats_call)
    }

    /// Adds what only the whole message of the same turn has.
    pub(crate) fn complete_with(&mut self, whole: Self) {
        if whole.text.len() > self.text.len() || self.parts.is_empty() {
            self.text = whole.text;
            self.parts = whole.parts;
        }
        if whole.calls.len() > self.calls.len() {
            self.calls = whole.calls;
        }
        if self.refusal.is_empty() {
            self.refusal = whole.refusal;
        }
        self.function_call = self.function_call.take().or(whole.function_call);
        for (name, value) in whole.fields {
            self.fields.entry(name).or_insert(value);
        }
        self.unread.add(whole.unread);
    }

    /// Once all pieces are in: settles its calls, and notes what may be a call or an answer in an unknown form.
    pub(crate) fn close(&mut self) {
        self.calls.retain(|call| {
            !call.name.is_empty() || !call.arguments.is_empty() || !call.unknown.is_empty()
        });
        if self.calls.is_empty() {
            self.calls.extend(
                self.function_call
                    .take()
                    .filter(|call| !call.name.is_empty()),
            );
        }
        if self.calls.iter().any(|call| call.name.is_empty()) {
            self.unread
                .note_essential("a call that names no function".into());
        }
        if self.has_calls() {
            return;
        }
        let is_reasoning =
            |name: &str| PLAIN_REASONING.contains(&name) || SIGNED_REASONING.contains(&name);
        for (name, value) in self.fields.iter().filter(|(name, _)| !is_reasoning(name)) {
            let may_be_the_answer =
                !is_blank(text_of(value)) || ["audio", "images"].contains(&name.as_str());
            if unread::holds_a_call(value) || (may_be_the_answer && is_blank(&self.text)) {
                self.unread.note(unread::named("the field", name), value);
            }
        }
    }

    /// OpenRouter's plain reasoning only repeats its details.
    pub(crate) fn drop_copy_of_reasoning(&mut self) {
        if self.fields.contains_key("reasoning_details") {
            self.fields.retain(|name, _| name != "reasoning");
        }
    }

    pub(crate) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }

    pub(crate) fn written_bytes(&self) -> usize {
        let fields: usize = self
            .fields
            .values()
            .map(|value| value.to_string().len())
            .sum();
        let parts: usize = self.parts.iter().map(|part| part.to_string().len()).sum();
        fields
            + parts
            + self
                .calls
                .iter()
                .map(|call| call.arguments.len())
                .sum::<usize>()
    }

    /// Keeps only its words: a call would need a result, and signed reasoning its signature.
    pub(crate) fn cut_short(&mut self) {
        self.calls.clear();
        self.parts.clear();
        // Plain reasoning has no signature, and DeepSeek wants it back in every turn.
        self.fields
            .retain(|name, value| PLAIN_REASONING.contains(&name.as_str()) && value.is_string());
    }

    /// Gives each call an id of its own. `position` is the turn's place in the conversation.
    pub(crate) fn calls(&mut self, position: usize) -> Vec<ToolCall> {
        let mut ids = HashSet::new();
        let mut calls = Vec::new();
        for (number, call) in self.calls.iter_mut().enumerate() {
            if call.id.is_empty() || !ids.insert(call.id.clone()) {
                // Nine letters and digits, as Mistral's templates demand.
                call.id = format!("c{position:05}{number:03}");
            }
            let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
            calls.push(tool::call(&call.id, &call.name, &arguments));
        }
        calls
    }

    /// The message as later requests hold it.
    pub(crate) fn echo(&self, is_self_hosted: bool) -> Value {
        let content = if self.parts.iter().any(|part| part["type"] != "text") {
            let needs_words = is_blank(&self.text) && !self.has_calls();
            let words = needs_words.then(|| json!({"type": "text", "text": NO_REPLY}));
            self.parts.iter().cloned().chain(words).collect()
        } else if !is_blank(&self.text) {
            json!(self.text)
        } else if !self.has_calls() {
            json!(NO_REPLY)
        } else if is_self_hosted {
            // Chat templates treat content as a string.
            json!("")
        } else {
            Value::Null
        };
        let mut echo = json!({"role": "assistant", "content": content});
        for (name, value) in &self.fields {
            echo[name] = value.clone();
        }
        if self.has_calls() {
            echo["tool_calls"] = self.calls.iter().map(Call::echo).collect();
        }
        echo
    }
}

/// Adds a piece to the block that it continues, or starts a new one. A signature ends a block, and encrypted ones come whole.
fn join_block(blocks: &mut Vec<Value>, piece: &Value) {
    let is_continued = |last: &&mut Map<String, Value>| {
        ["type", "index"]
            .iter()
            .all(|&key| last.get(key) == piece.get(key))
            && GROWING.iter().any(|&key| last.contains_key(key))
            && !last.contains_key("data")
            && last
                .get("signature")
                .is_none_or(|signature| text_of(signature).is_empty())
    };
    let Some(last) = blocks
        .last_mut()
        .and_then(Value::as_object_mut)
        .filter(is_continued)
    else {
        return blocks.push(piece.clone());
    };
    for (key, value) in wire::fields_except(piece, &[]).filter(|(_, value)| !value.is_null()) {
        match (
            last.get_mut(key)
                .filter(|_| GROWING.contains(&key.as_str())),
            value,
        ) {
            (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
            (Some(Value::Array(inner)), Value::Array(more)) => {
                more.iter().for_each(|piece| join_block(inner, piece))
            }
            _ => drop(last.insert(key.clone(), value.clone())),
        }
    }
}
