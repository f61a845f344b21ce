//! `host doctor`: tries each part, and gives a remedy for each that fails.

use super::models::ModelPicker;
use super::{Session, detected, terminal};
use anyhow::{Context, Result, ensure};
use host::adapters::forge::ANSWERS_CACHE;
use host::adapters::forge::TokenRejected;
use host::adapters::git::repository;
use host::adapters::jail::child::Job;
use host::adapters::jail::compiler;
use host::adapters::store::damage;
use host::adapters::store::database::Database;
use host::adapters::wasm::{Program, TARGET};
use host::config::{Profile, Tier};
use host::util::error::{Hint, describe, refusal};
use host::util::{cache_file, files};
use serde::Serialize;
use std::io::IsTerminal;
use std::time::Duration;

const MIN_FREE_BYTES: u64 = 32 << 20;
const CHECKED_RUNS: usize = 200;
const SHOWN_DAMAGE: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// A URL, owner/repo#N, N inside a clone, a recording's folder, or base..head
    pr: Option<String>,
    /// Add the WebAssembly target with rustup if it is missing, after asking
    #[arg(long)]
    fix: bool,
    /// With --fix, do not ask
    #[arg(long, requires = "fix")]
    yes: bool,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// `ok`, or the way in which it is not.
    state: &'static str,
    /// Whether even a review of a recording, by a program, needs it.
    required: bool,
    detail: String,
}

/// In place of a state: the check is required.
const FAILED: &str = "FAILED";
const TESTS: &str = "tests";

fn check(name: &'static str, failed_state: &'static str, result: Result<String>) -> Check {
    Check {
        name,
        ok: result.is_ok(),
        state: if result.is_ok() { "ok" } else { failed_state },
        required: failed_state == FAILED,
        detail: result.unwrap_or_else(|error| describe(&error)),
    }
}

pub fn run(session: &Session, arguments: Arguments) -> Result<u8> {
    if arguments.fix {
        add_target(session, arguments.yes)?;
    }
    // Before the trial, which would mend some of it.
    let cache = check("cache", "damaged", cache(session));
    let mut checks = vec![
        check(
            "compiler jail",
            FAILED,
            compiler::check().map(|()| "Landlock is enforced".into()),
        ),
        check("toolchain", FAILED, toolchain(session)),
        check(
            "git",
            FAILED,
            repository::version(&session.tools).hint("install git 2.31 or later"),
        ),
        check(
            "state",
            FAILED,
            Database::open(&session.state).map(|_| session.state.display().to_string()),
        ),
        check(
            "SITL jail",
            if session.settings.sitl.is_empty() {
                "missing"
            } else {
                FAILED
            },
            sitl_jail(session),
        ),
        token(session),
        check("model", "missing", model(session)),
        check("disk", FAILED, disk(session)),
        cache,
        check("runs", "damaged", runs(session)),
    ];
    let mut profile = String::new();
    if let Some(pr) = &arguments.pr {
        let detected = detected::detect_and_try(session, pr)?;
        let has_one_that_works = detected.trials.iter().any(Result::is_ok);
        let failed_state = if has_one_that_works {
            "unusable"
        } else {
            FAILED
        };
        checks.extend(
            detected
                .trials
                .into_iter()
                .map(|trial| check(TESTS, failed_state, trial)),
        );
        profile = detected.profile.unwrap_or_default();
    }
    let mut data = serde_json::to_value(&checks)?;
    if let Some(list) = data.as_array_mut()
        && !profile.is_empty()
    {
        list.push(serde_json::to_value(check(
            "profile",
            FAILED,
            Ok(profile.clone()),
        ))?);
    }
    session.show(&data, || {
        let mut lines = String::new();
        for Check {
            name,
            state,
            detail,
            ..
        } in &checks
        {
            lines += &format!(
                "{state:10}{name:15}{}\n",
                detail.replace('\n', &format!("\n{:25}", ""))
            );
        }
        let profile = if profile.is_empty() {
            profile
        } else {
            format!(
                "\n\n# What --prove uses. To change it, paste it into your settings.\n{}",
                profile.trim_end()
            )
        };
        lines + &conclusion(&checks) + &profile
    })?;
    Ok(checks
        .iter()
        .any(|check| check.required && !check.ok)
        .into())
}

fn add_target(session: &Session, yes: bool) -> Result<()> {
    let rustup = |arguments: &[&str]| {
        let mut command = session.tools.command("rustup");
        Job::new(command.args(arguments), Duration::from_secs(1800))
            .run()?
            .into_text()
    };
    let installed = rustup(&["target", "list", "--installed"])
        .context("rustup does not run")
        .hint("install it, from https://rustup.rs")?;
    if installed.lines().any(|target| target == TARGET) {
        return Ok(());
    }
    let question = format!("Run `rustup target add {TARGET}`? [y/N] ");
    if !(yes || (std::io::stdin().is_terminal() && terminal::confirm(&question, &|| false))) {
        return Err(refusal(
            format!("the target {TARGET} was not added"),
            "answer y at a terminal, or add --yes",
        ));
    }
    rustup(&["target", "add", TARGET])
        .map(drop)
        .context("rustup failed")
}

