//! One pass: the model writes programs until it stops, and what it leaves is its saved draft.

use super::programs::ProgramRunner;
use super::resume::resume;
use super::stored::StoredTurns;
use super::{prompt, tally};
use crate::adapters::llm::{Conversation, Ending, Message, Model, ModelError, ToolResult, Turn, Watcher};
use crate::adapters::store::record::{self, RecordEntry, RecordReader, RecordWriter};
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::{GuestRuntime, Program};
use crate::app::host_api::{Backends, HostApi, PassScope};
use crate::app::meter::Stop;
use crate::config::Settings;
use crate::domain::draft::Draft;
use crate::domain::events::Event;
use crate::domain::pass::PassSummary;
use crate::util::error::describe;
use crate::util::{slots, text};
use anyhow::Result;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

const REMINDER: &str = "You saved no draft, so there is no review yet. Run a program that calls save_draft_review now, \
                        even if you found nothing.";
const CUT_OFF: &str = "Your turn was cut off, so nothing in it ran. Go on, with a shorter program.";
const LAST_TURNS: &str = "\n[Two turns are left. Save your draft now.]";
const MAX_CUT_OFF_TURNS: usize = 3;
const MAX_PROGRAMS_A_TURN: usize = 16;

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
    /// The provider failed; a later run goes on from here.
    Unanswered(String),
    Incomplete(String),
}

impl std::fmt::Display for PassFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(out),
            Self::Exhausted(reason) | Self::Unanswered(reason) | Self::Incomplete(reason) => reason.fmt(out),
        }
    }
}

pub struct PassInput<'a> {
    pub name: String,
    pub writers: &'a [ProgramWriter],
    pub scope: PassScope<'a>,
    pub first_message: Vec<String>,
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

struct Pass<'a> {
    runner: PassRunner<'a>,
    backends: &'a Backends<'a>,
    programs: ProgramRunner<'a>,
    conversation: Conversation,
}

impl<'a> PassRunner<'a> {
    /// Goes on from the pass's record, where it has one.
    pub fn run(self, input: PassInput<'a>) -> Result<PassResult> {
        let (name, started, backends) = (input.name, Instant::now(), self.backends);
        let record_folder = self.folder.pass(&name);
        let record = RecordWriter::open(&record_folder)?;
        let resumed = resume(&RecordReader::entries_in(&record_folder)?);
        let mut programs =
            ProgramRunner::new(&name, self.runtime, HostApi::new(backends, input.scope), record);
        programs.count = resumed.programs;
        programs.api.draft = resumed.draft;
        let conversation = Conversation { system: resumed.system, messages: resumed.messages };
        let mut pass = Pass { runner: self, backends, programs, conversation };

        let resumed_at = input.writers.iter().position(|writer| Some(writer.label()) == resumed.writer);
        let mut failure = None;
        for (index, writer) in input.writers.iter().enumerate().skip(resumed_at.unwrap_or(0)) {
            if let Some(failure) = &failure {
                backends.observer.warn(&format!("{name}: {failure}; falling back"));
            }
            backends.observer.notice(Event::PassStarted { pass: name.clone(), model: writer.label() });
            if resumed_at != Some(index) {
                pass.begin(writer)?;
            }
            failure = match writer {
                ProgramWriter::Model(model) => pass.converse(&**model, &input.first_message)?,
                ProgramWriter::Stored(run) => {
                    pass.converse(&StoredTurns::of(run, &name)?, &input.first_message)?
                }
                ProgramWriter::Program { program, .. } => pass.run_alone(program)?,
            };
            if !matches!(failure, Some(PassFailure::Exhausted(_))) {
                break;
            }
        }

        if let Some(PassFailure::Incomplete(reason)) = &failure {
            pass.programs.record.add(&RecordEntry::Abandoned { reason: reason.clone() })?;
        }
        let reason = failure.as_ref().map(ToString::to_string);
        backends.observer.notice(Event::PassEnded { pass: name.clone(), failure: reason.clone() });
        let counted = tally::count(&RecordReader::entries_in(&record_folder)?, self.settings);
        let summary =
            PassSummary { name, failure: reason, seconds: started.elapsed().as_secs_f64(), ..counted };
        Ok(PassResult { summary, draft: pass.programs.api.draft, failure })
    }
}

fn incomplete(reason: impl ToString) -> Option<PassFailure> {
    Some(PassFailure::Incomplete(reason.to_string()))
}

