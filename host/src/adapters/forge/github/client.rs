//! The client for GitHub's API. The files beside this one add a method for each request.

use super::failure::stopped;
use super::pace::Pace;
use super::server::Server;
use super::transport::Transport;
use crate::adapters::forge::ANSWERS_CACHE;
use crate::adapters::forge::journal::Journal;
use crate::util::secret::Secret;
use crate::util::wait::Interrupt;
use crate::util::{text, wait};
use anyhow::Result;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub(crate) struct GitHub {
    pub(super) server: Server,
    pub(super) token: Option<Secret>,
    pub(super) interrupt: Interrupt,
    pub(super) transport: Transport,
    pub(super) pace: Mutex<Pace>,
    pub(super) journal: Journal,
    /// Where answers are kept with their ETags.
    pub(super) answers_folder: PathBuf,
    /// Until when a rate limit holds.
    pub(super) limited_until: Mutex<Option<Instant>>,
}

impl GitHub {
    pub(crate) fn new(
        server: Server,
        token: Option<Secret>,
        interrupt: Interrupt,
        state: &Path,
        cache: &Path,
    ) -> Result<Self> {
        Ok(Self {
            transport: Transport::new(&server, token.as_ref())?,
            journal: Journal::new(state, server.address(), interrupt.clone()),
            server,
            token,
            interrupt,
            pace: Mutex::default(),
            answers_folder: cache.join(ANSWERS_CACHE),
            limited_until: Mutex::default(),
        })
    }

    pub(super) fn wait(&self, length: Duration) -> Result<()> {
        wait::sleep(length, || self.interrupt.is_set()).map_err(stopped)
    }

    /// A server's words, fit for a log or a terminal.
    pub(super) fn quoted(&self, words: &str) -> String {
        let words = self
            .token
            .as_ref()
            .map_or_else(|| words.to_owned(), |token| token.redact(words));
        text::printable(&text::shorten(&text::one_line(&words), 500))
    }
}
