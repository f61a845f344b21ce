//! `host schedule`.

use super::Session;
use super::{environment, terminal};
use crate::adapters::jail::child::Job;
use crate::app::schedule::{self, CRON_MARK, PREFIX, Schedule};
use crate::config::variables::{self, Kind};
use crate::util::error::{Hint, describe, refusal};
use crate::util::files;
use anyhow::{Context, Result};
use serde_json::json;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

/// Turns a line of the crontab into a comment.
const PAUSED: &str = "#paused ";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show what would be installed, ask, and install it
    Add {
        /// Do not ask
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        what: What,
    },
    /// Show what `add` would install
    Print(What),
    /// Show the schedules that are installed
    List,
    /// Stop starting it, and keep it; a run that is under way goes on
    Pause {
        /// [default: all]
        name: Option<String>,
    },
    /// Start it again
    Resume {
        /// [default: all]
        name: Option<String>,
    },
    /// Remove one
    Remove { name: String },
}

#[derive(clap::Args)]
pub(crate) struct What {
    #[arg(default_value = "sweep")]
    name: String,
    /// A time that divides an hour or a day
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = super::options::duration)]
    every: Duration,
    /// Use cron, not a systemd user timer
    #[arg(long)]
    cron: bool,
    /// The arguments of `host` to run [default: sweep]
    #[arg(last = true)]
    arguments: Vec<String>,
}

/// `parser` is that of the whole command line.
pub(crate) fn run(session: &Session, command: Command, parser: clap::Command) -> Result<u8> {
    if let Command::Print(what) | Command::Add { what, .. } = &command {
        parser
            .try_get_matches_from(command_line(session, what)?)
            .context("the schedule's command is wrong")
            .hint("end with, say, `-- sweep --label ready`")?;
    }
    match command {
        Command::Print(what) => {
            let files = texts(session, &what)?;
            session.show(
                &json!({"files": files.iter().cloned().collect::<std::collections::BTreeMap<_, _>>()}),
                || shown(&files),
            )?
        }
        Command::Add { yes, what } => add(session, &what, yes)?,
        Command::List => {
            let listed = list(session)?;
            let (mut data, mut lines) = (Vec::new(), Vec::new());
            for (name, with) in &listed {
                let paused = is_paused(session, name, with);
                data.push(json!({"name": name, "with": with, "paused": paused}));
                lines.push(format!(
                    "{name}  {with}{}",
                    if paused { "  paused" } else { "" }
                ));
            }
            session.show(&data, || {
                if lines.is_empty() {
                    "No schedules.".into()
                } else {
                    lines.join("\n")
                }
            })?;
        }
        Command::Pause { name } => set_paused(session, name.as_deref(), true)?,
        Command::Resume { name } => set_paused(session, name.as_deref(), false)?,
        Command::Remove { name } => remove(session, &name)?,
    }
    Ok(0)
}

fn unit_folder() -> Result<PathBuf> {
    Ok(environment::folder("XDG_CONFIG_HOME", ".config")?.with_file_name("systemd/user"))
}

fn command_line(session: &Session, what: &What) -> Result<Vec<String>> {
    let file = &session.settings.file;
    let mut command = vec![std::env::current_exe()?.display().to_string()];
    if file.is_file() {
        command.push(format!("--config={}", file.display()));
    }
    if what.arguments.is_empty() {
        command.push("sweep".into());
    }
    command.extend_from_slice(&what.arguments);
    Ok(command)
}

/// Each place, with what goes there.
fn texts(session: &Session, what: &What) -> Result<Vec<(String, String)>> {
    let settings = &session.settings;
    let command = command_line(session, what)?;
    let folder = if settings.file.is_file() {
        settings.folder.clone()
    } else {
        environment::folder("XDG_CONFIG_HOME", ".config")?
    };
    let mut env = Vec::new();
    for name in variables::names(Kind::is_kept_by_schedules) {
        if let Some(value) = session.environment.get(name)? {
            env.push((
                name,
                variables::for_any_folder(name, value.into())
                    .display()
                    .to_string(),
            ));
        }
    }
    let schedule = Schedule::new(
        &what.name,
        what.every,
        command,
        files::make_folder(&folder)?.display().to_string(),
        env,
    )?;
    let units = unit_folder()?;
    if what.cron {
        return Ok(vec![("crontab".into(), schedule.cron_line() + "\n")]);
    }
    Ok(schedule
        .units()
        .map(|(name, text)| (units.join(name).display().to_string(), text))
        .into())
}

