//! Gets one package onto the disk: from the host's cache, the operator's, or a registry.

use crate::adapters::ecosystems::Tooling;
use crate::adapters::ecosystems::{self, Grant, PackageManager, archive};
use crate::adapters::git::{Files, Subject};
use crate::app::meter::Meter;
use crate::app::testing::{self, DownloadJail, JailHost, PACKAGES_FOLDER};
use crate::config::{Profile, RunnerOptions};
use crate::domain::change::dependency::{Ecosystem, Origin, Package};
use crate::domain::run::events::Observer;
use crate::util::error::describe;
use crate::util::{files, text};
use anyhow::{Context, Result, bail};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const CACHE: &str = "deps";
pub(crate) const UNAVAILABLE: &str =
    "this dependency is unavailable; say so where a finding rests on it";

/// A fault of the package or its lock file, which the model may know of.
#[derive(Debug)]
struct BadPackage(String);

impl std::error::Error for BadPackage {}

impl std::fmt::Display for BadPackage {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

/// Whose word it is that the package is needed.
pub(crate) enum LockedBy<'a> {
    TargetBranch,
    /// With the registries that the target branch's lock files name.
    PullRequest(&'a BTreeSet<&'a Origin>),
}

type Managers = HashMap<(Tooling, String, Grant), Arc<dyn PackageManager>>;

pub(crate) struct Downloader<'a> {
    host: JailHost<'a>,
    subject: &'a Subject,
    /// Where the code comes from.
    repository: String,
    /// For the target branch's packages.
    grant: Grant,
    pub(super) meter: &'a Meter,
    pub(super) observer: &'a dyn Observer,
    managers: Mutex<Managers>,
    has_warned: AtomicBool,
}

impl<'a> Downloader<'a> {
    pub(crate) fn new(
        host: JailHost<'a>,
        subject: &'a Subject,
        repository: String,
        grant: Grant,
        meter: &'a Meter,
        observer: &'a dyn Observer,
    ) -> Self {
        Self {
            host,
            subject,
            repository,
            grant,
            meter,
            observer,
            managers: Mutex::default(),
            has_warned: false.into(),
        }
    }

    /// The folder of its files. The error is for the model, so a fault of the machine goes to the operator.
    pub(crate) fn get(&self, package: &Package, locked_by: &LockedBy) -> Result<PathBuf, String> {
        self.find_or_download(package, locked_by).map_err(|error| {
            tracing::debug!(package = package.label(), "{error:#}");
            if let Some(BadPackage(problem)) = error.downcast_ref() {
                return problem.clone();
            }
            if !self.has_warned.swap(true, Ordering::Relaxed) && self.meter.stop().is_none() {
                let cause = text::shorten(&describe(&error), 600);
                self.observer.warn(&format!(
                    "the dependency {} cannot be read, and the review goes on without it: {cause}",
                    package.label()
                ));
            }
            UNAVAILABLE.into()
        })
    }

