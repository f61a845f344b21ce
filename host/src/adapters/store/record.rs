//! A pass's record, written as it happens. Replay, resume and the report all read it.

use crate::adapters::llm::Message;
use crate::adapters::wasm::{Program, ProgramOutcome};
use crate::domain::findings::draft::Draft;
use crate::util::json_lines::{self, JsonLines};
use crate::util::{files, text};
use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

/// Format 2 added `Restart`, `TooLong`, `Finished`, and the answers that passes share.
pub(crate) const FORMAT: u32 = 2;
const LOG: &str = "log.ndjson";
/// A longer answer gets a file of its own, so that a repeated one is stored once.
const MAX_INLINE_BYTES: usize = 4096;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "entry", rename_all = "snake_case")]
pub enum RecordEntry {
    /// Begins a conversation. A pass that falls back to another model begins again.
    Start {
        format: u32,
        model: String,
        system: String,
    },
    Message {
        message: Message,
    },
    Program {
        number: u32,
        seed: u64,
    },
    Call {
        function: String,
        arguments: Value,
        answer: RecordedAnswer,
    },
    /// The draft as the host corrected it.
    Saved {
        draft: Draft,
    },
    /// The conversation failed in a way that going on with it cannot mend.
    Abandoned {
        reason: String,
    },
    /// The conversation outgrew the model's context. The next message opens a fresh one, for the same task.
    Restart,
    /// Not even a fresh conversation fits. The saved draft stands; without one, smaller passes do the work.
    TooLong,
    /// The last program saved a final draft, so no closing turn follows.
    Finished,
    /// `told` is what the model got back.
    Ran {
        compiled: bool,
        ran: ProgramOutcome,
        told: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecordedAnswer {
    Value(Value),
    /// The name of a file in the pass's answers/, as format 1 kept it.
    File(String),
    /// The name of a file beside the passes' folders, which any of them may refer to.
    Shared(String),
    /// An object by its fields. Each pass gets another pull request, but with the same files.
    Fields(Vec<(String, RecordedAnswer)>),
}

pub(crate) struct RecordWriter {
    folder: PathBuf,
    log: JsonLines,
}

impl RecordWriter {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            log: JsonLines::open(&folder.join(LOG))?,
            folder: folder.into(),
        })
    }

    pub(crate) fn add(&mut self, entry: &RecordEntry) -> Result<()> {
        let is_paid_for = matches!(
            entry,
            RecordEntry::Message {
                message: Message::Assistant(_)
            }
        );
        if is_paid_for {
            self.log.add_durably(entry)
        } else {
            self.log.add(entry)
        }
    }

    pub(crate) fn add_call(
        &mut self,
        function: String,
        arguments: &Value,
        answer: &Value,
    ) -> Result<()> {
        let answer = self.keep_answer(answer)?;
        self.add(&RecordEntry::Call {
            function,
            arguments: arguments.clone(),
            answer,
        })
    }

    fn keep_answer(&self, answer: &Value) -> Result<RecordedAnswer> {
        if let Some(fields) = answer.as_object()
            && fields.contains_key("files")
        {
            let kept = fields
                .iter()
                .map(|(name, value)| Ok((name.clone(), self.keep_value(value)?)));
            return Ok(RecordedAnswer::Fields(kept.collect::<Result<_>>()?));
        }
        self.keep_value(answer)
    }

    fn keep_value(&self, value: &Value) -> Result<RecordedAnswer> {
        let bytes = serde_json::to_vec(value)?;
        if bytes.len() <= MAX_INLINE_BYTES {
            return Ok(RecordedAnswer::Value(value.clone()));
        }
        let name = format!("answer-{}.json", &text::digest([&bytes])[..32]);
        let path = self.folder.with_file_name(&name);
        if !fs::read(&path).is_ok_and(|kept| kept == bytes) {
            files::write(&path, bytes)?;
        }
        Ok(RecordedAnswer::Shared(name))
    }

    pub(crate) fn keep_source(&self, number: u32, source: &str) -> Result<()> {
        self.keep(&format!("{number:03}.rs"), source.as_bytes())
    }

    pub(crate) fn keep_component(&self, number: u32, component: &[u8]) -> Result<()> {
        self.keep(&format!("{number:03}.wasm"), component)
    }

    fn keep(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.folder.join(name);

        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A record may come from someone else, so no name in it leads out of its folder.
pub struct RecordReader {
    /// The folder that holds every pass's.
    all_passes: Dir,
    pass: PathBuf,
    pub entries: Vec<RecordEntry>,
}

/// `compiled` and `ran` are absent where the host died first.
pub struct RecordedProgram<'a> {
    pub number: u32,
    pub seed: u64,
    /// From its start to the next program's.
    pub entries: &'a [RecordEntry],
    pub compiled: Option<bool>,
    pub ran: Option<&'a ProgramOutcome>,
}

