//! Runs tree-sitter in jailed children. Its grammars are C and read a stranger's files, so they stay out of the
//! process that holds the tokens.
//!
//! A child serves many files. A request is a line of JSON and then the file; the answer is a line of JSON.

use super::languages::Language;
use super::tags::{self, Parsed};
use crate::adapters::jail::compiler;
use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

/// The hidden command that runs [`serve_parser`].
pub const PARSE_COMMAND: &str = "parse";
const READY: &str = "ready\n";
const MAX_MEMORY_BYTES: u64 = 1 << 30;
const MAX_ANSWER_BYTES: u64 = 64 << 20;
/// The child gives up on a file long before this, unless it hangs.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);
const CPU_TIME: Duration = Duration::from_secs(600);

/// The child's side. It ends when the host closes its input.
pub fn serve_parser(mut input: impl BufRead, mut output: impl Write) -> Result<()> {
    compiler::confine_this_process(MAX_MEMORY_BYTES, CPU_TIME)?;
    output.write_all(READY.as_bytes())?;
    loop {
        output.flush()?;
        let mut heading = String::new();
        if input.read_line(&mut heading)? == 0 {
            return Ok(());
        }
        let (language, length, is_in_full): (Language, usize, bool) =
            serde_json::from_str(&heading)?;
        let mut text = vec![0; length];
        input.read_exact(&mut text)?;
        output.write_all(
            (serde_json::to_string(&tags::parse(language, &text, is_in_full))? + "\n").as_bytes(),
        )?;
    }
}

#[derive(Default)]
pub(crate) struct JailedParser {
    idle: Mutex<Vec<ParserProcess>>,
}

impl JailedParser {
    /// None where the file is too large or too slow to parse, or ends the child. An error means that none can start.
    pub(crate) fn parse(&self, language: Language, text: &[u8]) -> Result<Option<Parsed>> {
        self.request(language, text, false)
    }

    pub(crate) fn parse_in_full(&self, language: Language, text: &[u8]) -> Result<Option<Parsed>> {
        self.request(language, text, true)
    }

    fn request(&self, language: Language, text: &[u8], is_in_full: bool) -> Result<Option<Parsed>> {
        if !tags::is_parsable(text) {
            return Ok(None);
        }
        let idle = self.idle.lock().unwrap().pop();
        let mut process = match idle {
            Some(process) => process,
            None => ParserProcess::start().context("the jailed parser cannot start")?,
        };
        let Ok(parsed) = process.parse(language, text, is_in_full) else {
            return Ok(None);
        };
        self.idle.lock().unwrap().push(process);
        Ok(parsed)
    }
}

struct ParserProcess {
    child: Child,
    /// A socket, since a pipe has no time-outs.
    socket: BufReader<UnixStream>,
}

impl ParserProcess {
    fn start() -> Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(ANSWER_TIMEOUT))?;
        ours.set_write_timeout(Some(ANSWER_TIMEOUT))?;
        let mut command = Command::new("/proc/self/exe");
        command.env_clear();
        command
            .arg(PARSE_COMMAND)
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs));
        let mut process = Self {
            child: command.stderr(Stdio::null()).spawn()?,
            socket: BufReader::new(ours),
        };
        // It holds the child's end, which would hide that child's death.
        drop(command);
        ensure!(
            process.read_line()? == READY,
            "it could not enter its jail; `host doctor` tries that jail"
        );
        Ok(process)
    }

    fn parse(
        &mut self,
        language: Language,
        text: &[u8],
        is_in_full: bool,
    ) -> Result<Option<Parsed>> {
        let heading = serde_json::to_string(&(language, text.len(), is_in_full))? + "\n";
        self.socket
            .get_mut()
            .write_all(&[heading.as_bytes(), text].concat())?;
        let parsed: Option<Parsed> = serde_json::from_str(&self.read_line()?)?;
        // The host sizes and indexes lists by these numbers.
        let lines = 1..=memchr::memchr_iter(b'\n', text).count() as u32 + 2;
        for tag in parsed.iter().flat_map(|parsed| &parsed.tags) {
            ensure!(
                [tag.line, tag.first_line, tag.last_line]
                    .iter()
                    .all(|line| lines.contains(line))
            );
        }
        for item in parsed.iter().flat_map(|parsed| &parsed.test_items) {
            ensure!(item.range.start <= item.range.end);
            ensure!(item.range.end.max(item.own_end) <= text.len());
        }
        Ok(parsed)
    }

    fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.socket
            .by_ref()
            .take(MAX_ANSWER_BYTES)
            .read_line(&mut line)?;
        Ok(line)
    }
}

impl Drop for ParserProcess {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    const SOURCE: &[u8] = b"#[test]\nfn a() {}\n";

    /// Whether the host takes this answer from a child.
    fn is_taken(answer: &Value) -> bool {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        writeln!(theirs, "{answer}").unwrap();
        let mut process = ParserProcess {
            child: Command::new("true").spawn().unwrap(),
            socket: BufReader::new(ours),
        };
        process.parse(Language::Rust, SOURCE, true).is_ok()
    }

    #[test]
    fn an_answer_that_points_outside_the_file_is_refused() {
        let sound = json!(tags::parse(Language::Rust, SOURCE, true));
        assert!(is_taken(&sound));
        for (field, number) in [
            ("/tags/0/line", 0),
            ("/tags/0/first_line", 99),
            ("/tags/0/last_line", u32::MAX),
            ("/test_items/0/range/start", 99),
            ("/test_items/0/range/end", 99),
            ("/test_items/0/own_end", 99),
        ] {
            let mut answer = sound.clone();
            *answer.pointer_mut(field).unwrap() = number.into();
            assert!(!is_taken(&answer), "{field}");
        }
    }
}
