//! `host ask`.

use super::Session;
use super::models::ModelPicker;
use super::progress::Progress;
use crate::app::findings::{self, Holder};
use crate::app::past_run;
use crate::app::review::ProgramWriter;
use anyhow::Result;
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A finding's id, or enough of it to be unique
    finding: String,
    #[arg(required = true)]
    question: Vec<String>,
    /// The model to ask [default: the one that made the review]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
}

pub(crate) fn run(
    session: &Session,
    Arguments {
        finding,
        question,
        model,
    }: Arguments,
) -> Result<u8> {
    let found = findings::find(
        &session.state,
        &finding,
        Holder::WithProof,
        session.branch_here().as_ref(),
    )?;
    let policy = session.settings.policy(&past_run::identity(
        &found.run,
        &session.tools,
        &session.state,
    )?)?;
    let model = ModelPicker::new(session).for_question(
        model.as_deref(),
        found.summary.model.as_deref(),
        &policy,
    )?;
    let (progress, question) = (Progress::start(session), question.join(" "));
    session.catch_signals()?;
    let answer = session.reviewer().ask(
        &found,
        &policy,
        &question,
        ProgramWriter::Model(model),
        &progress,
    )?;
    progress.finish();
    session.show(
        &json!({"finding": found.entry.id, "run": found.run.id, "question": question, "answer": answer}),
        || answer.clone(),
    )?;
    Ok(0)
}
