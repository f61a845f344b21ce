//! OpenRouter's and a local server's side of Chat Completions.

use super::history::{Echo, Entry, History};
use super::rules::{self, Checked, list, only_fields, require, text};
use super::turn::{End, Plan, REFUSAL, THOUGHT, pieces};
use super::{CACHE_READ, CACHE_WRITE, OUTPUT, TOKENS_PER_TURN, Wire};
use crate::fake::http::{Request, Response};
use serde_json::{Value, json};

#[derive(PartialEq)]
pub enum Chat {
    OpenRouter,
    Local,
}

impl Chat {
    fn content(&self, message: &Value) -> Checked<String> {
        require(
            *self == Self::OpenRouter || message["content"].is_string(),
            "this template takes only strings",
        )?;
        rules::content(&message["content"], "text")
    }

    fn entry(&self, message: &Value) -> Checked<Entry> {
        match message["role"].as_str() {
            Some("user") => Ok(Entry::User(self.content(message)?)),
            Some("tool") => Ok(Entry::Result {
                id: text(&message["tool_call_id"], "tool_call_id")?,
                text: self.content(message)?,
            }),
            Some("assistant") => {
                let mut call_ids = Vec::new();
                if message["tool_calls"].is_null() {
                    self.content(message)?;
                } else {
                    for call in list(&message["tool_calls"], "tool_calls")? {
                        let arguments = text(&call["function"]["arguments"], "arguments")?;
                        require(
                            is_object(&arguments),
                            "a call's arguments must be a JSON object",
                        )?;
                        call_ids.push(text(&call["id"], "a call's id")?);
                    }
                }
                Ok(Entry::Assistant {
                    parts: vec![message.clone()],
                    call_ids,
                })
            }
            _ => Err("unknown role".into()),
        }
    }

    /// The reasoning's deltas, and the field and value that they add up to.
    fn reasoning(&self, serial: usize) -> (Vec<Value>, &'static str, Value) {
        let thoughts = pieces(THOUGHT).into_iter();
        if *self == Self::Local {
            let deltas = thoughts
                .map(|piece| json!({"reasoning_content": piece}))
                .collect();
            return (deltas, "reasoning_content", THOUGHT.into());
        }
        let detail = |text: &str, signature: &str| json!({"type": "reasoning.text", "text": text, "signature": signature, "format": "anthropic-claude-v1", "index": 0});
        let signature = format!("signed-{serial}");
        let sealed =
            json!({"type": "reasoning.encrypted", "data": format!("sealed-{serial}"), "index": 1});
        let mut deltas: Vec<_> = thoughts
            .map(|piece| json!({"reasoning": piece, "reasoning_details": [detail(&piece, "")]}))
            .collect();
        deltas.push(json!({"reasoning_details": [detail("", &signature)]}));
        deltas.push(json!({"reasoning_details": [sealed]}));
        (
            deltas,
            "reasoning_details",
            json!([detail(THOUGHT, &signature), sealed]),
        )
    }
}

impl Wire for Chat {
    fn read(&self, _: &Request, body: &Value) -> Checked<History> {
        let (own_fields, effort): (&[&str], _) = match self {
            Self::OpenRouter => (
                &["reasoning", "cache_control", "max_tokens"],
                &body["reasoning"]["effort"],
            ),
            Self::Local => (&["reasoning_effort"], &body["reasoning_effort"]),
        };
        only_fields(
            body,
            &[
                &["model", "stream", "stream_options", "messages", "tools"],
                own_fields,
            ]
            .concat(),
        )?;
        require(
            *self == Self::Local || body["max_tokens"].is_u64(),
            "without max_tokens, all credit is held back",
        )?;
        require(
            body["stream_options"]["include_usage"] == true,
            "usage must be asked for",
        )?;
        let tool = rules::the_tool(body)?;
        only_fields(tool, &["type", "function"])?;
        require(tool["type"] == "function", "the tool must be a function")?;
        rules::check_tool(&tool["function"]["name"], &tool["function"]["parameters"])?;
        let messages = list(&body["messages"], "messages")?;
        require(
            messages[0]["role"] == "system",
            "the system message must come first",
        )?;
        Ok(History {
            effort: rules::effort(effort)?,
            system: self.content(&messages[0])?,
            tool: tool.clone(),
            entries: messages[1..]
                .iter()
                .map(|message| self.entry(message))
                .collect::<Checked<_>>()?,
        })
    }

