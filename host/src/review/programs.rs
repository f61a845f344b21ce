//! Runs a pass's programs, and puts each, with its calls, on the record.

use crate::capability::Capabilities;
use crate::events::Event;
use crate::guest::{Calls, Function, Program, Ran};
use crate::store::record::{self, Entry};
use crate::text;
use anyhow::Result;
use serde_json::Value;
use std::sync::Arc;
use std::time::Instant;

/// Past these, a program's calls are still recorded, but no longer shown one by one.
const SHOWN_CALLS: usize = 40;

pub struct Programs<'a> {
    pub pass: String,
    pub capabilities: Capabilities<'a>,
    pub record: record::Writer,
    pub count: u32,
    calls: usize,
    /// What became of the running program's last draft.
    draft_note: Option<String>,
}

pub struct Told {
    pub text: String,
    pub failed: bool,
}

impl<'a> Programs<'a> {
    pub fn new(pass: &str, capabilities: Capabilities<'a>, record: record::Writer) -> Self {
        Self { pass: pass.into(), capabilities, record, count: 0, calls: 0, draft_note: None }
    }

    pub fn run(&mut self, program: &Program) -> Result<Told> {
        let (bench, started) = (self.capabilities.bench, Instant::now());
        (self.count, self.calls) = (self.count + 1, 0);
        let (number, seed) = (self.count, u64::from(self.count));
        self.capabilities.begin_program(&self.pass, number);
        let source = match program {
            Program::Source(source) => Some(source.clone()),
            Program::Component(_) => None,
        };
        source.iter().try_for_each(|source| self.record.keep_source(number, source))?;
        self.record.add(&Entry::Program { number, seed })?;
        bench.observer.notice(Event::Program { pass: self.pass.clone(), number, source });

        let built = bench.setup.guests.compile(program)?;
        let compiled = built.is_ok();
        let ran = match built {
            Ok(built) => {
                self.record.keep_component(number, &built.component)?;
                bench.setup.guests.run(&built, seed, self)?
            }
            Err(errors) => Ran { output: String::new(), failure: Some(errors) },
        };
        let told = self.tell(&ran, compiled);
        let (failure, output_bytes) = (ran.failure.clone(), ran.output.len());
        self.record.add(&Entry::Ran { compiled, ran, told: told.text.clone() })?;
        let seconds = started.elapsed().as_secs_f64();
        bench.observer.notice(Event::Ran { pass: self.pass.clone(), number, failure, output_bytes, seconds });
        bench.meter.progressed();
        Ok(told)
    }

    fn tell(&mut self, ran: &Ran, compiled: bool) -> Told {
        let ending = match &ran.failure {
            Some(errors) if !compiled => {
                Some(format!("[The program did not compile, so nothing ran.]\n{errors}"))
            }
            Some(cause) => Some(format!("[The program failed: {cause}.]")),
            None => (ran.output.is_empty() && self.draft_note.is_none())
                .then(|| "[The program printed nothing.]".into()),
        };
        // A program that passed the error up has printed it already.
        let note = self.draft_note.take().filter(|_| !ran.output.contains("the draft was not saved"));
        let parts =
            [Some(ran.output.trim_end().to_owned()).filter(|output| !output.is_empty()), ending, note];
        let text = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
        Told {
            text: if text.is_empty() { "[The program printed only space.]".into() } else { text },
            failed: ran.failure.is_some(),
        }
    }

    fn note_draft(&mut self, answer: &Value) -> Result<()> {
        self.draft_note = Some(match (answer.get("err"), &self.capabilities.draft) {
            (None, Some(draft)) => {
                self.record.add(&Entry::Saved { draft: draft.clone() })?;
                format!("[The draft is saved, with {}.]", text::count(draft.findings.len(), "finding"))
            }
            (problems, _) => format!(
                "[The draft was refused: {}]",
                text::shorten(&problems.unwrap_or(answer).to_string(), 4000)
            ),
        });
        Ok(())
    }
}

impl Calls for Programs<'_> {
    fn call(&mut self, function: &Function, arguments: &Value) -> Result<Arc<Value>> {
        self.calls += 1;
        if self.calls <= SHOWN_CALLS {
            let about = if self.calls == SHOWN_CALLS {
                "(later calls are only recorded)".into()
            } else {
                about(arguments)
            };
            self.capabilities.bench.observer.notice(Event::Call {
                pass: self.pass.clone(),
                function: function.id(),
                about,
            });
        }
        let answer = self.capabilities.answer(function, arguments)?;
        self.record.add_call(function.id(), arguments, &answer)?;
        if function.id() == "save-draft-review" {
            self.note_draft(&answer)?;
        }
        Ok(answer)
    }

    fn should_stop(&self) -> bool {
        self.capabilities.should_stop()
    }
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
