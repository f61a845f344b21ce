//! One pass: a model, its fallbacks or the operator's program do the work, and what they leave is a saved draft.

pub(crate) use super::failure::PassFailure;
pub(crate) use super::runner::PassRunner;

use super::coach::Coach;
use super::programs::ProgramRunner;
use super::resume::resume;
use super::stored::StoredTurns;
use super::writer::ProgramWriter;
use super::{prompt, tally};
use crate::adapters::llm::{Conversation, Message};
use crate::adapters::store::record::{self, RecordEntry, RecordReader, RecordWriter};
use crate::adapters::wasm::Program;
use crate::app::host_api::{HostApi, PassScope};
use crate::app::meter::Meter;
use crate::domain::findings::draft::Draft;
use crate::domain::run::events::{Event, Observer};
use crate::domain::run::pass::PassSummary;
use crate::util::text;
use anyhow::Result;
use std::time::Instant;

pub(crate) struct PassInput<'a> {
    pub name: String,
    pub writers: &'a [ProgramWriter],
    pub scope: PassScope<'a>,
    pub first_message: Vec<String>,
}

pub(crate) struct PassResult {
    pub summary: PassSummary,
    /// A failed pass may have saved one too.
    pub draft: Option<Draft>,
    pub failure: Option<PassFailure>,
}

pub(super) struct Pass<'a> {
    pub runner: PassRunner<'a>,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
    pub programs: ProgramRunner<'a>,
    pub conversation: Conversation,
    /// The conversations that outgrew the model's context, oldest first.
    pub earlier: Vec<Vec<Message>>,
}

impl<'a> PassRunner<'a> {
    /// Goes on from the pass's record, where it has one.
    pub(crate) fn run(self, input: PassInput<'a>) -> Result<PassResult> {
        let name = input.name;
        let started = Instant::now();
        let backends = self.backends;
        let record_folder = self.folder.pass(&name);
        let record = RecordWriter::open(&record_folder)?;
        let resumed = resume(&RecordReader::entries_in(&record_folder)?);
        let mut programs = ProgramRunner::new(
            &name,
            self.runtime,
            HostApi::new(backends, input.scope),
            record,
        );
        programs.count = resumed.programs;
        programs.api.draft = resumed.draft;
        let has_long_pauses = !backends.subject.pr.sitl_targets.is_empty();
        let conversation = Conversation {
            system: resumed.system,
            messages: resumed.messages,
            has_long_pauses,
        };
        let mut pass = Pass {
            runner: self,
            meter: backends.meter,
            observer: backends.observer,
            programs,
            conversation,
            earlier: resumed.earlier,
        };
        let failure = if resumed.is_finished {
            None
        } else if resumed.is_too_long {
            Some(PassFailure::TooLong("it was too long for the model".into()))
        } else {
            pass.run_with_fallbacks(input.writers, resumed.writer, &input.first_message)?
        };
        // A draft that passed the checks stands. Smaller passes might not find again what it holds.
        let failure = match failure {
            Some(PassFailure::TooLong(_)) if pass.has_draft() => None,
            other => other,
        };
        let reason = failure.as_ref().map(ToString::to_string);
        backends.observer.notice(Event::PassEnded {
            pass: name.clone(),
            failure: reason.clone(),
        });
        let counted = tally::count(&RecordReader::entries_in(&record_folder)?, self.settings);
        let summary = PassSummary {
            name,
            failure: reason,
            seconds: started.elapsed().as_secs_f64(),
            ..counted
        };
        Ok(PassResult {
            summary,
            draft: pass.programs.api.draft,
            failure,
        })
    }

    /// Has the next run begin this pass afresh.
    pub(crate) fn abandon(&self, name: &str, reason: &str) -> Result<()> {
        RecordWriter::open(&self.folder.pass(name))?.add(&RecordEntry::Abandoned {
            reason: reason.into(),
        })
    }
}

pub(super) fn incomplete(reason: impl ToString) -> Option<PassFailure> {
    Some(PassFailure::Incomplete(reason.to_string()))
}

impl Pass<'_> {
    /// Begins with the writer that the record names. The others follow in order, and each starts afresh.
    fn run_with_fallbacks(
        &mut self,
        writers: &[ProgramWriter],
        resumed: Option<String>,
        first_message: &[String],
    ) -> Result<Option<PassFailure>> {
        let name = self.programs.pass.clone();
        let observer = self.observer;
        let resumed_at = writers
            .iter()
            .position(|writer| Some(writer.label()) == resumed);
        let mut order: Vec<_> = writers.iter().enumerate().collect();
        order.rotate_left(resumed_at.unwrap_or(0));
        let mut failure = None;
        for (index, writer) in order {
            if let Some(failure) = &failure {
                observer.warn(&format!("{name}: {failure}; falling back"));
            }
            observer.notice(Event::PassStarted {
                pass: name.clone(),
                model: writer.label(),
            });
            if resumed_at != Some(index) {
                self.begin(writer)?;
            }
            failure = match writer {
                ProgramWriter::Model(model) => self.converse(
                    model.for_one_pass().as_deref().unwrap_or(&**model),
                    first_message,
                )?,
                ProgramWriter::Stored(run) => {
                    self.converse(&StoredTurns::of(run, &name)?, first_message)?
                }
                ProgramWriter::Program { program, .. } => self.run_alone(program)?,
            };
            if !matches!(
                failure,
                Some(PassFailure::Exhausted(_) | PassFailure::Refused(_))
            ) {
                break;
            }
        }
        match &failure {
            Some(PassFailure::Incomplete(reason) | PassFailure::Refused(reason)) => {
                self.programs.record.add(&RecordEntry::Abandoned {
                    reason: reason.clone(),
                })?
            }
            Some(PassFailure::TooLong(_)) => self.programs.record.add(&RecordEntry::TooLong)?,
            _ => {}
        }
        Ok(failure)
    }

    pub(super) fn has_draft(&self) -> bool {
        self.programs.api.draft.is_some()
    }

    fn begin(&mut self, writer: &ProgramWriter) -> Result<()> {
        let system = if matches!(writer, ProgramWriter::Program { .. }) {
            String::new()
        } else {
            prompt::system()
        };
        self.conversation.system = system.clone();
        self.conversation.messages.clear();
        self.earlier.clear();
        self.programs.coach = Coach::default();
        self.programs.api.draft = None;
        self.programs.record.add(&RecordEntry::Start {
            format: record::FORMAT,
            model: writer.label(),
            system,
        })
    }

    fn run_alone(&mut self, program: &Program) -> Result<Option<PassFailure>> {
        self.programs.api.draft = None;
        let told = self.programs.run(program)?;
        Ok(match self.meter.stop() {
            Some(stop) if told.failed => Some(PassFailure::Stopped(stop)),
            _ if told.failed => incomplete(text::end_of(&told.text, 4000)),
            _ if !self.has_draft() => incomplete(format!(
                "the program saved no draft\n{}",
                text::end_of(&told.text, 4000)
            )),
            _ => None,
        })
    }
}
