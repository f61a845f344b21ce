//! One run from end to end: a slot, a copy of the base, the build, the tests, and the receipt.

use super::bases::Bases;
use super::harness::{self, TestResults};
use super::host::SitlHost;
use super::plan::SitlPlan;
use super::worktree::{self, Manifest, WorkTree};
use crate::adapters::git::{Snapshot, Tree};
use crate::adapters::jail::bubblewrap::{End, Ended, Jail, TREE};
use crate::app::meter::Meter;
use crate::config::Harness;
use crate::domain::change::pull_request::{PullRequest, Revision, wit_name};
use crate::domain::proof::log_excerpt;
use crate::domain::proof::receipt::{Receipt, SitlOutcome};
use crate::domain::run::events::Observer;
use crate::domain::run::functions::SitlError;
use crate::util::error::refusal;
use crate::util::{files, text};
use anyhow::{Context, Result, ensure};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, Instant};

const SHOW_EVERY: Duration = Duration::from_secs(20);
const LOG_FILE_END_BYTES: u64 = 64 << 10;
pub(super) const STOPPED: &str = "the review was stopped";

pub struct SitlRunner<'a> {
    pub host: SitlHost<'a>,
    pub pr: &'a PullRequest,
    /// With its submodules.
    pub snapshot: &'a Snapshot,
    /// Where the code comes from. Builds are never shared between two.
    pub origin: &'a str,
    pub meter: &'a Meter,
    pub observer: &'a dyn Observer,
}

pub(super) struct Execution<'a> {
    pub plan: &'a SitlPlan<'a>,
    pub tree: WorkTree,
    runner: &'a SitlRunner<'a>,
    jail: Jail<'a>,
    commands: Vec<Vec<String>>,
    build_log: String,
    test_log: String,
}

impl SitlRunner<'_> {
    /// The receipt and the whole log. An error means that the host could not run it.
    pub fn run(&self, plan: &SitlPlan) -> Result<Result<(Receipt, String), SitlError>> {
        self.host.check_jail(plan.profile)?;
        let (_slot, folder) = self.host.take_slot(&|| self.meter.stop().is_some())?;
        let mut execution = Execution {
            plan,
            tree: WorkTree::open(&folder.join(TREE))?,
            runner: self,
            jail: self.host.jail(plan.profile, &folder),
            commands: if plan.build.is_empty() {
                vec![]
            } else {
                vec![plan.build.clone()]
            },
            build_log: String::new(),
            test_log: String::new(),
        };
        let result = execution.execute();
        worktree::remove(self.host.tools, &folder)?;
        result
    }
}

impl<'a> Execution<'a> {
    fn execute(&mut self) -> Result<Result<(Receipt, String), SitlError>> {
        let started = Instant::now();
        let (outcome, results) = match self.build()? {
            End::Exited(0) => {
                self.restore_harness()?;
                match harness::run_tests(self)? {
                    Ok(results) => (results.outcome(), results),
                    Err(problem) => return Ok(Err(SitlError::Invalid(problem))),
                }
            }
            End::TimedOut => (SitlOutcome::TimedOut, TestResults::default()),
            _ => (SitlOutcome::BuildFailed, TestResults::default()),
        };
        let (
            SitlPlan {
                profile, request, ..
            },
            log_files,
        ) = (self.plan, self.log_files());
        let mut changed = self
            .runner
            .pr
            .files
            .iter()
            .flat_map(|file| [&file.path, file.path_at(Revision::Base)]);
        let telling = if self.test_log.is_empty() {
            &self.build_log
        } else {
            &self.test_log
        };
        let receipt = Receipt {
            pr_changes_harness: changed
                .any(|path| harness::may_hold(profile, &request.tests, path)),
            commands: self.commands.clone(),
            log: log_excerpt::of(&format!("{log_files}{telling}")),
            seconds: started.elapsed().as_secs_f64(),
            ..self.plan.receipt(outcome, results)
        };
        Ok(Ok((
            receipt,
            format!("{}{}{log_files}", self.build_log, self.test_log),
        )))
    }

