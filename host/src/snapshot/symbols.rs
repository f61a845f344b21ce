//! Where a name is defined and used.

use super::{MAX_TEXT_BYTES, Subject, is_binary};
use crate::pr::Revision;
use anyhow::Result;
use serde_json::{Value, json};

const MAX_HITS: usize = 50;

/// A whole-word search, whose hits are all marked `text`.
pub fn find(subject: &Subject, identifier: &str, at: Revision) -> Result<Result<Value, String>> {
    let tree = match subject.snapshot.tree(at) {
        Ok(tree) => tree,
        Err(reason) => return Ok(Err(reason)),
    };
    let word = regex::Regex::new(&format!(r"\b{}\b", regex::escape(crate::text::start_of(identifier, 200))))?;
    let (mut hits, mut total) = (Vec::new(), 0);
    for (path, entry) in tree.iter().filter(|(_, entry)| entry.mode.is_file()) {
        let bytes =
            subject.snapshot.blobs.read_up_to(entry.id, MAX_TEXT_BYTES)?.filter(|bytes| !is_binary(bytes));
        for (text, line) in String::from_utf8_lossy(&bytes.unwrap_or_default())
            .lines()
            .zip(1..)
            .filter(|(text, _)| word.is_match(text))
        {
            total += 1;
            if hits.len() < MAX_HITS {
                let source = crate::text::shorten(text, 200);
                hits.push(json!({"path": path, "line": line, "last-line": line, "qualified-name": identifier, "kind": "text", "source": source}));
            }
        }
    }
    Ok(Ok(json!({"definitions": hits, "total-definitions": total, "uses": [], "total-uses": 0})))
}
