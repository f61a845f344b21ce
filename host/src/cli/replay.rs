//! `host replay`.

use super::Session;
use crate::app::replay::{self, export};
use crate::util::text;
use anyhow::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A run's id or folder
    run: String,
    /// Compile each program's source again, in place of running its stored component
    #[arg(long)]
    from_source: bool,
    /// First copy the run to this new folder, with a recording of its pull request; then replay the copy
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
}

pub(crate) fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    let mut run = session.find_run(&arguments.run)?;
    if let Some(folder) = arguments.export {
        export::export(&run, &folder, session.backends())?;
        run.path = folder;
    }
    let replayed = replay::replay(
        &run,
        arguments.from_source,
        session.settings.limits,
        &session.tools,
        &session.cache,
    )?;
    session.show(&replayed, || {
        let mut lines = vec![match &replayed.difference {
            Some(difference) => format!("Differs, first in {difference}"),
            None => format!(
                "Output and draft are byte-identical, over {}.",
                text::count(replayed.programs, "program")
            ),
        }];
        if replayed.rebuilt > 0 {
            lines.push(format!(
                "An earlier version of Draftbox made this run, so the source of {} was compiled again.",
                text::count(replayed.rebuilt, "program")
            ));
        }
        if replayed.identical && replayed.audited {
            lines.push("Each file that was read matches the recording.".into());
        }
        lines.extend(
            replayed
                .skipped
                .iter()
                .map(|name| format!("Skipped, since a clock or a kill ended it: {name}")),
        );
        lines.join("\n")
    })?;
    Ok((!replayed.identical).into())
}
