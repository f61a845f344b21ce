//! `get-pr`.

use super::PassScope;
use crate::domain::pull_request::PullRequest;

pub fn answer(whole: &PullRequest, scope: &PassScope) -> PullRequest {
    let open_findings = scope.open_findings.clone();
    if scope.diff_only {
        PullRequest { files: whole.files.clone(), open_findings, ..Default::default() }
    } else {
        PullRequest { open_findings, ..whole.clone() }
    }
}
