//! `host ask`: one more pass on a finished run's record, which answers a question and saves no draft.

use super::Reviewer;
use super::passes::{PassRunner, ProgramWriter};
use crate::adapters::store::gate_journal::GateJournal;
use crate::adapters::store::run_lock::lock_pull;
use crate::app::findings::StoredFinding;
use crate::app::host_api::Gating;
use crate::app::meter::Meter;
use crate::app::past_run;
use crate::config::RepoPolicy;
use crate::domain::run::events::Observer;
use crate::util::error::refusal;
use anyhow::{Result, ensure};

const MAX_QUESTION_CHARACTERS: usize = 10_000;

impl Reviewer<'_> {
    pub(crate) fn ask(
        &self,
        found: &StoredFinding,
        policy: &RepoPolicy,
        question: &str,
        writer: ProgramWriter,
        observer: &dyn Observer,
    ) -> Result<String> {
        ensure!(
            (1..=MAX_QUESTION_CHARACTERS).contains(&question.trim().chars().count()),
            "give a question of 1 to {MAX_QUESTION_CHARACTERS} characters"
        );
        let run = &found.run;
        let busy = || {
            refusal(
                "another question on this run is being answered",
                "wait for it",
            )
        };
        let _only_question = lock_pull(self.state, &format!("ask {}", run.id))?.ok_or_else(busy)?;
        self.runtime.ensure_trial_passed()?;
        let mut fetched = past_run::fetch_again(run, self.git)?;
        fetched.subject.pr.sitl_targets.clear();

        let meter = Meter::new(self.settings.budget, self.interrupt);
        let backends = self.backends.open(
            &fetched,
            policy,
            Gating {
                run: &run.id,
                journal: GateJournal::default(),
                dry_run: true,
            },
            &meter,
            observer,
        );
        backends.fetch_added_packages();
        let runner = PassRunner {
            backends: &backends,
            runtime: self.runtime,
            settings: self.settings,
            state: self.state,
            folder: run,
        };
        let name = (1..)
            .map(|number| format!("ask.{number}"))
            .find(|name| !run.pass(name).exists())
            .unwrap_or_default();
        runner.answer(
            name,
            &[writer],
            &found.entry,
            &found.summary.receipts,
            question.trim(),
        )
    }
}
