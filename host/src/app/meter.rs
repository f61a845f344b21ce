//! A run's clocks and tokens, and the reasons to stop it.

use crate::config::Budget;
use crate::domain::run::usage::Usage;
use crate::util::wait::Interrupt;
use serde::{Deserialize, Serialize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stop {
    Minutes,
    Tokens,
    Dollars,
    Stalled,
    Interrupted,
    /// Another pass met a fault of the machine.
    Halted,
}

impl std::fmt::Display for Stop {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(match self {
            Self::Minutes => "its budget of minutes is spent (--budget-minutes)",
            Self::Tokens => "its budget of tokens is spent (--budget-tokens)",
            Self::Dollars => "its budget of dollars is spent (--budget-usd)",
            Self::Stalled => "nothing happened for too long (--stall-minutes)",
            Self::Interrupted => "it was interrupted",
            Self::Halted => "the host failed in another pass",
        })
    }
}

pub(crate) struct Meter {
    budget: Budget,
    interrupt: Interrupt,
    /// A file whose presence asks this run to stop.
    pub stop_file: Option<std::path::PathBuf>,
    /// The sweep's meter, whose budget binds this run too.
    pub within: Option<Arc<Meter>>,
    readings: Mutex<Readings>,
}

struct Readings {
    started: Instant,
    progressed: Instant,
    usage: Usage,
    usd: f64,
    /// A reason to stop holds for good, so that every pass gives the same one.
    stop: Option<Stop>,
    paused: bool,
    waiters: u32,
}

impl Meter {
    pub(crate) fn new(budget: Budget, interrupt: &Interrupt) -> Self {
        let now = Instant::now();
        let readings = Readings {
            started: now,
            progressed: now,
            usage: Usage::default(),
            usd: 0.0,
            stop: None,
            paused: false,
            waiters: 0,
        };
        Self {
            budget,
            interrupt: interrupt.clone(),
            stop_file: None,
            within: None,
            readings: readings.into(),
        }
    }

    pub(crate) fn progressed(&self) {
        self.readings.lock().unwrap().progressed = Instant::now();
    }

    pub(crate) fn halt(&self) {
        self.readings
            .lock()
            .unwrap()
            .stop
            .get_or_insert(Stop::Halted);
    }

    /// Stops the clocks while a person decides. Callers take turns.
    pub(crate) fn paused<T>(&self, wait: impl FnOnce() -> T) -> T {
        let since = Instant::now();
        self.readings.lock().unwrap().paused = true;
        let result = wait();
        let mut readings = self.readings.lock().unwrap();
        readings.started += since.elapsed();
        (readings.progressed, readings.paused) = (Instant::now(), false);
        result
    }

    /// For work that has a time limit of its own, and so is no stall.
    pub(crate) fn while_waiting<T>(&self, work: impl FnOnce() -> T) -> T {
        self.readings.lock().unwrap().waiters += 1;
        let result = work();
        let mut readings = self.readings.lock().unwrap();
        (readings.progressed, readings.waiters) = (Instant::now(), readings.waiters - 1);
        result
    }

    /// Returns the run's tokens so far.
    pub(crate) fn spend(&self, usage: Usage, usd: f64) -> u64 {
        if let Some(sweep) = &self.within {
            sweep.spend(usage, usd);
        }
        let mut readings = self.readings.lock().unwrap();
        readings.usage += usage;
        readings.usd += usd;
        readings.usage.total()
    }

    /// A reason to drop whatever is under way.
    pub(crate) fn stop(&self) -> Option<Stop> {
        let mut readings = self.readings.lock().unwrap();
        let is_past =
            |since: Instant, minutes: f64| since.elapsed().as_secs_f64() >= minutes * 60.0;
        let now = if self.interrupt.is_set()
            || self.stop_file.as_ref().is_some_and(|file| file.exists())
        {
            Some(Stop::Interrupted)
        } else if readings.paused {
            None
        } else if is_past(readings.started, self.budget.minutes) {
            Some(Stop::Minutes)
        } else if readings.waiters == 0 && is_past(readings.progressed, self.budget.stall_minutes) {
            Some(Stop::Stalled)
        } else {
            None
        };
        readings.stop = readings
            .stop
            .or(now)
            .or_else(|| self.within.as_ref()?.stop());
        readings.stop
    }

    /// A reason not to ask a model again. What was paid for already is still used.
    pub(crate) fn stop_before_request(&self) -> Option<Stop> {
        let (tokens, usd) = {
            let readings = self.readings.lock().unwrap();
            (readings.usage.total(), readings.usd)
        };
        if let Some(stop) = self.stop() {
            Some(stop)
        } else if tokens >= self.budget.tokens {
            Some(Stop::Tokens)
        } else if self.budget.usd.is_some_and(|budget| usd >= budget) {
            Some(Stop::Dollars)
        } else {
            self.within.as_ref()?.stop_before_request()
        }
    }
}
