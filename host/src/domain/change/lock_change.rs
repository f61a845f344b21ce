//! Whether a change to a lock file is routine, and what a pass is shown of one that is not.
//!
//! A routine change only moves packages to other versions of the same source, with a hash and no new install script.

use super::diff;
use crate::util::text;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A diff up to this size is shown whole.
const MAX_WHOLE_BYTES: usize = 20_000;
/// With more concerns than this, so is a larger one.
const MAX_LISTED: usize = 200;
/// Around each row that a concern rests on.
const CONTEXT_ROWS: usize = 6;
/// Of a file that is added or removed.
const FIRST_ROWS: usize = 30;

/// What a lock file says of one package, as far as that decides which code is installed and run.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LockEntry {
    pub name: String,
    pub version: String,
    /// Where it comes from, with its name and version blanked out. Empty for the public registry.
    pub sources: BTreeSet<String>,
    pub hashes: BTreeSet<String>,
    pub has_install_script: bool,
    /// The commands that it puts on the path.
    pub programs: BTreeSet<String>,
    /// Its addresses as the file spells them, by which its rows are found.
    pub addresses: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Reason {
    Source,
    Hash,
    NoHash,
    InstallScript,
    Program,
    Unasked,
}

/// A package whose change is no routine bump.
#[derive(Clone, Debug, PartialEq)]
struct Concern {
    entry: LockEntry,
    reason: Reason,
    /// The hashes and addresses that it has on one side only, or else its own.
    marks: Vec<String>,
}

/// What happens to the file as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Extent {
    Edited,
    Added,
    Removed,
    Unreadable,
}

/// A change to a lock file of a kind that the host reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LockChange {
    extent: Extent,
    concerns: Vec<Concern>,
}

/// By the lock file's path.
pub(crate) type LockChanges<'a> = HashMap<&'a str, LockChange>;

impl LockChange {
    /// For a file that does not hold, on both sides, what its name promises.
    pub(crate) fn unreadable() -> Self {
        Self {
            extent: Extent::Unreadable,
            concerns: vec![],
        }
    }

    /// A side is None where the file is not there. `has_manifest_change` says whether a manifest changes too.
    pub(crate) fn between(
        base: Option<&[LockEntry]>,
        head: Option<&[LockEntry]>,
        has_manifest_change: bool,
    ) -> Self {
        let extent = match (base, head) {
            (Some(_), Some(_)) => Extent::Edited,
            (None, _) => Extent::Added,
            (_, None) => Extent::Removed,
        };
        let mut earlier = BTreeMap::<_, Vec<_>>::new();
        for entry in base.unwrap_or_default() {
            earlier.entry(&entry.name).or_default().push(entry);
        }
        let known_sources: BTreeSet<_> = earlier
            .values()
            .flatten()
            .flat_map(|entry| &entry.sources)
            .collect();
        let entries: BTreeSet<_> = head.unwrap_or_default().iter().collect();
        let is_bump = |entry: &&LockEntry| {
            earlier
                .get(&entry.name)
                .is_some_and(|olds| olds.iter().all(|old| old.version != entry.version))
        };
        // A bump brings new packages with it, and so does an edit of a manifest.
        let may_add = has_manifest_change || base.is_none() || entries.iter().any(is_bump);

        let concern = |entry: &LockEntry| match earlier.get(&entry.name) {
            Some(olds) => concern_of_changed(entry, olds),
            None => Some(Concern::new(
                entry,
                None,
                reason_of_added(entry, &known_sources, may_add)?,
            )),
        };
        Self {
            extent,
            concerns: entries.into_iter().filter_map(concern).collect(),
        }
    }

    pub(crate) fn is_routine(&self) -> bool {
        self.extent == Extent::Edited && self.concerns.is_empty()
    }

    /// What is not routine, in words, and then the numbered rows of `patch` that show it.
    pub(crate) fn shown(&self, patch: &str) -> String {
        let mut lines = Vec::from_iter(match self.extent {
            Extent::Edited => None,
            Extent::Added => Some("the lock file is new".to_owned()),
            Extent::Removed => {
                Some("the lock file is removed, with every pinned version and hash".into())
            }
            Extent::Unreadable => Some("the file cannot be read as a list of packages".into()),
        });
        lines.extend(self.concerns.iter().take(MAX_LISTED).map(Concern::in_words));
        let notes: String = lines.iter().map(|line| format!("[{line}]\n")).collect();
        let rows = diff::numbered(patch);
        notes + &self.excerpt(&rows).unwrap_or(rows)
    }

