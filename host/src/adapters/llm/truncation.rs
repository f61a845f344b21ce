//! Ollama cuts a conversation to its context without a word. Only its count of tokens shows that.

use super::failure::{Cause, Failure};
use super::{Conversation, Message};
use crate::domain::usage::Usage;

/// No tokenizer packs code this tightly.
const MAX_BYTES_PER_TOKEN: u64 = 6;
const SMALLEST_CONTEXT: u64 = 2000;

pub fn check_all_was_read(conversation: &Conversation, usage: Usage) -> Result<(), Failure> {
    let (read, sent) = (tokens_read(usage), conversation.size() as u64);
    if sent <= read.saturating_mul(MAX_BYTES_PER_TOKEN) {
        return Ok(());
    }
    // Runs of spaces do pack tightly, so they do not count here.
    let texts = conversation.messages.iter().flat_map(Message::texts);
    let solid = texts.flat_map(str::bytes).filter(|byte| !byte.is_ascii_whitespace()).count() as u64;
    let fills_a_usual_context = (11..=20).any(|power| read.abs_diff(1 << power) <= 8);
    let is_far_too_few = read >= SMALLEST_CONTEXT && solid > read * (MAX_BYTES_PER_TOKEN + 2);
    if fills_a_usual_context || is_far_too_few || has_shrunk(conversation, read) {
        let text = format!("the server read only {read} tokens of a prompt of {sent} bytes");
        return Err(Failure::fatal(Cause::ContextOverflow, text));
    }
    Ok(())
}

fn tokens_read(usage: Usage) -> u64 {
    Usage { output: 0, ..usage }.total()
}

/// A conversation only grows, so a smaller count means that its oldest messages were dropped.
fn has_shrunk(conversation: &Conversation, read: u64) -> bool {
    let last_turn = conversation.messages.iter().rev().find_map(|message| match message {
        Message::Assistant(turn) => Some(turn),
        _ => None,
    });
    last_turn.is_some_and(|turn| read < tokens_read(turn.usage))
}
