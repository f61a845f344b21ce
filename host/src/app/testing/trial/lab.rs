//! Turns pieces of changes into experiments at the head, and runs them.

use crate::adapters::git::{Edits, Files};
use crate::adapters::runners::Project;
use crate::app::testing::bench::Bench;
use crate::app::testing::context::Context;
use crate::app::testing::experiment::Experiment;
use crate::app::testing::workspace::Workspace;
use crate::app::testing::{edits, harness, patch};
use crate::domain::change::diff;
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::repair;
use crate::domain::proof::pieces::{self, Piece};
use crate::domain::run::functions::SitlRequest;
use anyhow::Result;
use std::collections::BTreeSet;

pub(crate) struct Lab<'a> {
    pub project: &'a Project,
    pub context: &'a Context<'a>,
    pub bench: Bench<'a>,
}

impl<'a> Lab<'a> {
    pub(crate) fn head(&self) -> Files<'a> {
        self.context.files(Revision::Head)
    }

    pub(crate) fn pieces_of(&self, edits: &Edits) -> Vec<Piece> {
        let of_file = |(file, text): (&String, &Option<String>)| {
            pieces::between(file, self.head().text(file).as_deref(), text.as_deref())
        };
        edits.iter().flat_map(of_file).collect()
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
            if harness::is_of_the_tests(self.project, self.context, &piece.path) {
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

    /// None where the pieces do not fit together. Its patch is what `host apply` would write.
    pub(crate) fn experiment(
        &self,
        pieces: &[Piece],
        tests: &[String],
    ) -> Result<Option<Experiment>> {
        let Some(edits) = self.edits_from(pieces) else {
            return Ok(None);
        };
        let mut patch = String::new();
        for (file, new) in &edits {
            let old = self.head().text(file);
            patch += &repair::headers(file, old.is_some(), new.is_some());
            let hunks = diff::unified(
                old.unwrap_or_default().as_bytes(),
                new.as_deref().unwrap_or_default().as_bytes(),
            )
            .text;
            patch += if hunks.is_empty() {
                repair::EMPTY_HUNK
            } else {
                &hunks
            };
        }
        let request = SitlRequest {
            target: self.project.target(),
            tests: tests.into(),
            at: Revision::Head,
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
        let scope = format!("trial {}", pr.head_sha);
        Ok(Experiment::new(self.project.clone(), request, &scope, snapshot, symbols)?.ok())
    }
}
