//! Runs one command after another in a jail, and keeps their log.

use super::bubblewrap::{End, Jail, TREE};
use crate::domain::proof::log_excerpt;
use crate::util::{files, text};
use anyhow::Result;
use cap_std::fs::Dir;
use std::time::{Duration, Instant};

const MAX_REPORT_BYTES: u64 = 16 << 20;

/// It sees how long a command has run, and its output so far. It says whether the command is overdue.
pub type Watch<'a> = Box<dyn FnMut(Duration, &[u8]) -> bool + 'a>;

pub struct Shell<'a> {
    pub jail: Jail<'a>,
    /// For each command.
    pub timeout: Duration,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
    pub watch: Watch<'a>,
    pub commands: Vec<Vec<String>>,
    pub log: String,
}

pub struct Output {
    pub status: i32,
    /// Both streams, without colour codes.
    pub text: String,
}

/// The error of a command that the host ended.
#[derive(Debug)]
pub struct CutShort(pub End);

impl std::error::Error for CutShort {}

impl std::fmt::Display for CutShort {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.0 {
            End::TimedOut => out.write_str("it ran out of time"),
            End::OverLimit(limit) => write!(out, "it is over its limit of {limit}"),
            _ => out.write_str("it was stopped"),
        }
    }
}

impl<'a> Shell<'a> {
    pub fn new(
        jail: Jail<'a>,
        timeout: Duration,
        should_stop: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        Self {
            jail,
            timeout,
            should_stop,
            watch: Box::new(|_, _| false),
            commands: vec![],
            log: String::new(),
        }
    }

    pub fn run(&mut self, command: &[impl AsRef<str>]) -> Result<Output> {
        let output = self.run_for_data(command)?;
        self.log += &output.text;
        Ok(output)
    }

    /// Logs the command, and leaves its output for the caller to put into words.
    pub fn run_for_data(&mut self, command: &[impl AsRef<str>]) -> Result<Output> {
        let words: Vec<String> = command.iter().map(|word| word.as_ref().into()).collect();
        self.log += &format!("$ {}\n", words.join(" "));
        self.commands.push(words);
        self.ask(command)
    }

    /// For a question to a tool, which no reader needs to see.
    pub fn ask(&mut self, command: &[impl AsRef<str>]) -> Result<Output> {
        let words: Vec<String> = command.iter().map(|word| word.as_ref().into()).collect();
        let started = Instant::now();
        let mut is_overdue = false;
        let mut ended = self.jail.run(&words, self.timeout, &mut |output| {
            is_overdue = (self.watch)(started.elapsed(), output);
            !is_overdue && !(self.should_stop)()
        })?;
        if is_overdue {
            ended.end = End::TimedOut;
        }
        let text = log_excerpt::without_colours(&ended.log);
        tracing::trace!(command = ?words, end = ?ended.end, "{text}");
        let End::Exited(status) = ended.end else {
            let cut_short = CutShort(ended.end);
            self.log += &format!(
                "{text}\n[ended after {} s: {cut_short}]\n",
                started.elapsed().as_secs()
            );
            return Err(cut_short.into());
        };
        Ok(Output { status, text })
    }

    /// The work tree. Over [layers](super::Access::layers), it holds only what was written in this jail's folder.
    pub fn written_tree(&self) -> Result<Dir> {
        let folder = self.jail.folder.join(TREE);
        Ok(Dir::open_ambient_dir(
            files::make_folder(&folder)?,
            cap_std::ambient_authority(),
        )?)
    }

    /// Reads and removes a file in the jail's /tmp. None where it is not there, or is over the limit.
    pub fn take_report(&self, name: &str) -> Option<String> {
        let folder =
            Dir::open_ambient_dir(self.jail.folder.join("tmp"), cap_std::ambient_authority())
                .ok()?;
        let file = files::open_within(&folder, name).ok()?;
        folder.remove_file(name).ok()?;
        Some(String::from_utf8_lossy(&text::read_limited(file, MAX_REPORT_BYTES).ok()?).into())
    }
}

impl Output {
    /// An error that quotes the end of the output, unless the command succeeded.
    pub fn check(self, doing: &str) -> Result<Self> {
        anyhow::ensure!(
            self.status == 0,
            "{doing} failed:\n{}",
            text::end_of(self.text.trim(), 1500)
        );
        Ok(self)
    }
}
