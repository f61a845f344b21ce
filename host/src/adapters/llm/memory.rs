//! What one review learns about a model, and how its passes take turns to fill the provider's cache.

use super::parameters::Parameters;
use super::{Conversation, Message};
use crate::util::text;
use crate::util::wait::{self, Stopped};
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// A shorter prefix saves too little to wait for.
const MIN_SHARED_BYTES: usize = 4000;
const MAX_WAIT_FOR_CACHE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct ModelMemory {
    pub(super) parameters: Mutex<Parameters>,
    too_long: Mutex<TooLong>,
    /// By prefix: whether the first request with it has been answered.
    prefixes: Mutex<HashMap<String, Arc<AtomicBool>>>,
}

/// The smallest sizes that the model refused.
#[derive(Default)]
struct TooLong {
    conversation: Option<usize>,
    first_message: Option<usize>,
}

/// Held by the first request with a prefix. The others go once it is dropped.
pub(super) struct CacheWriter(Arc<AtomicBool>);

impl Drop for CacheWriter {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl ModelMemory {
    pub(super) fn note_too_long(&self, conversation: &Conversation) {
        let lower = |known: &mut Option<usize>| {
            *known = Some(known.unwrap_or(usize::MAX).min(conversation.size()))
        };
        let mut too_long = self.too_long.lock().unwrap();
        lower(&mut too_long.conversation);
        if conversation.messages.len() == 1 {
            lower(&mut too_long.first_message);
        }
    }

    /// Bytes only estimate tokens, so where little would be gained the server is still asked.
    pub(super) fn is_known_too_long(&self, conversation: &Conversation) -> bool {
        let (size, too_long) = (conversation.size(), self.too_long.lock().unwrap());
        let later_turns: usize = conversation
            .messages
            .iter()
            .skip(1)
            .map(Message::size)
            .sum();
        let limit = if later_turns * 4 >= size {
            too_long.conversation
        } else {
            too_long.first_message
        };
        limit.is_some_and(|limit| size >= limit)
    }

    /// A provider's cache holds a prefix only once an answer to it has begun. Passes that start together would
    /// each pay for the whole diff, so all but the first wait for that moment.
    pub(super) fn wait_for_cache(
        &self,
        conversation: &Conversation,
        should_stop: impl Fn() -> bool,
    ) -> Result<Option<CacheWriter>, Stopped> {
        let [Message::User(parts)] = &conversation.messages[..] else {
            return Ok(None);
        };
        let Some(diff) = parts.first().filter(|diff| diff.len() >= MIN_SHARED_BYTES) else {
            return Ok(None);
        };
        let ours = Arc::new(AtomicBool::new(false));
        let is_cached = self
            .prefixes
            .lock()
            .unwrap()
            .entry(text::digest([diff]))
            .or_insert(ours.clone())
            .clone();
        if Arc::ptr_eq(&is_cached, &ours) {
            return Ok(Some(CacheWriter(ours)));
        }
        let started = Instant::now();
        while !is_cached.load(Ordering::Relaxed) && started.elapsed() < MAX_WAIT_FOR_CACHE {
            wait::sleep(wait::POLL, &should_stop)?;
        }
        Ok(None)
    }
}
