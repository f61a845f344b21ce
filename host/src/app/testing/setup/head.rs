//! The head, built from the base. The pull request's code ran in it, so it lasts for one review.

use super::base::Base;
use super::build::{Build, Builder, INSTALLED};
use super::download::{Download, Toolset};
use crate::app::testing::worktree::{Manifest, Scratch};
use crate::domain::change::pull_request::Revision;
use crate::util::files;
use anyhow::Result;
use std::sync::Arc;

pub struct Head {
    pub build: Build,
    _folder: Scratch,
}

pub fn build(builder: &Builder, base: &Base, download: &Arc<Download>) -> Result<Head> {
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
    let (_slot, _) = context.host.take_slot(context.should_stop)?;

    let changed = context.changed();
    let former_paths = context
        .pr
        .files
        .iter()
        .map(|file| file.path_at(Revision::Base));
    let mut build = Build::new(&folder.path, download);
    let mut held = Manifest::new();
    if !builder.must_start_afresh(changed.iter().copied().chain(former_paths)) {
        build = Build {
            download: download.clone(),
            ..builder.start_from(&base.build, &folder.path)?
        };
        held = base.record.files.clone();
        // The head runs on files that its own code made.
        builder.undo(&build, &base.record.generated, &mut held)?;
    }
    let files = context.files(Revision::Head);
    let must_install = download.key != base.build.download.key
        || !base.record.generated.is_empty()
        || manager.installs_own_code(&download.manifests, files)
        || changed.iter().any(|file| manager.outdates_install(file));
    build.installed = if must_install {
        folder.path.join(INSTALLED)
    } else {
        base.build.installed.clone()
    };
    builder.check_out(&build, &held, Revision::Head)?;
    if must_install {
        context.observer.phase(&format!(
            "installing the packages of {} at the head",
            project.target()
        ));
        for warning in builder.install(&build, Revision::Head)? {
            context.observer.warn(&warning);
        }
    }
    if project.is_the_operators() {
        build.whole = Some(builder.compile_revision(&build, Revision::Head, &[])?);
    } else if project.runner.compiles() {
        // It only saves time. Each run builds again, and reports what fails.
        let mut near = project.tests_near(files, &changed);
        near.truncate(1);
        builder.compile_revision(&build, Revision::Head, &near)?;
    }
    Ok(Head {
        build,
        _folder: folder,
    })
}