fn conclusion(checks: &[Check]) -> String {
    let failed: Vec<_> = checks
        .iter()
        .filter(|check| check.required && !check.ok)
        .map(|check| check.name)
        .collect();
    let state_of = |name| {
        checks
            .iter()
            .find(|check| check.name == name)
            .map_or("", |check| check.state)
    };
    if !failed.is_empty() && failed.iter().all(|name| *name == TESTS) {
        return "A review would go on without proof.".into();
    }
    if !failed.is_empty() {
        return format!(
            "A review cannot run until this is mended: {}.",
            failed.join(", ")
        );
    }
    if state_of("model") != "ok" {
        return "A review cannot run without a model, unless it has --program.".into();
    }
    match state_of("token") {
        "ok" => "A review can run.".into(),
        "missing" => "A review can run, but without a token it cannot be delivered: pass --dry-run.".into(),
        _ => {
            "A review of a pull request cannot run with this token. A local range or a recording can.".into()
        }
    }
}

fn model(session: &Session) -> Result<String> {
    let model = ModelPicker::new(session)
        .main_model(session.settings.tier(Tier::Heavy).model.as_deref(), None)?;
    Ok(format!(
        "{} (not asked, so its key is untested)",
        model.label()
    ))
}

fn disk(session: &Session) -> Result<String> {
    let mut least = u64::MAX;
    for folder in [&session.cache, &session.state] {
        let free = files::free_bytes(folder)?;
        if free < MIN_FREE_BYTES {
            return Err(refusal(
                format!(
                    "the disk of {} is full: {} MB are free",
                    folder.display(),
                    free >> 20
                ),
                "make room on it; `host gc` drops caches and old runs",
            ));
        }
        least = least.min(free);
    }
    Ok(format!("{} MB are free", least >> 20))
}

fn cache(session: &Session) -> Result<String> {
    let mut damaged = session.git.damaged_caches();
    for kind in ["programs", "symbols", ANSWERS_CACHE] {
        damaged.extend(cache_file::damaged_under(&session.cache.join(kind)));
    }
    let paths = damaged.iter().map(|path| path.display().to_string());
    none_of(
        paths.collect(),
        "nothing need be done: a review rebuilds each when it meets it",
    )
}

fn runs(session: &Session) -> Result<String> {
    let rows = Database::open(&session.state)
        .and_then(|database| database.all())
        .unwrap_or_default();
    let damaged = rows
        .iter()
        .rev()
        .take(CHECKED_RUNS)
        .filter_map(|row| Some(format!("run {}: {:#}", row.id, damage::damage_of(row)?)));
    none_of(
        damaged.collect(),
        "the next review of its pull request sets it aside, and starts afresh",
    )
}

fn none_of(mut damaged: Vec<String>, advice: &str) -> Result<String> {
    if damaged.is_empty() {
        return Ok("nothing is damaged".into());
    }
    damaged.truncate(SHOWN_DAMAGE);
    Err(refusal(damaged.join("\n"), advice))
}

fn toolchain(session: &Session) -> Result<String> {
    let runtime = &session.runtime;
    runtime.run_trial()?;
    // New source each time, so that no cache can answer for the compiler.
    let prying = format!(
        r#"fn main() {{ include_bytes!("/etc/passwd"); }} // {}"#,
        fastrand::u64(..)
    );
    ensure!(
        runtime.compile(&Program::Source(prying))?.is_err(),
        "the jailed compiler can read /etc/passwd"
    );
    Ok("compiles and runs a program in the jail, and cannot read outside it".into())
}

fn sitl_jail(session: &Session) -> Result<String> {
    let settings = &session.settings;
    settings
        .sitl
        .values()
        .chain([&Profile::default()])
        .try_for_each(|profile| session.sitl_host().check_jail(profile))?;
    let limits = if settings.machine.cgroups.is_empty() {
        "rlimits and a watchdog"
    } else {
        "a cgroup"
    };
    Ok(format!(
        "bubblewrap works; memory and processes are limited by {limits}"
    ))
}

fn token(session: &Session) -> Check {
    let forge = match session.forge_with_a_token() {
        Ok(forge) => forge,
        Err(error) => return check("token", "unusable", Err(error)),
    };
    let user = forge
        .current_user()
        .map(|user| format!("{user} on {}", forge.address()));
    let state = match &user {
        _ if !forge.has_token() => "missing",
        Err(error) if error.is::<TokenRejected>() => "rejected",
        _ => "unusable",
    };
    check("token", state, user)
}
