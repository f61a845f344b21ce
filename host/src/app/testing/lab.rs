//! Turns pieces of changes into experiments at the head, and runs them.

use super::bench::Bench;
use super::context::Context;
use super::experiment::Experiment;
use super::setup::ProjectSetup;
use super::workspace::Workspace;
use super::{edits, harness, patch};
use crate::adapters::ecosystems::Permit;
use crate::adapters::git::{Edits, Files};
use crate::adapters::runners::Project;
use crate::domain::change::pull_request::{FileKind, Revision};
use crate::domain::proof::observation::Observation;
use crate::domain::proof::pieces::{self, Piece};
use crate::domain::proof::receipt::Receipt;
use crate::domain::run::functions::SitlRequest;
use anyhow::{Context as _, Result};
use std::collections::BTreeSet;

pub(crate) struct Lab<'a> {
    pub(super) setup: &'a ProjectSetup,
    pub project: &'a Project,
    pub context: &'a Context<'a>,
    pub bench: Bench<'a>,
}

impl<'a> Lab<'a> {
    /// Sets the project up at the head, and waits for a turn at the jails.
    pub(crate) fn open(
        setup: &'a ProjectSetup,
        context: &'a Context<'a>,
        permit: Permit,
    ) -> Result<Self> {
        Ok(Self {
            setup,
            project: &setup.project,
            context,
            bench: Bench::take(setup, context, Revision::Head, permit)?,
        })
    }

    /// Whether all of a file belongs to the tests.
    pub(crate) fn is_of_the_tests(&self, file: &str) -> bool {
        harness::is_of_the_tests(self.project, self.context, file)
    }

    /// Whether a Rust file is a module that only tests compile, at either revision.
    pub(crate) fn is_a_test_module(&self, file: &str) -> bool {
        [Revision::Base, Revision::Head]
            .iter()
            .any(|at| edits::is_rust_test_module(file, self.context.files(*at)))
    }

    /// The receipt of a result that the host saw `rounds` times in a row, at the head with these pieces or at the base.
    pub(crate) fn receipt(
        &self,
        at: Revision,
        pieces: &[Piece],
        tests: &[String],
        seen: &Observation,
        rounds: u32,
    ) -> Result<Receipt> {
        let experiment = self
            .experiment_at(at, pieces, tests, "check")?
            .context("a change that ran no longer applies")?;
        let receipt = experiment.receipt(seen, seen.test_time * rounds, self.context)?;
        Ok(Receipt {
            rounds: Some(rounds),
            ..receipt
        })
    }

    pub(crate) fn head(&self) -> Files<'a> {
        self.context.files(Revision::Head)
    }

    pub(crate) fn pieces_of(&self, edits: &Edits) -> Vec<Piece> {
        let of_file = |(file, text): (&String, &Option<String>)| {
            pieces::between(file, self.head().text(file).as_deref(), text.as_deref())
        };
        edits.iter().flat_map(of_file).collect()
    }

    /// The pieces that turn the head into the base.
    pub(crate) fn pieces_to_base(&self) -> Vec<Piece> {
        let mut to_base = Vec::new();
        let base = self.context.files(Revision::Base);
        for file in self
            .context
            .pr
            .files
            .iter()
            .filter(|file| file.kind == FileKind::Text)
        {
            let old = base.text(file.path_at(Revision::Base));
            to_base.extend(pieces::between(
                &file.path,
                self.head().text(&file.path).as_deref(),
                old.as_deref(),
            ));
        }
        to_base
    }

    /// The edits of a patch to the head. One that does not apply has none.
    pub(crate) fn edits_of(&self, patch: Option<&str>) -> Result<Edits> {
        let Some(patch) = patch else {
            return Ok(Edits::new());
        };
        Ok(patch::apply(patch, self.context.snapshot, Revision::Head)?.unwrap_or_default())
    }

    /// None where two pieces overlap.
    fn edits_from(&self, all: &[Piece]) -> Option<Edits> {
        let mut edits = Edits::new();
        for file in all.iter().map(|piece| &piece.path).collect::<BTreeSet<_>>() {
            let own: Vec<_> = all.iter().filter(|piece| piece.path == *file).collect();
            edits.insert(
                file.clone(),
                pieces::apply(&self.head().text(file).unwrap_or_default(), &own)?,
            );
        }
        Some(edits)
    }

    /// Those pieces that change no test.
    pub(crate) fn only_code(&self, all: Vec<Piece>) -> Result<Vec<Piece>> {
        let mut kept = Vec::new();
        for piece in all {
            if self.is_of_the_tests(&piece.path) {
                continue;
            }
            // In a file that holds both, what follows the first test may be one.
            if edits::may_hold_both(&piece.path) && self.changes_a_test(&piece)? {
                continue;
            }
            kept.push(piece);
        }
        Ok(kept)
    }

    fn changes_a_test(&self, piece: &Piece) -> Result<bool> {
        let (Some(old), Some(text)) = (self.head().text(&piece.path), &piece.text) else {
            return Ok(piece.path.ends_with("_test.go"));
        };
        let up_to_it: String = old
            .split_inclusive('\n')
            .take(piece.lines.end as usize)
            .collect();
        let follows_a_test = ["test]", "test)]", "func Test"]
            .iter()
            .any(|mark| up_to_it.contains(mark) || text.contains(mark));
        let is_in_a_test_module = edits::is_rust_test_module(&piece.path, self.head());
        if !follows_a_test && !is_in_a_test_module {
            return Ok(false);
        }
        let new = pieces::apply(&old, &[piece]).flatten().unwrap_or_default();
        let edit =
            edits::beside_the_code(&piece.path, &old, &new, self.head(), self.context.symbols)?;
        Ok(edit.is_none_or(|edit| edit.tests.is_some()))
    }

    /// None where the pieces do not fit together.
    pub(crate) fn workspace(&self, pieces: &[Piece]) -> Result<Option<Workspace<'a>>> {
        let edits = self.edits_from(pieces);
        edits
            .map(|edits| self.bench.workspace(Revision::Head, edits))
            .transpose()
    }

    /// As [`Self::workspace`], with all that `head` has built.
    pub(crate) fn workspace_over(
        &self,
        head: &Workspace<'a>,
        pieces: &[Piece],
    ) -> Result<Option<Workspace<'a>>> {
        let Some(edits) = self.edits_from(pieces) else {
            return Ok(None);
        };
        let mut workspace = self.bench.fork(head)?;
        for (path, text) in edits {
            workspace.edit(&path, text)?;
        }
        Ok(Some(workspace))
    }

    /// None where the pieces do not fit together. Its patch is what `host apply` would write.
    pub(crate) fn experiment(
        &self,
        pieces: &[Piece],
        tests: &[String],
    ) -> Result<Option<Experiment>> {
        self.experiment_at(Revision::Head, pieces, tests, "trial")
    }

    fn experiment_at(
        &self,
        at: Revision,
        pieces: &[Piece],
        tests: &[String],
        purpose: &str,
    ) -> Result<Option<Experiment>> {
        let Some(edits) = self.edits_from(pieces) else {
            return Ok(None);
        };
        let patch = patch::of_edits(&edits, self.head());
        let request = SitlRequest {
            target: self.project.target(),
            tests: tests.into(),
            at,
            patch: Some(patch).filter(|patch| !patch.is_empty()),
            builds_on: None,
            script: None,
        };
        let Context {
            pr,
            snapshot,
            symbols,
            ..
        } = self.context;
        let scope = format!("{purpose} {}", pr.head_sha);
        Ok(Experiment::new(self.project.clone(), request, &scope, snapshot, symbols)?.ok())
    }
}
