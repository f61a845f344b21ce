//! A revision on disk with its packages installed, and the jail without a network in which it is built.

use super::equipment::Toolset;
use super::way::Way;
use crate::adapters::ecosystems::{Grant, Installed, Registries};
use crate::adapters::git::Files;
use crate::adapters::jail::{
    Access, CutShort, End, INSTALLED, Jail, OUTPUT, PACKAGES, Shell, TREE,
};
use crate::adapters::proxy::Proxy;
use crate::adapters::runners::TestRun;
use crate::adapters::toolchains;
use crate::app::testing::host::STOPPED;
use crate::app::testing::worktree::{self, Manifest, WorkTree};
use crate::config::Harness;
use crate::domain::change::path;
use crate::domain::change::pull_request::{Revision, wit_name};
use crate::domain::proof::observation::{Ending, Observation};
use crate::util::listing::Listing;
use crate::util::{files, parallel};
use anyhow::{Result, bail};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The proxy carries only HTTP, and a test that commits needs a name.
const GIT_SETTINGS: &str = "[user]\nname = Draftbox\nemail = draftbox@localhost\n\
    [url \"https://\"]\ninsteadOf = ssh://git@\ninsteadOf = git://\n\
    [url \"https://github.com/\"]\ninsteadOf = git@github.com:\n\
    [url \"https://gitlab.com/\"]\ninsteadOf = git@gitlab.com:\n";
const SHOW_EVERY: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
pub(crate) struct Build {
    /// Holds the work tree and the compiler's output.
    pub folder: PathBuf,
    /// The folders of the builds that show through it, the lowest first. A copy has none.
    pub layers: Vec<PathBuf>,
    /// The folder of the build that installed its packages. Where that is neither its own nor a layer, it only reads them.
    pub installed: PathBuf,
    /// Where the work tree may hold packages.
    pub package_folders: Vec<String>,
    pub packages: Installed,
    pub way: Way,
    /// Whether the way's build has run on the files as they are.
    pub is_prepared: bool,
    /// How the operator's build ended. It is the same for all tests, so a run with no edits need not repeat it.
    pub whole: Option<Observation>,
}

impl Build {
    pub(crate) fn new(folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            installed: folder.into(),
            ..Self::default()
        }
    }

    /// An empty build in `folder`, which has this one's packages.
    pub(crate) fn afresh(&self, folder: &Path) -> Self {
        Self {
            folder: folder.into(),
            layers: vec![],
            is_prepared: false,
            whole: None,
            ..self.clone()
        }
    }

    fn can_write_packages(&self) -> bool {
        self.installed == self.folder || self.layers.contains(&self.installed)
    }

    /// The project's files in its work tree, without packages.
    pub(super) fn listing(&self) -> Listing {
        let left_out = [&self.package_folders[..], &[".git".into()]].concat();
        Listing::without(&self.folder.join(TREE), &left_out)
    }

    pub(crate) fn tree(&self) -> Result<WorkTree> {
        WorkTree::over(&self.folder, &self.layers)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Builder<'a>(pub Toolset<'a>);

impl<'a> Builder<'a> {
    /// Copies all but the packages. It keeps the files' times, by which a compiler knows what it has built.
    fn copy(&self, from: &Build, to: &Path) -> Result<()> {
        let tools = self.0.context.host.tools;
        files::make_folder(to)?;
        let parts = vec![(TREE, &from.package_folders[..]), (OUTPUT, &[])];
        let copied = parallel::map(parts, 2, |(name, left_out)| {
            worktree::copy_without(tools, &from.folder.join(name), &to.join(name), left_out)
        });
        copied.into_iter().collect()
    }

    /// Lets a build change its packages, and leaves those of the build that it started from as they are.
    pub(super) fn take_packages(&self, build: &mut Build) -> Result<()> {
        let tools = self.0.context.host.tools;
        if !build.can_write_packages() {
            worktree::copy(
                tools,
                &build.installed.join(INSTALLED),
                &build.folder.join(INSTALLED),
            )?;
            let tree = build.tree()?;
            for (folder, from) in real_package_folders(build) {
                // This takes away any link on the way there.
                tree.put(folder, path::FileMode::Submodule, &[])?;
                worktree::copy(tools, &from, &build.folder.join(TREE).join(folder))?;
            }
        }
        build.installed = build.folder.clone();
        Ok(())
    }

    /// A build in `folder` that starts as `earlier` is, and never changes that one.
    pub(crate) fn start_from(&self, earlier: &Build, folder: &Path) -> Result<Build> {
        let mut build = Build {
            folder: folder.into(),
            ..earlier.clone()
        };
        // A build in which nothing has run yet lacks them.
        for name in [TREE, OUTPUT, INSTALLED] {
            files::make_folder(&earlier.folder.join(name))?;
        }
        if self.0.context.host.has_overlays() {
            build.layers.push(earlier.folder.clone());
        } else {
            self.copy(earlier, folder)?;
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
            context, project, ..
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
        Ok(())
    }

    pub(super) fn registries(&self, grant: Grant) -> Registries<'a> {
        let context = self.0.context;
        Registries::read(context.host.operator, grant, &context.profile.registries)
    }

