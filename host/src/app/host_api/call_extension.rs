//! A call to one of the operator's functions.

use super::HostApi;
use super::extensions::{command, search};
use super::gates::Admission;
use crate::adapters::wasm::Function;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::findings::draft::Draft;
use crate::domain::findings::inert;
use crate::domain::policy::gate::Arbiter;
use crate::domain::policy::gate::GateRequest;
use crate::util::text;
use anyhow::Result;
use serde_json::{Value, json};

/// More could not be read at a gate.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

pub fn answer(api: &mut HostApi, function: &Function, arguments: Value) -> Result<Value> {
    let (backends, id) = (api.backends, api.next_call_id());
    let extension = &backends.extensions.functions[&function.id()];
    let refused = |reason: &str| Ok(json!({"err": reason}));
    if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
        return refused(&format!(
            "its arguments are over the limit of {MAX_ARGUMENT_BYTES} bytes"
        ));
    }

    // The operator is shown all that the command would get.
    let is_built_in = extension.settings.command.is_empty();
    let mut details = Vec::new();
    let mut draft = Value::Null;
    if !is_built_in {
        details.push((
            "Command".into(),
            format!("{:?}", extension.settings.command),
        ));
        draft = json!(api.draft.as_ref().map(made_inert));
    }
    if extension.settings.publishes {
        draft["review"] = match review_to_publish(api, &id) {
            Ok(review) => review,
            Err(reason) => return refused(reason),
        };
        details.push(("The review that it gets".into(), shown(&draft["review"])));
    } else if !draft.is_null() {
        details.push((
            "The saved draft, which it also gets".into(),
            text::printable_json(&format!("{draft:#}")),
        ));
    }

    let (policy, remedy) = extension.gate_for(&arguments);
    let request = GateRequest {
        id,
        question: api
            .backends
            .question(&function.id(), arguments.clone(), details),
        policy,
        remedy,
        is_approved: false,
        arbiter: Arbiter::from_settings(
            &extension.settings.arbiter,
            &extension.settings.arbiter_env,
            extension.settings.arbiter_seconds,
        ),
        max_calls: extension.max_calls,
        has_side_effects: extension.settings.side_effects,
    };
    let mut call = match backends.enter_gate(&request)? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return Ok(answer),
        Admission::Refused(reason) => return refused(&reason),
    };

    let answer = backends.meter.while_waiting(|| {
        if is_built_in {
            return search::answer(backends, &function.name, &arguments);
        }
        let input = json!({
            "id": format!("{}/{}", backends.gates.run, call.id),
            "function": function.name,
            "arguments": arguments,
            "pr": in_brief(&backends.subject.pr),
            "draft": draft,
        });
        command::answer(
            &backends.extensions.commands,
            function,
            &extension.settings,
            &input,
        )
    });
    call.answer = Some(answer.clone());
    backends.gates.journal.note(&call)?;
    Ok(answer)
}

fn review_to_publish(api: &HostApi, call_id: &str) -> Result<Value, &'static str> {
    if api
        .backends
        .publication()
        .is_some_and(|call| call.id != call_id)
    {
        return Err("the review is published already");
    }
    let preview = api
        .scope
        .preview
        .ok_or("only the last pass of a review on a forge can publish it")?;
    Ok(preview(api.draft.as_ref().ok_or("save the draft first")?))
}

pub(super) fn in_brief(pr: &PullRequest) -> Value {
    json!({
        "repository": pr.repository, "number": pr.number, "title": pr.title, "author": pr.author,
        "state": pr.state, "labels": pr.labels, "base-branch": pr.base_branch, "base-sha": pr.base_sha,
        "head-branch": pr.head_branch, "head-sha": pr.head_sha, "from-fork": pr.from_fork,
    })
}

fn made_inert(draft: &Draft) -> Draft {
    let mut draft = Draft {
        summary: inert::markdown(&draft.summary, None),
        ..draft.clone()
    };
    let mut findings: Vec<_> = draft.findings.iter_mut().collect();
    for judgement in &mut draft.judgements {
        judgement.reason = inert::markdown(&judgement.reason, None);
        findings.extend(&mut judgement.replacement);
    }
    for finding in findings {
        finding.title = inert::line(&finding.title);
        finding.body = inert::markdown(&finding.body, None);
    }
    draft
}

fn shown(review: &Value) -> String {
    let body = |part: &Value| part["body"].as_str().unwrap_or_default().to_owned();
    let comments = review["comments"].as_array().into_iter().flatten();
    comments.fold(body(review), |all, comment| {
        format!(
            "{all}\n\nOn {}, line {}:\n{}",
            comment["path"],
            comment["line"],
            body(comment)
        )
    })
}
