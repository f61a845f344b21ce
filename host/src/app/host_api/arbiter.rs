//! Asks the operator's command what to do with a gated call.

use super::extensions::command::in_brief;
use crate::adapters::jail::OperatorCommands;
use crate::adapters::jail::child::Job;
use crate::app::meter::Meter;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::policy::gate::{Arbiter, Decision, GateRequest};
use crate::util::text;
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

const FORMAT: u32 = 1;
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_REASON_CHARACTERS: usize = 1000;

/// What an arbiter is told of the review, and what starts and stops its command.
pub(crate) struct ArbiterView<'a> {
    pub run: &'a str,
    pub pr: &'a PullRequest,
    pub commands: &'a OperatorCommands,
    pub meter: &'a Meter,
}

pub(crate) struct Ruling {
    /// None where a person must decide.
    pub decision: Option<Decision>,
    pub reason: String,
}

#[derive(Deserialize)]
struct Reply {
    answer: String,
    reason: String,
}

pub(crate) fn consult(arbiter: &Arbiter, request: &GateRequest, view: &ArbiterView) -> Ruling {
    let (decision, reason) = match view.meter.while_waiting(|| run(arbiter, request, view)) {
        Ok(Reply { answer, reason }) => match answer.as_str() {
            "allow" => (Some(Decision::AllowedByArbiter), reason),
            "deny" => (Some(Decision::DeniedByArbiter), reason),
            "escalate" => (None, reason),
            _ => (
                Some(Decision::ArbiterFailed),
                format!("its answer {answer:?} is not allow, deny or escalate"),
            ),
        },
        Err(_) if view.meter.stop().is_some() => {
            (Some(Decision::Interrupted), "it was stopped".into())
        }
        Err(error) => (Some(Decision::ArbiterFailed), format!("{error:#}")),
    };
    let reason = text::one_line(&view.commands.without_secrets(reason));
    Ruling {
        decision,
        reason: text::printable(&text::shorten(&reason, MAX_REASON_CHARACTERS)),
    }
}

fn run(arbiter: &Arbiter, request: &GateRequest, view: &ArbiterView) -> Result<Reply> {
    let pr = view.pr;
    let question = &request.question;
    let files: Vec<_> = pr
        .files
        .iter()
        .flat_map(|file| file.previous_path.iter().chain([&file.path]))
        .collect();
    let details: Vec<_> = question
        .details
        .iter()
        .map(|(heading, text)| json!({"heading": heading, "text": text}))
        .collect();
    let input = json!({
        "format": FORMAT, "id": format!("{}/{}", view.run, request.id), "function": question.function,
        "arguments": question.arguments, "details": details, "pr": in_brief(pr), "files": files,
    });
    let input = input.to_string();
    let mut command = view.commands.command(&arbiter.command, &arbiter.env);
    let job = Job {
        input: input.as_bytes(),
        max_output: MAX_OUTPUT_BYTES,
        ..Job::new(&mut command, arbiter.timeout)
    };
    let output = job
        .run_watched(&mut |_, _| view.meter.stop().map(|stop| stop.to_string()))?
        .into_text()?;
    let object: serde_json::Map<_, _> =
        serde_json::from_str(&output).context("it printed no single JSON object")?;
    serde_json::from_value(object.into()).context("it must print an `answer` and a `reason`")
}
