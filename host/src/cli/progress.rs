//! Shows a run as it happens.

use super::terminal;
use host::events::{Event, Observer};
use host::text;
use std::time::Instant;

const SHOWN_SOURCE_LINES: usize = 25;

pub struct Progress {
    started: Instant,
}

impl Progress {
    pub fn start() -> Self {
        Self { started: Instant::now() }
    }
}

impl Observer for Progress {
    fn notice(&self, event: Event) {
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
