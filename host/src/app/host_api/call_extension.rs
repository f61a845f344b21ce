//! A call to one of the operator's functions.

use super::extensions::command::in_brief;
use super::extensions::{Extensions, command};
use super::gatekeeper::Gatekeeper;
use super::gates::Admission;
use super::scope::Preview;
use crate::adapters::wasm::Function;
use crate::domain::findings::draft::Draft;
use crate::domain::findings::inert;
use crate::domain::policy::gate::Arbiter;
use crate::domain::policy::gate::GateRequest;
use crate::util::text;
use anyhow::Result;
use serde_json::{Value, json};

/// More could not be read at a gate.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// What a call to an extension may use of the review and of its pass.
pub(crate) struct ExtensionView<'a> {
    pub extensions: &'a Extensions,
    pub gatekeeper: Gatekeeper<'a>,
    /// Answers a function of the built-in `search` extension.
    pub search: &'a dyn Fn(&str, &Value) -> Value,
    /// The draft that the pass has saved.
    pub draft: Option<&'a Draft>,
    /// Only a pass that may publish has it.
    pub preview: Option<Preview<'a>>,
}

/// `id` names the call in the journal.
pub(crate) fn answer(
    view: &ExtensionView,
    id: String,
    function: &Function,
    arguments: Value,
) -> Result<Value> {
    let gatekeeper = &view.gatekeeper;
    let extension = &view.extensions.functions[&function.id()];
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
        draft = json!(view.draft.map(made_inert));
    }
    if extension.settings.publishes {
        draft["review"] = match review_to_publish(view, &id) {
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
        question: gatekeeper.question(&function.id(), arguments.clone(), details),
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
    let mut call = match gatekeeper.enter(&request)? {
        Admission::Allowed(call) => call,
        Admission::Answered(answer) => return Ok(answer),
        Admission::Refused(reason) => return refused(&reason),
    };

    let answer = gatekeeper.meter.while_waiting(|| {
        if is_built_in {
            return (view.search)(&function.name, &arguments);
        }
        let input = json!({
            "id": format!("{}/{}", gatekeeper.gates.run, call.id),
            "function": function.name,
            "arguments": arguments,
            "pr": in_brief(gatekeeper.pr),
            "draft": draft,
        });
        command::answer(
            &view.extensions.commands,
            function,
            &extension.settings,
            &input,
        )
    });
    call.answer = Some(answer.clone());
    gatekeeper.gates.journal.note(&call)?;
    Ok(answer)
}

fn review_to_publish(view: &ExtensionView, call_id: &str) -> Result<Value, &'static str> {
    let publication = view.extensions.publication(&view.gatekeeper.gates.journal);
    if publication.is_some_and(|call| call.id != call_id) {
        return Err("the review is published already");
    }
    let preview = view
        .preview
        .ok_or("only the last pass of a review on a forge can publish it")?;
    Ok(preview(view.draft.ok_or("save the draft first")?))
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
