//! What stands behind the host functions for one pull request. All its passes share it.

use super::arbiter;
use super::download_gate::{DownloadGate, grant_for};
use super::extensions::Extensions;
use super::gates::{Admission, Gates};
use super::sitl_backend::SitlBackend;
use crate::adapters::git::submodules::TargetBranch;
use crate::adapters::git::{Git, Subject};
use crate::adapters::store::gate_journal::GateJournal;
use crate::adapters::store::origin::CodeLocation;
use crate::adapters::symbols::Symbols;
use crate::app::dependencies::{Dependencies, Downloader};
use crate::app::meter::Meter;
use crate::app::source::Fetched;
use crate::app::testing::SitlHost;
use crate::config::{Profile, RepoPolicy, Settings};
use crate::domain::policy::gate::{GateRequest, GatedCall};
use crate::domain::policy::question::{Approver, Question};
use crate::domain::policy::secrets::masks::MaskedLine;
use crate::domain::run::events::{Observer, Unobserved};
use crate::util::text;
use anyhow::{Result, bail};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::LazyLock;

pub struct Backends<'a> {
    pub subject: &'a Subject,
    pub policy: &'a RepoPolicy,
    /// The lines on which a secret is masked.
    pub masked: &'a [MaskedLine],
    pub symbols: Symbols<'a>,
    pub dependencies: Dependencies<'a>,
    pub gates: Gates<'a>,
    pub(super) download_gate: DownloadGate,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
    pub(super) target: Option<&'a TargetBranch>,
    pub(super) extensions: &'a Extensions,
    /// None where the repository has no SITL profile.
    pub sitl: Option<SitlBackend<'a>>,
}

/// The parts of [`Backends`] that are the same for every pull request.
#[derive(Clone, Copy)]
pub struct BackendFactory<'a> {
    pub settings: &'a Settings,
    pub git: &'a Git,
    pub sitl: SitlHost<'a>,
    pub extensions: &'a Extensions,
    /// Who answers at a gate. Without one, `ask` denies.
    pub approver: Option<&'a dyn Approver>,
}

impl<'a> BackendFactory<'a> {
    /// `journal` takes the gated calls of the run with the id `run`.
    pub fn open(
        &self,
        fetched: &'a Fetched,
        policy: &'a RepoPolicy,
        run: &str,
        journal: GateJournal,
        dry_run: bool,
        meter: &'a Meter,
        observer: &'a dyn Observer,
    ) -> Backends<'a> {
        let profile = policy.profile.as_ref();
        Backends {
            subject: &fetched.subject,
            policy,
            masked: &fetched.masked,
            symbols: Symbols::new(&fetched.subject, &self.git.cache),
            dependencies: self.dependencies(fetched, policy, meter, observer),
            gates: Gates::new(run, journal, self.approver, dry_run),
            download_gate: DownloadGate::new(
                profile
                    .cloned()
                    .unwrap_or_else(|| self.settings.auto_profile()),
            ),
            meter,
            observer,
            target: fetched.target.as_ref(),
            extensions: self.extensions,
            sitl: profile.map(|profile| {
                SitlBackend::new(self.sitl, profile, self.git, self.settings.prove, fetched)
            }),
        }
    }

    fn dependencies(
        &self,
        fetched: &'a Fetched,
        policy: &'a RepoPolicy,
        meter: &'a Meter,
        observer: &'a dyn Observer,
    ) -> Dependencies<'a> {
        if !policy.dependencies {
            return Dependencies::new(&fetched.subject, &self.git.cache, None, None);
        }
        let downloader = Downloader::new(
            self.sitl,
            &fetched.subject,
            fetched.code.key(),
            grant_for(policy),
            meter,
            observer,
        );
        let recording = match &fetched.code {
            CodeLocation::Recording(folder) => Some(folder.as_path()),
            CodeLocation::Git(_) => None,
        };
        Dependencies::new(
            &fetched.subject,
            &self.git.cache,
            recording,
            Some(downloader),
        )
    }
}

impl<'a> Backends<'a> {
    /// With no SITL, extensions or downloads, for where a record answers the gated calls.
    pub fn offline(
        subject: &'a Subject,
        recording: &'a Path,
        cache: &'a Path,
        meter: &'a Meter,
    ) -> Self {
        static NO_EXTENSIONS: LazyLock<Extensions> = LazyLock::new(Extensions::default);
        static NOTHING_ALLOWED: LazyLock<RepoPolicy> = LazyLock::new(RepoPolicy::default);
        Self {
            subject,
            policy: &NOTHING_ALLOWED,
            masked: &[],
            symbols: Symbols::new(subject, cache),
            dependencies: Dependencies::new(subject, cache, Some(recording), None),
            gates: Gates::new("", GateJournal::default(), None, true),
            download_gate: DownloadGate::new(Profile::auto()),
            meter,
            observer: &Unobserved,
            target: None,
            extensions: &NO_EXTENSIONS,
            sitl: None,
        }
    }

    /// The call that posted the review, or that may have.
    pub fn publication(&self) -> Option<GatedCall> {
        let calls = self.gates.journal.calls();
        let found = calls.iter().find(|call| {
            let function = self.extensions.functions.get(&call.function);
            let publishes = function.is_some_and(|function| function.settings.publishes);
            let has_succeeded = call
                .answer
                .as_ref()
                .is_some_and(|answer| answer.get("ok").is_some());
            publishes && (has_succeeded || call.is_outcome_unknown())
        });
        found.cloned()
    }

    /// Fetches the packages that the pull request adds. Then does `work`, and sets the tests up meanwhile.
    pub fn while_setting_up<T>(&self, work: impl FnOnce() -> T) -> T {
        self.fetch_added_packages();
        match &self.sitl {
            Some(sitl) => sitl.alongside(self, work),
            None => work(),
        }
    }

    pub(super) fn question(
        &self,
        function: &str,
        arguments: Value,
        details: Vec<(String, String)>,
    ) -> Question {
        let pr = &self.subject.pr;
        let fork = if pr.from_fork { ", from a fork" } else { "" };
        let pr = format!(
            "{}#{} at {}{fork}",
            pr.repository,
            pr.number,
            text::short_sha(&pr.head_sha)
        );
        Question {
            pr,
            function: function.into(),
            arguments,
            details,
        }
    }

    /// For a step of the host's own, which has no answer to keep.
    pub(super) fn pass_gate(&self, request: &GateRequest) -> Result<()> {
        match self.enter_gate(request)? {
            Admission::Allowed(mut call) => {
                call.answer = Some(json!({"ok": null}));
                self.gates.journal.note(&call)
            }
            Admission::Answered(_) => Ok(()),
            Admission::Refused(reason) => bail!(reason),
        }
    }

    pub(super) fn enter_gate(&self, request: &GateRequest) -> Result<Admission> {
        self.gates
            .enter(request, self.meter, self.observer, &|arbiter| {
                arbiter::consult(arbiter, request, self)
            })
    }
}
