//! `host run`.

use super::Session;
use super::progress::Progress;
use super::terminal;
use crate::adapters::store::gate_journal::GateJournal;
use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::Program;
use crate::app::host_api::Gating;
use crate::app::host_api::{HostApi, PassScope};
use crate::app::meter::Meter;
use crate::report;
use anyhow::{Result, anyhow};
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A .rs or .wasm file
    program: PathBuf,
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head
    pr: String,
    /// Run no extension function that has side effects
    #[arg(long)]
    dry_run: bool,
    /// Find the project's test runners, and let the program use them
    #[arg(long)]
    pub prove: bool,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let compiled = session
        .runtime
        .compile(&Program::read(&arguments.program)?)?;
    let compiled =
        compiled.map_err(|errors| anyhow!(Program::blame(&arguments.program, &errors)))?;
    let progress = Progress::start(session);
    let source = session.source(&arguments.pr)?;
    let policy = session.policy_of(&source)?;
    let fetched = source.fetch_for_programs(&session.git, &policy, &progress)?;
    let meter = Meter::new(session.settings.budget, &session.interrupt);

    session.catch_signals()?;
    let id = RunFolder::new_id();
    let journal = GateJournal::open(&session.state.join("calls").join(&id))?;
    let backends = session.backends().open(
        &fetched,
        &policy,
        Gating {
            run: &id,
            journal,
            dry_run: arguments.dry_run,
        },
        &meter,
        &progress,
    );
    let mut api = HostApi::new(&backends, PassScope::default());
    let (ran, reports) = backends.while_setting_up(|| -> Result<_> {
        let ran = session.runtime.run(&compiled, 1, &mut api)?;
        let findings = api.draft.iter_mut().flat_map(|draft| &mut draft.findings);
        let findings: Vec<_> = findings.collect();
        let tried: Vec<_> = findings.iter().map(|finding| &**finding).collect();
        let reports = match backends.testing() {
            Some(testing) => crate::app::host_api::try_findings(&testing, &tried)?,
            None => vec![Default::default(); tried.len()],
        };
        for (finding, report) in findings.into_iter().zip(&reports) {
            finding.suggestion.take_if(|_| !report.keeps_suggestion());
        }
        Ok((ran, reports))
    })?;

    progress.finish();
    for remark in &api.draft_remarks {
        terminal::note(&format!("warning: in the draft, {remark}"));
    }
    let (draft, receipts) = (api.draft, backends.gates.journal.receipts());
    if backends.gates.journal.folder.exists() {
        terminal::note(&format!(
            "The gated calls and their logs are in {}",
            backends.gates.journal.folder.display()
        ));
    }
    let checks: Vec<_> = reports.iter().map(|report| &report.fix_check).collect();
    let trials: Vec<_> = reports.iter().map(|report| &report.trial).collect();
    session.show(
        &json!({"output": ran.output, "failure": ran.failure, "draft": draft, "receipts": receipts, "fix_checks": checks, "trials": trials}),
        || {
            let output = Some(ran.output.strip_suffix('\n').unwrap_or(&ran.output).to_owned())
                .filter(|output| !output.is_empty());
            output
                .into_iter()
                .chain(
                    draft
                        .as_ref()
                        .map(|draft| report::draft_text(draft, &reports, &receipts, &fetched.subject.pr.head_sha)),
                )
                .collect::<Vec<_>>()
                .join("\n\n")
        },
    )?;
    if let Some(cause) = &ran.failure {
        terminal::note(&format!("error: the program failed: {cause}"));
    }
    Ok(ran.failure.is_some().into())
}
