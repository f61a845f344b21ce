//! Shows a run as it happens.

use super::terminal;
use host::domain::events::{Event, Observer};
use host::util::text;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Instant;

const SHOWN_SOURCE_LINES: usize = 25;

pub struct Progress {
    started: Instant,
    /// What each running pass is doing, for the status line.
    passes: Mutex<BTreeMap<String, String>>,
}

impl Progress {
    pub fn start() -> Self {
        Self { started: Instant::now(), passes: Mutex::default() }
    }

    fn update_status(&self, event: &Event) {
        let mut passes = self.passes.lock().unwrap();
        match event {
            Event::Phase { text } => return terminal::set_status(text),
            Event::PassStarted { pass, .. } | Event::Ran { pass, .. } => {
                passes.insert(pass.clone(), "waiting for the model".into())
            }
            Event::Program { pass, number, .. } => passes.insert(pass.clone(), format!("program {number}")),
            Event::PassEnded { pass, .. } => passes.remove(pass),
            _ => return,
        };
        let doing: Vec<_> = passes.iter().map(|(pass, doing)| format!("{pass}: {doing}")).collect();
        terminal::set_status(&doing.join(" · "));
    }
}

impl Observer for Progress {
    fn notice(&self, event: Event) {
        self.update_status(&event);
        let (line, detail) = match event {
            Event::Phase { text } => (text, String::new()),
            Event::Warning { text } => (format!("warning: {text}"), String::new()),
            Event::PassStarted { pass, model } => (format!("{pass}: starts, with {model}"), String::new()),
            Event::Turn { pass, text, tokens, total_tokens, seconds } => (
                format!("{pass}: a turn of {seconds:.1} s and {tokens} tokens ({total_tokens} in all)"),
                text::shorten(&text, 400),
            ),
            Event::Program { pass, number, source } => {
                (format!("{pass}: program {number}"), source.unwrap_or_default())
            }
            Event::Call { pass, function, about } => (format!("{pass}:   {function} {about}"), String::new()),
            Event::Ran { pass, number, failure, output_bytes, seconds } => {
                let ending = if failure.is_some() { "failed" } else { "ended" };
                let line = format!(
                    "{pass}: program {number} {ending} after {seconds:.1} s, with {output_bytes} bytes of output"
                );
                (line, failure.unwrap_or_default())
            }
            Event::PassEnded { pass, failure } => {
                (format!("{pass}: {}", if failure.is_some() { "failed" } else { "done" }), String::new())
            }
            Event::Ended { .. } => return,
        };
        let seconds = self.started.elapsed().as_secs();
        let mut shown =
            format!("{:2}:{:02} {}", seconds / 60, seconds % 60, text::shorten(&text::one_line(&line), 400));
        let lines: Vec<_> = detail.lines().filter(|line| !line.trim().is_empty()).collect();
        for line in lines.iter().take(SHOWN_SOURCE_LINES) {
            shown += &format!("\n      | {}", text::shorten(line, 160));
        }
        if lines.len() > SHOWN_SOURCE_LINES {
            shown += &format!("\n      | ({} more lines)", lines.len() - SHOWN_SOURCE_LINES);
        }
        terminal::note(&shown);
    }
}
