//! `save-draft-review`: corrects what has one sure correction, and lists every other problem.

use super::HostApi;
use super::placement::place;
use crate::domain::change::path::clean_path;
use crate::domain::change::pull_request::{LineRange, Revision};
use crate::domain::findings::draft::{Draft, Finding, Judgement, Ruling};
use crate::domain::findings::inert;
use crate::domain::findings::suggestion::Suggestion;
use crate::domain::policy::secrets::masks;
use crate::domain::proof::claim::{self, NoClaim};
use crate::domain::proof::label::MAX_RECEIPTS;
use crate::util::text;
use anyhow::Result;
use std::collections::BTreeSet;

const MAX_FINDINGS: usize = 200;
const MAX_DRAFT_BYTES: usize = 4 << 20;
const MAX_TITLE_CHARACTERS: usize = 300;
/// A suggestion is never cut, so it must fit a comment with room to spare.
const MAX_SUGGESTION_CHARACTERS: usize = 20_000;
const MAX_PATCHES: usize = 3;

impl HostApi<'_> {
    pub(super) fn check_and_save(&mut self, mut draft: Draft) -> Result<Result<(), Vec<String>>> {
        if draft.findings.len() > MAX_FINDINGS
            || serde_json::to_vec(&draft)?.len() > MAX_DRAFT_BYTES
        {
            let limits = format!("{MAX_FINDINGS} findings, or {} MB", MAX_DRAFT_BYTES >> 20);
            return Ok(Err(vec![format!(
                "the draft is over the limit of {limits}; keep what matters most"
            )]));
        }
        if self.draft.is_some()
            && self
                .backends
                .publication()
                .is_some_and(|call| !call.is_after(&self.program, self.gated_calls))
        {
            return Ok(Err(vec![
                "the review is published, so its draft cannot change".into(),
            ]));
        }
        let (mut problems, mut remarks) = (Vec::new(), Vec::new());
        if self.scope.only_words && !draft.findings.is_empty() {
            draft.findings.clear();
            remarks.push(
                "this pass only merges and words findings, so its new ones are left out".into(),
            );
        }
        if draft.summary.trim().is_empty() {
            problems.push("the summary is empty; say in a sentence or two what you found".into());
        }
        self.keep_masks_out(&mut draft, &mut remarks);
        problems
            .extend(claims_proof(&draft.summary).map(|problem| format!("the summary: {problem}")));
        for (finding, number) in draft.findings.iter_mut().zip(1..) {
            let name = format!("finding {number} ({})", text::shorten(&finding.title, 60));
            problems.extend(
                self.check_finding(finding, &mut remarks)?
                    .into_iter()
                    .map(|problem| format!("{name}: {problem}")),
            );
        }
        problems.extend(self.check_judgements(&mut draft.judgements, &mut remarks)?);
        if !problems.is_empty() {
            return Ok(Err(problems));
        }
        let changed = |path: &String| {
            Some(
                self.backends
                    .subject
                    .pr
                    .file(&clean_path(path).ok()?)?
                    .path
                    .clone(),
            )
        };
        draft.reviewed = draft
            .reviewed
            .iter()
            .filter_map(changed)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect();
        if draft.reviewed.is_empty() && draft.findings.is_empty() && draft.judgements.is_empty() {
            remarks.push(
                "it names no file as reviewed, so none counts as read; add .reviewed_all() if you read them"
                    .into(),
            );
        }
        self.draft = Some(draft);
        self.draft_remarks = remarks;
        Ok(Ok(()))
    }

    /// A mask is not in the person's files, so what it causes is no defect of theirs.
    fn keep_masks_out(&self, draft: &mut Draft, remarks: &mut Vec<String>) {
        if self.backends.masked.is_empty() {
            return;
        }
        let mut receipts = self.backends.gates.journal.receipts();
        receipts.retain(|run| {
            run.messages
                .values()
                .chain([&run.log])
                .any(|said| masks::holds_a_mask(said))
        });
        let shows_a_mask = |id: &String| receipts.iter().any(|run| run.id == *id);
        draft.findings.retain(|finding| {
            let is_about_a_mask = masks::holds_a_mask(&finding.title)
                || masks::holds_a_mask(&finding.body)
                || finding.evidence.iter().any(shows_a_mask);
            if is_about_a_mask {
                let place = finding.place();
                remarks.push(format!(
                    "the finding at {place} is left out: it names a mask, or cites a run that shows one"
                ));
            }
            !is_about_a_mask
        });
        for judgement in &mut draft.judgements {
            let judged = self
                .scope
                .open_findings
                .iter()
                .find(|open| open.id == judgement.id);
            let is_on_a_mask = judged
                .is_some_and(|open| masks::covers_a_mask(&open.finding, self.backends.masked));
            judgement
                .evidence
                .retain(|id| !is_on_a_mask && !shows_a_mask(id));
            if let Some(replacement) = &mut judgement.replacement {
                replacement.evidence.retain(|id| !shows_a_mask(id));
            }
        }
    }

    fn check_finding(
        &self,
        finding: &mut Finding,
        remarks: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let given_lines = finding.lines;
        let mut problems = Vec::from_iter(place(finding, self.backends.subject)?.err());
        finding.title = text::one_line(&finding.title);
        if finding.title.is_empty() || finding.title.chars().count() > MAX_TITLE_CHARACTERS {
            problems.push(format!(
                "give it a title of 1 to {MAX_TITLE_CHARACTERS} characters"
            ));
        }
        problems.extend(claims_proof(&inert::line(&finding.title)).or(claims_proof(&finding.body)));
        if finding.confidence.is_some_and(|percent| percent > 100) {
            problems.push("confidence is a percentage, so at most 100".into());
        }
        if let Some(suggestion) = &finding.suggestion {
            if finding.lines.is_none() || finding.at != Revision::Head {
                problems.push(
                    "a suggestion replaces lines of the head; give such lines, or put the code in the body"
                        .into(),
                );
            }
            if suggestion.chars().count() > MAX_SUGGESTION_CHARACTERS
                || suggestion.contains(&"`".repeat(100))
            {
                problems.push(format!("the suggestion is over the limit of {MAX_SUGGESTION_CHARACTERS} characters, or of 99 backticks in a row"));
            }
        }
        problems.extend(self.check_evidence(&finding.evidence));
        if !finding.evidence.is_empty() && masks::covers_a_mask(finding, self.backends.masked) {
            finding.evidence.clear();
            remarks.push(format!(
                "no run can prove {}, since a secret is masked there",
                finding.place()
            ));
        }
        if let Some(flaw) = self.flaw_of(finding) {
            remarks.push(format!(
                "the receipts for {} prove nothing: {flaw}",
                finding.place()
            ));
        }
        // A pass that only words findings cannot change a suggestion, so there is none to check.
        if problems.is_empty() && !self.scope.only_words {
            remarks.extend(self.settle_suggestion(finding, given_lines)?);
        }
        Ok(problems)
    }

    /// Mends the suggestion, or moves it into the body as plain code and says why.
    fn settle_suggestion(
        &self,
        finding: &mut Finding,
        given_lines: Option<LineRange>,
    ) -> Result<Option<String>> {
        let (Some(code), Some(lines), Some(given_lines)) =
            (finding.suggestion.take(), finding.lines, given_lines)
        else {
            return Ok(None);
        };
        let Ok(file) = self
            .backends
            .subject
            .snapshot
            .read(&finding.path, Revision::Head)?
        else {
            return Ok(None);
        };
        let suggestion = Suggestion {
            path: &finding.path,
            file: &file,
            lines,
            given_lines,
            quote: finding.quote.as_deref(),
            code: &code,
        };
        match suggestion
            .checked(&|text| self.backends.symbols.syntax_errors(&finding.path, text))?
        {
            Ok(mended) => {
                finding.suggestion = Some(mended);
                Ok(None)
            }
            Err(doubt) => {
                finding.body += &format!(
                    "\n\nSuggested, to be fitted in by hand:\n\n{}",
                    inert::code_block("", &code)
                );
                Ok(Some(format!(
                    "the suggestion for {} {doubt}, so it is shown as plain code; to mend that, save the draft again with whole lines that replace exactly the finding's range",
                    finding.place()
                )))
            }
        }
    }

    fn flaw_of(&self, finding: &Finding) -> Option<String> {
        if finding.evidence.is_empty() {
            return None;
        }
        match claim::of(finding, &self.backends.gates.journal.receipts()) {
            Err(NoClaim::Flawed(flaw)) => Some(format!(
                "{}. Cite a run at the head in which the finding's test fails, and name it with .test(name)",
                text::printable(&flaw)
            )),
            _ => None,
        }
    }

    fn check_evidence(&self, cited: &[String]) -> Vec<String> {
        let mut receipts = if cited.is_empty() {
            vec![]
        } else {
            self.backends.gates.journal.receipts()
        };
        receipts.retain(|receipt| cited.contains(&receipt.id));
        let patches: BTreeSet<_> = receipts
            .iter()
            .filter_map(|receipt| receipt.patch.as_ref())
            .collect();
        if cited.len() > MAX_RECEIPTS || patches.len() > MAX_PATCHES {
            return vec![format!(
                "cite at most {MAX_RECEIPTS} receipts, with at most {MAX_PATCHES} different patches"
            )];
        }
        let is_real = |id: &&String| {
            self.recorded_receipts.contains(id) || receipts.iter().any(|receipt| receipt.id == **id)
        };
        let invented = cited
            .iter()
            .filter(|id| !is_real(id))
            .map(|id| text::shorten(id, 60));
        invented
            .map(|id| {
                format!("no run of this review left the receipt {id:?}; cite only what run_sitl returned")
            })
            .collect()
    }

    fn check_judgements(
        &self,
        judgements: &mut [Judgement],
        remarks: &mut Vec<String>,
    ) -> Result<Vec<String>> {
        let open: BTreeSet<_> = self
            .scope
            .open_findings
            .iter()
            .map(|open| open.id.as_str())
            .collect();
        let (mut unjudged, mut problems) = (open.clone(), Vec::new());
        for judgement in judgements.iter_mut() {
            let is_a_check = !matches!(
                judgement.ruling,
                Ruling::Confirmed | Ruling::Adjusted | Ruling::Duplicate
            );
            if self.scope.only_words && is_a_check {
                judgement.ruling = Ruling::Confirmed;
                remarks.push(format!(
                    "this pass only merges and words findings, so {} stands",
                    text::shorten(&judgement.id, 40)
                ));
            }
        }
        let ended: Vec<_> = judgements
            .iter()
            .filter(|judgement| !judgement.ruling.keeps_alive())
            .map(|judgement| judgement.id.clone())
            .collect();
        for judgement in judgements {
            let mut found = self.check_evidence(&judgement.evidence);
            if !unjudged.remove(judgement.id.as_str()) {
                found.push(
                    "it is no open finding, or is judged twice; judge each of get_pr().open_findings once"
                        .into(),
                );
            }
            if judgement.reason.trim().is_empty() {
                found.push("give a reason".into());
            }
            found.extend(claims_proof(&judgement.reason));
            let judged = self
                .scope
                .open_findings
                .iter()
                .find(|open| open.id == judgement.id);
            if let Some(judged) = judged
                && !judgement.evidence.is_empty()
                && judgement.ruling.keeps_alive()
                && let Some(flaw) = self.flaw_of(&claim::as_judged(
                    judgement,
                    &judged.finding,
                    &self.backends.gates.journal.receipts(),
                ))
            {
                remarks.push(format!(
                    "the receipts for {} prove nothing: {flaw}",
                    judged.id
                ));
            }
            match (judgement.ruling, &mut judgement.replacement) {
                (Ruling::Adjusted, Some(replacement)) => {
                    found.extend(self.check_finding(replacement, remarks)?)
                }
                (Ruling::Adjusted, None) => {
                    found.push("use Judgement::adjusted(id, finding, reason)".into())
                }
                (_, replacement) => *replacement = None,
            }
            let can_stay = |other: &String| {
                !ended.contains(other)
                    && (open.contains(other.as_str()) || self.scope.dismissed.contains(other))
            };
            if judgement.ruling == Ruling::Duplicate
                && !judgement.same_as.as_ref().is_some_and(can_stay)
            {
                found.push("use Judgement::duplicate(id, the id of an open finding that stays); if that one falls, rule on this one in the same way".into());
            }
            let is_earlier = |id: &String| self.scope.earlier.contains(id);
            if judgement.ruling == Ruling::Duplicate
                && is_earlier(&judgement.id)
                && !judgement.same_as.iter().all(is_earlier)
            {
                found.push("an earlier finding stays; mark the new one as its duplicate".into());
            }
            if matches!(judgement.ruling, Ruling::Resolved | Ruling::Partial)
                && !is_earlier(&judgement.id)
            {
                found.push(
                    "it is new, so nothing can have mended it; confirm, adjust, dispute or refute it".into(),
                );
            }
            let name = text::shorten(&judgement.id, 40);
            problems.extend(
                found
                    .into_iter()
                    .map(|problem| format!("the judgement of {name}: {problem}")),
            );
        }
        unjudged.retain(|id| {
            !(self.scope.is_by_program && self.scope.earlier.iter().any(|earlier| earlier == id))
        });
        problems.extend(
            unjudged
                .into_iter()
                .map(|id| format!("open finding {id} is not judged; add a Judgement for it")),
        );
        Ok(problems)
    }
}

/// Only the host may say VERIFIED. In code the word is just a name.
fn claims_proof(text: &str) -> Option<String> {
    let prose = inert::prose(&inert::markdown(text, None));
    let mut words = prose.split(|c: char| !c.is_alphanumeric() && c != '_');
    let advice = "only the host marks a finding VERIFIED; drop the word, and cite receipts with .evidence(..)";
    if words.any(|word| word == "VERIFIED") {
        Some(advice.into())
    } else {
        None
    }
}
