//! `host run`.

use super::progress::Progress;
use super::{Session, terminal};
use anyhow::{Result, anyhow};
use host::capability::{Bench, Capabilities, View};
use host::gate::{Gates, Journal};
use host::guest::Program;
use host::meter::Meter;
use host::report;
use host::store::run_folder::RunFolder;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .rs or .wasm file
    program: PathBuf,
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head
    pr: String,
    /// Run no extension function that has side effects
    #[arg(long)]
    dry_run: bool,
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let setup = &session.setup;
    let compiled = setup.guests.compile(&Program::read(&arguments.program)?)?;
    let compiled =
        compiled.map_err(|errors| anyhow!("{} cannot run:\n{errors}", arguments.program.display()))?;
    let progress = Progress::start();
    let loaded = session.source(&arguments.pr)?.load_for_programs(setup, &progress)?;
    let meter = Meter::new(setup.settings.budget, &setup.interrupted);

    session.catch_signals()?;
    let id = RunFolder::new_id();
    let journal = Journal::open(&setup.state.join("calls").join(&id))?;
    let gates = Gates::new(&id, journal, setup.approver.as_deref(), arguments.dry_run);
    let bench = Bench::new(setup, &loaded, gates, &meter, &progress);
    let mut capabilities = Capabilities::new(&bench, View::default());
    let ran = setup.guests.run(&compiled, 1, &mut capabilities)?;

    let (draft, receipts) = (capabilities.draft, bench.gates.journal.receipts());
    if bench.gates.journal.folder.exists() {
        terminal::note(&format!(
            "The gated calls and their logs are in {}",
            bench.gates.journal.folder.display()
        ));
    }
    session.show(
        &json!({"output": ran.output, "failure": ran.failure, "draft": draft, "receipts": receipts}),
        || {
            let output = Some(ran.output.strip_suffix('\n').unwrap_or(&ran.output).to_owned())
                .filter(|output| !output.is_empty());
            output
                .into_iter()
                .chain(draft.as_ref().map(|draft| report::draft_text(draft, &receipts)))
                .collect::<Vec<_>>()
                .join("\n\n")
        },
    )?;
    if let Some(cause) = &ran.failure {
        terminal::note(&format!("error: the program failed: {cause}"));
    }
    Ok(ran.failure.is_some().into())
}
