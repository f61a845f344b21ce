//! What happens in a run, as it happens: for the terminal, and for events.ndjson.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Phase {
        text: String,
    },
    Warning {
        text: String,
    },
    PassStarted {
        pass: String,
        model: String,
    },
    Turn {
        pass: String,
        text: String,
        tokens: u64,
        total_tokens: u64,
        seconds: f64,
        usd: Option<f64>,
    },
    Program {
        pass: String,
        number: u32,
        source: Option<String>,
    },
    Call {
        pass: String,
        function: String,
        about: String,
    },
    Ran {
        pass: String,
        number: u32,
        failure: Option<String>,
        output_bytes: usize,
        seconds: f64,
    },
    PassEnded {
        pass: String,
        failure: Option<String>,
    },
    Ended {
        status: String,
    },
}

pub trait Observer: Sync {
    fn notice(&self, event: Event);

    fn phase(&self, text: &str) {
        self.notice(Event::Phase { text: text.into() });
    }

    fn warn(&self, text: &str) {
        self.notice(Event::Warning { text: text.into() });
    }
}

pub(crate) struct Unobserved;

impl Observer for Unobserved {
    fn notice(&self, _: Event) {}
}

#[derive(Serialize, Deserialize)]
pub struct LoggedEvent {
    pub format: u32,
    pub at: jiff::Timestamp,
    #[serde(flatten)]
    pub event: Event,
}
