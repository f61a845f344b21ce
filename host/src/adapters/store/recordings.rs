//! The recordings that `host record` made on this machine, each with the repository that it is of.
//!
//! A recording cannot vouch for its own name, so this is kept outside it.

use crate::domain::policy::identity::Identity;
use crate::util::files;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct OwnRecording {
    format: u32,
    identity: Identity,
}

fn file_of(state: &Path, digest: &str) -> PathBuf {
    state.join("recordings").join(format!("{digest}.json"))
}

/// `digest` is that of the recording's content.
pub(crate) fn remember(state: &Path, digest: &str, identity: Identity) -> Result<()> {
    files::write_json(
        &file_of(state, digest),
        &OwnRecording {
            format: FORMAT,
            identity,
        },
    )
}

pub(crate) fn identity_of(state: &Path, digest: &str) -> Option<Identity> {
    let own: OwnRecording = files::read_json(&file_of(state, digest), FORMAT).ok()?;
    Some(own.identity)
}
