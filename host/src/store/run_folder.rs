//! A run's folder, and its log of events.

use super::log::Log;
use super::{files, record};
use crate::error::refusal;
use crate::events::{Event, Observer};
use crate::guest::{Guests, WitFile};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
pub const RECORD: &str = "record";
const EVENTS: &str = "events.ndjson";
const STAMP: &str = "record/run.json";
/// Where a run goes when a newer one takes its folder.
const EARLIER: &str = "earlier";

/// Marks a folder as a run's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stamp {
    format: u32,
    pub run: String,
    /// With `extensions`, all that a replay needs of the settings.
    pub fuel: NonZeroU64,
    pub extensions: Vec<WitFile>,
}

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    pub path: PathBuf,
}

impl RunFolder {
    /// Sorts by time.
    pub fn new_id() -> String {
        format!("{}-{:06x}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"), fastrand::u32(..1 << 24))
    }

    pub fn open(path: &Path) -> Result<Self> {
        let stamp: Stamp = files::read_json(&path.join(STAMP), FORMAT)?;
        anyhow::ensure!(
            stamp.run.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "{STAMP} holds a bad run id"
        );
        Ok(Self { id: stamp.run, path: std::path::absolute(path)? })
    }

    pub fn stamp(&self) -> Result<Stamp> {
        files::read_json(&self.path.join(STAMP), FORMAT)
    }

    /// Each pass's record, by name.
    pub fn passes(&self) -> Result<Vec<(String, record::Reader)>> {
        let mut passes = Vec::new();
        for entry in
            cap_std::fs::Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())?.read_dir(RECORD)?
        {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                let name = entry.file_name().display().to_string();
                let record = record::Reader::open(entry.open_dir()?)
                    .with_context(|| format!("in the record of pass {name}"))?;
                passes.push((name, record));
            }
        }
        passes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(passes)
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(STAMP).exists()
    }

    pub fn create(id: String, path: &Path, guests: &Guests) -> Result<Self> {
        let is_ours = |entry: fs::DirEntry| [EARLIER, RECORD].iter().any(|name| entry.file_name() == *name);
        if fs::read_dir(path).is_ok_and(|entries| !entries.flatten().all(is_ours)) {
            return Err(refusal(
                format!("{} holds other files", path.display()),
                "give --out a new folder, or an earlier run's",
            ));
        }
        files::write_json(
            &path.join(STAMP),
            &Stamp {
                format: FORMAT,
                run: id.clone(),
                fuel: guests.limits.fuel,
                extensions: guests.interface.files.clone(),
            },
        )?;
        Ok(Self { id, path: std::path::absolute(path)? })
    }

    /// Makes room for a newer run, and loses nothing.
    pub fn move_aside(self) -> Result<Self> {
        let aside = self.path.join(EARLIER).join(&self.id);
        files::make_folder(&aside)?;
        let mut names: Vec<_> = fs::read_dir(&self.path)?.flatten().map(|entry| entry.file_name()).collect();
        // The stamp goes last, so that a move which is cut short is taken up again.
        names.sort_by_key(|name| name == RECORD);
        for name in names.into_iter().filter(|name| name != EARLIER) {
            fs::rename(self.path.join(&name), aside.join(&name))?;
        }
        Ok(Self { path: aside, ..self })
    }

    pub fn pass(&self, name: &str) -> PathBuf {
        self.path.join(RECORD).join(name)
    }

    pub fn events(&self) -> Result<Vec<LoggedEvent>> {
        super::log::read(&self.path.join(EVENTS))
    }

    pub fn event_log<'a>(&self, also: &'a dyn Observer) -> Result<EventLog<'a>> {
        Ok(EventLog { log: Log::open(&self.path.join(EVENTS))?, also })
    }
}

#[derive(Serialize, Deserialize)]
pub struct LoggedEvent {
    pub format: u32,
    pub at: jiff::Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

pub struct EventLog<'a> {
    log: Log,
    also: &'a dyn Observer,
}

impl Observer for EventLog<'_> {
    fn notice(&self, event: Event) {
        let logged = LoggedEvent { format: FORMAT, at: jiff::Timestamp::now(), event };
        // A full disk shows soon enough, at the record's next write.
        let _ = self.log.add(&logged);
        self.also.notice(logged.event);
    }
}
