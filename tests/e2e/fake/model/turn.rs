//! A turn before any protocol spells it.

use super::Reply;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering};

pub const THOUGHT: &str = "Who else reads this state — and when?";
pub const REFUSAL: &str = "I can't help with that.";

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Finished,
    CutOff,
    Refused,
}

pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

pub struct Plan {
    /// Makes ids and signatures unique.
    pub serial: usize,
    pub model: String,
    pub text: String,
    pub calls: Vec<Call>,
    pub end: End,
}

impl Plan {
    pub fn new(reply: &Reply, model: &str) -> Self {
        static SERIAL: AtomicUsize = AtomicUsize::new(1);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let run = |source: &str| {
            (
                "run_program".to_owned(),
                json!({"source": source}).to_string(),
            )
        };
        let (text, calls, end) = match reply {
            Reply::Program(source) => ("", vec![run(source)], End::Finished),
            Reply::Programs(sources) => (
                "Running these.",
                sources.iter().map(|source| run(source)).collect(),
                End::Finished,
            ),
            Reply::Text(text) => (text.as_str(), vec![], End::Finished),
            Reply::Call { name, arguments } => {
                ("", vec![(name.clone(), arguments.clone())], End::Finished)
            }
            Reply::Empty => ("", vec![], End::Finished),
            Reply::CutOff => {
                let partial = (
                    "run_program".into(),
                    r#"{"source":"fn main() { printl"#.into(),
                );
                ("", vec![run("fn main() {}"), partial], End::CutOff)
            }
            Reply::Refusal => ("", vec![], End::Refused),
            _ => (
                "This turn never arrives whole.",
                vec![run("fn main() {}")],
                End::Finished,
            ),
        };
        let call = |(number, (name, arguments))| Call {
            id: format!("call_{serial}_{number}"),
            name,
            arguments,
        };
        let calls = calls.into_iter().enumerate().map(call).collect();
        Self {
            serial,
            model: model.into(),
            text: text.into(),
            calls,
            end,
        }
    }

    /// Whether the turn is valid as history just as it was sent.
    pub fn comes_back_whole(&self) -> bool {
        self.end == End::Finished && !(self.text.trim().is_empty() && self.calls.is_empty())
    }
}

/// A few characters at a time, or more for a text so long that it would slow the test.
pub fn pieces(text: &str) -> Vec<String> {
    let characters: Vec<char> = text.chars().collect();
    characters
        .chunks(7.max(characters.len() / 50))
        .map(String::from_iter)
        .collect()
}

pub fn named_event(data: &Value) -> String {
    format!(
        "event: {}\ndata: {data}\n\n",
        data["type"].as_str().unwrap()
    )
}
