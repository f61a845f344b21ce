//! Questions that wait in the state folder for `host approvals`.

use crate::domain::change::pull_request::wit_name;
use crate::domain::policy::approver::Approver;
use crate::domain::policy::gate::Decision;
use crate::domain::policy::question::Question;
use crate::util::error::refusal;
use crate::util::{files, wait};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct PendingApproval {
    format: u32,
    pub id: String,
    pub asked_at: jiff::Timestamp,
    #[serde(flatten)]
    pub question: Question,
}

pub(crate) struct ApprovalQueue {
    folder: PathBuf,
}

pub(crate) struct QueueApprover {
    pub queue: ApprovalQueue,
    pub wait: Duration,
    /// Is told each question's id.
    pub announce: fn(&str),
}

impl ApprovalQueue {
    pub(crate) fn in_state(state: &Path) -> Self {
        Self {
            folder: state.join("approvals"),
        }
    }

    /// The oldest first. A question whose run is gone is not among them.
    pub(crate) fn list(&self) -> Result<Vec<PendingApproval>> {
        let mut waiting: Vec<PendingApproval> = Vec::new();
        for folder in fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            if files::is_locked(&folder.join("lock")) && answer_in(&folder).is_none() {
                waiting.extend(files::read_json(&folder.join("question.json"), FORMAT).ok());
            }
        }
        waiting.sort_by_key(|waiting| waiting.asked_at);
        Ok(waiting)
    }

    pub(crate) fn answer(&self, id: &str, decision: Decision) -> Result<PendingApproval> {
        let found = self
            .list()?
            .into_iter()
            .find(|waiting| waiting.id == id.trim());
        found
            .filter(|waiting| settle(&self.folder.join(&waiting.id), decision))
            .ok_or_else(|| {
                refusal(
                    format!("no request {id:?} is waiting"),
                    "`host approvals list` shows those that are",
                )
            })
    }
}

/// A link is made whole and only once, so the first answer stands, be it the time-out's.
fn settle(folder: &Path, decision: Decision) -> bool {
    std::os::unix::fs::symlink(wit_name(decision), folder.join("answer")).is_ok()
}

fn answer_in(folder: &Path) -> Option<Decision> {
    serde_json::from_value(fs::read_link(folder.join("answer")).ok()?.to_str()?.into()).ok()
}

impl Approver for QueueApprover {
    fn ask(&self, question: &Question, should_stop: &dyn Fn() -> bool) -> Result<Decision> {
        let folder = tempfile::Builder::new()
            .prefix("a")
            .rand_bytes(8)
            .tempdir_in(files::make_folder(&self.queue.folder)?)?;
        let id = folder
            .path()
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        let _alive = files::lock(&folder.path().join("lock"))?;
        let waiting = PendingApproval {
            format: FORMAT,
            id,
            asked_at: jiff::Timestamp::now(),
            question: question.clone(),
        };
        files::write_json(&folder.path().join("question.json"), &waiting)?;
        (self.announce)(&waiting.id);
        let started = Instant::now();
        while !should_stop() {
            if started.elapsed() >= self.wait {
                settle(folder.path(), Decision::TimedOut);
                return Ok(answer_in(folder.path()).unwrap_or(Decision::TimedOut));
            }
            if let Some(decision) = answer_in(folder.path()) {
                return Ok(decision);
            }
            std::thread::sleep(wait::POLL);
        }
        Ok(Decision::Interrupted)
    }
}
