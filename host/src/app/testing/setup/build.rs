//! A revision on disk with its packages installed, and the jail without a network in which it is built.

use super::download::{Download, Toolset};
use crate::adapters::ecosystems::{PACKAGES, PackageFolders, hide_system_settings};
use crate::adapters::git::Files;
use crate::adapters::jail::{CutShort, Shell};
use crate::adapters::jail::{End, Jail, OUTPUT, TREE};
use crate::adapters::runners::TestRun;
use crate::app::testing::host::STOPPED;
use crate::app::testing::worktree::{self, Manifest, WorkTree};
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::Revision;
use crate::domain::change::pull_request::wit_name;
use crate::domain::proof::observation::{Ending, Observation};
use crate::util::{files, parallel, text};
use anyhow::{Result, bail, ensure};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub(crate) const INSTALLED: &str = "installed";
const SHOW_EVERY: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub(crate) struct Build {
    /// Holds the work tree and the compiler's output.
    pub folder: PathBuf,
    /// The folders of the builds that show through it, the lowest first. A copy has none.
    pub layers: Vec<PathBuf>,
    /// A run only reads it. The head's is the base's, where that will do.
    pub installed: PathBuf,
    pub download: Arc<Download>,
    /// How the operator's build ended. It is the same for all tests, so a run with no edits need not repeat it.
    pub whole: Option<Observation>,
}

impl Build {
    pub(crate) fn new(folder: &Path, download: &Arc<Download>) -> Self {
        Self {
            folder: folder.into(),
            layers: vec![],
            installed: folder.join(INSTALLED),
            download: download.clone(),
            whole: None,
        }
    }

    pub(crate) fn tree(&self) -> Result<WorkTree> {
        WorkTree::over(&self.folder, &self.layers)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Builder<'a>(pub Toolset<'a>);

impl<'a> Builder<'a> {
    /// Keeps the files' times, by which a compiler knows what it has built.
    pub(crate) fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let tools = self.0.context.host.tools;
        files::make_folder(to)?;
        let copied = parallel::map(vec![TREE, OUTPUT], 2, |name| {
            worktree::copy(tools, &from.join(name), &to.join(name))
        });
        copied.into_iter().collect()
    }

    /// A build in `folder` that starts as `earlier` is, and never changes that one.
    pub(crate) fn start_from(&self, earlier: &Build, folder: &Path) -> Result<Build> {
        let mut build = Build {
            folder: folder.into(),
            ..earlier.clone()
        };
        // A build in which nothing has run yet lacks them.
        for name in [TREE, OUTPUT] {
            files::make_folder(&earlier.folder.join(name))?;
        }
        if self.0.context.host.has_overlays() {
            build.layers.push(earlier.folder.clone());
        } else {
            self.copy(&earlier.folder, folder)?;
        }
        Ok(build)
    }

