//! `host doctor`: tries each part, and gives a remedy for each that fails.

use super::Session;
use anyhow::{Result, ensure};
use host::adapters::git::repository;
use host::adapters::sandbox::compiler;
use host::adapters::store::database::Database;
use host::adapters::wasm::Program;
use host::config::{Profile, Tier};
use host::util::error::{Hint, describe};
use serde::Serialize;

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// Whether even a review of a recording, by a program, needs it.
    required: bool,
    detail: String,
}

pub fn run(session: &Session) -> Result<u8> {
    let check = |name, required, result: Result<String>| Check {
        name,
        required,
        ok: result.is_ok(),
        detail: result.unwrap_or_else(|error| describe(&error)),
    };
    let checks = [
        check("compiler jail", true, compiler::check().map(|()| "Landlock is enforced".into())),
        check("toolchain", true, toolchain(session)),
        check("git", true, repository::version(&session.tools).hint("install git 2.31 or later")),
        check("state", true, Database::open(&session.state).map(|_| session.state.display().to_string())),
        check("SITL jail", !session.settings.sitl.is_empty(), sitl_jail(session)),
        check("token", false, token(session)),
        check(
            "model",
            false,
            session
                .main_model(session.settings.tier(Tier::Heavy).model.as_deref(), None)
                .map(|model| format!("{} (not asked, so its key is untested)", model.label())),
        ),
    ];
    session.show(&checks, || {
        let line = |check: &Check| {
            let mark = if check.ok {
                "ok"
            } else if check.required {
                "FAILED"
            } else {
                "missing"
            };
            format!("{mark:8}{:15}{}", check.name, check.detail.replace('\n', &format!("\n{:23}", "")))
        };
        checks.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    Ok(checks.iter().any(|check| check.required && !check.ok).into())
}

fn toolchain(session: &Session) -> Result<String> {
    let runtime = &session.runtime;
    runtime.run_trial()?;
    // New source each time, so that no cache can answer for the compiler.
    let prying = format!(r#"fn main() {{ include_bytes!("/etc/passwd"); }} // {}"#, fastrand::u64(..));
    ensure!(runtime.compile(&Program::Source(prying))?.is_err(), "the jailed compiler can read /etc/passwd");
    Ok("compiles and runs a program in the jail, and cannot read outside it".into())
}

fn sitl_jail(session: &Session) -> Result<String> {
    let settings = &session.settings;
    settings
        .sitl
        .values()
        .chain([&Profile::default()])
        .try_for_each(|profile| session.sitl_host().check_jail(profile))?;
    let limits = if settings.machine.cgroups.is_empty() { "rlimits and a watchdog" } else { "a cgroup" };
    Ok(format!("bubblewrap works; memory and processes are limited by {limits}"))
}

fn token(session: &Session) -> Result<String> {
    let forge = session.forge(None)?;
    Ok(format!("{} on {}", forge.current_user()?, forge.address()))
}
