//! A prompt cache as Anthropic and OpenAI document theirs. A byte stands for a token.

use super::Asked;
use serde_json::Value;
use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::time::Duration;

/// Claude looks for a cached prefix this many blocks back from each breakpoint.
const LOOK_BACK: usize = 20;
const MARKS: [&str; 2] = ["cache_control", "prompt_cache_breakpoint"];

#[derive(Default)]
pub struct PromptCache {
    prefixes: Mutex<HashSet<u64>>,
    /// Bytes that were read from the cache, and all that were sent.
    counts: Mutex<(usize, usize)>,
}

impl PromptCache {
    /// Reads the prompt, which takes `time`. Only then can another request read what this one writes.
    pub fn take(&self, asked: &Asked, time: Duration) {
        let body = &asked.body;
        let mut hasher = DefaultHasher::new();
        (&asked.model, &asked.effort, &body["prompt_cache_key"]).hash(&mut hasher);
        let (mut prefixes, mut size) = (Vec::new(), 0);
        for mut block in blocks(body) {
            let mut is_breakpoint = false;
            for mark in MARKS {
                is_breakpoint |= block
                    .as_object_mut()
                    .and_then(|fields| fields.shift_remove(mark))
                    .is_some();
            }
            block.hash(&mut hasher);
            size += block.to_string().len();
            prefixes.push((hasher.finish(), size, is_breakpoint));
        }
        prefixes.last_mut().unwrap().2 |=
            asked.provider == "openai" || body["cache_control"].is_object();

        let known = self.prefixes.lock().unwrap().clone();
        let is_reached = |index: usize| {
            prefixes[index..]
                .iter()
                .take(LOOK_BACK)
                .any(|(.., is_breakpoint)| *is_breakpoint)
        };
        let hit = (0..prefixes.len())
            .rev()
            .find(|&index| known.contains(&prefixes[index].0) && is_reached(index));
        std::thread::sleep(time);
        self.prefixes.lock().unwrap().extend(
            prefixes
                .iter()
                .filter(|prefix| prefix.2)
                .map(|prefix| prefix.0),
        );
        let mut counts = self.counts.lock().unwrap();
        *counts = (
            counts.0 + hit.map_or(0, |index| prefixes[index].1),
            counts.1 + size,
        );
    }

    pub fn share_read(&self) -> f64 {
        let (read, all) = *self.counts.lock().unwrap();
        read as f64 / all as f64
    }
}

fn blocks(body: &Value) -> Vec<Value> {
    let mut blocks = vec![body["tools"].clone(), body["instructions"].clone()];
    for item in ["system", "messages", "input"]
        .iter()
        .filter_map(|name| body[name].as_array())
        .flatten()
    {
        blocks.extend(
            item["content"]
                .as_array()
                .cloned()
                .unwrap_or(vec![item.clone()]),
        );
    }
    blocks
}
