//! `host review`.

use super::progress::Progress;
use super::{Session, terminal};
use anyhow::Result;
use host::error::refusal;
use host::guest::Program;
use host::report;
use host::review::{self, Request, Summary, Writer};
use host::settings::Budget;
use host::store::run_folder::RunFolder;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head
    pr: String,
    /// Store the draft, and send nothing to GitHub
    #[arg(long)]
    dry_run: bool,
    /// anthropic, openai, openrouter or local, then the model's name; or replay/RUN, for a past run's turns
    #[arg(long, value_name = "PROVIDER/NAME", conflicts_with = "program")]
    model: Option<String>,
    /// Which passes to run
    #[arg(long, value_name = "NAME", default_value = "quick")]
    preset: String,
    /// A .rs or .wasm program to run in place of the model
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
    /// Add threads to your own pending review, and touch nothing else in it
    #[arg(long)]
    append: bool,
    /// Review again, even where this head was reviewed
    #[arg(long)]
    force: bool,
    /// The run's folder [default: under ~/.local/state/draftbox/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Stop after this many minutes [default: 90]
    #[arg(long, value_name = "N", value_parser = amount)]
    budget_minutes: Option<f64>,
    /// Ask no model after this many tokens [default: 10000000]
    #[arg(long, value_name = "N")]
    budget_tokens: Option<u64>,
    /// Stop when nothing has happened for this many minutes [default: 15]
    #[arg(long, value_name = "N", value_parser = amount)]
    stall_minutes: Option<f64>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.trim().parse().ok().filter(|number: &f64| *number >= 0.0).ok_or("give a number that is not negative")
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    if arguments.preset != "quick" {
        return Err(refusal(format!("there is no preset {:?}", arguments.preset), "use quick"));
    }
    let writer = match &arguments.program {
        Some(path) => Writer::Program {
            name: path.file_name().unwrap_or_default().display().to_string(),
            program: Program::read(path)?,
        },
        None => match arguments.model.as_deref().and_then(|model| model.strip_prefix("replay/")) {
            Some(run) => Writer::Stored(session.find_run(run)?),
            None => Writer::Model(session.main_model(arguments.model.as_deref())?),
        },
    };
    session.catch_signals()?;
    let usual = session.setup.settings.budget;
    let budget = Budget {
        minutes: arguments.budget_minutes.unwrap_or(usual.minutes),
        tokens: arguments.budget_tokens.unwrap_or(usual.tokens),
        stall_minutes: arguments.stall_minutes.unwrap_or(usual.stall_minutes),
    };
    let Arguments { preset, out, dry_run, append, .. } = arguments;
    let request =
        Request { source: session.source(&arguments.pr)?, writer, preset, budget, out, dry_run, append };
    let (summary, folder) = review::review(&session.setup, request, &Progress::start())?;
    conclude(session, &summary, &folder)
}

pub fn conclude(session: &Session, summary: &Summary, folder: &RunFolder) -> Result<u8> {
    let report = folder.path.join(report::MARKDOWN_FILE);
    session.show(summary, || {
        format!("{}\nRun {}: {}", report::summary_text(summary), folder.id, report.display())
    })?;
    if let Some(reason) = &summary.reason {
        terminal::note(&format!("error: {reason}"));
    }
    Ok(summary.status.exit_code())
}
