//! The model's one tool.

use super::ToolCall;
use serde_json::{Value, json};

pub const NAME: &str = "run_program";
pub const DESCRIPTION: &str = "Compiles a Rust program against the draftbox SDK and runs it in a sandbox. \
    Returns what it printed, or the compiler's errors.";

pub fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {"source": {"type": "string", "description": "The whole program, with its `fn main`."}},
        "required": ["source"],
        "additionalProperties": false,
    })
}

/// `arguments` is null when the model's text was not JSON.
pub fn call(id: &str, name: &str, arguments: &Value) -> ToolCall {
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
    ToolCall { id: id.to_owned(), source }
}
