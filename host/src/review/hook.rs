//! The operator's hook. Whatever it does, the run goes on.

use crate::error::describe;
use crate::events::Observer;
use crate::jail::child::Job;
use crate::setup::Setup;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use std::path::Path;
use std::time::Duration;

const DEFAULT_SECONDS: u32 = 30;

pub fn run(
    setup: &Setup,
    event: &str,
    summary: &impl Serialize,
    folder: Option<&Path>,
    observer: &dyn Observer,
) {
    let hook = &setup.settings.hook;
    let call = || -> Result<String> {
        let mut command = setup.operators_command(&hook.command, &hook.env);
        command
            .env("DRAFTBOX_EVENT", event)
            .env("DRAFTBOX_STATE", &setup.state)
            .envs(folder.map(|folder| ("DRAFTBOX_RUN_FOLDER", folder)));
        let timeout = Duration::from_secs(hook.timeout_seconds.map_or(DEFAULT_SECONDS, Into::into).into());
        Job { command: &mut command, input: &serde_json::to_vec(summary)?, timeout, max_output: 1 << 20 }
            .run()?
            .into_text()
    };
    if event == "end" && !hook.command.is_empty() {
        // So that a hook can copy it.
        let _ = crate::report::board::write(&setup.state);
    }
    if let Some(Err(error)) = (!hook.command.is_empty()).then(call) {
        observer.warn(&format!("the hook failed: {}", setup.without_secrets(describe(&error))));
    }
}

/// Tells of a run that could not begin, as after a failed login.
pub fn refused(setup: &Setup, error: &anyhow::Error, observer: &dyn Observer) {
    run(
        setup,
        "end",
        &json!({"format": super::Summary::FORMAT, "status": "refused", "reason": describe(error)}),
        None,
        observer,
    );
}
