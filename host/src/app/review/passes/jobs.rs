//! Divides a pass's work into jobs, and says what each is shown. A job is one conversation with a model.

use super::{Panel, PanelState, prompt, shards};
use crate::app::host_api::PassScope;
use crate::app::review::presets::PassSpec;
use crate::domain::ledger::{Ledger, LedgerEntry, Outcome};
use crate::domain::pass::{PassView, Role};
use crate::domain::pull_request::{ChangedFile, FileKind};

/// More than this would not each get a careful look from one validator.
const FINDINGS_A_VALIDATOR: usize = 25;

pub struct PassJob<'a> {
    /// The pass's name, with a number where it has several jobs.
    pub name: String,
    pub spec: &'a PassSpec,
    /// The files whose diffs are in its first message.
    pub files: Vec<&'a ChangedFile>,
    /// The findings that it must judge.
    pub open: Vec<LedgerEntry>,
}

impl PassJob<'_> {
    pub fn scope(&self, ledger: &Ledger) -> PassScope<'static> {
        let ids_where = |wanted: fn(&&LedgerEntry) -> bool| {
            ledger.findings.iter().filter(wanted).map(|entry| entry.id.clone()).collect()
        };
        PassScope {
            preview: None,
            diff_only: self.spec.view == PassView::Diff,
            open_findings: self.open.iter().map(LedgerEntry::as_open).collect(),
            earlier: ids_where(|entry| entry.earlier),
            dismissed: ids_where(|entry| entry.outcome == Outcome::Dismissed),
            may_skip_earlier: self.spec.program().is_some(),
        }
    }
}

impl<'a> Panel<'a> {
    /// One for each pass and shard. The first pass also judges `earlier`, each in the shard that has its file.
    pub(super) fn finding_jobs(
        &self,
        finders: &[&'a PassSpec],
        mut earlier: Vec<LedgerEntry>,
    ) -> Vec<PassJob<'a>> {
        let changed = &self.runner.backends.subject.pr.files;
        let whole = [changed.iter().filter(|file| file.kind != FileKind::Binary).collect()];
        let mut jobs = Vec::new();
        for spec in finders {
            // A program has every diff from get-pr.
            let parts = if spec.program().is_some() { &whole[..] } else { &self.shards.parts };
            for (files, number) in parts.iter().zip(1..) {
                let is_last = number == parts.len();
                let is_here = |entry: &mut LedgerEntry| {
                    is_last || files.iter().any(|file| file.path == entry.finding.path)
                };
                let open = earlier.extract_if(.., is_here).collect();
                jobs.push(PassJob {
                    name: numbered(&spec.name, number, parts.len()),
                    spec,
                    files: files.clone(),
                    open,
                });
            }
        }
        jobs
    }

    pub(super) fn judging_jobs(&self, spec: &'a PassSpec, ledger: &Ledger) -> Vec<PassJob<'a>> {
        let mut open: Vec<_> = ledger.live().cloned().collect();
        if spec.role == Role::Tailor {
            open.retain(|entry| !entry.finding.severity.is_blocker() && !entry.posted);
        }
        open.sort_by(|a, b| a.finding.path.cmp(&b.finding.path));
        let groups = open.chunks(if spec.role == Role::Validate { FINDINGS_A_VALIDATOR } else { usize::MAX });
        let count = groups.len();
        let mut jobs = Vec::new();
        for (group, number) in groups.zip(1..) {
            let name = numbered(&spec.name, number, count);
            jobs.push(PassJob { name, spec, files: self.diffs_for(group), open: group.to_vec() });
        }
        jobs
    }

    /// The whole diff where it is one shard, since that is cached already. Else the files that the findings are on.
    fn diffs_for(&self, findings: &[LedgerEntry]) -> Vec<&'a ChangedFile> {
        if let [whole] = &self.shards.parts[..] {
            return whole.clone();
        }
        let mut room = self.runner.settings.limits.prompt_characters;
        let mut files = Vec::new();
        for &file in self.shards.parts.iter().flatten() {
            let size = shards::size_of(file);
            if size <= room && findings.iter().any(|entry| entry.finding.path == file.path) {
                room -= size;
                files.push(file);
            }
        }
        files
    }

    /// What passes share comes first, so that a provider caches it once.
    pub(super) fn first_message(&self, job: &PassJob, before: &PanelState) -> Vec<String> {
        let mut parts = vec![prompt::diff(&job.files)];
        let mut task = job.spec.prompt.clone();
        if job.spec.role == Role::Find && self.shards.parts.len() > 1 {
            task += "The diff above is one part of a larger one. Other passes have the rest; review only these files.\n";
        }
        if job.spec.role == Role::Tailor {
            task += &format!("\n# The notes\n{}\n", self.notes_on_author().unwrap_or_default());
        }
        if job.spec.view == PassView::Everything {
            parts.push(self.context.clone());
            let is_known =
                |entry: &&LedgerEntry| entry.earlier && job.open.iter().all(|open| open.id != entry.id);
            task += &prompt::known(before.ledger.findings.iter().filter(is_known));
        }
        task +=
            &prompt::open_findings(&job.open, &before.summary, self.runner.settings.limits.prompt_characters);
        if let Some(language) = &self.request.language {
            task += &format!(
                "\nWrite the summary, the findings and your reasons in this language: {language}.\n"
            );
        }
        parts.push(task);
        parts
    }
}

fn numbered(name: &str, number: usize, of: usize) -> String {
    if of == 1 { name.into() } else { format!("{name}.{number}") }
}
