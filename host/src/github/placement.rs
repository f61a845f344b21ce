//! The places that a comment can have, from the best to the last resort.

use super::marker::Marker;
use crate::pr::anchor::Anchor;
use crate::store::letter::{Letter, LetterComment};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Lines,
    File,
    /// The first file that GitHub lists.
    OtherFile,
}

impl Place {
    pub fn best(comment: &LetterComment) -> Self {
        if comment.anchor.lines.is_some() { Self::Lines } else { Self::File }
    }

    pub fn next(self) -> Option<Self> {
        match self {
            Self::Lines => Some(Self::File),
            Self::File => Some(Self::OtherFile),
            Self::OtherFile => None,
        }
    }
}

/// A comment as it is sent, marker included.
pub struct Placed {
    pub anchor: Anchor,
    pub body: String,
}

impl Placed {
    pub fn on_lines(letter: &Letter, comment: &LetterComment) -> Self {
        Self::new(letter, comment, comment.anchor.clone(), &comment.on_lines)
    }

    pub fn on_file(letter: &Letter, comment: &LetterComment, path: &str) -> Self {
        Self::new(letter, comment, Anchor { path: path.into(), lines: None }, &comment.on_file)
    }

    fn new(letter: &Letter, comment: &LetterComment, anchor: Anchor, text: &str) -> Self {
        let marker = Marker::of_comment(&letter.run, &letter.head, &comment.id, &anchor);
        Self { body: marker.seal(text, &anchor.path), anchor }
    }
}

/// The whole letter as GitHub takes a review in one request, less its `event`. Such a request
/// holds no comment on a whole file, so those join the body.
pub fn as_one_request(letter: &Letter) -> Value {
    let (inline, others): (Vec<_>, Vec<_>) =
        letter.comments.iter().partition(|comment| comment.anchor.lines.is_some());
    let body = others
        .iter()
        .fold(letter.body.clone(), |body, comment| format!("{body}\n\n---\n\n{}", comment.on_file));
    let comments: Vec<_> = inline
        .iter()
        .map(|comment| super::writes::fields(&Placed::on_lines(letter, comment), "start_line", "start_side"))
        .collect();
    json!({"commit_id": letter.head, "body": Marker::of_body(&letter.run, &letter.head, comments.len()).seal(&body, ""), "comments": comments})
}
