//! Finds rustc, and runs it in the compiler jail. No cargo, so no build scripts, macros or network.

use crate::adapters::jail::child::{Exit, Job, Killed};
use crate::adapters::jail::{Tools, compiler};
use crate::util::error::Hint;
use crate::util::{files, text};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

pub(crate) const TARGET: &str = "wasm32-wasip2";
const SYSROOT_KEPT: Duration = Duration::from_secs(600);
const SHOWN_ERRORS: usize = 6;
const MAX_ERROR_CHARACTERS: usize = 1500;
const NO_FILES: &str = "error: a program is one file, and can read no other while it is compiled. \
                        Write its modules inline, and read the repository with `read_file`.";

pub(crate) struct Toolchain {
    sysroot: PathBuf,
    /// The standard library's file names, which hold a hash of the compiler.
    pub version: String,
}

impl Toolchain {
    /// Asking rustup takes a tenth of a program's start-up, so its answer is kept for a while.
    pub(crate) fn find(tools: &Tools, cache: &Path) -> Result<Self> {
        let kept = cache
            .join("programs")
            .join(text::digest([format!("{tools:?}")]) + ".sysroot");
        let age = std::fs::metadata(&kept)
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.elapsed().ok());
        let recent = age
            .filter(|age| *age < SYSROOT_KEPT)
            .and_then(|_| std::fs::read_to_string(&kept).ok());
        if let Some(Ok(toolchain)) = recent.map(|sysroot| Self::at(sysroot.into())) {
            return Ok(toolchain);
        }
        let asked = Job::new(
            tools.command("rustc").args(["--print", "sysroot"]),
            Duration::from_secs(60),
        )
        .run();
        let sysroot = asked
            .and_then(|exit| exit.into_text())
            .context("rustc does not run");
        let sysroot = sysroot.hint("install Rust 1.95 or later, from https://rustup.rs")?;
        let _ = files::write(&kept, sysroot.trim_end());
        Self::at(sysroot.trim_end().into())
    }

    fn at(sysroot: PathBuf) -> Result<Self> {
        let libraries = std::fs::read_dir(sysroot.join("lib/rustlib").join(TARGET).join("lib"));
        let libraries = libraries.with_context(|| format!("rustc lacks the target {TARGET}"));
        let libraries = libraries.hint(format!(
            "run `rustup target add {TARGET}`, or `host doctor --fix`"
        ))?;
        let mut names: Vec<_> = libraries
            .flatten()
            .map(|entry| entry.file_name().into_encoded_bytes())
            .collect();
        names.sort();
        Ok(Self {
            sysroot,
            version: text::digest(names),
        })
    }

    /// Runs in `scratch`. The inner error is for the program's writer.
    pub(crate) fn build_program(
        &self,
        arguments: &[&str],
        scratch: &Path,
        sdk: &Path,
        timeout: Duration,
    ) -> Result<Result<(), String>> {
        let mut readable = self.readable();
        readable.push(sdk.into());
        let mut rustc =
            compiler::command(&self.sysroot.join("bin/rustc"), &readable, scratch, timeout)?;
        rustc.arg(format!(
            "--extern=draftbox={}",
            sdk.join("libdraftbox.rlib").display()
        ));
        let exit = self.run(rustc, arguments, scratch, timeout)?;
        // The cause of a failed read, and even the errors beside it, would tell whether the path exists.
        if !exit.status.success() && has_failed_read(&String::from_utf8_lossy(&exit.stderr)) {
            return Ok(Err(NO_FILES.into()));
        }
        Ok(outcome(&exit, timeout))
    }

    pub(crate) fn build_sdk(
        &self,
        arguments: &[&str],
        scratch: &Path,
        timeout: Duration,
    ) -> Result<Result<(), String>> {
        let rustc = compiler::command_for_sdk(
            &self.sysroot.join("bin/rustc"),
            &self.readable(),
            scratch,
            timeout,
        )?;
        Ok(outcome(
            &self.run(rustc, arguments, scratch, timeout)?,
            timeout,
        ))
    }

    fn readable(&self) -> Vec<PathBuf> {
        vec![self.sysroot.join("bin"), self.sysroot.join("lib")]
    }

    fn run(
        &self,
        mut rustc: Command,
        arguments: &[&str],
        scratch: &Path,
        timeout: Duration,
    ) -> Result<Exit> {
        rustc
            .args([
                "--edition=2024",
                "--target",
                TARGET,
                "--color=never",
                "--cap-lints=allow",
            ])
            .args(arguments);
        rustc.arg("--sysroot").arg(&self.sysroot);
        // Keeps the cache's path out of panic messages, and so out of prompts and records.
        rustc.arg(format!("--remap-path-prefix={}=", scratch.display()));

        Job {
            max_output: 4 << 20,
            ..Job::new(&mut rustc, timeout)
        }
        .run()
    }
}

/// The error is for the writer of the source.
fn outcome(exit: &Exit, timeout: Duration) -> Result<(), String> {
    let messages = String::from_utf8_lossy(&exit.stderr);
    match exit.killed {
        None if exit.status.success() => Ok(()),
        Some(Killed::Timeout) => Err(format!(
            "the compiler ran out of time: its limit is {} s",
            timeout.as_secs()
        )),
        None if exit.status.code() != Some(1) => Err(format!(
            "the compiler ran out of memory or stack ({}); simplify the program\n{}",
            exit.status,
            text::shorten(&messages, 300)
        )),
        _ => Err(shortened(&messages)),
    }
}

/// Whether rustc or its linker looked for a file that the program names, and did not get it.
fn has_failed_read(messages: &str) -> bool {
    // The two codes are for a module with no file, and for one with two.
    const OF_RUSTC: [&str; 4] = [
        "error: couldn't read ",
        "error[E0583]",
        "error[E0761]",
        "error: could not find native static library",
    ];
    const OF_LINKER: [&str; 2] = [
        "lld: error: cannot open ",
        "lld: error: unable to find library",
    ];
    messages.lines().any(|line| {
        OF_RUSTC.iter().any(|start| line.starts_with(start))
            || OF_LINKER.iter().any(|words| line.contains(words))
    })
}

/// The first few errors, without the notes that point into libraries.
fn shortened(messages: &str) -> String {
    let is_summary = |error: &&str| {
        ["error: aborting", "Some errors", "For more"]
            .iter()
            .any(|start| error.starts_with(start))
    };
    let errors: Vec<_> = messages
        .split("\n\n")
        .map(str::trim_end)
        .filter(|error| !error.is_empty() && !is_summary(error))
        .collect();
    let mut shown = Vec::new();
    for error in errors.iter().take(SHOWN_ERRORS) {
        let is_noise = |line: &&str| {
            line.trim() == "|"
                || line.contains("/rustc/")
                || line.contains("= note: this error originates")
        };
        let lines: Vec<_> = error
            .lines()
            .filter(|line| !is_noise(line))
            .map(|line| text::shorten(line, 240))
            .collect();
        shown.push(text::shorten(&lines.join("\n"), MAX_ERROR_CHARACTERS));
    }
    if errors.len() > SHOWN_ERRORS {
        shown.push(format!(
            "and {}",
            text::count(errors.len() - SHOWN_ERRORS, "more error")
        ));
    }
    shown.join("\n\n")
}
