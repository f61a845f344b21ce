//! What the command line hands to the rest: the operator's settings, folders and tools.

use crate::extension::{self, Backing};
use crate::gate::Approver;
use crate::guest::Guests;
use crate::jail::Tools;
use crate::settings::Settings;
use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub struct Setup {
    pub settings: Settings,
    pub tools: Tools,
    /// Holds only what can be made again.
    pub cache: PathBuf,
    pub state: PathBuf,
    pub guests: Guests,
    /// By function id.
    pub extensions: BTreeMap<String, Backing>,
    /// The variables that their settings name.
    pub extension_env: BTreeMap<String, String>,
    /// Set by SIGINT and SIGTERM.
    pub interrupted: Arc<AtomicBool>,
    /// Who answers at a gate. Without one, `ask` denies.
    pub approver: Option<Box<dyn Approver>>,
}

impl Setup {
    pub fn new(settings: Settings, tools: Tools, cache: PathBuf, state: PathBuf) -> Result<Self> {
        // They hold the code of private repositories.
        for folder in [&cache, &state] {
            let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.with_context(|| format!("cannot make {}", folder.display()))?;
        }
        let (interface, extensions) = extension::load(&settings)?;
        let guests = Guests::new(interface, settings.limits, &tools, &cache)?;
        Ok(Self {
            settings,
            tools,
            cache,
            state,
            guests,
            extensions,
            extension_env: BTreeMap::new(),
            interrupted: Arc::default(),
            approver: None,
        })
    }
}
