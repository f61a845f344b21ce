//! Checks that every protocol makes.

use super::FakeModel;
use crate::fake::http::Request;
use serde_json::Value;

pub type Checked<T = ()> = Result<T, String>;

pub fn require(holds: bool, violation: &str) -> Checked {
    if holds { Ok(()) } else { Err(violation.into()) }
}

pub fn check_key(request: &Request, provider: &str) -> Checked {
    let bearer = request
        .header("authorization")
        .map(|value| value.strip_prefix("Bearer ").unwrap_or(""));
    let named = request.header("x-api-key");
    require(
        named.is_none() || provider == "anthropic",
        "only Anthropic takes x-api-key",
    )?;
    require(
        provider != "anthropic" || bearer.is_none(),
        "Anthropic takes its key in x-api-key alone",
    )?;
    let given: Vec<_> = bearer.into_iter().chain(named).collect();
    match FakeModel::key(provider) {
        Some(key) => require(
            !given.is_empty() && given.iter().all(|given| *given == key),
            "wrong or missing key",
        ),
        None => require(given.is_empty(), "a key was sent to the local server"),
    }
}

pub fn parse_body(request: &Request) -> Checked<Value> {
    require(request.method == "POST", "the method must be POST")?;
    let is_json = request
        .header("content-type")
        .is_some_and(|kind| kind.starts_with("application/json"));
    require(is_json, "the content type must be JSON")?;
    let body: Value = serde_json::from_slice(&request.body).map_err(|error| error.to_string())?;
    text(&body["model"], "model")?;
    require(body["stream"] == true, "long requests must stream")?;
    require(
        body["tool_choice"].is_null(),
        "a forced tool_choice is not supported",
    )?;
    let cache_marks = count_key(&body, "cache_control");
    require(cache_marks <= 4, "at most 4 cache breakpoints are allowed")?;
    Ok(body)
}

fn count_key(value: &Value, name: &str) -> usize {
    match value {
        Value::Array(items) => items.iter().map(|item| count_key(item, name)).sum(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| usize::from(key == name) + count_key(value, name))
            .sum(),
        _ => 0,
    }
}

/// This is what refuses `temperature`, `top_p`, `top_k` and `budget_tokens`.
pub fn only_fields(object: &Value, allowed: &[&str]) -> Checked {
    let fields = object
        .as_object()
        .ok_or(format!("{object} is not an object"))?;
    match fields.keys().find(|key| !allowed.contains(&key.as_str())) {
        Some(key) => Err(format!("{key}: not permitted here")),
        None => Ok(()),
    }
}

pub fn text(value: &Value, what: &str) -> Checked<String> {
    let text = value.as_str().filter(|text| !text.trim().is_empty());
    text.map(String::from)
        .ok_or(format!("{what} must be text, and not empty"))
}

pub fn list<'a>(value: &'a Value, what: &str) -> Checked<&'a [Value]> {
    let items = value.as_array().filter(|items| !items.is_empty());
    items
        .map(Vec::as_slice)
        .ok_or(format!("{what} must be a list, and not empty"))
}

/// A string, or a list of text parts of the given type.
pub fn content(value: &Value, part_type: &str) -> Checked<String> {
    if value.is_string() {
        return text(value, "content");
    }
    let part = |part: &Value| {
        only_fields(
            part,
            &[
                "type",
                "text",
                if part_type == "text" {
                    "cache_control"
                } else {
                    "prompt_cache_breakpoint"
                },
            ],
        )?;
        require(
            part["type"] == part_type,
            "a content part has the wrong type",
        )?;
        text(&part["text"], "a content part")
    };
    Ok(list(value, "content")?
        .iter()
        .map(part)
        .collect::<Checked<Vec<_>>>()?
        .join("\n\n"))
}

pub fn effort(value: &Value) -> Checked<Option<String>> {
    let known = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];
    require(
        value.is_null() || known.iter().any(|effort| value == effort),
        "unknown effort",
    )?;
    Ok(value.as_str().map(String::from))
}

pub fn the_tool(body: &Value) -> Checked<&Value> {
    match list(&body["tools"], "tools")? {
        [tool] => Ok(tool),
        _ => Err("there must be exactly one tool".into()),
    }
}

pub fn check_tool(name: &Value, schema: &Value) -> Checked {
    require(name == "run_program", "the tool must be run_program")?;
    only_fields(
        schema,
        &["type", "properties", "required", "additionalProperties"],
    )?;
    only_fields(&schema["properties"], &["source"])?;
    let source = &schema["properties"]["source"];
    only_fields(source, &["type", "description"])?;
    let takes_source = schema["type"] == "object"
        && source["type"] == "string"
        && schema["required"] == Value::from(["source"]);
    require(
        takes_source,
        "the tool must take one required string, source",
    )
}
