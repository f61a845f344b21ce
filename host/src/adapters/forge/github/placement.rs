//! The places that a comment can have, from the best to the last resort.

use crate::domain::change::anchor::Anchor;
use crate::domain::findings::marker::Marker;
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    Lines,
    File,
    /// The first file that GitHub lists.
    OtherFile,
}

impl Place {
    pub(crate) fn best(comment: &OutgoingComment) -> Self {
        if comment.anchor.lines.is_some() {
            Self::Lines
        } else {
            Self::File
        }
    }

    pub(crate) fn next(self) -> Option<Self> {
        match self {
            Self::Lines => Some(Self::File),
            Self::File => Some(Self::OtherFile),
            Self::OtherFile => None,
        }
    }
}

/// A comment as it is sent, marker included.
pub(crate) struct Placed {
    pub anchor: Anchor,
    pub body: String,
}

impl Placed {
    pub(crate) fn on_lines(outgoing: &OutgoingReview, comment: &OutgoingComment) -> Self {
        Self::new(outgoing, comment, comment.anchor.clone(), &comment.on_lines)
    }

    pub(crate) fn on_file(
        outgoing: &OutgoingReview,
        comment: &OutgoingComment,
        path: &str,
    ) -> Self {
        Self::new(
            outgoing,
            comment,
            Anchor {
                path: path.into(),
                lines: None,
            },
            &comment.on_file,
        )
    }

    fn new(
        outgoing: &OutgoingReview,
        comment: &OutgoingComment,
        anchor: Anchor,
        text: &str,
    ) -> Self {
        let marker = Marker::of_comment(&outgoing.run, &outgoing.head, &comment.id, &anchor);
        Self {
            body: marker.seal(text, &anchor.path),
            anchor,
        }
    }
}

/// The whole review as GitHub takes a review in one request, less its `event`. Such a request
/// holds no comment on a whole file, so those join the body.
pub(crate) fn as_one_request(outgoing: &OutgoingReview) -> Value {
    let (inline, others): (Vec<_>, Vec<_>) = outgoing
        .comments
        .iter()
        .partition(|comment| comment.anchor.lines.is_some());
    let body = others.iter().fold(outgoing.body.clone(), |body, comment| {
        format!("{body}\n\n---\n\n{}", comment.on_file)
    });
    let comments: Vec<_> = inline
        .iter()
        .map(|comment| {
            fields(
                &Placed::on_lines(outgoing, comment),
                "start_line",
                "start_side",
            )
        })
        .collect();
    json!({"commit_id": outgoing.head, "body": Marker::of_body(&outgoing.run, &outgoing.head, comments.len()).seal(&body, ""), "comments": comments})
}

/// REST and GraphQL differ only in how they spell the start of a range.
pub(super) fn fields(comment: &Placed, start_line: &str, start_side: &str) -> Value {
    let mut fields = json!({"path": comment.anchor.path, "body": comment.body});
    if let Some((side, lines)) = comment.anchor.lines {
        (fields["line"], fields["side"]) = (json!(lines.last), json!(side));
        if lines.first < lines.last {
            (fields[start_line], fields[start_side]) = (json!(lines.first), json!(side));
        }
    }
    fields
}
