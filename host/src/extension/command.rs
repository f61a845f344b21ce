//! Runs the operator's command for one call.

use super::Backing;
use crate::guest::shape::Shape;
use crate::guest::{Function, values};
use crate::jail::child::Job;
use crate::setup::Setup;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::time::Duration;

/// The function's whole answer: a crash or an ill-typed value is its error.
pub fn answer(setup: &Setup, function: &Function, backing: &Backing, input: &Value) -> Value {
    run(setup, function, backing, input).unwrap_or_else(|error| {
        let message = format!("{error:#}").replace(&format!("{}/", setup.settings.folder.display()), "");
        json!({"err": setup.without_secrets(message)})
    })
}

fn run(
    setup: &Setup,
    function: &Function,
    Backing { settings, .. }: &Backing,
    input: &Value,
) -> Result<Value> {
    let mut command = setup.operators_command(&settings.command, &settings.env);
    let job = Job {
        command: &mut command,
        input: &(input.to_string() + "\n").into_bytes(),
        timeout: Duration::from_secs(settings.timeout_seconds.get().into()),
        max_output: (settings.output_kilobytes as usize) << 10,
    };
    let printed = job.run().and_then(|exit| exit.into_text()).context("its command failed")?;
    let Some(shape @ Shape::Result(Some(_), _)) = &function.result else { return Ok(json!({"ok": null})) };
    let value: Value = serde_json::from_str(&printed).context("its command printed no JSON")?;
    Ok(values::to_json(
        &values::from_json(shape, &json!({"ok": value}))
            .context("its command's answer has the wrong type")?,
    ))
}
