//! A run's folder, and its log of events.

use super::record::RecordReader;
use crate::adapters::wasm::{GuestRuntime, WitFile};
use crate::domain::findings::outgoing::OutgoingReview;
use crate::domain::run::events::{Event, LoggedEvent, Observer};
use crate::domain::run::run_row::RunRow;
use crate::domain::run::summary::Summary;
use crate::util::error::refusal;
use crate::util::files;
use crate::util::json_lines::{self, JsonLines};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

const FORMAT: u32 = 1;
pub(crate) const RECORD: &str = "record";
/// For uncommitted work: a recording of the files that differ from the base.
pub(crate) const WORK: &str = "work";
pub(crate) const SUMMARY_FILE: &str = "summary.json";
pub(crate) const DRAFT_FILE: &str = "draft.json";
const EVENTS: &str = "events.ndjson";
const MANIFEST: &str = "record/run.json";
/// Where a run goes when a newer one takes its folder.
const EARLIER: &str = "earlier";

/// Marks a folder as a run's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunManifest {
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
        format!(
            "{}-{:06x}",
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            fastrand::u32(..1 << 24)
        )
    }

    pub fn open(path: &Path) -> Result<Self> {
        let manifest: RunManifest = files::read_json(&path.join(MANIFEST), FORMAT)?;
        anyhow::ensure!(
            manifest
                .run
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'),
            "{MANIFEST} holds a bad run id"
        );
        Ok(Self {
            id: manifest.run,
            path: std::path::absolute(path)?,
        })
    }

    /// None where the row's folder is gone, or holds another run now.
    pub fn of_row(row: &RunRow) -> Option<Self> {
        Self::open(&row.folder)
            .ok()
            .filter(|folder| folder.id == row.id)
    }

    pub fn summary(&self) -> Result<Summary> {
        let mut summary: Summary =
            files::read_json(&self.path.join(SUMMARY_FILE), Summary::FORMAT)?;
        for entry in summary.findings.iter_mut().chain(&mut summary.dropped) {
            entry.migrate(&summary.receipts);
        }
        // A summary from before the key `model` has it only in `written_by`.
        if summary.model.is_none()
            && let Some(models) = summary.written_by.strip_prefix("a model (")
        {
            let of_first_pass = summary.passes.first().map(|pass| pass.model.as_str());
            summary.model = of_first_pass
                .or(models.split([',', ')']).next())
                .map(str::to_owned);
        }
        Ok(summary)
    }

    pub fn write_summary(&self, summary: &Summary) -> Result<()> {
        files::write_json(&self.path.join(SUMMARY_FILE), summary)
    }

    pub fn outgoing(&self) -> Result<OutgoingReview> {
        files::read_json(&self.path.join(DRAFT_FILE), OutgoingReview::FORMAT)
    }

    pub fn write_outgoing(&self, review: &OutgoingReview) -> Result<()> {
        files::write_json(&self.path.join(DRAFT_FILE), review)
    }

    /// Copies the record, and the run's own files but for those named in `except`.
    pub fn copy_to(&self, to: &Path, except: &[&str]) -> Result<()> {
        let own_files = WalkDir::new(&self.path)
            .max_depth(1)
            .into_iter()
            .filter_entry(|entry| {
                let is_excepted = except.iter().any(|name| entry.file_name() == *name);
                entry.depth() == 0 || (entry.file_type().is_file() && !is_excepted)
            });
        for entry in own_files.chain(WalkDir::new(self.path.join(RECORD))) {
            let entry = entry?;
            let copy = to.join(entry.path().strip_prefix(&self.path)?);
            // Links are left out, so that none brings in anything else.
            if entry.depth() == 0 || entry.file_type().is_dir() {
                files::make_folder(&copy)?;
            } else if entry.file_type().is_file() {
                fs::copy(entry.path(), copy)?;
            }
        }
        Ok(())
    }

    pub fn manifest(&self) -> Result<RunManifest> {
        let mut manifest: RunManifest = files::read_json(&self.path.join(MANIFEST), FORMAT)?;
        manifest.extensions.iter_mut().for_each(WitFile::migrate);
        Ok(manifest)
    }

    /// Each pass's record, by name.
    pub fn passes(&self) -> Result<Vec<(String, RecordReader)>> {
        let mut passes = Vec::new();
        let all_passes =
            cap_std::fs::Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())?
                .open_dir(RECORD)?;
        for entry in all_passes.entries()? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                let name = entry.file_name().display().to_string();
                let record = RecordReader::open(all_passes.try_clone()?, &entry.file_name())
                    .with_context(|| format!("in the record of pass {name}"))?;
                passes.push((name, record));
            }
        }
        passes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(passes)
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(MANIFEST).exists()
    }

    pub fn create(id: String, path: &Path, runtime: &GuestRuntime) -> Result<Self> {
        let is_ours = |entry: fs::DirEntry| {
            [EARLIER, RECORD]
                .iter()
                .any(|name| entry.file_name() == *name)
        };
        if fs::read_dir(path).is_ok_and(|entries| !entries.flatten().all(is_ours)) {
            return Err(refusal(
                format!("{} holds other files", path.display()),
                "give --out a new folder, or an earlier run's",
            ));
        }
        files::write_json(
            &path.join(MANIFEST),
            &RunManifest {
                format: FORMAT,
                run: id.clone(),
                fuel: runtime.limits.fuel,
                extensions: runtime.interface.files.clone(),
            },
        )?;
        Ok(Self {
            id,
            path: std::path::absolute(path)?,
        })
    }

    /// Makes room for a newer run, and loses nothing.
    pub fn move_aside(self) -> Result<Self> {
        let aside = self.path.join(EARLIER).join(&self.id);
        files::make_folder(&aside)?;
        let mut names: Vec<_> = fs::read_dir(&self.path)?
            .flatten()
            .map(|entry| entry.file_name())
            .collect();
        // The manifest goes last, so that a move which is cut short is taken up again.
        names.sort_by_key(|name| name == RECORD);
        for name in names.into_iter().filter(|name| name != EARLIER) {
            fs::rename(self.path.join(&name), aside.join(&name))?;
        }
        Ok(Self {
            path: aside,
            ..self
        })
    }

    pub fn pass(&self, name: &str) -> PathBuf {
        self.path.join(RECORD).join(name)
    }

    pub fn events(&self) -> Result<Vec<LoggedEvent>> {
        json_lines::read(&self.path.join(EVENTS))
    }

    pub fn event_log<'a>(&self, also: &'a dyn Observer) -> Result<EventLog<'a>> {
        Ok(EventLog {
            log: JsonLines::open(&self.path.join(EVENTS))?,
            also,
        })
    }
}

pub struct EventLog<'a> {
    log: JsonLines,
    also: &'a dyn Observer,
}

impl Observer for EventLog<'_> {
    fn notice(&self, event: Event) {
        let logged = LoggedEvent {
            format: FORMAT,
            at: jiff::Timestamp::now(),
            event,
        };
        // A full disk shows soon enough, at the record's next write.
        let _ = self.log.add(&logged);
        self.also.notice(logged.event);
    }
}
