//! Runs a pass's programs, and puts each, with its calls, on the record.

use super::coach::Coach;
use super::labels;
use crate::adapters::store::record::{RecordEntry, RecordWriter};
use crate::adapters::wasm::{Function, GuestRuntime, HostFunctions, Program, ProgramOutcome};
use crate::app::host_api::HostApi;
use crate::domain::change::anchor;
use crate::domain::change::pull_request::PullRequest;
use crate::domain::change::search::{Hits, SearchRequest};
use crate::domain::change::symbol::Symbol;
use crate::domain::findings::draft::Draft;
use crate::domain::run::events::Event;
use crate::domain::run::functions::{
    FIND_DEFINITION, GET_PR, LookupRequest, READ_FILE, RUN_SITL, ReadError, ReadRequest,
    SAVE_DRAFT_REVIEW, SitlError, SitlRequest, SitlRun, result_to_json,
};
use crate::util::text;
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};
use std::time::Duration;
use std::time::Instant;

/// Past these, a program's calls are still recorded, but no longer shown one by one.
const SHOWN_CALLS: usize = 40;
/// A little over what the sandbox keeps of a program's output.
const TOLD_CHARACTERS: usize = 26_000;
const SHOWN_PLACES: usize = 30;
const SHOWN_REMARKS: usize = 10;
const HOLDS_ADDRESS: &str = "the draft, or a run that it cites, holds the e-mail address of the signed-in account, \
                             which is private; leave it out, also of quotes and suggestions";

/// What became of a draft.
enum DraftNote {
    /// With the words that tell the model.
    Saved(String),
    /// With each problem.
    Refused(Vec<String>),
}

pub(crate) struct ProgramRunner<'a> {
    pub pass: String,
    runtime: &'a GuestRuntime,
    pub api: HostApi<'a>,
    pub record: RecordWriter,
    pub count: u32,
    pub coach: Coach,
    /// Whether the last program saved a final draft, and there is nothing to tell the model.
    pub has_finished: bool,
    /// The operator's e-mail address, where an agent has told it to the model. No draft may hold it.
    pub account_address: Option<String>,
    /// The running program's calls, in words.
    calls: Vec<String>,
    /// What became of the running program's last draft.
    draft_note: Option<DraftNote>,
}

pub(crate) struct ProgramReply {
    pub text: String,
    pub failed: bool,
}

impl<'a> ProgramRunner<'a> {
    pub(crate) fn new(
        pass: &str,
        runtime: &'a GuestRuntime,
        api: HostApi<'a>,
        record: RecordWriter,
    ) -> Self {
        Self {
            pass: pass.into(),
            runtime,
            api,
            record,
            count: 0,
            calls: vec![],
            coach: Coach::default(),
            draft_note: None,
            has_finished: false,
            account_address: None,
        }
    }

    pub(crate) fn run(&mut self, program: &Program) -> Result<ProgramReply> {
        let backends = self.api.backends;
        let started = Instant::now();
        self.count += 1;
        self.calls.clear();
        let number = self.count;
        let seed = u64::from(number);
        self.api.begin_program(&self.pass, number);
        self.has_finished = false;
        let source = match program {
            Program::Source(source) => Some(source.clone()),
            Program::Component(_) => None,
        };
        if let Some(source) = &source {
            self.record.keep_source(number, source)?;
        }
        self.record.add(&RecordEntry::Program { number, seed })?;
        backends.observer.notice(Event::Program {
            pass: self.pass.clone(),
            number,
            source,
        });
        let built = self.runtime.compile(program)?;
        let compiled = built.is_ok();
        let ran = match built {
            Ok(built) => {
                self.record.keep_component(number, &built.component)?;
                self.runtime.run(&built, seed, self)?
            }
            Err(errors) => ProgramOutcome {
                failure: Some(errors),
                ..Default::default()
            },
        };
        let has_saved = matches!(self.draft_note, Some(DraftNote::Saved(_)));
        let mut told = self.tell(&ran, compiled);
        let advice = self.coach.after_program(&self.api, has_saved)?;
        told.text += &advice.text;
        self.has_finished &= !advice.needs_an_answer
            && self.api.draft_remarks.is_empty()
            && ran.failure.is_none()
            && ran.output.trim().is_empty();
        let failure = ran.failure.clone();
        let output_bytes = ran.output.len();
        self.record.add(&RecordEntry::Ran {
            compiled,
            ran,
            told: told.text.clone(),
        })?;
        let seconds = started.elapsed().as_secs_f64();
        backends.observer.notice(Event::Ran {
            pass: self.pass.clone(),
            number,
            failure,
            output_bytes,
            seconds,
        });
        backends.meter.progressed();
        Ok(told)
    }

