//! What a fresh conversation carries over from those that outgrew the model's context.
//!
//! Providers refuse a history whose earlier turns were edited, so nothing can be cut from the old one.

use super::prompt::untrusted;
use crate::adapters::llm::Message;
use crate::domain::findings::draft::Draft;
use crate::util::text;

const MAX_DIGEST_CHARACTERS: usize = 24_000;
const MIN_DIGEST_CHARACTERS: usize = 1000;
const MAX_SHORT_CONVERSATIONS: usize = 3;
/// A shorter piece of a text says nothing.
const MIN_ENTRY_CHARACTERS: usize = 120;

/// Whether a conversation shorter than `refused` can be had. `earlier` are those before it.
pub(crate) fn can_shorten(earlier: &[Vec<Message>], refused: &[Message]) -> bool {
    let has_turns = |messages: &[Message]| messages.len() > 1;
    // A model that overflows at its first result each time needs a shorter first message, not a fresh start.
    let newest_first = std::iter::once(refused).chain(earlier.iter().rev().map(Vec::as_slice));
    if newest_first
        .take_while(|messages| messages.len() <= 3)
        .count()
        >= MAX_SHORT_CONVERSATIONS
    {
        return false;
    }
    // A fresh conversation that is refused can still do without its digest.
    has_turns(refused) || earlier.last().is_some_and(|before| has_turns(before))
}

/// The end of the fresh conversation's first message. Empty where there was none before.
pub(crate) fn carried_over(
    earlier: &[Vec<Message>],
    draft: Option<&Draft>,
    was_cut_short: bool,
) -> String {
    let Some(refused) = earlier.last() else {
        return String::new();
    };
    let mut carried = String::from("\n# Where you stand\nYou began this task, and ");
    carried += if was_cut_short {
        "the conversation was cut short. Go on from here.\n"
    } else {
        "the conversation outgrew your context. Go on from here. Print little, and save your draft soon.\n"
    };
    if refused.len() > 1 {
        let dropped: usize = refused.iter().skip(1).map(Message::size).sum();
        let room = (dropped / 3).clamp(MIN_DIGEST_CHARACTERS, MAX_DIGEST_CHARACTERS);
        carried += &format!(
            "A digest of your turns so far:\n{}",
            untrusted(&digest(earlier, room))
        );
    }
    match draft {
        Some(draft) => {
            let saved = untrusted(&serde_json::json!(draft).to_string());
            carried
                + &format!(
                    "Your saved draft, which stands unless you save a whole new one:\n{saved}"
                )
        }
        None => carried + "You have saved no draft yet.\n",
    }
}

/// The start of each thing that was said, run or printed. Where not all fit, the newest stay.
fn digest(earlier: &[Vec<Message>], room: usize) -> String {
    let mut entries = Vec::new();
    for message in earlier.iter().flat_map(|messages| messages.iter().skip(1)) {
        match message {
            Message::Assistant(turn) => {
                entries.push(("You said", turn.text.as_str()));
                for source in turn.calls.iter().flat_map(|call| &call.source) {
                    let (_imports, body) = source.split_once("fn main").unwrap_or(("", source));
                    entries.push(("You ran", body));
                }
            }
            other => entries.extend(other.texts().into_iter().map(|text| ("You got", text))),
        }
    }
    entries.retain(|(_, text)| !text.trim().is_empty());
    let each = (room / entries.len().max(1)).max(MIN_ENTRY_CHARACTERS);
    let newest = &entries[entries.len().saturating_sub(room / each)..];
    newest
        .iter()
        .map(|(what, text)| format!("{what}: {}\n", text::shorten(text.trim(), each)))
        .collect()
}
