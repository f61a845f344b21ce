//! The log that `-v` and `RUST_LOG` turn on, and the adapters' warnings.

use super::terminal;
use std::io::{self, Write};
use tracing::{Level, Metadata};
use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

pub(crate) fn start(verbosity: u8) {
    let level = if verbosity > 1 {
        LevelFilter::TRACE
    } else {
        LevelFilter::DEBUG
    };
    let mut wanted = EnvFilter::builder().from_env_lossy();
    if verbosity > 0 {
        wanted = wanted.add_directive(level.into());
    }
    // Libraries are left out, whatever RUST_LOG says: an HTTP library logs headers, and so tokens.
    let is_ours = |line: &Metadata| line.target().starts_with("host::");
    let is_logged = filter_fn(move |line| is_ours(line) && *line.level() > Level::WARN);
    let log = fmt::layer()
        .with_writer(|| LogWriter(""))
        .with_filter(is_logged)
        .with_filter(wanted);
    // A warning is for the person, such as that a cache was rebuilt, so it always shows.
    let is_warning = filter_fn(move |line| is_ours(line) && *line.level() == Level::WARN);
    let warnings = fmt::layer()
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_writer(|| LogWriter("warning: "));
    tracing_subscriber::registry()
        .with(log)
        .with(warnings.with_filter(is_warning))
        .init();
}

/// Gets one whole line at a time. As a note, it loses its control sequences and waits for a question's answer.
struct LogWriter(&'static str);

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::note(&format!(
            "{}{}",
            self.0,
            String::from_utf8_lossy(line).trim()
        ));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
