//! What a model is told before its first turn.

use crate::pr::{ChangedFile, PullRequest, diff, wit_name};
use crate::settings::{Harness, Settings};
use crate::snapshot::symbols::Touched;
use crate::text;
use std::fmt::Write;

pub const PRIMARY: &str = include_str!("../../../prompts/primary.md");

pub fn system() -> String {
    include_str!("../../../prompts/SYSTEM.md").into()
}

/// Fences others' text with a tag that holds a hash of it, which the text therefore cannot close.
pub fn untrusted(text: &str) -> String {
    let tag = format!("untrusted-{}", &text::digest([text])[..16]);
    format!("<{tag}>\n{}\n</{tag}>\n", text.trim_end())
}

/// The pull request in about `room` characters: what was said about it, then as many diffs as fit.
pub fn pull_request(pr: &PullRequest, room: usize) -> String {
    let about = description(pr, room / 5);
    let list = lines_within(pr.files.iter().map(heading), room / 5, "get_pr().files");
    let mut left = room.saturating_sub(about.len() + list.len());
    let (mut diffs, mut left_out) = (String::new(), Vec::new());
    for file in pr.files.iter().filter(|file| !file.patch.is_empty()) {
        let shown = (file.patch.len() <= left)
            .then(|| format!("=== {}\n{}", heading(file), diff::numbered(&file.patch)));
        match shown.filter(|shown| shown.len() <= left) {
            Some(shown) => {
                left -= shown.len();
                diffs += &shown;
            }
            None => left_out.push(one_line_path(&file.path)),
        }
    }
    let mut message = format!(
        "# The pull request\n{}\n# {}\n{}\n# The diff\nEach row starts with its line number: at the base for `-` rows, \
         else at the head.\n{}",
        untrusted(&about),
        text::count(pr.files.len(), "changed file"),
        untrusted(&list),
        untrusted(&diffs),
    );
    if !left_out.is_empty() {
        let paths = untrusted(&lines_within(left_out.into_iter(), room / 20, "get_pr().files"));
        let _ =
            write!(message, "\nThese diffs did not fit. Print their `patch` from get_pr().files:\n{paths}");
    }
    message
}

pub fn blast_radius(touched: &[Touched]) -> String {
    if touched.is_empty() {
        return String::new();
    }
    let lines: String = touched.iter().map(|touched| text::one_line(&touched.to_string()) + "\n").collect();
    format!(
        "\n# Definitions that the diff touches\nWith the number of lines that hold each one's bare name.\n{}",
        untrusted(&lines)
    )
}

pub fn sitl(pr: &PullRequest, settings: &Settings) -> String {
    let Some(profile) = settings.profile(&pr.repository) else { return String::new() };
    let tests = match profile.harness {
        Harness::Ardupilot => "A test is a method of the vehicle's class in Tools/autotest, and a new one must join its list of tests.".into(),
        Harness::Command => format!("A test runs as {:?}. The test harness is {:?}.", profile.test, profile.test_paths),
    };
    format!(
        "\n{}Targets: {}. {tests}\n",
        include_str!("../../../prompts/sitl.md"),
        pr.sitl_targets.join(", ")
    )
}

fn description(pr: &PullRequest, room: usize) -> String {
    let mut about = format!("Title: {}\n", text::shorten(&pr.title, 300));
    for (name, value) in
        [("Repository", &pr.repository), ("Author", &pr.author), ("Target branch", &pr.base_branch)]
    {
        if !value.is_empty() {
            let _ = writeln!(about, "{name}: {}", text::shorten(value, 200));
        }
    }
    let _ = writeln!(about, "\n{}", text::shorten(pr.body.trim(), room / 3));
    let commits = pr.commits.iter().map(|commit| {
        format!("{} {}", text::short_sha(&commit.sha), text::shorten(commit.message.trim(), 300))
    });
    let comments = pr.discussion.iter().rev().map(|comment| {
        let place = comment.path.as_ref().map(|path| format!(" on {path}")).unwrap_or_default();
        format!("{}{place}: {}", comment.author, text::shorten(comment.body.trim(), 600))
    });
    let checks = pr
        .checks
        .iter()
        .filter(|check| check.state != "success")
        .map(|check| format!("{}: {}", check.name, check.state));
    for (title, lines) in [
        ("Commits", lines_within(commits, room / 5, "get_pr().commits")),
        ("Discussion, newest first", lines_within(comments, room / 3, "get_pr().discussion")),
        ("Checks that have not passed", lines_within(checks, room / 10, "get_pr().checks")),
    ] {
        if !lines.is_empty() {
            let _ = write!(about, "\n{title}:\n{lines}");
        }
    }
    about
}

fn heading(file: &ChangedFile) -> String {
    let origin = file
        .previous_path
        .as_deref()
        .map(|path| format!(" from {}", one_line_path(path)))
        .unwrap_or_default();
    let (change, kind) = (wit_name(file.change), wit_name(file.kind));
    format!(
        "{} ({change}{origin}, {kind}, +{} -{})",
        one_line_path(&file.path),
        file.additions,
        file.deletions
    )
}

/// As a Rust string where it is not plain, so that a program can name it.
fn one_line_path(path: &str) -> String {
    if path.contains(|c: char| c.is_whitespace() || text::is_steering(c) || c == '"' || c == '\\') {
        format!("{path:?}")
    } else {
        path.into()
    }
}

fn lines_within(mut lines: impl Iterator<Item = String>, room: usize, rest_is_in: &str) -> String {
    let mut shown = String::new();
    while let Some(line) = lines.next() {
        if shown.len() + line.len() > room {
            return shown + &format!("({} more in {rest_is_in})\n", lines.count() + 1);
        }
        shown += &(line + "\n");
    }
    shown
}
