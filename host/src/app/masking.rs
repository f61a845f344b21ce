//! Masks the secrets in uncommitted text. It runs before anything reads the work, so no model, test or stored file sees a value.
//!
//! A value that is committed anywhere is left as it is. Programs can read it there, and the project's tests may rest on it.

use crate::adapters::git::{Blobs, MAX_TEXT_BYTES, ObjectId, Subject, Tree};
use crate::adapters::secrets::SecretScanner;
use crate::domain::change::content;
use crate::domain::change::path::FileMode;
use crate::domain::policy::secrets;
use crate::domain::policy::secrets::masks::{self, MaskedLine};
use crate::domain::policy::secrets::values::{self, FoundSecret};
use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::Result;
use std::collections::{BTreeMap, HashSet};

/// A larger committed file is not searched, so a value that only it holds is masked.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;
const WHOLE_FILE_RULE: &str = "secret-file";

/// The files that no commit holds.
#[derive(Default)]
struct Uncommitted {
    texts: BTreeMap<String, Vec<u8>>,
    /// Binary files such as a key store, in which no value can be picked out.
    secret_files: Vec<String>,
}

/// `last` is the tree of the last commit.
pub fn mask_secrets(subject: Subject, last: &Tree) -> Result<(Subject, Vec<MaskedLine>)> {
    let snapshot = &subject.snapshot;
    let committed_files = last
        .iter()
        .chain(snapshot.base.iter())
        .filter(|(_, entry)| entry.mode != FileMode::Submodule);
    let committed: HashSet<_> = committed_files.map(|(_, entry)| entry.id).collect();
    let uncommitted = read_uncommitted(&snapshot.head, &committed, &*snapshot.blobs)?;
    let mut found = secrets_in(&uncommitted.texts)?;
    drop_committed(&mut found, &committed, &*snapshot.blobs)?;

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
    for (path, text) in uncommitted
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
    for path in uncommitted.secret_files {
        masked_lines.push(MaskedLine {
            path: path.clone(),
            line: 1,
            rule: WHOLE_FILE_RULE.into(),
        });
        contents.insert(path, masks::mask_for("", 0).into_bytes());
    }
    if contents.is_empty() {
        return Ok((subject, masked_lines));
    }
    Ok((subject.with_contents(contents)?, masked_lines))
}

fn read_uncommitted(
    head: &Tree,
    committed: &HashSet<ObjectId>,
    blobs: &dyn Blobs,
) -> Result<Uncommitted> {
    let mut uncommitted = Uncommitted::default();
    for (path, entry) in head.iter() {
        if committed.contains(&entry.id) || entry.mode == FileMode::Submodule {
            continue;
        }
        let bytes = blobs.read_up_to(entry.id, MAX_TEXT_BYTES)?;
        match bytes.and_then(|bytes| content::as_text(path, bytes)) {
            Some(text) => _ = uncommitted.texts.insert(path.into(), text),
            None if secrets::is_named_as_secret(path) => uncommitted.secret_files.push(path.into()),
            None => {}
        }
    }
    Ok(uncommitted)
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

fn drop_committed(
    found: &mut Vec<FoundSecret>,
    committed: &HashSet<ObjectId>,
    blobs: &dyn Blobs,
) -> Result<()> {
    let searcher = AhoCorasick::new(found.iter().map(|secret| &secret.value))?;
    let mut committed_values = HashSet::new();
    for id in committed {
        if committed_values.len() == found.len() {
            break;
        }
        // A partial clone may lack the file.
        if let Ok(Some(bytes)) = blobs.read_up_to(*id, MAX_SEARCHED_BYTES) {
            let hits = searcher.find_overlapping_iter(&bytes);
            committed_values.extend(hits.map(|hit| found[hit.pattern()].value.clone()));
        }
    }
    found.retain(|secret| !committed_values.contains(&secret.value));
    Ok(())
}
