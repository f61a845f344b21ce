//! A finished review in words: for a forge, for a file, and for the terminal. Nothing here decides or stores.

mod board;
mod evidence;
mod html;
mod markdown;
mod outgoing;
mod plain;
mod rulings;
mod wording;

pub use board::{BoardLinks, board_html};
pub use html::report_html;
pub use markdown::report_markdown;
pub use outgoing::outgoing;
pub use plain::{
    Lines, Style, draft_text, estimate_text, findings_lines, not_reviewed_lines, summary_lines,
};
