//! Splits the diff by whole files into parts that each fit one first message.

use crate::adapters::git::Subject;
use crate::config::Limits;
use crate::domain::pull_request::{ChangedFile, FileKind, Revision};
use crate::util::text;
use std::collections::HashMap;

#[rustfmt::skip]
const LOCK_FILES: [&str; 6] = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "packages.lock.json", "Package.resolved"];
const GENERATED_ENDS: [&str; 7] = [".min.js", ".min.css", ".js.map", ".pb.go", "_pb2.py", ".pb.cc", ".pb.h"];
/// A pull request can call any new file generated, so one that is this small is shown all the same.
const SHOWN_ANYWAY_BYTES: usize = 20_000;
const HEADING_BYTES: usize = 60;

pub struct Shards<'a> {
    /// Never empty.
    pub parts: Vec<Vec<&'a ChangedFile>>,
    /// Why a file may end unreviewed, where that is known beforehand.
    pub skip_reasons: HashMap<&'a str, &'static str>,
}

pub fn size_of(file: &ChangedFile) -> usize {
    file.patch.len() + file.path.len() + HEADING_BYTES
}

pub fn split<'a>(subject: &'a Subject, limits: &Limits) -> Shards<'a> {
    let (mut shards, mut used) = (Shards { parts: vec![vec![]], skip_reasons: HashMap::new() }, 0);
    let room = limits.shard_characters.min(limits.prompt_characters);
    for file in &subject.pr.files {
        let (size, name) = (size_of(file), file.path.rsplit('/').next().unwrap_or_default());
        let was_generated = says_generated(subject, file, Revision::Base);
        let is_generated = was_generated
            || GENERATED_ENDS.iter().any(|end| name.ends_with(end))
            || says_generated(subject, file, Revision::Head);
        let needs_new_part = used > 0 && used + size > room;
        let left_out = if file.kind == FileKind::Binary {
            Some("binary")
        } else if name.ends_with(".lock") || LOCK_FILES.contains(&name) {
            Some("lock file")
        } else if was_generated || (is_generated && size > SHOWN_ANYWAY_BYTES) {
            Some("generated")
        } else if size > limits.prompt_characters {
            Some("budget: its diff is over `prompt-characters`")
        } else if needs_new_part && shards.parts.len() == limits.shards.get() as usize {
            Some("budget: the diff is over `shards`")
        } else {
            None
        };
        if let Some(reason) = left_out {
            shards.skip_reasons.insert(&file.path, reason);
            continue;
        }
        if is_generated {
            shards.skip_reasons.insert(&file.path, "generated");
        }
        if needs_new_part {
            shards.parts.push(vec![]);
            used = 0;
        }
        used += size;
        shards.parts.last_mut().expect("there is always a part").push(file);
    }
    shards
}

fn says_generated(subject: &Subject, file: &ChangedFile, at: Revision) -> bool {
    let is_there = subject.snapshot.tree(at).is_ok_and(|tree| tree.get(file.path_at(at)).is_some());
    if !is_there {
        return false;
    }
    let Ok(Ok(content)) = subject.snapshot.read(file.path_at(at), at) else { return false };
    let start = text::start_of(&content, 400).to_lowercase();
    start.contains("@generated") || (start.contains("generated") && start.contains("do not edit"))
}
