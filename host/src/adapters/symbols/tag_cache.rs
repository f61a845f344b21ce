//! Tags by blob id, in memory and on disk, so that the next pull request pays only for what changed.

use super::definition::Tag;
use super::jailed_parser::JailedParser;
use super::languages::Language;
use crate::adapters::git::ObjectId;
use crate::util::cache_file;
use anyhow::Result;
use std::collections::HashMap;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Raise it when the same file would give other tags.
const FORMAT: u32 = 6;

type Tags = Option<Arc<Vec<Tag>>>;

pub(crate) struct TagCache {
    pub parser: JailedParser,
    folder: PathBuf,
    known: Mutex<HashMap<(ObjectId, Language), Tags>>,
}

impl TagCache {
    pub(crate) fn new(cache: &Path) -> Self {
        Self {
            parser: JailedParser::default(),
            folder: cache
                .join("symbols")
                .join(format!("{FORMAT}-{}", env!("CARGO_PKG_VERSION"))),
            known: Mutex::default(),
        }
    }

    /// None where the file is too large or too slow to parse.
    pub(crate) fn tags(&self, id: ObjectId, language: Language, text: &[u8]) -> Result<Tags> {
        if let Some(known) = self.known.lock().unwrap().get(&(id, language)) {
            return Ok(known.clone());
        }
        let name = format!("{id}-{language:?}.json");
        let mut tags = cache_file::read(&self.folder, &name)
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        if tags.is_none()
            && let Some(parsed) = self.parser.parse(language, text)?
        {
            // A cache that cannot be written only costs time.
            let _ = cache_file::write(&self.folder, &name, &serde_json::to_vec(&parsed.tags)?);
            tags = Some(parsed.tags);
        }
        Ok(self
            .known
            .lock()
            .unwrap()
            .entry((id, language))
            .or_insert(tags.map(Arc::new))
            .clone())
    }
}
