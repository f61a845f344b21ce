//! What each pass of a review runs with.

use crate::adapters::store::run_folder::RunFolder;
use crate::adapters::wasm::GuestRuntime;
use crate::app::host_api::Backends;
use crate::config::Settings;
use std::path::Path;

/// Runs single passes of one review.
#[derive(Clone, Copy)]
pub(crate) struct PassRunner<'a> {
    pub backends: &'a Backends<'a>,
    pub runtime: &'a GuestRuntime,
    pub settings: &'a Settings,
    /// Holds the slots that limit this machine's requests to models.
    pub state: &'a Path,
    pub folder: &'a RunFolder,
}
