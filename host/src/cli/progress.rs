//! Shows a run as it happens: at a terminal one live line for each pass, and elsewhere a log.

use super::session::{Session, Verbosity};
use super::terminal;
use crate::domain::run::events::{Event, Observer};
use crate::util::text;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const SHOWN_SOURCE_LINES: usize = 25;
const SHOWN_PASSES: usize = 16;
const REDRAW: Duration = Duration::from_millis(200);

struct PassLine {
    name: String,
    doing: String,
    started: Instant,
    ended: Option<Instant>,
    tokens: u64,
    usd: Option<f64>,
}

#[derive(Default)]
struct Status {
    phase: String,
    passes: Vec<PassLine>,
}

pub(crate) struct Progress {
    started: Instant,
    verbosity: Verbosity,
    status: Arc<Mutex<Status>>,
    /// Only at a terminal. The thread ends when the sender is dropped.
    drawing: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
    is_live: bool,
}

fn clock(time: Duration) -> String {
    format!("{:2}:{:02}", time.as_secs() / 60, time.as_secs() % 60)
}

impl Progress {
    pub(crate) fn start(session: &Session) -> Self {
        Self::new(
            session,
            session.verbosity != Verbosity::Quiet && terminal::is_live(&std::io::stderr()),
        )
    }

    /// For a command whose steps should stay on the screen.
    pub(crate) fn as_log(session: &Session) -> Self {
        Self::new(session, false)
    }

    fn new(session: &Session, is_live: bool) -> Self {
        let (verbosity, status) = (session.verbosity, Arc::<Mutex<Status>>::default());
        let drawing = is_live.then(|| {
            let ((sender, stop), status) = (mpsc::channel(), status.clone());
            let thread = std::thread::spawn(move || {
                while stop.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                    let lines = status.lock().unwrap().lines();
                    terminal::set_status(&lines);
                }
            });
            (sender, thread)
        });
        Self {
            started: Instant::now(),
            verbosity,
            status,
            drawing: drawing.into(),
            is_live,
        }
    }

    /// Ends the live lines, and leaves those of the passes on the screen. Call it before printing a result.
    pub(crate) fn finish(&self) {
        let Some((sender, thread)) = self.drawing.lock().unwrap().take() else {
            return;
        };
        drop(sender);
        let _ = thread.join();
        terminal::clear_status();
        let mut status = self.status.lock().unwrap();
        status.phase.clear();
        if !status.passes.is_empty() {
            terminal::note(&(status.lines().join("\n") + "\n"));
        }
    }

    fn log(&self, event: Event) {
        let is_verbose = self.verbosity == Verbosity::Verbose;
        let (line, detail) = match event {
            Event::Warning { text } => (format!("warning: {text}"), String::new()),
            _ if self.verbosity == Verbosity::Quiet || (self.is_live && !is_verbose) => return,
            Event::Phase { text } => (text, String::new()),
            Event::PassStarted { pass, model } => {
                (format!("{pass}: starts, with {model}"), String::new())
            }
            Event::Turn {
                pass,
                text,
                tokens,
                total_tokens,
                seconds,
                ..
            } => (
                format!(
                    "{pass}: a turn of {seconds:.1} s and {tokens} tokens ({total_tokens} in all)"
                ),
                if is_verbose {
                    text::shorten(&text, 400)
                } else {
                    String::new()
                },
            ),
            Event::PassEnded { pass, failure } => (
                format!(
                    "{pass}: {}",
                    if failure.is_some() { "failed" } else { "done" }
                ),
                String::new(),
            ),
            _ if !is_verbose => return,
            Event::Program {
                pass,
                number,
                source,
            } => (
                format!("{pass}: program {number}"),
                source.unwrap_or_default(),
            ),
            Event::Call {
                pass,
                function,
                about,
            } => (format!("{pass}:   {function} {about}"), String::new()),
            Event::Ran {
                pass,
                number,
                failure,
                output_bytes,
                seconds,
            } => {
                let ending = if failure.is_some() { "failed" } else { "ended" };
                (
                    format!(
                        "{pass}: program {number} {ending} after {seconds:.1} s, with {output_bytes} bytes of output"
                    ),
                    failure.unwrap_or_default(),
                )
            }
            Event::Ended { .. } => return,
        };
        let time = if self.is_live && !is_verbose {
            String::new()
        } else {
            clock(self.started.elapsed()) + " "
        };
        let mut shown = time + &text::shorten(&text::one_line(&line), 400);
        let lines: Vec<_> = detail
            .lines()
            .filter(|line| !line.trim().is_empty())
            .collect();
        for line in lines.iter().take(SHOWN_SOURCE_LINES) {
            shown += &format!("\n      | {}", text::shorten(line, 160));
        }
        if lines.len() > SHOWN_SOURCE_LINES {
            shown += &format!(
                "\n      | ({} more lines)",
                lines.len() - SHOWN_SOURCE_LINES
            );
        }
        terminal::note(&shown);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Observer for Progress {
    fn notice(&self, event: Event) {
        self.status.lock().unwrap().update(&event);
        self.log(event);
    }
}

impl Status {
    fn update(&mut self, event: &Event) {
        let (pass, doing) = match event {
            Event::Phase { text } => return self.phase = text::shorten(&text::one_line(text), 78),
            Event::PassStarted { pass, .. }
            | Event::Ran { pass, .. }
            | Event::Turn { pass, .. } => (pass, "thinking"),
            Event::Program { pass, .. } => (pass, "reading"),
            Event::Call { pass, function, .. }
                if function == crate::domain::run::functions::RUN_SITL =>
            {
                (pass, "running tests")
            }
            Event::PassEnded { pass, failure } => {
                (pass, if failure.is_some() { "failed" } else { "done" })
            }
            _ => return,
        };
        let index = self
            .passes
            .iter()
            .position(|line| line.name == *pass)
            .unwrap_or_else(|| {
                self.passes.push(PassLine {
                    name: pass.clone(),
                    doing: String::new(),
                    started: Instant::now(),
                    ended: None,
                    tokens: 0,
                    usd: None,
                });
                self.passes.len() - 1
            });
        let line = &mut self.passes[index];
        line.doing = doing.into();
        line.ended = matches!(event, Event::PassEnded { .. }).then(Instant::now);
        if let Event::Turn { tokens, usd, .. } = event {
            line.tokens += tokens;
            line.usd = usd.map(|usd| usd + line.usd.unwrap_or(0.0));
        }
    }

    fn lines(&self) -> Vec<String> {
        let line = |PassLine {
                        name,
                        doing,
                        started,
                        ended,
                        tokens,
                        usd,
                    }: &PassLine| {
            let usd = usd
                .filter(|usd| *usd > 0.0)
                .map(|usd| format!("  ${usd:.2}"))
                .unwrap_or_default();
            format!(
                "{name:12} {doing:14}{} {tokens:7} tokens{usd}",
                clock(ended.unwrap_or_else(Instant::now) - *started)
            )
        };
        let newest = &self.passes[self.passes.len().saturating_sub(SHOWN_PASSES)..];
        newest
            .iter()
            .map(line)
            .chain(Some(self.phase.clone()).filter(|phase| !phase.is_empty()))
            .collect()
    }
}
