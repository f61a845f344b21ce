//! board.html: all pull requests, recent runs, the outbox, and what each day cost.

use super::HTML_FILE;
use crate::store::database::{Database, Row};
use crate::store::files;
use crate::store::live::Live;
use anyhow::Result;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

const PULLS: usize = 1000;
const RUNS: usize = 30;
const DAYS: usize = 30;

pub fn write(state: &Path) -> Result<PathBuf> {
    let rows = Database::open(state)?.all()?;
    let mut seen = HashSet::new();
    let latest = rows.iter().rev().filter(|row| row.generation.is_some() && seen.insert(&row.pull));
    let values = json!({
        "now": jiff::Timestamp::now().strftime("%F %R").to_string(),
        "pulls": latest.take(PULLS).map(|row| shown(row, state)).collect::<Vec<_>>(),
        "runs": rows.iter().rev().take(RUNS).map(|row| shown(row, state)).collect::<Vec<_>>(),
        "outbox": rows.iter().filter(|row| row.delivery.is_due()).map(|row| shown(row, state)).collect::<Vec<_>>(),
        "days": days(&rows),
    });
    let path = state.join("board.html");
    files::write(&path, super::html::page(include_str!("board.html"), &values)?).map(|()| path)
}

fn shown(row: &Row, state: &Path) -> Value {
    // A relative link survives a copy of the state folder to another machine.
    let report = Some(row.folder.join(HTML_FILE)).filter(|report| report.exists()).and_then(|report| {
        match report.strip_prefix(state) {
            Ok(relative) => Some(relative.display().to_string()),
            Err(_) => url::Url::from_file_path(&report).ok().map(Into::into),
        }
    });
    let when = |at: jiff::Timestamp| at.strftime("%m-%d %R").to_string();
    json!({
        "it": row, "name": row.name(), "report": report, "state": row.state(Live::is_alive(state, &row.id)),
        "started": when(row.started_at), "retry": if row.is_ripe() { "the next run".into() } else { when(row.retry_at) },
    })
}

fn days(rows: &[Row]) -> Vec<Value> {
    let mut days: BTreeMap<String, Vec<&Row>> = BTreeMap::new();
    rows.iter().for_each(|row| days.entry(row.started_at.strftime("%F").to_string()).or_default().push(row));
    let tokens = |rows: &[&Row]| rows.iter().map(|row| row.tokens as f64).sum::<f64>();
    let most = days.values().rev().take(DAYS).map(|rows| tokens(rows)).fold(1.0, f64::max);
    let day = |(day, rows): (&String, &Vec<&Row>)| {
        let unpriced =
            if rows.iter().any(|row| row.usd.is_none() && row.tokens > 0) { " and more" } else { "" };
        let usd = format!(
            "${:.2}{unpriced}",
            rows.iter().filter_map(|row| row.usd).fold(0.0, |sum, usd| sum + usd)
        );
        json!({"day": day, "runs": rows.len(), "tokens": tokens(rows) as u64, "usd": usd, "percent": (100.0 * tokens(rows) / most).round()})
    };
    days.iter().rev().take(DAYS).map(day).collect()
}