    /// Whether the project's tools look for packages in this folder.
    pub(super) fn is_above_the_project(&self, package_folder: &str) -> bool {
        path::within(path::folder_of(package_folder), &self.0.project.folder).is_some()
    }

    /// For a build, which has the project's own variables.
    pub(crate) fn shell<'b>(&self, build: &'b Build) -> Result<Shell<'b>>
    where
        'a: 'b,
    {
        let mut shell = self.open_jail(build, &self.registries(self.0.context.grant), None)?;
        shell
            .jail
            .access
            .project_env
            .extend(build.way.variables.clone());
        Ok(shell)
    }

    /// For tests, which also find the project's services running.
    pub(crate) fn test_shell<'b>(&self, build: &'b Build) -> Result<Shell<'b>>
    where
        'a: 'b,
    {
        let Toolset {
            context,
            recipe,
            equipment,
            ..
        } = self.0;
        let mut shell = self.shell(build)?;
        shell.timeout = context.profile.test_timeout();
        toolchains::add_services(&equipment.services, &mut shell);
        shell
            .before
            .extend(Some(recipe.before_tests.clone()).filter(|command| !command.is_empty()));
        Ok(shell)
    }

    pub(super) fn open_jail<'b>(
        &self,
        build: &'b Build,
        registries: &Registries,
        proxy: Option<&Proxy>,
    ) -> Result<Shell<'b>>
    where
        'a: 'b,
    {
        let Toolset {
            context,
            project,
            manager,
            equipment,
            ..
        } = self.0;
        let mut access = equipment.access.clone();
        access.folder = project.folder.clone();
        access.layers = build.layers.clone();
        if let Some(proxy) = proxy {
            proxy.open_to(&mut access);
        }
        if context.profile.harness == Harness::BuiltIn {
            registries.set_up(project.runner.tooling(), proxy.is_some(), &mut access);
            access
                .files
                .insert("/etc/gitconfig".into(), GIT_SETTINGS.into());
        }
        if !project.has_own_commands() {
            access.set("CI", "true");
        }
        manager.set_up(proxy.is_some(), &mut access);
        if !build.can_write_packages() {
            self.show_packages(build, &mut access)?;
        }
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

    fn show_packages(&self, build: &Build, access: &mut Access) -> Result<()> {
        access.show(
            files::make_folder(&build.installed.join(INSTALLED))?,
            PACKAGES,
        );
        for (folder, from) in real_package_folders(build) {
            let to = Path::new("/work").join(folder);
            access.show(&from, &to);
            let caches = self.0.manager.cache_folders().iter();
            let is_a_folder = |name: &&&str| {
                from.join(name)
                    .symlink_metadata()
                    .is_ok_and(|found| found.is_dir())
            };
            for name in caches
                .filter(is_a_folder)
                .filter(|_| self.is_above_the_project(folder))
            {
                let scratch = build
                    .folder
                    .join(format!("scratch/{}", access.mounts.len()));
                access.share(files::make_folder(&scratch)?, to.join(name));
            }
        }
        Ok(())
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

    pub(crate) fn test_run<'b>(
        &self,
        build: &'b Build,
        files: Files<'b>,
        tests: &'b [String],
    ) -> TestRun<'b>
    where
        'a: 'b,
    {
        TestRun {
            arguments: &build.way.arguments,
            ..self.0.project.run(files, tests)
        }
    }

    /// Runs the way's build, and then the runner's.
    pub(crate) fn compile(
        &self,
        build: &Build,
        run: &TestRun,
        shell: &mut Shell,
    ) -> Result<Observation> {
        let step = &build.way.build;
        let mut compile = || {
            if !step.is_empty() && !build.is_prepared && shell.run(step)?.status != 0 {
                return Ok(Ending::BuildFailed);
            }
            self.0.project.build(run, shell)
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
            caveats: build
                .packages
                .caveats
                .iter()
                .map(|caveat| caveat.text().into())
                .collect(),
            ..Observation::default()
        })
    }

    /// Builds a revision that later builds start from.
    pub(crate) fn compile_revision(
        &self,
        build: &mut Build,
        at: Revision,
        tests: &[String],
    ) -> Result<Observation> {
        let Toolset {
            context, project, ..
        } = self.0;
        let mut shell = self.shell(build)?;
        let doing = format!("building {} at the {}", project.target(), wit_name(at));
        self.announce(doing, &|_| false, &mut shell);
        let built = self.compile(
            build,
            &self.test_run(build, context.files(at), tests),
            &mut shell,
        )?;
        drop(shell);
        build.is_prepared = built.has_finished();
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

/// Each, with its place in the build that installed it. An install can leave a link there, which leads anywhere.
fn real_package_folders(build: &Build) -> impl Iterator<Item = (&str, PathBuf)> {
    let tree = build
        .installed
        .join(TREE)
        .canonicalize()
        .unwrap_or_default();
    let places = build
        .package_folders
        .iter()
        .map(move |folder| (folder.as_str(), tree.join(folder)));
    places.filter(|(_, place)| {
        place.is_dir() && place.canonicalize().is_ok_and(|real| real == *place)
    })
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
