//! The merge base, built, tried and kept. Only the target branch's code ever ran in one.

use super::build::{Build, Builder};
use super::download::{self, Download};
use crate::adapters::jail::{CutShort, Shell};
use crate::adapters::runners::{Built, CaseResult, Tested};
use crate::app::testing::runner::STOPPED;
use crate::app::testing::worktree::{self, Manifest};
use crate::domain::change::pull_request::Revision;
use crate::domain::proof::log_excerpt;
use crate::util::error::refusal;
use crate::util::{files, slots, text};
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Written last, so it marks a build as whole.
const RECORD: &str = "base.json";
const FORMAT: u32 = 1;
const IN_USE: &str = "in-use.lock";
const KEPT: usize = 3;
const TRIED_FILES: usize = 6;
const TRIAL_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Base {
    pub build: Build,
    /// What the trial showed, in words.
    pub trial: String,
    /// Keeps another review from dropping it as old.
    _in_use: File,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    trial: String,
    files: Manifest,
}

pub fn find_or_build(builder: &Builder) -> Result<Base> {
    let sandbox = builder.sandbox;
    let download = download::of_base(builder)?;
    let profile = sandbox.profile;
    let recipe = format!(
        "{:?}",
        (
            builder.project,
            builder.options,
            &profile.env,
            &profile.read_only,
            &builder.manager.toolchain().version
        )
    );
    // One pull request's head can be another's target branch, so branches share nothing.
    let group = format!(
        "v1-{}",
        &text::digest([
            sandbox.origin,
            sandbox.snapshot.base_lineage(sandbox.pr),
            &recipe
        ])[..32]
    );
    let group = sandbox.host.cache.join("sitl/projects").join(group);
    let _only_builder = slots::take(&group, 1, &|| !(sandbox.should_stop)())?.context(STOPPED)?;

    // By content, since a recording can claim any commit.
    let files = worktree::manifest(&sandbox.snapshot.base);
    let contents = files
        .iter()
        .flat_map(|(path, entry)| [path, entry])
        .chain([&download.key]);
    let folder = group.join(&text::digest(contents)[..32]);
    let trial = match files::read_json::<Record>(&folder.join(RECORD), FORMAT) {
        Ok(record) => record.trial,
        Err(_) => {
            let trial = build(builder, &download, &group, &folder).or_else(|error| {
                worktree::remove(sandbox.host.tools, &folder)?;
                // It may be damaged, and must not fail every later review.
                if download.was_cached && !(sandbox.should_stop)() {
                    download.discard(builder)?;
                }
                Err(error)
            })?;
            files::write_json(
                &folder.join(RECORD),
                &Record {
                    format: FORMAT,
                    trial: trial.clone(),
                    files,
                },
            )?;
            trial
        }
    };
    File::open(folder.join(RECORD))?.set_modified(SystemTime::now())?;
    let in_use = files::lock_shared(&folder.join(IN_USE))?;
    for old in newest_first(&group).iter().skip(KEPT) {
        if files::try_lock(&old.join(IN_USE))?.is_some() {
            worktree::remove(sandbox.host.tools, &files::retire(old)?)?;
        }
    }
    Ok(Base {
        build: Build::new(&folder, &download),
        trial,
        _in_use: in_use,
    })
}

/// What a kill left half made comes last.
fn newest_first(group: &Path) -> Vec<PathBuf> {
    let mut bases = files::entries(group);
    bases.retain(|base| base.is_dir());
    bases.sort_by_key(|base| {
        std::cmp::Reverse(
            base.join(RECORD)
                .metadata()
                .and_then(|record| record.modified())
                .ok(),
        )
    });
    bases
}

fn build(
    builder: &Builder,
    download: &Arc<Download>,
    group: &Path,
    folder: &Path,
) -> Result<String> {
    let Builder {
        sandbox, project, ..
    } = builder;
    let (_slot, _) = sandbox.host.take_slot(sandbox.should_stop)?;
    sandbox
        .observer
        .phase(&format!("building {} at the base", project.target()));
    worktree::remove(sandbox.host.tools, folder)?;
    let mut held = Manifest::new();
    if project.runner.compiles()
        && let Some(earlier) = newest_first(group).first()
        && let Ok(record) = files::read_json::<Record>(&earlier.join(RECORD), FORMAT)
    {
        builder.copy(earlier, folder)?;
        held = record.files;
    }
    let build = Build::new(folder, download);
    builder.check_out(&build, &held, sandbox.files(Revision::Base))?;
    builder.install(&build)?;
    let trial = try_tests(builder, &mut builder.shell(&build, folder)?)?;
    worktree::remove(sandbox.host.tools, &folder.join("tmp"))?;
    Ok(trial)
}

/// Runs the tests nearest to the change, until one passes.
fn try_tests(builder: &Builder, shell: &mut Shell) -> Result<String> {
    let Builder {
        sandbox, project, ..
    } = builder;
    let files = sandbox.files(Revision::Base);
    let near = project.tests_near(files, &sandbox.changed(), TRIED_FILES);
    let failure = |problem: &str, shell: &Shell| {
        refusal(
            format!(
                "{problem}:\n{}",
                log_excerpt::brief(&log_excerpt::of(&shell.log), 1500)
            ),
            "`host doctor <pr>` prints the profile, which you can change; see docs/proof.md",
        )
    };
    if !matches!(
        builder.compile(&builder.test_run(files, &near[..near.len().min(1)]), shell)?,
        Built::Done
    ) {
        return Err(failure("the base does not build", shell));
    }
    let tests = builder.test_run(files, &near).trial_tests(shell)?;
    let mut only_fails = None;
    for test in tests.iter().filter(|test| !test.starts_with(['-', '@'])) {
        sandbox
            .observer
            .phase(&format!("trying {test} at the base"));
        shell.timeout = TRIAL_TIMEOUT.min(sandbox.profile.test_timeout());
        let cases = match builder
            .test_run(files, std::slice::from_ref(test))
            .test(shell)
        {
            Ok(Tested::Cases(cases)) => cases,
            Err(error) if !error.is::<CutShort>() => return Err(error),
            _ => vec![],
        };
        ensure!(!(sandbox.should_stop)(), STOPPED);
        let first = |result| {
            cases
                .iter()
                .find(|case| case.result == result)
                .map(|case| text::one_line(&case.name))
        };
        if let Some(name) = first(CaseResult::Passed) {
            return Ok(format!("`{name}` passes at the base"));
        }
        only_fails = only_fails.or(first(CaseResult::Failed));
    }
    match only_fails {
        Some(name) => Ok(format!("`{name}` runs at the base, and fails")),
        None if tests.is_empty() && project.runner.compiles() => {
            Ok("the base builds, and has no test".into())
        }
        None => Err(failure("no test runs at the base", shell)),
    }
}
