//! The command line. It alone touches the terminal, the environment and the home folder.

mod api;
mod approvals;
mod approver;
mod credentials;
mod deliver;
mod doctor;
mod environment;
mod eval;
mod models;
mod options;
mod progress;
mod record;
mod replay;
mod review;
mod run;
mod session;
mod terminal;
mod test;

use anyhow::Result;
use clap::{Parser, Subcommand};
use session::Session;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

const REFUSED: u8 = 1;

/// Draftbox reviews a pull request with a model that can act only through sandboxed Rust programs.
#[derive(Parser)]
#[command(name = "host", version)]
struct Arguments {
    /// The settings file [default: ~/.config/draftbox/config.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
    /// Let a gated call wait this long for `host approvals`: 90s, 30m or 2h; a bare number is minutes
    #[arg(long, global = true, value_name = "TIME", num_args = 0..=1, default_missing_value = "1h", value_parser = duration)]
    approval_wait: Option<Duration>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Review a pull request, and leave a pending draft
    Review(review::Arguments),
    /// Run one program against a pull request; never delivers
    Run(run::Arguments),
    /// Save a pull request for use offline
    Record(record::Arguments),
    /// Run programs against recorded pull requests, and check what they do
    Test(test::Arguments),
    /// Run a past review's programs again, and compare
    Replay(replay::Arguments),
    /// Show the interface that programs run against, with its gates
    Api(api::Arguments),
    /// Answer the calls that wait at a gate
    Approvals {
        #[command(subcommand)]
        command: Option<approvals::Command>,
    },
    /// Send a stored draft to GitHub
    Deliver(deliver::Arguments),
    /// Score reviews against labelled recordings
    Eval(eval::Arguments),
    /// Check the set-up
    Doctor,
}

pub fn main() -> ExitCode {
    let status = match std::env::args_os().nth(1) {
        Some(first) if first == host::guest::PRECOMPILE_COMMAND => precompile(),
        _ => match Arguments::try_parse() {
            Ok(arguments) => dispatch(arguments),
            Err(error) => {
                let _ = error.print();
                Ok(if error.use_stderr() { REFUSED } else { 0 })
            }
        },
    };
    status
        .unwrap_or_else(|error| {
            terminal::note(&format!("error: {}", host::error::describe(&error)));
            REFUSED
        })
        .into()
}

fn dispatch(arguments: Arguments) -> Result<u8> {
    let mut session = Session::open(arguments.config.as_deref(), arguments.json)?;
    session.setup.approver = approver::choose(arguments.approval_wait, &session.setup.state);
    match arguments.command {
        Command::Review(arguments) => review::run(&session, arguments),
        Command::Run(arguments) => run::run(&session, arguments),
        Command::Deliver(arguments) => deliver::run(&session, arguments),
        Command::Record(arguments) => record::run(&session, arguments),
        Command::Test(arguments) => test::run(&session, arguments),
        Command::Replay(arguments) => replay::run(&session, arguments),
        Command::Api(arguments) => api::run(&session, arguments),
        Command::Approvals { command } => approvals::run(&session, command),
        Command::Eval(arguments) => eval::run(&session, arguments),
        Command::Doctor => doctor::run(&session),
    }
}

fn duration(typed: &str) -> Result<Duration, &'static str> {
    let (number, unit) = typed.trim().split_at(typed.trim().trim_end_matches(char::is_alphabetic).len());
    let seconds = [("s", 1.0), ("", 60.0), ("m", 60.0), ("h", 3600.0), ("d", 86_400.0)]
        .into_iter()
        .find(|(name, _)| *name == unit);
    let time = number
        .trim()
        .parse::<f64>()
        .ok()
        .zip(seconds)
        .and_then(|(number, (_, seconds))| Duration::try_from_secs_f64(number * seconds).ok());
    time.ok_or("give a time such as 90s, 30m, 2h or 7d")
}

fn precompile() -> Result<u8> {
    let mut component = Vec::new();
    std::io::stdin().read_to_end(&mut component)?;
    std::io::stdout().write_all(&host::guest::precompile(&component)?)?;
    Ok(0)
}
