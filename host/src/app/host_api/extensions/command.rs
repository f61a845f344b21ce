//! Runs the operator's command for one call.

use crate::adapters::jail::OperatorCommands;
use crate::adapters::jail::child::Job;
use crate::adapters::wasm::wit_type::WitType;
use crate::adapters::wasm::{Function, values};
use crate::config::FunctionSettings;
use crate::domain::change::pull_request::PullRequest;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::time::Duration;

/// The function's whole answer: a crash or an ill-typed value is its error.
pub(crate) fn answer(
    commands: &OperatorCommands,
    function: &Function,
    settings: &FunctionSettings,
    input: &Value,
) -> Value {
    run(commands, function, settings, input).unwrap_or_else(|error| {
        let message = format!("{error:#}").replace(&format!("{}/", commands.folder.display()), "");
        json!({"err": commands.without_secrets(message)})
    })
}

fn run(
    commands: &OperatorCommands,
    function: &Function,
    settings: &FunctionSettings,
    input: &Value,
) -> Result<Value> {
    let mut command = commands.command(&settings.command, &settings.env);
    let job = Job {
        command: &mut command,
        input: &(input.to_string() + "\n").into_bytes(),
        timeout: Duration::from_secs(settings.timeout_seconds.get().into()),
        max_output: (settings.output_kilobytes as usize) << 10,
    };
    let printed = job
        .run()
        .and_then(|exit| exit.into_text())
        .context("its command failed")?;
    let Some(wit_type @ WitType::Result(Some(_), _)) = &function.result else {
        return Ok(json!({"ok": null}));
    };
    let value: Value = serde_json::from_str(&printed).context("its command printed no JSON")?;
    Ok(values::to_json(
        &values::from_json(wit_type, &json!({"ok": value}))
            .context("its command's answer has the wrong type")?,
    ))
}

/// The pull request as an operator's command is told of it.
pub(crate) fn in_brief(pr: &PullRequest) -> Value {
    json!({
        "repository": pr.repository, "number": pr.number, "title": pr.title, "author": pr.author,
        "state": pr.state, "labels": pr.labels, "base-branch": pr.base_branch, "base-sha": pr.base_sha,
        "head-branch": pr.head_branch, "head-sha": pr.head_sha, "from-fork": pr.from_fork,
    })
}
