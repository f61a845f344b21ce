//! The changes to the head that make a finding's test pass: its suggestion, its part of a patch, or the base's code.

use super::failure::{Probe, Rounds};
use super::inquiry::{CitedRun, Inquiry};
use crate::app::testing::lab::Lab;
use crate::domain::change::pull_request::Revision;
use crate::domain::findings::repair;
use crate::domain::proof::observation::TestResult;
use crate::domain::proof::pieces::{self, Piece, Place, Widening};
use crate::domain::proof::receipt::Receipt;
use crate::domain::proof::trial::PASSING_ROUNDS;
use anyhow::Result;

/// Each piece that may be spared costs a build.
const MAX_SPARED_PIECES: usize = 8;

/// A change with which the test passes every time.
pub(crate) struct Cure {
    pub pieces: Vec<Piece>,
    pub receipt: Receipt,
    /// How many lines it is from the finding. None where the part that matters lies elsewhere.
    pub distance: Option<u32>,
}

pub(crate) enum Tried {
    Cures(Box<Cure>),
    StillFails,
    /// It passed, and then failed.
    Flaky,
    /// It is no change to the code, or the test did not run with it.
    Unfit,
}

pub(crate) struct Remedies<'a> {
    lab: &'a Lab<'a>,
    probe: &'a Probe,
    place: Place,
    /// The text of the place's file at the head.
    text: String,
    /// The pieces that turn the head into the base.
    to_base: Vec<Piece>,
}

impl<'a> Remedies<'a> {
    pub(crate) fn new(inquiry: &Inquiry, probe: &'a Probe, lab: &'a Lab<'a>) -> Self {
        let to_base = lab.pieces_to_base();
        let path = lab
            .context
            .pr
            .file(inquiry.path)
            .map_or(inquiry.path, |file| &file.path);
        let place = match inquiry.at {
            Revision::Base => Place::at_base(path, inquiry.lines, &to_base),
            _ => Place::at_head(path, inquiry.lines),
        };
        Self {
            lab,
            probe,
            place,
            text: lab.head().text(path).unwrap_or_default(),
            to_base,
        }
    }

    pub(crate) fn is_among_tests(&self) -> bool {
        self.lab.is_of_the_tests(&self.place.path)
    }

    pub(crate) fn suggestion(&self, inquiry: &Inquiry) -> Result<Tried> {
        let patch = repair::suggestion_as_patch(inquiry.finding, &self.text);
        let suggested = self.lab.pieces_of(&self.lab.edits_of(patch.as_deref())?);
        let pieces = self.as_a_fix(suggested.clone())?;
        if pieces.is_empty() || pieces != suggested {
            return Ok(Tried::Unfit);
        }
        // A suggestion that does not even build is no better than one that changes nothing.
        Ok(match self.try_steadily(pieces, Some(0))? {
            Tried::Unfit => Tried::StillFails,
            tried => tried,
        })
    }

    /// The whole patch where it is this finding's alone. Else the part of it that the finding's test needs.
    pub(crate) fn patch(&self, fix: &CitedRun) -> Result<Tried> {
        let head = self.lab.head();
        let patch = repair::with_headers(fix.run, &fix.run.code_diffs, &|file| !head.has(file));
        let all = self.as_a_fix(self.lab.pieces_of(&self.lab.edits_of(Some(&patch))?))?;
        if all.is_empty() {
            return Ok(Tried::Unfit);
        }
        let widening = Widening::around(&self.place, &self.text, all.clone());
        let (least, distance) = match self.widen(&widening)? {
            Tried::Cures(cure) if cure.pieces.len() <= widening.near.len() && fix.is_shared => {
                return Ok(Tried::Cures(cure));
            }
            Tried::Cures(cure) if cure.pieces == all && !fix.is_shared => {
                return Ok(Tried::Cures(cure));
            }
            Tried::Cures(cure) => (cure.pieces, cure.distance),
            Tried::Flaky => return Ok(Tried::Flaky),
            Tried::StillFails | Tried::Unfit => (all.clone(), None),
        };
        if !fix.is_shared {
            return self.try_steadily(all, distance);
        }
        if least.len() > MAX_SPARED_PIECES {
            return Ok(Tried::Unfit);
        }
        let mut needed = least.clone();
        for piece in least.chunks(1) {
            let rest = pieces::without(&needed, piece);
            if !rest.is_empty() && self.result_with(&rest)? == Some(TestResult::Passed) {
                needed = rest;
            }
        }
        self.try_steadily(needed, distance)
    }

    pub(crate) fn base_code(&self) -> Result<Tried> {
        let all = self.lab.only_code(self.to_base.clone())?;
        self.widen(&Widening::around(&self.place, &self.text, all))
    }

    /// Without `test-paths` no edit is known to be a fix. Nor is one to a file that could rewrite the tests.
    fn as_a_fix(&self, mut pieces: Vec<Piece>) -> Result<Vec<Piece>> {
        let runner = &self.lab.project.runner;
        pieces.retain(|piece| runner.knows_its_test_files() && !runner.is_build_file(&piece.path));
        self.lab.only_code(pieces)
    }

    /// Tries ever more of a change. A wider part counts only if the test needs the finding's own part in it.
    fn widen(&self, widening: &Widening) -> Result<Tried> {
        let Widening {
            own,
            near,
            of_its_file,
            all,
            distance,
        } = widening;
        let mut tried = 0;
        for part in [own, near, of_its_file, all] {
            if own.is_empty() || part.len() == tried {
                continue;
            }
            tried = part.len();
            let cure = match self.try_steadily(part.clone(), Some(*distance))? {
                Tried::Cures(cure) => cure,
                Tried::Flaky => return Ok(Tried::Flaky),
                Tried::StillFails | Tried::Unfit => continue,
            };
            let is_needed = if part == own {
                true
            } else if part == near {
                // Neighbouring lines may not even parse without each other.
                self.result_with(&pieces::without(part, own))? != Some(TestResult::Passed)
            } else {
                // That the rest does not build without this place says nothing about the test.
                self.result_with(&pieces::without(part, near))?
                    .is_some_and(TestResult::is_failure)
            };
            return Ok(if is_needed {
                Tried::Cures(cure)
            } else {
                Tried::StillFails
            });
        }
        Ok(Tried::StillFails)
    }

    fn result_with(&self, pieces: &[Piece]) -> Result<Option<TestResult>> {
        Ok(match self.probe.run(pieces, 1, 1, self.lab)? {
            Rounds::Steady(result, _) => Some(result),
            _ => None,
        })
    }

    fn try_steadily(&self, pieces: Vec<Piece>, distance: Option<u32>) -> Result<Tried> {
        Ok(
            match self.probe.run(&pieces, PASSING_ROUNDS, 1, self.lab)? {
                Rounds::Steady(TestResult::Passed, receipt) => Tried::Cures(
                    Cure {
                        pieces,
                        receipt: *receipt,
                        distance,
                    }
                    .into(),
                ),
                Rounds::Steady(..) => Tried::StillFails,
                Rounds::Flaky => Tried::Flaky,
                Rounds::NoResult => Tried::Unfit,
            },
        )
    }
}
