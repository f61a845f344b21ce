//! What a download may use, and the gate that a fork's packages pass. Both hold for `/deps` and for tests alike.

use super::{Backends, gates};
use crate::adapters::ecosystems::{Grant, locked};
use crate::config::{Profile, RepoPolicy};
use crate::domain::change::pull_request::Revision;
use crate::domain::policy::gate::GateRequest;
use crate::util::error::describe;
use crate::util::text;
use anyhow::{Result, anyhow};
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::OnceLock;

/// The gated call's name.
pub(super) const DOWNLOAD: &str = "download-packages";
const MAX_SHOWN_CHARACTERS: usize = 4000;

/// It decides once for a pull request, on all the packages that a fork adds or changes.
pub(super) struct DownloadGate {
    profile: Profile,
    answer: OnceLock<Result<()>>,
}

impl DownloadGate {
    /// The profile gives `fork-gate` and the arbiter.
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            answer: OnceLock::new(),
        }
    }
}

/// What the download of the target branch's packages gets of the operator's.
pub(super) fn grant_for(policy: &RepoPolicy) -> Grant {
    let wants_credentials = policy
        .profile
        .as_ref()
        .is_some_and(|profile| profile.registry_credentials);
    Grant::for_target_branch(policy.is_named, wants_credentials)
}

impl Backends<'_> {
    /// Downloads for `/deps` what the pull request adds or bumps. Call it before any program runs.
    pub fn fetch_added_packages(&self) {
        self.dependencies.fetch_added(&|| self.permit_download());
    }

    /// The text files at or under these paths of `/deps`. The operator has named them, which answers `ask`.
    pub fn dependencies_for_recording(
        &self,
        wanted: &[(String, Revision)],
    ) -> Result<BTreeMap<String, String>> {
        self.dependencies
            .files_for_recording(wanted, &|| self.pass_download_gate(true))
    }

    /// Whether what the pull request adds may be downloaded. `--prove` does not answer for it.
    pub(super) fn permit_download(&self) -> Result<()> {
        self.pass_download_gate(false)
    }

    fn pass_download_gate(&self, is_approved: bool) -> Result<()> {
        if !self.subject.pr.from_fork {
            return Ok(());
        }
        let DownloadGate { profile, answer } = &self.download_gate;
        let answer = answer.get_or_init(|| {
            let question = self.question(
                DOWNLOAD,
                json!({"commit": self.subject.pr.head_sha}),
                self.package_changes(),
            );
            let request =
                gates::request_under(profile, format!("host/{DOWNLOAD}/1"), question, true);
            self.pass_gate(&GateRequest {
                is_approved,
                ..request
            })
        });
        answer
            .as_ref()
            .copied()
            .map_err(|error| anyhow!(describe(error)))
    }

    /// What a person is shown with the question.
    fn package_changes(&self) -> Vec<(String, String)> {
        let paths = self.subject.pr.files.iter().map(|file| file.path.clone());
        let details = [
            (
                "The pull request changes its packages, in",
                paths.filter(|path| locked::names_packages(path)).collect(),
            ),
            ("These versions change", self.dependencies.bumps()),
        ];
        let filled = details
            .into_iter()
            .filter(|(_, lines): &(_, Vec<String>)| !lines.is_empty());
        filled
            .map(|(heading, lines)| {
                (
                    heading.into(),
                    text::shorten(&lines.join("\n"), MAX_SHOWN_CHARACTERS),
                )
            })
            .collect()
    }
}