fn shown(files: &[(String, String)]) -> String {
    files
        .iter()
        .map(|(place, text)| format!("# {place}\n{}", text.trim_end()))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn add(session: &Session, what: &What, yes: bool) -> Result<()> {
    let files = texts(session, what)?;
    terminal::note(&shown(&files));
    if !(yes
        || (std::io::stdin().is_terminal()
            && terminal::confirm("\nInstall this? [y/N] ", &|| false)))
    {
        return Err(refusal(
            "nothing was installed",
            "answer y at a terminal, or pass --yes",
        ));
    }
    if what.cron {
        write_crontab(session, &what.name, &files[0].1)?;
    } else {
        // The address of a proxy or a registry may hold a password.
        files
            .iter()
            .try_for_each(|(path, text)| files::write_private(path.as_ref(), text))?;
        systemctl(session, &["daemon-reload"])?;
        systemctl(
            session,
            &["enable", "--now", &format!("{PREFIX}{}.timer", what.name)],
        )?;
        terminal::note("To keep it running after you log out: loginctl enable-linger");
    }
    session.show(&json!({"name": what.name}), || {
        "Installed. It reads keys and tokens from the .env beside the settings.".into()
    })
}

fn list(session: &Session) -> Result<Vec<(String, &'static str)>> {
    let units = std::fs::read_dir(unit_folder()?)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().display().to_string());
    let mut listed: Vec<_> = units
        .filter_map(|file| {
            Some((
                file.strip_prefix(PREFIX)?
                    .strip_suffix(".timer")?
                    .to_owned(),
                "systemd",
            ))
        })
        .collect();
    listed.extend(
        read_crontab(session)
            .unwrap_or_default()
            .lines()
            .filter_map(|line| Some((line.rsplit_once(CRON_MARK)?.1.to_owned(), "cron"))),
    );
    listed.sort();
    Ok(listed)
}

fn cron_line(session: &Session, name: &str) -> Result<String> {
    let mark = format!("{CRON_MARK}{name}");
    Ok(read_crontab(session)?
        .lines()
        .find(|line| line.ends_with(&mark))
        .context("its line is gone")?
        .into())
}

fn is_paused(session: &Session, name: &str, with: &str) -> bool {
    if with == "cron" {
        return cron_line(session, name).is_ok_and(|line| line.starts_with('#'));
    }
    let show = [
        "--user",
        "show",
        "--property=UnitFileState",
        "--value",
        &format!("{PREFIX}{name}.timer"),
    ];
    tool(session, "systemctl", &show, "").is_ok_and(|state| state.trim() == "disabled")
}

fn set_paused(session: &Session, only: Option<&str>, paused: bool) -> Result<()> {
    let mut chosen = list(session)?;
    chosen.retain(|(name, _)| only.is_none_or(|only| only == name));
    if chosen.is_empty() {
        let problem = format!("there is no schedule {}", only.unwrap_or("yet"));
        return Err(refusal(problem, "`host schedule list` shows them"));
    }
    for (name, with) in &chosen {
        if *with == "cron" {
            let (line, prefix) = (cron_line(session, name)?, if paused { PAUSED } else { "" });
            write_crontab(
                session,
                name,
                &format!(
                    "{prefix}{}\n",
                    line.trim_start_matches(PAUSED).trim_start_matches('#')
                ),
            )?;
        } else {
            // Not only stopped, or the next login would start it.
            systemctl(
                session,
                &[
                    if paused { "disable" } else { "enable" },
                    "--now",
                    &format!("{PREFIX}{name}.timer"),
                ],
            )?;
        }
    }
    let names: Vec<_> = chosen.iter().map(|(name, _)| name.as_str()).collect();
    session.show(&json!({"names": names, "paused": paused}), || {
        format!(
            "{}: {}.",
            if paused { "Paused" } else { "Resumed" },
            names.join(", ")
        )
    })
}

fn remove(session: &Session, name: &str) -> Result<()> {
    schedule::check_name(name)?;
    let kinds: Vec<_> = list(session)?
        .into_iter()
        .filter(|(known, _)| known == name)
        .map(|(_, with)| with)
        .collect();
    if kinds.is_empty() {
        return Err(refusal(
            format!("there is no schedule {name}"),
            "`host schedule list` shows them",
        ));
    }
    if kinds.contains(&"cron") {
        write_crontab(session, name, "")?;
    }
    if kinds.contains(&"systemd") {
        let disabled = systemctl(
            session,
            &["disable", "--now", &format!("{PREFIX}{name}.timer")],
        );
        for kind in ["timer", "service"] {
            std::fs::remove_file(unit_folder()?.join(format!("{PREFIX}{name}.{kind}")))?;
        }
        if let Err(error) = disabled.and_then(|()| systemctl(session, &["daemon-reload"])) {
            terminal::note(&format!("warning: {}", describe(&error)));
        }
    }
    session.show(&json!({"name": name}), || "Removed.".into())
}

fn tool(session: &Session, program: &str, arguments: &[&str], input: &str) -> Result<String> {
    let mut command = session.tools.command(program);
    let job = Job {
        input: input.as_bytes(),
        ..Job::new(
            command.args(arguments).env("LC_ALL", "C"),
            Duration::from_secs(60),
        )
    };
    job.run()
        .and_then(|exit| exit.into_text())
        .with_context(|| format!("{program} failed"))
}

fn systemctl(session: &Session, arguments: &[&str]) -> Result<()> {
    tool(session, "systemctl", &[&["--user"], arguments].concat(), "")
        .map(drop)
        .hint("without a systemd user session, use --cron")
}

/// Only "no crontab" counts as empty: writing after any other failure would lose the user's lines.
fn read_crontab(session: &Session) -> Result<String> {
    match tool(session, "crontab", &["-l"], "") {
        Err(error) if format!("{error:#}").contains("no crontab") => Ok(String::new()),
        read => read,
    }
}

fn write_crontab(session: &Session, name: &str, line: &str) -> Result<()> {
    let (before, mark) = (read_crontab(session)?, format!("{CRON_MARK}{name}"));
    let others: String = before
        .lines()
        .filter(|line| !line.ends_with(&mark))
        .flat_map(|line| [line, "\n"])
        .collect();
    tool(session, "crontab", &["-"], &(others + line)).map(drop)
}
