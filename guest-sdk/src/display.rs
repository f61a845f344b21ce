//! `{}` on every type, in a form that spends few tokens.

use crate::prelude::*;
use std::fmt::{Debug, Display, Formatter, Result};

macro_rules! display {
    ($($type:ty => |$value:ident, $out:ident| $body:expr;)*) => {$(
        impl Display for $type {
            fn fmt(&self, $out: &mut Formatter<'_>) -> Result {
                let $value = self;
                $body
            }
        }
    )*};
}

macro_rules! display_case_name {
    ($($type:ty)*) => {display! {$(
        $type => |case, out| out.pad(format!("{case:?}").rsplit("::").next().unwrap_or_default());
    )*}};
}

/// `main` prints its error with `{:?}`, so that form must be the readable one.
macro_rules! readable_error {
    ($($type:ty)*) => {$(
        impl Debug for $type {
            fn fmt(&self, out: &mut Formatter<'_>) -> Result {
                Display::fmt(self, out)
            }
        }
        impl std::error::Error for $type {}
    )*};
}

display_case_name!(Revision Change FileKind MatchKind SitlOutcome Severity Ruling);
readable_error!(ReadError DraftError);

display! {
    LineRange => |lines, out| match lines.first == lines.last {
        true => write!(out, "{}", lines.first),
        false => write!(out, "{}-{}", lines.first, lines.last),
    };
    DiffLine => |line, out| write!(out, "{} {}", line.line, line.text);
    ChangedFile => |file, out| write!(out, "{} ({}, +{} -{})", file.path, file.change, file.additions, file.deletions);
    Commit => |commit, out| write!(out, "{:.10} {}: {}", commit.sha, commit.author, commit.message.trim_end());
    Comment => |comment, out| write!(out, "{} ({}): {}", comment.author, comment.created_at, comment.body);
    Check => |check, out| write!(out, "{}: {}", check.name, check.state);
    Mention => |mention, out| write!(out, "{}:{}: {}", mention.path, mention.line, mention.text);
    Judgement => |judgement, out| write!(out, "{} {}: {}", judgement.id, judgement.ruling, judgement.reason);
    OpenFinding => |open, out| write!(out, "{} {}", open.id, open.finding);
    Sitl => |request, out| {
        let start = request.builds_on.as_ref().unwrap_or(&request.target);
        write!(out, "{start} {:?} at {}", request.tests, request.at)
    };
    SitlRun => |run, out| write!(out, "{} (receipt {})\n{}", run.outcome, run.receipt, run.log);
    DraftError => |error, out| write!(out, "the draft was not saved:\n- {}", error.problems.join("\n- "));
    PullRequest => |pr, out| {
        writeln!(out, "{}#{}: {}", pr.repository, pr.number, pr.title)?;
        one_per_line(&pr.files, out)
    };
    Draft => |draft, out| {
        writeln!(out, "{}", draft.summary)?;
        one_per_line(&draft.findings, out)
    };
    Finding => |finding, out| {
        let lines = finding.lines.map(|lines| format!(":{lines}")).unwrap_or_default();
        write!(out, "{} {}{lines} {}\n{}", finding.severity, finding.path, finding.title, finding.body)
    };
    Definition => |found, out| {
        let lines = LineRange { first: found.line, last: found.last_line };
        write!(out, "{}:{lines} {} {}\n{}", found.path, found.kind, found.qualified_name, found.source.trim_end())
    };
    Symbol => |symbol, out| {
        const SHOWN_DEFINITIONS: usize = 3;
        const SHOWN_USES: usize = 30;
        writeln!(out, "{} definitions and declarations:", symbol.total_definitions)?;
        for (index, found) in symbol.definitions.iter().enumerate() {
            match index < SHOWN_DEFINITIONS {
                true => writeln!(out, "{found}")?,
                false => writeln!(out, "{}:{} {} {}", found.path, found.line, found.kind, found.qualified_name)?,
            }
        }
        let shown = &symbol.uses[..symbol.uses.len().min(SHOWN_USES)];
        writeln!(out, "{} of {} uses:", shown.len(), symbol.total_uses)?;
        one_per_line(shown, out)
    };
    ReadError => |error, out| {
        let path = &error.path;
        match &error.problem {
            ReadProblem::NotFound(near) if near.is_empty() => write!(out, "{path}: not found"),
            ReadProblem::NotFound(near) => write!(out, "{path}: not found; nearest: {}", near.join(", ")),
            ReadProblem::Folder(entries) => write!(out, "{path}: a folder that holds {}", entries.join(", ")),
            ReadProblem::Symlink(target) => write!(out, "{path}: a symlink to {target}, which is not followed"),
            ReadProblem::Submodule(commit) => write!(out, "{path}: in a submodule at commit {commit}"),
            ReadProblem::Binary => write!(out, "{path}: a binary file"),
            ReadProblem::Refused(reason) => write!(out, "{path}: {reason}"),
        }
    };
}

pub(crate) fn one_per_line(items: &[impl Display], out: &mut Formatter<'_>) -> Result {
    items.iter().try_for_each(|item| writeln!(out, "{item}"))
}
