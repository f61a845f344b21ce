//! `[sitl.NAME]`: how the operator builds and tests a repository.

use crate::domain::gate::Policy;
use crate::domain::path::clean_path;
use crate::util::error::refusal;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harness {
    #[default]
    Command,
    Ardupilot,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", default, deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    pub harness: Harness,
    pub targets: Vec<String>,
    pub build: Vec<String>,
    pub test: Vec<String>,
    /// Prints the names of the tests.
    pub list: Vec<String>,
    /// Files in the work tree whose ends join the log.
    pub logs: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub read_only: Vec<PathBuf>,
    pub test_paths: Vec<String>,
    timeout_seconds: Option<NonZeroU32>,
    build_timeout_seconds: Option<NonZeroU32>,
    pub memory_megabytes: u32,
    pub processes: u32,
    pub disk_megabytes: u32,
    pub log_megabytes: u32,
    pub max_runs: usize,
    pub gate: Policy,
    pub fork_gate: Policy,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: String::new(),
            harness: Harness::Command,
            targets: vec![],
            build: vec![],
            test: vec![],
            list: vec![],
            logs: vec![],
            env: BTreeMap::new(),
            read_only: vec![],
            test_paths: vec![],
            timeout_seconds: None,
            build_timeout_seconds: None,
            memory_megabytes: 8192,
            processes: 1024,
            disk_megabytes: 20_480,
            log_megabytes: 64,
            max_runs: 30,
            gate: Policy::Allow,
            fork_gate: Policy::Ask,
        }
    }
}

impl Profile {
    pub fn test_timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.map_or(1200, NonZeroU32::get).into())
    }

    pub fn build_timeout(&self) -> Duration {
        // A cold build of ArduPilot takes longer than any sensible limit on its tests.
        let shared = if self.harness == Harness::Command { self.timeout_seconds } else { None };
        Duration::from_secs(self.build_timeout_seconds.or(shared).map_or(3600, NonZeroU32::get).into())
    }

    /// The gate for a pull request, and the key that sets it. A fork never has the easier one.
    pub fn gate_for(&self, from_fork: bool) -> (Policy, &'static str) {
        if from_fork && self.fork_gate >= self.gate {
            (self.fork_gate, "fork-gate")
        } else {
            (self.gate, "gate")
        }
    }

    pub(super) fn validate(&mut self, name: &str, folder: &Path) -> Result<()> {
        self.name = name.into();
        let wrong = |problem: &str| Err(refusal(format!("[sitl.{name}] {problem}"), "see docs/sitl.md"));
        if self.build.is_empty() {
            return wrong("has no `build` command");
        }
        match self.harness {
            Harness::Command if !self.test.is_empty() && !self.test.concat().contains("{test}") => {
                return wrong("has a `test` command without {test}, so any name would pass");
            }
            Harness::Ardupilot => (self.test, self.list) = (vec![], vec![]),
            _ => {}
        }
        for path in self.test_paths.iter_mut().chain(&mut self.logs) {
            match clean_path(path) {
                Ok(clean) if !path.contains('*') => *path = clean,
                _ => {
                    return wrong(&format!(
                        "names {path:?}; give a file or folder from the repository's root, with no `*`"
                    ));
                }
            }
        }
        self.read_only.iter_mut().for_each(|path| *path = folder.join(&*path));
        Ok(())
    }
}
