//! A revision on disk with its packages installed, and the jail without a network in which that happens.

use super::Sandbox;
use super::download::Download;
use crate::adapters::ecosystems::{PACKAGES, PackageFolders, PackageManager, hide_system_settings};
use crate::adapters::git::Files;
use crate::adapters::jail::bubblewrap::{Jail, TREE};
use crate::adapters::jail::{CutShort, Shell, Tools};
use crate::adapters::runners::{BUILD, Built, Project, TestRun};
use crate::app::testing::runner::STOPPED;
use crate::app::testing::worktree::{self, Manifest, WorkTree};
use crate::config::RunnerOptions;
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::Revision;
use crate::util::{files, parallel, text};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The host's side of [`BUILD`].
const OUTPUT: &str = "build";
const INSTALLED: &str = "installed";

pub struct Build {
    /// Holds the work tree and the compiler's output. A run copies both.
    pub folder: PathBuf,
    /// A run only reads it. The head's is the base's, where that will do.
    pub installed: PathBuf,
    pub download: Arc<Download>,
}

/// The pull request's code ran in it, so it lasts for one review.
pub struct Head {
    pub build: Build,
    _folder: Removed,
}

struct Removed(Tools, PathBuf);

impl Drop for Removed {
    fn drop(&mut self) {
        let _ = worktree::remove(&self.0, &self.1);
    }
}

pub struct Builder<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub project: &'a Project,
    pub options: &'a RunnerOptions,
    pub manager: &'a dyn PackageManager,
}

impl Build {
    pub fn new(folder: &Path, download: &Arc<Download>) -> Self {
        Self {
            folder: folder.into(),
            installed: folder.join(INSTALLED),
            download: download.clone(),
        }
    }
}

impl<'a> Builder<'a> {
    /// Keeps the files' times, by which a compiler knows what it has built.
    pub fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let (tools, to) = (self.sandbox.host.tools, files::make_folder(to)?);
        let copied = parallel::map(vec![TREE, OUTPUT], 2, |name| {
            worktree::copy(tools, &from.join(name), &to.join(name))
        });
        copied.into_iter().collect()
    }

    /// `held` is what the work tree has already.
    pub fn check_out(&self, build: &Build, held: &Manifest, files: Files) -> Result<()> {
        let tree = WorkTree::open(&build.folder.join(TREE))?;
        tree.check_out(
            held,
            files.tree,
            files.blobs,
            u64::from(self.sandbox.profile.disk_megabytes) << 20,
        )?;
        files::make_folder(&build.folder.join(OUTPUT))?;
        files::make_folder(&build.installed)?;
        if let Some(lock) = self.manager.lock_file()
            && let Ok(file) =
                files::open_within(&WorkTree::open(&build.download.tree())?.root, &lock)
        {
            tree.put(&lock, FileMode::File, &text::read_limited(file, 64 << 20)?)?;
        }
        Ok(())
    }

    pub fn install(&self, build: &Build) -> Result<()> {
        let Download { manifests, .. } = &*build.download;
        let downloaded = build.download.tree().canonicalize()?;
        for folder in self.manager.installed_folders(manifests) {
            let Ok(real) = downloaded.join(&folder).canonicalize() else {
                continue;
            };
            // It becomes a mount, and a lock file can ask for a link that leads anywhere.
            ensure!(
                real == downloaded.join(&folder),
                "the lock file makes {folder} a link"
            );
            worktree::copy(
                self.sandbox.host.tools,
                &real,
                files::make_folder(&build.installed.join(&folder))?,
            )?;
        }
        self.manager.install(
            manifests,
            &build.download.packages(),
            &mut self.open_jail(build, &build.folder, true)?,
        )
    }

    /// A jail around `folder`, which is the build's own or a copy.
    pub fn shell<'b>(&'b self, build: &Build, folder: &'b Path) -> Result<Shell<'b>> {
        self.open_jail(build, folder, false)
    }

    fn open_jail<'b>(
        &'b self,
        build: &Build,
        folder: &'b Path,
        is_installing: bool,
    ) -> Result<Shell<'b>> {
        let Sandbox {
            host,
            profile,
            should_stop,
            ..
        } = *self.sandbox;
        let mut access = self.manager.toolchain().access.clone();
        access.folder = self.project.folder.clone();
        hide_system_settings(&mut access);
        access.show(build.download.packages(), PACKAGES);
        access.share(folder.join(OUTPUT), BUILD);
        for (name, value) in [("CI", "true"), ("NO_COLOR", "1")] {
            access.set(name, value);
        }
        let folders = PackageFolders {
            installed: &build.installed,
            scratch: &folder.join("scratch"),
        };
        self.manager.offline(
            &build.download.manifests,
            folders,
            is_installing,
            &mut access,
        )?;
        Ok(Shell::new(
            Jail {
                access,
                ..host.jail(profile, folder)
            },
            profile.build_timeout(),
            should_stop,
        ))
    }

    pub fn test_run<'b>(&'b self, files: Files<'b>, tests: &'b [String]) -> TestRun<'b> {
        TestRun {
            project: self.project,
            files,
            tests,
            arguments: &self.options.arguments,
        }
    }

    /// The operator's command, and then the runner's.
    pub fn compile(&self, run: &TestRun, shell: &mut Shell) -> Result<Built> {
        shell.timeout = self.sandbox.profile.build_timeout();
        if !self.options.build.is_empty() && shell.run(&self.options.build)?.status != 0 {
            return Ok(Built::Failed);
        }
        run.build(shell)
    }

    pub fn build_head(&self, base: &Build, download: &Arc<Download>) -> Result<Head> {
        let Sandbox {
            host,
            should_stop,
            observer,
            ..
        } = *self.sandbox;
        let name = format!("{}{:x}", files::UNFINISHED_PREFIX, fastrand::u64(..));
        let folder = Removed(host.tools.clone(), host.cache.join("sitl/heads").join(name));
        let (_slot, _) = host.take_slot(should_stop)?;
        observer.phase(&format!("building {} at the head", self.project.target()));

        let (files, changed) = (self.sandbox.files(Revision::Head), self.sandbox.changed());
        let must_install = download.key != base.download.key
            || changed
                .iter()
                .any(|file| self.manager.outdates_install(file));
        let mut build = Build::new(&folder.1, download);
        if !must_install {
            build.installed = base.installed.clone();
        }
        self.copy(&base.folder, &build.folder)?;
        self.check_out(
            &build,
            &worktree::manifest(&self.sandbox.snapshot.base),
            files,
        )?;
        if must_install {
            self.install(&build)?;
        }
        if self.project.runner.compiles() {
            // It only saves time. Each run builds again, and reports what fails.
            let near = self.project.tests_near(files, &changed, 1);
            match self.compile(
                &self.test_run(files, &near),
                &mut self.shell(&build, &build.folder)?,
            ) {
                Err(error) if !error.is::<CutShort>() => return Err(error),
                _ => ensure!(!should_stop(), STOPPED),
            }
        }
        Ok(Head {
            build,
            _folder: folder,
        })
    }
}
