//! Which changed lines does no test notice? Each trial edit runs against the tests that passed at the head.

use super::checker::{Checker, NO_TIME, in_time};
use crate::app::testing::{Lab, SoundRun, Workspace};
use crate::domain::change::pull_request::{FileKind, Revision};
use crate::domain::check::answers::Unnoticed;
use crate::domain::check::trial_edits::{self, Head, Replacement, TrialEdit};
use crate::domain::proof::observation::Ending;
use crate::util::text;
use anyhow::Result;
use std::collections::BTreeSet;
use std::time::Duration;

/// A maintainer reads a few lines, and no list.
const MAX_UNNOTICED: usize = 5;
const MAX_EDITS: usize = 60;
/// The tests of one edit may take this part of the time that is left. Those that do not reach the change are then left out.
const EDIT_SHARE: f64 = 0.4;

#[derive(PartialEq)]
enum Outcome {
    Noticed,
    Unnoticed,
    DoesNotBuild,
}

/// What an edit and its probes show together.
enum Fate {
    Noticed,
    DoesNotBuild,
    /// It comes with the line that no test runs, if the host found one.
    Unnoticed(Option<u32>),
    /// It takes away a branch that tests take, and that changes no result.
    Shortcut,
    /// No test loads its file, or a feature or a build tag keeps it from them.
    FileNotCompiled,
    /// The same, for a part of its file.
    PartNotCompiled,
}

/// It starts no edit once the part `until` of the budget is spent.
///
/// `reaching` is how many of the sound runs hold the tests that reach the change. None where some of those have not run.
pub(super) fn find(until: f64, reaching: Option<usize>, checker: &mut Checker) -> Result<()> {
    let mut edits = edits_to_try(checker.lab)?;
    // The tests that such a line breaks have noticed it.
    let breaks = &checker.answers.breaks;
    edits.retain(|edit| {
        !breaks
            .iter()
            .any(|broken| broken.is_at(&edit.path, edit.line))
    });
    let mut runs = checker.comparison.sound_runs();
    if edits.is_empty() {
        return Ok(());
    }
    let mut why = if runs.is_empty() {
        "no test passes at the head"
    } else {
        NO_TIME
    };
    let time_left = checker.time_until(1.0);
    let fitting = fitting_in(time_left.mul_f64(EDIT_SHARE), &runs);
    // Any test that reaches a line may be the one that notices.
    let needed = reaching.filter(|needed| *needed <= fitting_in(time_left, &runs));
    runs.truncate(needed.map_or(0, |needed| needed.max(fitting)));
    let tests = BTreeSet::from_iter(runs.iter().flat_map(|run| &run.passed)).len();
    let mut workspace = checker.lab.bench.fork(&checker.head)?;

    let mut tried = 0;
    let mut found = 0;
    let mut uncompiled = Vec::new();
    while !edits.is_empty() && !runs.is_empty() && !checker.time_until(until).is_zero() {
        if found == MAX_UNNOTICED || tried == MAX_EDITS {
            why = "the check stops after a few";
            break;
        }
        let edit = edits[0].clone();
        checker.announce(&format!("a trial edit to {}:{}", edit.path, edit.line));
        let head = checker.lab.head().text(&edit.path).unwrap_or_default();
        let mut trial = Trial {
            path: &edit.path,
            head: &head,
            syntax_errors: checker
                .lab
                .context
                .symbols
                .syntax_errors(&edit.path, &head)?,
            runs: &mut runs,
            workspace: &mut workspace,
            lab: checker.lab,
        };
        let Some(fate) = in_time(trial.fate_of(&edit))? else {
            break;
        };
        tried += 1;
        let mut take_out = |is_it: &dyn Fn(&TrialEdit) -> bool| {
            Vec::from_iter(edits.extract_if(.., |other| is_it(other)))
        };
        match fate {
            Fate::Noticed | Fate::DoesNotBuild => drop(edits.remove(0)),
            Fate::Shortcut => drop(take_out(&|other| edit.shares_its_place_with(other))),
            Fate::FileNotCompiled => uncompiled.extend(take_out(&|other| {
                other.path == edit.path && other.breaking_its_file(&head).is_some()
            })),
            Fate::PartNotCompiled => uncompiled.extend(take_out(&|other| edit.speaks_for(other))),
            Fate::Unnoticed(unrun_line) => {
                take_out(&|other| edit.speaks_for(other) || edit.is_repeated_by(other));
                found += 1;
                let code = head.lines().nth(edit.line as usize - 1).unwrap_or_default();
                checker.answers.unnoticed.push(Unnoticed {
                    path: edit.path,
                    line: edit.line,
                    edit: edit.words,
                    code: text::shorten(code.trim(), 200),
                    tests,
                    unrun_line,
                });
            }
        }
        let has_run = matches!(fate, Fate::Noticed | Fate::Shortcut | Fate::Unnoticed(_));
        checker.answers.counts.trial_edits += usize::from(has_run);
    }
    leave_out(
        &uncompiled,
        "the tests that ran do not compile or load them",
        checker,
    );
    leave_out(&edits, why, checker);
    Ok(())
}

