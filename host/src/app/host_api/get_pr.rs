//! `get-pr`.

use super::PassScope;
use crate::domain::change::pull_request::PullRequest;

pub(crate) fn answer(whole: &PullRequest, scope: &PassScope) -> PullRequest {
    let open_findings = scope.open_findings.clone();
    let mut pr = if scope.diff_only {
        PullRequest {
            files: whole.files.clone(),
            ..Default::default()
        }
    } else {
        whole.clone()
    };
    pr.files.retain(|file| !file.facts.is_excluded);
    for file in pr
        .files
        .iter_mut()
        .filter(|file| scope.bulk_data.contains(&file.path))
    {
        file.patch = String::new();
    }
    PullRequest {
        open_findings,
        ..pr
    }
}
