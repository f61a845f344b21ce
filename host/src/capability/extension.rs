//! A call to one of the operator's functions.

use super::Capabilities;
use crate::extension::{command, search};
use crate::gate::{self, Passage};
use crate::guest::Function;
use crate::pr::Draft;
use crate::store::letter::Letter;
use crate::{github, inert};
use anyhow::Result;
use serde_json::{Value, json};

/// More could not be read at a gate.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

impl Capabilities<'_> {
    pub(super) fn call_extension(&mut self, function: &Function, arguments: &Value) -> Result<Value> {
        let (bench, id) = (self.bench, self.next_call_id());
        let backing = &bench.setup.extensions[&function.id()];
        let refused = |reason: &str| Ok(json!({"err": reason}));
        if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
            return refused(&format!("its arguments are over the limit of {MAX_ARGUMENT_BYTES} bytes"));
        }
        let is_built_in = backing.settings.command.is_empty();
        let mut details = Vec::from_iter(
            (!is_built_in).then(|| ("Command".into(), format!("{:?}", backing.settings.command))),
        );
        let mut draft = json!(self.draft.as_ref().filter(|_| !is_built_in).map(made_inert));
        if backing.settings.publishes {
            let letter = match self.letter_to_publish(&id) {
                Ok(letter) => letter,
                Err(reason) => return refused(reason),
            };
            draft["review"] = github::as_one_request(&letter);
            details.push(("The review that it gets".into(), shown(&draft["review"])));
        } else if !draft.is_null() {
            details.push((
                "The saved draft, which it also gets".into(),
                crate::text::printable_json(&format!("{draft:#}")),
            ));
        }
        let (policy, remedy) = backing.gate_for(arguments);
        let request = gate::Request {
            id,
            question: self.question(&function.id(), arguments, details),
            policy,
            remedy,
            max_calls: backing.max_calls,
            has_side_effects: backing.settings.side_effects,
        };
        let mut call = match self.enter(&request)? {
            Passage::Open(call) => call,
            Passage::Answered(answer) => return Ok(answer),
            Passage::Shut(reason) => return refused(&reason),
        };
        let answer = bench.meter.while_waiting(|| match is_built_in {
            true => search::answer(bench, &function.name, arguments),
            false => {
                let id = format!("{}/{}", bench.gates.run, call.id);
                let input = json!({"id": id, "function": function.name, "arguments": arguments, "pr": self.pr_in_brief(), "draft": draft});
                command::answer(bench.setup, function, backing, &input)
            }
        });
        call.answer = Some(answer.clone());
        bench.gates.journal.note(&call)?;
        Ok(answer)
    }

    fn letter_to_publish(&self, id: &str) -> Result<Letter, &'static str> {
        if self.bench.publication().is_some_and(|call| call.id != id) {
            return Err("the review is published already");
        }
        let compose = self.view.compose.ok_or("only the last pass of a review on GitHub can publish it")?;
        Ok(compose(self.draft.as_ref().ok_or("save the draft first")?))
    }

    fn pr_in_brief(&self) -> Value {
        let pr = &self.bench.subject.pr;
        json!({
            "repository": pr.repository, "number": pr.number, "title": pr.title, "author": pr.author, "state": pr.state,
            "labels": pr.labels, "base-branch": pr.base_branch, "base-sha": pr.base_sha, "head-branch": pr.head_branch,
            "head-sha": pr.head_sha, "from-fork": pr.from_fork,
        })
    }
}

fn made_inert(draft: &Draft) -> Draft {
    let mut draft = Draft { summary: inert::markdown(&draft.summary, None), ..draft.clone() };
    draft.judgements.iter_mut().for_each(|ruled| ruled.reason = inert::markdown(&ruled.reason, None));
    for finding in
        draft.findings.iter_mut().chain(draft.judgements.iter_mut().flat_map(|ruled| &mut ruled.replacement))
    {
        (finding.title, finding.body) = (inert::line(&finding.title), inert::markdown(&finding.body, None));
    }
    draft
}

fn shown(review: &Value) -> String {
    let body = |part: &Value| part["body"].as_str().unwrap_or_default().to_owned();
    let comments = review["comments"].as_array().into_iter().flatten();
    comments.fold(body(review), |all, comment| {
        format!("{all}\n\nOn {}, line {}:\n{}", comment["path"], comment["line"], body(comment))
    })
}
