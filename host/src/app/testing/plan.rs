//! Turns a guest's request into exactly what will run. Its strings are checked here.

use super::edits::{self, SortedEdits};
use super::harness::TestResults;
use super::patch;
use super::{ardupilot, harness};
use crate::adapters::git::{Edits, Files, Subject};
use crate::adapters::runners::{self, Project};
use crate::adapters::symbols::Symbols;
use crate::config::{Harness, Profile};
use crate::domain::change::path;
use crate::domain::change::pull_request::{PullRequest, Revision, wit_name};
use crate::domain::proof::receipt::{Receipt, SitlOutcome};
use crate::domain::run::functions::SitlRequest;
use crate::util::text;
use anyhow::Result;

const MAX_TESTS: usize = 20;
const MAX_NAME_BYTES: usize = 200;
const MAX_RUNNERS_NAME_BYTES: usize = 500;
/// A finding shows its patches whole, so they must fit a comment.
const MAX_PATCH_BYTES: usize = 16_000;

pub struct SitlPlan<'a> {
    /// The receipt's id. The same request at the same head has the same one.
    pub id: String,
    pub profile: &'a Profile,
    pub request: SitlRequest,
    pub commit: String,
    pub edits: Edits,
    pub sorted: SortedEdits,
    /// With built-in runners.
    pub project: Option<Project>,
    pub build: Vec<String>,
    pub tests: Vec<Vec<String>>,
}

/// What the model is told that it can build.
pub fn targets(profile: &Profile, subject: &Subject) -> Vec<String> {
    match profile.harness {
        Harness::BuiltIn if profile.targets.is_empty() => {
            let changed: Vec<_> = subject
                .pr
                .files
                .iter()
                .map(|file| file.path.as_str())
                .collect();
            let trusted = Files::new(subject.snapshot.trusted(), &*subject.snapshot.blobs);
            runners::detect(trusted, &changed)
                .iter()
                .map(Project::target)
                .collect()
        }
        Harness::BuiltIn => profile
            .targets
            .iter()
            .filter_map(|target| Some(Project::named(target)?.target()))
            .collect(),
        _ if !profile.targets.is_empty() => profile.targets.clone(),
        Harness::Command => vec![profile.name.clone()],
        Harness::Ardupilot => ardupilot::SUITES
            .iter()
            .map(|(suite, _)| suite.to_string())
            .collect(),
    }
}

impl<'a> SitlPlan<'a> {
    /// The outer error is the host's own; the inner one is for the guest.
    pub fn new(
        profile: &'a Profile,
        mut request: SitlRequest,
        subject: &Subject,
        symbols: &Symbols,
    ) -> Result<Result<Self, String>> {
        let project = if profile.harness == Harness::BuiltIn {
            Project::named(&request.target)
        } else {
            None
        };
        if let Some(project) = &project {
            // A path from the repository's root means the same as one from the project's folder.
            for test in &mut request.tests {
                let typed = test.trim_start_matches("./");
                let is_ambiguous = !subject
                    .snapshot
                    .head
                    .entries_of(&project.path(&project.folder), 1)
                    .is_empty();
                let rest = if is_ambiguous {
                    None
                } else {
                    path::within(&project.folder, typed)
                };
                *test = rest.filter(|rest| !rest.is_empty()).unwrap_or(typed).into();
            }
        }
        request.patch = request.patch.filter(|patch| !patch.trim().is_empty());
        request.tests.sort();
        request.tests.dedup();
        if let Some(problem) = problem_with(&request, profile, &subject.pr.sitl_targets) {
            return Ok(Err(problem));
        }
        let edits = match request
            .patch
            .as_deref()
            .map(|patch| patch::apply(patch, &subject.snapshot, request.at))
            .transpose()?
        {
            Some(Err(problem)) => return Ok(Err(format!("the patch does not apply: {problem}"))),
            Some(Ok(edits)) => edits,
            None => Edits::new(),
        };
        let snapshot = &subject.snapshot;
        let files = Files::new(
            if request.at == Revision::Base {
                &snapshot.base
            } else {
                &snapshot.head
            },
            &*snapshot.blobs,
        );
        let is_test_only = |file: &str| {
            harness::holds(profile, file)
                || project
                    .as_ref()
                    .is_some_and(|project| project.is_test_only(files, file))
        };
        let sorted = edits::sort(&edits, files, &is_test_only, symbols)?;
        let PullRequest {
            head_sha, base_sha, ..
        } = &subject.pr;
        let asked = [
            head_sha,
            &wit_name(request.at),
            &request.target,
            &request.tests.join(if request.tests.concat().contains(' ') {
                "\n"
            } else {
                " "
            }),
            &request.patch.clone().unwrap_or_default(),
        ];
        Ok(Ok(Self {
            id: format!("r-{}", &text::digest(asked)[..16]),
            profile,
            commit: if request.at == Revision::Base {
                base_sha
            } else {
                head_sha
            }
            .clone(),
            edits,
            sorted,
            project,
            build: harness::filled(&profile.build, &request.target, ""),
            tests: harness::test_commands(profile, &request.target, &request.tests),
            request,
        }))
    }

