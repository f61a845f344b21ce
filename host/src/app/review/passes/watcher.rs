//! Ties one request to a model to the run's meter and its log.

use crate::adapters::llm::Watcher;
use crate::app::meter::Meter;
use crate::domain::run::events::Observer;
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub(crate) struct RequestWatcher<'a> {
    meter: &'a Meter,
    observer: &'a dyn Observer,
    /// A slow server is silent while it reads the prompt. Until its first word, or until then, that is no stall.
    reads_until: Mutex<Instant>,
}

impl<'a> RequestWatcher<'a> {
    pub(crate) fn new(
        meter: &'a Meter,
        observer: &'a dyn Observer,
        allowed_silence: Duration,
    ) -> Self {
        Self {
            meter,
            observer,
            reads_until: (Instant::now() + allowed_silence).into(),
        }
    }
}

impl Watcher for RequestWatcher<'_> {
    fn progressed(&self) {
        *self.reads_until.lock().unwrap() = Instant::now();
        self.meter.progressed();
    }

    fn retrying(&self, cause: &str, wait: Duration) {
        self.observer.warn(&format!(
            "{cause}; trying again in {:.1} s",
            wait.as_secs_f64()
        ));
    }

    fn mended(&self, cause: &str, change: &str) {
        self.observer.warn(&format!("{cause}; {change}"));
    }

    fn should_stop(&self) -> bool {
        if Instant::now() < *self.reads_until.lock().unwrap() {
            self.meter.progressed();
        }
        self.meter.stop().is_some()
    }
}
