//! The fixes of one stored review, file by file.

use crate::adapters::git::Git;
use crate::app::findings::StoredFinding;
use crate::app::past_run;
use crate::app::testing;
use crate::domain::change::pull_request::{ReviewedCode, Revision};
use crate::domain::findings::repair::{self, Conflict, FileFix, Repair};
use anyhow::Result;

/// What one finding's fix or test does to one file.
pub(crate) struct Part {
    finding: String,
    pub file: String,
    fix: FileFix,
}

impl Part {
    /// The file as it was reviewed, with its masks.
    pub(crate) fn reviewed(&self) -> &str {
        self.fix.reviewed.as_deref().unwrap_or_default()
    }
}

/// In the order of the findings' lines. A fix needs the others, since they may have changed its neighbours.
pub(crate) struct ReviewFixes(Vec<Part>);

impl ReviewFixes {
    /// Those of the run that holds this finding. Each patch is applied as it was for its test run.
    pub(crate) fn of(found: &StoredFinding, git: &Git) -> Result<Self> {
        let subject = past_run::fetch_again(&found.run, git)?.subject;
        let mut entries: Vec<_> = found.summary.all_findings().collect();
        entries.sort_by_key(|entry| entry.finding.lines.map(|lines| lines.first));
        let mut parts = Vec::new();
        for entry in entries {
            let mut own = Vec::new();
            for Repair { patch, run } in
                repair::repairs_for(entry, &found.summary.receipts, &subject)
            {
                // A test is of no use without its fix, nor may a fix lose its test in silence.
                let Ok(edits) = testing::apply_patch(&patch, &subject.snapshot, Revision::Head)?
                else {
                    own.clear();
                    break;
                };
                for (file, fixed) in edits {
                    let test_hunks = run
                        .and_then(|run| run.test_diffs.get(&file))
                        .cloned()
                        .unwrap_or_default();
                    let fix = FileFix {
                        reviewed: subject.text(&file, Revision::Head),
                        fixed,
                        test_hunks,
                    };
                    own.push(Part {
                        finding: entry.id.clone(),
                        file,
                        fix,
                    });
                }
            }
            parts.append(&mut own);
        }
        Ok(Self(parts))
    }

    pub(crate) fn of_finding(&self, id: &str) -> Vec<&Part> {
        self.0.iter().filter(|part| part.finding == id).collect()
    }

    /// The text of the part's file with that part in it, or None where it deletes the file.
    pub(crate) fn merge(
        &self,
        part: &Part,
        current: Option<&str>,
    ) -> Result<Option<String>, Conflict> {
        let of_file: Vec<_> = self
            .0
            .iter()
            .filter(|other| other.file == part.file)
            .map(|other| &other.fix)
            .collect();
        let own = of_file
            .iter()
            .take_while(|fix| !std::ptr::eq(**fix, &part.fix))
            .count();
        repair::merge(&of_file, own, current)
    }
}
