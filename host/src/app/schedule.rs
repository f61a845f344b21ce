//! The text of a systemd user timer, and of a line for cron.

use crate::util::error::refusal;
use anyhow::Result;
use std::time::Duration;

pub(crate) const PREFIX: &str = "draftbox-";
/// Ends our lines in a crontab, before the name.
pub(crate) const CRON_MARK: &str = " # draftbox:";

pub(crate) struct Schedule {
    name: String,
    minutes: u64,
    command: Vec<String>,
    /// Where it starts, and so where its `.env` is.
    folder: String,
    /// Each variable's name and value.
    env: Vec<(&'static str, String)>,
}

pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = (1..=40).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    if is_plain {
        Ok(())
    } else {
        Err(refusal(
            format!("{name:?} cannot name a schedule"),
            "use letters, digits, - and _",
        ))
    }
}

impl Schedule {
    pub(crate) fn new(
        name: &str,
        every: Duration,
        command: Vec<String>,
        folder: String,
        env: Vec<(&'static str, String)>,
    ) -> Result<Self> {
        check_name(name)?;
        let minutes = every.as_secs() / 60;
        let is_even = 60u64.is_multiple_of(minutes)
            || (minutes.is_multiple_of(60) && 24u64.is_multiple_of(minutes / 60));
        if !is_even || !every.as_secs().is_multiple_of(60) {
            return Err(refusal(
                "that interval does not divide an hour or a day",
                "use one such as 15m, 1h, 6h or 1d",
            ));
        }
        // Cron's rule for a backslash differs between its makers.
        if let Some(word) = command
            .iter()
            .chain(env.iter().map(|(_, value)| value))
            .chain([&folder])
            .find(|word| word.contains(|c: char| c.is_control() || c == '\\'))
        {
            return Err(refusal(
                format!("{word:?} holds a control character or a backslash"),
                "put it in the settings file",
            ));
        }
        Ok(Self {
            name: name.into(),
            minutes,
            command,
            folder,
            env,
        })
    }

    /// Each file's name and text.
    pub(crate) fn units(&self) -> [(String, String); 2] {
        let quoted =
            |word: &String| format!("\"{}\"", word.replace('"', "\\\"").replace('%', "%%"));
        let command: Vec<_> = self
            .command
            .iter()
            .map(|word| quoted(word).replace('$', "$$"))
            .collect();
        let env: String = self
            .env
            .iter()
            .map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))))
            .collect();
        // A daily one starts off the hour, so that `gc` does not always meet a sweep.
        let calendar = match self.minutes {
            1440 => "*-*-* 03:55".into(),
            minutes @ 60.. => format!("*-*-* 00/{}:00", minutes / 60),
            minutes => format!("*-*-* *:00/{minutes}"),
        };
        let (name, folder, command) = (
            &self.name,
            self.folder.replace('%', "%%"),
            command.join(" "),
        );
        let unit = format!("[Unit]\nDescription=Draftbox schedule {name}\n");
        [
            // Only the host gets the SIGTERM, so that it can stop at a safe point.
            (
                format!("{PREFIX}{name}.service"),
                format!(
                    "{unit}\n[Service]\nType=oneshot\nWorkingDirectory={folder}\n{env}ExecStart={command}\nKillMode=mixed\n"
                ),
            ),
            (
                format!("{PREFIX}{name}.timer"),
                format!(
                    "{unit}\n[Timer]\nOnCalendar={calendar}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
                ),
            ),
        ]
    }

    pub(crate) fn cron_line(&self) -> String {
        let quoted =
            |word: &String| format!("'{}'", word.replace('\'', "'\"'\"'").replace('%', "\\%"));
        let assignments = self
            .env
            .iter()
            .map(|(name, value)| format!("{name}={}", quoted(value)));
        let words: Vec<_> = assignments.chain(self.command.iter().map(quoted)).collect();
        let times = match self.minutes {
            1440 => "55 3".into(),
            minutes @ 60.. => format!("0 */{}", minutes / 60),
            minutes => format!("*/{minutes} *"),
        };
        format!(
            "{times} * * * cd {} && exec env {}{CRON_MARK}{}",
            quoted(&self.folder),
            words.join(" "),
            self.name
        )
    }
}
