//! All output goes through here, and loses its control sequences. Data goes to stdout, the rest to stderr.

use host::text;
use serde::Serialize;
use std::io::Write;
use std::sync::Mutex;

/// Notes that wait while a question is on the screen, so that none can pass for part of it.
static HELD: Mutex<Option<Vec<String>>> = Mutex::new(None);
static ASKING: Mutex<()> = Mutex::new(());

/// A closed pipe is the reader's choice, and no reason to drop a run.
pub fn print(text: &str) {
    let _ = writeln!(std::io::stdout(), "{}", text::printable(text));
}

pub fn note(text: &str) {
    match &mut *HELD.lock().unwrap() {
        Some(held) => held.push(text.into()),
        None => _ = writeln!(std::io::stderr(), "{}", text::printable(text)),
    }
}

/// Whether the person answers yes. What was typed before the question does not count.
pub fn confirm(prompt: &str, should_stop: &dyn Fn() -> bool) -> bool {
    let _only_question = ASKING.lock().unwrap();
    *HELD.lock().unwrap() = Some(vec![]);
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
    let _ = writeln!(std::io::stdout(), "{}", text::printable_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}
