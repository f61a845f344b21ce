//! `host test`.

use super::Session;
use crate::app::cases::{self, suite};
use crate::util::{files, text};
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Folders to search for NAME.case.toml, or such files
    #[arg(required = true, value_name = "DIR")]
    places: Vec<PathBuf>,
    /// Run only the cases whose path holds this text
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Write each exact case's .expected file from what its program does now
    #[arg(long)]
    update: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let results = suite::run(
        &session.runtime,
        &session.cache,
        &arguments.places,
        &arguments.filter.unwrap_or_default(),
        arguments.update,
    )?;
    if let Some(path) = &arguments.junit {
        files::write(path, cases::junit(&results))?;
    }
    session.show(&results, || {
        let mut seen = std::collections::HashSet::new();
        let lines = results.cases.iter().map(|case| match &case.failure {
            None => format!("ok      {}\n", case.name),
            Some(failure) if case.is_compile_failure && !seen.insert(failure) => {
                format!("FAILED  {}\n        as above\n", case.name)
            }
            Some(failure) => {
                format!(
                    "FAILED  {}\n        {}\n",
                    case.name,
                    failure.trim_end().replace('\n', "\n        ")
                )
            }
        });
        let failed = results.failed();
        let programs = text::count(results.programs_compiled, "program");
        format!(
            "{}\n{} passed, {failed} failed; {programs}",
            lines.collect::<String>(),
            results.cases.len() - failed
        )
    })?;
    Ok((results.failed() > 0).into())
}