    /// None where the whole diff is to be shown.
    fn excerpt(&self, numbered: &str) -> Option<String> {
        if self.extent == Extent::Unreadable
            || numbered.len() <= MAX_WHOLE_BYTES
            || self.concerns.len() > MAX_LISTED
        {
            return None;
        }
        let rows: Vec<_> = numbered.lines().collect();
        let line_ends: Vec<_> = memchr::memchr_iter(b'\n', numbered.as_bytes()).collect();
        let mut is_kept = vec![false; rows.len()];
        if self.extent != Extent::Edited {
            is_kept[..FIRST_ROWS.min(rows.len())].fill(true);
        }
        for concern in &self.concerns {
            let places = concern
                .marks
                .iter()
                .flat_map(|mark| memchr::memmem::find_iter(numbered.as_bytes(), mark));
            let found: Vec<_> = places
                .map(|place| line_ends.partition_point(|end| *end < place))
                .collect();
            // The file may spell a value with escapes, and then nothing can be left out.
            found.first()?;
            for row in found {
                is_kept[row.saturating_sub(CONTEXT_ROWS)..(row + CONTEXT_ROWS + 1).min(rows.len())]
                    .fill(true);
            }
        }
        let marked: Vec<_> = rows.into_iter().zip(is_kept).collect();
        let runs = marked
            .chunk_by(|(_, one), (_, next)| one == next)
            .map(|run| match run[0] {
                (_, true) => run.iter().map(|(row, _)| format!("{row}\n")).collect(),
                (_, false) => format!(
                    "[{} of routine entries left out]\n",
                    text::count(run.len(), "row")
                ),
            });
        Some(runs.collect())
    }
}

/// `olds` holds the base's entries of the same name. It is routine if it follows from any one of them.
fn concern_of_changed(entry: &LockEntry, olds: &[&LockEntry]) -> Option<Concern> {
    let same_version: Vec<_> = olds
        .iter()
        .copied()
        .filter(|old| old.version == entry.version)
        .collect();
    let candidates = if same_version.is_empty() {
        olds
    } else {
        &same_version
    };
    if candidates
        .iter()
        .any(|old| reason_of_changed(entry, old).is_none())
    {
        return None;
    }
    Some(Concern::new(
        entry,
        Some(candidates[0]),
        reason_of_changed(entry, candidates[0])?,
    ))
}

fn reason_of_changed(entry: &LockEntry, old: &LockEntry) -> Option<Reason> {
    let is_bump = entry.version != old.version;
    if entry.sources != old.sources {
        Some(Reason::Source)
    } else if entry.hashes.is_empty() && !old.hashes.is_empty() {
        Some(Reason::NoHash)
    } else if entry.hashes != old.hashes && (!is_bump || old.hashes.is_empty()) {
        Some(Reason::Hash)
    } else if entry.has_install_script && !old.has_install_script {
        Some(Reason::InstallScript)
    } else if !entry.programs.is_subset(&old.programs) {
        Some(Reason::Program)
    } else {
        None
    }
}

fn reason_of_added(
    entry: &LockEntry,
    known_sources: &BTreeSet<&String>,
    may_add: bool,
) -> Option<Reason> {
    if !entry
        .sources
        .iter()
        .all(|source| known_sources.contains(source))
    {
        Some(Reason::Source)
    } else if entry.has_install_script {
        Some(Reason::InstallScript)
    } else if !may_add {
        Some(Reason::Unasked)
    } else if entry.hashes.is_empty() && !entry.addresses.is_empty() {
        Some(Reason::NoHash)
    } else {
        None
    }
}

impl Concern {
    fn new(entry: &LockEntry, old: Option<&LockEntry>, reason: Reason) -> Self {
        let nothing = LockEntry::default();
        let old = old.unwrap_or(&nothing);
        // A few of each are enough to find the entry, and a wheel has a hundred.
        let addresses = entry
            .addresses
            .symmetric_difference(&old.addresses)
            .filter(|_| reason == Reason::Source);
        let hashes = entry
            .hashes
            .difference(&old.hashes)
            .take(4)
            .chain(old.hashes.difference(&entry.hashes).take(4));
        let mut marks: Vec<_> = addresses.take(8).chain(hashes).cloned().collect();
        if marks.is_empty() {
            marks.extend(entry.hashes.first().or(entry.addresses.first()).cloned());
        }
        marks.retain(|mark| !mark.is_empty());
        Self {
            entry: entry.clone(),
            reason,
            marks,
        }
    }

