//! The one comment that says what became of earlier findings, and how our comments are read back.

use crate::inert;
use crate::pr::Severity;
use crate::review::{Booked, Outcome, Summary};
use crate::store::letter::MAX_TEXT;
use crate::text;

/// In a marker, in the place of a finding's id.
pub const RULINGS_ID: &str = "rulings";
const CLOSED: [Outcome; 3] = [Outcome::Resolved, Outcome::Refuted, Outcome::Duplicate];

/// None where there is nothing to tell.
pub fn comment(summary: &Summary) -> Option<String> {
    // What a program stopped raising before anyone posted it is no news.
    let is_news = |booked: &&Booked| {
        booked.earlier && booked.outcome != Outcome::Dismissed && (booked.posted || !summary.by_program)
    };
    let ruled: Vec<_> = summary.all_findings().filter(is_news).collect();
    let room = (MAX_TEXT / 5).checked_div(ruled.len())?.clamp(20, 600);
    let mut lines = String::new();
    for (index, booked) in ruled.iter().enumerate() {
        let telling =
            booked.rulings.iter().find(|ruled| !ruled.ruling.keeps_alive()).or(booked.rulings.first());
        let reason = telling.map(|ruled| ruled.reason.as_str()).unwrap_or_default();
        let [title, reason] =
            [&booked.finding.title, reason].map(|text| inert::line(&text::shorten(text, room)));
        let line = format!(
            "- `{}` **{}** · {} · {title}: {reason}\n",
            booked.id, booked.outcome, booked.finding.severity
        );
        if lines.len() + line.len() > MAX_TEXT - 2000 {
            lines += &format!("- and {} more, which the local report lists\n", ruled.len() - index);
            break;
        }
        lines += &line;
    }
    Some(format!(
        "**Earlier findings, at {}**\n\n{lines}\n",
        inert::code_span(text::short_sha(&summary.head))
    ))
}

/// The ids that such a comment calls closed.
pub fn closed_in(comment: &str) -> impl Iterator<Item = String> {
    comment.lines().filter_map(|line| {
        let (id, rest) = line.strip_prefix("- `")?.split_once("` **")?;
        CLOSED.iter().any(|outcome| rest.starts_with(&outcome.to_string())).then(|| id.to_owned())
    })
}

/// The severity, title and text of a finding's comment, which a person may have edited.
pub fn finding_in(comment: &str) -> (Severity, String, String) {
    let (heading, body) = comment.trim().split_once('\n').unwrap_or((comment.trim(), ""));
    let severity = heading
        .trim_start_matches('*')
        .split(' ')
        .next()
        .and_then(|name| serde_json::from_value(name.into()).ok());
    let title = inert::plain_line(heading.split_once("** · ").map_or(heading, |(_, title)| title));
    (severity.unwrap_or(Severity::P2), text::shorten(&title, 300), body.trim().into())
}
