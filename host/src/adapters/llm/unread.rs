//! The parts of a turn whose shape is new to the host. The person is told of each, and none may hide a call.

use super::wire::{is_blank, text_of};
use super::{Ending, TextCall, tool};
use crate::util::text;
use serde_json::Value;
use std::collections::BTreeSet;

const MAX_PARTS: usize = 20;
const MAX_NAME_CHARACTERS: usize = 60;

#[derive(Default)]
pub(crate) struct Unread {
    /// Each in words, such as "a block of type `x`".
    parts: BTreeSet<String>,
    /// The first of them without which the turn makes no sense.
    essential: Option<String>,
}

/// A server's name for something, made fit for a message.
pub(crate) fn named(what: &str, name: &str) -> String {
    format!(
        "{what} `{}`",
        text::shorten(&text::one_line(name), MAX_NAME_CHARACTERS)
    )
}

/// A block, item or event by its `type`, or else by its first field.
pub(crate) fn typed(what: &str, value: &Value) -> String {
    match (
        text_of(&value["type"]),
        value.as_object().and_then(|fields| fields.keys().next()),
    ) {
        ("", Some(field)) => named(&format!("{what} with the field"), field),
        ("", None) => format!("{what} that has no fields"),
        (kind, _) => named(&format!("{what} of type"), kind),
    }
}

/// Whether the host's tool is named anywhere within, as every protocol names it in a call. Its description is no call.
pub(crate) fn holds_a_call(value: &Value) -> bool {
    match value {
        Value::Object(fields) => {
            (value["name"] == tool::NAME && value["description"].is_null())
                || fields.values().any(holds_a_call)
        }
        Value::Array(items) => items.iter().any(holds_a_call),
        _ => false,
    }
}

impl Unread {
    pub(crate) fn note(&mut self, part: String, value: &Value) {
        if holds_a_call(value) {
            self.note_essential(part);
        } else if self.parts.len() < MAX_PARTS {
            self.parts.insert(part);
        }
    }

    pub(crate) fn note_essential(&mut self, part: String) {
        self.essential.get_or_insert(part);
    }

    pub(crate) fn add(&mut self, other: Self) {
        self.parts.extend(other.parts);
        self.essential = self.essential.take().or(other.essential);
    }

    /// The turn's true ending. It is not finished if what the model meant to say or do may lie in an unread part.
    pub(crate) fn ending(&self, stated: Ending, understood: Understood) -> Ending {
        let Understood {
            text,
            has_calls,
            announces_calls,
        } = understood;
        let has_calls = has_calls || matches!(tool::call_in_text(text), Some(TextCall::Program(_)));
        match (&self.essential, self.parts.first()) {
            _ if stated != Ending::Finished => stated,
            (Some(part), _) => Ending::Unreadable(part.clone()),
            (None, Some(part)) if !has_calls && is_blank(text) => Ending::Unreadable(part.clone()),
            _ if announces_calls && !has_calls => {
                Ending::Unreadable("a call that its stream did not hold".into())
            }
            _ => Ending::Finished,
        }
    }

    /// For [`super::Turn::unread`].
    pub(crate) fn into_parts(self) -> Vec<String> {
        self.parts.into_iter().collect()
    }
}

/// What the host could read of a turn.
pub(crate) struct Understood<'a> {
    pub text: &'a str,
    pub has_calls: bool,
    /// Whether the server gave calls as the reason why the turn ended.
    pub announces_calls: bool,
}