    /// What the model gets back for a program.
    fn tell(&mut self, ran: &ProgramOutcome, compiled: bool) -> ProgramReply {
        let mut parts = Vec::new();
        if !ran.output.trim_end().is_empty() {
            let output = if self.api.scope.is_by_program {
                ran.output.clone()
            } else {
                labels::labelled(&ran.pieces, &self.calls)
            };
            parts.push(spelled_out(
                output.trim_end(),
                output.len().saturating_sub(ran.output.len()),
            ));
        }
        match &ran.failure {
            Some(errors) if !compiled => parts.push(format!(
                "[The program did not compile, so nothing ran.]\n{errors}"
            )),
            Some(cause) => parts.push(format!("[The program failed: {cause}.]")),
            None => {}
        }
        match self.draft_note.take() {
            Some(DraftNote::Saved(note)) => parts.push(note),
            Some(DraftNote::Refused(mut problems)) => {
                // A program that passed the error up has printed them already.
                problems.retain(|problem| !ran.output.contains(problem));
                if !problems.is_empty() {
                    let problems = text::shorten(&json!(problems).to_string(), 4000);
                    parts.push(format!("[The draft was refused: {problems}]"));
                }
            }
            None => {}
        }
        let text = if !parts.is_empty() {
            parts.join("\n")
        } else if ran.output.is_empty() {
            "[The program printed nothing.]".into()
        } else {
            "[The program printed only space.]".into()
        };
        ProgramReply {
            text,
            failed: ran.failure.is_some(),
        }
    }

    fn announce(&mut self, function: &str, arguments: &Value) {
        self.calls.push(labels::describe(function, arguments));
        let about = match self.calls.len() {
            ..SHOWN_CALLS => about(arguments),
            SHOWN_CALLS => "(later calls are only recorded)".into(),
            _ => return,
        };
        self.api.backends.observer.notice(Event::Call {
            pass: self.pass.clone(),
            function: function.into(),
            about,
        });
    }

    /// Whether the draft, or a test run that it cites and would show, holds the account's address.
    fn holds_account_address(&self, draft: &Draft) -> bool {
        let Some(address) = &self.account_address else {
            return false;
        };
        let mut texts = json!(draft).to_string();
        let mut cited = self.api.backends.gates.journal.receipts();
        cited.retain(|receipt| texts.contains(&receipt.id));
        texts += &json!(cited).to_string();
        texts.to_lowercase().contains(&address.to_lowercase())
    }

    /// Announces a call, has `api` answer it, and records both.
    fn recorded<T: Serialize, E: Serialize>(
        &mut self,
        function: &str,
        arguments: Value,
        call: impl FnOnce(&mut HostApi<'a>) -> Result<Result<T, E>>,
    ) -> Result<Result<T, E>> {
        self.announce(function, &arguments);
        let answer = call(&mut self.api)?;
        self.record
            .add_call(function.into(), &arguments, &result_to_json(&answer))?;
        Ok(answer)
    }
}

impl HostFunctions for ProgramRunner<'_> {
    fn get_pr(&mut self) -> Result<PullRequest> {
        self.announce(GET_PR, &json!({}));
        let pr = self.api.get_pr()?;
        self.record
            .add_call(GET_PR.into(), &json!({}), &json!(pr))?;
        Ok(pr)
    }

    fn read_file(&mut self, request: ReadRequest) -> Result<Result<String, ReadError>> {
        self.recorded(READ_FILE, json!(request), |api| api.read_file(request))
    }

    fn find_definition(&mut self, request: LookupRequest) -> Result<Result<Symbol, String>> {
        self.recorded(FIND_DEFINITION, json!(request), |api| {
            api.find_definition(request)
        })
    }

