//! Runs the tests with one trial edit, and with the probes that say what its result means.

use crate::app::testing::{Lab, SoundRun, Workspace};
use crate::domain::check::trial_edits::{ChangedFile, Replacement, TrialEdit};
use crate::domain::proof::observation::Ending;
use anyhow::Result;
use std::time::Duration;

#[derive(PartialEq)]
enum Outcome {
    Noticed,
    Unnoticed,
    DoesNotBuild,
}

/// What an edit and its probes show together.
pub(super) enum Fate {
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

/// Tries edits to one file.
pub(super) struct Trial<'a, 'b> {
    pub file: &'a ChangedFile,
    pub runs: &'a mut [SoundRun],
    pub workspace: &'a mut Workspace<'b>,
    pub lab: &'a Lab<'b>,
}

impl Trial<'_, '_> {
    pub(super) fn fate_of(&mut self, edit: &TrialEdit) -> Result<Fate> {
        match self.outcome_of(&edit.replacement)? {
            Outcome::Noticed => return Ok(Fate::Noticed),
            Outcome::DoesNotBuild => return Ok(Fate::DoesNotBuild),
            Outcome::Unnoticed => {}
        }
        if self.is_unnoticed(edit.breaking_its_file(&self.file.head).as_ref())? {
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
        let ChangedFile { path, head, .. } = self.file;
        let edited = replacement.applied_to(head);
        // An interpreter would not say so of a file that no test loads.
        if self.lab.context.symbols.syntax_errors(path, &edited)? > self.file.syntax_errors {
            return Ok(Outcome::DoesNotBuild);
        }
        self.workspace.edit(path, Some(edited))?;
        let outcome = run_until_noticed(self.runs, self.workspace);
        self.workspace.edit(path, Some(head.clone()))?;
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
