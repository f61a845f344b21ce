//! `host doctor <pr>`: the test runners that `--prove` would use, as a profile, and their trial on the base.

use super::Session;
use super::progress::Progress;
use crate::adapters::store::gate_journal::GateJournal;
use crate::app::host_api::Gating;
use crate::app::meter::Meter;
use crate::config::{Harness, Profile};
use crate::domain::change::pull_request::PullRequest;
use crate::domain::policy::gate::Policy;
use crate::util::error::refusal;
use anyhow::{Result, anyhow};
use toml::Value;

pub(crate) struct Detected {
    /// For the settings file. None where the operator's own commands run the tests.
    pub profile: Option<String>,
    /// What each trial showed.
    pub trials: Vec<Result<String>>,
}

pub(crate) fn detect_and_try(session: &Session, pr: &str) -> Result<Detected> {
    let progress = Progress::start(session);
    session.catch_signals()?;
    let source = session.source(pr)?;
    let policy = session.policy_of(&source)?;
    let fetched = source.fetch_for_programs(&session.git, &policy, &progress)?;
    let meter = Meter::new(session.settings.budget, &session.interrupt);
    let backends = session.backends().open(
        &fetched,
        &policy,
        Gating {
            run: "",
            journal: GateJournal::default(),
            dry_run: true,
        },
        &meter,
        &progress,
    );
    let pr = &fetched.subject.pr;
    let only = |trial| {
        Ok(Detected {
            profile: None,
            trials: vec![trial],
        })
    };
    let Some(testing) = backends.testing() else {
        return only(Err(anyhow!("there is no profile")));
    };
    let name = &testing.profile().name;
    if testing.profile().harness != Harness::BuiltIn {
        return only(Ok(format!(
            "[sitl.{name}] has your own commands; `host run` tries them"
        )));
    }
    if pr.sitl_targets.is_empty() {
        return only(Err(refusal(
            "the target branch has no project for a built-in runner",
            "docs/sitl.md says how to write a profile",
        )));
    }
    let trials = if testing.profile().gate == Policy::Deny {
        vec![Err(anyhow!("`gate` under [sitl.{name}] lets no code run"))]
    } else {
        let tried = meter.while_waiting(|| testing.try_bases()).into_iter();
        tried
            .map(|(target, trial)| {
                trial
                    .map(|trial| format!("{target}: {trial}"))
                    .map_err(|error| error.context(target))
            })
            .collect()
    };
    Ok(Detected {
        profile: Some(as_toml(testing.profile(), &policy.key(), pr)),
        trials,
    })
}

fn as_toml(profile: &Profile, key: &str, pr: &PullRequest) -> String {
    let repository = Value::from(key);
    let name = Value::from(if profile.name == crate::config::AUTO {
        "detected"
    } else {
        &profile.name
    });
    let targets = Value::from(pr.sitl_targets.clone());
    let first = &pr.sitl_targets[0];
    let options = toml::to_string(&profile.options.get(first).cloned().unwrap_or_default())
        .unwrap_or_default();
    format!(
        "[repos.{repository}]\nsitl = {name}\n\n[sitl.{name}]\nharness = \"built-in\"\ntargets = {targets}\nregistry-credentials = {}\n\n\
         [sitl.{name}.options.{}]\n{options}",
        profile.registry_credentials,
        Value::from(first.as_str())
    )
}
