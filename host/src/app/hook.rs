//! The operator's hook: a command that is told when a run starts and ends. Whatever it does, the run goes on.

use super::board;
use crate::adapters::jail::OperatorCommands;
use crate::adapters::jail::child::Job;
use crate::adapters::store::run_folder::RunFolder;
use crate::config::HookSettings;
use crate::domain::run::events::Observer;
use crate::domain::run::summary::Summary;
use crate::util::error::describe;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_SECONDS: u32 = 30;

pub(crate) struct Hook {
    pub settings: HookSettings,
    pub commands: OperatorCommands,
    pub state: PathBuf,
}

impl Hook {
    pub(crate) fn started(&self, summary: &Summary, folder: &RunFolder, observer: &dyn Observer) {
        self.notify("start", summary, Some(folder), observer);
    }

    pub(crate) fn ended(&self, summary: &Summary, folder: &RunFolder, observer: &dyn Observer) {
        self.notify("end", summary, Some(folder), observer);
    }

    /// Tells of a run that could not begin, as after a failed login.
    pub(crate) fn refused(&self, error: &anyhow::Error, observer: &dyn Observer) {
        let summary =
            json!({"format": Summary::FORMAT, "status": "refused", "reason": describe(error)});
        self.notify("end", &summary, None, observer);
    }

    fn notify(
        &self,
        event: &str,
        summary: &impl Serialize,
        folder: Option<&RunFolder>,
        observer: &dyn Observer,
    ) {
        if self.settings.command.is_empty() {
            return;
        }
        if event == "end" {
            // So that a hook can copy it.
            let _ = board::write(&self.state);
        }
        if let Err(error) = self.run(event, summary, folder) {
            observer.warn(&format!(
                "the hook failed: {}",
                self.commands.without_secrets(describe(&error))
            ));
        }
    }

    fn run(&self, event: &str, summary: &impl Serialize, folder: Option<&RunFolder>) -> Result<()> {
        let mut command = self
            .commands
            .command(&self.settings.command, &self.settings.env);
        command
            .env("DRAFTBOX_EVENT", event)
            .env("DRAFTBOX_STATE", &self.state);
        if let Some(folder) = folder {
            command.env("DRAFTBOX_RUN_FOLDER", &folder.path);
        }
        let seconds = self
            .settings
            .timeout_seconds
            .map_or(DEFAULT_SECONDS, Into::into);
        let timeout = Duration::from_secs(seconds.into());
        let job = Job {
            command: &mut command,
            input: &serde_json::to_vec(summary)?,
            timeout,
            max_output: 1 << 20,
        };
        job.run()?.into_text().map(drop)
    }
}
