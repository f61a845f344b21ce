//! Ollama cuts a conversation to its context without a word. Only its count of tokens shows that.

use super::failure::{Cause, Failure};
use super::{Conversation, Message};
use crate::domain::run::usage::Usage;

/// No tokenizer packs code this tightly.
const MAX_BYTES_PER_TOKEN: u64 = 6;
const SMALLEST_CONTEXT: u64 = 2000;

pub(crate) fn check_all_was_read(conversation: &Conversation, usage: Usage) -> Result<(), Failure> {
    let (read, sent) = (tokens_read(usage), conversation.size() as u64);
    // A count without fresh input may leave out what the server had cached.
    if usage.input > 0 && (is_too_few(conversation, read) || has_not_grown(conversation, read)) {
        let text = format!("the server read only {read} tokens of a prompt of {sent} bytes");
        return Err(Failure::fatal(Cause::ContextOverflow, text));
    }
    Ok(())
}

fn tokens_read(usage: Usage) -> u64 {
    Usage { output: 0, ..usage }.total()
}

/// The fewest tokens that these messages can make. Runs of spaces pack tightly, so they do not count.
fn fewest_tokens(messages: &[Message]) -> u64 {
    let bytes = messages
        .iter()
        .flat_map(Message::texts)
        .flat_map(str::bytes);
    bytes.filter(|byte| !byte.is_ascii_whitespace()).count() as u64 / (MAX_BYTES_PER_TOKEN + 2)
}

fn is_too_few(conversation: &Conversation, read: u64) -> bool {
    let fills_a_usual_context = (11..=20).any(|power| read.abs_diff(1 << power) <= 8);
    let is_implausible = conversation.size() as u64 > read.saturating_mul(MAX_BYTES_PER_TOKEN);
    (fills_a_usual_context && is_implausible)
        || (SMALLEST_CONTEXT..fewest_tokens(&conversation.messages)).contains(&read)
}

/// A conversation only grows, so a count that lags means that its oldest messages were dropped.
fn has_not_grown(conversation: &Conversation, read: u64) -> bool {
    let [.., Message::Assistant(turn), answer] = &conversation.messages[..] else {
        return false;
    };
    let read_before = tokens_read(turn.usage);
    // The very same count twice is a server that does not count.
    if read_before < SMALLEST_CONTEXT || read == read_before {
        return false;
    }
    match answer {
        Message::Results(_) => {
            read < read_before.saturating_add(fewest_tokens(std::slice::from_ref(answer)))
        }
        // After a user's message, a template may drop the earlier reasoning.
        _ => {
            read < read_before
                && conversation.size() as u64 > read.saturating_mul(MAX_BYTES_PER_TOKEN)
        }
    }
}
