//! Masks the secrets in local work, committed or not. It runs before anything reads the work, so no model, test or stored file sees a value.
//!
//! A value that the base holds is left as it is. Programs can read it there, and the project's tests may rest on it.

use crate::adapters::git::{Blobs, MAX_TEXT_BYTES, ObjectId, Snapshot, Tree};
use crate::adapters::secrets::SecretScanner;
use crate::domain::change::content;
use crate::domain::change::path::FileMode;
use crate::domain::policy::secrets;
use crate::domain::policy::secrets::masks::{self, MaskedLine};
use crate::domain::policy::secrets::values::{self, FoundSecret};
use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

/// A larger file of the base is not searched, so a value that only it holds is masked.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;
const WHOLE_FILE_RULE: &str = "secret-file";

/// The head's files that the base does not hold.
#[derive(Default)]
struct NewFiles {
    texts: BTreeMap<String, Vec<u8>>,
    /// Binary files such as a key store, in which no value can be picked out.
    secret_files: Vec<String>,
}

pub(crate) struct Masked {
    pub snapshot: Snapshot,
    pub lines: Vec<MaskedLine>,
}

/// None where the head brings no secret.
pub(crate) fn mask_secrets(snapshot: &Snapshot) -> Result<Option<Masked>> {
    let base_files = snapshot
        .base
        .iter()
        .filter(|(_, entry)| entry.mode != FileMode::Submodule);
    let in_base: HashSet<_> = base_files.map(|(_, entry)| entry.id).collect();
    let new_files = read_new_files(&snapshot.head, &in_base, &*snapshot.blobs)?;
    let mut found = secrets_in(&new_files.texts)?;
    drop_those_in_base(&mut found, &in_base, &*snapshot.blobs)?;

    // One value may hold another, and then the longer one must go.
    let values = found.iter().map(|secret| &secret.value);
    let searcher = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostLongest)
        .build(values)?;
    let masks: Vec<_> = found
        .iter()
        .zip(1..)
        .map(|(secret, number)| masks::mask_for(&secret.value, number))
        .collect();
    let mut masked_lines = Vec::new();
    let mut contents = BTreeMap::new();
    for (path, text) in new_files
        .texts
        .into_iter()
        .filter(|(_, text)| searcher.is_match(text))
    {
        for (line, number) in text.split(|byte| *byte == b'\n').zip(1..) {
            if let Some(hit) = searcher.find(line) {
                let rule = found[hit.pattern()].rule.clone();
                masked_lines.push(MaskedLine {
                    path: path.clone(),
                    line: number,
                    rule,
                });
            }
        }
        contents.insert(path, searcher.replace_all_bytes(&text, &masks));
    }
    for path in new_files.secret_files {
        masked_lines.push(MaskedLine {
            path: path.clone(),
            line: 1,
            rule: WHOLE_FILE_RULE.into(),
        });
        contents.insert(path, masks::mask_for("", 0).into_bytes());
    }
    if contents.is_empty() {
        return Ok(None);
    }
    Ok(Some(Masked {
        snapshot: snapshot.with_contents(contents)?,
        lines: masked_lines,
    }))
}

fn read_new_files(head: &Tree, in_base: &HashSet<ObjectId>, blobs: &dyn Blobs) -> Result<NewFiles> {
    let mut new_files = NewFiles::default();
    for (path, entry) in head.iter() {
        if in_base.contains(&entry.id) || entry.mode == FileMode::Submodule {
            continue;
        }
        let bytes = blobs.read_up_to(entry.id, MAX_TEXT_BYTES)?;
        match bytes.and_then(|bytes| content::as_text(path, bytes)) {
            Some(text) => _ = new_files.texts.insert(path.into(), text),
            None if secrets::is_named_as_secret(path) => new_files.secret_files.push(path.into()),
            None => {}
        }
    }
    Ok(new_files)
}

/// Each value once.
fn secrets_in(texts: &BTreeMap<String, Vec<u8>>) -> Result<Vec<FoundSecret>> {
    let contents: Vec<_> = texts.values().map(Vec::as_slice).collect();
    if contents.is_empty() {
        return Ok(vec![]);
    }
    let scanner = SecretScanner::for_texts(&contents)?;
    let mut seen = HashSet::new();
    let mut found: Vec<_> = texts
        .iter()
        .flat_map(|(path, text)| scanner.scan(path, text))
        .collect();
    found.retain(|secret| {
        seen.insert(secret.value.clone()) && !values::is_an_ordinary_word(&secret.value, &contents)
    });
    Ok(found)
}

fn drop_those_in_base(
    found: &mut Vec<FoundSecret>,
    in_base: &HashSet<ObjectId>,
    blobs: &dyn Blobs,
) -> Result<()> {
    let searcher = AhoCorasick::new(found.iter().map(|secret| &secret.value))?;
    let mut values_in_base = HashSet::new();
    for id in in_base {
        if values_in_base.len() == found.len() {
            break;
        }
        // A partial clone may lack the file.
        if let Ok(Some(bytes)) = blobs.read_up_to(*id, MAX_SEARCHED_BYTES) {
            let hits = searcher.find_overlapping_iter(&bytes);
            values_in_base.extend(hits.map(|hit| found[hit.pattern()].value.clone()));
        }
    }
    found.retain(|secret| !values_in_base.contains(&secret.value));
    Ok(())
}
