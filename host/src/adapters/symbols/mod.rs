//! Where a name is defined and used: a text search first, then tree-sitter on the files that it hit.

mod blast;
mod c_family;
mod corpus;
mod grep;
mod languages;
mod lookup;
mod query;
mod source;
mod tag_cache;
mod tags;

use super::git::Subject;
use corpus::Corpus;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use tag_cache::TagCache;

/// Nothing is read until it is needed, and nothing twice.
pub struct Symbols<'a> {
    subject: &'a Subject,
    corpus: Corpus<'a>,
    tags: TagCache,
    closed: AtomicBool,
}

impl<'a> Symbols<'a> {
    pub fn new(subject: &'a Subject, cache: &Path) -> Self {
        Self {
            subject,
            corpus: Corpus::new(&subject.snapshot),
            tags: TagCache::new(cache),
            closed: false.into(),
        }
    }

    /// Says that no answer is needed any more, so that a lookup under way parses nothing further.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || byte >= 0x80
}

fn is_test(path: &str) -> bool {
    let mut words = path.split(['/', '_', '.', '-']);
    words.any(|word| {
        ["test", "tests", "autotest", "spec", "testdata"].contains(&word)
            || word.ends_with("Test")
            || word.ends_with("Tests")
    })
}
