//! The one comment that says what became of earlier findings.

use super::wording;
use crate::domain::findings::inert;
use crate::domain::findings::ledger::{LedgerEntry, Outcome};
use crate::domain::findings::outgoing::MAX_TEXT;
use crate::domain::run::summary::Summary;
use crate::util::text;

/// None where there is nothing to tell.
/// A machine that lacks this run reads each line's id and outcome back from the forge, so their form is fixed.
pub(crate) fn comment(summary: &Summary) -> Option<String> {
    // What a program stopped raising before anyone posted it is no news.
    let is_news = |entry: &&LedgerEntry| {
        entry.earlier
            && entry.outcome != Outcome::Dismissed
            && (entry.posted || !summary.by_program)
    };
    let news: Vec<_> = summary.all_findings().filter(is_news).collect();
    let room = (MAX_TEXT / 5).checked_div(news.len())?.clamp(20, 600);
    let mut lines = String::new();
    for (index, entry) in news.iter().enumerate() {
        let telling = entry
            .rulings
            .iter()
            .find(|record| !record.ruling.keeps_alive())
            .or(entry.rulings.first());
        let reason = telling
            .map(|record| record.reason.as_str())
            .unwrap_or_default();
        let [title, reason] =
            [&entry.finding.title, reason].map(|text| inert::line(&text::shorten(text, room)));
        let untested = wording::no_test_decided(summary, entry)
            .map(|note| format!(" {}", inert::line(&note)))
            .unwrap_or_default();
        let line = format!(
            "- `{}` **{}** · {} · {title}: {reason}{untested}\n",
            entry.id, entry.outcome, entry.finding.severity
        );
        if lines.len() + line.len() > MAX_TEXT - 2000 {
            lines += &format!(
                "- and {} more, which the local report lists\n",
                news.len() - index
            );
            break;
        }
        lines += &line;
    }
    Some(format!(
        "**Earlier findings, at {}**\n\n{lines}\n",
        inert::code_span(text::short_sha(&summary.head))
    ))
}
