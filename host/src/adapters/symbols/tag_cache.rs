//! Tags by blob id, in memory and on disk, so that the next pull request pays only for what changed.

use super::languages::Language;
use super::tags::{self, Tag};
use crate::adapters::git::ObjectId;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

/// Raise it when the same file would give other tags.
const FORMAT: u32 = 3;

type Tags = Option<Arc<Vec<Tag>>>;

pub struct TagCache {
    folder: PathBuf,
    known: Mutex<HashMap<(ObjectId, Language), Tags>>,
}

impl TagCache {
    pub fn new(cache: &Path) -> Self {
        Self {
            folder: cache.join("symbols").join(format!("{FORMAT}-{}", env!("CARGO_PKG_VERSION"))),
            known: Mutex::default(),
        }
    }

    /// None where the file is too large or too slow to parse.
    pub fn tags(&self, id: ObjectId, language: Language, text: &[u8]) -> Tags {
        if let Some(known) = self.known.lock().unwrap().get(&(id, language)) {
            return known.clone();
        }
        let path = self.folder.join(format!("{id}-{language:?}.json"));
        // A file that is half written does not parse, and so is made again.
        let stored = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let tags = stored.or_else(|| {
            if !tags::is_parsable(text) {
                return None;
            }
            let tags = tags::parse(language, text)?;
            let _ =
                fs::create_dir_all(&self.folder).and_then(|()| fs::write(&path, serde_json::to_vec(&tags)?));
            Some(tags)
        });
        self.known.lock().unwrap().entry((id, language)).or_insert(tags.map(Arc::new)).clone()
    }
}