    fn find_or_download(&self, package: &Package, locked_by: &LockedBy) -> Result<PathBuf> {
        let grant = match locked_by {
            LockedBy::TargetBranch => self.grant,
            LockedBy::PullRequest(_) => self.grant.for_pull_request(self.subject.pr.from_fork),
        };
        let manager = self.manager_of(package, grant)?;
        if let (Origin::Registry(address), LockedBy::PullRequest(known)) =
            (&package.origin, locked_by)
            && !known.contains(&package.origin)
            && !manager.registries().contains(address)
        {
            bail!(BadPackage("the pull request takes it from a registry that neither the operator nor the target branch names".into()));
        }
        let jail = DownloadJail {
            host: self.host,
            manager: &*manager,
            limits: &Profile::for_one_package(),
            grant,
            repository: &self.repository,
            should_stop: &|| self.meter.stop().is_some(),
        };
        let wanted = format!(
            "{:?}",
            (
                package.ecosystem,
                package.label(),
                &package.origin,
                &package.hashes
            )
        );
        let entry = self
            .host
            .cache
            .join(CACHE)
            .join(jail.cache_key([wanted.as_str()]));
        let folder = entry.join("files");
        files::build_once(&folder, |fresh| {
            // Without a hash, a copy could be another registry's package of the same name.
            let may_copy = grant >= Grant::LocalCopies && !package.hashes.is_empty();
            let copies = if may_copy {
                manager.copies_of(package)
            } else {
                vec![]
            };
            let copy = copies
                .iter()
                .flat_map(|path| read_archive(path))
                .find(|bytes| archive::has_its_hash(bytes, package));
            let bytes = match copy {
                Some(bytes) => bytes,
                None => self.download(package, &jail)?,
            };
            archive::unpack(&bytes, package, fresh).map_err(|error| {
                match error.downcast_ref::<std::io::Error>() {
                    Some(cause) if cause.raw_os_error().is_some() => error,
                    _ => BadPackage(format!("its archive is refused: {error}")).into(),
                }
            })
        })?;
        // `host gc` goes by this.
        files::write(&entry.join("used"), "")?;
        Ok(folder)
    }

    fn download(&self, package: &Package, jail: &DownloadJail) -> Result<Vec<u8>> {
        self.observer
            .phase(&format!("downloading {}", package.label()));
        let folder = self.host.cache.join(CACHE).join(format!(
            "{}{:x}",
            files::UNFINISHED_PREFIX,
            fastrand::u64(..)
        ));
        let bytes = jail
            .run(&folder, |shell| jail.manager.download_one(package, shell))
            .and_then(|()| {
                let mut entries = walkdir::WalkDir::new(folder.join(PACKAGES_FOLDER))
                    .sort_by_file_name()
                    .into_iter()
                    .flatten();
                // Cargo and Go also unpack it, and it may hold archives of its own.
                let is_in_a_cache = |path: &Path| {
                    path.strip_prefix(folder.join(PACKAGES_FOLDER))
                        .is_ok_and(|own| {
                            own.components().count() == 1
                                || own.starts_with("cargo/registry/cache")
                                || own.starts_with("go/cache")
                        })
                };
                let is_it = |entry: &walkdir::DirEntry| {
                    entry.file_type().is_file()
                        && is_in_a_cache(entry.path())
                        && entry
                            .path()
                            .extension()
                            .is_some_and(|own| own == archive::ending(package.ecosystem))
                };
                read_archive(
                    entries
                        .find(is_it)
                        .context("the package manager left no archive")?
                        .path(),
                )
            });
        testing::remove(self.host.tools, &folder)?;
        let bytes = bytes?;
        if !archive::has_its_hash(&bytes, package) {
            bail!(BadPackage(
                "the registry's archive does not have the hash that the lock file gives".into()
            ));
        }
        Ok(bytes)
    }

    fn manager_of(&self, package: &Package, grant: Grant) -> Result<Arc<dyn PackageManager>> {
        let tooling = match package.ecosystem {
            Ecosystem::Cargo => Tooling::Cargo,
            Ecosystem::Npm => Tooling::Node,
            Ecosystem::Python => Tooling::Python,
            Ecosystem::Go => Tooling::Go,
        };
        let key = (tooling, package.folder.clone(), grant);
        let mut managers = self.managers.lock().unwrap();
        if let Some(known) = managers.get(&key) {
            return Ok(known.clone());
        }
        let snapshot = &self.subject.snapshot;
        let target = Files::new(snapshot.trusted(), &*snapshot.blobs);
        let manager = ecosystems::manager_for(
            tooling,
            &package.folder,
            target,
            &RunnerOptions::default(),
            self.host.operator,
            grant,
        )?;
        Ok(managers.entry(key).or_insert(manager.into()).clone())
    }
}

fn read_archive(path: &Path) -> Result<Vec<u8>> {
    text::read_limited(File::open(path)?, archive::MAX_ARCHIVE_BYTES)
}
