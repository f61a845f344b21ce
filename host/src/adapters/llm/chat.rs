//! Chat Completions, as OpenRouter and local servers speak it. A raw turn is the assistant's message.

use super::failure::{Cause, Failure};
use super::wire::{self, NO_REPLY, Step, TurnReader, is_blank, items_of, never_blank, text_of};
use super::{BuiltIn, Conversation, Ending, Message, ModelChoice, Provider, Turn, tool};
use crate::domain::usage::Usage;
use anyhow::Result;
use serde_json::{Map, Value, json};
use std::collections::HashSet;

const TYPICAL_BYTES_PER_TOKEN: u64 = 4;
/// Without a limit, OpenRouter holds back credit for the model's longest answer.
const OPENROUTER_OUTPUT_TOKENS: u32 = 32_000;
const MAX_CALLS: usize = 1000;

pub fn request(choice: &ModelChoice, conversation: &Conversation) -> Value {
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
        let has_arguments = function["arguments"].is_object() || !is_blank(text_of(&function["arguments"]));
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
        for (own, given) in [(&mut self.id, &piece["id"]), (&mut self.name, &piece["function"]["name"])] {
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
}

#[derive(Default)]
pub struct Reader {
    is_lenient: bool,
    position: usize,
    prompt_bytes: u64,
    text: String,
    refusal: String,
    /// Plain-text reasoning, under the name that the server used.
    reasoning: Map<String, Value>,
    unknown: Map<String, Value>,
    reasoning_details: Vec<Map<String, Value>>,
    calls: Vec<Call>,
    finish_reason: Option<String>,
    usage: Usage,
    done: bool,
}

impl Reader {
    pub fn new(provider: &Provider, conversation: &Conversation) -> Self {
        Self {
            is_lenient: provider.may_be_self_hosted(),
            position: conversation.messages.len(),
            prompt_bytes: conversation.size() as u64,
            ..Self::default()
        }
    }

    fn add_call_piece(&mut self, piece: &Value) -> Result<(), Failure> {
        let index = piece["index"].as_u64();
        let count = self.calls.len();
        match self.calls.iter_mut().rfind(|call| index.is_none() || call.index == index) {
            Some(call) if !call.ends_before(piece) => call.extend(piece),
            _ if count == MAX_CALLS => {
                return Err(Failure::fatal(Cause::Other, format!("one turn made over {MAX_CALLS} calls")));
            }
            _ => {
                let mut call = Call { index, ..Call::default() };
                call.extend(piece);
                self.calls.push(call);
            }
        }
        Ok(())
    }

    /// Text and summaries come in pieces, with the signature last. Encrypted blocks come whole.
    fn add_reasoning_piece(&mut self, piece: &Map<String, Value>) {
        let is_continued = |last: &&mut Map<String, Value>| {
            ["type", "index"].iter().all(|&key| last.get(key) == piece.get(key))
                && !last.contains_key("data")
                && last.get("signature").is_none_or(|signature| text_of(signature).is_empty())
        };
        let Some(last) = self.reasoning_details.last_mut().filter(is_continued) else {
            return self.reasoning_details.push(piece.clone());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !value.is_null()) {
            match key.as_str() {
                "text" | "summary" => wire::append(last, key, text_of(value)),
                _ => drop(last.insert(key.clone(), value.clone())),
            }
        }
    }

    fn ending(&self) -> Result<Ending, Failure> {
        // Local servers may leave out either sign of the end.
        let signs = [self.done, self.finish_reason.is_some()];
        if signs == [false, false] || (signs != [true, true] && !self.is_lenient) {
            return Err(Failure::unfinished_stream());
        }
        Ok(match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => Ending::Refused(self.refusal.clone()),
            Some(reason) if reason == "refusal" || reason.starts_with("content_filter") => {
                Ending::Refused(reason.into())
            }
            Some(reason @ ("length" | "max_tokens" | "model_length")) => Ending::CutOff(reason.into()),
            Some(reason)
                if ["error", "abort", "insufficient_system_resource", "MALFORMED_FUNCTION_CALL"]
                    .iter()
                    .any(|sign| reason.contains(sign)) =>
            {
                return Err(Failure::transient(format!("the server ended the turn with `{reason}`")));
            }
            _ => Ending::Finished,
        })
    }

    /// Estimated when the server gives none, so that token budgets still end a run.
    fn usage(&self) -> Usage {
        if self.usage.total() > 0 {
            return self.usage;
        }
        let written = self.text.len()
            + self.reasoning.values().map(|text| text_of(text).len()).sum::<usize>()
            + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let tokens = |bytes: u64| bytes.div_ceil(TYPICAL_BYTES_PER_TOKEN);
        Usage { input: tokens(self.prompt_bytes), output: tokens(written as u64), ..Usage::default() }
    }
}