    /// Whether what is built would wrongly pass for up to date after a change to these files.
    pub(crate) fn must_start_afresh<'p>(&self, changed: impl IntoIterator<Item = &'p str>) -> bool {
        changed
            .into_iter()
            .any(|file| self.0.project.runner.outdates_build(file))
    }

    /// `held` is what the work tree has already.
    pub(crate) fn check_out(&self, build: &Build, held: &Manifest, at: Revision) -> Result<()> {
        let Toolset {
            context,
            project,
            manager,
            ..
        } = self.0;
        let files = context.files(at);
        let tree = build.tree()?;
        tree.check_out(
            held,
            files.tree,
            files.blobs,
            u64::from(context.profile.disk_megabytes) << 20,
        )?;
        if project.runner.needs_git_head() {
            tree.stub_git(context.commit(at))?;
        }
        files::make_folder(&build.folder.join(OUTPUT))?;
        files::make_folder(&build.installed)?;
        if let Some(lock) = manager.lock_file()
            && let Ok(file) = WorkTree::open(&build.download.tree())?.open_file(&lock)
        {
            tree.put(&lock, FileMode::File, &text::read_limited(file, 64 << 20)?)?;
        }
        Ok(())
    }

    /// Returns warnings for the operator.
    pub(crate) fn install(&self, build: &Build, at: Revision) -> Result<Vec<String>> {
        let Toolset {
            context, manager, ..
        } = self.0;
        let Download { manifests, .. } = &*build.download;
        let downloaded = build.download.tree().canonicalize()?;
        for folder in manager.installed_folders(manifests) {
            let Ok(real) = downloaded.join(&folder).canonicalize() else {
                continue;
            };
            // It becomes a mount, and a lock file can ask for a link that leads anywhere.
            ensure!(
                real == downloaded.join(&folder),
                "the lock file makes {folder} a link"
            );
            worktree::copy(
                context.host.tools,
                &real,
                files::make_folder(&build.installed.join(&folder))?,
            )?;
        }
        let mut shell = self.open_jail(build, true)?;
        manager.install(
            manifests,
            &build.download.packages(),
            context.files(at),
            &mut shell,
        )
    }

    pub(crate) fn shell<'b>(&self, build: &'b Build) -> Result<Shell<'b>>
    where
        'a: 'b,
    {
        self.open_jail(build, false)
    }

    fn open_jail<'b>(&self, build: &'b Build, is_installing: bool) -> Result<Shell<'b>>
    where
        'a: 'b,
    {
        let Toolset {
            context,
            project,
            manager,
            ..
        } = self.0;
        let mut access = manager.toolchain().access.clone();
        access.folder = project.folder.clone();
        access.layers = build.layers.clone();
        if !project.is_the_operators() {
            hide_system_settings(&mut access);
            access.show(build.download.packages(), PACKAGES);
            access.set("CI", "true");
            access.set("NO_COLOR", "1");
        }
        let folders = PackageFolders {
            installed: &build.installed,
            scratch: &build.folder.join("scratch"),
        };
        manager.offline(
            &build.download.manifests,
            folders,
            is_installing,
            &mut access,
        )?;
        let jail = Jail {
            access,
            ..context.host.jail(context.profile, &build.folder)
        };
        Ok(Shell::new(
            jail,
            context.profile.build_timeout(),
            context.should_stop,
        ))
    }

    /// Tells the person what a shell is for, and now and then how far it is. `is_overdue` can end a command early.
    pub(crate) fn announce<'b>(
        &self,
        doing: String,
        is_overdue: &'b dyn Fn(Duration) -> bool,
        shell: &mut Shell<'b>,
    ) where
        'a: 'b,
    {
        let observer = self.0.context.observer;
        observer.phase(&doing);
        let mut next = SHOW_EVERY;
        shell.watch = Box::new(move |elapsed, output| {
            if elapsed >= next {
                let end = String::from_utf8_lossy(&output[output.len().saturating_sub(300)..]);
                observer.phase(&format!(
                    "{doing}: {}",
                    end.trim_end().lines().last().unwrap_or("no output yet")
                ));
                next = elapsed + SHOW_EVERY;
            }
            is_overdue(elapsed)
        });
    }

    pub(crate) fn test_run<'b>(&self, files: Files<'b>, tests: &'b [String]) -> TestRun<'b>
    where
        'a: 'b,
    {
        TestRun {
            arguments: &self.0.options.arguments,
            ..self.0.project.run(files, tests)
        }
    }

    /// Runs the operator's command, and then the runner's.
    pub(crate) fn compile(&self, run: &TestRun, shell: &mut Shell) -> Result<Observation> {
        let Toolset {
            context,
            project,
            options,
            ..
        } = self.0;
        shell.timeout = context.profile.build_timeout();
        let mut compile = || {
            if !options.build.is_empty() && shell.run(&options.build)?.status != 0 {
                return Ok(Ending::BuildFailed);
            }
            project.runner.build(run, shell)
        };
        let ending = match unless_cut_short(compile())? {
            Ok(ending) => ending,
            Err(End::TimedOut) => Ending::TimedOut,
            Err(_) => Ending::BuildFailed,
        };
        Ok(Observation {
            ending,
            commands: take(&mut shell.commands),
            build_log: take(&mut shell.log),
            ..Observation::default()
        })
    }

    /// Builds a revision that later builds start from.
    pub(crate) fn compile_revision(
        &self,
        build: &Build,
        at: Revision,
        tests: &[String],
    ) -> Result<Observation> {
        let Toolset {
            context, project, ..
        } = self.0;
        let mut shell = self.shell(build)?;
        let doing = format!("building {} at the {}", project.target(), wit_name(at));
        self.announce(doing, &|_| false, &mut shell);
        let built = self.compile(&self.test_run(context.files(at), tests), &mut shell)?;
        if built.ending == Ending::TimedOut {
            let name = &context.profile.name;
            context.observer.warn(&format!(
                "the build ran out of time; `build-timeout-seconds` under [sitl.{name}] sets that"
            ));
        }
        Ok(built)
    }

    /// Takes these paths out of the work tree, and out of `held`, so that a check-out writes again those that belong there.
    pub(crate) fn undo(
        &self,
        build: &Build,
        written: &[String],
        held: &mut Manifest,
    ) -> Result<()> {
        let tree = build.tree()?;
        for path in written {
            tree.remove(path)?;
            held.remove(path);
        }
        Ok(())
    }
}

/// Tells a command that passed a limit of the jail from a fault of the host, and from a review that was stopped.
pub(crate) fn unless_cut_short<T>(result: Result<T>) -> Result<Result<T, End>> {
    match result.map_err(|error| error.downcast::<CutShort>()) {
        Ok(value) => Ok(Ok(value)),
        Err(Ok(CutShort(End::Stopped))) => bail!(STOPPED),
        Err(Ok(CutShort(end))) => Ok(Err(end)),
        Err(Err(error)) => Err(error),
    }
}
