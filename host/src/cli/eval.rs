//! `host eval`.

use super::Session;
use super::options::Options;
use super::progress::Progress;
use crate::adapters::recording;
use crate::adapters::store::run_folder::{RunFolder, SUMMARY_FILE};
use crate::app::eval::{self, LabelledCase};
use crate::app::review::{ReviewRequest, Reviewed};
use crate::app::source::Source;
use crate::domain::findings::verdict::Status;
use crate::domain::run::events::Observer;
use crate::domain::run::summary::Summary;
use crate::util::error::refusal;
use anyhow::Result;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Folders to search for recordings that hold a labels.toml
    #[arg(required = true, value_name = "DIR")]
    places: Vec<PathBuf>,
    /// How many times to review each
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroU32,
    /// Where to keep the runs [default: under ~/.local/state/draftbox/evals]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Score the runs that are stored under this folder, and ask no model
    #[arg(long, value_name = "DIR", conflicts_with_all = ["out", "repeat", "Options"])]
    runs: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let cases = eval::find_cases(&arguments.places)?;
    let summaries = match &arguments.runs {
        Some(folder) => stored(folder)?,
        None => review_all(session, &cases, &arguments)?,
    };
    let runs_of = |case: &LabelledCase| {
        summaries
            .iter()
            .filter(|run| (&run.base, &run.head) == (&case.commits.0, &case.commits.1))
            .cloned()
            .collect()
    };
    let scored: Vec<(_, Vec<_>)> = cases
        .iter()
        .map(|case| (case, runs_of(case)))
        .filter(|(_, runs): &(_, Vec<_>)| !runs.is_empty())
        .collect();
    if scored.is_empty() {
        return Err(refusal(
            "no run is of these cases",
            "give --runs the folder that an earlier `host eval` named",
        ));
    }
    let scores = eval::score(&scored);
    session.show(&scores, || scores.to_string())?;
    Ok(if scores.unfinished > 0 {
        Status::Incomplete.exit_code()
    } else {
        0
    })
}

fn stored(folder: &Path) -> Result<Vec<Summary>> {
    let found = recording::find_files(&[folder.into()], SUMMARY_FILE)?;
    found
        .iter()
        .filter_map(|file| file.parent())
        .map(|run| RunFolder::open(run)?.summary())
        .collect()
}

fn review_all(
    session: &Session,
    cases: &[LabelledCase],
    Arguments {
        repeat,
        out,
        options,
        ..
    }: &Arguments,
) -> Result<Vec<Summary>> {
    let progress = Progress::as_log(session);
    let out = out
        .clone()
        .unwrap_or_else(|| session.state.join("evals").join(RunFolder::new_id()));
    session.catch_signals()?;
    let mut summaries = Vec::new();
    for round in 1..=repeat.get() {
        for (case, number) in cases
            .iter()
            .zip(1..)
            .take_while(|_| !session.interrupt.is_set())
        {
            let request = options.request(
                session,
                Source::Recording(case.folder.clone()),
                options.budget(session.settings.budget),
            )?;
            let out = Some(out.join(format!("{number:02}-{}/{round:03}", case.name())));
            if let Reviewed::Run(summary, ..) = session.reviewer().review(
                &ReviewRequest {
                    out,
                    dry_run: true,
                    is_isolated: true,
                    ..request
                },
                &progress,
            )? {
                summaries.push(*summary);
            }
        }
    }
    progress.phase(&format!("the runs are in {}", out.display()));
    Ok(summaries)
}
