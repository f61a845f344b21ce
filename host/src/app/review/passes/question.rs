//! The pass behind `host ask`.

use super::pass::{PassInput, PassRunner};
use super::prompt;
use super::writer::ProgramWriter;
use crate::adapters::llm::Message;
use crate::adapters::store::record::{RecordEntry, RecordReader};
use crate::app::host_api::PassScope;
use crate::domain::change::shown_diff::DiffPart;
use crate::domain::findings::ledger::LedgerEntry;
use crate::domain::proof::receipt::Receipt;
use crate::util::text;
use anyhow::{Context, Result, bail};

const DIFF_CHARACTERS: usize = 40_000;

impl<'a> PassRunner<'a> {
    pub(crate) fn answer(
        self,
        name: String,
        writers: &'a [ProgramWriter],
        entry: &LedgerEntry,
        receipts: &[Receipt],
        question: &str,
    ) -> Result<String> {
        let pr = &self.backends.subject.pr;
        let part = pr
            .file(&entry.finding.path)
            .map(|file| DiffPart::whole(file).split(DIFF_CHARACTERS).remove(0));
        let mut finding = prompt::finding(entry);
        for run in entry.evidence(receipts).receipts {
            finding += &format!(
                "{}\n{}\n",
                run.statement(str::to_owned),
                text::shorten(run.patch.as_deref().unwrap_or_default(), 3000)
            );
        }
        let task = format!(
            "\n{}\n# The finding\n{}\n# The question\n{question}\n",
            include_str!("../../../../../prompts/ask.md"),
            prompt::untrusted(&finding)
        );
        let first_message = vec![
            prompt::diff(part.as_slice()),
            prompt::pull_request(pr, DIFF_CHARACTERS),
            task,
        ];
        let scope = PassScope {
            is_a_question: true,
            ..PassScope::default()
        };
        if let Some(failure) = self
            .run(PassInput {
                name: name.clone(),
                writers,
                scope,
                first_message,
            })?
            .failure
        {
            bail!("there is no answer: {failure}");
        }
        let said = |entry: &RecordEntry| match entry {
            RecordEntry::Message {
                message: Message::Assistant(turn),
            } => Some(turn.text.trim().to_owned()),
            _ => None,
        };
        let last = RecordReader::entries_in(&self.folder.pass(&name))?
            .iter()
            .rev()
            .find_map(said);
        last.filter(|answer| !answer.is_empty())
            .context("the model gave no answer")
    }
}
