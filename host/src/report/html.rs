//! report.html: one file that loads nothing and runs nothing.

use super::evidence::suggestion_as_diff;
use super::plain::INDEXED_FINDINGS;
use super::{check_wording, tests_table, wording};
use crate::domain::findings::coverage::Coverage;
use crate::domain::findings::inert;
use crate::domain::findings::ledger::LedgerEntry;
use crate::domain::policy::locator;
use crate::domain::run::events::{Event, LoggedEvent};

use crate::domain::change::pull_request::Revision;
use crate::domain::run::summary::Summary;
use crate::util::text;
use anyhow::Result;
use minijinja::Environment;
use serde_json::{Value, json};
use std::collections::HashMap;

/// Fills a template that extends page.html. Every value is escaped, but for those that `prose` made.
pub(crate) fn page(template: &str, values: &Value) -> Result<String> {
    let mut templates = Environment::new();
    templates.add_filter("prose", |text: String| {
        minijinja::Value::from_safe_string(inert::html(&text))
    });
    templates.add_filter("title_line", |text: String| {
        minijinja::Value::from_safe_string(
            inert::html(&inert::line(&text))
                .replace("<p>", "")
                .replace("</p>\n", ""),
        )
    });
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("this.html", template)?;
    Ok(text::printable(
        &templates
            .get_template("this.html")?
            .render(minijinja::value::Serde(values))?,
    ))
}

pub(crate) fn report_html(summary: &Summary, events: &[LoggedEvent]) -> Result<String> {
    let shown = |findings: &[LedgerEntry]| {
        findings
            .iter()
            .map(|entry| finding(summary, entry))
            .collect::<Vec<_>>()
    };
    let files = |state| {
        summary
            .coverage
            .iter()
            .filter(|file| file.state == state)
            .collect::<Vec<_>>()
    };
    let answers = summary.check.clone().unwrap_or_default().beside_findings();
    let values = json!({
        "tests_run": wording::tests_run(summary),
        "table": tests_table::rows_of(summary),
        "answers": check_wording::four_answers(&answers),
        "details": check_wording::details(&answers, &str::to_owned),
        "has_index": summary.findings.len() >= INDEXED_FINDINGS,
        "run": summary,
        "name": summary.name(),
        "verdict": wording::headline(summary),
        "counts": format!("{}; {}.", wording::findings(summary), wording::coverage(summary)),
        "cost": wording::cost(summary),
        "cautions": wording::cautions(summary),
        "findings": shown(&summary.findings),
        "dropped": shown(&summary.dropped),
        "skipped": wording::not_reviewed(summary),
        "flagged": files(Coverage::HasFindings),
        "clean": files(Coverage::ReviewedClean),
        "calls": summary.calls.iter().map(wording::call).collect::<Vec<_>>(),
        "lanes": timeline(summary, events),
    });
    page(include_str!("report.html"), &values)
}

fn finding(summary: &Summary, entry: &LedgerEntry) -> Value {
    let (finding, evidence) = (&entry.finding, entry.evidence(&summary.receipts));
    let line = finding.lines.map(|lines| {
        format!(
            "{}{}",
            if finding.at == Revision::Base {
                'L'
            } else {
                'R'
            },
            lines.first
        )
    });
    let link = summary
        .url
        .as_ref()
        .map(|url| locator::link_into_diff(url, &finding.path, &line.unwrap_or_default()));
    let is_marked = |number| {
        finding
            .lines
            .is_some_and(|lines| (lines.first..=lines.last).contains(&number))
    };
    let code = entry
        .code
        .iter()
        .flat_map(|code| code.lines.iter().zip(code.first..));
    let receipts = evidence.receipts.iter().map(|receipt| {
        let commands: Vec<_> = receipt.commands.iter().map(|command| command.join(" ")).collect();
        json!({"statement": receipt.statement(str::to_owned), "commands": commands.join("\n"), "log": receipt.log})
    });
    let rulings = entry
        .rulings
        .iter()
        .map(|record| json!({"what": wording::ruling(record, finding), "reason": record.reason, "before": record.before}));
    json!({
        "it": entry,
        "severity": finding.severity.to_string(),
        "label": evidence.label(&summary.head),
        "place": finding.place(),
        "link": link,
        "standing": wording::standing(entry),
        "code": code.map(|(text, number)| json!({"number": number, "text": text, "marked": is_marked(number)})).collect::<Vec<_>>(),
        "outcome": evidence.outcome(&summary.head, &str::to_owned),
        "tests": evidence.tests(&str::to_owned),
        "fix": evidence.fix(&str::to_owned),
        "suggestion": suggestion_as_diff(finding, entry.code.as_ref()),
        "has_a_harmful_fix": evidence.has_a_harmful_fix(),
        "no_test_decided": wording::no_test_decided(summary, entry),
        "fix_result": evidence.fix_result(&str::to_owned),
        "not_tried": wording::not_tried(entry),
        "receipts": receipts.collect::<Vec<_>>(),
        "rulings": rulings.collect::<Vec<_>>(),
    })
}

/// A lane for each pass, with a bar for each turn and program since the run last started.
fn timeline(summary: &Summary, events: &[LoggedEvent]) -> Vec<Value> {
    let (mut bars, mut programs, mut sources) = (
        HashMap::<&str, Vec<Value>>::new(),
        HashMap::<&str, Vec<Value>>::new(),
        HashMap::new(),
    );
    for LoggedEvent { at, event, .. } in events {
        let (pass, seconds, kind) = match event {
            Event::Turn { pass, seconds, .. } => (pass, seconds, "turn"),
            Event::Program { pass, source, .. } => {
                sources.insert(
                    pass,
                    source.as_deref().map(|source| text::shorten(source, 6000)),
                );
                continue;
            }
            Event::Ran {
                pass,
                number,
                failure,
                seconds,
                ..
            } => {
                let program = json!({"number": number, "seconds": seconds, "failure": failure, "source": sources.remove(pass)});
                programs.entry(pass).or_default().push(program);
                (
                    pass,
                    seconds,
                    if failure.is_some() {
                        "failed"
                    } else {
                        "program"
                    },
                )
            }
            _ => continue,
        };
        let percent =
            |seconds: f64| (100.0 * seconds / summary.seconds.max(0.001)).clamp(0.0, 100.0);
        let end = at.duration_since(summary.started_at).as_secs_f64();
        let bar = json!({"kind": kind, "left": format!("{:.2}", percent(end - seconds)), "width": format!("{:.2}", percent(*seconds))});
        if end > 0.0 {
            bars.entry(pass).or_default().push(bar);
        }
    }
    let lanes = summary.passes.iter().map(|pass| {
        let (name, usd) = (pass.name.as_str(), pass.usd.map_or("no price".into(), |usd| format!("${usd:.2}")));
        json!({"pass": pass, "tokens": pass.usage.total(), "usd": usd, "bars": bars.remove(name).unwrap_or_default(), "programs": programs.remove(name).unwrap_or_default()})
    });
    lanes.collect()
}
