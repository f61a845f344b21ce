//! What a finding's receipts hold, in the host's words.

use crate::domain::proof::{Evidence, Proof};
use crate::domain::receipt::SitlOutcome;
use crate::domain::{inert, log_excerpt};
use crate::util::text;

const SHOWN_LOG_CHARACTERS: usize = 600;
const SHOWN_PATCHES: usize = 2;

impl<'a> Evidence<'a> {
    /// Proof from before a rebase names the commit on which it ran.
    pub fn label(&self, head: &str) -> String {
        match self.proven_at() {
            None => "UNCONFIRMED".into(),
            Some(commit) if commit == head => "VERIFIED".into(),
            Some(commit) => format!("VERIFIED at {}", text::short_sha(commit)),
        }
    }

    /// None where nothing is cited. `code` sets off a name.
    pub fn conclusion(&self, head: &str, code: impl Fn(&str) -> String) -> Option<String> {
        let shown = match &self.proof {
            Some(Proof { test, by_fix: false, .. }) => {
                format!("Draftbox ran {}: it fails at the head, and passes at the base.", code(test))
            }
            Some(Proof { test, .. }) => {
                format!("Draftbox ran {}: it fails at the head, and passes with the fix below.", code(test))
            }
            None => {
                "Draftbox made these runs. They show no test that this change breaks, or that a fix mends."
                    .into()
            }
        };
        let doubt = if self.receipts.first()?.pr_changes_harness {
            " The pull request changes the test harness, so the results rest on its scripts."
        } else {
            ""
        };
        let is_patched =
            self.proof.as_ref().is_some_and(|proof| !proof.by_fix) && self.receipts[0].patch.is_some();
        let stale = match self.proven_at() {
            Some(commit) if commit != head => format!(
                " The head was {} then. The test has not run on {}.",
                code(text::short_sha(commit)),
                code(text::short_sha(head))
            ),
            _ => String::new(),
        };
        Some(shown + &stale + if is_patched { " Both runs had the patch below." } else { "" } + doubt)
    }

    pub fn markdown(&self, head: &str) -> String {
        let Some(mut shown) = self.conclusion(head, inert::code_span) else { return String::new() };
        shown += "\n\n";
        shown.extend(
            self.receipts
                .iter()
                .map(|receipt| format!("- {}\n", text::shorten(&receipt.statement(inert::code_span), 600))),
        );
        if let Some(failed) = self.receipts.iter().find(|receipt| receipt.outcome != SitlOutcome::Passed) {
            let log = text::printable(&log_excerpt::brief(&failed.log, SHOWN_LOG_CHARACTERS));
            shown += &format!("\nFrom the log of `{}`:\n\n{}\n", failed.id, inert::code_block("", &log));
        }
        for (id, patch) in self.patches().into_iter().take(SHOWN_PATCHES) {
            shown += &format!(
                "\nThe patch of `{id}`, which the reviewer wrote:\n\n{}\n",
                inert::code_block("diff", patch)
            );
        }
        shown + "\n"
    }

    /// Each patch once, with the first receipt that has it.
    pub fn patches(&self) -> Vec<(&'a str, &'a str)> {
        let mut patches = Vec::new();
        for receipt in &self.receipts {
            let new =
                receipt.patch.as_deref().filter(|patch| patches.iter().all(|(_, other)| other != patch));
            patches.extend(new.map(|patch| (receipt.id.as_str(), patch)));
        }
        patches
    }
}