    fn search(&mut self, request: SearchRequest) -> Result<Result<Hits, String>> {
        self.recorded(FIND_DEFINITION, json!(request), |api| api.search(request))
    }

    fn run_sitl(&mut self, request: SitlRequest) -> Result<Result<SitlRun, SitlError>> {
        self.recorded(RUN_SITL, json!({"request": request}), |api| {
            api.run_sitl(request)
        })
    }

    fn save_draft_review(&mut self, draft: Draft) -> Result<Result<(), Vec<String>>> {
        let holds_address = self.holds_account_address(&draft);
        let answer = self.recorded(SAVE_DRAFT_REVIEW, json!({"draft": draft}), |api| {
            if holds_address {
                return Ok(Err(vec![HOLDS_ADDRESS.into()]));
            }
            api.save_draft_review(draft)
        })?;
        if let Err(problems) = &answer {
            self.draft_note = Some(DraftNote::Refused(problems.clone()));
        } else if let Some(saved) = &self.api.draft {
            self.record.add(&RecordEntry::Saved {
                draft: saved.clone(),
            })?;
            let mut note = saved_note(saved, &self.api.backends.subject.pr);
            for remark in self.api.draft_remarks.iter().take(SHOWN_REMARKS) {
                note += &format!("\n[But {remark}.]");
            }
            self.draft_note = Some(DraftNote::Saved(note));
        }
        Ok(answer)
    }

    fn call_extension(&mut self, function: &Function, arguments: Value) -> Result<Value> {
        self.announce(&function.id(), &arguments);
        let answer = self.api.call_extension(function, arguments.clone())?;
        self.record.add_call(function.id(), &arguments, &answer)?;
        Ok(answer)
    }

    fn set_finished(&mut self, is_finished: bool) {
        self.has_finished = is_finished;
    }

    fn take_waited(&mut self) -> Duration {
        self.api.take_waited()
    }

    fn should_stop(&self) -> bool {
        self.api.should_stop()
    }
}

/// Says where each finding landed, since a quote may have moved it.
fn saved_note(draft: &Draft, pr: &PullRequest) -> String {
    let counts = [
        (draft.findings.len(), "finding"),
        (draft.judgements.len(), "judgement"),
    ];
    let held: Vec<_> = counts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, noun)| text::count(*number, noun))
        .collect();
    let mut note = format!(
        "[The draft is saved, with {}.]",
        if held.is_empty() {
            "0 findings".into()
        } else {
            held.join(" and ")
        }
    );
    let adjusted = draft
        .judgements
        .iter()
        .filter_map(|judgement| judgement.replacement.as_ref());
    for finding in draft.findings.iter().chain(adjusted).take(SHOWN_PLACES) {
        let is_on_lines = pr
            .file(&finding.path)
            .is_some_and(|file| anchor::is_in_a_hunk(finding, file));
        let how = match finding.lines {
            Some(_) if is_on_lines => "",
            Some(_) => ", outside the diff, so as a comment on the file",
            None => ", as a comment on the file",
        };
        note += &text::printable(&format!(
            "\n[{:?} landed at {}{how}.]",
            text::shorten(&finding.title, 40),
            finding.place()
        ));
    }
    note
}

/// Hidden characters take more room once they are spelled out.
fn spelled_out(output: &str, label_bytes: usize) -> String {
    let spelled = text::printable(output);
    let start = text::start_of(&spelled, TOLD_CHARACTERS + label_bytes);
    if start.len() == spelled.len() {
        return spelled;
    }
    format!("{start}\n[The rest was cut. Print less, or in several programs.]")
}

/// The arguments in a few words.
fn about(value: &Value) -> String {
    let joined = |parts: Vec<String>| text::one_line(&parts.join(" "));
    let words = match value {
        Value::Null => String::new(),
        Value::String(text) => text::shorten(text, 100),
        Value::Array(items) => joined(items.iter().take(5).map(about).collect()),
        Value::Object(fields) => joined(fields.values().map(about).collect()),
        other => other.to_string(),
    };
    text::shorten(&words, 100)
}
