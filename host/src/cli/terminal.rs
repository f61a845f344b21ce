//! All output goes through here, and loses its control sequences. Data goes to stdout, the rest to stderr.

use anyhow::Context;
use host::util::text;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::Duration;

/// Notes that wait while a question is on the screen, so that none can pass for part of it.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);
static ASKING: Mutex<()> = Mutex::new(());
/// The line under all others that says what is under way. indicatif draws it only at a terminal.
static STATUS: Mutex<Option<ProgressBar>> = Mutex::new(None);
const SPINNER_TICK: Duration = Duration::from_millis(120);

pub fn set_status(text: &str) {
    let held = HELD.lock().unwrap();
    if held.is_some() || !std::io::stderr().is_terminal() {
        return;
    }
    let mut status = STATUS.lock().unwrap();
    let spinner = status.get_or_insert_with(|| {
        let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is valid");
        let spinner = ProgressBar::new_spinner().with_style(style);
        spinner.enable_steady_tick(SPINNER_TICK);
        spinner
    });
    spinner.set_message(text::printable(&text::one_line(text)));
}

pub fn clear_status() {
    if let Some(spinner) = STATUS.lock().unwrap().take() {
        spinner.finish_and_clear();
    }
}

pub fn print(text: &str) -> anyhow::Result<()> {
    write_out(&text::printable(text))
}

fn write_out(text: &str) -> anyhow::Result<()> {
    clear_status();
    check_written(writeln!(std::io::stdout(), "{text}"))
}

/// A closed pipe is the reader's choice. Any other failure has lost output.
pub fn check_written(written: std::io::Result<()>) -> anyhow::Result<()> {
    match written.and_then(|()| std::io::stdout().flush()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write the output"),
    }
}

pub fn note(text: &str) {
    let mut held = HELD.lock().unwrap();
    if let Some(held) = &mut *held {
        return held.push(text.into());
    }
    let write = || _ = writeln!(std::io::stderr(), "{}", text::printable(text));
    match &*STATUS.lock().unwrap() {
        Some(spinner) => spinner.suspend(write),
        None => write(),
    }
}

/// Whether the person answers yes. What was typed before the question does not count.
pub fn confirm(prompt: &str, should_stop: &dyn Fn() -> bool) -> bool {
    let _only_question = ASKING.lock().unwrap();
    *HELD.lock().unwrap() = Some(vec![]);
    clear_status();
    // SAFETY: the call takes plain integers.
    unsafe { libc::tcflush(0, libc::TCIFLUSH) };
    let _ = write!(std::io::stderr(), "{}", text::printable(prompt));
    let (mut input, mut line) = (libc::pollfd { fd: 0, events: libc::POLLIN, revents: 0 }, [0u8; 256]);
    let mut length = 0;
    while !should_stop() {
        // SAFETY: both buffers have the stated length. Reading past std's own buffer keeps no line for later.
        if unsafe { libc::poll(&mut input, 1, 50) } > 0 {
            length = unsafe { libc::read(0, line.as_mut_ptr().cast(), line.len()) }.max(0) as usize;
            break;
        }
    }
    let held = HELD.lock().unwrap().take();
    held.into_iter().flatten().for_each(|text| note(&text));
    matches!(line[..length].to_ascii_lowercase().trim_ascii(), b"y" | b"yes")
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    write_out(&text::printable_json(&serde_json::to_string_pretty(value)?))
}
