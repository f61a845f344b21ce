//! Starts the commands that the settings name: extensions and the hook.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// A shorter value is no key, and hiding it would garble a message.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct OperatorCommands {
    /// The settings file's folder.
    pub folder: PathBuf,
    pub path: OsString,
    /// The value of each variable that an `env` setting names.
    pub variables: BTreeMap<String, String>,
}

impl OperatorCommands {
    /// It starts in the settings' folder, with only `PATH` and the variables that `env` names.
    pub(crate) fn command(&self, words: &[String], env: &[String]) -> Command {
        let is_path = words[0].contains('/');
        let program = if is_path {
            self.folder.join(&words[0])
        } else {
            PathBuf::from(&words[0])
        };
        let mut command = Command::new(program);
        command
            .args(&words[1..])
            .current_dir(&self.folder)
            .env_clear()
            .env("PATH", &self.path);
        command.envs(self.variables.iter().filter(|(name, _)| env.contains(name)));
        command
    }

    /// For what such a command printed.
    pub(crate) fn without_secrets(&self, mut message: String) -> String {
        for secret in self
            .variables
            .values()
            .filter(|value| value.len() >= SHORTEST_SECRET)
        {
            message = message.replace(secret, "[hidden]");
        }
        message
    }
}
