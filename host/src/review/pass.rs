//! One pass: the model writes programs until it stops, and what it leaves is its saved draft.

use super::programs::Programs;
use super::resume::{Resumed, resume};
use super::stored::StoredTurns;
use super::{PassSummary, prompt};
use crate::capability::{Bench, Capabilities, View};
use crate::error::describe;
use crate::events::Event;
use crate::guest::Program;
use crate::meter::Stop;
use crate::model::{Conversation, Ending, Message, Model, ModelError, ToolResult, Turn, Watcher};
use crate::pr::Draft;
use crate::setup::Setup;
use crate::store::pool;
use crate::store::record::{self, Entry, Reader};
use crate::store::run_folder::RunFolder;
use crate::text;
use anyhow::Result;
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
pub enum Writer {
    Model(Arc<dyn Model>),
    /// The turns that this run stored.
    Stored(RunFolder),
    /// The operator's own program, in place of a model.
    Program {
        name: String,
        program: Program,
    },
}

impl Writer {
    pub fn label(&self) -> String {
        match self {
            Self::Model(model) => model.label(),
            Self::Stored(run) => format!("a replay of run {}", run.id),
            Self::Program { name, .. } => format!("program {name}"),
        }
    }
}

#[derive(Clone, Debug)]
pub enum Failure {
    Stopped(Stop),
    /// Another model may serve.
    Exhausted(String),
    /// The provider failed; a later run goes on from here.
    Unanswered(String),
    Incomplete(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Stopped(stop) => stop.fmt(out),
            Self::Exhausted(reason) | Self::Unanswered(reason) | Self::Incomplete(reason) => reason.fmt(out),
        }
    }
}

pub struct Plan<'a> {
    pub name: String,
    pub writers: &'a [Writer],
    pub view: View<'a>,
    pub first_message: Vec<String>,
}

pub struct Passed {
    pub summary: PassSummary,
    /// A failed pass may have saved one too.
    pub draft: Option<Draft>,
    pub failure: Option<Failure>,
}

struct Pass<'a> {
    bench: &'a Bench<'a>,
    programs: Programs<'a>,
    conversation: Conversation,
}

/// Goes on from the pass's record, where it has one.
pub fn run<'a>(bench: &'a Bench<'a>, folder: &RunFolder, plan: Plan<'a>) -> Result<Passed> {
    let (name, started) = (plan.name, Instant::now());
    let record = record::Writer::open(&folder.pass(&name))?;
    let Resumed { writer, system, messages, draft, programs } =
        resume(&Reader::entries_in(&folder.pass(&name))?);
    let mut pass = Pass {
        bench,
        programs: Programs::new(&name, Capabilities::new(bench, plan.view), record),
        conversation: Conversation { system, messages },
    };
    (pass.programs.count, pass.programs.capabilities.draft) = (programs, draft);
    let resumed_at = plan.writers.iter().position(|known| Some(known.label()) == writer);

    let mut failure = None;
    for (index, writer) in plan.writers.iter().enumerate().skip(resumed_at.unwrap_or(0)) {
        failure.iter().for_each(|failure| bench.observer.warn(&format!("{name}: {failure}; falling back")));
        bench.observer.notice(Event::PassStarted { pass: name.clone(), model: writer.label() });
        if resumed_at != Some(index) {
            pass.begin(writer)?;
        }
        failure = match writer {
            Writer::Model(model) => pass.converse(&**model, &plan.first_message)?,
            Writer::Stored(run) => pass.converse(&StoredTurns::of(run, &name)?, &plan.first_message)?,
            Writer::Program { program, .. } => pass.run_alone(program)?,
        };
        if !matches!(failure, Some(Failure::Exhausted(_))) {
            break;
        }
    }
    if let Some(Failure::Incomplete(reason)) = &failure {
        pass.programs.record.add(&Entry::Abandoned { reason: reason.clone() })?;
    }
    let reason = failure.as_ref().map(ToString::to_string);
    bench.observer.notice(Event::PassEnded { pass: name.clone(), failure: reason.clone() });
    let counted = PassSummary::count(&Reader::entries_in(&folder.pass(&name))?, &bench.setup.settings);
    let summary = PassSummary { name, failure: reason, seconds: started.elapsed().as_secs_f64(), ..counted };
    Ok(Passed { summary, draft: pass.programs.capabilities.draft, failure })
}

fn incomplete(reason: impl ToString) -> Option<Failure> {
    Some(Failure::Incomplete(reason.to_string()))
}

impl Pass<'_> {
    fn has_draft(&self) -> bool {
        self.programs.capabilities.draft.is_some()
    }

    fn begin(&mut self, writer: &Writer) -> Result<()> {
        let system = if matches!(writer, Writer::Program { .. }) { String::new() } else { prompt::system() };
        self.conversation = Conversation { system: system.clone(), messages: vec![] };
        self.programs.capabilities.draft = None;
        self.programs.record.add(&Entry::Start { format: record::FORMAT, model: writer.label(), system })
    }

    fn run_alone(&mut self, program: &Program) -> Result<Option<Failure>> {
        self.programs.capabilities.draft = None;
        let told = self.programs.run(program)?;
        Ok(match self.bench.meter.stop() {
            Some(stop) if told.failed => Some(Failure::Stopped(stop)),
            _ if told.failed => incomplete(text::end_of(&told.text, 4000)),
            _ if !self.has_draft() => {
                incomplete(format!("the program saved no draft\n{}", text::end_of(&told.text, 4000)))
            }
            _ => None,
        })
    }

    fn converse(&mut self, model: &dyn Model, first_message: &[String]) -> Result<Option<Failure>> {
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
            if let Some(stop) = self.bench.meter.stop() {
                return Ok(Some(Failure::Stopped(stop)));
            }
            self.add(reply)?;
        }
    }

    fn turns(&self) -> u32 {
        self.conversation.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count()
            as u32
    }

    fn ask(&mut self, model: &dyn Model) -> Result<Result<Message, Failure>> {
        let (meter, Setup { settings, state, .. }) = (self.bench.meter, self.bench.setup);
        if self.turns() >= settings.limits.turns.get() {
            return Ok(Err(Failure::Incomplete(format!(
                "the model was not done after {} turns",
                self.turns()
            ))));
        }
        let _slot = meter.while_waiting(|| {
            pool::take(&state.join("locks/models"), settings.machine.models.get(), &|| meter.stop().is_none())
        })?;
        if let Some(stop) = meter.stop_before_request() {
            return Ok(Err(Failure::Stopped(stop)));
        }
        let started = Instant::now();
        let turn = match model.respond(&self.conversation, self.bench) {
            Ok(turn) => turn,
            Err(ModelError::Stopped) => {
                return Ok(Err(Failure::Stopped(meter.stop().unwrap_or(Stop::Interrupted))));
            }
            Err(ModelError::Exhausted(error)) => return Ok(Err(Failure::Exhausted(describe(&error)))),
            Err(ModelError::Failed(error)) => return Ok(Err(Failure::Unanswered(describe(&error)))),
        };
        self.bench.observer.notice(Event::Turn {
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
        if let Some(last) =
            results.last_mut().filter(|_| self.turns() + 2 == self.bench.setup.settings.limits.turns.get())
        {
            last.text += LAST_TURNS;
        }
        Ok(Message::Results(results))
    }

    fn add(&mut self, message: Message) -> Result<()> {
        self.programs.record.add(&Entry::Message { message: message.clone() })?;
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

impl Watcher for Bench<'_> {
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