    fn in_words(&self) -> String {
        let LockEntry {
            name,
            version,
            sources,
            ..
        } = &self.entry;
        let what = match self.reason {
            Reason::Source if sources.is_empty() => "now comes from the default registry".into(),
            Reason::Source => {
                format!(
                    "has a new source: {}",
                    Vec::from_iter(sources.iter().cloned()).join(" ")
                )
            }
            Reason::Hash => "has another hash".into(),
            Reason::NoHash => "has no hash".into(),
            Reason::InstallScript => "runs a script when it is installed".into(),
            Reason::Program => "puts a new command on the path".into(),
            Reason::Unasked => "is added, though no manifest and no other package changes".into(),
        };
        text::shorten(&text::one_line(&format!("{name} {version} {what}")), 400)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, version: &str) -> LockEntry {
        LockEntry {
            name: name.into(),
            version: version.into(),
            hashes: [format!("hash-of-{name}-{version}")].into(),
            addresses: [format!("address-of-{name}-{version}")].into(),
            ..LockEntry::default()
        }
    }

    fn reasons(head: &[LockEntry], has_manifest_change: bool) -> Vec<Reason> {
        let change = LockChange::between(Some(&[entry("a", "1")]), Some(head), has_manifest_change);
        change
            .concerns
            .iter()
            .map(|concern| concern.reason)
            .collect()
    }

    #[test]
    fn bumps_removals_and_what_they_bring_along_are_routine() {
        assert_eq!(reasons(&[entry("a", "2"), entry("b", "1")], false), []);
        assert_eq!(reasons(&[entry("a", "1"), entry("b", "1")], true), []);
        assert_eq!(reasons(&[], false), []);
        assert_eq!(
            reasons(&[entry("a", "1"), entry("b", "1")], false),
            [Reason::Unasked]
        );
    }

    #[test]
    fn a_bump_hides_no_change_of_source_hash_or_script() {
        for (name, version) in [("a", "1"), ("a", "2"), ("b", "1")] {
            let of = |changed: LockEntry| reasons(&[changed], true);
            let plain = || entry(name, version);
            assert_eq!(
                of(LockEntry {
                    sources: ["elsewhere".into()].into(),
                    ..plain()
                }),
                [Reason::Source]
            );
            assert_eq!(
                of(LockEntry {
                    hashes: [].into(),
                    ..plain()
                }),
                [Reason::NoHash]
            );
            assert_eq!(
                of(LockEntry {
                    has_install_script: true,
                    ..plain()
                }),
                [Reason::InstallScript]
            );
        }
        let mut one_more = entry("a", "1");
        one_more.hashes.insert("another".into());
        assert_eq!(reasons(&[entry("a", "1"), one_more], true), [Reason::Hash]);
    }

    #[test]
    fn a_file_that_is_added_or_removed_is_never_routine() {
        let entries = [entry("a", "1")];
        assert!(!LockChange::between(None, Some(&entries), true).is_routine());
        assert!(!LockChange::between(Some(&entries), None, true).is_routine());
    }

    #[test]
    fn of_a_large_diff_only_the_rows_of_concern_are_shown_if_they_are_found() {
        let forged = LockEntry {
            hashes: ["forged".into()].into(),
            ..entry("a", "1")
        };
        let change = LockChange::between(Some(&[entry("a", "1")]), Some(&[forged]), false);
        let routine = "+a routine row\n".repeat(2000);
        let shown =
            |row: &str| change.shown(&format!("@@ -0,0 +1,4001 @@\n{routine}+{row}\n{routine}"));
        let excerpt = shown("forged");
        assert!(
            excerpt.starts_with("[a 1 has another hash]\n") && excerpt.len() < 1000,
            "{excerpt}"
        );
        assert!(
            excerpt
                .lines()
                .any(|row| row.starts_with("2001") && row.ends_with("+forged")),
            "{excerpt}"
        );
        assert_eq!(shown("\\u0066orged").matches("a routine row").count(), 4000);
    }
}