impl TurnReader for Reader {
    fn read(&mut self, data: &str) -> Result<Step, Failure> {
        if data.trim() == "[DONE]" {
            self.done = true;
            return Ok(Step::Last);
        }
        let event = wire::parse_event(data)?;
        let (choice, usage) = (&event["choices"][0], &event["usage"]);
        if !choice["error"].is_null() {
            return Err(Failure::in_stream(choice));
        }
        if usage.is_object() {
            self.usage = wire::split_usage(
                &usage["prompt_tokens"],
                &usage["prompt_tokens_details"],
                &usage["completion_tokens"],
            );
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        let delta = &choice["delta"];
        self.text.push_str(text_of(&delta["content"]));
        self.refusal.push_str(text_of(&delta["refusal"]));
        for name in ["reasoning", "reasoning_content"] {
            if self.is_lenient && !text_of(&delta[name]).is_empty() {
                wire::append(&mut self.reasoning, name, text_of(&delta[name]));
            }
        }
        let known = [
            "role",
            "content",
            "refusal",
            "reasoning",
            "reasoning_content",
            "reasoning_details",
            "tool_calls",
        ];
        for (name, piece) in wire::fields_except(delta, &known) {
            wire::merge_unknown(&mut self.unknown, name, piece);
        }
        for piece in items_of(&delta["reasoning_details"]).iter().filter_map(Value::as_object) {
            self.add_reasoning_piece(piece);
        }
        for piece in items_of(&delta["tool_calls"]) {
            self.add_call_piece(piece)?;
        }
        let mut fields = delta.as_object().into_iter().flatten().filter(|(name, _)| *name != "role");
        let produced = fields.any(|(_, value)| !text_of(value).is_empty() || !items_of(value).is_empty());
        Ok(if produced { Step::Progress } else { Step::KeepAlive })
    }

    fn finish(self: Box<Self>) -> Result<Turn, Failure> {
        let ending = self.ending()?;

        let usage = self.usage();
        let mut raw = json!({"role": "assistant", "content": self.text});
        let (mut calls, mut echoes, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
        // An unfinished turn keeps only its words: a call would need a result, and reasoning a signature.
        if ending == Ending::Finished {
            for (number, mut call) in self.calls.into_iter().enumerate() {
                if call.id.is_empty() || !ids.insert(call.id.clone()) {
                    // Nine letters and digits, as Mistral's templates demand.
                    call.id = format!("c{:05}{number:03}", self.position);
                }
                let arguments: Value = serde_json::from_str(&call.arguments).unwrap_or_default();
                calls.push(tool::call(&call.id, &call.name, &arguments));
                // Servers parse the history's arguments, and fail on any that are not an object.
                let arguments = if arguments.is_object() { &call.arguments } else { "{}" };
                let function = json!({"name": call.name, "arguments": arguments});
                let mut echo = call.unknown;
                for (name, value) in
                    [("id", json!(call.id)), ("type", json!("function")), ("function", function)]
                {
                    wire::merge_unknown(&mut echo, name, &value);
                }
                echoes.push(Value::Object(echo));
            }
            for (name, value) in self.unknown {
                raw[name] = value;
            }
            if !self.reasoning_details.is_empty() {
                raw["reasoning_details"] = json!(self.reasoning_details);
            }
        }
        // Plain reasoning has no signature, and DeepSeek wants it back in every turn.
        for (name, text) in self.reasoning {
            raw[name] = text;
        }
        if is_blank(&self.text) {
            raw["content"] = match (echoes.is_empty(), self.is_lenient) {
                (true, _) => NO_REPLY.into(),
                // Chat templates treat content as a string.
                (false, true) => "".into(),
                (false, false) => Value::Null,
            };
        }
        if !echoes.is_empty() {
            raw["tool_calls"] = echoes.into();
        }
        Ok(Turn { raw, text: self.text, calls, ending, usage })
    }
}
