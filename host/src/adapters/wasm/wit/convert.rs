//! Converts between the types that `bindgen!` generates and `domain`'s.

use crate::domain::change::pull_request::{
    Change, ChangedFile, Check, Comment, Commit, FileKind, LineRange, PullRequest, Revision,
};
use crate::domain::change::search::{Hit, Hits, TextQuery};
use crate::domain::change::symbol::{Definition, MatchKind, Mention, Symbol};
use crate::domain::findings::draft::{Draft, Finding, Judgement, OpenFinding, Ruling, Severity};
use crate::domain::proof::receipt::SitlOutcome;
use crate::domain::run::functions::{ReadError, SitlError, SitlRequest, SitlRun};

use super::api;

/// Both ways, for an enum whose cases have the same names and hold no data.
macro_rules! same_cases {
    ($name:ident: $($case:ident),+) => {
        impl From<$name> for api::$name {
            fn from(from: $name) -> Self {
                match from { $($name::$case => Self::$case),+ }
            }
        }

        impl From<api::$name> for $name {
            fn from(from: api::$name) -> Self {
                match from { $(api::$name::$case => Self::$case),+ }
            }
        }
    };
}

same_cases!(Revision: Head, Base, Previous);
same_cases!(Change: Added, Modified, Removed, Renamed);
same_cases!(FileKind: Text, Binary, Symlink, Submodule);
same_cases!(MatchKind: Definition, Declaration, Text);
same_cases!(SitlOutcome: Passed, Failed, BuildFailed, TimedOut);
same_cases!(Severity: P0, P1, P2, P3, Nit);
same_cases!(Ruling: Confirmed, Adjusted, Refuted, Duplicate, Resolved, Partial, StillOpen, Disputed);

fn list<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

fn count(number: usize) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}

// From the guest.

impl From<api::LineRange> for LineRange {
    fn from(from: api::LineRange) -> Self {
        Self {
            first: from.first,
            last: from.last,
        }
    }
}

impl From<api::TextQuery> for TextQuery {
    fn from(from: api::TextQuery) -> Self {
        Self {
            pattern: from.pattern,
            is_regex: from.is_regex,
            ignore_case: from.ignore_case,
            paths: from.paths,
            context: from.context,
            page: from.page,
        }
    }
}

impl From<api::SitlRequest> for SitlRequest {
    fn from(from: api::SitlRequest) -> Self {
        Self {
            target: from.target,
            tests: from.tests,
            at: from.at.into(),
            patch: from.patch,
            builds_on: from.builds_on,
            script: from.script,
        }
    }
}

impl From<api::Finding> for Finding {
    fn from(from: api::Finding) -> Self {
        Self {
            severity: from.severity.into(),
            confidence: from.confidence,
            path: from.path,
            at: from.at.into(),
            lines: from.lines.map(Into::into),
            quote: from.quote,
            title: from.title,
            body: from.body,
            suggestion: from.suggestion,
            evidence: from.evidence,
            test: from.test,
        }
    }
}

impl From<api::Judgement> for Judgement {
    fn from(from: api::Judgement) -> Self {
        Self {
            id: from.id,
            ruling: from.ruling.into(),
            reason: from.reason,
            replacement: from.replacement.map(Into::into),
            same_as: from.same_as,
            evidence: from.evidence,
            test: from.test,
        }
    }
}

impl From<api::DraftReview> for Draft {
    fn from(from: api::DraftReview) -> Self {
        Self {
            summary: from.summary,
            findings: list(from.findings),
            judgements: list(from.judgements),
            reviewed: from.reviewed,
        }
    }
}

// To the guest.

impl From<LineRange> for api::LineRange {
    fn from(from: LineRange) -> Self {
        Self {
            first: from.first,
            last: from.last,
        }
    }
}

impl From<PullRequest> for api::PullRequest {
    fn from(from: PullRequest) -> Self {
        Self {
            repository: from.repository,
            number: from.number,
            title: from.title,
            body: from.body,
            author: from.author,
            state: from.state,
            labels: from.labels,
            base_branch: from.base_branch,
            base_sha: from.base_sha,
            head_branch: from.head_branch,
            head_sha: from.head_sha,
            from_fork: from.from_fork,
            sitl_targets: from.sitl_targets,
            files: list(from.files),
            commits: list(from.commits),
            discussion: list(from.discussion),
            checks: list(from.checks),
            open_findings: list(from.open_findings),
        }
    }
}

