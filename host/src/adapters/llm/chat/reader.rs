//! Reads the chunks of one turn: the message's pieces, why it ended, and its tokens.

use super::message::AssistantMessage;
use crate::adapters::llm::failure::Failure;
use crate::adapters::llm::unread::{self, Understood};
use crate::adapters::llm::wire::{self, Step, TurnReader, items_of, text_of};
use crate::adapters::llm::{Conversation, Ending, Provider, Turn};
use crate::domain::run::usage::Usage;
use serde_json::{Value, json};

const TYPICAL_BYTES_PER_TOKEN: u64 = 4;
const END_OF_STREAM: &str = "[DONE]";

// Finish reasons, in lower case. Gateways pass on those of the provider behind them.
const FINISHED: [&str; 6] = [
    "stop",
    "eos",
    "eos_token",
    "end_turn",
    "stop_sequence",
    "complete",
];
const CALLING: [&str; 4] = ["tool_calls", "tool_call", "tool_use", "function_call"];
const CUT_OFF: [&str; 4] = [
    "length",
    "max_tokens",
    "model_length",
    "model_context_window_exceeded",
];
#[rustfmt::skip]
const REFUSED: [&str; 9] = [
    "refusal", "safety", "recitation", "blocklist", "prohibited_content", "spii", "sensitive", "guardrail_intervened", "error_toxic",
];
/// A reason that holds one of these says that the server failed.
const FAILURE_SIGNS: [&str; 5] = [
    "error",
    "abort",
    "insufficient_system_resource",
    "malformed_",
    "unexpected_tool_call",
];

#[derive(Default)]
pub(crate) struct Reader {
    is_lenient: bool,
    position: usize,
    prompt_bytes: u64,
    /// From each `delta`.
    streamed: AssistantMessage,
    /// From each `message`, which some servers send in place of a `delta` or beside it.
    whole: AssistantMessage,
    finish_reason: Option<String>,
    usage: Usage,
    done: bool,
}

impl Reader {
    pub(crate) fn new(provider: &Provider, conversation: &Conversation) -> Self {
        Self {
            is_lenient: provider.may_be_self_hosted(),
            position: conversation.messages.len(),
            prompt_bytes: conversation.size() as u64,
            ..Self::default()
        }
    }

    fn read_choice(&mut self, choice: &Value) -> Result<(), Failure> {
        if !choice["error"].is_null() {
            return Err(Failure::in_stream(choice));
        }
        self.count(&choice["usage"]);
        // OpenRouter's own reason may be `stop` where that of the provider behind it is a failure.
        let native =
            Some(&choice["native_finish_reason"]).filter(|reason| is_a_failure(text_of(reason)));
        match native.unwrap_or(&choice["finish_reason"]) {
            Value::Null => {}
            Value::String(reason) if reason.is_empty() => {}
            Value::String(reason) => self.finish_reason = Some(reason.clone()),
            other => self.finish_reason = Some(other.to_string()),
        }

        if !choice["delta"].is_null() {
            self.streamed.add(&choice["delta"])?;
        } else if choice["message"].is_null() {
            self.streamed.add(&json!({"content": choice["text"]}))?;
        }
        if !choice["message"].is_null() {
            let mut latest = AssistantMessage::default();
            latest.add(&choice["message"])?;
            if latest.repeats(&self.whole) {
                latest.complete_with(std::mem::take(&mut self.whole));
                self.whole = latest;
            } else {
                self.whole.add(&choice["message"])?;
            }
        }
        let has_a_message = ["delta", "message", "text"]
            .iter()
            .any(|name| !choice[name].is_null());
        let known = [
            "delta",
            "message",
            "text",
            "index",
            "finish_reason",
            "native_finish_reason",
            "usage",
            "logprobs",
        ];
        for (name, value) in
            wire::fields_except(choice, &known).filter(|(_, value)| !value.is_null())
        {
            let is_a_filters_report = name.starts_with("content_filter");
            if unread::holds_a_call(value) || (!has_a_message && !is_a_filters_report) {
                self.streamed
                    .unread
                    .note(unread::named("a choice with the field", name), value);
            }
        }
        Ok(())
    }

    fn count(&mut self, usage: &Value) {
        if !usage.is_object() {
            return;
        }
        let tokens = |name: &str| usage[name].as_u64().unwrap_or(0);
        // Gemini and xAI count reasoning only in the total.
        let output = tokens("completion_tokens")
            .max(tokens("total_tokens").saturating_sub(tokens("prompt_tokens")));
        let details = match &usage["prompt_tokens_details"] {
            Value::Null => {
                &json!({"cached_tokens": tokens("prompt_cache_hit_tokens").max(tokens("cached_tokens"))})
            }
            details => details,
        };
        self.usage = wire::split_usage(&usage["prompt_tokens"], details, &output.into());
    }

