//! The model's one tool.

use super::ToolCall;
use serde_json::{Value, json};

pub(crate) const NAME: &str = "run_program";
pub(crate) const DESCRIPTION: &str = "Compiles a Rust program against the draftbox SDK and runs it in a sandbox. \
    Returns what it printed, or the compiler's errors.";

pub(crate) fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {"source": {"type": "string", "description": "The whole program, with its `fn main`."}},
        "required": ["source"],
        "additionalProperties": false,
    })
}

/// `arguments` is null when the model's text was not JSON.
pub(crate) fn call(id: &str, name: &str, arguments: &Value) -> ToolCall {
    let source = match arguments["source"].as_str() {
        _ if name != NAME => Err(format!(
            "There is no tool named `{}`. The only tool is `{NAME}`: pass it a Rust program as `source`.",
            name.chars().take(80).collect::<String>()
        )),
        Some(source) if !source.trim().is_empty() => Ok(source.to_owned()),
        _ => Err(format!(
            "Nothing ran. The arguments of `{NAME}` must be a valid JSON object \
             whose `source` is a string that holds the whole program."
        )),
    };
    ToolCall {
        id: id.to_owned(),
        source,
    }
}

/// A call that a weak model wrote into its text, or that its server failed to parse.
#[derive(Debug, PartialEq)]
pub(crate) enum TextCall {
    Program(String),
    /// It looks like a call, but is not one that is safe to run.
    Attempt,
}

/// Only a text that is nothing but the call is run. Within prose, it may be quoted from the pull request.
pub(crate) fn call_in_text(text: &str) -> Option<TextCall> {
    let mut bare = text.trim();
    for (start, end) in [
        ("<tool_call>", "</tool_call>"),
        ("```json", "```"),
        ("```", "```"),
        ("[", "]"),
    ] {
        bare = bare
            .strip_prefix(start)
            .and_then(|rest| rest.strip_suffix(end))
            .unwrap_or(bare)
            .trim();
    }
    let call: Value = serde_json::from_str(bare).unwrap_or_default();
    let call = call
        .get("function")
        .filter(|inner| inner.is_object())
        .unwrap_or(&call);
    let arguments = match ["arguments", "parameters", "input"]
        .iter()
        .find_map(|name| call.get(name))
    {
        Some(Value::String(json)) => serde_json::from_str(json).unwrap_or_default(),
        Some(arguments) => arguments.clone(),
        None => call.clone(),
    };
    if let Some(source) = arguments["source"].as_str() {
        return Some(TextCall::Program(source.into()));
    }
    if text.contains(NAME) || text.contains("fn main(") {
        Some(TextCall::Attempt)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_in_text_runs_only_where_it_stands_alone() {
        let call = r#"{"name": "run_program", "arguments": {"source": "a"}}"#;
        for text in [
            call.to_owned(),
            format!("<tool_call>\n{call}\n</tool_call>"),
            format!("```json\n[{call}]\n```"),
            r#"{"type": "function", "function": {"name": "run_program", "arguments": "{\"source\": \"a\"}"}}"#.into(),
            r#"{"source": "a"}"#.into(),
        ] {
            assert_eq!(call_in_text(&text), Some(TextCall::Program("a".into())), "{text}");
        }
        for text in [
            &format!("The description says: {call}"),
            &call[1..],
            "```rust\nfn main() {}\n```",
        ] {
            assert_eq!(call_in_text(text), Some(TextCall::Attempt), "{text}");
        }
        assert_eq!(call_in_text("Done."), None);
    }
}
