//! A revision that is built on top of a kept base. The pull request's code may have run in it, so it lasts for one review.

use super::base::Base;
use super::build::{Build, Builder, INSTALLED};
use super::download::{Download, Toolset};
use crate::app::testing::worktree::{self, Manifest, Scratch};
use crate::domain::change::pull_request::{Revision, wit_name};
use crate::util::files;
use anyhow::Result;
use std::sync::Arc;

pub(crate) struct Derived {
    pub build: Build,
    _folder: Scratch,
}

/// The caller holds a turn at the jails.
pub(crate) fn build(
    builder: &Builder,
    kept: &Base,
    download: &Arc<Download>,
    at: Revision,
) -> Result<Derived> {
    let Toolset {
        context,
        project,
        manager,
        ..
    } = builder.0;
    let name = format!("{}{:x}", files::UNFINISHED_PREFIX, fastrand::u64(..));
    let folder = Scratch::new(
        context.host.tools,
        context.host.cache.join("sitl/heads").join(name),
    );
    let files = context.files(at);
    let wanted = worktree::manifest(files.tree);
    let changed = worktree::differences(&kept.record.files, &wanted);

    let mut build = Build::new(&folder.path, download);
    let mut held = Manifest::new();
    if !builder.must_start_afresh(changed.iter().copied()) {
        build = Build {
            download: download.clone(),
            ..builder.start_from(&kept.build, &folder.path)?
        };
        held = kept.record.files.clone();
        // Each revision runs on files that its own code made.
        builder.undo(&build, &kept.record.generated, &mut held)?;
    }
    let keeps_packages = download.key == kept.build.download.key
        && !manager.installs_own_code(&download.manifests, files)
        && !changed.iter().any(|file| manager.outdates_install(file));
    let own_packages = folder.path.join(INSTALLED);
    build.installed = if keeps_packages {
        kept.build.installed.clone()
    } else {
        own_packages.clone()
    };
    builder.check_out(&build, &held, at)?;
    // That a tracked file is there does not show that a script wrote it again.
    let rewrites_a_source = kept.record.generated.iter().any(|path| files.has(path));
    if !keeps_packages
        || rewrites_a_source
        || !generates_again(&kept.record.generated, builder, &build)?
    {
        build.installed = files::make_folder(&own_packages)?.into();
        context.observer.phase(&format!(
            "installing the packages of {} at the {}",
            project.target(),
            wit_name(at)
        ));
        for warning in builder.install(&build, at)? {
            context.observer.warn(&warning);
        }
    }
    if project.is_the_operators() {
        build.whole = Some(builder.compile_revision(&build, at, &[])?);
    } else if project.runner.compiles() {
        // It only saves time. Each run builds again, and reports what fails.
        let mut near = project.tests_near(files, &context.changed());
        near.truncate(1);
        builder.compile_revision(&build, at, &near)?;
    }
    Ok(Derived {
        build,
        _folder: folder,
    })
}

/// Whether the project's own scripts make these files anew, which spares a copy of its packages.
fn generates_again(generated: &[String], builder: &Builder, build: &Build) -> Result<bool> {
    if generated.is_empty() {
        return Ok(true);
    }
    let has_run = builder.0.manager.generate(&mut builder.shell(build)?)?;
    let tree = build.tree()?;
    let is_made = |path: &String| tree.may_have_written(path) && tree.open_file(path).is_ok();
    Ok(has_run && generated.iter().all(is_made))
}