    fn ending(&self, message: &AssistantMessage) -> Result<Ending, Failure> {
        // Local servers may leave out either sign of the end.
        let signs = [self.done, self.finish_reason.is_some()];
        if signs == [false, false] || (signs != [true, true] && !self.is_lenient) {
            return Err(Failure::unfinished_stream());
        }
        let reason = self.finish_reason.as_deref().unwrap_or("stop");
        let lower = reason.to_lowercase();
        let is_among = |known: &[&str]| known.contains(&lower.as_str());
        let stated = if !message.refusal.is_empty() {
            Ending::Refused(message.refusal.clone())
        } else if is_among(&REFUSED) || lower.starts_with("content_filter") {
            Ending::Refused(reason.into())
        } else if is_among(&CUT_OFF) {
            Ending::CutOff(reason.into())
        } else if is_a_failure(reason) {
            return Err(Failure::transient(format!(
                "the server ended the turn with `{reason}`"
            )));
        } else if is_among(&FINISHED) || is_among(&CALLING) {
            Ending::Finished
        } else {
            Ending::Unreadable(unread::named("the finish reason", reason))
        };
        let understood = Understood {
            text: &message.text,
            has_calls: message.has_calls(),
            announces_calls: is_among(&CALLING),
        };
        Ok(message.unread.ending(stated, understood))
    }

    /// Estimated when the server gives none, so that token budgets still end a run.
    fn usage(&self, message: &AssistantMessage) -> Usage {
        if self.usage.total() > 0 {
            return self.usage;
        }
        let tokens = |bytes: u64| bytes.div_ceil(TYPICAL_BYTES_PER_TOKEN);
        Usage {
            input: tokens(self.prompt_bytes),
            output: tokens(message.written_bytes() as u64),
            ..Usage::default()
        }
    }
}

fn is_a_failure(finish_reason: &str) -> bool {
    FAILURE_SIGNS
        .iter()
        .any(|sign| finish_reason.to_lowercase().contains(sign))
}

/// Whether a choice holds anything that the model wrote.
fn has_output(choice: &Value) -> bool {
    let mut fields = ["delta", "message"]
        .iter()
        .flat_map(|name| wire::fields_except(&choice[name], &["role"]));
    !text_of(&choice["text"]).is_empty()
        || fields.any(|(name, value)| {
            !text_of(value).is_empty()
                || !items_of(value).is_empty()
                || (name == "function_call" && value.is_object())
        })
}

impl TurnReader for Reader {
    fn read(&mut self, data: &str) -> Result<Step, Failure> {
        if data.trim() == END_OF_STREAM {
            self.done = true;
            return Ok(Step::Last);
        }
        let event = wire::parse_event(data)?;
        // Groq has a place of its own for these two.
        if !event["x_groq"]["error"].is_null() {
            return Err(Failure::in_stream(&event["x_groq"]));
        }
        self.count(&event["x_groq"]["usage"]);
        self.count(&event["usage"]);
        let is_known = event["choices"].is_array()
            || event["usage"].is_object()
            || event["object"] == "chat.completion.chunk";
        if !is_known && !wire::is_keep_alive(&event) {
            self.streamed
                .unread
                .note(unread::typed("an event", &event), &event);
        }
        for (name, value) in wire::fields_except(&event, &["choices"])
            .filter(|(_, value)| unread::holds_a_call(value))
        {
            self.streamed
                .unread
                .note(unread::named("an event with the field", name), value);
        }
        for warning in items_of(&event["warnings"]) {
            let message = warning.as_str().unwrap_or(text_of(&warning["message"]));
            self.streamed
                .unread
                .note(unread::named("the warning", message), warning);
        }
        // One choice is asked for. A gateway may still split the turn's text and its calls over several.
        let choices = items_of(&event["choices"]);
        choices
            .iter()
            .try_for_each(|choice| self.read_choice(choice))?;
        Ok(if choices.iter().any(has_output) {
            Step::Progress
        } else {
            Step::KeepAlive
        })
    }

    fn events_of_document(&self, document: Value) -> Option<Vec<String>> {
        document["choices"]
            .is_array()
            .then(|| vec![document.to_string(), END_OF_STREAM.into()])
    }

    fn finish(mut self: Box<Self>) -> Result<Turn, Failure> {
        let mut message = std::mem::take(&mut self.streamed);
        message.complete_with(std::mem::take(&mut self.whole));
        message.close();
        if !self.is_lenient {
            message.drop_copy_of_reasoning();
        }
        let ending = self.ending(&message)?;
        let usage = self.usage(&message);
        if ending != Ending::Finished {
            message.cut_short();
        }
        let calls = message.calls(self.position);
        let raw = message.echo(self.is_lenient);
        Ok(Turn {
            raw,
            text: message.text,
            calls,
            ending,
            usage,
            unread: message.unread.into_parts(),
        })
    }
}
