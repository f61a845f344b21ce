//! The built-in `search` extension.

use crate::adapters::git::submodules::TargetBranch;
use crate::adapters::git::{Subject, parse_id};
use crate::adapters::symbols::Symbols;
use crate::app::meter::Meter;
use crate::domain::change::path::clean_path;
use crate::domain::change::pull_request::Revision;
use crate::domain::change::search::regex_of;
use crate::domain::change::symbol::Mention;
use crate::domain::run::events::Observer;
use crate::util::error::describe;
use crate::util::text;
use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_LINES: usize = 200;
const MAX_PATHS: usize = 2000;
const MAX_COMMITS: usize = 30;

/// The code that `search` reads, and what it needs to fetch that code's history.
pub(crate) struct SearchView<'a> {
    pub subject: &'a Subject,
    pub symbols: &'a Symbols<'a>,
    /// None for a recording.
    pub target: Option<&'a TargetBranch>,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
}

pub(crate) fn answer(view: &SearchView, function: &str, arguments: &Value) -> Value {
    run(view, function, arguments).map_or_else(
        |error| json!({"err": format!("{error:#}")}),
        |value| json!({"ok": value}),
    )
}

fn run(view: &SearchView, function: &str, arguments: &Value) -> Result<Value> {
    let text = |name: &str| arguments[name].as_str().unwrap_or_default();
    if function == "history" {
        return history(view, text("path"));
    }
    let regex = |name: &str| regex_of(text(name)).map_err(|problem| anyhow!(problem));
    let paths = regex("paths")?;
    let at = Revision::deserialize(&arguments["at"])?;
    let tree = view
        .subject
        .snapshot
        .tree(at)
        .map_err(|problem| anyhow!(problem))?;
    if function == "list-files" {
        let found: Vec<_> = tree
            .iter()
            .map(|(path, _)| path)
            .filter(|path| paths.is_match(path.as_bytes()))
            .collect();
        return Ok(json!({"paths": found[..found.len().min(MAX_PATHS)], "total": found.len()}));
    }
    let (hits, total) = view
        .symbols
        .matching_lines(regex("pattern")?, &paths, at, MAX_LINES)?;
    let lines: Vec<_> = hits
        .into_iter()
        .map(|hit| Mention {
            path: hit.path,
            line: hit.line,
            text: hit.text.trim().into(),
        })
        .collect();
    Ok(json!({"lines": lines, "total": total}))
}

fn history(view: &SearchView, path: &str) -> Result<Value> {
    let TargetBranch {
        repository, remote, ..
    } = view.target.context("a recording holds no history")?;
    let path =
        Some(clean_path(path).map_err(|problem| anyhow!(problem))?).filter(|path| !path.is_empty());
    let path = path.context("give a file or a folder")?;
    if let Some(remote) = remote {
        let head = parse_id(&view.subject.pr.head_sha)?;
        if let Err(error) = repository.fetch_history(remote, head, &|| view.meter.stop().is_some())
        {
            view.observer.warn(&describe(&error));
            bail!("the host could not fetch the history, and has told the operator why");
        }
    }
    let listed = repository.query(&[
        "rev-list",
        &format!("--max-count={MAX_COMMITS}"),
        &view.subject.pr.head_sha,
        "--",
        &path,
    ])?;
    let objects = repository.objects()?;
    let mut commits: Vec<_> = listed
        .lines()
        .map(|id| objects.commit(parse_id(id)?))
        .collect::<Result<_>>()?;
    commits
        .iter_mut()
        .for_each(|commit| commit.message = text::shorten(&commit.message, 2000));
    Ok(json!(commits))
}
