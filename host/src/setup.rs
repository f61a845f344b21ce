//! What the command line hands to the rest: the operator's settings, folders and tools.

use crate::extension::{self, Backing};
use crate::gate::Approver;
use crate::guest::Guests;
use crate::jail::Tools;
use crate::settings::Settings;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// A shorter value is no key, and hiding it would garble a message.
const SHORTEST_SECRET: usize = 8;

pub struct Setup {
    pub settings: Settings,
    pub tools: Tools,
    /// Holds only what can be made again.
    pub cache: PathBuf,
    pub state: PathBuf,
    pub guests: Guests,
    /// By function id.
    pub extensions: BTreeMap<String, Backing>,
    /// The variables that the settings of extensions and of the hook name.
    pub operators_env: BTreeMap<String, String>,
    /// Each `.env` that Draftbox may read.
    pub secret_files: Vec<PathBuf>,
    /// Set by SIGINT and SIGTERM.
    pub interrupted: Arc<AtomicBool>,
    /// Who answers at a gate. Without one, `ask` denies.
    pub approver: Option<Box<dyn Approver>>,
}

impl Setup {
    pub fn new(settings: Settings, tools: Tools, cache: PathBuf, state: PathBuf) -> Result<Self> {
        // They hold the code of private repositories.
        for folder in [&cache, &state] {
            let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let (interface, extensions) = extension::load(&settings)?;
        let guests = Guests::new(interface, settings.limits, &tools, &cache)?;
        Ok(Self {
            settings,
            tools,
            cache,
            state,
            guests,
            extensions,
            operators_env: BTreeMap::new(),
            interrupted: Arc::default(),
            approver: None,
            secret_files: vec![],
        })
    }

    pub fn is_interrupted(&self) -> bool {
        self.interrupted.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// A command from the settings. It starts in their folder, with `PATH` and the variables that `env` names.
    pub fn operators_command(&self, words: &[String], env: &[String]) -> Command {
        let (folder, program) = (&self.settings.folder, &words[0]);
        let mut command =
            Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
        command.args(&words[1..]).current_dir(folder).env_clear().env("PATH", self.tools.path());
        command.envs(self.operators_env.iter().filter(|(name, _)| env.contains(name)));
        command
    }

    /// For what such a command printed.
    pub fn without_secrets(&self, message: String) -> String {
        let secrets = self.operators_env.values().filter(|value| value.len() >= SHORTEST_SECRET);
        secrets.fold(message, |message, secret| message.replace(secret, "[hidden]"))
    }
}
