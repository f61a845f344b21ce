//! Turns a guest's request into exactly what will run. Its strings are checked here.

use super::patch::{self, Edits};
use super::{ardupilot, harness};
use crate::adapters::git::Subject;
use crate::config::{Harness, Profile};
use crate::domain::functions::SitlRequest;
use crate::domain::pull_request::{PullRequest, Revision, wit_name};
use crate::util::text;
use anyhow::Result;

const MAX_TESTS: usize = 20;
const MAX_NAME_BYTES: usize = 200;
/// A finding shows its patches whole, so they must fit a comment.
const MAX_PATCH_BYTES: usize = 16_000;

pub struct SitlPlan<'a> {
    /// The receipt's id. The same request at the same head has the same one.
    pub id: String,
    pub profile: &'a Profile,
    pub request: SitlRequest,
    pub commit: String,
    pub edits: Edits,
    pub build: Vec<String>,
    pub tests: Vec<Vec<String>>,
}

/// What the model is told that it can build.
pub fn targets(profile: &Profile) -> Vec<String> {
    match profile.harness {
        _ if !profile.targets.is_empty() => profile.targets.clone(),
        Harness::Command => vec![profile.name.clone()],
        Harness::Ardupilot => ardupilot::SUITES.iter().map(|(suite, _)| suite.to_string()).collect(),
    }
}

impl<'a> SitlPlan<'a> {
    /// The outer error is the host's own; the inner one is for the guest.
    pub fn new(
        profile: &'a Profile,
        mut request: SitlRequest,
        subject: &Subject,
    ) -> Result<Result<Self, String>> {
        request.patch = request.patch.filter(|patch| !patch.trim().is_empty());
        request.tests.sort();
        request.tests.dedup();
        if let Some(problem) = problem_with(&request, profile) {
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
        let PullRequest { head_sha, base_sha, .. } = &subject.pr;
        let asked = [
            head_sha,
            &wit_name(request.at),
            &request.target,
            &request.tests.join(if request.tests.concat().contains(' ') { "\n" } else { " " }),
            &request.patch.clone().unwrap_or_default(),
        ];
        Ok(Ok(Self {
            id: format!("r-{}", &text::digest(asked)[..16]),
            profile,
            commit: if request.at == Revision::Base { base_sha } else { head_sha }.clone(),
            edits,
            build: harness::filled(&profile.build, &request.target, ""),
            tests: harness::test_commands(profile, &request.target, &request.tests),
            request,
        }))
    }

    /// For the operator, at a gate.
    pub fn details(&self) -> Vec<(String, String)> {
        let commands: Vec<_> = [&self.build]
            .into_iter()
            .chain(&self.tests)
            .filter(|command| !command.is_empty())
            .map(|command| format!("{command:?}"))
            .collect();
        let mut details = vec![
            ("Commit".into(), self.commit.clone()),
            ("Commands, in the jail".into(), commands.join("\n")),
        ];
        details.extend(self.request.patch.clone().map(|patch| ("Patch".into(), patch)));
        details
    }
}

/// As in `sh -c`, `bash -ec` or `node -e`, after which an argument is code.
fn is_script_flag(word: &str) -> bool {
    word == "--eval" || (word.starts_with('-') && !word.starts_with("--") && word.ends_with(['c', 'e']))
}

fn problem_with(request: &SitlRequest, profile: &Profile) -> Option<String> {
    let SitlRequest { target, tests, at, patch } = request;
    let (known, is_ardupilot) = (targets(profile), profile.harness == Harness::Ardupilot);
    // No option, glob, assignment or shell text can be spelled with these.
    let is_plain = |name: &str, signs: &[u8]| {
        name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(&byte))
            && !name.contains("..")
    };
    let takes_any_target = profile.targets.is_empty() && !is_ardupilot;
    // Other signs are safe where the name is an argument of its own, and the harness can say that it has no such test.
    let is_own_argument = |(index, word): (usize, &String)| {
        !word.contains("{test}")
            || (word == "{test}" && index > 0 && !is_script_flag(&profile.test[index - 1]))
    };
    let takes_any_sign =
        !is_ardupilot && profile.knows_its_tests() && profile.test.iter().enumerate().all(is_own_argument);
    let is_one_argument = |name: &str| {
        name.len() <= MAX_NAME_BYTES
            && name.starts_with(|first: char| first.is_alphanumeric() || first == '_')
            && !name.contains(text::is_steering)
            && !name.contains("../")
    };
    let signs: &str = if is_ardupilot { "_" } else { "_-.:/" };
    Some(if !(known.contains(target) || takes_any_target && is_plain(target, b"_-.")) {
        format!("there is no target {:?}; use one of: {}", text::shorten(target, 80), known.join(", "))
    } else if let Some(test) = tests
        .iter()
        .find(|test| !(is_plain(test, signs.as_bytes()) || takes_any_sign && is_one_argument(test)))
    {
        format!("{:?} is not a test's name: use letters, digits and {signs}", text::shorten(test, 80))
    } else if tests.len() > MAX_TESTS {
        format!("a run takes at most {MAX_TESTS} tests")
    } else if !tests.is_empty() && !is_ardupilot && profile.test.is_empty() {
        "this profile only builds; ask for no tests".into()
    } else if *at == Revision::Previous {
        "run it at the head or the base".into()
    } else if patch
        .as_ref()
        .is_some_and(|patch| patch.len() > MAX_PATCH_BYTES || patch.contains(&"`".repeat(100)))
    {
        format!("the patch is over the limit of {MAX_PATCH_BYTES} bytes, or of 99 backticks in a row")
    } else {
        return None;
    })
}
