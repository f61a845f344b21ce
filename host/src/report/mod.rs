//! A finished review in words: for a forge, for a file, and for the terminal. Nothing here decides or stores.

mod board;
mod evidence;
mod html;
mod markdown;
mod outgoing;
mod plain;
mod rulings;
mod wording;

pub(crate) use board::{BoardLinks, board_html};
pub(crate) use html::report_html;
pub(crate) use markdown::report_markdown;
pub(crate) use outgoing::outgoing;
pub(crate) use plain::{
    Lines, Style, draft_text, estimate_text, findings_lines, not_reviewed_lines, summary_lines,
};
