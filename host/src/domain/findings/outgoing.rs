//! A review as it will be sent. Delivery reads this file and nothing else of a run.

use crate::domain::change::anchor::Anchor;
use serde::{Deserialize, Serialize};

/// GitHub takes 65,536 characters. The rest is room for the marker.
pub(crate) const MAX_TEXT: usize = 65_000;

/// Every text is inert Markdown of at most [`MAX_TEXT`] characters, with no marker yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutgoingReview {
    pub format: u32,
    pub run: String,
    /// The web address of the forge that holds the pull request.
    pub server: String,
    pub repository: String,
    pub number: u64,
    /// The commit that was reviewed.
    pub head: String,
    pub body: String,
    pub comments: Vec<OutgoingComment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutgoingComment {
    /// Letters, digits and `-`.
    pub id: String,
    pub anchor: Anchor,
    /// The number that the anchor's last line has at the merge base, if the change leaves that line as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_line: Option<u32>,
    /// The text where the comment lands on its lines.
    pub on_lines: String,
    /// The text anywhere else: it names the place, and holds no suggestion that could be applied.
    pub on_file: String,
}

impl OutgoingReview {
    pub const FORMAT: u32 = 1;
}
