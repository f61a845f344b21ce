//! All that the host can change on Bitbucket: it makes a pending comment, and deletes its own.
//!
//! One flag is all that keeps a comment private, so it is tried first and checked in each answer.

use super::client::name_of;
use super::{Bitbucket, markdown};
use crate::adapters::forge::Pull;
use crate::adapters::forge::drafts::{DraftApi, PrivateComment};
use crate::adapters::forge::rest::{if_found, status_of, text_of};
use crate::domain::change::anchor::{Anchor, Side};
use crate::domain::findings::marker::{Marker, ON_NO_FILE};
use crate::domain::findings::outgoing::{OutgoingComment, OutgoingReview};
use crate::util::error::{describe, refusal};
use anyhow::Result;
use serde_json::{Value, json};
use url::Url;

/// The one text that could be seen, for a moment.
pub(crate) const PROBE: &str =
    "Draftbox is checking that drafts stay private. It deletes this comment at once.";

/// How many comments a pull request takes, by others' reports. Bitbucket's manual states no limit.
const MAX_COMMENTS: usize = 200;

pub(crate) fn draft_from(comment: &Value) -> PrivateComment {
    PrivateComment {
        id: comment["id"].as_u64().unwrap_or_default(),
        path: text_of(&comment["inline"]["path"]),
        body: markdown::with_usual_marker(text_of(&comment["content"]["raw"]).trim_end()),
        is_misplaced: false,
    }
}

impl Bitbucket {
    fn comment_url(&self, pull: &Pull, id: &Value) -> Url {
        self.route(pull, &["comments", &text_of(id)])
    }

    pub(super) fn probe(&self, pull: &Pull, login: &str) -> Result<()> {
        // A kill or a lost answer may have left one.
        for old in self.comments(pull)? {
            if name_of(&old["user"]) == login && draft_from(&old).body == PROBE {
                self.rest.delete_draft(self.comment_url(pull, &old["id"]))?;
            }
        }
        let id = self.create(pull, PROBE, None)?["id"].take();
        // From the list, since that is how a delivery learns what has arrived.
        let listed = self
            .comments(pull)?
            .into_iter()
            .find(|comment| comment["id"] == id);
        self.check_private(pull, &listed.unwrap_or(json!({"id": id})))?;
        self.rest.delete_draft(self.comment_url(pull, &id))
    }

    pub(super) fn add_at_best_place(
        &self,
        pull: &Pull,
        review: &OutgoingReview,
        comment: &OutgoingComment,
        is_in_place: bool,
    ) -> Result<()> {
        let marker = |anchor| Marker::of_comment(&review.run, &review.head, &comment.id, anchor);
        let on_file = Anchor {
            path: comment.anchor.path.clone(),
            lines: None,
        };
        for anchor in comment
            .anchor
            .lines
            .map(|_| &comment.anchor)
            .into_iter()
            .chain([&on_file])
            .filter(|_| is_in_place)
        {
            let mut inline = json!({"path": anchor.path});
            if let Some((side, lines)) = anchor.lines {
                let [start, end] = if side == Side::Left {
                    ["start_from", "from"]
                } else {
                    ["start_to", "to"]
                };
                inline[end] = lines.last.into();
                if lines.first < lines.last {
                    inline[start] = lines.first.into();
                }
            }
            // Which lines a suggestion from the API would replace is not documented, so it goes as plain code.
            match self.create(
                pull,
                &markdown::sealed(&comment.on_file, &marker(anchor), &anchor.path),
                Some(inline),
            ) {
                Err(error) if status_of(&error) == Some(400) => {}
                created => return created.map(drop),
            }
        }
        self.add_general(
            pull,
            &comment.on_file,
            &Marker {
                at: ON_NO_FILE.into(),
                ..marker(&on_file)
            },
        )
    }

    pub(super) fn create(&self, pull: &Pull, text: &str, inline: Option<Value>) -> Result<Value> {
        let mut body = json!({"content": {"raw": text}, "pending": true});
        if let Some(inline) = inline {
            body["inline"] = inline;
        }
        let comment = match self.rest.post_draft(self.route(pull, &["comments"]), &body) {
            // A bad line gets the same status, and only that is worth another place.
            Err(error)
                if status_of(&error) == Some(400) && self.comments(pull)?.len() >= MAX_COMMENTS =>
            {
                return Err(refusal(
                    format!(
                        "Bitbucket takes {MAX_COMMENTS} comments on a pull request, and this one is full"
                    ),
                    "read the whole review in the run's report, or delete old comments there and deliver again",
                ));
            }
            created => created?,
        };
        self.check_private(pull, &comment)?;
        Ok(comment)
    }

    /// For a comment that was just made. One that is not pending is deleted, and nothing follows it.
    fn check_private(&self, pull: &Pull, comment: &Value) -> Result<()> {
        if comment["pending"] == true {
            return Ok(());
        }
        let mut tries = 0;
        while let Err(error) = self
            .rest
            .delete_draft(self.comment_url(pull, &comment["id"]))
        {
            tries += 1;
            if let Err(error) = self.rest.wait_or_fail(error, tries) {
                return Err(refusal(
                    format!(
                        "Bitbucket made a comment public, and it cannot be deleted: {}",
                        describe(&error)
                    ),
                    format!("delete it yourself, at {}", pull.url),
                ));
            }
        }
        Err(refusal(
            "Bitbucket did not keep a comment pending, so it was deleted and no more are sent",
            "read the review in the run's report",
        ))
    }

    pub(super) fn delete_pending(&self, pull: &Pull, draft: &PrivateComment) -> Result<()> {
        let url = self.comment_url(pull, &draft.id.into());
        let now = if_found(self.rest.get(&url))?;
        if now.is_some_and(|now| now["pending"] == true && draft_from(&now) == *draft) {
            self.rest.delete_draft(url)
        } else {
            Ok(())
        }
    }
}
