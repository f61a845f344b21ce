//! All the packages of one revision, downloaded from rewritten manifests, and cached.

use super::Sandbox;
use super::build::Builder;
use crate::adapters::ecosystems::{Grant, Manifests, PackageManager, Permit};
use crate::adapters::jail::bubblewrap::TREE;
use crate::app::testing::download_jail::{DownloadJail, PACKAGES_FOLDER};
use crate::app::testing::runner::STOPPED;
use crate::app::testing::worktree::{self, WorkTree};
use crate::domain::change::path::FileMode;
use crate::domain::change::pull_request::Revision;
use crate::util::error::refusal;
use crate::util::{files, slots, text};
use anyhow::{Context, Result};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const CACHE: &str = "packages";
const MAX_MANIFEST_BYTES: usize = 64 << 20;

/// No code ran in it, and all that went into it is in its key. So any review with that key may use it.
pub struct Download {
    pub key: String,
    pub manifests: Manifests,
    /// Whether an earlier review made it.
    pub was_cached: bool,
    folder: PathBuf,
    /// Holds a shared lock.
    in_use: File,
}

impl Download {
    pub fn tree(&self) -> PathBuf {
        self.folder.join(TREE)
    }

    pub fn packages(&self) -> PathBuf {
        self.folder.join(PACKAGES_FOLDER)
    }

    /// Has the next review download it again, unless another is using it.
    pub fn discard(&self, builder: &Builder) -> Result<()> {
        if self.in_use.try_lock().is_err() {
            return Ok(());
        }
        worktree::remove(builder.sandbox.host.tools, &files::retire(&self.folder)?)
    }
}

pub fn of_base(builder: &Builder) -> Result<Arc<Download>> {
    let sandbox = builder.sandbox;
    let manifests = builder.manager.manifests(sandbox.trusted_files())?;
    let trusted = find_or_download(
        builder,
        &jail_for(sandbox, builder.manager, sandbox.grant),
        manifests,
        None,
    )?;
    if sandbox.snapshot.trunk.is_none() {
        return Ok(trusted);
    }
    // In a stack, the base is another pull request's head. Its branch is in the repository itself, so no gate applies.
    of_pull_request(builder, Revision::Base, &trusted, &|| Ok(()))
}

pub fn of_head(builder: &Builder, base: &Arc<Download>, permit: Permit) -> Result<Arc<Download>> {
    of_pull_request(builder, Revision::Head, base, permit)
}

/// It starts from the packages of `base` and has a narrower grant, so a pull request cannot name a private package.
fn of_pull_request(
    builder: &Builder,
    at: Revision,
    base: &Arc<Download>,
    permit: Permit,
) -> Result<Arc<Download>> {
    let Builder {
        sandbox,
        project,
        options,
        ..
    } = builder;
    let head = sandbox.files(at);
    if builder.manager.manifests(head)? == base.manifests {
        return Ok(base.clone());
    }
    let grant = sandbox
        .grant
        .for_pull_request(at == Revision::Head && sandbox.pr.from_fork);
    let manager = sandbox.manager(project, options, grant)?;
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
        builder,
        &jail_for(sandbox, &*manager, grant),
        manifests,
        Some(base),
    )
}

fn jail_for<'a>(
    sandbox: &Sandbox<'a>,
    manager: &'a dyn PackageManager,
    grant: Grant,
) -> DownloadJail<'a> {
    DownloadJail {
        host: sandbox.host,
        manager,
        limits: sandbox.profile,
        grant,
        repository: sandbox.origin,
        should_stop: sandbox.should_stop,
    }
}

fn find_or_download(
    builder: &Builder,
    jail: &DownloadJail,
    manifests: Manifests,
    seed: Option<&Download>,
) -> Result<Arc<Download>> {
    let sandbox = builder.sandbox;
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

    let entry = sandbox.host.cache.join(CACHE).join(&key);
    let _only_download = slots::take(&entry, 1, &|| !(sandbox.should_stop)())?.context(STOPPED)?;
    let folder = entry.join("whole");
    let in_use = files::lock_shared(&entry.join("in-use.lock"))?;
    let was_cached = folder.exists();
    if !was_cached {
        for litter in files::entries(&entry)
            .iter()
            .filter(|path| files::is_unfinished(path))
        {
            worktree::remove(sandbox.host.tools, litter)?;
        }
        files::make_whole(&folder, |fresh| {
            download(builder, jail, &manifests, seed, fresh)
        })?;
    }
    // `host gc` goes by this.
    files::write(&entry.join("used"), "")?;
    Ok(Arc::new(Download {
        key,
        manifests,
        was_cached,
        folder,
        in_use,
    }))
}

fn download(
    builder: &Builder,
    jail: &DownloadJail,
    manifests: &Manifests,
    seed: Option<&Download>,
    folder: &Path,
) -> Result<()> {
    let Builder {
        sandbox, project, ..
    } = builder;
    let (tools, packages) = (sandbox.host.tools, folder.join(PACKAGES_FOLDER));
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

    sandbox
        .observer
        .phase(&format!("downloading packages for {}", project.target()));
    jail.run(folder, |shell| {
        jail.manager.download(manifests, &packages, shell)
    })
}
