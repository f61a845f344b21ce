//! `host review`.

use super::options::Options;
use super::progress::Progress;
use super::{Session, terminal};
use anyhow::Result;
use host::error::{describe, refusal};
use host::events::Observer;
use host::report;
use host::review::{self, Request, Reviewed, Status, Summary, hook, outbox};
use host::store::database::Delivery;
use host::store::run_folder::RunFolder;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head
    pr: String,
    /// Store the draft, and send nothing to GitHub
    #[arg(long)]
    dry_run: bool,
    /// Add threads to your own pending review, and touch nothing else in it
    #[arg(long)]
    append: bool,
    /// Review again though this head was reviewed; resumes only a forced run that was cut short
    #[arg(long)]
    force: bool,
    /// Review a pull request that is closed or merged
    #[arg(long)]
    include_closed: bool,
    /// The run's folder [default: under ~/.local/state/draftbox/runs]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let progress = Progress::start();
    session.catch_signals()?;
    match review(session, arguments, &progress) {
        Err(error) if session.setup.is_interrupted() => {
            terminal::note(&format!("error: it was interrupted: {}", describe(&error)));
            Ok(Status::Incomplete.exit_code())
        }
        result => result.inspect_err(|error| hook::refused(&session.setup, error, &progress)),
    }
}

fn review(session: &Session, arguments: Arguments, progress: &Progress) -> Result<u8> {
    let Arguments { pr, dry_run, append, force, include_closed, out, options } = arguments;
    let source = session.source(&pr)?;
    let github = source.remote().filter(|_| !dry_run).map(|remote| remote.github.clone());
    let due = if append { Delivery::DueAppending } else { Delivery::Due };
    let delivery = if github.is_some() { due } else { Delivery::NotWanted };
    let request = options.request(session, source, options.budget(session.setup.settings.budget))?;
    let status = match review::review(
        &session.setup,
        Request { delivery, dry_run, force, include_closed, out, ..request },
        progress,
    )? {
        Reviewed::Run(summary, folder) => conclude(session, &summary, &folder)?,
        Reviewed::Busy => {
            return Err(refusal("another run is reviewing this pull request", "`host runs list` shows it"));
        }
        Reviewed::OnGitHub { run, head } => {
            let words = || {
                format!("GitHub holds the review that run {run} made of this head; --force reviews it again.")
            };
            session.show(
                &json!({"format": Summary::FORMAT, "status": Status::Complete, "head": head, "reused_from": run}),
                words,
            )?;
            0
        }
    };
    if let Some(Err(error)) =
        github.filter(|_| status == 0).map(|github| outbox::flush(&session.setup, &github, progress))
    {
        progress.warn(&describe(&error));
    }
    Ok(status)
}

pub fn conclude(session: &Session, summary: &Summary, folder: &RunFolder) -> Result<u8> {
    let report = folder.path.join(report::HTML_FILE);
    session.show(summary, || {
        format!("{}\nRun {}: {}", report::summary_text(summary), folder.id, report.display())
    })?;
    if let Some(reason) = &summary.reason {
        terminal::note(&format!("error: {reason}"));
    }
    Ok(summary.status.exit_code())
}
