//! A forge made of a [`DraftApi`](super::api::DraftApi).

use std::path::PathBuf;

pub(crate) struct DraftForge<Api> {
    pub api: Api,
    /// The state folder, which holds the journal and the index of runs.
    pub state: PathBuf,
}
