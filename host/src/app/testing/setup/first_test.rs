//! Builds a fresh base and runs a test there, to see whether the project's tests work at all.

use super::build::{Build, Builder, unless_cut_short};
use super::download::Toolset;
use super::listing::Listing;
use crate::adapters::jail::TREE;
use crate::adapters::runners::Tested;
use crate::app::testing::worktree;
use crate::domain::change::pull_request::Revision;
use crate::domain::proof::log_excerpt;
use crate::domain::proof::observation::{Ending, TestResult};
use crate::util::text;
use anyhow::Result;
use std::time::Duration;

pub(crate) const TRIED_TESTS: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(90);

pub(crate) enum FirstTest {
    /// What it showed, in words.
    Works(String),
    /// The project itself is at fault, so another try would end the same way.
    Fails(String),
    /// A limit ended it, which a busy machine may be to blame for.
    CutShort(String),
}

/// Runs the tests in `near`, until one passes. What a test writes into the work tree is taken out again.
pub(crate) fn run(builder: &Builder, build: &Build, near: &[String]) -> Result<FirstTest> {
    let Toolset {
        context, project, ..
    } = builder.0;
    let files = context.files(Revision::Base);
    let with_log = |problem: &str, log: &str| {
        format!(
            "{problem}:\n{}",
            log_excerpt::brief(&log_excerpt::of(log), 1500)
        )
    };
    let built = builder.compile_revision(build, Revision::Base, &near[..near.len().min(1)])?;
    if !built.has_finished() {
        let problem = with_log("the base does not build", &built.build_log);
        return Ok(if built.ending == Ending::TimedOut {
            FirstTest::CutShort(problem)
        } else {
            FirstTest::Fails(problem)
        });
    }
    let mut shell = builder.shell(build)?;
    let listed = project
        .runner
        .list(&builder.test_run(files, &[]), &mut shell)?;
    let mut tests = listed.unwrap_or_else(|| near.to_vec());
    tests.retain(|test| project.runner.problem_with(test).is_none());

    let mut only_fails = None;
    let mut was_cut_short = false;
    let mut log = String::new();
    for (index, test) in tests.chunks(1).take(TRIED_TESTS).enumerate() {
        context
            .observer
            .phase(&format!("trying {} at the base", test[0]));
        let run = builder.test_run(files, test);
        if index > 0 && project.runner.compiles() {
            log += &builder.compile(&run, &mut shell)?.build_log;
        }
        let before = Listing::of(&build.folder.join(TREE));
        shell.timeout = TIMEOUT.min(context.profile.test_timeout());
        let tested = unless_cut_short(project.test(&run, &mut shell))?;
        log += &std::mem::take(&mut shell.log);
        undo_since(&before, builder, build)?;
        was_cut_short |= tested.is_err();
        let Ok(Tested::Cases(cases)) = tested else {
            continue;
        };
        let first = |result| {
            cases
                .iter()
                .find(|case| case.result == result)
                .map(|case| text::one_line(&case.name))
        };
        if let Some(name) = first(TestResult::Passed) {
            return Ok(FirstTest::Works(format!("`{name}` passes at the base")));
        }
        only_fails = only_fails.or(first(TestResult::Failed));
    }
    Ok(match only_fails {
        Some(name) => FirstTest::Works(format!("`{name}` runs at the base, and fails")),
        None if tests.is_empty() && project.runner.compiles() => {
            FirstTest::Works("the base builds, and has no test".into())
        }
        None if was_cut_short => {
            FirstTest::CutShort(with_log("no test ends in time at the base", &log))
        }
        None => FirstTest::Fails(with_log("no test runs at the base", &log)),
    })
}

fn undo_since(before: &Listing, builder: &Builder, build: &Build) -> Result<()> {
    let written = Listing::of(&build.folder.join(TREE)).written_since(before);
    if written.is_empty() {
        return Ok(());
    }
    let mut held = worktree::manifest(&builder.0.context.snapshot.base);
    builder.undo(build, &written, &mut held)?;
    builder.check_out(build, &held, Revision::Base)
}