    fn files(&self) -> &'a Tree {
        let snapshot = self.runner.snapshot;
        if self.plan.request.at == Revision::Base {
            &snapshot.base
        } else {
            &snapshot.head
        }
    }

    fn build(&mut self) -> Result<End> {
        if self.plan.build.is_empty() {
            self.check_out(&Manifest::new(), self.files(), &self.plan.commit)?;
            self.tree.edit(&self.plan.edits, self.files())?;
            return Ok(End::Exited(0));
        }
        let (base, base_end) = self.start_from_base()?;
        let base = self.unless_stale(
            base,
            self.files(),
            self.plan
                .edits
                .keys()
                .any(|path| harness::is_makefile(path)),
        )?;
        let differs = self.check_out(&base, self.files(), &self.plan.commit)?;
        if !differs && self.plan.edits.is_empty() {
            return Ok(base_end);
        }
        self.tree.edit(&self.plan.edits, self.files())?;
        self.run_build(&wit_name(self.plan.request.at))
    }

    /// Leaves the base in the work tree, built if it builds.
    fn start_from_base(&mut self) -> Result<(Manifest, End)> {
        let (
            SitlRunner {
                host,
                pr,
                snapshot,
                origin,
                meter,
                ..
            },
            profile,
        ) = (self.runner, self.plan.profile);
        // One pull request's head can be another's target branch, so branches share nothing.
        let recipe = format!(
            "{:?}",
            (
                &self.plan.build,
                &profile.env,
                &profile.read_only,
                profile.harness
            )
        );
        let folder = host
            .cache
            .join("sitl/bases")
            .join(&text::digest([origin, &snapshot.base_lineage(pr), &recipe.as_str()])[..32]);
        let bases =
            Bases::open(host.tools, folder, &|| meter.stop().is_none())?.context(STOPPED)?;
        let (wanted, place) = (
            worktree::manifest(&snapshot.base),
            self.jail.folder.join(TREE),
        );
        let held =
            self.unless_stale(bases.copy_nearest(&wanted, &place)?, &snapshot.base, false)?;
        if !self.check_out(&held, &snapshot.base, &pr.base_sha)? {
            return Ok((wanted, End::Exited(0)));
        }
        let end = self.run_build("base")?;
        if end == End::Exited(0) {
            bases.keep(&wanted, &place)?;
        }
        Ok((wanted, end))
    }

    /// Empties the work tree where a makefile changes, since what is built would pass for up to date.
    fn unless_stale(&self, held: Manifest, files: &Tree, is_edited: bool) -> Result<Manifest> {
        let makefiles = |manifest: &Manifest| {
            Vec::from_iter(
                manifest
                    .clone()
                    .into_iter()
                    .filter(|(path, _)| harness::is_makefile(path)),
            )
        };
        if self.plan.profile.harness == Harness::Ardupilot
            || (!is_edited && makefiles(&held) == makefiles(&worktree::manifest(files)))
        {
            return Ok(held);
        }
        self.tree.empty().map(|()| Manifest::new())
    }

    fn check_out(&self, held: &Manifest, files: &Tree, commit: &str) -> Result<bool> {
        if self.plan.profile.harness == Harness::Ardupilot {
            self.tree.stub_git(commit)?;
        }
        self.tree.check_out(
            held,
            files,
            &*self.runner.snapshot.blobs,
            u64::from(self.plan.profile.disk_megabytes) << 20,
        )
    }

    fn run_build(&mut self, what: &str) -> Result<End> {
        let doing = format!("building {} at the {what}", self.plan.request.target);
        let ended = self.step(&doing, &self.plan.build, self.plan.profile.build_timeout())?;
        if ended.end == End::TimedOut {
            self.runner.observer.warn(&format!(
                "the build ran out of time; `build-timeout-seconds` under [sitl.{}] sets that",
                self.plan.profile.name
            ));
        }
        self.build_log = ended.log;
        Ok(ended.end)
    }

    /// A patch to the build could otherwise rewrite the test that it must not touch.
    fn restore_harness(&self) -> Result<()> {
        let (SitlPlan { profile, edits, .. }, files) = (self.plan, self.files());
        if edits.is_empty() {
            return Ok(());
        }
        let mut untouched = worktree::manifest(files);
        untouched.retain(|path, _| !harness::holds(profile, path));
        self.check_out(&untouched, files, &self.plan.commit)?;
        let mut test_edits = edits.clone();
        test_edits.retain(|path, _| harness::holds(profile, path));
        self.tree.edit(&test_edits, files)
    }

    pub fn test(&mut self, command: &[String]) -> Result<Ended> {
        self.commands.push(command.into());
        let ended = self.step(
            &format!("running {}", command.join(" ")),
            command,
            self.plan.profile.test_timeout(),
        )?;
        // Where the name is the program, a missing program is a missing test.
        if self
            .plan
            .profile
            .test
            .first()
            .is_some_and(|program| !program.contains("{test}"))
        {
            self.check_it_started(&ended)?;
        }
        self.test_log += &format!("$ {}\n{}", command.join(" "), ended.log);
        Ok(ended)
    }

    /// For a repeat, which the receipt need not show twice.
    pub fn unlogged<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let (commands, log) = (self.commands.len(), self.test_log.len());
        let result = run(self);
        self.commands.truncate(commands);
        self.test_log.truncate(log);
        result
    }

    /// A runner or an interpreter that the jail lacks is the operator's to mend.
    fn check_it_started(&self, ended: &Ended) -> Result<()> {
        let is_from_a_starter = ["prlimit: failed to execute", "/usr/bin/env: "]
            .iter()
            .any(|start| ended.log.starts_with(start));
        if matches!(ended.end, End::Exited(126 | 127)) && is_from_a_starter {
            return Err(refusal(
                format!(
                    "a program or its interpreter is not in the jail: {}",
                    text::shorten(ended.log.trim(), 300)
                ),
                format!(
                    "install it under /usr, or add its folder to `read-only` under [sitl.{}]",
                    self.plan.profile.name
                ),
            ));
        }
        Ok(())
    }

    /// The lines that a command prints, and the words of those that may hold several names.
    pub fn list(&self, command: &[String]) -> Result<Vec<String>> {
        let ended = self.step(
            "listing the tests",
            command,
            self.plan.profile.test_timeout(),
        )?;
        self.check_it_started(&ended)?;
        let lines = ended
            .log
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty());
        let words = lines
            .clone()
            .filter(|line| line.contains(char::is_whitespace) && !line.contains('['))
            .flat_map(str::split_whitespace);
        Ok(lines
            .chain(words)
            .take(100_000)
            .map(|name| text::start_of(name, 200).into())
            .collect())
    }

    pub fn harness_file_stems(&self) -> Vec<String> {
        let paths = self
            .files()
            .iter()
            .map(|(path, _)| path)
            .filter(|path| harness::holds(self.plan.profile, path));
        paths
            .filter_map(|path| Some(Path::new(path).file_stem()?.to_str()?.into()))
            .collect()
    }

    fn step(&self, doing: &str, command: &[String], timeout: Duration) -> Result<Ended> {
        let SitlRunner {
            meter, observer, ..
        } = self.runner;
        observer.phase(doing);
        let mut shown = Instant::now();
        let mut ended = self.jail.run(command, timeout, &mut |log| {
            if shown.elapsed() >= SHOW_EVERY {
                let end = String::from_utf8_lossy(&log[log.len().saturating_sub(300)..]);
                observer.phase(&format!(
                    "{doing}: {}",
                    end.trim_end().lines().last().unwrap_or("no output yet")
                ));
                shown = Instant::now();
            }
            meter.stop().is_none()
        })?;
        ensure!(ended.end != End::Stopped, STOPPED);
        ended.log = log_excerpt::without_colours(&ended.log);
        ended.log += &match &ended.end {
            End::TimedOut => format!("\n[ended at its limit of {} s]\n", timeout.as_secs()),
            End::OverLimit(limit) => format!("\n[ended: it is over its limit of {limit}]\n"),
            _ => String::new(),
        };
        Ok(ended)
    }

    fn log_files(&self) -> String {
        let end_of = |path: &String| -> Result<String> {
            let (mut file, mut end) = (files::open_within(&self.tree.root, path)?, Vec::new());
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(LOG_FILE_END_BYTES),
            ))?;
            file.take(LOG_FILE_END_BYTES).read_to_end(&mut end)?;
            Ok(String::from_utf8_lossy(&end).trim_end().into())
        };
        let shown = |path| {
            format!(
                "[{path}]\n{}\n",
                end_of(path).unwrap_or("(not a plain file in the work tree)".into())
            )
        };
        self.plan.profile.logs.iter().map(shown).collect()
    }
}
