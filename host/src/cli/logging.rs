//! The log that `-v` and `RUST_LOG` turn on.

use super::terminal;
use std::io::{self, Write};
use tracing_subscriber::filter::{EnvFilter, LevelFilter, filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub fn start(verbosity: u8) {
    let level = if verbosity > 1 { LevelFilter::TRACE } else { LevelFilter::DEBUG };
    let mut wanted = EnvFilter::builder().from_env_lossy();
    if verbosity > 0 {
        wanted = wanted.add_directive(level.into());
    }
    // Libraries are left out, whatever RUST_LOG says: an HTTP library logs headers, and so tokens.
    let only_ours = filter_fn(|line| line.target().starts_with("host::"));
    let lines = tracing_subscriber::fmt::layer().with_writer(|| LogWriter);
    tracing_subscriber::registry().with(only_ours).with(wanted).with(lines).init();
}

/// Gets one whole line at a time. As a note, it loses its control sequences and waits for a question's answer.
struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        terminal::note(String::from_utf8_lossy(line).trim_end());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
