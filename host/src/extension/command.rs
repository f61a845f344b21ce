//! Runs the operator's command for one call.

use super::Backing;
use crate::guest::shape::Shape;
use crate::guest::{Function, values};
use crate::jail::child::Job;
use crate::setup::Setup;
use anyhow::{Context, Result};
use serde_json::{Value, json};
use std::process::Command;
use std::time::Duration;

/// A shorter value is no key, and hiding it would garble the message.
const SHORTEST_SECRET: usize = 8;

/// The function's whole answer: a crash or an ill-typed value is its error.
pub fn answer(setup: &Setup, function: &Function, backing: &Backing, input: &Value) -> Value {
    run(setup, function, backing, input).unwrap_or_else(|error| {
        let secrets = setup.extension_env.values().filter(|value| value.len() >= SHORTEST_SECRET);
        let message = format!("{error:#}").replace(&format!("{}/", setup.settings.folder.display()), "");
        json!({"err": secrets.fold(message, |message, secret| message.replace(secret, "[hidden]"))})
    })
}

fn run(
    setup: &Setup,
    function: &Function,
    Backing { settings, .. }: &Backing,
    input: &Value,
) -> Result<Value> {
    let (folder, program) = (&setup.settings.folder, &settings.command[0]);
    let mut command = Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    command.args(&settings.command[1..]).current_dir(folder).env_clear().env("PATH", setup.tools.path());
    command.envs(setup.extension_env.iter().filter(|(name, _)| settings.env.contains(name)));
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
