//! All the packages of one revision, downloaded from rewritten manifests, and cached.

use super::listing::Listing;
use crate::adapters::ecosystems::{self, Grant, Manifests, PackageManager, Permit};
use crate::adapters::jail::TREE;
use crate::adapters::runners::Project;
use crate::app::testing::context::Context;
use crate::app::testing::download_jail::{DownloadJail, PACKAGES_FOLDER};
use crate::app::testing::host::STOPPED;
use crate::app::testing::worktree::{self, WorkTree};
use crate::config::RunnerOptions;
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::Revision;
use crate::util::error::refusal;
use crate::util::{files, slots, text};
use anyhow::{Context as _, Result};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const CACHE: &str = "packages";
/// By this a download that has lost a file is known.
const FINGERPRINT: &str = "fingerprint";
const MAX_MANIFEST_BYTES: usize = 64 << 20;

/// No code ran in it, and all that went into it is in its key. So any review with that key may use it.
pub(crate) struct Download {
    pub key: String,
    pub manifests: Manifests,
    folder: PathBuf,
    /// Holds a shared lock.
    _in_use: File,
}

impl Download {
    pub(crate) fn tree(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    pub(crate) fn packages(&self) -> PathBuf {
        self.folder.join(PACKAGES_FOLDER)
    }
}

/// A project, with the package manager that serves it.
#[derive(Clone, Copy)]
pub(crate) struct Toolset<'a> {
    pub context: &'a Context<'a>,
    pub project: &'a Project,
    pub options: &'a RunnerOptions,
    pub manager: &'a dyn PackageManager,
}

pub(crate) fn manager_for(
    context: &Context,
    project: &Project,
    options: &RunnerOptions,
    grant: Grant,
) -> Result<Box<dyn PackageManager>> {
    let tooling = project.runner.tooling();
    ecosystems::manager_for(
        tooling,
        &project.folder,
        context.trusted_files(),
        options,
        context.host.operator,
        grant,
    )
}

pub(crate) fn of_base(toolset: &Toolset) -> Result<Arc<Download>> {
    let context = toolset.context;
    let manifests = toolset.manager.manifests(context.trusted_files())?;
    let trusted = find_or_download(
        toolset,
        &jail_for(context, toolset.manager, context.grant),
        manifests,
        None,
    )?;
    if context.snapshot.trunk.is_none() {
        return Ok(trusted);
    }
    // In a stack, the base is another pull request's head. Its branch is in the repository itself, so no gate applies.
    of_pull_request(toolset, Revision::Base, &trusted, &|| Ok(()))
}

pub(crate) fn of_head(
    toolset: &Toolset,
    base: &Arc<Download>,
    permit: Permit,
) -> Result<Arc<Download>> {
    of_pull_request(toolset, Revision::Head, base, permit)
}

/// It starts from the packages of `base` and has a narrower grant, so a pull request cannot name a private package.
fn of_pull_request(
    toolset: &Toolset,
    at: Revision,
    base: &Arc<Download>,
    permit: Permit,
) -> Result<Arc<Download>> {
    let Toolset {
        context,
        project,
        options,
        ..
    } = toolset;
    let head = context.files(at);
    if toolset.manager.manifests(head)? == base.manifests {
        return Ok(base.clone());
    }
    let grant = context
        .grant
        .for_pull_request(at == Revision::Head && context.pr.from_fork);
    let manager = manager_for(context, project, options, grant)?;
    let manifests = manager.manifests(head)?;
    let registries = manager.registries();
    let is_known =
        |source: &&String| base.manifests.sources.contains(*source) || registries.contains(*source);
    if let Some(source) = manifests.sources.iter().find(|source| !is_known(source)) {
        return Err(refusal(
            format!(
                "the pull request takes a package from {:?}, which neither your settings nor the target branch name",
                text::shorten(source, 200)
            ),
            "if you trust it, add it to your package manager's settings or to the target branch",
        ));
    }
    permit()?;
    find_or_download(
        toolset,
        &jail_for(context, &*manager, grant),
        manifests,
        Some(base),
    )
}

fn jail_for<'a>(
    context: &Context<'a>,
    manager: &'a dyn PackageManager,
    grant: Grant,
) -> DownloadJail<'a> {
    DownloadJail {
        host: context.host,
        manager,
        limits: context.profile,
        grant,
        repository: context.origin,
        should_stop: context.should_stop,
    }
}

fn find_or_download(
    toolset: &Toolset,
    jail: &DownloadJail,
    manifests: Manifests,
    seed: Option<&Download>,
) -> Result<Arc<Download>> {
    let context = toolset.context;
    let bytes: usize = manifests.files.values().map(String::len).sum();
    anyhow::ensure!(
        bytes <= MAX_MANIFEST_BYTES,
        "its manifests and lock files are over the limit of {} MB",
        MAX_MANIFEST_BYTES >> 20
    );
    let inputs = [
        std::env::consts::ARCH,
        &jail.manager.toolchain().version,
        seed.map_or("", |seed| &seed.key),
    ];
    let texts = manifests
        .files
        .iter()
        .flat_map(|(file, text)| [file.as_str(), text]);
    let key = jail.cache_key(inputs.into_iter().chain(texts));

    let entry = context.host.cache.join(CACHE).join(&key);
    let _only_download = slots::take(&entry, 1, &|| !(context.should_stop)())?.context(STOPPED)?;
    let folder = entry.join("whole");
    let in_use = files::lock_shared(&entry.join("in-use.lock"))?;
    let fingerprint = || Listing::of(&folder).fingerprint();
    let recorded = std::fs::read_to_string(entry.join(FINGERPRINT)).ok();
    if !folder.exists() || recorded != Some(fingerprint()) {
        if folder.exists() {
            files::retire(&folder)?;
        }
        for litter in files::entries(&entry)
            .iter()
            .filter(|path| files::is_unfinished(path))
        {
            worktree::remove(context.host.tools, litter)?;
        }
        files::make_whole(&folder, |fresh| {
            download(toolset, jail, &manifests, seed, fresh)
        })?;
        files::write(&entry.join(FINGERPRINT), fingerprint())?;
    }
    // `host gc` goes by this.
    files::write(&entry.join("used"), "")?;
    Ok(Arc::new(Download {
        key,
        manifests,
        folder,
        _in_use: in_use,
    }))
}

fn download(
    toolset: &Toolset,
    jail: &DownloadJail,
    manifests: &Manifests,
    seed: Option<&Download>,
    folder: &Path,
) -> Result<()> {
    let Toolset {
        context, project, ..
    } = toolset;
    let (tools, packages) = (context.host.tools, folder.join(PACKAGES_FOLDER));
    if let Some(seed) = seed {
        worktree::copy(tools, &seed.folder, folder)?;
    }
    let tree = WorkTree::open(&folder.join(TREE))?;
    files::make_folder(&packages)?;
    if manifests.files.is_empty() {
        return Ok(());
    }
    seed.iter()
        .flat_map(|seed| seed.manifests.files.keys())
        .try_for_each(|file| tree.remove(file))?;
    manifests
        .files
        .iter()
        .try_for_each(|(file, text)| tree.put(file, FileMode::File, text.as_bytes()))?;

    context
        .observer
        .phase(&format!("downloading packages for {}", project.target()));
    jail.run(folder, |shell| {
        jail.manager.download(manifests, &packages, shell)
    })
}
