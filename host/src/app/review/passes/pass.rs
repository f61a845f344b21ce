//! One pass: a model, its fallbacks or the operator's program do the work, and what they leave is a saved draft.

use super::programs::ProgramRunner;
use super::proving::Coach;
use super::resume::resume;
use super::stored::StoredTurns;
use super::{prompt, tally};
use crate::adapters::llm::{Conversation, Message, Model};
use crate::adapters::store::record::{self, RecordEntry, RecordReader, RecordWriter};
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::{GuestRuntime, Program};
use crate::app::host_api::{Backends, HostApi, PassScope};
use crate::app::meter::Stop;
use crate::config::Settings;
use crate::domain::findings::draft::Draft;
use crate::domain::run::events::Event;
use crate::domain::run::pass::PassSummary;
use crate::util::text;
use anyhow::Result;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

/// Who writes a pass's programs.
#[derive(Clone)]
pub enum ProgramWriter {
    Model(Arc<dyn Model>),
    /// The turns that this run stored.
    Stored(RunFolder),
    /// The operator's own program, in place of a model.
    Program {
        name: String,
        program: Program,
    },
}

impl ProgramWriter {
    pub fn label(&self) -> String {
        match self {
            Self::Model(model) => model.label(),
            Self::Stored(run) => format!("a replay of run {}", run.id),
            Self::Program { name, .. } => format!("program {name}"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum PassFailure {
    Stopped(Stop),
    /// Another model may serve.
    Exhausted(String),
    /// The model declined, and another may not.
    Refused(String),
    /// A pass with less to read may fit the model's context.
    TooLong(String),
    /// The provider failed; a later run goes on from here.
    Unanswered(String),
    Incomplete(String),
}

impl std::fmt::Display for PassFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(out),
            Self::Exhausted(reason)
            | Self::Refused(reason)
            | Self::TooLong(reason)
            | Self::Unanswered(reason)
            | Self::Incomplete(reason) => reason.fmt(out),
        }
    }
}

pub struct PassInput<'a> {
    pub name: String,
    pub writers: &'a [ProgramWriter],
    pub scope: PassScope<'a>,
    pub first_message: Vec<String>,
    /// Whether that message says how to use the built-in runners.
    pub knows_of_tests: bool,
}

pub struct PassResult {
    pub summary: PassSummary,
    /// A failed pass may have saved one too.
    pub draft: Option<Draft>,
    pub failure: Option<PassFailure>,
}

/// Runs single passes of one review.
#[derive(Clone, Copy)]
pub struct PassRunner<'a> {
    pub backends: &'a Backends<'a>,
    pub runtime: &'a GuestRuntime,
    pub settings: &'a Settings,
    /// Holds the slots that limit this machine's requests to models.
    pub state: &'a Path,
    pub folder: &'a RunFolder,
}

pub(super) struct Pass<'a> {
    pub runner: PassRunner<'a>,
    pub backends: &'a Backends<'a>,
    pub programs: ProgramRunner<'a>,
    pub conversation: Conversation,
    /// The conversations that outgrew the model's context, oldest first.
    pub earlier: Vec<Vec<Message>>,
}

impl<'a> PassRunner<'a> {
    /// Goes on from the pass's record, where it has one.
    pub fn run(self, input: PassInput<'a>) -> Result<PassResult> {
        let (name, started, backends) = (input.name, Instant::now(), self.backends);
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
        programs.coach = Coach::new(input.knows_of_tests);
        programs.api.draft = resumed.draft;
        let has_long_pauses = !backends.subject.pr.sitl_targets.is_empty();
        let conversation = Conversation {
            system: resumed.system,
            messages: resumed.messages,
            has_long_pauses,
        };
        let mut pass = Pass {
            runner: self,
            backends,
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
    pub fn abandon(&self, name: &str, reason: &str) -> Result<()> {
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
        let (name, observer) = (self.programs.pass.clone(), self.backends.observer);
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
        self.programs.coach.start_afresh();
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
        Ok(match self.backends.meter.stop() {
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