impl From<ChangedFile> for api::ChangedFile {
    fn from(from: ChangedFile) -> Self {
        Self {
            path: from.path,
            previous_path: from.previous_path,
            change: from.change.into(),
            kind: from.kind.into(),
            additions: from.additions,
            deletions: from.deletions,
            patch: from.patch,
        }
    }
}

impl From<Commit> for api::Commit {
    fn from(from: Commit) -> Self {
        Self {
            sha: from.sha,
            author: from.author,
            message: from.message,
        }
    }
}

impl From<Comment> for api::Comment {
    fn from(from: Comment) -> Self {
        Self {
            id: from.id,
            reply_to: from.reply_to,
            author: from.author,
            created_at: from.created_at,
            body: from.body,
            path: from.path,
            line: from.line,
        }
    }
}

impl From<Check> for api::Check {
    fn from(from: Check) -> Self {
        Self {
            name: from.name,
            state: from.state,
        }
    }
}

impl From<OpenFinding> for api::OpenFinding {
    fn from(from: OpenFinding) -> Self {
        Self {
            id: from.id,
            finding: from.finding.into(),
            head_sha: from.head_sha,
            sources: from.sources,
            judgements: list(from.judgements),
            replies: list(from.replies),
        }
    }
}

impl From<Finding> for api::Finding {
    fn from(from: Finding) -> Self {
        Self {
            severity: from.severity.into(),
            confidence: from.confidence,
            path: from.path,
            at: from.at.into(),
            lines: from.lines.map(Into::into),
            quote: from.quote,
            title: from.title,
            body: from.body,
            suggestion: from.suggestion,
            evidence: from.evidence,
            test: from.test,
        }
    }
}

impl From<Judgement> for api::Judgement {
    fn from(from: Judgement) -> Self {
        Self {
            id: from.id,
            ruling: from.ruling.into(),
            reason: from.reason,
            replacement: from.replacement.map(Into::into),
            same_as: from.same_as,
            evidence: from.evidence,
            test: from.test,
        }
    }
}

impl From<ReadError> for api::ReadError {
    fn from(from: ReadError) -> Self {
        match from {
            ReadError::NotFound(nearest) => Self::NotFound(nearest),
            ReadError::Folder(entries) => Self::Folder(entries),
            ReadError::Symlink(target) => Self::Symlink(target),
            ReadError::Submodule(commit) => Self::Submodule(commit),
            ReadError::Binary => Self::Binary,
            ReadError::Refused(reason) => Self::Refused(reason),
        }
    }
}

impl From<Symbol> for api::Symbol {
    fn from(from: Symbol) -> Self {
        Self {
            definitions: list(from.definitions),
            total_definitions: count(from.total_definitions),
            uses: list(from.uses),
            total_uses: count(from.total_uses),
        }
    }
}

impl From<Definition> for api::Definition {
    fn from(from: Definition) -> Self {
        Self {
            path: from.path,
            line: from.line,
            last_line: from.last_line,
            qualified_name: from.qualified_name,
            kind: from.kind.into(),
            source: from.source,
        }
    }
}

impl From<Mention> for api::Mention {
    fn from(from: Mention) -> Self {
        Self {
            path: from.path,
            line: from.line,
            text: from.text,
        }
    }
}

impl From<Hits> for api::Hits {
    fn from(from: Hits) -> Self {
        Self {
            hits: list(from.hits),
            total: from.total,
            next_page: from.next_page,
        }
    }
}

impl From<Hit> for api::Hit {
    fn from(from: Hit) -> Self {
        Self {
            path: from.path,
            line: from.line,
            text: from.text,
            before: from.before,
            after: from.after,
        }
    }
}

impl From<SitlRun> for api::SitlRun {
    fn from(from: SitlRun) -> Self {
        Self {
            receipt: from.receipt,
            outcome: from.outcome.into(),
            failed_tests: from.failed_tests,
            log: from.log,
        }
    }
}

impl From<SitlError> for api::SitlError {
    fn from(from: SitlError) -> Self {
        match from {
            SitlError::NotConfigured => Self::NotConfigured,
            SitlError::Denied(reason) => Self::Denied(reason),
            SitlError::Invalid(reason) => Self::Invalid(reason),
            SitlError::Unavailable(reason) => Self::Unavailable(reason),
        }
    }
}