impl RecordReader {
    pub fn open(all_passes: Dir, pass: &OsStr) -> Result<Self> {
        let mut reader = Self {
            all_passes,
            pass: pass.into(),
            entries: vec![],
        };
        reader.entries =
            json_lines::parse(&reader.read(LOG)?).with_context(|| format!("in {LOG}"))?;
        for (index, entry) in reader.entries.iter().enumerate() {
            match entry {
                RecordEntry::Start { format, .. } => files::check_format((*format).into(), FORMAT)?,
                _ => ensure!(index > 0, "{LOG} states no format"),
            }
        }
        Ok(reader)
    }

    /// The entries of the pass whose record is in `folder`.
    pub fn entries_in(folder: &Path) -> Result<Vec<RecordEntry>> {
        let read = || -> Result<_> {
            let (all_passes, pass) = folder
                .parent()
                .zip(folder.file_name())
                .context("it is no pass's folder")?;
            Ok(Self::open(
                Dir::open_ambient_dir(all_passes, cap_std::ambient_authority())?,
                pass,
            )?
            .entries)
        };
        read().with_context(|| format!("cannot read {}", folder.display()))
    }

    pub fn programs(&self) -> impl Iterator<Item = RecordedProgram<'_>> {
        self.entries
            .chunk_by(|_, next| !matches!(next, RecordEntry::Program { .. }))
            .filter_map(|entries| {
                let &RecordEntry::Program { number, seed } = entries.first()? else {
                    return None;
                };
                let (compiled, ran) = entries
                    .iter()
                    .find_map(|entry| match entry {
                        RecordEntry::Ran { compiled, ran, .. } => Some((*compiled, ran)),
                        _ => None,
                    })
                    .unzip();
                Some(RecordedProgram {
                    number,
                    seed,
                    entries,
                    compiled,
                    ran,
                })
            })
    }

    pub fn source(&self, number: u32) -> Result<Program> {
        Ok(Program::Source(String::from_utf8(
            self.read(&format!("{number:03}.rs"))?,
        )?))
    }

    pub fn answer(&self, answer: &RecordedAnswer) -> Result<Value> {
        match answer {
            RecordedAnswer::Value(value) => Ok(value.clone()),
            RecordedAnswer::File(name) => Ok(serde_json::from_slice(
                &self.read(&format!("answers/{name}"))?,
            )?),
            RecordedAnswer::Shared(name) => {
                let read = || -> Result<_> {
                    Ok(serde_json::from_slice(&self.read_beside(Path::new(name))?)?)
                };
                read().with_context(|| format!("cannot read {name}"))
            }
            RecordedAnswer::Fields(fields) => fields
                .iter()
                .map(|(name, value)| Ok((name.clone(), self.answer(value)?)))
                .collect(),
        }
    }

    pub fn component(&self, number: u32) -> Result<Program> {
        self.read(&format!("{number:03}.wasm"))
            .map(Program::Component)
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        self.read_beside(&self.pass.join(name))
            .with_context(|| format!("cannot read {name}"))
    }

    fn read_beside(&self, path: &Path) -> Result<Vec<u8>> {
        text::read_limited(files::open_within(&self.all_passes, path)?, MAX_FILE_BYTES)
    }
}
