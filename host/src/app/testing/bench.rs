//! One turn at the machine's jails, for one project. It hands out workspaces.

use super::context::Context;
use super::setup::{Build, Builder, ProjectSetup};
use super::workspace::Workspace;
use super::worktree::Scratch;
use crate::adapters::ecosystems::Permit;
use crate::adapters::git::Edits;
use crate::domain::change::pull_request::Revision;
use crate::util::slots::Slot;
use anyhow::Result;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) struct Bench<'a> {
    builder: Builder<'a>,
    setup: &'a ProjectSetup,
    /// None for a bench that is only for the base.
    head: Option<&'a Build>,
    folder: PathBuf,
    workspaces: AtomicU32,
    _slot: Slot,
}

impl<'a> Bench<'a> {
    /// Sets the project up as far as `at`, and waits for a turn. One for the head also serves the base.
    pub(crate) fn take(
        setup: &'a ProjectSetup,
        context: &'a Context<'a>,
        at: Revision,
        permit: Permit,
    ) -> Result<Self> {
        setup.try_base(context)?;
        let head = (at != Revision::Base)
            .then(|| setup.head_build(context, permit))
            .transpose()?;
        let (slot, folder) = context.host.take_slot(context.should_stop)?;
        Ok(Self {
            builder: setup.builder(context)?,
            setup,
            head,
            folder,
            workspaces: 0.into(),
            _slot: slot,
        })
    }

    pub(crate) fn workspace(&self, at: Revision, edits: Edits) -> Result<Workspace<'a>> {
        let revision = match self.head {
            Some(head) if at != Revision::Base => head,
            _ => self.setup.base_build(self.builder.0.context)?,
        };
        Workspace::open(self.builder, revision, at, edits, self.new_folder())
    }

    pub(crate) fn fork(&self, workspace: &Workspace<'a>) -> Result<Workspace<'a>> {
        workspace.fork(self.new_folder())
    }

    fn new_folder(&self) -> Scratch {
        let number = self.workspaces.fetch_add(1, Ordering::Relaxed);
        Scratch::new(
            self.builder.0.context.host.tools,
            self.folder.join(number.to_string()),
        )
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.folder);
    }
}