impl Pass<'_> {
    fn has_draft(&self) -> bool {
        self.programs.api.draft.is_some()
    }

    fn begin(&mut self, writer: &ProgramWriter) -> Result<()> {
        let system =
            if matches!(writer, ProgramWriter::Program { .. }) { String::new() } else { prompt::system() };
        self.conversation = Conversation { system: system.clone(), messages: vec![] };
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
            _ if !self.has_draft() => {
                incomplete(format!("the program saved no draft\n{}", text::end_of(&told.text, 4000)))
            }
            _ => None,
        })
    }

    fn converse(&mut self, model: &dyn Model, first_message: &[String]) -> Result<Option<PassFailure>> {
        loop {
            let turn = match self.conversation.messages.last() {
                Some(Message::Assistant(turn)) => turn.clone(),
                last => {
                    let next = if last.is_some() {
                        self.ask(model)?
                    } else {
                        Ok(Message::User(first_message.into()))
                    };
                    match next {
                        Ok(message) => self.add(message)?,
                        Err(failure) => return Ok(Some(failure)),
                    }
                    continue;
                }
            };
            let reply = match &turn.ending {
                Ending::Refused(reason) => return Ok(incomplete(format!("the model refused: {reason}"))),
                Ending::CutOff(reason) if self.times_said(CUT_OFF) >= MAX_CUT_OFF_TURNS => {
                    return Ok(incomplete(format!("the model's turns keep being cut off: {reason}")));
                }
                Ending::CutOff(_) => Message::User(vec![CUT_OFF.into()]),
                Ending::Finished if !turn.calls.is_empty() => self.run_calls(&turn)?,
                Ending::Finished if self.has_draft() => return Ok(None),
                Ending::Finished if self.times_said(REMINDER) > 0 => {
                    return Ok(incomplete("the model saved no draft"));
                }
                Ending::Finished => Message::User(vec![REMINDER.into()]),
            };
            // The results of programs that were stopped are not kept, so a resumed pass runs them again.
            if let Some(stop) = self.backends.meter.stop() {
                return Ok(Some(PassFailure::Stopped(stop)));
            }
            self.add(reply)?;
        }
    }

    fn turns(&self) -> u32 {
        self.conversation.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count()
            as u32
    }

    fn ask(&mut self, model: &dyn Model) -> Result<Result<Message, PassFailure>> {
        let (meter, PassRunner { settings, state, .. }) = (self.backends.meter, self.runner);
        if self.turns() >= settings.limits.turns.get() {
            return Ok(Err(PassFailure::Incomplete(format!(
                "the model was not done after {} turns",
                self.turns()
            ))));
        }
        let _slot = meter.while_waiting(|| {
            slots::take(&state.join("locks/models"), settings.machine.models.get(), &|| {
                meter.stop().is_none()
            })
        })?;
        if let Some(stop) = meter.stop_before_request() {
            return Ok(Err(PassFailure::Stopped(stop)));
        }
        let started = Instant::now();
        let turn = match model.respond(&self.conversation, self.backends) {
            Ok(turn) => turn,
            Err(ModelError::Stopped) => {
                return Ok(Err(PassFailure::Stopped(meter.stop().unwrap_or(Stop::Interrupted))));
            }
            Err(ModelError::Exhausted(error)) => return Ok(Err(PassFailure::Exhausted(describe(&error)))),
            Err(ModelError::Failed(error)) => return Ok(Err(PassFailure::Unanswered(describe(&error)))),
        };
        self.backends.observer.notice(Event::Turn {
            pass: self.programs.pass.clone(),
            text: text::shorten(turn.text.trim(), 2000),
            tokens: turn.usage.total(),
            total_tokens: meter
                .spend(turn.usage, settings.price(&model.label()).map_or(0.0, |price| price.of(turn.usage))),
            seconds: started.elapsed().as_secs_f64(),
        });
        Ok(Ok(Message::Assistant(turn)))
    }

    fn run_calls(&mut self, turn: &Turn) -> Result<Message> {
        let mut results = Vec::new();
        for (index, call) in turn.calls.iter().enumerate() {
            let (text, is_error) = match &call.source {
                _ if index >= MAX_PROGRAMS_A_TURN => {
                    (format!("Not run: a turn may hold {MAX_PROGRAMS_A_TURN} programs."), true)
                }
                Ok(source) => self
                    .programs
                    .run(&Program::Source(source.clone()))
                    .map(|told| (told.text, told.failed))?,
                Err(problem) => (problem.clone(), true),
            };
            results.push(ToolResult { id: call.id.clone(), text, is_error });
        }
        let has_two_turns_left = self.turns() + 2 == self.runner.settings.limits.turns.get();
        if has_two_turns_left && let Some(last) = results.last_mut() {
            last.text += LAST_TURNS;
        }
        Ok(Message::Results(results))
    }

    fn add(&mut self, message: Message) -> Result<()> {
        self.programs.record.add(&RecordEntry::Message { message: message.clone() })?;
        self.conversation.messages.push(message);
        Ok(())
    }

    fn times_said(&self, text: &str) -> usize {
        self.conversation
            .messages
            .iter()
            .filter(|message| matches!(message, Message::User(parts) if parts == &[text]))
            .count()
    }
}

impl Watcher for Backends<'_> {
    fn progressed(&self) {
        self.meter.progressed();
    }

    fn retrying(&self, cause: &str, wait: Duration) {
        self.observer.warn(&format!("{cause}; trying again in {:.1} s", wait.as_secs_f64()));
    }

    fn should_stop(&self) -> bool {
        self.meter.stop().is_some()
    }
}
