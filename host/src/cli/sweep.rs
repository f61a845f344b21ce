//! `host sweep`.

use super::Session;
use super::options::Options;
use super::progress::Progress;
use super::terminal;
use crate::adapters::store::database::Database;
use crate::app::board;
use crate::app::meter::Meter;
use crate::app::sweep::{Planner, Sweep, SweepPlan, SweepResult};
use crate::config::Budget;
use crate::domain::change::pull_request::in_words;
use crate::domain::findings::verdict::Status;
use crate::domain::policy::locator;
use crate::domain::policy::sweep::{SweepAction, SweepFilter};
use crate::domain::run::events::Observer;
use crate::util::error::describe;
use crate::util::text;
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

/// The most jobs that GitHub Actions makes of one matrix.
const MAX_MATRIX: usize = 256;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Pull requests to review without waiting: a URL, or owner/repo#N
    #[arg(value_name = "PR")]
    named: Vec<String>,
    /// Take pull requests with this label
    #[arg(long, value_name = "NAME")]
    label: Vec<String>,
    /// Take pull requests by this user
    #[arg(long, value_name = "LOGIN")]
    author: Vec<String>,
    /// Take reviewed pull requests whose head has moved
    #[arg(long)]
    follow_ups: bool,
    /// A repository to cover, in place of those in the settings
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Vec<String>,
    /// The forge, such as gitlab.com [default: that of the first URL, or else GitHub]
    #[arg(long, value_name = "HOST")]
    server: Option<String>,
    /// Show what would be done, and why. With --json, a job matrix for GitHub Actions
    #[arg(long)]
    plan: bool,
    /// Review and report, and deliver nothing
    #[arg(long)]
    dry_run: bool,
    /// The list of heads that were reviewed elsewhere [default: in the state folder]
    #[arg(long, value_name = "FILE")]
    reviewed: Option<PathBuf>,
    #[command(
        flatten,
        next_help_heading = "How to review; a budget is the whole sweep's"
    )]
    pub options: Options,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let progress = Progress::as_log(session);
    session.catch_signals()?;
    sweep(session, arguments, &progress).inspect_err(|error| session.hook.refused(error, &progress))
}

fn sweep(session: &Session, arguments: Arguments, progress: &Progress) -> Result<u8> {
    let Arguments {
        named,
        label,
        author,
        follow_ups,
        repo,
        server,
        plan,
        dry_run,
        reviewed,
        options,
    } = arguments;
    let (settings, listed) = (&session.settings, &session.settings.sweep);
    // A URL of GitHub's form never picks the server: the environment names that one.
    let url = named
        .iter()
        .find(|typed| typed.contains("/merge_requests/") || typed.contains("/pull-requests/"))
        .cloned();
    let server = server.or(listed.server.clone()).or(url.clone());
    let server = server.map(|typed| locator::host_in(&typed));
    let forge = session.forge_of_url(server.as_deref(), &url.unwrap_or_default())?;
    let with_tables = settings.repositories_on(&locator::authority(forge.web_url()));
    let repos = [repo, listed.repos.clone(), with_tables]
        .into_iter()
        .find(|repos| !repos.is_empty())
        .unwrap_or_default();
    let has_flags = !named.is_empty() || !label.is_empty() || !author.is_empty() || follow_ups;
    let filter = if has_flags {
        SweepFilter {
            named,
            labels: label,
            authors: author,
            follow_ups,
            repos,
        }
    } else {
        SweepFilter {
            named,
            labels: listed.labels.clone(),
            authors: listed.authors.clone(),
            follow_ups: listed.follow_ups,
            repos,
        }
    };
    let delivers =
        !dry_run && (!listed.deliver_labels.is_empty() || settings.has_a_table_that_delivers());
    let login = if delivers {
        Some(forge.current_user()?)
    } else {
        forge.current_user().ok()
    };
    let reviewed = reviewed.unwrap_or_else(|| session.state.join("reviewed-heads.txt"));
    let planner = Planner {
        settings,
        forge: &*forge,
        extensions: &session.extensions,
        has_approver: session.approver.is_some(),
        login: login.as_deref(),
        filter,
        dry_run,
    };
    let planned = planner.plan(&Database::open(&session.state)?, &reviewed, &session.tools)?;
    planned
        .warnings
        .iter()
        .for_each(|warning| progress.warn(warning));
    for error in &planned.errors {
        terminal::note(&format!("error: {error}"));
    }
    let unread = if planned.errors.is_empty() {
        None
    } else {
        Some(Status::Incomplete)
    };
    if plan {
        show_plan(session, &planned)?;
        return Ok(unread.map_or(0, Status::exit_code));
    }
    if unread.is_some() {
        session
            .hook
            .refused(&anyhow::anyhow!(planned.errors.join("\n")), progress);
    }

    let budget = options.budget(Budget {
        stall_minutes: settings.budget.stall_minutes,
        ..listed.budget
    });
    let own = Budget {
        usd: settings.budget.usd.or(budget.usd),
        stall_minutes: budget.stall_minutes,
        ..settings.budget
    };
    let meter = Meter::new(
        Budget {
            stall_minutes: f64::INFINITY,
            ..budget
        },
        &session.interrupt,
    )
    .into();
    let request_for = &|source| options.request(session, source, own);
    let done = Sweep {
        reviewer: &session.reviewer(),
        forge,
        meter,
        dry_run,
        request_for,
        observer: progress,
    }
    .run(&planned.items)?;
    if !done.is_empty()
        && let Err(error) = board::write(&session.state)
    {
        progress.warn(&describe(&error));
    }
    let count = |action| {
        planned
            .items
            .iter()
            .filter(|item| item.action == action)
            .count()
    };
    let (unchanged, waiting) = (count(SweepAction::Skip), count(SweepAction::Wait));
    session.show(
        &json!({"done": done, "unchanged": unchanged, "waiting": waiting, "errors": planned.errors}),
        || {
            done.iter().map(line).collect::<String>()
                + &format!("{} taken, {waiting} waiting, {unchanged} unchanged.", done.len())
        },
    )?;
    let statuses: Vec<_> = done
        .iter()
        .filter_map(|done| done.status)
        .chain(unread)
        .filter(|status| *status != Status::Complete)
        .collect();
    Ok(statuses
        .iter()
        .find(|status| **status == Status::BudgetSpent)
        .or(statuses.first())
        .map_or(0, |status| status.exit_code()))
}

fn line(done: &SweepResult) -> String {
    let status = done
        .status
        .map(in_words)
        .into_iter()
        .chain(done.verdict.map(in_words));
    let words: Vec<_> = status
        .chain(done.run.iter().map(|run| format!("run {run}")))
        .chain(done.reason.clone())
        .collect();
    format!("{}: {}\n", done.pr, words.join("; ").replace('\n', "\n  "))
}

fn show_plan(session: &Session, plan: &SweepPlan) -> Result<()> {
    let jobs: Vec<_> = plan
        .items
        .iter()
        .filter(|item| item.action == SweepAction::Review)
        .take(MAX_MATRIX)
        .collect();
    session.show(&json!({"include": jobs}), || {
        let lines = plan.items.iter().map(|item| {
            let fate = match (item.action, item.deliver) {
                (SweepAction::Review, true) => "; a draft follows",
                (SweepAction::Review, false) => "; it gets no draft",
                _ => "",
            };
            format!(
                "{:8}{}  {}{fate}",
                in_words(item.action),
                item.pr,
                text::one_line(&item.why)
            )
        });
        if plan.items.is_empty() {
            "No pull request fits.".into()
        } else {
            lines.collect::<Vec<_>>().join("\n")
        }
    })
}