    fn stream(&self, plan: &Plan) -> (Vec<String>, Echo) {
        let (mut deltas, field, reasoning) = self.reasoning(plan.serial);
        deltas.insert(0, json!({"role": "assistant", "content": ""}));
        deltas.extend(
            pieces(&plan.text)
                .iter()
                .map(|piece| json!({"content": piece})),
        );
        let mut whole = json!({"role": "assistant", "content": plan.text, field: reasoning});
        // Servers add fields of their own, and want them back.
        deltas.push(json!({"vendor_state": {"turn": plan.serial}}));
        whole["vendor_state"] = json!({"turn": plan.serial});
        if plan.text.trim().is_empty() {
            whole["content"] = if *self == Self::Local {
                "".into()
            } else {
                Value::Null
            };
        }
        let mut calls = Vec::new();
        for (index, call) in plan.calls.iter().enumerate() {
            let spelled = |arguments: &str| {
                json!({
                    "id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments},
                    "extra_content": {"google": {"thought_signature": format!("signed-{}", call.id)}},
                })
            };
            let rest = pieces(&call.arguments)
                .into_iter()
                .map(|piece| json!({"function": {"arguments": piece}}));
            for mut piece in std::iter::once(spelled("")).chain(rest) {
                piece["index"] = index.into();
                deltas.push(json!({"tool_calls": [piece]}));
            }
            calls.push(spelled(if is_object(&call.arguments) {
                &call.arguments
            } else {
                "{}"
            }));
        }
        if !calls.is_empty() {
            whole["tool_calls"] = calls.into();
        }
        let reason = match plan.end {
            End::Finished if plan.calls.is_empty() => "stop",
            End::Finished => "tool_calls",
            End::CutOff => "length",
            End::Refused => {
                deltas.extend(
                    pieces(REFUSAL)
                        .iter()
                        .map(|piece| json!({"refusal": piece})),
                );
                "content_filter"
            }
        };
        let usage = json!({
            "prompt_tokens": TOKENS_PER_TURN - OUTPUT, "completion_tokens": OUTPUT, "total_tokens": TOKENS_PER_TURN,
            "prompt_tokens_details": {"cached_tokens": CACHE_READ, "cache_write_tokens": CACHE_WRITE},
        });
        let chunk = |choices: Value, usage: &Value| {
            let chunk = json!({
                "id": format!("gen-{}", plan.serial), "object": "chat.completion.chunk", "created": 1,
                "model": plan.model, "choices": choices, "usage": usage,
            });
            format!("data: {chunk}\n\n")
        };
        let choice = |delta: &Value, reason: Option<&str>| {
            chunk(
                json!([{"index": 0, "delta": delta, "finish_reason": reason}]),
                &Value::Null,
            )
        };
        let mut events = vec![": PROCESSING\n\n".to_owned()];
        events.extend(deltas.iter().map(|delta| choice(delta, None)));
        events.extend([
            choice(&json!({}), Some(reason)),
            chunk(json!([]), &usage),
            "data: [DONE]\n\n".into(),
        ]);
        let echo = if plan.comes_back_whole() {
            Echo::Exact(vec![whole])
        } else {
            Echo::Reworded(whole)
        };
        (events, echo)
    }

    fn error(&self, status: u16, message: &str) -> Value {
        json!({"error": {"code": status, "message": message}})
    }

    fn overload_event(&self) -> String {
        format!("data: {}\n\n", self.error(503, "Overloaded"))
    }

    fn spend_cap(&self) -> Response {
        Response::json(402, &self.error(402, "Insufficient credits"))
    }
}

fn is_object(arguments: &str) -> bool {
    serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments.is_object())
}