fn leave_out(edits: &[TrialEdit], why: &str, checker: &mut Checker) {
    let places: BTreeSet<_> = edits.iter().map(|edit| (&edit.path, edit.line)).collect();
    if !places.is_empty() {
        let names = places.iter().map(|(path, line)| format!("{path}:{line}"));
        checker
            .answers
            .leave_out("trial edits", why, names.collect());
    }
}

fn edits_to_try(lab: &Lab) -> Result<Vec<TrialEdit>> {
    let project = lab.project;
    let mut edits = Vec::new();
    for file in &lab.context.pr.files {
        let path = &file.path;
        let is_code = file.kind == FileKind::Text
            && !file.facts.is_marked_generated
            && (project.is_source(path) || project.has_own_commands());
        let is_for_tests =
            lab.is_of_the_tests(path) || lab.is_a_test_module(path) || path.ends_with("_test.go");
        let Some(head) = lab.head().text(path).filter(|_| {
            is_code && !is_for_tests && project.owns(path) && !project.runner.is_build_file(path)
        }) else {
            continue;
        };
        let base = lab
            .context
            .files(Revision::Base)
            .text(file.path_at(Revision::Base))
            .unwrap_or_default();
        let structure = lab.context.symbols.structure(path, &head)?;
        let items = structure.test_items.filter(|_| path.ends_with(".rs"));
        let tests = Vec::from_iter(items.into_iter().flatten().map(|item| item.range));
        let head = Head {
            text: &head,
            outline: structure.outline.as_ref(),
            tests: &tests,
        };
        edits.extend(trial_edits::of(path, &base, &head));
    }
    Ok(trial_edits::in_turns(edits))
}

/// The runs are in the order of their nearness to the change.
fn fitting_in(time: Duration, runs: &[SoundRun]) -> usize {
    let mut total = Duration::ZERO;
    let fitting = runs.iter().take_while(|run| {
        total += run.time;
        total <= time
    });
    fitting.count()
}

/// Tries edits to one file.
struct Trial<'a, 'b> {
    path: &'a str,
    head: &'a str,
    /// In the file as it is at the head.
    syntax_errors: Option<usize>,
    runs: &'a mut [SoundRun],
    workspace: &'a mut Workspace<'b>,
    lab: &'a Lab<'b>,
}

impl Trial<'_, '_> {
    fn fate_of(&mut self, edit: &TrialEdit) -> Result<Fate> {
        match self.outcome_of(&edit.replacement)? {
            Outcome::Noticed => return Ok(Fate::Noticed),
            Outcome::DoesNotBuild => return Ok(Fate::DoesNotBuild),
            Outcome::Unnoticed => {}
        }
        if self.is_unnoticed(edit.breaking_its_file(self.head).as_ref())? {
            return Ok(Fate::FileNotCompiled);
        }
        let Some(probe) = &edit.probe else {
            return Ok(Fate::Unnoticed(None));
        };
        if self.is_unnoticed(probe.compile_error.as_ref())? {
            return Ok(Fate::PartNotCompiled);
        }
        let mut outcome = if probe.crash == edit.replacement {
            Outcome::Unnoticed
        } else {
            self.outcome_of(&probe.crash)?
        };
        // A test that starts a program, and only expects it to fail, passes with the crash.
        if outcome == Outcome::Unnoticed {
            outcome = self.outcome_of(&probe.hang)?;
        }
        Ok(match outcome {
            Outcome::Noticed if probe.is_of_a_branch => Fate::Shortcut,
            Outcome::Noticed | Outcome::DoesNotBuild => Fate::Unnoticed(None),
            Outcome::Unnoticed => Fate::Unnoticed(probe.starts_its_line.then_some(probe.line)),
        })
    }

    fn is_unnoticed(&mut self, replacement: Option<&Replacement>) -> Result<bool> {
        let outcome = replacement.map(|replacement| self.outcome_of(replacement));
        Ok(outcome.transpose()? == Some(Outcome::Unnoticed))
    }

    fn outcome_of(&mut self, replacement: &Replacement) -> Result<Outcome> {
        let edited = replacement.applied_to(self.head);
        // An interpreter would not say so of a file that no test loads.
        if self.lab.context.symbols.syntax_errors(self.path, &edited)? > self.syntax_errors {
            return Ok(Outcome::DoesNotBuild);
        }
        self.workspace.edit(self.path, Some(edited))?;
        let outcome = run_until_noticed(self.runs, self.workspace);
        self.workspace.edit(self.path, Some(self.head.into()))?;
        outcome
    }
}

fn run_until_noticed(runs: &mut [SoundRun], workspace: &mut Workspace) -> Result<Outcome> {
    for index in 0..runs.len() {
        let run = &runs[index];
        // An edit may make a loop endless. Ending a slow run by mistake only hides a line.
        let limit = run.time * 2 + Duration::from_secs(3);
        let seen = workspace.run_until(&run.tests, &|elapsed| elapsed > limit)?;
        if matches!(seen.ending, Ending::CompileError | Ending::BuildFailed) {
            return Ok(Outcome::DoesNotBuild);
        }
        if !seen.passed().is_superset(&run.passed) {
            // The tests that noticed this edit are the likeliest to notice the next.
            runs[..=index].rotate_right(1);
            return Ok(Outcome::Noticed);
        }
    }
    Ok(Outcome::Unnoticed)
}
