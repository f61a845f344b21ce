//! A past pass's turns, in place of a model. Their programs are compiled and run afresh.

use crate::adapters::llm::{Conversation, Ending, Message, Model, ModelError, Turn, Watcher};
use crate::adapters::store::record::RecordEntry;
use crate::adapters::store::run_folder::RunFolder;
use crate::domain::run::usage::Usage;
use anyhow::{Result, anyhow};

pub(crate) struct StoredTurns {
    model: String,
    turns: Vec<Turn>,
    /// Smaller passes did its work, and their turns are stored under their own names.
    was_too_long: bool,
    has_saved: bool,
}

impl StoredTurns {
    pub(crate) fn of(run: &RunFolder, pass: &str) -> Result<Self> {
        let mut stored = Self {
            model: String::new(),
            turns: vec![],
            was_too_long: false,
            has_saved: false,
        };
        for entry in run
            .passes()?
            .into_iter()
            .filter(|(name, _)| name == pass)
            .flat_map(|(_, record)| record.entries)
        {
            match entry {
                RecordEntry::Start { model, .. } => {
                    stored = Self {
                        model,
                        turns: vec![],
                        was_too_long: false,
                        has_saved: false,
                    }
                }
                // Nothing is paid for again.
                RecordEntry::Message {
                    message: Message::Assistant(turn),
                } => stored.turns.push(Turn {
                    usage: Usage::default(),
                    ..turn
                }),
                RecordEntry::Saved { .. } => stored.has_saved = true,
                // It ended there with its draft, so a last turn stands in for the one that was refused.
                RecordEntry::TooLong | RecordEntry::Finished if stored.has_saved => {
                    stored.turns.push(Turn {
                        raw: Default::default(),
                        text: String::new(),
                        calls: vec![],
                        ending: Ending::Finished,
                        usage: Usage::default(),
                        unread: vec![],
                    })
                }
                RecordEntry::TooLong => stored.was_too_long = true,
                _ => {}
            }
        }
        Ok(stored)
    }
}

impl Model for StoredTurns {
    fn label(&self) -> String {
        format!("a replay of {}", self.model)
    }

    fn respond(&self, conversation: &Conversation, _: &dyn Watcher) -> Result<Turn, ModelError> {
        if self.was_too_long {
            return Err(ModelError::TooLong(anyhow!(
                "it was too long for the model"
            )));
        }
        // The stored turns run on in one conversation, wherever the model needed a fresh one.
        let taken = conversation
            .messages
            .iter()
            .filter(|message| matches!(message, Message::Assistant(_)))
            .count();
        let advice = "replay it with the same pull request and preset";
        self.turns.get(taken).cloned().ok_or_else(|| {
            ModelError::Failed(anyhow!(
                "the stored run has no turn {} for this pass; {advice}",
                taken + 1
            ))
        })
    }
}