    /// Only such a run can be the failing half of a proof, so only there is a failure run again.
    pub(super) fn may_be_proof(&self) -> bool {
        self.request.at == Revision::Head
            && (!harness::has_test_paths(self.profile) || self.sorted.code_hashes.is_empty())
    }

    /// What every harness says alike. The caller adds the commands, the log and the time.
    pub(super) fn receipt(&self, outcome: SitlOutcome, results: TestResults) -> Receipt {
        let is_build_file = |file: &String| {
            harness::is_build_script(self.profile, file)
                || self
                    .project
                    .as_ref()
                    .is_some_and(|project| project.is_build_file(file))
        };
        Receipt {
            id: self.id.clone(),
            target: self.request.target.clone(),
            at: self.request.at,
            commit: self.commit.clone(),
            patch: self.request.patch.clone(),
            test_edits: self.sorted.test_hashes.clone(),
            code_edits: self.sorted.code_hashes.clone(),
            has_test_paths: harness::has_test_paths(self.profile),
            edits_build: self.sorted.code_hashes.keys().any(is_build_file),
            pr_changes_harness: false,
            is_by_exit_status: !self.profile.knows_its_tests(),
            commands: vec![],
            outcome,
            passed_tests: results.passed,
            failed_tests: results.failed,
            tests_in_error: results.in_error,
            wavering_tests: results.wavering,
            requested_tests: self.request.tests.clone(),
            messages: results.messages,
            is_compile_error: false,
            test_diffs: self.sorted.test_diffs.clone(),
            code_diffs: self.sorted.code_diffs.clone(),
            log: String::new(),
            seconds: 0.0,
        }
    }

    /// For the operator, at a gate.
    pub fn details(&self) -> Vec<(String, String)> {
        let mut commands: Vec<_> = [&self.build]
            .into_iter()
            .chain(&self.tests)
            .filter(|command| !command.is_empty())
            .map(|command| format!("{command:?}"))
            .collect();
        if self.project.is_some() {
            commands.push(format!(
                "{} builds the project, and runs {:?}",
                self.request.target, self.request.tests
            ));
        }
        let mut details = vec![
            ("Commit".into(), self.commit.clone()),
            ("Commands, in the jail".into(), commands.join("\n")),
        ];
        details.extend(
            self.request
                .patch
                .clone()
                .map(|patch| ("Patch".into(), patch)),
        );
        details
    }
}

/// As in `sh -c`, `bash -ec` or `node -e`, after which an argument is code.
fn is_script_flag(word: &str) -> bool {
    word == "--eval"
        || (word.starts_with('-') && !word.starts_with("--") && word.ends_with(['c', 'e']))
}

fn problem_with(request: &SitlRequest, profile: &Profile, known: &[String]) -> Option<String> {
    let SitlRequest {
        target,
        tests,
        at,
        patch,
        ..
    } = request;
    let (is_ardupilot, is_built_in) = (
        profile.harness == Harness::Ardupilot,
        profile.harness == Harness::BuiltIn,
    );
    // No option, glob, assignment or shell text can be spelled with these.
    let is_plain = |name: &str, signs: &[u8]| {
        name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte))
            && !name.contains("..")
    };
    let takes_any_target = profile.targets.is_empty() && profile.harness == Harness::Command;
    // Other signs are safe where the name is an argument of its own, and the harness can say that it has no such test.
    let is_own_argument = |(index, word): (usize, &String)| {
        !word.contains("{test}")
            || (word == "{test}" && index > 0 && !is_script_flag(&profile.test[index - 1]))
    };
    let takes_any_sign = !is_ardupilot
        && profile.knows_its_tests()
        && profile.test.iter().enumerate().all(is_own_argument);
    let is_one_argument = |name: &str| {
        // A built-in runner takes only files that the revision has.
        name.len()
            <= if is_built_in {
                MAX_RUNNERS_NAME_BYTES
            } else {
                MAX_NAME_BYTES
            }
            && name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
            && !name.contains(|sign: char| sign.is_control() || text::is_steering(sign))
            && (is_built_in || !name.contains("../"))
    };
    let signs: &str = if is_ardupilot { "_" } else { "_-.:/" };
    Some(
        if !(known.contains(target) || takes_any_target && is_plain(target, b"_-.")) {
            format!(
                "there is no target {:?}; use one of: {}",
                text::shorten(target, 80),
                known.join(", ")
            )
        } else if let Some(test) = tests.iter().find(|test| {
            !(is_plain(test, signs.as_bytes()) || takes_any_sign && is_one_argument(test))
        }) {
            format!(
                "{:?} is not a test's name: use letters, digits and {signs}",
                text::shorten(test, 80)
            )
        } else if tests.len() > MAX_TESTS {
            format!("a run takes at most {MAX_TESTS} tests")
        } else if !tests.is_empty()
            && profile.harness == Harness::Command
            && profile.test.is_empty()
        {
            "this profile only builds; ask for no tests".into()
        } else if *at == Revision::Previous {
            "run it at the head or the base".into()
        } else if patch
            .as_ref()
            .is_some_and(|patch| patch.len() > MAX_PATCH_BYTES || patch.contains(&"`".repeat(100)))
        {
            format!(
                "the patch is over the limit of {MAX_PATCH_BYTES} bytes, or of 99 backticks in a row"
            )
        } else {
            return None;
        },
    )
}
