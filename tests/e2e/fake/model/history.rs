//! A request's conversation in one form for all protocols, and the rules on its order and echoes.

use super::Asked;
use super::rules::{Checked, require};
use serde_json::Value;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

/// Each turn sent, by the hash of all that came before it. Like a real signature it outlives one
/// server, so a run can be resumed against another.
static SENT: Mutex<BTreeMap<u64, Vec<Echo>>> = Mutex::new(BTreeMap::new());

#[derive(Hash)]
pub enum Entry {
    User(String),
    Assistant {
        parts: Vec<Value>,
        call_ids: Vec<String>,
    },
    Result {
        id: String,
        text: String,
    },
}

pub enum Echo {
    Exact(Vec<Value>),
    /// For a turn that cannot come back whole: any leading run of these parts, then maybe plain text.
    Leading(Vec<Value>),
    /// The same for a turn that is one message: any of these fields, with any content.
    Reworded(Value),
}

impl Echo {
    fn accepts(&self, parts: &[Value]) -> bool {
        match self {
            Self::Exact(sent) => sent == parts,
            Self::Leading(sent) => {
                let kept = parts
                    .split_last()
                    .filter(|(last, _)| is_plain_text(last))
                    .map_or(parts, |(_, kept)| kept);
                sent.starts_with(kept)
            }
            Self::Reworded(sent) => (parts.iter().filter_map(Value::as_object).flatten())
                .all(|(name, value)| name == "content" || sent[name] == *value),
        }
    }
}

fn is_plain_text(part: &Value) -> bool {
    let has_two_fields = part.as_object().is_some_and(|fields| fields.len() == 2);
    has_two_fields && (part["type"] == "text" || part["content"].is_string())
}

pub struct History {
    pub effort: Option<String>,
    pub system: String,
    pub tool: Value,
    pub entries: Vec<Entry>,
}

impl History {
    fn hash_before(&self, provider: &str, position: usize) -> u64 {
        let mut hasher = DefaultHasher::new();
        (
            provider,
            &self.system,
            &self.tool,
            &self.entries[..position],
        )
            .hash(&mut hasher);
        hasher.finish()
    }

    pub fn remember(&self, provider: &str, echo: Echo) {
        let before = self.hash_before(provider, self.entries.len());
        SENT.lock().unwrap().entry(before).or_default().push(echo);
    }

    pub fn check(&self, provider: &str) -> Checked {
        require(
            matches!(self.entries.first(), Some(Entry::User(_))),
            "the first message must be the user's",
        )?;
        require(
            !matches!(self.entries.last(), Some(Entry::Assistant { .. })),
            "prefill is not supported",
        )?;
        let mut unanswered: Vec<&String> = Vec::new();
        for (position, entry) in self.entries.iter().enumerate() {
            if let Entry::Result { id, .. } = entry {
                let call = unanswered.iter().position(|call| *call == id);
                unanswered.remove(call.ok_or(format!("the result {id} answers no call"))?);
                continue;
            }
            require(
                unanswered.is_empty(),
                "each call needs a result right after it",
            )?;
            if let Entry::Assistant { parts, call_ids } = entry {
                let before = self.hash_before(provider, position);
                let sent = SENT.lock().unwrap();
                let echoes = sent
                    .get(&before)
                    .ok_or("history is append-only, but earlier turns changed")?;
                if !echoes.iter().any(|echo| echo.accepts(parts)) {
                    return Err(format!(
                        "an assistant turn was not echoed exactly: {}",
                        Value::from(&parts[..])
                    ));
                }
                unanswered.extend(call_ids);
            }
        }
        require(
            unanswered.is_empty(),
            "each call needs a result right after it",
        )
    }

    pub fn asked(&self, provider: &'static str, body: Value) -> Asked {
        fn said(entry: &Entry) -> Option<&str> {
            match entry {
                Entry::User(text) | Entry::Result { text, .. } => Some(text),
                Entry::Assistant { .. } => None,
            }
        }
        let mut last: Vec<_> = self.entries.iter().rev().map_while(said).collect();
        last.reverse();
        Asked {
            provider,
            model: body["model"].as_str().unwrap().into(),
            effort: self.effort.clone(),
            system: self.system.clone(),
            first: said(&self.entries[0]).unwrap().into(),
            last: last.join("\n"),
            turn: self
                .entries
                .iter()
                .filter(|entry| said(entry).is_none())
                .count(),
            body,
        }
    }
}
