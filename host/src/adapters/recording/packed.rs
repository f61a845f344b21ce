//! A recording made by `host record`: trees.json lists the files, and blobs.bin holds each content once.

use super::json_file::{parse, read};
use crate::adapters::git::{
    Blobs, MAX_BLOB_BYTES, ObjectId, Snapshot, Tree, TreeEntry, blob_id, parse_id,
};
use crate::domain::change::path::FileMode;
use crate::util::error::refusal;
use crate::util::{files, text};
use anyhow::{Context, Result, ensure};
use cap_std::fs::Dir;
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

pub(crate) const INDEX: &str = "trees.json";
const BLOBS: &str = "blobs.bin";
/// How many blobs are in memory at once while saving.
const BATCH: usize = 64;

/// Each file's path, mode and blob id.
type Entries = Vec<(String, FileMode, String)>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Index {
    base: Entries,
    head: Entries,
    /// For a stacked pull request: the trunk's commit, and its files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    trunk: Option<(String, Entries)>,
    /// Id, size and deflated size, in the order of blobs.bin.
    blobs: Vec<(String, u64, u32)>,
}

struct Packed {
    file: File,
    places: HashMap<ObjectId, Place>,
}

struct Place {
    offset: u64,
    size: u64,
    deflated: u32,
}

impl Blobs for Packed {
    fn read_up_to(&self, id: ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        let place = self
            .places
            .get(&id)
            .with_context(|| format!("the recording's {INDEX} lacks blob {id}"))?;
        if place.size > limit {
            return Ok(None);
        }
        let mut deflated = vec![0; place.deflated as usize];
        let mut bytes = Vec::new();
        self.file.read_exact_at(&mut deflated, place.offset)?;
        let inflated = DeflateDecoder::new(&deflated[..])
            .take(place.size)
            .read_to_end(&mut bytes);
        // Caches go by blob id, so a recording must not pass other content under a real one.
        ensure!(
            inflated.is_ok() && blob_id(&bytes)? == id,
            "the recording's {BLOBS} is damaged at blob {id}"
        );
        Ok(Some(bytes))
    }
}

pub(crate) fn load(folder: &Dir) -> Result<Snapshot> {
    let index = read(folder, INDEX).and_then(|bytes| parse::<Index>(&text::as_typed(bytes)?));
    let index = index.with_context(|| format!("in {INDEX}"))?;
    let mut places = HashMap::new();
    let mut offset = 0;
    for (id, size, deflated) in index.blobs {
        ensure!(
            size <= MAX_BLOB_BYTES && u64::from(deflated) <= 2 * size + 64,
            "{INDEX} gives blob {id} an impossible size"
        );
        places.insert(
            parse_id(&id)?,
            Place {
                offset,
                size,
                deflated,
            },
        );
        offset += u64::from(deflated);
    }
    let file = files::open_within(folder, BLOBS)?;
    let length = file.metadata()?.len();
    if length != offset {
        let problem = format!("{BLOBS} is cut off or changed: it has {length} of {offset} bytes");
        return Err(refusal(
            problem,
            "copy or record it again; git must treat it as binary",
        ));
    }
    let tree = |entries: Entries| {
        let mut tree = Tree::default();
        entries
            .into_iter()
            .try_for_each(|(path, mode, id)| {
                tree.insert(
                    path,
                    TreeEntry {
                        mode,
                        id: parse_id(&id)?,
                    },
                )
            })
            .map(|()| tree)
    };
    let mut snapshot = Snapshot::new(
        Arc::new(Packed { file, places }),
        tree(index.base)?,
        tree(index.head)?,
    );
    if let Some((commit, entries)) = index.trunk {
        snapshot.set_trunk(parse_id(&commit)?, tree(entries)?);
    }
    Ok(snapshot)
}

pub(crate) fn save(snapshot: &Snapshot, folder: &Path) -> Result<()> {
    let trees = [&snapshot.base, &snapshot.head, snapshot.trusted()];
    let entries = trees
        .into_iter()
        .flat_map(Tree::iter)
        .map(|(_, entry)| entry);
    let ids: BTreeSet<_> = entries
        .filter(|entry| entry.mode != FileMode::Submodule)
        .map(|entry| entry.id)
        .collect();
    let mut file = File::create(folder.join(BLOBS))?;
    let mut blobs = Vec::new();
    for batch in Vec::from_iter(ids).chunks(BATCH) {
        let deflate = |id: &ObjectId| -> Result<_> {
            let bytes = snapshot.blobs.read(*id)?;
            let mut deflated = Vec::new();
            DeflateEncoder::new(&bytes[..], Compression::default()).read_to_end(&mut deflated)?;
            Ok((id.to_string(), bytes.len() as u64, deflated))
        };
        for (id, size, deflated) in batch.par_iter().map(deflate).collect::<Result<Vec<_>>>()? {
            file.write_all(&deflated)?;
            blobs.push((id, size, deflated.len().try_into()?));
        }
    }
    file.sync_data()?;
    let list = |tree: &Tree| {
        tree.iter()
            .map(|(path, entry)| (path.into(), entry.mode, entry.id.to_string()))
            .collect()
    };
    let trunk = snapshot
        .trunk
        .as_ref()
        .map(|trunk| (trunk.commit.to_string(), list(&trunk.tree)));
    files::write(
        &folder.join(INDEX),
        serde_json::to_vec(&Index {
            base: list(&snapshot.base),
            head: list(&snapshot.head),
            trunk,
            blobs,
        })?,
    )
}
